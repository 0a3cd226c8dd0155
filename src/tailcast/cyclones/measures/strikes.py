"""Strike probability: the share of members whose centre passes within 120 km of a point."""

import math

import numpy as np
import pandas as pd

from tailcast.compiling import cached
from tailcast.cyclones.geometry import EARTH_KM, wrapped
from tailcast.cyclones.ledger import Sums, add_up
from tailcast.cyclones.sample import Sample

STRIKE_KM = 120
STEP = 0.5  # Degrees between the points.
_REACH = math.degrees(STRIKE_KM / EARTH_KM)
_CELL_KM2 = (math.radians(STEP) * EARTH_KM) ** 2  # At the equator.
_POLAR = 80  # No point lies beyond this latitude.
_BINS = 10


def strike_probability(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The lat, lon and probability of each point struck by (lead, member) positions."""
    rows, columns, counts, _ = _count(lat, lon, lat[:, :0], lon[:, :0])
    row, column = np.nonzero(counts)
    probability = counts[row, column] / (~np.isnan(lat)).any(axis=0).sum()
    return np.array([rows[row], wrapped(columns[column]), probability])


def score_strikes(sample: Sample, errors: dict[str, np.ndarray]) -> tuple[list[Sums], pd.DataFrame]:
    """The sums and the reliability table, over the leads at which tracks are scored."""
    statistics, tables = {}, []
    for name, error in errors.items():
        arrays = [sample.models[name].values[key][:, 1:] for key in ("lat", "lon")]
        arrays += [sample.truth[key][:, 1:, None] for key in ("lat", "lon")]
        # By case, members striking and outcome.
        areas = np.zeros((len(error), arrays[0].shape[2] + 1, 2))
        scored = ~np.isnan(error)
        for case in np.flatnonzero(scored.any(axis=1)):
            rows, _, counts, struck = _count(*(array[case, scored[case]] for array in arrays))
            _tally(counts, struck, np.cos(np.radians(rows)) * _CELL_KM2, areas[case])
        size = (~np.isnan(arrays[0]) & scored[..., None]).any(axis=1).sum(axis=1)[:, None]
        chance = np.arange(areas.shape[1]) / np.where(size > 0, size, np.nan)
        unfair = chance * (1 - chance) / np.maximum(size - 1, 1)
        brier = (chance[..., None] - [0, 1]) ** 2 - unfair[..., None]
        statistics[name] = {
            "strike_error": (brier * areas).sum(axis=(1, 2))[:, None],
            "struck_area": areas[..., 1].sum(axis=1)[:, None],
        }
        tables.append(_reliability(name, chance, areas))
    sums = add_up(sample, statistics, "track", "km", pooled=True, by_lead=False)
    return sums, pd.concat(tables, ignore_index=True)


def _reliability(model: str, chance: np.ndarray, areas: np.ndarray) -> pd.DataFrame:
    area = areas.sum(axis=2)
    used = (area > 0) & (chance > 0)
    cells = {
        "forecast": (chance * area)[used],
        "observed": areas[..., 1][used],
        "area_km2": area[used],
    }
    sums = pd.DataFrame(cells).groupby(np.ceil(chance[used] * _BINS - 1e-9) / _BINS).sum()
    sums[["forecast", "observed"]] = sums[["forecast", "observed"]].div(sums.area_km2, axis=0)
    return sums.reset_index(names="up_to").assign(model=model)[["model", "up_to", *cells]]


def _count(
    lat: np.ndarray, lon: np.ndarray, true_lat: np.ndarray, true_lon: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A grid around the tracks: its rows, its columns, and the strikes of each set of tracks."""
    north, east = np.hstack([lat, true_lat]).T.copy(), np.hstack([lon, true_lon]).T.copy()
    middle = east.ravel()[np.isnan(east).argmin()]
    east = (east - middle + 180) % 360 + middle - 180
    south_edge = max(np.fmin.reduce(north, None) - _REACH, -_POLAR)
    north_edge = min(np.fmax.reduce(north, None) + _REACH, _POLAR)
    margin = _REACH / math.cos(math.radians(min(max(-south_edge, north_edge), _POLAR)))
    rows = np.arange(math.floor(south_edge / STEP), math.ceil(north_edge / STEP) + 1) * STEP
    west_edge, east_edge = np.fmin.reduce(east, None) - margin, np.fmax.reduce(east, None) + margin
    columns = np.arange(math.floor(west_edge / STEP), math.ceil(east_edge / STEP) + 1) * STEP
    counts, struck = np.zeros((2, rows.size, columns.size), np.int32)
    members = lat.shape[1]
    if rows.size:
        _paint(north[:members], east[:members], rows, columns, counts)
        _paint(north[members:], east[members:], rows, columns, struck)
    return rows, columns, counts, struck


@cached
def _paint(
    lat: np.ndarray, lon: np.ndarray, rows: np.ndarray, columns: np.ndarray, counts: np.ndarray
) -> None:
    """Count each (track, lead) line once at every point near it, taking the Earth as flat there."""
    painted = np.full(counts.shape, -1, np.int32)
    shrink = np.cos(np.radians(rows))
    for track in range(lat.shape[0]):
        for lead in range(lat.shape[1]):
            if np.isnan(lat[track, lead]):
                continue
            end = lead + (lead + 1 < lat.shape[1] and not np.isnan(lat[track, lead + 1]))
            y0, x0 = lat[track, lead], lon[track, lead]
            dy, turn = lat[track, end] - y0, lon[track, end] - x0
            first = math.ceil((y0 + min(dy, 0) - _REACH - rows[0]) / STEP)
            last = math.floor((y0 + max(dy, 0) + _REACH - rows[0]) / STEP)
            for row in range(max(first, 0), min(last + 1, rows.size)):
                y, dx, margin = rows[row] - y0, turn * shrink[row], _REACH / shrink[row]
                inverse = 1 / max(dx * dx + dy * dy, 1e-12)
                left = math.ceil((x0 + min(turn, 0) - margin - columns[0]) / STEP)
                right = math.floor((x0 + max(turn, 0) + margin - columns[0]) / STEP)
                for column in range(max(left, 0), min(right + 1, columns.size)):
                    if painted[row, column] == track:
                        continue
                    x = (columns[column] - x0) * shrink[row]
                    along = min(max((x * dx + y * dy) * inverse, 0.0), 1.0)
                    if (x - along * dx) ** 2 + (y - along * dy) ** 2 <= _REACH**2:
                        painted[row, column] = track
                        counts[row, column] += 1


@cached
def _tally(counts: np.ndarray, struck: np.ndarray, area: np.ndarray, table: np.ndarray) -> None:
    for row, column in np.ndindex(counts.shape):
        table[counts[row, column], struck[row, column]] += area[row]
