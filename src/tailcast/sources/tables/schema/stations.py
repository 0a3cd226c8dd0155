"""Read the station of each row, and the position of each station."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from tailcast.sources.tables import numerals
from tailcast.sources.tables.schema.keys import Keys, find_keys
from tailcast.sources.tables.table import Table
from tailcast.weather.space import Stations
from tailcast.wording import counted, listing

_MAX_DRIFT = 0.1  # Degrees that a station may be resurveyed or moved by.
_BLOCK_ROWS = 2**17  # Rows.


@dataclass(frozen=True, eq=False)
class RowStations:
    codes: np.ndarray  # Each row's station, or -1 where it has none.
    stations: Stations
    notes: tuple[str, ...] = ()


def build_unnamed_station() -> Stations:
    """Return the single station of a table that names none."""
    return Stations(np.array([""]), np.full(1, np.nan), np.full(1, np.nan))


def read_stations(table: Table, keys: Keys) -> RowStations:
    """Return the stations, from a column of ids or else from the positions."""
    if "station" in keys:
        codes, ids = read_station_ids(table, keys)
    elif keys.keys() >= {"lat", "lon"}:
        lat, lon = _read_positions(table, keys)
        codes, points = pd.factorize(np.round(lat, 4) + 1j * np.round((lon + 180) % 360 - 180, 4))
        ids = np.array([f"{point.real + 0:.7g},{point.imag + 0:.7g}" for point in points] + [""])
    else:
        return RowStations(np.zeros(len(table), int), build_unnamed_station())
    if max(map(len, ids)) > 200:
        raise table.request.build_error("a station's id is over 200 characters long. Shorten it.")
    order = np.argsort(ids := ids.astype(str))
    order = order[ids[order] != ""] if (ids != "").any() else order
    ranks = np.full(ids.size, -1)
    ranks[order] = np.arange(order.size)
    codes = codes if (ranks == np.arange(ids.size)).all() else ranks.take(codes)
    return _describe_stations(table, keys, codes, ids[order])


def read_station_ids(table: Table, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
    """Return (codes, ids). Ids that differ only in case are merged, unless their rows conflict."""
    return table.get_names(keys["station"], match_case=has_case_sensitive_ids(table, keys))


def has_case_sensitive_ids(table: Table, keys: Keys) -> bool:
    """Return whether two spellings of one id differ in position, or in a value at one time."""
    merged_codes, merged_ids = table.get_names(keys["station"])
    if merged_ids.size == table.get_labels(keys["station"])[1].size:
        return False
    exact_codes = table.get_names(keys["station"], match_case=True)[0]
    if keys.keys() >= {"lat", "lon"}:
        lat, lon = _read_positions(table, keys)
        rows = pd.DataFrame({"lat": lat, "lon": lon, "id": merged_codes})[(lat != 0) | (lon != 0)]
        positions = rows.groupby(exact_codes[rows.index]).last()
        offsets = positions[["lat", "lon"]] - positions.groupby("id").transform("last")
        if (abs((offsets + 180) % 360 - 180) > _MAX_DRIFT).any(axis=None):
            return True
    key_columns = find_keys(table)
    axes = {keys[role] for role in keys.keys() - {"station", "name", "lat", "lon", "elevation"}}
    axes = axes.union(*key_columns.time_columns.values()) - {keys["station"]}
    groups = [merged_codes, *(table.get_arrow_labels(column)[0] for column in axes)]
    is_shared = pd.Series(exact_codes).groupby(groups).transform("nunique").to_numpy() > 1
    if not is_shared.any():
        return False
    shared, groups = table.filter_rows(is_shared), [group[is_shared] for group in groups]
    for column in table.columns:
        if column not in key_columns.reserved and shared.is_numeric(column):
            codes, labels = shared.get_arrow_labels(column)
            cells = pd.Series(codes).mask(numerals.find_blanks(labels)[codes])
            if cells.groupby(groups).nunique().max() > 1:
                return True
    return False


def read_degrees(table: Table, column: str) -> np.ndarray:
    """Return a coordinate in degrees north or east, whichever its header declares."""
    return orient_degrees(table, column, table.numbers(column))


def orient_degrees(table: Table, column: str, values: np.ndarray) -> np.ndarray:
    """Convert `values` from the units in the header of `column` to degrees north or east."""
    annotation = table.units.get(column, "").lower()
    if (
        re.search(r"(?<![a-z])(deg(rees?)?)?(w|s|west|south)$", annotation)
        and "/" not in annotation
    ):
        return -values if (values > 0).any() else values  # Some write -75 under "degrees west".
    return np.degrees(values) if annotation.startswith("rad") else values


def _read_positions(table: Table, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
    lat, lon = read_degrees(table, keys["lat"]), read_degrees(table, keys["lon"])
    if (low := lat <= -99).any():
        lat[low & (lon <= -99) & np.isin(np.trunc(lat), (-99, -999, -9999))] = np.nan
        lon[np.isnan(lat)] = np.nan
    for role, values, limit in (("lat", lat, 90), ("lon", lon, 360)):
        if (invalid := (values > limit) | (values < -limit)).any():
            complaint = f"is beyond {limit} degrees, so it is no position. Correct that row."
            raise table.build_cell_error(keys[role], invalid, complaint)
    return lat, lon


def _describe_stations(table: Table, keys: Keys, codes: np.ndarray, ids: np.ndarray) -> RowStations:
    roles = [role for role in ("lat", "lon") if keys.keys() >= {"lat", "lon"}]
    roles += ["elevation"] * ("elevation" in keys and table.is_numeric(keys["elevation"]))
    roles += ["name"] * ("name" in keys)
    all_codes, (table, codes) = (
        codes,
        _drop_repeated_rows(table, [keys[r] for r in roles], codes, ids.size),
    )
    notes: list[str] = []
    elevation = names = None
    north = east = np.full(ids.size, np.nan)
    if "lat" in roles:
        lat, lon = _read_positions(table, keys)
        north, east = _resolve_positions(codes, ids, lat, lon, "station" in keys, notes)
    if "elevation" in roles:
        heights = table.numbers(keys["elevation"])
        last = _find_last_rows(codes, ids.size, (heights > -999) & (heights < 9999))
        in_feet = table.units.get(keys["elevation"], "").lower() in ("ft", "feet")
        elevation = np.where(last < 0, np.nan, heights[last]) * (0.3048 if in_feet else 1)
    if "name" in roles:
        name_codes, labels = table.get_labels(keys["name"])
        last = _find_last_rows(codes, ids.size, (labels != "")[name_codes])
        names = np.where(last < 0, "", labels[name_codes[last]])
    return RowStations(all_codes, Stations(ids, north, east, elevation, names), tuple(notes))


def _drop_repeated_rows(
    table: Table, columns: list[str], codes: np.ndarray, stations: int
) -> tuple[Table, np.ndarray]:
    """Return `columns` and `codes` without most rows that a later row of their station repeats."""
    last, is_kept = np.zeros(stations + 1, np.intp), np.zeros(codes.size, bool)
    for start in range(0, codes.size if columns else 0, _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        rows = np.arange(codes[block].size)
        last[codes[block]] = rows
        later = last.take(codes[block])
        is_kept[block] = later == rows
        for name in columns:
            if pa.types.is_floating((column := table.columns[name]).type):
                values = column[block].to_numpy()
            else:
                values = table.get_arrow_labels(name)[0][block]
            is_kept[block] |= values != values.take(later)
    projected = replace(table, columns={name: table.columns[name] for name in columns})
    return projected.filter_rows(is_kept), codes[is_kept]


def _find_last_rows(codes: np.ndarray, stations: int, is_known: np.ndarray) -> np.ndarray:
    """Return each station's last row where `is_known`, or -1."""
    last = np.full(stations + 1, -1)  # The extra one takes the rows without a station.
    rows = np.flatnonzero(is_known)
    np.maximum.at(last, codes[rows], rows)
    return last[:-1]


def _resolve_positions(
    codes: np.ndarray,
    ids: np.ndarray,
    lat: np.ndarray,
    lon: np.ndarray,
    has_ids: bool,
    notes: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    """Return one position per station; NaN for one that moves."""
    at_zero = (lat == 0) & (lon == 0) & has_ids
    is_known = ~np.isnan(lat + lon) & ~at_zero & (codes >= 0)
    last = _find_last_rows(codes, ids.size, is_known)
    north, east = (np.where(last < 0, np.nan, values[last]) for values in (lat, lon))
    if unlocated := int((last[np.unique(codes[at_zero])] < 0).sum()):
        notes.append(f"Took the position 0,0 of {counted(unlocated, 'station')} as unknown.")
    lon_difference = (lon - east[codes] + 180) % 360 - 180
    is_far = np.maximum(np.abs(lat - north[codes]), np.abs(lon_difference)) > _MAX_DRIFT
    if (moving := np.unique(codes[is_known & is_far])).size:
        north[moving] = east[moving] = np.nan
        notes.append(f"These stations move, so they match by id only: {listing(ids[moving], 5)}.")
    return north, east
