"""Extract metadata from the text above a table's header and below its rows."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise

from tailcast.sources.tables.datetimes.zone_names import (
    format_offset,
    resolve_zone,
    split_zone_names,
)
from tailcast.sources.tables.parsing.layout import Row, TextLayout, split_line
from tailcast.sources.tables.table import RemarkMetadata, sanitize_text
from tailcast.weather import units

_MAX_TITLE_LINES = 5
_NUMBER = r"[-+]?[0-9]{1,6}(?:\.[0-9]+)?"
_ZONE_KEY = (
    r"time[ _]?(?:zone|reference)|tz|zeitzone|fuseau horaire|zona horaria"
    r"|(?:utc|gmt|tz|time)[ _]?offset\w*|offset (?:from|to) (?:utc|gmt)"
)
_UNITS_KEY = "units?|einheit|unités?|unidad(?:es)?"
_MISSING_KEY = r"(?:missing|no|fill)[ _]?(?:data|values?)(?:[ _](?:code|flag|value))?|missing"
_TIME_WORD = re.compile(r"(?i)time|zeit|hour|heure|hora|zone|clock")
# A zone in such a line is that of the export, unless the line also describes the data's times.
_EXPORT_TIME = re.compile(
    r"(?i)(?:export|creat|generat|download|updat|retriev|print|modif|access|erstellt)"
    r"[^\d]{0,30}\d[^;|]*?\d:\d\d[\d:.]*(?: ?[ap]m)?(?: ?(?-i:[A-Z]{1,4}))?(?: ?[-+]\d[\d:]*)?"
)
# These zone names are ordinary words too, as in "Central Park" and "et al.".
_ZONE_WORD = re.compile(
    r"(?i:lo[ck]al\w*|central|mountain|eastern|pacific|west|z)|[A-Z]?[a-z]{1,3}|[-+]\d{4}"
)
# TMY3: station id, name, state, UTC offset, latitude, longitude, elevation.
_TMY3_STATION = re.compile(rf"\d{{6}},.+,\w*,({_NUMBER})(?:,{_NUMBER}){{3}},*")
_EDGE = re.compile(
    r"(?i)time\w*\b.*\b(begin|start|end)\w* of (?:each|the) (?:\S+ )?(?:hour|interval|period)"
    r"|\bhour[- ](begin|start|end)\w*ing\b(?!\W*\d)"
)
# Units that end a line, or those of a price anywhere in it.
_TITLE_UNITS = re.compile(
    r"(?i)(?:[(\[]|\bin )([^\s,;/]+/[kmg]wh\b"
    r"|(?:0\.0?1 ?)?(?:°|[^\W\d_])[^()\[\]]*?(?=[)\].]?$))"
)


def parse_remarks(layout: TextLayout, footer: Iterable[bytes]) -> RemarkMetadata:
    """Return the metadata in the lines before `layout`'s header and in `footer`."""
    texts = [*layout.preamble.decode("utf-8-sig").splitlines()]
    texts += [line.decode(errors="replace") for line in footer]
    pairs = [(text, split_line(text, layout.separator)) for text in texts]
    pairs = [(text, row) for text, row in pairs if any(row) and not _is_header(row, layout)]
    lines = [sanitize_text(text.replace("\t", ";"))[:500].strip('",; ') for text, _ in pairs]
    if layout.separator.strip(" "):
        lines = _pair_names_with_values(lines, [row for _, row in pairs])
    codes = (_find_value(_MISSING_KEY, line) or "" for line in lines)
    edges = {(m[1] or m[2]).lower() for line in lines if (m := _EDGE.search(line))}
    return RemarkMetadata(
        zone=_find_zone(lines),
        units=_find_units(lines, layout.names),
        missing="/".join(code for code in codes if re.fullmatch(r"-[0-9.]+|99[9.]*", code)),
        edge=("end" if "end" in edges else "start") if len(edges) == 1 else None,
    )


def _is_header(row: Row, layout: TextLayout) -> bool:
    return row in layout.header_rows or row[1:] in layout.header_rows  # After a "#".


def _pair_names_with_values(lines: list[str], rows: list[Row]) -> list[str]:
    """Replace a row of metadata names and the row below it with `name: value` lines."""
    for index, (names, values) in enumerate(pairwise(rows)):
        has_key = any(re.fullmatch(f"(?i){_ZONE_KEY}|{_UNITS_KEY}", name) for name in names)
        if has_key and len(names) == len(values) and sum(map(bool, names)) > 2:
            paired = [f"{name}: {value}" for name, value in zip(names, values, strict=True)]
            return [*lines[:index], *paired, *lines[index + 2 :]]
    return lines


def _find_value(key: str, line: str) -> str | None:
    """Return the value after the pattern `key`, which starts `line` or one of its cells."""
    match = re.search(rf'(?i)(?:^|[,;|])\W*(?:{key})\W*?[:=,;][ "]*([^,;|"]+)', line)
    return match[1].strip() if match else None


def _find_zone(lines: list[str]) -> str | None:
    """Return the zone that `lines` state. Text that is no zone makes the reader ask for one."""
    declared = (_parse_zone_value(v, line) for line in lines if (v := _find_value(_ZONE_KEY, line)))
    zones = [*declared][:1] or [zone for line in lines for zone in _find_zone_mentions(line)]
    specific = [zone for zone in zones if not re.match("(?i)lo[ck]al|lst$", zone)] or zones[:1]
    if len({str(resolve_zone(zone) or zone) for zone in specific}) > 1:
        return " and ".join(dict.fromkeys(specific))
    return next(iter(specific), None)


def _parse_zone_value(value: str, line: str) -> str:
    if not (match := re.fullmatch(rf"(?i)({_NUMBER}) ?(?:h|min|s)?[a-z]*", value)):
        return [*split_zone_names(value)[0], value][0]
    minutes = float(match[1]) * (1 / 60 if "sec" in line else 1 if "min" in line else 60)
    return format_offset(minutes) if abs(minutes) <= 14 * 60 else value


def _find_zone_mentions(line: str) -> list[str]:
    """Return the zones in free text, or `line` itself if it may not refer to the data's times."""
    cells = line.replace(",", ".").replace(";", ",") if ";" in line else line
    if match := _TMY3_STATION.fullmatch(cells):
        return [format_offset(60 * float(match[1]))]
    if _has_unlabelled_offset(cells.split(",")):
        return [line[:60]]
    line = re.sub(r"\S*://\S*", " ", _EXPORT_TIME.sub(" ", line))
    names = [
        name
        for name in split_zone_names(line)[0]
        if name.lower() in ("utc", "gmt")
        or not _ZONE_WORD.fullmatch(name)
        or re.search(
            rf"(?i)\b{re.escape(name)}(?: \w+)? time\b|(?:time|heure|hora)s? "
            rf"(?:(?:are|is|in) )*{re.escape(name)}\b",
            line,
        )
    ]
    names = [name for name in names if "/" not in name or resolve_zone(name)]
    is_explicit = _TIME_WORD.search(line) or all(re.search(r"(?i)utc|gmt|/", n) for n in names)
    has_other_offset = re.search(r"(?i)(?:utc|gmt)\W+\d+ ?h|ahead|behind|summer|daylight|dst", line)
    return names if not names or (is_explicit and not has_other_offset) else [line[:60]]


def _has_unlabelled_offset(cells: Row) -> bool:
    """Return whether a latitude and longitude adjoin a number that fits as their UTC offset."""
    numbers = [float(c) if re.fullmatch(_NUMBER, c.strip()) else math.nan for c in cells]
    triples = zip(numbers, numbers[1:], numbers[2:], strict=False)
    return any(
        offset and offset % 0.25 == 0 and lat % 1 and abs(lat) < 90 and abs(offset - lon / 15) < 2
        for a, b, c in triples
        for offset, lat, lon in ((a, b, c), (c, a, b))
    )


def _find_units(lines: list[str], names: Row) -> str | None:
    """Return the value of `Units:`, or else the only units that end a title."""
    if declared := next(filter(None, (_find_value(_UNITS_KEY, line) for line in lines)), None):
        return declared
    # A long preamble, or a line that names one of several value columns, is a legend.
    legend_words = {name.lower() for name in names[1:]} if len(names) > 2 else set()
    titles = [line for line in lines if legend_words.isdisjoint(re.findall(r"\w+", line.lower()))]
    found = {
        units.tidy(match[1])
        for line in (titles if len(lines) <= _MAX_TITLE_LINES else ())
        if (match := _TITLE_UNITS.search(line)) and len(match[1]) > 1 and units.is_known(match[1])
    } - {"m", "ft", "km", "degree"}  # Of the station's position.
    return found.pop() if len(found) == 1 else None
