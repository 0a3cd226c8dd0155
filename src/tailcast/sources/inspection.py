"""How a source was understood, and what is still in doubt."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.gridded.names import suits_role
from tailcast.sources.opening import Fields, inputs, survey
from tailcast.sources.selector import as_source, origin_of
from tailcast.sources.source import Role, Source
from tailcast.sources.summary import summary
from tailcast.weather.times import duration_text
from tailcast.weather.units import is_convertible
from tailcast.weather.variables import describe
from tailcast.wording import listing

_LIKELY_LEAD = re.compile(r"#lead=(\w+),lead_units=(\w)(?= \(or)")


@dataclass(frozen=True)
class Inspection:
    """How a source was understood, as `inspect` finds it. Prints as a summary."""

    origin: str
    format: str
    sections: dict[str, Fields]  # One, or one for each forecast and truth that share a file.
    lines: list[str]  # The axes and variables, in words.
    doubts: list[str]  # Each ends with what to add to the path.

    @property
    def fields(self) -> Fields:
        return next(iter(self.sections.values()))

    @property
    def notes(self) -> list[str]:
        every = (one for fields in self.sections.values() for one in fields.values())
        return list(dict.fromkeys(n for one in every for n in one.notes if "is derived" not in n))

    def __str__(self) -> str:
        lines = [f"{self.origin}: {self.format}", *self.lines]
        for title, items in {"Notes": self.notes, "In doubt": self.doubts}.items():
            lines += ["", title, *(f"  - {item}" for item in items)] if items else []
        return "\n".join(lines)

    __repr__ = __str__


def inspect(path: Any) -> Inspection:
    """Describe a source as `verify` would read it. Damage is an error; ambiguity is a doubt.

    Args:
        path: `"PATH#SELECTOR"`, a list of paths, a `Source`, an xarray object or a DataFrame.

    Returns:
        A description that prints as the command does. Its `fields` are the variables, its `notes`
        say what was inferred, and each of its `doubts` ends with what to add to the path.

    Examples:
        >>> import tailcast, xarray as xr
        >>> series = xr.DataArray([3.5, 4.0], {"time": ["2024-01-01", "2024-01-02"]}, name="t2m")
        >>> tailcast.inspect(series).doubts
        ['No units are stated for 2m_temperature. Add #units=UNITS, such as K or degC or degF.']
    """
    source = as_source(path)
    sections = _sections(source)
    first = next(iter(sections.values()))
    formats = dict.fromkeys(file.format for file in first.files)
    layouts = dict.fromkeys(part.roles.get("layout") for part in first.stored.values())
    facts = [" and ".join(formats) or "in memory", *(f"{name} layout" for name in layouts if name)]
    facts += [f"{len(first.files):,} files"] if len(first.files) > 1 else []
    facts += ["simulated"] if any(one.simulated for one in first.values()) else []
    lines = []
    for title, fields in sections.items():
        lines += ["", title, *summary(fields)[1:]] if title else summary(fields)
    doubts = dict.fromkeys(doubt for fields in sections.values() for doubt in _doubts(fields))
    return Inspection(origin_of(source), ", ".join(facts), sections, lines, list(doubts))


def _sections(source: Source) -> dict[str, Fields]:
    if models := _find_selectors(source, "forecast"):
        sections = {"Observations": survey(source, "truth")}
        for name, selector in models.items():
            forecast = survey(replace(source, selector=selector), "forecast")
            sections[f"Forecast '{name}' (#{','.join(selector)})"] = forecast
        return sections
    try:
        forecast = survey(source, "forecast")
    except InputError as error:
        with suppress(InputError):
            return {"": survey(source, "truth")}
        if not (columns := _find_selectors(source, "truth")):
            raise error from None
        return {
            f"Observations (#{name})": survey(replace(source, selector=selector), "truth")
            for name, selector in columns.items()
        }
    if likely := _LIKELY_LEAD.search(" ".join(forecast.refused.values())):
        overrides = {**source.overrides, "lead": likely[1], "lead_units": likely[2]}
        supposed = survey(replace(source, overrides=overrides), "forecast")
        return {"": forecast, f"With {likely[0]} added": supposed}
    if any(not suits_role(part.name, "truth") for part in forecast.stored.values()):
        return {"As a forecast": forecast, "As a truth": survey(source, "truth")}
    return {"": forecast}


def _find_selectors(source: Source, role: Role) -> dict[str, tuple[str, ...]]:
    """Return the selectors for `role` in a table with observations; none for anything else."""
    files, objects = inputs(source)
    tables = [file.path for file in files if file.format == "table"]
    frames = [data for data in objects if not hasattr(data, "dims")]
    if source.selector or not (tables or frames) or len(tables) < len(files):
        return {}
    from tailcast.sources.tables import find_models, find_observations

    find = find_models if role == "forecast" else find_observations
    try:
        return find(tables or frames[0], source, origin_of(source))
    except InputError:
        return {}


def _doubts(fields: Fields) -> list[str]:
    doubts = list(fields.refused.values())
    if "" in fields and not _is_energy(fields[""].units):
        doubts.append("It does not say which variable it holds. Add #variable=NAME, such as t2m.")
    if unitless := [name for name, one in fields.items() if one.units is None]:
        name, part = unitless[0], fields.stored.get(unitless[0])
        pick = f"{part.name if part else name}," if len(fields) > 1 else ""
        known = describe(name)
        doubts.append(
            f"No units are stated{_listed(' for ', unitless)}. Add #{pick}units=UNITS"
            + (f", such as {' or '.join(known.usual_units)}." if known.usual_units else ".")
        )
    amounts = [
        name
        for name, one in fields.items()
        if one.windows is None
        and not one.day_boundary
        and (describe(name).has_window or one.statistic)
    ]
    if amounts:
        one = fields[amounts[0]]
        axis = one.times if one.leads is None else one.leads
        step = duration_text(np.diff(axis).min()).replace(" ", "") if axis.size > 1 else "6h"
        running = (
            "" if one.leads is None else ", or #accumulation=running for totals since the start"
        )
        doubts.append(
            f"No window is stated{_listed(' for ', amounts)}. Add the time that each value covers, "
            f"such as #window={step}{running}."
        )
    return doubts


def _is_energy(units: str | None) -> bool:
    """A meter's readings need no weather variable's name."""
    return units is not None and any(is_convertible(units, kind) for kind in ("W", "J"))


def _listed(before: str, names: list[str]) -> str:
    return before + listing(names, 4) if any(names) else ""
