"""The text files of the verification package verif (WFRT/verif)."""

import re
from dataclasses import replace
from pathlib import Path

from tailcast.sources.tables.datetimes import dates
from tailcast.sources.tables.parsing.delimited import parse_delimited
from tailcast.sources.tables.providers.conversion import add_constant_column
from tailcast.sources.tables.table import Request, Table
from tailcast.weather.times import DURATION, HOUR, TIME
from tailcast.wording import listing

_RENAMED = {"offset": "leadtime", "id": "location"}
_PROBABILITY = re.compile(r"p-?\d+(\.\d*)?")  # P(value <= threshold), not a percentile.
_DIAGNOSTICS = ("pit", "crps")
_COMMENT = re.compile(r"# *(variable|units): *([^\r\n]*\S)")
_LATEX = {r"\^\{?(o|\\circ)\}?": "°", r"[${}\\]": ""}


def parse_verif(data: memoryview, path: Path, request: Request) -> Table:
    """Parse verif's text, whose date is the init time and whose lead times are hours."""
    table = parse_delimited(data, request)
    thresholds = [
        name
        for name in filter(_PROBABILITY.fullmatch, table.columns)
        if not (((values := table.numbers(name)) > 1) | ((values < 0) & (values > -999))).any()
    ]
    if date := table.find("date"):
        init_times = dates.parse_times(table, date)
        if "hour" in table.columns:
            init_times = init_times + table.numbers("hour") * HOUR.astype(DURATION)
    else:
        init_times = table.numbers("unixtime").astype(TIME)
    unread = [*thresholds, *(name for name in _DIAGNOSTICS if name in table.columns)]
    columns = {"init_time": dates.build_utc_column(init_times)} | {
        _RENAMED.get(name, name): values
        for name, values in table.columns.items()
        if name not in ("date", "hour", "unixtime", *unread)
    }
    notes = ["Read as verif's text format: its date is the init time, and its leads are hours."]
    if unread:
        notes.append(f"Left out its probabilities and scores: {listing(unread)}.")
    table = replace(
        table,
        columns=columns,
        units={**table.units, "leadtime": "h"},
        aliases={date or "unixtime": "init_time", **_RENAMED},
        notes=(*notes, *table.notes),
        cache={},
    )
    for key, value in _COMMENT.findall(str(data[:4096], "utf-8-sig", "ignore")):
        for pattern, replacement in _LATEX.items():
            value = re.sub(pattern, replacement, value)
        table = add_constant_column(table, key, value)
    return table
