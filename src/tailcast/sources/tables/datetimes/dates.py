"""Parse columns of dates, times of day and intervals, without guessing between day and month."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tailcast.errors import InputError
from tailcast.sources.tables import numerals
from tailcast.sources.tables.datetimes.patterns import MONTHS, DateParts, match_clocks, match_dates
from tailcast.sources.tables.datetimes.zones import Labels, convert_to_utc, find_region
from tailcast.sources.tables.headers import KEYS, parse_header
from tailcast.sources.tables.table import Table
from tailcast.weather.times import DURATION, HOUR, TIME

# The indices of year, month and day among the parts of a date that was matched day first.
_ORDERS = {"day first": [0, 1, 2], "month first": [0, 2, 1], "year first": [2, 1, 0]}
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_EPOCHS = {"excel": ("1899-12-30", 86_400), "unix": ("1970-01-01", 1)}
_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_NAT, _SECOND, _DAY = np.datetime64("NaT", "s"), np.timedelta64(1, "s"), 24 * HOUR
_ZONE_NAME = r"(?: \(?(?P<{}>[A-Z]{{2,3}}[TZ](?:/[A-Z]{{3,4}})?)\)?)?"
_INTERVAL = (
    r"^(?P<start>.*?(?:\d:\d\d|\d{4}).*?)"
    + _ZONE_NAME.format("start_zone")
    + r"(?:(?: - | to | ?– ?|/)(?P<end>(?:\d{4}-|\d\d?[:.]|\d+/\d+/|\w+[ -]\w+,?[ -]\d).+?)"
    + _ZONE_NAME.format("end_zone")
    + ")?$"
)
_CLOCK_RANGE = re.compile(r"(?i)(?:he? ?)?(\d[^-–]*?)(?:\s*(?:[-–]|to)\s*(\d[^-–]*))?")


@dataclass(frozen=True, eq=False)
class Timestamps:
    """The UTC times in one group of time columns; NaT where a cell is blank."""

    times: np.ndarray
    ends: np.ndarray | None = None  # Set if the cells are intervals, which `times` then start.
    edge: str | None = None  # Otherwise "start" or "end", if `times` bound intervals.


def parse_times(
    table: Table, column: str, *, clock: str | None = None, notes: list[str] | None = None
) -> np.ndarray:
    """Return a column as datetime64[s] in UTC: NaT where blank, and the start of an interval.

    `clock` is a column with the hour or the time of day. The table's overrides `dayfirst`,
    `date_format` and `timezone` apply. Each inference is appended to `notes`.
    """
    columns = (column, clock) if clock else (column,)
    return parse_timestamps(table, columns, [] if notes is None else notes).times


def parse_date_parts(table: Table, columns: tuple[str, ...]) -> np.ndarray:
    """Return UTC times from columns of year, month and day, then perhaps hour and minute."""
    return parse_timestamps(table, columns, []).times


def build_utc_column(times: np.ndarray) -> pa.ChunkedArray:
    """Return a column of times that no `timezone` override will shift again."""
    return pa.chunked_array([pa.array(times, pa.timestamp("s", "UTC"))])


def has_dates(table: Table, column: str) -> bool:
    """Return whether the first cells of `column` are dates or intervals of dates."""
    dtype = table.columns[column].type
    if pa.types.is_floating(dtype) or pa.types.is_temporal(dtype) or pa.types.is_nested(dtype):
        return pa.types.is_timestamp(dtype) or pa.types.is_date(dtype)
    texts = table.get_arrow_labels(column)[1][:5]
    if max(map(len, texts.to_pylist()), default=0) < 6:  # Spares the patterns for most columns.
        return False
    is_filled = ~numerals.find_blanks(texts)
    return bool(is_filled.any() and match_dates(_split_cells(texts)[0]).is_date[is_filled].all())


def has_clocks(table: Table, column: str, *, with_minutes: bool = False) -> bool:
    """Return whether the first cells of `column` are times of day or ranges of them."""
    dtype = table.columns[column].type
    if pa.types.is_timestamp(dtype) or pa.types.is_nested(dtype) or pa.types.is_date(dtype):
        return False
    texts = [text for text in table.get_arrow_labels(column)[1][:5].to_pylist() if text]
    required = r"\d\d?[:h]\d\d|\d\d? ?[-–] ?\d\d?$" if with_minutes else r"(?!\d{5})"
    is_match = bool(texts) and all(re.match(required, text) for text in texts)
    return is_match and not np.isnan(_parse_clocks(texts)[0]).any()


def has_only_dates(table: Table, column: str) -> bool:
    """Return whether all times in `column` are midnights as written."""
    values = table.columns[column]
    is_typed = pa.types.is_temporal(values.type)
    return are_midnights(values.to_numpy() if is_typed else _parse_text(table, column, [])[0])


def are_midnights(times: np.ndarray) -> bool:
    """Return whether every time other than NaT is at 00:00."""
    seconds = times.astype(TIME, copy=False).view(np.int64)
    return not (seconds[~np.isnat(times)] % 86_400).any()


def parse_timestamps(table: Table, columns: tuple[str, ...], notes: list[str]) -> Timestamps:
    """Parse a date, or year, month and day, followed by optional hour and minute columns."""
    has_parts = (
        len(columns) > 2 and table.is_numeric(columns[0]) and not has_dates(table, columns[0])
    )
    date_count = 3 if has_parts else 1
    clock_columns, ends = columns[date_count:], None
    cell_zones: list[Labels | None] = [None, None]  # Of the starts and of the ends.
    headers = [parse_header(column, table.units.get(column, "")) for column in columns]
    edge = next((header.edge for header in reversed(headers) if header.edge), None)
    values, is_zoned = table.columns[columns[0]], np.zeros(len(table), bool)
    if has_parts:
        times = _parse_parts(table, *columns[:3])
    elif pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        times = _round_to_seconds(values.to_numpy())
        is_zoned[:] = getattr(values.type, "tz", None) is not None
    else:
        times, is_zoned, ends, cell_zones = _parse_text(table, columns[0], notes)
    # A date that has its time of day already gains nothing from the hour beside it.
    if clock_columns and ends is None and are_midnights(times):
        is_period = headers[date_count].time_name in KEYS["period"]
        if is_period or _counts_elapsed_hours(table, columns, date_count, times):
            return _parse_periods(table, columns, times, notes)
        offsets, end_offsets, is_ending = _parse_clock_columns(table, clock_columns, times)
        times, ends = times + offsets, None if end_offsets is None else times + end_offsets
        edge = edge or ("end" if is_ending else None)
        times = _resolve_midnights(times, offsets == 0 * HOUR, notes) if edge == "end" else times

    def convert(local: np.ndarray, zones: Labels | None = cell_zones[0]) -> np.ndarray:
        return convert_to_utc(table, columns, local, is_zoned, notes, zones)

    if ends is not None:
        starts, lengths = convert(times), ends - times
        # The end of a short interval may be a skipped or repeated hour, so its length is used.
        if (is_long := (lengths > HOUR) | is_zoned).any():
            with suppress(InputError):
                converted = convert(np.where(is_long, ends, _NAT), cell_zones[1])
                lengths = np.where(np.isnat(converted), lengths, converted - starts)
        lengths = np.where(lengths > 0 * HOUR, lengths, lengths + HOUR)  # The clocks went back.
        return Timestamps(starts, starts + lengths)
    if edge != "end":
        return Timestamps(convert(times), edge=edge)
    # At a clock change, an end has the offset of its own interval or of the next one.
    candidates = []
    for margin in (_SECOND, 0 * _SECOND):
        with suppress(InputError):
            own_notes: list[str] = []
            utc = convert_to_utc(table, columns, times - margin, is_zoned, own_notes, cell_zones[0])
            candidates.append((utc + margin, own_notes))
            if not own_notes:  # No zone applies.
                break
    if not candidates:
        return Timestamps(convert(times), edge=edge)
    utc, own_notes = min(candidates, key=lambda candidate: _count_irregularities(candidate[0]))
    notes += own_notes
    return Timestamps(utc, edge=edge)


def _count_irregularities(times: np.ndarray) -> tuple[int, int]:
    """Return the number of repeated times, and the number of distinct steps between the others."""
    distinct = np.sort(pd.unique(times[~np.isnat(times)]))
    return times.size - distinct.size, pd.unique(np.diff(distinct)).size


def _parse_parts(table: Table, year: str, month: str, day: str) -> np.ndarray:
    codes, labels = table.get_labels(month)
    named = np.array([MONTHS.get(label.lower(), 0) for label in labels])
    months = named[codes] if named.any() else table.numbers(month)
    parts = np.stack([table.numbers(year), months, table.numbers(day)])
    is_whole = ((parts == np.round(parts)) & (np.abs(parts) < 10_000)).all(axis=0)
    times = _build_dates(*np.where(is_whole, parts, 0).astype(np.int64))
    if (invalid := np.isnat(times) & ~np.isnan(parts).all(axis=0)).any():
        complaint = f"makes no date with '{month}' and a four-digit '{year}'. Correct that row."
        raise table.build_cell_error(day, invalid, complaint)
    return times


def _parse_clocks(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the seconds from midnight at which each text starts and ends, or NaN."""
    matches = [_CLOCK_RANGE.fullmatch(text) for text in texts]
    starts, ends = ([(match and match[group]) or "" for match in matches] for group in (1, 2))
    return match_clocks(starts), match_clocks(ends)


def _parse_clock_columns(
    table: Table, columns: tuple[str, ...], dates: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """Return the offsets from midnight, those of any range ends, and whether hours are ending."""
    codes, labels = table.get_labels(columns[0])
    texts = labels.tolist()
    if all(text.isdigit() for text in texts if text) and max(map(len, texts)) in (3, 4):
        texts = [text and text.zfill(4) for text in texts]  # 15 is then 00:15.
    starts, ends = _parse_clocks(texts)
    if (invalid := np.isnan(starts)[codes] & ~np.isnat(dates)).any():
        remedy = "Write it like 18 or 18:30."
        if "25" in texts:
            remedy = (
                "If it is the last hour of a 25-hour day, name the zone, as in "
                f"{table.request.format_override(timezone='Europe/Madrid')}. "
                "If it is the repeated hour, give times in UTC."
            )
        raise table.build_cell_error(columns[0], invalid, f"is not a time of day. {remedy}")
    offsets = starts.astype(DURATION)[codes]
    if columns[1:]:
        minutes = table.numbers(columns[1])
        if (invalid := ~((minutes >= 0) & (minutes < 60)) & ~np.isnat(dates)).any():
            raise table.build_cell_error(columns[1], invalid, "is not a minute from 0 to 59.")
        return offsets + (minutes * 60).astype(DURATION), None, False
    if np.isfinite(ends).any():
        ends = np.where(ends < starts - 3600, ends + 86_400, ends)  # Midnight, as in 23-00.
        return offsets, ends.astype(DURATION)[codes], False
    # Hours numbered 1 to 24 end their intervals.
    is_ending = np.nanmin(starts, initial=np.inf) > 0 and 86_400 in starts and 82_800 in starts
    return offsets, None, bool(is_ending) or texts[0].lower().startswith("he")


def _resolve_midnights(times: np.ndarray, is_zero: np.ndarray, notes: list[str]) -> np.ndarray:
    """Read an interval end of 00:00 as 24:00 of its date, if that puts the rows in sequence."""
    shifted = times + is_zero * _DAY
    before, after = (np.count_nonzero(abs(np.diff(own)) <= HOUR) for own in (times, shifted))
    if after - before < max(np.unique(times[is_zero]).size, 1):
        return times
    notes.append("An interval end of 00:00 was read as the end of its date.")
    return shifted


def _counts_elapsed_hours(
    table: Table, columns: tuple[str, ...], date_count: int, dates: np.ndarray
) -> bool:
    """Return whether hours run from 1 to 23 or 25 on the days of the zone's clock changes."""
    column = columns[-1]
    if len(columns) != date_count + 1 or not all(map(str.isdecimal, table.get_labels(column)[1])):
        return False
    zone = find_region(table, columns)
    if (hours := table.numbers(column)).min() < 1 or hours.max() > 25 or not zone:
        return False
    days = pd.Series(hours).groupby(dates).agg(["max", "nunique"])
    starts, ends = (
        (days.index + offset).tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward")
        for offset in (0 * _DAY, _DAY)
    )
    lengths = np.asarray((ends - starts) / HOUR)
    is_complete = (days["max"] == lengths) & (days["nunique"] == lengths)
    if not (is_complete & (lengths != 24)).any() or (days["max"] > lengths).any():
        return False
    # CAISO numbers the repeated hour 25, which row order shows unless the rows are sorted by hour.
    follows_early_hour = (hours[1:] == 25) & (hours[:-1] < 5) & (dates[1:] == dates[:-1])
    is_pacific = str(zone) in ("America/Los_Angeles", "US/Pacific")
    return not (follows_early_hour.any() or (is_pacific and hours.max() == 25))


def _parse_periods(
    table: Table, columns: tuple[str, ...], dates: np.ndarray, notes: list[str]
) -> Timestamps:
    """Parse settlement periods, which count from 1 at local midnight through any clock change."""
    numbers = table.numbers(columns[-1])
    count = min((24, 48, 96, 288), key=lambda count: abs(count - np.nanmax(numbers)))
    if not -count / 24 <= np.nanmax(numbers) - count <= count / 24 or np.nanmin(numbers) < 1:
        complaint = "does not number the periods of a day from 1. Give a time of day instead."
        raise table.build_cell_error(columns[-1], numbers == np.nanmax(numbers), complaint)
    has_zone = parse_header(columns[0]).zone or find_region(table, columns)
    if "timezone" not in table.request.overrides and not has_zone:
        raise table.request.build_error(
            f"'{columns[-1]}' counts from midnight in the market's time zone. State it, as in "
            + table.request.format_override(timezone="Europe/London")
        )
    midnights = convert_to_utc(table, columns, dates, np.zeros(len(table), bool), notes)
    notes.append(f"'{columns[-1]}' was read as periods counted from local midnight.")
    ends = midnights + (numbers * 86_400 / count).astype(DURATION)
    return Timestamps(ends - _DAY // count, ends)


def _split_cells(texts: pa.StringArray) -> tuple[pa.StringArray, ...]:
    """Split cells such as `START - END (CET)` into start, start zone, end and end zone."""
    parts = pc.extract_regex(texts, _INTERVAL)
    start, start_zone, end, end_zone = (part.fill_null("") for part in parts.flatten())
    start_zone = pc.if_else(pc.equal(start_zone, ""), end_zone, start_zone)
    return pc.if_else(parts.is_valid(), start, texts), start_zone, end, end_zone


def _parse_text(
    table: Table, column: str, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, list[Labels | None]]:
    """Return each row's time, whether it is in UTC already, its end, and the zones of both."""
    codes, texts = table.get_arrow_labels(column)
    times, is_zoned = _parse_distinct(table, column, texts, notes)
    ends = None
    zones: list[Labels | None] = [None, None]
    if np.isnat(times).any() and (np.isnat(times) & ~numerals.find_blanks(texts)).any():
        starts, start_zones, end_texts, end_zones = _split_cells(texts)
        times, is_zoned = _parse_distinct(table, column, starts, notes)
        if pc.any(pc.not_equal(end_texts, "")).as_py():
            both = _parse_distinct(table, column, pa.concat_arrays([starts, end_texts]), [])[0]
            # The end may be only a time of day, as in 2024-01-01 23:00 - 00:00.
            clocks = match_clocks(end_texts.to_pylist()).astype(DURATION)
            same_day = times + (clocks - (times - times.astype("M8[D]"))) % _DAY
            ends = np.where(np.isnat(both[len(texts) :]), same_day, both[len(texts) :])
            times, ends = np.where(np.isnat(ends), _NAT, times), ends.take(codes)
        if pc.any(pc.not_equal(start_zones, "")).as_py():
            encoded = (names.dictionary_encode() for names in (start_zones, end_zones))
            zones = [(e.indices.to_numpy()[codes], np.array(e.dictionary)) for e in encoded]
        if (invalid := np.isnat(times) & ~numerals.find_blanks(texts)).any():
            text = texts[int(np.argmax(invalid))].as_py()
            epoch = "excel" if re.fullmatch(r"\d{5}([.,]\d+)?", text) else "unix"
            remedy = table.request.format_override(
                date_format=epoch if numerals.is_number(text) else "%d/%m/%Y"
            )
            complaint = "is not a date. Write dates like 2024-01-31 18:00, or give their format"
            raise table.build_cell_error(column, invalid[codes], f"{complaint}, as in {remedy}")
    is_zoned = is_zoned.take(codes) if is_zoned.any() else np.zeros(codes.size, bool)
    return times.take(codes), is_zoned, ends, zones


def _parse_distinct(
    table: Table, column: str, texts: pa.StringArray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the time of each text, NaT if it has none, and whether it includes a UTC offset."""
    if pattern := table.request.overrides.get("date_format"):
        times = _parse_with_format(table, texts.to_numpy(zero_copy_only=False), pattern)
        return times, np.full(len(texts), "%z" in pattern or pattern == "unix")
    with suppress(pa.ArrowInvalid):  # Unless all are ISO 8601 without an offset.
        return numerals.cast_texts(texts, pa.timestamp("s")), np.zeros(len(texts), bool)
    parts = match_dates(texts)
    order = _choose_order(table, column, parts, notes) if parts.is_unordered.any() else "day first"
    if parts.has_short_year.any():
        notes.append(f"Two-digit years in '{column}' were read as {_get_max_year()} at the latest.")
    return _apply_order(parts, order) + parts.seconds.astype(DURATION), parts.is_zoned


def _parse_with_format(table: Table, texts: np.ndarray, pattern: str) -> np.ndarray:
    if pattern in _EPOCHS:
        epoch, seconds = _EPOCHS[pattern]
        counts = pd.to_numeric(pd.Series(texts).str.replace(",", "."), errors="coerce") * seconds
        counts = counts.where(counts.abs() < 1e10).round().to_numpy(float)
        return np.datetime64(epoch, "s") + counts.astype(DURATION)
    try:
        if "%" not in pattern:
            raise ValueError("use excel, unix or a pattern such as %d/%m/%Y")
        parsed = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise table.request.build_error(
            f"date_format={pattern} is not understood: {error}."
        ) from None
    return _round_to_seconds(parsed.tz_localize(None).to_numpy())


def _round_to_seconds(times: np.ndarray) -> np.ndarray:
    if not (ticks := _TICKS_PER_SECOND.get(np.datetime_data(times.dtype)[0])):
        return times.astype(TIME)
    seconds = times.view(np.int64) + ticks // 2  # NumPy's own cast takes several times as long.
    seconds //= ticks
    seconds.view(TIME)[np.isnat(times)] = _NAT
    return seconds.view(TIME)


def _get_max_year() -> int:
    """Return the latest year that two digits denote: forecasts reach into next year."""
    return date.today().year + 1


def _apply_order(parts: DateParts, order: str) -> np.ndarray:
    years, months, days = np.where(parts.is_unordered, parts.numbers[_ORDERS[order]], parts.numbers)
    if parts.has_short_year.any():
        years = np.where(
            parts.has_short_year, _get_max_year() - (_get_max_year() - years) % 100, years
        )
    return _build_dates(years * parts.is_date, months, days)


def _build_dates(years: np.ndarray, months: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Return datetime64[s] midnights, NaT where there is no such day."""
    month = ((years - 1970) * 12 + months - 1).astype("M8[M]")
    dates = month.astype("M8[D]") + (days - 1).astype("m8[D]")
    exists = (dates.astype(month.dtype) == month) & (months >= 1) & (months <= 12) & (years >= 1000)
    return np.where(exists, dates.astype(TIME), _NAT)


def _choose_order(table: Table, column: str, parts: DateParts, notes: list[str]) -> str:
    """Return the only order that fits all dates like 01/02/2024."""
    dayfirst, is_unordered = table.request.get_choice("dayfirst", _BOOLEANS), parts.is_unordered
    if dayfirst is not None:
        return "day first" if dayfirst else "month first"
    orders = list(_ORDERS)[: 3 if parts.has_short_year[is_unordered].all() else 2]
    if parts.is_dotted[is_unordered].all():
        orders = ["day first"]  # No country writes the month first with dots.
    dates = {order: _apply_order(parts, order) for order in orders}
    misfits = {order: (np.isnat(dates[order]) & is_unordered).sum() for order in orders}
    best = min(orders, key=misfits.__getitem__)
    for order in orders:
        if not misfits[order] and (differs := is_unordered & (dates[order] != dates[best])).any():
            day_first, month_first = (
                table.request.format_override(dayfirst=v) for v in ("true", "false")
            )
            raise table.build_cell_error(
                column,
                differs[table.get_arrow_labels(column)[0]],
                f"could be read in more than one order. Write {day_first} if the day comes first, "
                f"or {month_first} if the month does.",
            )
    notes.append(f"Dates in '{column}' were read {best}.")
    return best
