"""Compute each row's valid time, lead time and interval from its time columns."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from tailcast.errors import InputError
from tailcast.sources.tables import numerals
from tailcast.sources.tables.datetimes.dates import Timestamps, are_midnights, parse_timestamps
from tailcast.sources.tables.headers import LEAD_UNITS, LEADS
from tailcast.sources.tables.schema.keys import KeyColumns, Keys, find_keys
from tailcast.sources.tables.schema.stations import read_stations
from tailcast.sources.tables.table import Table, normalize_name
from tailcast.weather.times import DURATION, HOUR, duration_text, parse_duration, time_text
from tailcast.wording import listing

_SECONDS = {"h": 3600, "d": 86_400, "min": 60, "s": 1}
_EDGES = ("start", "end")
_INTERVAL_WORD = re.compile(
    "(?i)interval|period|hour|deliver|valid|window|settle|mtu|(ginn|end)ing"
)
_MAX_LEAD_SECONDS = 1e10
_CLOCK_DURATION = re.compile(r"(?:(\d{1,5}) days?,? ?)?(\d{1,5}):(\d\d)(?::(\d\d))?", re.ASCII)


@dataclass(frozen=True, eq=False)
class Timing:
    """The UTC times of every row; NaT where a cell is blank."""

    valid: np.ndarray  # The end of the interval, if the table declares intervals.
    lead: np.ndarray | None
    notes: tuple[str, ...]
    start: np.ndarray | None = None  # Of the interval; None if the table declares none.
    edge: str | None = None  # "start" or "end", if the table gives only that edge.

    @property
    def end(self) -> np.ndarray | None:
        return None if self.start is None else self.valid


def read_row_times(table: Table) -> Timing:
    """Return the times of a table that holds no observations, such as prices or tracks."""
    return read_timing(table, find_keys(table), None)


def read_timing(table: Table, key_columns: KeyColumns, observed: str | None) -> Timing:
    """Return the times of each row. `observed` names a column of observations, if any."""
    notes: list[str] = []
    keys, groups = key_columns.keys, dict(key_columns.time_columns)
    if "valid" in groups and ("init" in groups or "lead" in keys):
        groups.pop("time", None)
    if (
        groups.keys() == {"start"}
        and "lead" in keys
        and not _INTERVAL_WORD.search(groups["start"][-1])
    ):
        groups = {"time": groups["start"]}  # It may start the forecast.
    parsed = {
        role: parse_timestamps(table, columns, notes)
        for role, columns in groups.items()
        if role not in _EDGES
    }
    stamps, name = _choose_timestamps(table, groups, parsed, notes)
    if stamps and not (stamps.edge or table.declared):
        stamps = replace(stamps, edge=table.remarks.edge) if table.remarks.edge else stamps
    if stamps and "init" in parsed and parsed["init"].edge == "start":
        stamps = replace(stamps, edge=None)  # `end` is then the end of the forecast.
    init = parsed["init"].times if "init" in parsed else None
    valid = stamps.times if stamps else None
    if (
        init is None
        and parsed.keys() >= {"time", "valid"}
        and _precedes(parsed["time"].times, parsed["valid"].times)
    ):
        init = parsed["time"].times
        notes.append(f"'{'+'.join(groups['time'])}' was read as the start.")
    elapsed = None if init is None or valid is None else valid - init
    lead = _read_leads(table, keys, elapsed, notes)
    is_undecided = parsed.keys() == {"time"} and stamps is parsed["time"] and stamps.ends is None
    if (
        is_undecided
        and valid is not None
        and "lead" in keys
        and lead is not None
        and lead.astype(np.int64).any()
    ):
        is_init = normalize_name(keys["lead"]) == "predictiontimedelta"
        is_init = is_init or _is_init_time(table, keys, name, valid, lead, observed)
        notes.append(f"'{name}' was read as the {'start' if is_init else 'valid time'}.")
        init, valid, stamps = (valid, None, None) if is_init else (None, valid, Timestamps(valid))
    if valid is None and init is not None and lead is not None:
        valid = init + lead
    if valid is None:
        raise _build_no_times_error(table, has_init=init is not None)
    start, end = _find_intervals(table, stamps, name, lead if elapsed is None else elapsed, notes)
    if elapsed is not None and lead is not None:
        _require_consistent_leads(table, lead, elapsed, valid, end)
    if elapsed is not None:
        lead = elapsed if lead is None else np.where(np.isnat(elapsed), lead, elapsed)
    if end is not None and lead is not None and (elapsed is not None or "lead" in keys):
        lead = lead + (end - valid)  # The init time stays.
    edge = stamps.edge if stamps and start is not None else None
    return Timing(valid if end is None else end, lead, tuple(dict.fromkeys(notes)), start, edge)


def _choose_timestamps(
    table: Table,
    groups: dict[str, tuple[str, ...]],
    parsed: dict[str, Timestamps],
    notes: list[str],
) -> tuple[Timestamps | None, str]:
    """Return the timestamps that date the values, and the name of their columns."""
    role = next((role for role in ("valid", "time", "start", "end") if role in groups), None)
    if role is None:
        return None, ""
    stamps = parsed.get(role) or parse_timestamps(table, groups[role], notes)
    name, edges = "+".join(groups[role]), [edge for edge in _EDGES if edge in groups]
    # One edge refines only a date, as `period_end` does `delivery_date`.
    is_date = edges and role in parsed and "date" in name.lower() and are_midnights(stamps.times)
    if len(edges) < 2 and not (is_date and _INTERVAL_WORD.search(groups[edges[0]][-1])):
        return stamps, name
    first, last = (parse_timestamps(table, groups[edge], notes) for edge in (edges[0], edges[-1]))
    # Other edges, such as a station's period of record, do not date the values.
    distances = np.minimum(abs(first.times - stamps.times), abs(last.times - stamps.times))
    if (distances > 36 * HOUR).any():
        return stamps, name
    if len(edges) == 1:
        return first, "+".join(groups[edges[0]])
    ends = last.times
    if groups["start"][0] == groups["end"][0]:  # One date for both, as in 23:00 to 00:00.
        ends = np.where(ends <= first.times - HOUR, ends + 24 * HOUR, ends)
    return Timestamps(first.times, ends), name


def _find_intervals(
    table: Table, stamps: Timestamps | None, name: str, lead: np.ndarray | None, notes: list[str]
) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
    """Return the start and end of each row's interval, if the time columns declare one."""
    overrides = table.request.overrides
    if stamps is None or overrides.get("statistic", "").lower() == "point":
        return None, None
    if stamps.ends is not None:
        notes.append(f"Each interval in '{name}' is dated by its end.")
        return stamps.times, _make_ends_exclusive(table, stamps.times, stamps.ends, name)
    if (
        stamps.edge is None
        or "shift" in overrides
        or (re.search("(?i)week|month", name) and "+" not in name)
    ):
        return None, None
    if (lengths := _infer_lengths(table, stamps, name, lead)) is None:
        return None, None
    length = duration_text(np.nanmax(lengths))
    if stamps.edge == "end":
        notes.append(f"'{name}' was read as the end of intervals of {length}.")
        return stamps.times - lengths, stamps.times
    notes.append(f"'{name}' starts intervals of {length}; each is dated by its end.")
    return stamps.times, stamps.times + lengths


def _make_ends_exclusive(
    table: Table, starts: np.ndarray, ends: np.ndarray, name: str
) -> np.ndarray:
    """Extend ends that give the last second, minute or day of their interval."""
    seconds = (ends - starts).astype(np.int64)
    ends = ends + np.select([seconds % 60 == 59, seconds % 300 == 240], [1, 60]).astype(DURATION)
    if (
        not (seconds[~np.isnat(ends)] % 86_400).any()
        and not np.isin(ends[seconds > 0], starts).any()
    ):
        ends = ends + 24 * HOUR * bool(
            (seconds == 0).any() or np.isin(ends + 24 * HOUR, starts).any()
        )
    if (invalid := ~(ends > starts) & ~np.isnat(starts)).any():
        raise table.request.build_error(
            f"{table.where(int(invalid.argmax()))}: its interval does not end after it starts. "
            f"Correct it, or write {table.request.format_override(time=name, statistic='point')}"
        )
    return ends


def _infer_lengths(
    table: Table, stamps: Timestamps, name: str, lead: np.ndarray | None
) -> np.ndarray | np.timedelta64 | None:
    """Return each row's interval length from the spacing; None for calendar months and years."""
    if window := table.request.overrides.get("window"):
        return parse_duration(window)
    values = lead if lead is not None and np.nanmin(lead) < np.nanmax(lead) else stamps.times
    axis = np.sort(pd.unique(values[~np.isnat(values)]))
    steps, is_hourly = np.diff(axis), "hour" in name.lower()
    if not steps.size and not is_hourly:
        remedy = table.request.format_override(window="1h")
        raise table.request.build_error(f"the interval in '{name}' has no length. Write {remedy}")
    distinct, counts = np.unique(steps if steps.size else HOUR, return_counts=True)
    usual = min(distinct[counts.argmax()], HOUR) if is_hourly else distinct[counts.argmax()]
    if distinct.size == 1 or usual >= 24 * HOUR:  # Local days vary by an hour.
        return usual if usual < 28 * 24 * HOUR else None
    # Another step is a change of resolution if it occurs three times in a row, and else a gap.
    runs = np.cumsum(np.append(False, steps[1:] != steps[:-1]))
    is_regular = (steps == usual) | (
        (np.bincount(runs)[runs] >= 3) & ((steps <= HOUR) | (values is lead))
    )
    lengths = pd.Series(steps).where(is_regular).ffill().bfill().fillna(usual).to_numpy(DURATION)
    lengths = np.pad(
        np.minimum(lengths, steps), (0, 1) if stamps.edge == "start" else (1, 0), "edge"
    )
    return lengths.take(axis.searchsorted(values), mode="clip")


def _precedes(times: np.ndarray, valid: np.ndarray) -> bool:
    """Return whether `times` can be init times, and are not just the date of `valid`."""
    is_earlier = (times < valid) & (times != valid.astype("M8[D]"))
    return bool(is_earlier.any() and not (times > valid).any())


def _require_consistent_leads(
    table: Table, lead: np.ndarray, elapsed: np.ndarray, valid: np.ndarray, end: np.ndarray | None
) -> None:
    wrong = (elapsed != lead) & ~np.isnat(elapsed) & ~np.isnat(lead)
    if wrong.any() and (end is None or (elapsed + (end - valid) != lead)[wrong].any()):
        row = int(np.argmax(wrong))
        raise table.request.build_error(
            f"{table.where(row)}: the lead is {duration_text(lead[row])}, but the valid time "
            f"{time_text(valid[row])} is {duration_text(elapsed[row])} after the start. "
            "Correct or remove the column that is wrong."
        )


def _build_no_times_error(table: Table, *, has_init: bool) -> InputError:
    request = table.request
    if has_init:
        return request.build_error(
            f"it has start times but no leads or valid times. "
            f"Write {request.format_override(lead='24h')} "
            "or name the column with lead=COLUMN or time=COLUMN."
        )
    return request.build_error(
        f"no column of times was found among {listing(table.columns)}. "
        f"Name it: {request.format_override(time='COLUMN')}"
    )


def _is_init_time(
    table: Table, keys: Keys, name: str, times: np.ndarray, lead: np.ndarray, observed: str | None
) -> bool:
    """Return whether a plain `date` is the init time, given one observation per valid time."""
    if observed is not None:
        values, stations = pd.Series(table.numbers(observed)), read_stations(table, keys).codes
        # The last grouping detects duplicates under either reading, which are reported later.
        for is_init, axes in ((False, [times]), (True, [times + lead]), (None, [times, lead])):
            groups = values.groupby(
                [*(axis.astype(np.int64) for axis in axes), stations], sort=False
            )
            if (groups.max() > groups.min()).any() == (is_init is None):
                return bool(is_init)
    as_init, as_valid = (
        table.request.format_override(init=name),
        table.request.format_override(time=name),
    )
    raise table.request.build_error(
        f"'{name}' could be when each forecast starts or when it is valid. "
        f"Write {as_init} or {as_valid}"
    )


def _read_leads(
    table: Table, keys: Keys, elapsed: np.ndarray | None, notes: list[str]
) -> np.ndarray | None:
    override = table.request.overrides.get("lead")
    if not (column := keys.get("lead")):
        return None if override is None else np.full(len(table), parse_duration(override))
    if override and not table.find(override.partition("(")[0]):
        raise table.request.build_error(
            f"lead={override} is for a table without leads. Remove it: this one has '{column}'."
        )
    if pa.types.is_duration(table.columns[column].type):
        return table.columns[column].to_numpy().astype(DURATION)
    if table.is_numeric(column):
        codes, values = table.get_numeric_labels(column)
        seconds = values * _SECONDS[_find_lead_unit(table, column, elapsed, notes)]
    else:
        codes, labels = table.get_labels(column)
        seconds = np.array([_parse_seconds(label) for label in labels])
    if (invalid := np.abs(seconds) > _MAX_LEAD_SECONDS).any():
        raise table.build_cell_error(
            column, invalid[codes], "is not a lead. Write it like 24h or 5d."
        )
    return np.round(seconds).astype(DURATION).take(codes)


def _parse_seconds(text: str) -> float:
    """Return a duration in seconds: NaN for a blank, and infinity for anything else."""
    if numerals.is_blank(text):
        return np.nan
    if match := _CLOCK_DURATION.fullmatch(text):
        return float(np.dot([int(part or 0) for part in match.groups()], [86_400, 3600, 60, 1]))
    try:
        return float(parse_duration(re.sub(r"(?i)^(pt?|t\+)", "", text)).astype(np.int64))
    except InputError:
        return np.inf


def _find_lead_unit(table: Table, column: str, elapsed: np.ndarray | None, notes: list[str]) -> str:
    annotation = table.units.get(column, "").lower()
    unit = table.request.get_choice("lead_units", LEAD_UNITS) or LEAD_UNITS.get(annotation)
    if unit := unit or (LEADS | LEAD_UNITS).get(normalize_name(column)):
        return unit
    codes, values = table.get_numeric_labels(column)
    if elapsed is not None:
        seconds = elapsed.astype(np.int64)
        return max(_SECONDS, key=lambda unit: ((values * _SECONDS[unit])[codes] == seconds).sum())
    values = values[~np.isnan(values)]
    # Nobody steps through days or minutes in multiples of three that include 24, 48 or 72.
    is_hourly = not annotation and not (values % 3).any() and np.isin(values, (24, 48, 72)).any()
    if is_hourly or not values.any():
        notes.append(f"Leads in '{column}' were read as hours.")
        return "h"
    hours, days = (table.request.format_override(lead_units=unit) for unit in ("hours", "days"))
    cause = (
        f"are in '{annotation}', which is not a fixed duration" if annotation else "have no unit"
    )
    raise table.request.build_error(f"the leads in '{column}' {cause}. Write {hours} or {days}")
