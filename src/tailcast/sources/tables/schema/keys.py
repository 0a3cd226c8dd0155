"""Find the key columns, which give each row's times, station, model and member."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from tailcast.errors import InputError
from tailcast.sources.tables.datetimes import dates
from tailcast.sources.tables.datetimes.zones import find_zone_column
from tailcast.sources.tables.headers import KEYS, LEADS, parse_header
from tailcast.sources.tables.table import ColumnDescriptor, Table, normalize_name
from tailcast.wording import listing

Keys = Mapping[str, str]  # Column by role.
# By role: "init", "valid", "time" (either of those), and the "start" and "end" of an interval.
# Each has a date or year, month and day, followed by optional hour and minute columns.
TimeColumns = dict[str, tuple[str, ...]]

_TIME_ROLES = ("valid", "init", "time")
# Numbered columns, and the time of an event within the day.
_NOT_A_CLOCK = re.compile(r"(?i)^[\w.]*\d$|max|min(?!u)|peak|gust|sun|moon|dur|length")
# These names of the hour may be a model's initials too.
_AMBIGUOUS_HOURS = ("he", "hb", "tid", "klo", "ora", "uur")
_DATE_PARTS = ("year", "month", "day")
_ZONED_ROLES = (*_TIME_ROLES, *_DATE_PARTS, "hour", "period")


@dataclass(frozen=True, eq=False)
class KeyColumns:
    keys: Keys
    time_columns: TimeColumns
    reserved: set[str]  # Every column that is not a value.


def find_keys(table: Table) -> KeyColumns:
    """Return the key columns, from the overrides or else from their names and contents."""
    keys, declared = _read_overrides(table)
    taken = set(keys.values()).union(*declared.values())
    reserved = taken | {column for column in table.columns if column.startswith("unnamed ")}
    headers = {  # Numbered columns, which may be thousands, are never keys.
        column: parse_header(column, table.units.get(column, ""))
        for column in table.columns
        if not re.fullmatch(r"(?i)(?!hh24)[\w.]*\d", column) and column not in table.declared
        if not (column.lower() in _AMBIGUOUS_HOURS and _is_independent_of_times(table, column))
    }
    by_name = {normalize_name(column): column for column in reversed(headers)}
    by_time_name = _index_time_names(table, headers)
    for role, names in KEYS.items():
        index = by_time_name[None] if role in _ZONED_ROLES else by_name
        candidates = [
            index[name] for name in ((*LEADS, *names) if role == "lead" else names) if name in index
        ]
        reserved.update(candidates := [c for c in candidates if _can_have_role(table, c, role)])
        free = [
            c for c in candidates if c not in taken and (role != "station" or _has_ids(table, c))
        ]
        if role not in keys and free:
            keys[role] = free[0]
            taken.add(free[0])
    time_columns = _group_time_columns(table, keys, declared, headers, by_time_name)
    reserved |= {
        column
        for index in by_time_name.values()
        for name, column in index.items()
        if name in KEYS["hour"] and _can_have_role(table, column, "hour")
    }
    reserved |= set(
        filter(None, [find_zone_column(table), *(find_units_column(table, c) for c in headers)])
    )
    return KeyColumns(keys, time_columns, reserved.union(*time_columns.values()))


def find_units_column(table: Table, column: str) -> str | None:
    """Return the column that holds the units of `column` alone, such as `wind_speed_unit`."""
    return table.find(f"{column}_units", f"{column}_unit", f"{column}_uom")


def _read_overrides(table: Table) -> tuple[dict[str, str], TimeColumns]:
    overrides = table.request.overrides

    def find_column(key: str, name: str) -> str:
        if column := table.find(name, name.partition("(")[0]):
            return column
        raise table.request.build_error(
            f"{key}={name} names no column. It has: {listing(table.columns)}."
        )

    roles = [role for role in ("member", "model", "station", "lat", "lon") if role in overrides]
    if (lead := overrides.get("lead")) and (table.find(lead) or not lead[0].isdigit()):
        roles.append("lead")
    time_columns = {}
    for role, key in (("init", "init"), ("valid", "time")):
        if text := overrides.get(key):
            names = [text] if table.find(text) else text.split("+")
            # A provider's date parts are aliases of one column.
            time_columns[role] = tuple(dict.fromkeys(find_column(key, name) for name in names))
    return {role: find_column(role, overrides[role]) for role in roles}, time_columns


def _index_time_names(
    table: Table, headers: Mapping[str, ColumnDescriptor]
) -> dict[str | None, dict[str, str]]:
    """Return the columns by interval edge and time name. Of two zones, UTC takes precedence."""
    indexes: dict[str | None, dict[str, str]] = {None: {}, "start": {}, "end": {}}
    for column in sorted(
        headers, key=lambda c: {"utc": 0, "": 1}.get((headers[c].zone or "").lower(), 2)
    ):
        header = headers[column]
        is_time = (
            not (header.zone or header.edge)
            or header.time_name in KEYS["hour"]
            or _has_times(table, column)
        )
        name, edge = (header.time_name, header.edge) if is_time else (normalize_name(column), None)
        indexes[edge].setdefault(name, column)
    return indexes


def _has_times(table: Table, column: str) -> bool:
    first = str(next(filter(None, table.columns[column][:5].to_pylist()), ""))
    if re.search("(?i)time|date|interval|period", column) and (
        "date_format" in table.request.overrides or re.match(r"\d{5}", first)
    ):
        return True  # Even if it cannot be parsed, so that the error gives the override.
    return dates.has_dates(table, column) or _has_clock_cells(table, column, with_minutes=False)


def _has_clock_cells(table: Table, column: str, *, with_minutes: bool = True) -> bool:
    is_float = pa.types.is_floating(table.columns[column].type)
    return not is_float and dates.has_clocks(table, column, with_minutes=with_minutes)


def _starts_with_hours(table: Table, column: str) -> bool:
    """Return whether cells start like `06 o'clock`, which must raise an error, not be omitted."""
    first = table.get_labels(column)[1][0]
    return not table.is_numeric(column) and bool(re.match(r"\d{1,4}(?![\d/-])", first))


def _can_have_role(table: Table, column: str, role: str) -> bool:
    """Distinguish keys from values that have a key's name, such as `ens`, `model` or `mm`."""
    name = normalize_name(column)
    if role == "units" and table.is_numeric(column):  # CF's unit of a fraction is "1".
        return set(table.get_labels(column)[1]) <= {"1", ""}
    if role in ("model", "variable", "units"):
        return not table.is_numeric(column)
    if role == "timezone" and name == "tz":
        return table.is_empty(column) or column == find_zone_column(table)
    if name == "run":
        return dates.has_dates(table, column)
    if role in ("hour", "period"):
        is_clock = name in ("hour", "hr", "hh") or (
            role == "period" and not pa.types.is_floating(table.columns[column].type)
        )
        is_clock = is_clock or dates.has_clocks(table, column) or _starts_with_hours(table, column)
        return is_clock and not dates.has_dates(table, column)
    is_ambiguous = name in ("ens", "ensemble", "number", "sample", "mm", "mn", "mo")
    is_ambiguous = is_ambiguous or (
        name.startswith(("forecast", "fcst")) and role not in _TIME_ROLES
    )
    if not is_ambiguous or not table.is_numeric(column):
        return True
    values = pd.unique(table.numbers(column))
    values = values[~np.isnan(values)]
    is_count = role != "member" or values.size < 2 or np.ptp(values) <= 1.5 * values.size
    return is_count and not (values % 1).any()


def _is_independent_of_times(table: Table, column: str) -> bool:
    """Return whether numbers in `column` neither distinguish rows nor repeat the time of day."""
    dated = [name for name in table.columns if dates.has_dates(table, name)]
    if not dated or not table.is_numeric(column):
        return False
    roles = ("station", "lat", "lon", "lead", "member", "model", "variable")
    keys = {*dated, *filter(None, [table.find(*LEADS), *(table.find(*KEYS[r]) for r in roles)])}
    if pd.DataFrame({key: table.get_labels(key)[0] for key in keys}).duplicated().any():
        return False
    values = table.numbers(column)
    hours = values // 100 if (values > 25).any() else values
    codes, labels = table.get_labels(dated[0])
    dated_hours = pd.Series(labels).str.extract(r"(\d\d?):")[0].fillna("0").to_numpy(int)[codes]
    # Summer time, and rounding up to the hour's end, each add one possible difference.
    differences = pd.Series((hours - dated_hours) % 24)
    return differences.nunique() > (3 if dated_hours.any() else 1)


def _has_ids(table: Table, column: str) -> bool:
    """Return False if `column` is blank, or only numbers the rows."""
    ids = table.get_arrow_labels(column)[1]
    counts_rows = len(ids) == len(table) and ids[:2].to_pylist() in (["0", "1"], ["1", "2"])
    return ids[:2].to_pylist() != [""] and not (normalize_name(column) == "id" and counts_rows)


def _group_time_columns(
    table: Table,
    keys: Keys,
    declared: TimeColumns,
    headers: Mapping[str, ColumnDescriptor],
    by_time_name: Mapping[str | None, Mapping[str, str]],
) -> TimeColumns:
    """Return the columns of each time role, with every time of day joined to its date."""
    named = {role: (keys[role],) for role in _TIME_ROLES if role in keys} | declared
    groups: TimeColumns = {}
    for role in sorted(named, key=_TIME_ROLES.index):
        header = headers.get(named[role][0]) if len(named[role]) == 1 else None
        columns = (
            _pair_date_and_clock(table, header, by_time_name[header.edge])
            if header
            else named[role]
        )
        if role != "time" or not set(columns) & set().union(*groups.values()):
            groups[role] = columns
    edges = {} if "valid" in declared else _find_edges(table, headers, by_time_name, groups)
    edge_clocks = {
        e: edges.pop(e)[0]
        for e in [*edges]
        if not dates.has_dates(table, edges[e][0]) and dates.has_clocks(table, edges[e][0])
    }
    clock, time = keys.get("hour"), groups.get("time", ())
    is_time_a_clock = len(time) == 1 and dates.has_clocks(table, time[0])
    needs_date = not groups.keys() & {"valid", "time"} and not ("init" in groups and "lead" in keys)
    if is_time_a_clock or needs_date:
        used = {keys.get("station")}.union(*groups.values(), *edges.values())
        unnamed = _find_unnamed_date(table, keys, used)
        if is_time_a_clock and (unnamed or len(groups) > 1):
            clock = groups.pop("time")[0]
        if unnamed and "valid" not in groups and not (edges and len(unnamed) == 1):
            groups["time"] = unnamed
    role = next((role for role in ("valid", "time", "init") if role in groups), "")
    if len(date := groups.get(role, ())) not in (1, 3) or len(declared.get(role, ())) > 1:
        return groups | edges
    if role == "init":
        if (
            clock
            and "init" not in declared
            and "lead" in keys
            and dates.has_only_dates(table, date[0])
        ):
            raise _build_clock_error(table, "init", date, clock)
    elif len(edge_clocks) > bool(clock):
        del groups[role]
        edges = {edge: (*date, column) for edge, column in edge_clocks.items()}
    elif (
        clock := clock or (role not in declared and _find_unnamed_clock(table, keys, date)) or None
    ):
        # Beside an init time, `hour` may be the lead, or belong to the init time.
        is_date = ":" not in str(table.columns[date[0]][0]) and {*table.get_labels(clock)[1]} - {
            "24",
            "48",
            "72",
        }
        if len(groups) == 1 or (is_date and clock not in set().union(*groups.values())):
            groups[role] = (*date, clock, *_find_minute(table, clock))
    return groups | edges


def _build_clock_error(table: Table, key: str, date: tuple[str, ...], clock: str) -> InputError:
    both, alone = (
        table.request.format_override(**{key: "+".join(own)}) for own in ((*date, clock), date)
    )
    return table.request.build_error(
        f"is '{clock}' the time of day of '{date[-1]}'? If so, write {both} and if not, {alone}"
    )


def _pair_date_and_clock(
    table: Table, header: ColumnDescriptor, by_name: Mapping[str, str]
) -> tuple[str, ...]:
    """Return `issue_date` with `issue_time` or `issue_hour`, given either of them."""
    stem = re.sub("(date|time|hour)$", "", header.time_name)
    date, clock = by_name.get(f"{stem}date"), by_name.get(f"{stem}time", by_name.get(f"{stem}hour"))
    if not (date and clock and header.column in (date, clock)):
        return (header.column,)
    if dates.has_dates(table, clock) and not dates.has_clocks(table, clock):
        return (header.column,) if stem else (clock,)
    return date, clock, *_find_minute(table, clock)


def _find_edges(
    table: Table,
    headers: Mapping[str, ColumnDescriptor],
    by_time_name: Mapping[str | None, Mapping[str, str]],
    groups: TimeColumns,
) -> TimeColumns:
    """Return the columns that start and end intervals, preferring dates to times of day."""
    edges, used = {}, set().union(*groups.values())
    for edge in ("start", "end"):
        if columns := [column for column in by_time_name[edge].values() if column not in used]:
            column = max(columns, key=lambda column: dates.has_dates(table, column))
            edges[edge] = _pair_date_and_clock(table, headers[column], by_time_name[edge])
    return edges


def _find_unnamed_date(table: Table, keys: Keys, used: set[str | None]) -> tuple[str, ...]:
    """Return year, month and day, or else the only other column of dates or of UTC dates."""
    if keys.keys() >= set(_DATE_PARTS):
        return tuple(keys[part] for part in _DATE_PARTS)
    dated = [c for c in table.columns if c not in used and dates.has_dates(table, c)]
    dated = [column for column in dated if "utc" in column.lower()] or dated
    return tuple(dated) if len(dated) == 1 else ()


def _find_unnamed_clock(table: Table, keys: Keys, date: tuple[str, ...]) -> str | None:
    """Return the column of times of day or of periods that goes with `date`, whatever its name."""
    names = list(table.columns)
    following = names[names.index(date[-1]) + 1 :][:1]
    clocks = [
        name
        for name in names
        if name not in keys.values()
        and not _NOT_A_CLOCK.search(name)
        and (_has_clock_cells(table, name) or (name in following and _counts_hours(table, name)))
    ]
    period = keys.get("period")
    if not clocks and period and table.is_numeric(period) and len(table.get_labels(period)[1]) > 20:
        return period if len(date) > 1 or dates.has_only_dates(table, date[0]) else None
    if not clocks or (len(date) == 1 and not dates.has_only_dates(table, date[0])):
        return None
    if clocks != following:
        raise _build_clock_error(table, "time", date, clocks[0])
    return clocks[0]


def _counts_hours(table: Table, column: str) -> bool:
    """Return whether `column` holds zero-padded clocks such as 0500, or the 24 hours in order."""
    if not _has_clock_cells(table, column, with_minutes=False):
        return False
    labels = table.get_arrow_labels(column)[1][:25].to_pylist()
    if all(re.fullmatch(r"([01]\d|2[0-4])\.?[0-5][05]", label) for label in labels):
        return any(label[0] == "0" for label in labels) and "station" not in column.lower()
    is_whole = len(labels) == 24 and all(map(str.isdecimal, labels))
    return is_whole and bool((np.diff([*map(int, labels)]) % 24 == 1).all())


def _find_minute(table: Table, hour: str) -> tuple[str, ...]:
    """Return the column of minutes beside a column of whole hours, if any."""
    following = [*table.columns, ""][list(table.columns).index(hour) + 1]
    is_minute = normalize_name(following) in ("min", "mi", "mm", "mn") and table.is_numeric(
        following
    )
    if is_minute:  # The name may also mean a minimum or millimetres.
        values = table.get_numeric_labels(following)[1]
        is_minute = bool(((values % 1 == 0) & (values >= 0) & (values < 60)).all())
    minute = table.find(*KEYS["minute"]) or (following if is_minute else None)
    is_hour = all(
        label.isdigit() and len(label) < 3 for label in table.get_labels(hour)[1] if label
    )
    return (minute,) if minute and is_hour else ()
