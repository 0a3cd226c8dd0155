"""Convert local times to UTC, without guessing the zone or the hour that repeats in autumn."""

import re
from collections.abc import Sequence
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from tailcast.sources.tables.datetimes.zone_names import format_offset, resolve_zone
from tailcast.sources.tables.headers import KEYS, parse_header
from tailcast.sources.tables.table import Table, normalize_name
from tailcast.weather.times import HOUR, TIME

Labels = tuple[np.ndarray, np.ndarray]  # Each row's index into the labels, and the labels.


def find_zone_column(table: Table) -> str | None:
    """Return the column that holds each row's time zone or UTC offset, if any."""
    if not (column := table.find(*KEYS["timezone"])) and (column := table.find("zone")):
        labels = table.get_labels(column)[1]  # Usually a market zone, such as WEST or DK1.
        return column if all(re.match(r"(?i)utc|gmt|ces?t$", label) for label in labels) else None
    if not column or table.is_empty(column):
        return None
    is_ambiguous = normalize_name(column) == "tz" and table.is_numeric(column)
    return None if is_ambiguous and not _has_offsets(table, column) else column


def _has_offsets(table: Table, column: str) -> bool:
    """Return whether `column` holds UTC offsets, which vary by at most an hour at one station."""
    values = pd.Series(table.numbers(column))
    if values.abs().max() > 14:  # Such as +0530.
        values = np.trunc(values / 100) + np.fmod(values, 100) / 60
    station = table.find(*KEYS["station"], *KEYS["lat"])
    groups = values.groupby(table.get_labels(station)[0] if station else np.zeros(len(table)))
    return not ((values % 0.25 > 0).any() or (groups.max() - groups.min() > 1).any())


def find_region(table: Table, columns: Sequence[str]) -> tzinfo | None:
    """Return the regional zone that a header, the override or a remark names for `columns`."""
    names = [parse_header(column, table.units.get(column, "")).zone for column in columns]
    names += [table.request.overrides.get("timezone"), table.remarks.zone]
    zones = (resolve_zone(name) for name in names if name)
    zone = next((own[0] for own in zones if len(own) == 1), None)
    return zone if isinstance(zone, ZoneInfo) else None


def convert_to_utc(
    table: Table,
    columns: Sequence[str],
    times: np.ndarray,
    is_zoned: np.ndarray,
    notes: list[str],
    cell_zones: Labels | None = None,
) -> np.ndarray:
    """Return `times` in UTC.

    Args:
        table: Its override `timezone` applies unless a cell or a header identifies the zone.
        columns: The columns that `times` were parsed from.
        times: Local times, except where `is_zoned`.
        is_zoned: Marks the rows that are in UTC already.
        notes: Receives a note for each zone that is applied.
        cell_zones: The zone names that followed the times in their cells.
    """
    if not (is_naive := ~is_zoned & ~np.isnat(times)).any():
        return times
    override = table.request.overrides.get("timezone")
    if override and not resolve_zone(override):
        raise table.request.build_error(
            f"timezone={override} is not a time zone. "
            "Use a name such as Europe/Berlin, or an offset such as +01:00."
        )
    in_headers = (parse_header(column, table.units.get(column, "")).zone for column in columns)
    default = next(filter(None, in_headers), "")
    if not cell_zones and not override and len(resolve_zone(default)) != 1:
        cell_zones = _read_zone_column(table)
    is_unspecific = not default or re.match("(?i)lo[ck]al|lst$", default)
    if is_unspecific and not override and table.remarks.zone and _has_clock(table, columns, times):
        default = table.remarks.zone
    if not (cell_zones or default or override or is_zoned.any()):
        return times
    codes, labels = cell_zones or (np.zeros(len(table), np.int8), np.array([""]))
    result = times.copy()
    for index, label in enumerate(labels):
        if not (rows := is_naive & (codes == index)).any():
            continue
        # Where cells alternate between EST and EDT, each abbreviation is a fixed offset.
        zones = resolve_zone(name := label or default)[: 1 if label and len(labels) > 1 else 2]
        if override and len(zones) != 1:
            zones = resolve_zone(name := override)
        if zones == [UTC]:
            continue
        if not (zone := _choose_zone(table, columns, times, rows, zones)):
            cause = f" ('{name}' does not identify one)" if name else ""
            remedy = table.request.format_override(timezone=_suggest_zone(zones))
            raise table.build_cell_error(
                columns[0], rows, f"needs its time zone{cause}, as in {remedy}"
            )
        result[rows] = _localize(times[rows], zone)
        if (lost := rows & np.isnat(result)).any() and (
            lost := lost & _find_filled_rows(table, columns)
        ).any():
            complaint = f"is skipped or repeated when clocks change in {zone}. Give times in UTC."
            raise table.build_cell_error(columns[0], lost, complaint)
        notes.append(f"Times in '{columns[0]}' were converted to UTC from {zone}.")
    return result


def _has_clock(table: Table, columns: Sequence[str], times: np.ndarray) -> bool:
    """Return False for plain dates, which label their days in any zone."""
    has_clock_text = len(columns) not in (1, 3) or ":" in str(table.columns[columns[0]][0])
    return has_clock_text or bool((times - times.astype("M8[D]") > 0 * HOUR).any())


def _read_zone_column(table: Table) -> Labels | None:
    if not (column := find_zone_column(table)):
        return None
    if not table.is_numeric(column):
        return table.get_labels(column)
    codes, values = table.get_numeric_labels(column)
    name = normalize_name(column + table.units.get(column, ""))
    if "offset" not in name and np.nanmax(np.abs(values)) > 14:
        return table.get_labels(column)  # Such as +0100.
    minutes = values * (1 / 60 if re.search("sec|offsets$", name) else 1 if "min" in name else 60)
    return codes, np.array(["" if np.isnan(own) else format_offset(own) for own in minutes])


def _suggest_zone(zones: list[tzinfo]) -> str:
    return (
        f"{zones[1]} (with summer time) or timezone={zones[0]}"
        if zones
        else "Europe/Berlin or timezone=UTC"
    )


def _choose_zone(
    table: Table, columns: Sequence[str], times: np.ndarray, rows: np.ndarray, zones: list[tzinfo]
) -> tzinfo | None:
    """Return the only zone, or the one of two that the clock changes in `times` confirm."""
    if len(zones) < 2:
        return zones[0] if zones else None
    local = times[rows & _find_filled_rows(table, columns)]
    fixed, seasonal = (_localize(local, zone) for zone in zones)
    if (fixed == seasonal).all():
        return zones[0]
    fixed, seasonal = np.unique(fixed), np.unique(seasonal)
    if np.isnat(seasonal).any():  # A value in a skipped hour, or a repeated hour only once.
        return zones[0] if fixed.size == local.size or np.unique(np.diff(fixed)).size == 1 else None
    has_fewer_gaps = np.unique(np.diff(seasonal)).size < np.unique(np.diff(fixed)).size
    return zones[1] if seasonal.size > fixed.size or has_fewer_gaps else None


def _find_filled_rows(table: Table, time_columns: Sequence[str]) -> np.ndarray:
    """Mark the rows that hold a number. Markets keep a blank row for the hour that spring skips."""
    others = [name for name in table.columns if name not in time_columns]
    names = [name for name in others if pa.types.is_floating(table.columns[name].type)]
    names = names or [
        name for name in others if table.is_numeric(name) and not table.is_empty(name)
    ]
    filled = [~np.isnan(table.numbers(name)) for name in names]
    return np.any(filled, axis=0) if filled else np.ones(len(table), bool)


def _localize(times: np.ndarray, zone: tzinfo) -> np.ndarray:
    """Return UTC times; NaT in a skipped hour, and in a repeated one unless in sequence."""
    if times.size > 2 and (times[1:] < times[:-1]).mean() > 0.5:  # The newest row is first.
        return _localize(times[::-1], zone)[::-1]
    local = pd.DatetimeIndex(times)
    summer, winter = (
        local.tz_localize(zone, ambiguous=np.full(times.size, is_summer), nonexistent="NaT")
        .tz_convert(None)
        .to_numpy(TIME)
        for is_summer in (True, False)
    )
    is_repeated = (summer != winter) & ~np.isnat(summer)
    result = np.where(is_repeated, np.datetime64("NaT", "s"), summer)
    edges = np.flatnonzero(np.diff(is_repeated, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2):
        # In one series, the clock steps back exactly once. Interleaved stations repeat it often.
        first = max(start - 2, 0)
        back = first + 1 + np.flatnonzero(np.diff(times[first : stop + 2]).astype(np.int64) <= 0)
        if back.size == 1 and start < back[0] < stop and (first < start or stop < times.size):
            result[start:stop] = np.append(summer[start : back[0]], winter[back[0] : stop])
    return result
