"""Compute the index of each row among the times, leads, stations and members."""

import math
from dataclasses import dataclass

import numpy as np

from tailcast.sources.source import Role
from tailcast.sources.tables.reshaping import cube
from tailcast.sources.tables.reshaping.members import MemberAxis
from tailcast.sources.tables.schema.stations import RowStations
from tailcast.sources.tables.schema.timing import Timing
from tailcast.sources.tables.table import Table
from tailcast.weather.space import Stations
from tailcast.weather.times import HOUR, parse_duration, time_text
from tailcast.wording import counted

REPORT_TOLERANCE = "15min"  # Routine airport reports come up to 10 minutes before the hour.


@dataclass(frozen=True, eq=False)
class CubeLayout:
    times: np.ndarray
    leads: np.ndarray | None
    stations: Stations
    shape: cube.Shape
    cells: np.ndarray  # Flat indices in `shape`.
    row_indices: (
        np.ndarray | None
    )  # Which of the members' rows fills each; None if all do, in order.


def compute_layout(
    table: Table,
    members: MemberAxis,
    is_filled: np.ndarray,
    row_stations: RowStations,
    timing: Timing,
    role: Role,
    notes: list[str],
) -> CubeLayout | None:
    """Return the layout, or None if no row is left. `is_filled` marks the rows with a value."""
    lead = timing.lead if role == "forecast" else None
    keep = _find_located_rows(table, members.rows, is_filled, row_stations, timing.valid, lead)
    # A blank forecast is a gap that coverage reports. A blank observation adds nothing.
    if role == "truth" or table.reports or table.has_padding:
        keep &= is_filled
    row_indices = None if keep.all() else np.flatnonzero(keep)
    rows = members.rows if row_indices is None else members.rows[row_indices]
    times, station = take_rows(timing.valid, rows), take_rows(row_stations.codes, rows)
    if lead is None and (hourly := _round_reports(table, times, station, notes)):
        near, times = hourly
        row_indices, station = np.flatnonzero(keep)[near], station[near]
    if not times.size:
        return None
    leads, lead_index = None, np.zeros(0, int)
    if lead is not None:
        leads, lead_index = cube.factorize_sorted(lead := take_rows(lead, rows))
        times = times - lead
    times, time_index = cube.factorize_sorted(times)
    stations = row_stations.stations
    if station.size < len(table):
        stations, station = _drop_unused_stations(stations, station)
    shape = (times.size, 1 if leads is None else leads.size, stations.size, members.row_members)
    cube.check_size(shape, station.size, len(members.columns), table.request)
    member = np.zeros(0, int) if members.codes is None else members.codes[keep]
    cells = cube.ravel_indices((time_index, lead_index, station, member), shape)
    return CubeLayout(times, leads, stations, shape, cells, row_indices)


def deduplicate_cells(
    table: Table,
    layout: CubeLayout,
    values: np.ndarray,
    rows: np.ndarray,
    timing: Timing,
    role: Role,
) -> tuple[np.ndarray | None, np.ndarray]:
    """Return the distinct sorted cells, or None for all, and `values` as (cell, column)."""
    cells, row_indices = layout.cells, layout.row_indices
    values = values if row_indices is None else values.take(row_indices, axis=1)
    if (cells[1:] < cells[:-1]).any():
        if (dense := _scatter_cells(layout, values, role)) is not None:
            return None, dense.T
        cells, order = cube.sort_cells(cells)
        row_indices, values = (
            order if row_indices is None else row_indices[order],
            values.take(order, axis=1),
        )
    repeats = cells[1:] == cells[:-1]
    if not repeats.any():
        return cells, values.T
    invalid = repeats & (values[0, 1:] != values[0, :-1]) if role == "truth" else repeats
    if invalid.any():
        index = int(np.argmax(invalid))
        first, second = (rows if row_indices is None else rows[row_indices])[index : index + 2]
        both = f"{table.where(first)} and {table.where(second)}"
        when = time_text(timing.valid[first])
        cause = (
            f"{both} give different observations ({values[0, index]:g} and "
            f"{values[0, index + 1]:g}) "
            f"for {when} at one station. Correct one"
            if role == "truth"
            else f"{both} are duplicates: the same forecast for {when}. Remove one"
        )
        if _is_near_clock_change(timing.valid[first]):
            cause = (
                f"{both} are both for {when}, when clocks may have gone back. Give the zone, as in "
                f"{table.request.format_override(timezone='Europe/Berlin')}. "
                "If it is UTC, remove one"
            )
        raise table.request.build_error(
            f"{cause}, or name the column that tells them apart, as in "
            f"{table.request.format_override(station='COLUMN')} "
            "(or lead=, member=, model=, time=DATE+HOUR)."
        )
    first_rows = np.flatnonzero(np.append(True, ~repeats))
    return cells[first_rows], values.take(first_rows, axis=1).T


def _scatter_cells(layout: CubeLayout, values: np.ndarray, role: Role) -> np.ndarray | None:
    """Return the dense (column, cell) cube, to save a sort; None if sparse or if rows conflict."""
    cells, size = layout.cells, math.prod(layout.shape)
    if size > 2 * cells.size:
        return None
    dense = np.full((len(values), size), np.nan)
    for column, column_values in zip(dense, values, strict=True):
        column[cells] = column_values
    if role == "truth":
        agree = all(
            (dense[0, cells[b]] == values[0, b]).all() for b in cube.split_blocks(cells.size)
        )
    else:
        taken = np.zeros(size, bool)
        taken[cells] = True
        agree = np.count_nonzero(taken) == cells.size
    return dense if agree else None


def take_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `values` at the increasing, distinct `rows`, without a copy if those are all."""
    return values if rows.size == values.size else values[rows]


def _find_located_rows(
    table: Table,
    rows: np.ndarray,
    is_filled: np.ndarray,
    row_stations: RowStations,
    valid: np.ndarray,
    lead: np.ndarray | None,
) -> np.ndarray:
    """Mark the rows that have a time and a station. Any other row must hold no value."""
    # NaT is the lowest integer, so one pass over each array clears most tables.
    is_complete = (
        row_stations.codes.min() >= 0 and valid.view(np.int64).min() > np.iinfo(np.int64).min
    )
    if is_complete and (lead is None or lead.view(np.int64).min() >= 0):
        return np.ones(rows.size, bool)
    causes = {"has values but no time": np.isnat(valid), "names no station": row_stations.codes < 0}
    if lead is not None:
        causes["has a forecast but no lead"] = np.isnat(lead)
        causes["is valid before its forecast starts"] = lead < np.timedelta64(0, "s")
    is_located = np.ones(rows.size, bool)
    for cause, invalid in causes.items():
        is_located &= ~take_rows(invalid, rows)
        if (lost := is_filled & ~is_located).any():
            where = table.where(rows[np.argmax(lost)])
            raise table.request.build_error(f"{where} {cause}. Correct or remove that row.")
    return is_located


def _drop_unused_stations(stations: Stations, codes: np.ndarray) -> tuple[Stations, np.ndarray]:
    used = np.bincount(codes, minlength=stations.size) > 0
    if used.all():
        return stations, codes
    return stations.take(np.flatnonzero(used)), (np.cumsum(used) - 1)[codes]


def _is_near_clock_change(time: np.datetime64) -> bool:
    moment = time.astype("datetime64[s]").item()
    return moment.weekday() == 6 and moment.month in (4, 10, 11) and 1 <= moment.hour <= 3


def _round_reports(
    table: Table, times: np.ndarray, stations: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Mark the reports that are their station's nearest to an hour, and return those hours.

    Return None for a table that does not hold reports and states no tolerance.
    """
    tolerance = table.request.overrides.get(
        "tolerance", REPORT_TOLERANCE if table.reports else None
    )
    if tolerance is None:
        return None
    hours = (times + HOUR // 2).astype("datetime64[h]").astype(times.dtype)
    distance = np.abs(times - hours)
    near = np.flatnonzero(distance <= parse_duration(tolerance))
    # Between equals, the earlier report, and then the later line: a correction follows its report.
    near = near[np.lexsort((-near, times[near], distance[near], hours[near], stations[near]))]
    first = np.ones(near.size, bool)
    first[1:] = (hours[near[1:]] != hours[near[:-1]]) | (np.diff(stations[near]) != 0)
    keep = np.zeros(times.size, bool)
    keep[near[first]] = True
    kept_count, moved_count = int(first.sum()), int((times != hours)[keep].sum())
    if moved_count or kept_count < times.size:
        notes.append(
            f"Each hour takes its nearest report within {tolerance}: "
            f"kept {counted(kept_count, 'report')} "
            f"({moved_count:,} off the hour), and left out {near.size - kept_count:,} repeated and "
            f"{times.size - near.size:,} further from the hour."
        )
    return keep, hours[keep]
