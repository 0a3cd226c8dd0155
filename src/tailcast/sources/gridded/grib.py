"""From GRIB messages to parts of variables, whatever mixture a file holds."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.assembly.matching import same_space
from tailcast.sources.assembly.parts import Part, PartReader, Refusal, WindFrame
from tailcast.sources.assembly.wind import depends_on_frame, get_other_component
from tailcast.sources.field import Statistic
from tailcast.sources.formats.grib_messages import Message, scan
from tailcast.sources.gridded.cell_areas import overlap, side_by_side
from tailcast.sources.gridded.intervals import OTHER_STEP_TYPES, STATISTIC_BY_STEP_TYPE
from tailcast.sources.gridded.names import Level, describe_height, is_known, parse_variable_name
from tailcast.sources.gridded.wind_frames import get_frame_override
from tailcast.sources.scratch import Scratch
from tailcast.sources.storage.files import File
from tailcast.sources.tracing import Piece, Traced, tracer
from tailcast.weather.space import Cells, Grid, Space
from tailcast.weather.times import DURATION, TIME
from tailcast.weather.units import tidy
from tailcast.weather.variables import describe

_LEVEL_KINDS = {
    "isobaricInhPa": ("hPa", 1),
    "isobaricInPa": ("hPa", 0.01),
    "heightAboveGround": ("m", 1),
}
# ECMWF's GRIB 1 labels these running totals as values of a moment.
_ECMWF_TOTALS = re.compile("tp|cp|lsp|sf|ssrd?|strd?|fdir|tisr|tsr|ttr|slhf|sshf|e|ro")
_DERIVED_SUFFIXES = {8: "_ensemble_lowest", 9: "_ensemble_highest"}  # Code table 4.7.
_MONTHLY_STREAMS = ("moda", "mnth", "msmm", "edmo", "edmm")
_MRMS_DISCIPLINE, _MRMS_PRECIPITATION = 209, 6
_FLOAT = np.dtype(np.float32)


@dataclass(frozen=True)
class _Map:
    """A message and its header. It reads as a part with one start, lead and member."""

    message: Message
    keys: Mapping[str, Any]
    space: Grid | Cells
    file: File

    @property
    def member(self) -> float | None:
        if self.keys["percentileValue"] is not None:
            return self.keys["percentileValue"] / 100
        return self.keys["number"] if self.message.member is None else self.message.member

    @property
    def case(self) -> tuple:
        return self.message.time, self.keys["end"], self.member

    def read(self, times: np.ndarray, leads: np.ndarray, points: slice, _: Scratch) -> np.ndarray:
        self.file.require_unchanged()
        values = self.message.values(self.space.size)
        if self.keys["alternativeRowScanning"]:
            rows = values.reshape(_count_stored_rows(self.space), -1)
            rows[1::2] = rows[1::2, ::-1]
        return values[None, None, None, points]

    def trace(self, *request: Any) -> list[Any]:
        spans = self.message.spans
        stored = {(self.file.location, spans[-1].start): sum(s.stop - s.start for s in spans)}
        return [spans, Piece(self.file.stamp, lambda: stored, working_bytes=16 * self.space.size)]


def _count_stored_rows(space: Grid | Cells) -> int:
    if isinstance(space, Cells):
        return space.shape[0] if space.shape else 1
    return (space.longitudes if space.lon_first else space.latitudes).size


def read_grib(files: list[File], overrides: Mapping[str, str]) -> list[Part | Refusal]:
    """Return a part for each message in `files`, or the reason why a variable cannot be read."""
    if unused := set(overrides) & {"init", "time", "lead_units", "lat", "lon", "station", "pick"}:
        raise InputError(f"{files[0].origin}: GRIB describes its own axes. Drop {min(unused)}=.")
    found: list[Part | Refusal] = []
    for variable, maps in _scan_maps(files, found).items():
        try:
            for name, alike in _split_by_step_type(variable, maps).items():
                found += _build_parts(name, alike, overrides) if variable != "lsm" else []
        except InputError as error:
            found.append(Refusal(variable, maps[0].keys["name"], str(error)))
    return found


def read_grib_static(
    files: list[File], overrides: Mapping[str, str], names: re.Pattern
) -> tuple[Space, np.ndarray, str] | None:
    """Return the space, the first map and the name of the first variable that matches `names`."""
    for name, maps in _scan_maps(files, []).items():
        if names.fullmatch(name):
            part, first = _build_parts(name, maps, overrides)[0], np.zeros(1, int)
            values = part.read(first, first, slice(0, part.space.size), Scratch())
            return part.space, values.ravel(), name
    return None


def _scan_maps(files: list[File], refusals: list[Any]) -> dict[str, list[_Map]]:
    headers: dict[tuple[bytes, bytes], dict[str, Any]] = {}
    spaces: dict[bytes, Grid | Cells | str] = {}
    maps = defaultdict(list)
    for file, message in ((f, m) for f in files for m in scan(f.real_path, f.origin)):
        if message.grid not in spaces:
            new = message.space()
            known = (s for s in spaces.values() if not isinstance(s, str))
            spaces[message.grid] = (
                new if isinstance(new, str) else next((s for s in known if same_space(s, new)), new)
            )
        if (kind := (message.product, message.grid)) not in headers:
            headers[kind] = _add_variable_name(message.keys())
        keys, space = headers[kind], spaces[message.grid]
        if isinstance(space, str):
            reason = f"{message.origin}: '{keys['name']}' cannot be read: {space}."
            refusals.append(Refusal(keys["variable"], keys["name"], reason))
        else:
            maps[keys["variable"]].append(_Map(message, keys, space, file))
    return maps


def _add_variable_name(keys: dict[str, Any]) -> dict[str, Any]:
    """Return a header's `keys` with its stored name, our name, its level and its units."""
    name, step_type = keys["shortName"], keys["stepType"]
    if name in ("unknown", "~"):
        codes = ("discipline", "parameterCategory", "parameterNumber", "indicatorOfParameter")
        name = "_".join(["parameter", *(f"{keys[k]:g}" for k in codes if keys[k] is not None)])
    kind, scale = _LEVEL_KINDS.get(keys["typeOfLevel"], (keys["typeOfLevel"], 1))
    if kind.endswith("Layer") and keys["topLevel"] != keys["bottomLevel"]:
        kind, keys["level"] = f"{kind}_{keys['topLevel']:g}", keys["bottomLevel"]
    at_surface = kind == "surface" or (kind == "meanSea" and is_known(parse_variable_name(name)[0]))
    level = Level((keys["level"] or 0) * scale, kind, not at_surface)
    # ecCodes names a mean of sdswrf avg_sdswrf; we keep the statistic apart from the name.
    variable = parse_variable_name(name.removeprefix(f"{step_type}_"), level).variable
    variable = variable if is_known(variable) else parse_variable_name(name, level).variable
    units, is_probability = tidy(keys["units"]), keys["probabilityType"] is not None
    is_extreme_amount = describe(variable).has_window and step_type in ("max", "min")
    if step_type in OTHER_STEP_TYPES or is_extreme_amount:
        variable += f"_{step_type}"
    # Statistics of an ensemble must not pass for the variable itself.
    if is_probability:
        variable, units = variable + _format_probability_suffix(keys), "%"
    elif keys["dataType"] in ("ep", "fp", "efi"):
        variable, is_probability = f"{variable}_probability", True
    elif keys["percentileValue"] is not None:
        variable += "_percentiles"
    elif keys["derivedForecast"] not in (None, 0, 1) or keys["dataType"] in ("es", "ses"):
        variable += _DERIVED_SUFFIXES.get(keys["derivedForecast"], "_spread")
    # Means over the days of a month, whose step describes only one of those days.
    is_monthly = (
        keys["stream"] in _MONTHLY_STREAMS
        or (keys["numberOfTimeRange"] or 0) > 1
        or (step_type.startswith("avg") and step_type != "avg")
    )
    return keys | {
        "name": name,
        "variable": variable,
        "units": units,
        "notes": describe_height(variable, level),
        "is_probability": is_probability,
        "is_monthly": is_monthly,
    }


def _format_probability_suffix(keys: Mapping[str, Any]) -> str:
    """Return a suffix with the interval and the threshold, such as _6h_probability_above_5."""
    lower, upper = _format_limit(keys, "Lower"), _format_limit(keys, "Upper")
    events = {  # Code table 4.9.
        0: f"below_{lower}",
        1: f"above_{upper}",
        2: f"from_{lower}_to_{upper}",
        3: f"above_{lower}",
        4: f"below_{upper}",
        5: f"equal_{lower}",
    }
    event = events.get(keys["probabilityType"], f"type_{keys['probabilityType']:g}_{lower}_{upper}")
    hours = (keys["end"] - keys["start"]) / 3600
    return (f"_{hours:g}h" if hours else "") + f"_probability_{event}"


def _format_limit(keys: Mapping[str, Any], end: str) -> str:
    value, exponent = (keys[f"{key}Of{end}Limit"] or 0 for key in ("scaledValue", "scaleFactor"))
    return f"{value / 10**exponent:g}" if abs(exponent) < 100 else ""  # Otherwise it is missing.


def _split_by_step_type(variable: str, maps: list[_Map]) -> dict[str, list[_Map]]:
    """Where a file has both an instant's value and a mean, say, the less usual takes a suffix."""
    kinds = _group_maps(maps, lambda one: one.keys["stepType"])
    cases = [{one.case for one in group} for group in kinds.values()] if len(kinds) > 1 else []
    is_amount = describe(variable).has_window
    # An interval has no length at lead 0, where it is labelled as an instant.
    is_uniform = is_amount or len({m.keys["stepType"] for m in maps if m.keys["end"]}) <= 1
    if is_uniform and sum(map(len, cases)) == len(set().union(*cases)):
        return {variable: maps}
    order = ("accum", "avg") if is_amount else ("instant",)
    usual = next((kind for kind in order if kind in kinds), None)
    return {
        variable if kind == usual else f"{variable}_{kind}": group for kind, group in kinds.items()
    }


def _group_maps(maps: Iterable[_Map], key: Any) -> dict[Any, list[_Map]]:
    groups = defaultdict(list)
    for one in maps:
        groups[key(one)].append(one)
    return groups


def _build_parts(variable: str, maps: list[_Map], overrides: Mapping[str, str]) -> list[Part]:
    maps, notes = _remove_repeats(variable, maps, overrides.get("accumulation") == "running")
    is_amount = any(_is_amount(one.keys) for one in maps)
    if (
        is_amount
        and overrides.get("accumulation") == "running"
        and any(m.keys["stepType"] != "instant" and m.keys["start"] for m in maps)
    ):
        raise InputError(
            f"{maps[0].message.origin} has no totals since the start for {variable}. "
            "Drop accumulation=running."
        )
    statistic = _get_statistic(maps, is_amount=is_amount)
    has_windows = (is_amount or any(m.keys["end"] > m.keys["start"] for m in maps)) and not any(
        one.keys["is_monthly"] or one.keys["is_probability"] for one in maps
    )
    frame_override = get_frame_override(overrides) if depends_on_frame(variable) else "earth"
    analysed = "lead" not in overrides and all(
        m.keys["dataType"] == "an" and m.keys["end"] == 0 for m in maps
    )
    parts = [
        Part(
            variable=variable,
            name=one.keys["name"],
            origin=one.message.origin,
            units=one.keys["units"],
            times=np.array([one.message.time], TIME),
            leads=None if analysed else np.array([one.keys["end"]], DURATION),
            members=None if one.member is None else [one.member],
            space=one.space,
            dtype=_FLOAT,
            read=Traced(one.read, one.trace),
            windows=np.array([_get_window(one.keys, is_amount=is_amount)], DURATION)
            if has_windows
            else None,
            statistic=statistic,
            usual_convention="" if is_amount else None,
            wind_frame=_get_wind_frame(variable, one, frame_override),
            missing_codes=_get_missing_codes(one.keys),
            quantiles=one.keys["percentileValue"] is not None,
            notes=notes + one.keys["notes"],
        )
        for one in maps
    ]
    return _select_area(parts, overrides.get("area"))


def _get_statistic(maps: list[_Map], *, is_amount: bool) -> Statistic | None:
    if any(one.keys["is_probability"] for one in maps):
        return None  # Its name holds the interval: probabilities cannot be aggregated.
    if any(one.keys["is_monthly"] for one in maps):
        return "mean"
    step_types = (one.keys["stepType"] for one in maps if one.keys["end"] > one.keys["start"])
    return "sum" if is_amount else STATISTIC_BY_STEP_TYPE.get(next(step_types, ""))


def _get_wind_frame(variable: str, one: _Map, override: str | None) -> WindFrame | None:
    is_grid_relative = override == "grid" or (not override and one.keys["uvRelativeToGrid"])
    if not (is_grid_relative and getattr(one.space, "shape", None)):
        return None
    return WindFrame(
        # Providers differ in whether the flag covers directions.
        is_declared=bool(override or get_other_component(variable)),
        x_axis=0 if one.keys["jPointsAreConsecutive"] else 1,
        x_sign=-1 if one.keys["iScansNegatively"] else 1,
    )


def _get_missing_codes(keys: Mapping[str, Any]) -> tuple[float, ...]:
    """Return MRMS's codes for missing data and for no radar coverage; it uses no bitmap."""
    if keys["discipline"] != _MRMS_DISCIPLINE:
        return ()
    return (-1, -3, -999) if keys["parameterCategory"] == _MRMS_PRECIPITATION else (-99, -999)


def _is_amount(keys: Mapping[str, Any]) -> bool:
    if keys["stepType"] == "instant":
        return keys["centre"] == "ecmf" and bool(
            keys["end"] and _ECMWF_TOTALS.fullmatch(keys["name"])
        )
    return keys["stepType"] == "accum" or describe(keys["variable"]).has_window


def _get_window(keys: Mapping[str, Any], *, is_amount: bool = True) -> int:
    return keys["end"] - (0 if is_amount and keys["stepType"] == "instant" else keys["start"])


def _remove_repeats(
    variable: str, maps: list[_Map], longest: bool
) -> tuple[list[_Map], tuple[str, ...]]:
    """One map for each case in each file, where the others are copies or longer totals."""
    kept, notes = [], set()
    for group in _group_maps(maps, lambda m: (m.message.origin, m.space, m.case)).values():
        if len(group) == 1:
            kept += group
        elif len({one.message.data() for one in group}) == 1:
            kept.append(group[0])
            notes.add(f"Exact copies of {variable}'s messages are read once.")
        elif all(
            one.keys["stepType"] in ("accum", "avg", "max", "min") and one.keys["centre"] != "ecmf"
            for one in group
        ) and (len({_get_window(one.keys) for one in group}) > 1 or _is_gfs_repeat(group[0].keys)):
            kept.append((max if longest else min)(group, key=lambda one: _get_window(one.keys)))
            notes.add(
                f"{variable} comes over two windows, and the {'longer' if longest else 'shorter'} "
                "is read; #accumulation=running picks totals since the start."
            )
        else:
            kept += group
    return kept, tuple(sorted(notes))


def _is_gfs_repeat(keys: Mapping[str, Any]) -> bool:
    """Until its first restart, GFS's two totals have the same window and differ only in packing."""
    is_total = keys["stepType"] == "accum" and keys["start"] == 0
    return keys["centre"] == "kwbc" and is_total and not keys["is_probability"]


def _select_area(parts: list[Part], requested: str | None) -> list[Part]:
    """Maps of several areas side by side, or those of the area that was asked for."""
    areas = defaultdict(list)
    for part in parts:
        areas[part.space].append(part)
    spaces: list[Any] = list(areas)
    first = parts[0]
    listed = "; ".join(f"#area={i} for the {space}" for i, space in enumerate(spaces, 1))
    if requested is not None:
        if requested not in map(str, range(1, len(spaces) + 1)):
            raise InputError(
                f"{first.origin}: {first.variable} has no area {requested}. Add {listed}."
            )
        return areas[spaces[int(requested) - 1]]
    if len(spaces) == 1:
        return parts
    groups = [sorted(group, key=_case) for group in areas.values()]
    if len({tuple(map(_case, group)) for group in groups}) > 1 or overlap(spaces):
        raise InputError(
            f"{first.origin}: {first.variable} is on {len(spaces)} grids. Add {listed}."
        )
    space = side_by_side(spaces)
    notes = (*first.notes, f"{first.variable} covers {len(spaces)} areas. For one, add {listed}.")
    return [_join_areas(group, space, notes) for group in zip(*groups, strict=True)]


def _case(part: Part) -> tuple:
    leads = 0 if part.leads is None else int(part.leads.astype(int)[0])
    return part.times[0], leads, (part.members or [0])[0], part.units or "", str(part.windows)


def _join_areas(group: tuple[Part, ...], space: Cells, notes: tuple[str, ...]) -> Part:
    def read(times: np.ndarray, leads: np.ndarray, points: slice, scratch: Scratch) -> np.ndarray:
        maps = [part.read(times, leads, slice(0, part.space.size), scratch) for part in group]
        return np.concatenate(maps, axis=-1)[..., points]

    return replace(group[0], space=space, read=_trace_sources(read, *group), notes=notes)


def _trace_sources(read: PartReader, *maps: Part) -> Traced:
    return Traced(read, lambda *request: [x for one in maps for x in tracer(one.read)(*request)])
