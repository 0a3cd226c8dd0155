"""What each source of the wind desk holds: wind, a capacity factor, power or energy."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tailcast.desks.input_tables import read_market_times
from tailcast.desks.settings import WindDesk
from tailcast.desks.sites import glimpse, on_sites
from tailcast.errors import InputError
from tailcast.pairing import Entry, as_truth
from tailcast.pairing.coverage import make_inference
from tailcast.pairing.variables import UNNAMED
from tailcast.sources import Field, as_source, open_fields
from tailcast.sources.opening import inputs
from tailcast.sources.tables import open_table, parse_header
from tailcast.weather.units import conversion
from tailcast.weather.variables import canonical_name, describe

HUB_HEIGHT = 100.0
TRUTH = ""  # Its name among the sources.
UNITS = {"wind": "m/s", "factor": "1", "power": "MW", "energy": "MWh"}
_WIND = re.compile(r"(?:(\d+)m_)?wind_speed")
_OUTPUT = re.compile(r"power|capacity|generation|production|output|(^|_)cf$", re.IGNORECASE)
_FULL = 1.05  # Meters can read a little over capacity.


def open_sources(desk: WindDesk) -> tuple[dict[str, Field], dict[str, str], list[Entry]]:
    """Each source at the sites, and its kind: a key of `UNITS`, or "" for power in any units."""
    sources = {**desk.forecasts, TRUTH: desk.truth}
    held = {n: open_fields(s, "truth" if n == TRUTH else "forecast") for n, s in sources.items()}
    winds = [{name for name in own if _WIND.fullmatch(name)} for own in held.values()]
    shared = set.intersection(*filter(None, winds)) if any(winds) else set()
    chosen = {n: _apply_name_units(_choose(held[n], desk, shared), s) for n, s in sources.items()}
    chosen[TRUTH] = as_truth(chosen[TRUTH])
    files, _ = inputs(as_source(desk.truth))
    if desk.timezone not in (None, "UTC") and files and all(f.format == "table" for f in files):
        read_market_times(open_table(desk.truth), desk.timezone)  # Refuses a meter in either zone.
    placed, entries = on_sites(list(chosen.values()), desk)
    fields = dict(zip(chosen, placed, strict=True))
    kinds = {name: _stated_kind(field) for name, field in fields.items()}

    unstated = [name for name in fields if not kinds[name]]
    if len(unstated) == len(fields):
        if desk.curve is None and not (desk.hub_height or desk.wind_height or desk.cut_out):
            kind = "factor" if glimpse(fields[TRUTH]).max(initial=0) <= _FULL else ""
            return fields, dict.fromkeys(fields, kind), entries
        kinds[unstated.pop(0)] = "wind"
    like = next(name for name in reversed(fields) if kinds[name])
    for name in unstated:
        kinds[name], units = _inferred(fields[name], fields[like], kinds[like])
        note = f"{fields[name].origin} states no units; taken as {kinds[name]}, in {units}."
        entries.append(make_inference(note))
        fields[name] = replace(fields[name], units=units)
    return fields, kinds, entries


def height_of(variable: str) -> float | None:
    match = _WIND.fullmatch(variable)
    return float(match[1]) if match and match[1] else None


def _choose(fields: Mapping[str, Field], desk: WindDesk, shared: set[str]) -> Field:
    """Output if there is any, else the wind nearest the hub, at a height that all sources have."""
    if (wanted := canonical_name(desk.variable or "")) in fields and wanted:
        return fields[wanted]
    only = next(iter(fields.values()))
    if list(fields) in ([""], [UNNAMED]):
        return replace(only, variable=wanted)
    outputs = [name for name in fields if _OUTPUT.search(name)]
    winds = [name for name in shared or fields if name in fields and _WIND.fullmatch(name)]
    if len(outputs) == 1 and (not wanted or len(fields) == 1):
        return fields[outputs[0]]
    if winds and not outputs and not wanted:
        hub = desk.hub_height or HUB_HEIGHT
        return fields[min(sorted(winds), key=lambda name: abs((height_of(name) or hub) - hub))]
    if len(fields) == 1 and not wanted:
        return only
    raise InputError(
        f"{only.origin} has {', '.join(fields)}. Choose its wind speed or power with --variable, "
        "or after a # on its path."
    )


def _apply_name_units(field: Field, source: Any) -> Field:
    """Give an array without units those of its name, as in actual_mwh."""
    name = "".join(as_source(source).selector[:1]) or field.variable
    return field if field.units else replace(field, units=parse_header(name).units)


def _stated_kind(field: Field) -> str:
    """By the units, else by the name; "" if neither tells."""
    if not field.units and _WIND.fullmatch(field.variable):
        return "wind"
    if not field.units and not describe(field.variable).units:
        return ""
    for kind, units in UNITS.items():
        try:
            conversion(field.units or "unknown", units)
        except InputError:
            continue
        if kind != "wind" or "component" not in field.variable:
            return kind
    raise InputError(
        f"{field.origin} holds {field.variable or field.units}, which is neither a wind speed nor "
        "power. Choose one of those after a #, or state the units, as in #units=MW."
    )


def _inferred(field: Field, like: Field, kind: str) -> tuple[str, str]:
    """The kind and units of a source that states none, beside one that does."""
    ours, theirs = glimpse(field), glimpse(like)
    # A farm's output can match the wind in its mean or in its scatter, but hardly in both.
    measures, slack = ((np.mean, np.std), 1.5) if kind == "wind" else ((np.mean,), 3)
    if not ours.size or not theirs.size:
        return kind, like.units or UNITS[kind]
    if all(f(theirs) / slack <= f(ours) <= f(theirs) * slack for f in measures):
        return kind, like.units or UNITS[kind]
    if ours.max() <= _FULL:
        return "factor", "1"
    raise InputError(
        f"{field.origin} does not say what it holds, and is unlike {like.origin}. Add #units=m/s, "
        "#units=MW or #units=MWh to its path."
    )
