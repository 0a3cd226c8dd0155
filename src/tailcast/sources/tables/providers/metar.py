"""Hourly precipitation from METAR reports, which hold running totals and omit dry hours."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tailcast.sources.tables.providers.conversion import DecodedColumn, match_cells
from tailcast.sources.tables.table import Table
from tailcast.wording import counted

_ROUTINE_TYPE = r"(FM-?15|SAO)([-_].*)?"
_SPECIAL_TYPE = r"(FM-?16|SAOSP)([-_].*)?"
_FIRST_CLOSING_MINUTE = 45  # NOAA: the report that closes an hour comes at or after this minute.
# A station that reports precipitation in fewer of its hours shows no working gauge.
_MIN_WET_FRACTION = 0.005


@dataclass(frozen=True, eq=False)
class _Reports:
    """For each row: the indices of its station's hour, month and year, and its report type."""

    hours: np.ndarray
    months: np.ndarray
    years: np.ndarray
    is_routine: np.ndarray
    is_closing: np.ndarray  # A routine report that may end its hour.


def extract_hourly_totals(
    table: Table, times: np.ndarray, column: DecodedColumn
) -> tuple[DecodedColumn, list[str]]:
    """Return `column` with only whole-window totals, and notes on what changed.

    `table` has GHCNh's column names. Reports other than METAR are unchanged.
    """
    name, values = column.source_name, column.values.copy()
    is_special = match_cells(table, f"{name}_Report_Type", _SPECIAL_TYPE)
    has_value = ~np.isnan(values)
    if column.element.window != "1h" or not has_value.any():
        return replace(column, values=np.where(is_special, np.nan, values)), []
    reports = _index_reports(table, times, name)
    is_partial = has_value & (is_special | _find_running_totals(reports, times, values))
    is_dry = _find_dry_hours(table, reports, name, values)
    values[is_partial], values[is_dry] = np.nan, 0
    notes = []
    if partial_count := int(is_partial.sum()):
        notes.append(
            f"Left out {counted(partial_count, 'precipitation value')} from special or "
            "intermediate METAR reports: each is a running total within its hour."
        )
    if dry_count := int(is_dry.sum()):
        notes.append(
            f"Read {counted(dry_count, 'routine METAR report')} without a precipitation group as "
            "0 mm: METAR omits the group in a dry hour."
        )
    return replace(column, values=values), notes


def _index_reports(table: Table, times: np.ndarray, name: str) -> _Reports:
    stations = table.get_labels(table.find("STATION", "Station_ID") or "")[0].astype(np.int64)
    # An hour includes its end: a report at 10:00 is at minute 60 of the hour from 09:00.
    minutes = np.where(np.isnat(times), 0, times.astype(np.int64) - 1) // 60
    hours, keys = pd.factorize(minutes // 60 * (station_count := stations.max() + 1) + stations)
    days, keys = pd.factorize(keys // station_count // 24 * station_count + keys % station_count)
    dates, day_stations = (keys // station_count).astype("M8[D]"), keys % station_count
    months, years = (
        pd.factorize(dates.astype(unit).astype(np.int64) * station_count + day_stations)[0]
        .take(days)
        .take(hours)
        for unit in ("M8[M]", "M8[Y]")
    )
    minute_of_hour = minutes % 60 + 1
    is_routine = match_cells(table, f"{name}_Report_Type", _ROUTINE_TYPE)
    # GHCNh leaves the type blank where the element is absent, so another element supplies it.
    is_untyped = match_cells(table, f"{name}_Report_Type", "")
    if table.find("temperature_Report_Type") and is_untyped.any():
        is_routine |= is_untyped & match_cells(table, "temperature_Report_Type", _ROUTINE_TYPE)
    elif is_untyped.any():
        is_routine |= is_untyped & (_count_in_group(years * 61 + minute_of_hour, is_routine) > 0)
    is_closing = is_routine & (minute_of_hour >= _FIRST_CLOSING_MINUTE)
    # A month with few closing reports has another schedule, such as 10 minutes past the hour.
    has_other_schedule = 10 * _count_in_group(months, is_closing) < _count_in_group(
        months, is_routine
    )
    is_closing |= is_routine & has_other_schedule
    return _Reports(hours, months, years, is_routine, is_closing)


def _count_in_group(groups: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return, for each row, the number of rows of its group where `mask` is true."""
    return np.bincount(groups[mask], minlength=groups.max() + 1).take(groups)


def _find_running_totals(reports: _Reports, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the routine reports other than the closing ones with their hour's largest total."""
    rows = np.flatnonzero(reports.is_closing & ~np.isnan(values))
    # A correction follows the report that it replaces.
    is_replaced = (np.diff(reports.hours[rows]) == 0) & (times[rows[1:]] == times[rows[:-1]])
    rows = np.delete(rows, np.flatnonzero(is_replaced))
    totals = np.full(reports.hours.max() + 1, -np.inf)
    np.maximum.at(totals, reports.hours[rows], values[rows])
    is_partial = reports.is_routine.copy()
    is_partial[rows] = values[rows] < totals[reports.hours[rows]]
    return is_partial


def _find_dry_hours(table: Table, reports: _Reports, name: str, values: np.ndarray) -> np.ndarray:
    """Return the closing reports whose absent precipitation group means 0 mm."""
    is_absent = np.isnan(table.numbers(name)) & match_cells(table, f"{name}_Quality_Code", "")
    if not (is_dry := reports.is_closing & is_absent).any():
        return is_dry
    wet_counts = _count_in_group(reports.years, reports.is_closing & ~np.isnan(values))
    is_dry &= wet_counts >= _MIN_WET_FRACTION * _count_in_group(reports.years, reports.is_closing)
    is_dry &= _count_in_group(reports.hours, ~is_absent) == 0
    # Where NOAA has written the zeros of a month, an absent group is a missing value.
    is_trace = match_cells(table, f"{name}_Measurement_Code", "[T2](-.*)?")
    is_dry &= _count_in_group(reports.months, reports.is_routine & (values == 0) & ~is_trace) == 0
    if remarks := table.find("REM", "remarks"):  # PNO: the gauge is not operating.
        texts = table.columns[remarks].filter(is_dry).cast(pa.string())
        is_dry[is_dry.copy()] = ~pc.match_substring(texts, " PNO").fill_null(False).to_numpy()
    return is_dry
