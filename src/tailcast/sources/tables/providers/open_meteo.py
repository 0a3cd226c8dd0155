"""Open-Meteo's CSV: a block of locations, then a block of values for each time step."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from tailcast.sources.field import DayBoundary, Statistic
from tailcast.sources.tables.datetimes import dates
from tailcast.sources.tables.headers import parse_header
from tailcast.sources.tables.parsing.delimited import parse_delimited
from tailcast.sources.tables.table import ColumnDescriptor, Request, Table
from tailcast.weather.times import DURATION, HOUR
from tailcast.weather.units import tidy

_BLOCK = re.compile(rb'(?im)^(?=[ "]*[a-z])(?:.*[,;\t])?[ "]*time[ "]*(?:[,;\t]|$)')
# A row with a cell that names a coordinate, and one that names the UTC offset.
LOCATIONS_HEADER = (
    r'(?im:^(?=(.*[,;\t])?[ "]*(latitude|longitude)[ "]*[,;\t])'
    r'.*[,;\t][ "]*utc.?offset.?seconds[ "]*([,;\t]|$))'
)
_POSITION_COLUMNS = ("latitude", "longitude", "elevation")
# The first word of each model's name.
_MODEL_PREFIXES = (
    "arome|arpae|arpege|best|bom|cams|cerra|chmi|cma|cmc|copernicus|dmi|dwd|ecmwf|era5|eumetsat"
    r"|ewam|gem|geosphere|gfs\d*|google|gwam|icon|italia|jma|kma|knmi|marine|meteofrance|meteoswiss"
    "|metno|ncep|noaa|satellite|ukmo|CMCC|EC|FGOALS|HiRAM|MPI|MRI|NICAM16"
)
_HEADER = re.compile(
    r"(?P<name>.+?)(?:_(?P<spread>spread)|_p(?P<percentile>\d\d))?(?P<run>_previous_day\d)?"
    rf"(?P<member>_member\d+)?(?P<model>_(?:{_MODEL_PREFIXES})(?:_.*)?)?",
    re.DOTALL | re.IGNORECASE,
)
_RENAMED = {"rain": "liquid_rain", "shortwave_radiation": "ssrd", "windgusts_10m": "gust"}
# In a sub-daily block, these cover the step that ends at their time. The others are instants.
_STEP_STATISTICS: dict[str, Statistic] = {
    **dict.fromkeys(("precipitation", "rain", "showers", "snowfall"), "sum"),
    **dict.fromkeys(("wind_gusts_10m", "windgusts_10m"), "max"),
    **dict.fromkeys(("sunshine_duration", "evapotranspiration"), "sum"),
    **dict.fromkeys(("et0_fao_evapotranspiration", "snowfall_water_equivalent"), "sum"),
    **dict.fromkeys(("shortwave_radiation", "terrestrial_radiation"), "mean"),
    **dict.fromkeys(("direct_radiation", "diffuse_radiation"), "mean"),
    **dict.fromkeys(("direct_normal_irradiance", "global_tilted_irradiance"), "mean"),
}
_DAILY_STATISTICS: dict[str, Statistic] = {"max": "max", "min": "min", "mean": "mean", "sum": "sum"}
_DAY = 24 * HOUR


def parse_open_meteo(data: memoryview, path: Path, request: Request) -> Table:
    """Parse the block that `block=` selects, or else the hourly one."""
    text = bytes(data).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    edges = [0, *(match.start() for match in _BLOCK.finditer(text)), len(text)]
    # A plain table may have the column utc_offset_seconds beside its times.
    if len(edges) == 2 or not re.search(LOCATIONS_HEADER.encode(), text[: edges[1]]):
        return parse_delimited(data, request)
    if len(edges) > 10:
        raise request.build_error("it has more blocks than Open-Meteo writes. Download it again.")
    locations, *blocks = (
        _parse_block(text[start:stop], request, 1 + text.count(b"\n", 0, start))
        for start, stop in pairwise(edges)
    )
    if missing := {*_POSITION_COLUMNS, "utc_offset_seconds"} - {*locations.columns}:
        raise request.build_error(f"its locations lack {min(missing)}. Download it again.")
    block_times = [_parse_block_times(block) for block in blocks]
    steps = list(map(_get_step, blocks, block_times))
    index = request.get_choice("block", {str(index + 1): index for index in range(len(blocks))})
    if index is None:
        index = max(range(len(blocks)), key=lambda i: (bool(steps[i] == HOUR), len(blocks[i])))
    block, step, notes = blocks[index], steps[index], ["Read as Open-Meteo."]
    if len(blocks) > 1:
        notes.append(f"Took block {index + 1} of its {len(blocks)}; block= chooses another.")
    if step >= 7 * _DAY:
        raise request.build_error(
            f"block {index + 1} is weekly or monthly, which is not supported. Request daily values."
        )
    location_rows = _find_location_rows(block, locations)
    offsets = locations.numbers("utc_offset_seconds")[location_rows]
    if not (np.abs(offsets) <= 86_400).all():
        raise request.build_error("its utc_offset_seconds is not an offset. Download it again.")
    times = _convert_times(block_times[index], offsets, step, not block.is_numeric("time"), notes)
    day_boundary: DayBoundary = "unstated" if offsets.any() else "utc"
    columns, declared = {"valid_time": dates.build_utc_column(times)}, {}
    for name in _POSITION_COLUMNS:
        columns[name] = pa.chunked_array([locations.numbers(name)[location_rows]])
    # An ensemble's control has no member number.
    controls = {
        name.replace("_member01", ""): name.replace("_member01", "_member00")
        for name in block.columns
        if "_member01" in name
    }
    for header in (name for name in block.columns if name not in ("time", "location_id")):
        name = controls.get(header, header)
        columns[name] = block.columns[header]
        declared[name] = _declare_column(name, block.units.get(header), step, day_boundary)
    units = {name: column.units for name, column in declared.items() if column.units}
    notes.extend(block.notes)
    return replace(
        block, columns=columns, units=units, declared=declared, notes=tuple(notes), cache={}
    )


def _parse_block(text: bytes, request: Request, first_line: int) -> Table:
    """Parse one block, with its key columns under Open-Meteo's own spelling."""
    block = parse_delimited(text, request, first_line=first_line)
    keys = ("time", "location_id", "utc_offset_seconds", *_POSITION_COLUMNS)
    renamed = {block.find(key): key for key in keys}
    columns = {renamed.get(name, name): values for name, values in block.columns.items()}
    return replace(block, columns=columns, cache={})


def _parse_block_times(block: Table) -> np.ndarray:
    """Return the times as written: local, unless they are Unix times."""
    if "time" not in block.columns:
        raise block.request.build_error("a block lacks its column of times. Download it again.")
    if block.is_numeric("time"):
        block = replace(block, request=replace(block.request, overrides={"date_format": "unix"}))
    return dates.parse_times(block, "time")


def _get_step(block: Table, times: np.ndarray) -> np.timedelta64:
    """Return the time step of one location's rows; NaT if there is only one and it has a clock."""
    steps = np.diff(times)
    if "location_id" in block.columns:
        steps = steps[np.diff(block.get_labels("location_id")[0]) == 0]
    if (steps := np.abs(steps[steps.astype(bool) & ~np.isnat(steps)])).size:
        return steps.min()
    is_date = len(block) and not block.is_numeric("time") and ":" not in block.get_texts("time")[0]
    return _DAY if is_date else np.timedelta64("NaT", "s")


def _convert_times(
    times: np.ndarray, offsets: np.ndarray, step: np.timedelta64, is_local: bool, notes: list[str]
) -> np.ndarray:
    """Return local dates for a daily block, and UTC for any other."""
    if step >= _DAY:
        notes.append("Its days are local days, dated by their start.")
        return times if is_local else times + offsets.astype(DURATION)
    if is_local and offsets.any():
        times = times - offsets.astype(DURATION)
        notes.append("Subtracted utc_offset_seconds from its times.")
    # The server reads hourly data at whole UTC hours, using the offset truncated toward zero.
    if step >= HOUR and (is_off_hour := times != times.astype("datetime64[h]")).any():
        remainders = np.fmod(offsets, 3600) * is_off_hour
        times = times + remainders.astype(DURATION)
        if remainders.any():
            notes.append("Used only the whole hours of its UTC offset, as Open-Meteo does.")
    return times


def _find_location_rows(block: Table, locations: Table) -> np.ndarray:
    if "location_id" not in block.columns or "location_id" not in locations.columns:
        if len(locations) > 1:
            raise block.request.build_error("it has several locations but no location_id.")
        return np.zeros(len(block), int)
    row_by_id = {label: row for row, label in enumerate(locations.get_texts("location_id"))}
    codes, labels = block.get_labels("location_id")
    rows = np.array([row_by_id.get(label, -1) for label in labels])[codes]
    if (rows < 0).any():
        raise block.build_cell_error("location_id", rows < 0, "is not in the block of locations.")
    return rows


def _declare_column(
    column: str, units: str | None, step: np.timedelta64, day_boundary: DayBoundary
) -> ColumnDescriptor:
    """Describe a column. Only its whole name, less the suffixes, identifies its variable."""
    parts = _HEADER.fullmatch(column.replace(" ", "_")).groupdict("")  # type: ignore[union-attr]
    name = parts["name"].lower().replace("hpa", "hPa")
    stem, _, suffix = name.rpartition("_")
    statistic, window = _STEP_STATISTICS.get(name), None
    if step >= _DAY and (statistic := _DAILY_STATISTICS.get(suffix)):
        stem = _RENAMED.get(stem, stem)
        name = {"sum": stem, "mean": f"{stem}_daily_mean"}.get(suffix, name)
    elif statistic and not np.isnat(step):
        window = f"{step // np.timedelta64(1, 'm')}min"
    parsed = parse_header(name := _RENAMED.get(name, name))
    descriptor = ColumnDescriptor(
        column,
        variable=parsed.variable if parsed.is_bare else name,
        model=f"{parts['model']}{parts['run']}".lstrip("_"),
        units=tidy(units),
        window=window,
        statistic=statistic,
        day_boundary=day_boundary if statistic and step >= _DAY else None,
    )
    if parts["member"]:
        pattern = column.replace(parts["member"], "_member*")
        return replace(descriptor, kind="member", member_pattern=pattern)
    if parts["percentile"]:
        return replace(descriptor, kind="quantile", quantile_level=float(parts["percentile"]))
    return replace(descriptor, kind="spread") if parts["spread"] else descriptor
