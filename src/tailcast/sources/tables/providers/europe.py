"""European providers' layouts: KNMI, DWD, ECA&D and PVGIS."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from tailcast.sources.tables.datetimes import dates
from tailcast.sources.tables.datetimes.zone_names import resolve_zone
from tailcast.sources.tables.parsing.delimited import parse_delimited
from tailcast.sources.tables.providers import layouts
from tailcast.sources.tables.providers.conversion import add_constant_column, convert_table
from tailcast.sources.tables.table import Request, Table
from tailcast.weather.times import HOUR

# With any of these a table is KNMI's, so that its tenths are never read as a plain table.
_KNMI_UNREAD_CODES = "DD DDVEC DR EV24 FHN FHVEC N NG RHX SP SQ SX T10N U UG UN UX VV VVN VVX"
_KNMI_CODES = {*layouts.KNMI_DAILY.elements, *layouts.KNMI_HOURLY.elements}
_KNMI_CODES |= {*_KNMI_UNREAD_CODES.split()}

# By the length of MESS_DATUM.
_DWD_FORMATS = {
    8: ("%Y%m%d", layouts.DWD_DAILY),
    10: ("%Y%m%d%H", layouts.DWD_HOURLY),
    12: ("%Y%m%d%H%M", layouts.DWD_MINUTES),
    13: ("%Y%m%d%H:%M", layouts.DWD_MINUTES),
}
_DWD_UTC_DAYS_START = np.datetime64("2001-04-01")
_DWD_UTC_HOURS_START = np.datetime64("1997-01-01")
_DWD_UTC_MINUTES_START = np.datetime64("1999-12-31T23:00")

_PVGIS_BLOCK = re.compile(
    r'(?im)^[ "]*time(?:\(UTC\))?[ "]*(?P<separator>[,;\t]).*\n(?:[ "]*\d{8}:.*\n|[ ,;\t]*\n)*'
)
_PVGIS_METADATA = {
    "LATITUDE": "Latitude",
    "LONGITUDE": "Longitude",
    "ELEVATION": "Elevation",
    "offset": "Irradiance Time Offset",
}


def is_knmi(table: Table) -> bool:
    """Return whether `table` has KNMI's key columns and one of its codes."""
    return bool(table.find("STN") and table.find("YYYYMMDD") and table.find(*_KNMI_CODES))


def convert_knmi(table: Table) -> Table:
    """Convert KNMI's daily or hourly station data."""
    times = dates.parse_times(table, date := table.find("YYYYMMDD") or "")
    if hour := table.find("HH", "H"):  # From 1 to 24: the end of the hour, in UTC.
        times = times + table.numbers(hour) * HOUR
    layout = layouts.KNMI_HOURLY if hour else layouts.KNMI_DAILY
    return convert_table(table, layout, times, {date, hour or ""})


def is_ecad(table: Table) -> bool:
    """Return whether `table` has ECA&D's key columns and a column with its quality code."""
    has_keys = table.find("STAID", "SOUID") and table.find("DATE")
    return bool(has_keys and any(table.find(f"Q_{name}") for name in table.columns))


def convert_ecad(table: Table) -> Table:
    """Convert an ECA&D series. Older files name their station only in the file's name."""
    if not table.find("STAID") and (station := re.search(r"STAID0*(\d+)", table.request.origin)):
        table = add_constant_column(table, "STAID", station[1])
    date = table.find("DATE") or ""
    return convert_table(table, layouts.ECAD, dates.parse_times(table, date))


def is_dwd(table: Table) -> bool:
    """Return whether `table` has the key columns of DWD's climate data centre."""
    date = table.find("STATIONS_ID") and table.find("MESS_DATUM")
    return bool(date and (_find_dwd_format(table, date) or _find_dwd_layout(table)))


def _find_dwd_format(table: Table, column: str) -> tuple[str, layouts.Layout] | None:
    """Return the date format and its layout, or None if the dates were saved in another format."""
    first = table.get_labels(column)[1][0]
    return _DWD_FORMATS[len(first)] if re.fullmatch(r"\d{8}(\d\d(:?\d\d)?)?", first) else None


def _find_dwd_layout(table: Table) -> layouts.Layout | None:
    """Return the layout that has the most of `table`'s columns, or None if none has any."""
    candidates = (layouts.DWD_DAILY, layouts.DWD_HOURLY, layouts.DWD_MINUTES)
    counts = [sum(bool(table.find(*codes.split())) for codes in own.elements) for own in candidates]
    return candidates[counts.index(max(counts))] if any(counts) else None


def convert_dwd(table: Table) -> Table:
    """Convert DWD's daily, hourly or 10-minute station data."""
    date = table.find("MESS_DATUM") or ""
    if original := _find_dwd_format(table, date):
        times, layout = _parse_formatted_times(table, date, original[0]), original[1]
    else:
        times = dates.parse_times(
            replace(table, request=table.request.drop_override("timezone")), date
        )
        layout = _find_dwd_layout(table) or layouts.DWD_DAILY
    if layout is layouts.DWD_DAILY and (times < _DWD_UTC_DAYS_START).any():
        note = "Before April 2001, DWD's days follow local observing hours, not 00 to 24 UTC."
        layout = replace(layout, day_boundary="unstated", note=note)
    elif layout is layouts.DWD_HOURLY and (times < _DWD_UTC_HOURS_START).any():
        if _is_declared_mez(table.request, times):
            times, layout = (
                times - HOUR,
                replace(layout, note="Converted its times from MEZ to UTC."),
            )
    elif layout is layouts.DWD_MINUTES and not table.find("FG_LBERG"):  # Solar data are in UTC.
        # Files that start before 2000 are in MEZ, and overlap the first UTC file by two hours.
        first_rows = np.array([first_row for _, first_row in table.files] or [0])
        file_starts = np.repeat(times[first_rows], np.diff(first_rows, append=len(table)))
        is_mez = file_starts < _DWD_UTC_MINUTES_START
        if (is_mez := times < _DWD_UTC_MINUTES_START + is_mez * 2 * HOUR).any():
            times = times - is_mez * HOUR
            layout = replace(layout, note="Converted its times before 2000 from MEZ to UTC.")
    ignored = {date, *filter(re.compile("eor|QN.*|QUALITAETS.*|MESS_.*").fullmatch, table.columns)}
    return convert_table(table, layout, times, ignored)


def _is_declared_mez(request: Request, times: np.ndarray) -> bool:
    """Return whether `timezone=` declares MEZ, and not UTC, for an hourly series before 1997.

    The date of the change varies by station, and DWD's metadata label some UTC periods MEZ.
    """
    zones = resolve_zone(request.overrides.get("timezone", ""))
    if zones == resolve_zone("UTC"):
        return False
    if zones == resolve_zone("+01:00") and not (times >= _DWD_UTC_HOURS_START).any():
        return True
    raise request.build_error(
        "DWD's hourly times before 1997 may be UTC or MEZ, by station and period: see "
        f"Metadaten_Parameter. Write {request.format_override(timezone='UTC')} if the years that "
        "you score are in UTC. Otherwise save the MEZ rows as their own file, with timezone=+01:00."
    )


def _parse_formatted_times(table: Table, column: str, date_format: str) -> np.ndarray:
    request = replace(table.request, overrides={"date_format": date_format})
    return dates.parse_times(replace(table, request=request), column)


def parse_pvgis(data: memoryview, path: Path, request: Request) -> Table:
    """Parse PVGIS's hourly or typical-year CSV: metadata lines, the table, then a legend."""
    text = "\n".join([*str(data, "utf-8-sig").splitlines(), ""])
    if not (block := _PVGIS_BLOCK.search(text)) or re.search(r'\n"?\d{8}:', text[block.end() :]):
        raise request.build_error(
            "it is not PVGIS's hourly or typical-year table in one block. Download it as CSV again."
        )
    preamble, (header, _, body) = text[: block.start()], block[0].partition("\n")
    # The parentheses in G(i) hold no units, so the parser sees placeholders.
    names = ["time", *re.sub('[ "]', "", header).split(block["separator"])[1:]]
    placeholders = block["separator"].join(f"column_{chr(97 + i)}" for i in range(len(names)))
    first_line = 1 + preamble.count("\n")
    table = parse_delimited(f"{placeholders}\n{body}".encode(), request, first_line=first_line)
    metadata = {
        key: float(match[1].replace(",", "."))
        for key, label in _PVGIS_METADATA.items()
        if (match := re.search(rf"{label}[^:\n]*:[\s\",;]*(-?\d+([.,]\d+)?)", preamble))
    }
    offset_seconds = round(3600 * metadata.pop("offset", 0))
    columns = dict(zip(names, table.columns.values(), strict=False))
    columns |= {key: pa.chunked_array([np.full(len(table), v)]) for key, v in metadata.items()}
    table = replace(table, columns=columns, cache={})
    times = _parse_formatted_times(table, "time", "%Y%m%d:%H%M")
    # Satellite irradiance is an instant. A reanalysis gives the hour's mean, at its midpoint.
    is_reanalysis = re.search("Radiation database:.*(ERA5|COSMO)", preamble)
    is_centered = (times - times.astype("datetime64[h]") == HOUR.astype("m8[s]") // 2).all()
    elements = dict(layouts.PVGIS.elements)
    for name, element in elements.items():
        if element.units in ("W", "W/m2") and is_reanalysis and is_centered:
            elements[name] = replace(element, statistic="mean", window="1h", offset="30min")
        elif element.units == "W/m2" and offset_seconds > 0:
            elements[name] = replace(element, offset=f"{offset_seconds}s")
    return convert_table(table, replace(layouts.PVGIS, elements=elements), times, {"time"})
