"""NOAA's layouts: ISD, ISD-Lite, GHCNh, GHCN-Daily and NDBC."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tailcast.sources.tables.datetimes import dates
from tailcast.sources.tables.parsing.delimited import parse_delimited
from tailcast.sources.tables.providers import layouts
from tailcast.sources.tables.providers.conversion import (
    add_constant_column,
    build_table,
    convert_table,
    decode_columns,
    match_cells,
)
from tailcast.sources.tables.providers.metar import extract_hourly_totals
from tailcast.sources.tables.table import Request, Table, build_text_column
from tailcast.wording import listing

_DATE_PARTS = ("Year", "Month", "Day", "Hour", "Minute")
# An ISD cell is a comma-separated list: the column, and the index of the value in it. The next
# item is the value's quality code.
_ISD_CELLS = {
    "temperature": ("TMP", 0),
    "dew_point_temperature": ("DEW", 0),
    "sea_level_pressure": ("SLP", 0),
    "station_level_pressure": ("MA1", 2),
    "wind_speed": ("WND", 3),
    "wind_gust": ("OC1", 0),
}
_ISD_PRECIPITATION_CELLS = ("AA1", "AA2", "AA3", "AA4")  # Hours, depth, condition, quality.
_ISD_LITE_COLUMNS = (
    *_DATE_PARTS[:4],
    *("temperature", "dew_point_temperature", "sea_level_pressure", "wind_direction"),
    *("wind_speed", "sky_cover", "precipitation", "precipitation_6_hour"),
)
_GHCND_LONG_COLUMNS = "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME"
_GHCND_ELEMENTS = " ".join(layouts.GHCND.elements).split()
_DLY_LINE_LENGTH = 269
_MAX_FAHRENHEIT, _MAX_CELSIUS = 140, 60
_MAX_DAILY_CHANGE = 10  # The median in degF. In tenths of a degree it is 5.6 times as large.

GHCND_LAYOUTS = {
    "ghcnd-tenths": layouts.GHCND,
    "ghcnd-metric": layouts.GHCND_METRIC,
    "ghcnd-us": layouts.GHCND_US,
}


def is_isd(table: Table) -> bool:
    """Return whether `table` has ISD's packed cells."""
    if not (table.find("STATION") and table.find("REPORT_TYPE")):
        return False
    columns = filter(None, (table.find(name) for name, _ in _ISD_CELLS.values()))
    return any("," in label for column in columns for label in table.get_labels(column)[1][:2])


def convert_isd(table: Table) -> Table:
    """Convert ISD's CSV."""
    columns = dict(table.columns)
    for name, (header, index) in _ISD_CELLS.items():
        if column := table.find(header):
            codes, items = _split_cells(table, column, index + 2)
            values = _parse_isd_integers(table, column, codes, items[:, index])
            if header == "WND":  # A calm may come without a speed.
                values[np.isnan(values) & (items[:, 2] == "C")] = 0
            columns[name] = pa.chunked_array([values[codes]])
            columns[f"{name}_Quality_Code"] = build_text_column(list(items[:, index + 1]), codes)
    unpacked = replace(table, columns=columns | _unpack_isd_precipitation(table), cache={})
    return _convert_hourly_reports(unpacked, layouts.ISD)


def _unpack_isd_precipitation(table: Table) -> dict[str, pa.ChunkedArray]:
    """Return GHCNh's columns for each window that the four precipitation cells hold."""
    codes, items, depths = [], [np.full((1, 4), "", object)], [np.array([np.nan])]
    for column in filter(None, map(table.find, _ISD_PRECIPITATION_CELLS)):
        cell_codes, cell_items = _split_cells(table, column, 4)
        codes.append(cell_codes + sum(map(len, items)))
        depths.append(_parse_isd_integers(table, column, cell_codes, cell_items[:, 1]))
        items.append(cell_items)
    (hours, _, conditions, qualities), depth = np.concatenate(items).T, np.concatenate(depths)
    # If a report repeats a window, prefer the first cell with a value that passed its checks.
    priority = 1 + ~np.isnan(depth) * (1 + ~np.isin(qualities, list("2367")))
    columns = {}
    for hour_count in (count for count in range(1, 25) if f"{count:02}" in hours):
        rank, selected = priority * (hours == f"{hour_count:02}"), np.zeros(len(table), np.intp)
        for cell_codes in codes:
            np.copyto(selected, cell_codes, where=rank[cell_codes] > rank[selected])
        name = "precipitation" if hour_count == 1 else f"precipitation_{hour_count}_hour"
        columns[name] = pa.chunked_array([depth[selected]])
        columns[f"{name}_Measurement_Code"] = build_text_column(list(conditions), selected)
        columns[f"{name}_Quality_Code"] = build_text_column(list(qualities), selected)
        columns[f"{name}_Report_Type"] = table.columns[table.find("REPORT_TYPE") or ""]
    return columns


def _split_cells(table: Table, column: str, item_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's code, and the first `item_count` items of each distinct cell."""
    codes, labels = table.get_labels(column)
    cells = [label.split(",")[:item_count] if label else [""] * item_count for label in labels]
    if (is_short := np.array([len(items) < item_count for items in cells])).any():
        raise table.build_cell_error(
            column, is_short[codes], f"has fewer than {item_count} items. Download the file again."
        )
    return codes, np.array(cells, object)


def _parse_isd_integers(
    table: Table, column: str, codes: np.ndarray, texts: np.ndarray
) -> np.ndarray:
    is_valid = np.array([bool(re.fullmatch(r"(?:[-+]?[0-9]{4,5})?", text)) for text in texts])
    if not is_valid.all():
        raise table.build_cell_error(
            column, ~is_valid[codes], "is not in ISD's format. Download the file again."
        )
    return np.array([int(text) if text.strip("+9") else np.nan for text in texts], float)


def is_ghcnh(table: Table) -> bool:
    """Return whether `table` has GHCNh's station, time and quality columns."""
    has_keys = table.find("STATION", "Station_ID") and table.find("DATE", "Minute")
    return bool(has_keys and table.find(*(f"{n}_Quality_Code" for n in layouts.GHCNH.elements)))


def convert_ghcnh(table: Table) -> Table:
    """Convert GHCNh's text or Parquet."""
    return _convert_hourly_reports(table, layouts.GHCNH)


def _convert_hourly_reports(table: Table, layout: layouts.Layout) -> Table:
    times, decoded, notes = _parse_report_times(table), decode_columns(table, layout), []
    for index, column in enumerate(decoded):
        if column.element.statistic == "sum":
            decoded[index], column_notes = extract_hourly_totals(table, times, column)
            notes += column_notes
    return build_table(replace(table, notes=(*notes, *table.notes)), layout, times, decoded)


def _parse_report_times(table: Table) -> np.ndarray:
    if date := table.find("DATE"):
        return dates.parse_times(table, date)
    if len(parts := tuple(filter(None, map(table.find, _DATE_PARTS)))) >= 4:
        return dates.parse_date_parts(table, parts)
    raise table.request.build_error("it holds NOAA's station reports, but has no DATE column.")


def parse_isd_lite(data: memoryview, path: Path, request: Request) -> Table:
    """Parse ISD-Lite, whose station is in the file's name."""
    lines = str(data, "utf-8-sig").splitlines()
    table = _parse_numeric_lines(lines, _ISD_LITE_COLUMNS, np.int32, 1, "ISD-Lite", request)
    if not (name := re.match(r"(\w{6})-(\d{5})", path.name)):
        raise request.build_error(
            "ISD-Lite gives the station only in the file's name. Rename it like 037720-99999-2024."
        )
    table = add_constant_column(table, "STATION", name[1] + name[2])
    return convert_table(table, layouts.ISD_LITE, _parse_report_times(table))


def parse_ndbc(data: memoryview, path: Path, request: Request) -> Table:
    """Parse NDBC's real-time or historical text, whose station is in the file's name."""
    header, *lines = str(data, "utf-8-sig").lstrip().splitlines()
    names = header.lstrip("#").split()
    date_parts = _DATE_PARTS[: 5 if names[4:5] == ["mm"] else 4]
    # TIDE was added part of the way through a year's files, so earlier rows lack it.
    names = [*date_parts, *(name for name in names[len(date_parts) :] if name != "TIDE")]
    lines = [line.replace("MM", "nan") for line in lines]
    table = _parse_numeric_lines(lines, names, float, 2, "NDBC", request)
    if lines[0].startswith("#"):  # The row of units.
        table = replace(table, units=dict(zip(names[5:], lines[0].split()[5:], strict=False)))
    years = table.numbers("Year")
    columns = {**table.columns, "Year": pa.chunked_array([years + 1900 * (years < 100)])}
    station = re.split(r"(?i)(?<=^\w{5})[hc0-9]\d{4}|[._]", path.name)[0]
    table = add_constant_column(replace(table, columns=columns), "STATION", station)
    table = convert_table(table, layouts.NDBC, _parse_report_times(table), date_parts)
    time_aliases = dict.fromkeys(header.lstrip("#").split()[: len(date_parts)], "valid_time")
    return replace(table, aliases={**table.aliases, **time_aliases})


def _parse_numeric_lines(
    lines: list[str],
    names: Sequence[str],
    dtype: type,
    first_line: int,
    provider: str,
    request: Request,
) -> Table:
    """Parse the first `len(names)` whitespace-separated numbers of each line but comments."""
    indices: Iterator[int] = (
        index for index, line in enumerate(lines) if line.strip() and line[0] != "#"
    )
    if (first_index := next(indices, None)) is None:
        raise request.build_error("it has a header but no rows.")
    indices = chain([first_index], indices)
    try:
        rows: np.ndarray = np.loadtxt(lines, dtype, usecols=range(len(names)), ndmin=2)
    except ValueError:
        is_valid = re.compile(rf"(\s*([-+]?\d+(\.\d*)?|nan)(?!\S)){{{len(names)}}}", re.ASCII).match
        index = next((index for index in indices if not is_valid(lines[index])), 0)
        raise request.build_error(
            f"line {first_line + index} is not {provider}'s {len(names)} numbers. "
            "Download the file again."
        ) from None
    columns = {name: pa.chunked_array([rows[:, index]]) for index, name in enumerate(names)}
    offsets = np.arange(len(rows)) if len(rows) == len(lines) else np.array([*indices])
    return Table(request, columns, first_line + offsets)


def is_ghcnd(table: Table) -> bool:
    """Return whether `table` has GHCN-Daily's station ids and a column for each element."""
    station, date = table.find("STATION"), table.find("DATE")
    if not (station and date and table.find(*_GHCND_ELEMENTS)):
        return False
    is_daily = max(map(len, table.get_labels(date)[1][:5])) > len("2024-01")  # Not GSOM or GSOY.
    has_ids = match_cells(table, station, r"(GHCND:)?[A-Z]{2}[0-9A-Z]\w{8}").all()
    return bool(is_daily and has_ids)


def convert_ghcnd(table: Table, layout: layouts.Layout | None = None) -> Table:
    """Convert GHCN-Daily with a column for each element; `layout` gives its units, if known."""
    layout = layout or table.request.get_choice("provider", GHCND_LAYOUTS) or _infer_units(table)
    date = table.find("DATE") or ""
    ignored = {date, *(name for name in table.columns if name.upper().endswith("_ATTRIBUTES"))}
    return convert_table(table, layout, dates.parse_times(table, date), ignored)


def _infer_units(table: Table) -> layouts.Layout:
    """NOAA serves the same column names in tenths, in metric units and in US units."""

    def collect(*names: str) -> np.ndarray:
        values = np.concatenate([[], *map(table.numbers, filter(None, map(table.find, names)))])
        return values[values > -999]

    elements = filter(None, map(table.find, _GHCND_ELEMENTS))
    if all(column in table.units or table.is_empty(column) for column in elements):
        return replace(layouts.GHCND_METRIC, name="GHCN-Daily in the units of its header")
    temperatures, depths = collect("TMAX", "TMIN", "TAVG"), collect("PRCP")
    wet_count = int((depths > 0).sum())
    if (temperatures % 1).any():
        # A user's own mean of whole degrees Fahrenheit has fractions too.
        extremes = collect("TMAX", "TMIN")
        if temperatures.max() <= _MAX_CELSIUS and (extremes.size < 10 or (extremes % 1).any()):
            return layouts.GHCND_METRIC
    elif (depths % 1).any():
        if ((10 * depths).round(6) % 1).any() or temperatures.size >= 10:
            return layouts.GHCND_US  # Only inches have hundredths, and only degF are all integers.
        if wet_count >= 10:
            return layouts.GHCND_METRIC
    elif not (collect(*_GHCND_ELEMENTS) % 1).any():
        names = [name.upper() for name in table.columns]
        is_archive = names[:6] == ["STATION", "DATE", "LATITUDE", "LONGITUDE", "ELEVATION", "NAME"]
        if is_archive or wet_count >= 3 or (np.abs(temperatures) > _MAX_FAHRENHEIT).any():
            return layouts.GHCND
        is_smooth = (
            temperatures.size >= 10 and np.median(abs(np.diff(temperatures))) <= _MAX_DAILY_CHANGE
        )
        if names[:2] == ["STATION", "NAME"] and is_smooth:
            return layouts.GHCND_US  # Climate Data Online's column order; it serves no tenths.
    raise table.request.build_error(
        "GHCN-Daily states no units, and these values fit more than one of NOAA's choices. Write "
        f"{table.request.format_override(provider='ghcnd-tenths')} (or ghcnd-metric, or ghcnd-us)"
    )


def parse_ghcnd_long(data: memoryview, path: Path, request: Request) -> Table:
    """Parse GHCN-Daily's by_station or by_year CSV, which has a row for each value."""
    has_header = bytes(data[:20]).lstrip(b"\xef\xbb\xbf").startswith(b"ID,")
    text = data if has_header else f"{_GHCND_LONG_COLUMNS}\n".encode() + data
    return _pivot_ghcnd(parse_delimited(text, request, first_line=int(has_header)))


def parse_dly(data: memoryview, path: Path, request: Request) -> Table:
    """Parse GHCN-Daily's fixed-width .dly, which has a line for each month and element."""
    lines = bytes(data).removeprefix(b"\xef\xbb\xbf").rstrip().splitlines()
    # The last three characters are flags, which an editor trims when they are blank.
    is_valid = re.compile(rb"\w{11}\d{4}(0[1-9]|1[0-2])[\w*]{4}([ \d-]{4}\d.{0,3}){31}").fullmatch
    for index, line in enumerate(lines):
        if not (len(line) >= _DLY_LINE_LENGTH - 3 and is_valid(line.ljust(_DLY_LINE_LENGTH))):
            raise request.build_error(
                f"line {index + 1} is not a GHCN-Daily record of {_DLY_LINE_LENGTH} characters. "
                "Download the file again."
            )
    day = np.dtype([("value", "S5"), ("measurement", "S1"), ("quality", "S1"), ("source", "S1")])
    record = [("id", "S11"), ("year", "S4"), ("month", "S2"), ("element", "S4"), ("days", day, 31)]
    records = np.frombuffer(b"".join(line.ljust(_DLY_LINE_LENGTH) for line in lines), record)
    rows, days = np.nonzero(records["days"]["value"] != b"-9999")
    months = 12 * (records["year"].astype(int) - 1970) + records["month"].astype(int) - 1
    cells = records["days"][rows, days]
    columns = {
        "ID": records["id"].astype(str)[rows],
        "DATE": months.astype("datetime64[M]").astype("datetime64[D]")[rows] + days.astype("m8[D]"),
        "ELEMENT": records["element"].astype(str)[rows],
        "DATA_VALUE": np.char.decode(cells["value"], "ascii"),
        "Q_FLAG": np.char.decode(cells["quality"], "latin1"),
    }
    arrays = {name: pa.chunked_array([values]) for name, values in columns.items()}
    return _pivot_ghcnd(Table(request, arrays, rows + 1))


def _pivot_ghcnd(table: Table) -> Table:
    """Convert a row for each value to a row for each station and date."""
    if missing := {"ID", "DATE", "ELEMENT", "DATA_VALUE", "Q_FLAG"} - {*table.columns}:
        raise table.request.build_error(f"it is GHCN-Daily, but lacks the column {min(missing)}.")
    if not len(table):
        raise table.request.build_error("every value is missing.")
    days = dates.parse_times(table, "DATE").astype("datetime64[D]").astype(np.int64)
    row_indices, keys = pd.factorize((table.get_labels("ID")[0] << 32) + days)
    source_rows = np.zeros(keys.size, np.intp)
    source_rows[row_indices] = np.arange(len(table))
    columns = {"STATION": table.columns["ID"], "DATE": table.columns["DATE"]}
    columns = {name: column.take(source_rows) for name, column in columns.items()}
    values, is_flagged = table.numbers("DATA_VALUE"), ~match_cells(table, "Q_FLAG", "")
    codes, elements = table.get_labels("ELEMENT")
    for code, element in enumerate(elements):
        if element in _GHCND_ELEMENTS:
            rows = np.flatnonzero(codes == code)
            column, flags = np.full(keys.size, np.nan), np.zeros(keys.size, np.int8)
            column[row_indices[rows]], flags[row_indices[rows]] = values[rows], is_flagged[rows]
            columns[element] = pa.chunked_array([column])
            columns[f"{element}_ATTRIBUTES"] = build_text_column([",,", ",X,"], flags)
    unread = [element for element in elements if element not in _GHCND_ELEMENTS]
    notes = (f"Left out its other elements: {listing(unread)}.",) if unread else ()
    lines = table.lines[source_rows]
    wide = replace(table, columns=columns, lines=lines, notes=table.notes + notes, cache={})
    return convert_ghcnd(wide, layouts.GHCND)
