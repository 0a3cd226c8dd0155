"""Joining the parts of a variable into one field, where they agree on all but their cases."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from tailcast.sources.assembly.matching import all_stations, reordering, same_space
from tailcast.sources.assembly.mosaic import Mosaic
from tailcast.sources.assembly.parts import GAUSSIAN_MEMBERS, JoinError, Part
from tailcast.sources.field import Field, even_levels
from tailcast.sources.scratch import Scratch
from tailcast.sources.source import Role
from tailcast.sources.tracing import Traced, tracer
from tailcast.weather.space import Space
from tailcast.weather.times import DURATION
from tailcast.weather.units import conversion, is_convertible
from tailcast.weather.variables import describe

_MEMBER_IN_NAME = re.compile(
    r"(?<![a-z])(?:mem(?:ber)?|mbr|ens(?:emble)?|ge[pc]|pert|realization|sample|number|seed|[mp])"
    r"[_-]?\d{1,3}(?!\d)"
)


def join(parts: list[Part], origin: str, role: Role, *, member_per_file: bool) -> Field:
    """One field from parts that agree on the rest and differ in start, lead or member."""
    parts = [_in_units_of(parts[0], part) for part in _on_common_points(parts)]
    first = parts[0]
    _check_agreement(parts)
    parts, notes = _label_members(parts, role, member_per_file)
    times = _sort_distinct(np.concatenate([part.times for part in parts]))
    leads = np.unique(np.concatenate([part.lead_axis for part in parts]))
    labels = sorted({label for part in parts for label in part.members or ()}, key=_label_order)
    mosaic = Mosaic(parts, times, leads, labels)
    notes += _absences(first, mosaic, times, leads)
    levels = even_levels(len(labels)) if first.ranked else None
    return Field(
        variable=first.variable,
        origin=origin,
        units=first.units,
        times=times,
        leads=None if first.leads is None else leads,
        members=len(labels),
        space=first.space,
        dtype=mosaic.dtype,
        read=Traced(mosaic.read, mosaic.trace),
        chunks=first.chunks,
        windows=_windows(parts, leads),
        statistic=next((part.statistic for part in parts if part.statistic), None),
        day_boundary=first.day_boundary,
        has_moved_times=first.has_moved_times,
        quantiles=tuple(labels) if first.quantiles else levels,
        ranked=first.ranked,
        gaussian=tuple(labels) == GAUSSIAN_MEMBERS,
        simulated=any(part.simulated for part in parts),
        notes=tuple(dict.fromkeys([*(note for part in parts for note in part.notes), *notes])),
        trained_on=tuple(sorted({period for part in parts for period in part.trained_on})),
    )


def _sort_distinct(times: np.ndarray) -> np.ndarray:
    """As `np.unique`, whose hashing is far slower than sorting times that are already in order."""
    ordered = np.sort(times, kind="stable")
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def _absences(first: Part, mosaic: Mosaic, times: np.ndarray, leads: np.ndarray) -> list[str]:
    if not (absent := mosaic.owner < 0).any():
        return []
    t, lead, _ = np.unravel_index(absent.argmax(), absent.shape)
    maps = mosaic.members // absent.shape[2]
    return [
        f"{absent.sum() * maps:,} of {absent.size * maps:,} maps of {first.variable} are absent "
        f"and count as missing, the first at {first.case_text(times[t], leads[lead])}."
    ]


def _label_order(label: Any) -> tuple[bool, Any]:
    return isinstance(label, str), label


def _on_common_points(parts: list[Part]) -> list[Part]:
    """The parts on one space, where they store it in different orders or their stations change."""
    spaces = list(dict.fromkeys(part.space for part in parts))
    if all(same_space(spaces[0], other) for other in spaces[1:]):
        return parts
    common = all_stations(spaces) or spaces[0]
    indices = {space: reordering(space, common) for space in spaces}
    for part in parts:
        if indices[part.space] is None:
            raise JoinError(
                f"{parts[0].origin} and {part.origin} cannot be joined: {part.variable} lies at "
                f"different points ({spaces[0]}; {part.space}). Name only files that belong "
                "together."
            )
    return [_reordered(part, common, indices[part.space]) for part in parts]


def _reordered(part: Part, space: Space, index: Any) -> Part:
    def read(times: np.ndarray, leads: np.ndarray, points: slice, scratch: Scratch) -> np.ndarray:
        values = part.read(times, leads, slice(0, part.space.size), scratch)[..., index[points]]
        values[..., index[points] < 0] = np.nan
        return values

    def trace(times: np.ndarray, leads: np.ndarray, points: slice) -> Any:
        return tracer(part.read, index[points])(times, leads, slice(0, part.space.size))

    chunks = replace(part.chunks, points=None)
    return replace(part, space=space, read=Traced(read, trace), chunks=chunks)


def _in_units_of(first: Part, part: Part) -> Part:
    """Producers change units within an archive, as AIFS did for rain, from m to kg/m2."""
    if not (part.units and first.units) or part.units == first.units:
        return part
    if GAUSSIAN_MEMBERS[1] in (part.members or ()) or not is_convertible(part.units, first.units):
        return part
    convert = conversion(part.units, first.units)
    note = f"Some of {part.variable} is in {part.units}, and is converted to {first.units}."
    return replace(
        part,
        units=first.units,
        read=Traced(lambda *request: convert(part.read(*request)), tracer(part.read, convert)),
        notes=(*part.notes, note),
    )


def _check_agreement(parts: list[Part]) -> None:
    first = parts[0]
    is_amount = describe(first.variable).has_window  # Whose statistic follows from its units.
    for part in parts[1:]:
        if part.units != first.units:
            cause = f"has different units ({first.units or 'none'}; {part.units or 'none'})"
        elif (part.leads is None) != (first.leads is None):
            cause = "has leads in only one"
        elif (part.quantiles, part.ranked) != (first.quantiles, first.ranked):
            cause = "has quantiles in only one"
        elif (part.windows is None) != (first.windows is None):
            cause = "states its window in only one"
        elif (
            (part.statistic != first.statistic and not is_amount)
            or part.day_boundary != first.day_boundary
            or part.declared_convention != first.declared_convention
        ):
            cause = "is a different statistic over time, or over other intervals, in each"
        elif part.pressure_level != first.pressure_level and None not in (
            part.pressure_level,
            first.pressure_level,
        ):
            cause = f"is at {first.pressure_level:g} hPa and at {part.pressure_level:g} hPa"
        elif part.wind_frame != first.wind_frame:
            cause = "is relative to the grid in only one"
        else:
            continue
        raise JoinError(
            f"{first.origin} and {part.origin} cannot be joined: {first.variable} {cause}. "
            "Name only files that belong together."
        )


def _label_members(parts: list[Part], role: Role, per_file: bool) -> tuple[list[Part], list[str]]:
    """Give every member a label, numbering files where each file is another member."""
    notes = []
    cases = [(part.times.tobytes(), part.lead_axis.tobytes()) for part in parts]
    copies = set(Counter(cases).values())
    if not per_file and role == "forecast" and len(copies) == 1 and copies != {1}:
        names = [tuple(_MEMBER_IN_NAME.findall(part.origin.lower())) for part in parts]
        per_file = len(set(zip(cases, names, strict=True))) == len(parts)
        per_file &= all(names) and all(part.members is None for part in parts)
        if per_file:
            notes.append(f"Each of {min(copies)} files for the same times is taken for a member.")
    seen: Counter = Counter()
    labelled = []
    for part, case in zip(parts, cases, strict=True):
        if per_file:
            labels = range(seen[case], seen[case] + len(part.members or [0]))
            seen[case] = labels.stop
            part = replace(part, members=labels)
        # Among numbered members, an unnumbered one is the control.
        labelled.append(part if part.members else replace(part, members=[0]))
    return labelled, notes


def _windows(parts: list[Part], leads: np.ndarray) -> np.ndarray | None:
    if parts[0].windows is None:
        return None
    index = np.searchsorted(leads, np.concatenate([part.lead_axis for part in parts]))
    stated = np.concatenate([part.windows for part in parts])
    windows = np.empty(leads.size, DURATION)
    windows[index] = stated
    if (windows[index] != stated).any():
        raise JoinError(
            f"{parts[0].origin}: {parts[0].variable} adds up over different windows at different "
            "times. Name only files with the same window."
        )
    return windows
