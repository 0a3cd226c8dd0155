"""Scores of many points at once: are the members right as whole fields, not only point by point?"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from tailcast.compiling import Indices, Rows, RowsOut, SumsOut, Tiles, Values, kernel
from tailcast.scores.families.layout import by_region, layout_of
from tailcast.scores.metric import Metric, mean_of
from tailcast.scores.pair import Maps
from tailcast.scores.stored_names import store_as
from tailcast.weather.space import Space

LAGS = (1, 2, 4, 8)  # In cells along a row or column; elsewhere, ranks among nearest neighbours.
_BATCH = 1024  # Points that stay in cache while every member passes.


@kernel
def _add_distances(products: Tiles, out: SumsOut) -> None:
    """From the products of the members' errors: their distances to the truth and to each other."""
    for case in range(products.shape[0]):
        own, to_truth, between = products[case], 0.0, 0.0
        for one in range(own.shape[0]):
            to_truth += np.sqrt(own[one, one])
            for other in range(one):
                between += np.sqrt(abs(own[one, one] + own[other, other] - 2 * own[one, other]))
        out[case, 0], out[case, 1] = to_truth, between


def energy(
    members: np.ndarray, truth: np.ndarray, weights: np.ndarray, *, fair: bool
) -> np.ndarray:
    """Of (case, member, point), where a distance is the root of a weighted sum of squares.

    The distances come from one matrix product. A point without a truth is left out.
    """
    cases, size, points = members.shape
    scale = np.sqrt(np.where(np.isnan(truth), 0, weights))[:, None]
    products = np.zeros((cases, size, size))
    for first in range(0, points, _BATCH):
        part = np.s_[..., first : first + _BATCH]
        errors = np.multiply(members[part] - truth[:, None][part], scale[part], dtype=float)
        if not scale[part].all():
            np.copyto(errors, 0, where=scale[part] == 0)
        products += errors @ errors.swapaxes(1, 2)
    _add_distances(products, sums := np.zeros((cases, 2)))
    scores = (sums[:, 0] - sums[:, 1] / max(size - fair, 1)) / size
    for case in np.flatnonzero(np.isnan(scores)):
        scores[case] = _energy_with_gaps(members[case] - truth[case], scale[case, 0] ** 2, fair)
    return np.where(scale.any(axis=(1, 2)), scores, np.nan)


def _energy_with_gaps(errors: np.ndarray, weights: np.ndarray, fair: bool) -> float:
    """Each distance is scaled up from the points that both sides have."""
    errors = errors[~np.isnan(errors[:, weights > 0]).all(axis=1)].astype(float)
    present = ~np.isnan(errors)
    errors[~present] = 0
    shared = present * weights @ present.T / weights.sum()
    squares = errors**2 * weights @ present.T
    between = np.sqrt(np.abs(squares + squares.T - 2 * (errors * weights @ errors.T)) / shared)
    np.fill_diagonal(between, np.nan if fair else 0)
    between = between[np.isfinite(between)]
    to_truth = np.sqrt(squares.diagonal() / shared.diagonal())
    return to_truth.sum() / to_truth.size - between.sum() / max(2 * between.size, 1)


@store_as("energies")
def energies(maps: Maps) -> dict[str, np.ndarray]:
    sums = by_region(maps, weight=maps.present * maps.weights, count=maps.present)
    scores = np.zeros_like(sums["weight"])
    for region, points in enumerate(map(np.flatnonzero, maps.regions)):
        members, truth = maps.members.take(points, axis=2), maps.truth[:, points]
        weights = maps.present[:, points] * maps.weights[points]
        scores[:, region] = energy(members, truth, weights, fair=True)
    # That norm is the root of a sum. The root of a mean keeps the variable's units.
    return sums | {"energy": np.where(sums["weight"] > 0, scores * np.sqrt(sums["weight"]), 0)}


@kernel
def _add_roots(members: Rows, truth: Values, runs: Indices, out: RowsOut) -> None:
    """Add up each member's error in sqrt|difference|, its square, and the members that have it.

    `runs` has (start, stop, partner of start), for points whose partners are consecutive too.
    """
    for run in range(0, runs.size, 3):
        start, stop, offset = runs[run], runs[run + 1], runs[run + 2] - runs[run]
        total, squares = out[0, start:stop], out[1, start:stop]
        count, observed = out[2, start:stop], out[3, start:stop]
        here, there = truth[start:stop], truth[start + offset : stop + offset]
        for point in range(observed.size):
            observed[point] = np.sqrt(abs(here[point] - there[point]))
        for member in range(members.shape[0]):
            here = members[member, start:stop]
            there = members[member, start + offset : stop + offset]
            for point in range(observed.size):
                error = np.sqrt(abs(here[point] - there[point])) - observed[point]
                known = error == error
                error = error if known else np.float32(0)
                total[point] += error
                squares[point] += error * error
                count[point] += np.float32(known)


def pair_runs(partners: np.ndarray) -> np.ndarray:
    """For `variogram_terms`, from each point's partner, which is -1 where it has none."""
    offsets = np.where(partners < 0, 0, partners - np.arange(partners.size))
    breaks = np.r_[True, offsets[1:] != offsets[:-1]]
    breaks[::_BATCH] = True
    starts = np.flatnonzero(breaks)
    runs = np.array([starts, np.r_[starts[1:], partners.size], partners[starts]], np.int32)
    return runs.T[offsets[starts] != 0].ravel()


def variogram_terms(
    members: np.ndarray, truth: np.ndarray, runs: np.ndarray, *, fair: bool
) -> np.ndarray:
    """The squared error of the members' mean sqrt|difference| from a point to its partner."""
    out = np.zeros((4, truth.size), members.dtype)
    _add_roots(np.ascontiguousarray(members), np.ascontiguousarray(truth, out.dtype), runs, out)
    total, squares, count, _ = out
    if not fair:
        return np.square(total / count)
    return np.where(count > 1, (total**2 - squares) / (count * (count - 1)), squares / count)


def _partners(space: Space) -> Iterator[np.ndarray]:
    if layout := layout_of(space):
        for lag in LAGS:
            for axis, length in enumerate(layout.points.shape):
                moved = np.roll(layout.points, -lag, axis)
                if not (axis and layout.periodic and 2 * lag < length):
                    moved.swapaxes(0, axis)[-lag:] = -1
                yield moved.ravel()[np.argsort(layout.points, None)]
        return
    from scipy.spatial import KDTree

    placed = np.flatnonzero(np.isfinite(space.lat + space.lon))
    lat, lon = np.radians([space.lat[placed], space.lon[placed]])
    positions = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]).T
    for rank in (lag + 1 for lag in LAGS if lag < placed.size):
        partners = np.full(space.size, -1)
        partners[placed] = placed[KDTree(positions).query(positions, [rank])[1][:, 0]]
        yield partners


@lru_cache(maxsize=1)
def _neighbour_runs(space: Space) -> list[np.ndarray]:
    return [runs for runs in map(pair_runs, _partners(space)) if runs.size]


@store_as("variograms")
def variograms(maps: Maps) -> dict[str, np.ndarray]:
    if not (neighbours := _neighbour_runs(maps.space)):
        return {}
    total, pairs = np.zeros((2, *maps.truth.shape))
    for row, truth in enumerate(np.where(maps.present, maps.truth, np.nan)):
        for runs in neighbours:
            terms = variogram_terms(maps.members[row], truth, runs, fair=True)
            known = ~np.isnan(terms)
            total[row] += np.where(known, terms, 0)
            pairs[row] += known
    return by_region(maps, total=total * maps.weights, weight=pairs * maps.weights, count=pairs > 0)


METRICS = (
    Metric(
        "energy_score",
        energies,
        mean_of("energy"),
        title="Energy score",
        spatial=True,
        default=False,
    ),
    Metric(
        "variogram_score",
        variograms,
        mean_of("total"),
        title="Variogram score",
        spatial=True,
        default=False,
    ),
)
