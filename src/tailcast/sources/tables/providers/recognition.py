"""Recognise a provider's layout by a file's first bytes or by its columns."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tailcast.sources.tables.parsing.delimited import parse_delimited
from tailcast.sources.tables.providers import aemo, europe, noaa, open_meteo, station_lists, verif
from tailcast.sources.tables.table import Request, Table

type TextParser = Callable[[memoryview, Path, Request], Table]

_HEAD_BYTES = 4096
# Layouts that are not one delimited table under a header, by how their text starts.
_TEXT_PARSERS: dict[str, TextParser] = {
    r"\d{4}( +\d\d?){3}( +-?\d+){8} *\n": noaa.parse_isd_lite,
    r"#?YY(YY)? +MM +DD +hh .*\b(WSPD|SPD|WVHT)\b": noaa.parse_ndbc,
    r"[A-Z]{2}\w{9}\d{6}[\w*]{4}[ \d-]{5}": noaa.parse_dly,
    r"[A-Z]{2}\w{9},\d{8},\w{4},|ID,DATE,ELEMENT,DATA_VALUE,": noaa.parse_ghcnd_long,
    r"[A-Z]{2}\w{9} [ \d.-]{8} [ \d.-]{9} [ \d.-]{6} ": station_lists.parse_ghcnd_station_list,
    r"(?is).*?Latitude \(decimal degrees\):": europe.parse_pvgis,
    rf"(.*\n)*?{open_meteo.LOCATIONS_HEADER}": open_meteo.parse_open_meteo,
    r"(#.*\n| *\n)*(?=.*(?<!\S)(date|unixtime)\s)(?=.*(?<!\S)(leadtime|offset)\s)"
    r"(?=.*(?<!\S)(obs|fcst)\s)[^,;\n]*\n(?!\s*\d{4}-)": verif.parse_verif,
}
_CONVERTERS = (
    (noaa.is_isd, noaa.convert_isd),
    (noaa.is_ghcnh, noaa.convert_ghcnh),
    (noaa.is_ghcnd, noaa.convert_ghcnd),
    (europe.is_knmi, europe.convert_knmi),
    (europe.is_ecad, europe.convert_ecad),
    (europe.is_dwd, europe.convert_dwd),
    (aemo.is_aemo, aemo.convert_aemo),
)


def find_text_parser(data: memoryview, request: Request) -> TextParser | None:
    """Return the parser of a provider's own text format; None for delimited text."""
    head = "\n".join([*str(data[:_HEAD_BYTES], "utf-8-sig", "replace").strip().splitlines(), ""])
    matches = (parser for start, parser in _TEXT_PARSERS.items() if re.match(start, head, re.ASCII))
    return None if _is_disabled(request) else next(matches, None)


def parse_text(data: memoryview, path: Path, request: Request) -> Table:
    """Parse UTF-8 text, in a provider's layout if it has one."""
    parser = find_text_parser(data, request)
    if "block" in request.overrides and parser is not open_meteo.parse_open_meteo:
        raise request.build_error("block= applies only to Open-Meteo's files. Remove it.")
    if parser:
        return replace(parser(data, path, request.drop_override("timezone")), request=request)
    return convert_provider_table(parse_delimited(data, request))


def convert_provider_table(table: Table) -> Table:
    """Return `table` converted from its provider's layout, or unchanged if it has none."""
    request = table.request
    for is_match, convert in _CONVERTERS if len(table) and not _is_disabled(request) else ():
        if is_match(table):
            # DWD's early hourly series have no fixed zone, and AEMO's times are often converted.
            is_zone_fixed = convert not in (europe.convert_dwd, aemo.convert_aemo)
            own_request = request.drop_override("timezone") if is_zone_fixed else request
            converted = convert(replace(table, request=own_request))
            return replace(converted, request=request)
    if request.overrides.get("provider") in noaa.GHCND_LAYOUTS:
        raise request.build_error(
            f"provider={request.overrides['provider']} is for GHCN-Daily's columns STATION, DATE, "
            "TMAX and so on, which it lacks. Remove the override."
        )
    return table


def _is_disabled(request: Request) -> bool:
    return bool(
        request.get_choice("provider", {"none": True} | dict.fromkeys(noaa.GHCND_LAYOUTS, False))
    )
