"""Reach and timing: the two parts of bias by rarity.

Reach is the mean of a forecast's own values in a percentile band, less the truth's. The values
above the p quantile add up, per value, to G(p) = E[(x - q)+] + (1 - p) q, which is least at the
quantile q and so barely depends on it. Holding q fixed therefore splits a band's mean into sums by
case, which resample like any other score.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tailcast.compiling import Indices, Rows, SumsOut, Weights, kernel
from tailcast.pairing import Entry
from tailcast.scores.families.rarity import EDGES, bin_labels, rarity
from tailcast.scores.metric import Measure, Metric, Sums
from tailcast.scores.pareto.peaks import largest
from tailcast.scores.stored_names import assign_statistic_names, get_stored_name, store_as
from tailcast.study.analyses.tail_store import TRUTH, Store
from tailcast.study.analysis import Context, Outcome
from tailcast.study.climate.thresholds import Scope
from tailcast.study.estimation.estimates import Estimate, estimate
from tailcast.study.estimation.inference import design
from tailcast.study.ledger import by_run

_BEYOND = 1 - np.array(EDGES) / 100
_WIDTHS = -np.diff(_BEYOND, append=0)
_SKETCH_VALUES = 2**16  # Enough to find a region's quantiles.

_binned = partial(Measure, per="tail", bins=bin_labels)
REACH = _binned("reach", title="Reach", better=0)
REACH_OF_MEAN = _binned("reach_of_mean", title="Reach of the mean", better=None, ensemble_only=True)
TIMING = _binned("timing", title="Timing", better=0)
MEASURES = (REACH, REACH_OF_MEAN, TIMING)


@dataclass(frozen=True)
class _Bands:
    """For each (series, pool of values, band): a band's sum is `rest` for every value, plus
    however far each value gets into the band from its `floor`."""

    floor: np.ndarray
    rest: np.ndarray
    known: np.ndarray  # (pool, band): at least one value lies beyond the band's start.


@dataclass(frozen=True)
class _Tile:
    values: np.ndarray  # (series, place, start)
    area: np.ndarray  # For each place, like `zones`, which are numbered within the tile.
    zones: np.ndarray
    cases: np.ndarray  # For each start.
    present: np.ndarray  # (case, place): how many values there are.


def _bands(pools: np.ndarray) -> _Bands:
    """Of (series, pool, value), where all series lack the same values."""
    top, size = largest(pools.reshape(-1, pools.shape[2]), int(_BEYOND[0] * pools.shape[2]) + 3)
    top[np.isinf(top)] = 0
    whole, part = np.divmod(np.round(size[:, None] * _BEYOND, 9), 1)
    at = whole.astype(int) + top.shape[1] * np.arange(len(top))[:, None]
    edge, below = top.take(at), top.take(at + 1)
    # What would enter the band if a value left it. With the edge itself, a band that holds one or
    # two values would seem to have no variance.
    floor = (edge + part * (below - edge)).astype(np.float32)
    rest = ((part - 1) * edge + (whole + 1) * floor) / np.maximum(size, 1)[:, None]
    shape = *pools.shape[:2], -1
    rest[:, :-1] -= rest[:, 1:].copy()
    return _Bands(floor.reshape(shape), rest.reshape(shape), (whole >= 1).reshape(shape)[TRUTH])


def _regional_bands(context: Context, store: Store, sign: int) -> _Bands:
    """From a sample of each region, in proportion to area. A small region is taken whole."""
    picks, starts = [], store.starts.size
    for zones in context.areas.membership:
        inside = zones[store.places.zones]
        size, area = (
            min(_SKETCH_VALUES, inside.sum() * starts),
            np.cumsum(store.places.weights * inside),
        )
        picks.append(np.searchsorted(area, (np.arange(size) + 0.5) / size * area[-1]))

    def sketch(tile: slice) -> list[np.ndarray]:
        values, found = store.spill.read(tile), []
        for places in picks:
            turn = np.arange(*np.searchsorted(places, [tile.start, tile.stop]))
            found.append(sign * values[turn % starts, places[turn] - tile.start])
        return found

    sketches = zip(*context.each(sketch, store.spill.tiles), strict=True)
    found = [_bands(np.concatenate(parts).T[:, None]) for parts in sketches]
    return _Bands(
        np.hstack([bands.floor for bands in found]),
        np.hstack([bands.rest for bands in found]),
        np.vstack([bands.known for bands in found]),
    )


@kernel
def _add_depths(
    values: Rows,
    floor: Rows,
    known: Rows,
    area: Weights,
    pools: Indices,
    offsets: Indices,
    cases: Indices,
    out: SumsOut,
) -> None:
    """Add how far each (place, start) value gets into each band, to the row offset + case."""
    last = floor.shape[1] - 1
    for place in range(values.shape[0]):
        pool = pools[place]
        if known[pool, 0] > 0:
            lowest = floor[pool, 0]
            for start in range(values.shape[1]):
                value = values[place, start]
                if value > lowest:
                    row = offsets[place] + cases[start]
                    for band in range(last + 1):
                        ceiling = floor[pool, band + 1] if band < last else value
                        depth = (value if value < ceiling else ceiling) - floor[pool, band]
                        weight = area[place] * known[pool, band]
                        out[row, band] += weight * (depth if depth > 0 else 0)


@store_as("band_sums")
def band_sums(context: Context, store: Store, scope: Scope) -> np.ndarray:
    """(case, region, row, band): each series' sums, then the weight and the number of values."""
    membership, number = context.areas.membership, context.ledger.shape[0]
    cases = (store.starts // context.ledger.case_length).astype(np.int32)
    filled = np.unique(cases)
    pooled = scope.layers[0].regions is not None
    regional = _regional_bands(context, store, scope.sign) if pooled else None

    def of_tile(tile: slice) -> np.ndarray:
        values = store.series(tile)
        if scope.sign < 0:
            np.negative(values, out=values)
        zones, local = np.unique(store.places.zones[tile], return_inverse=True)
        present = np.zeros((number, values.shape[1]))
        present[filled] = by_run(~np.isnan(values[TRUTH].T), cases, float)
        own = _Tile(values, store.places.weights[tile], local, cases, present)
        total = np.zeros((len(membership), number, len(values) + 2, len(EDGES)))
        for layer in scope.layers:
            regions = layer.regions or list(range(len(membership)))
            if not (holds := membership[regions][:, zones]).any():
                continue
            if regional:
                owner = np.array(regions)[holds.argmax(axis=0)]
                known = regional.known[owner] & holds.T.any(axis=1, keepdims=True)
                bands = _Bands(regional.floor[:, owner], regional.rest[:, owner], known)
            else:
                bands = _bands(values)
            total[regions] = np.tensordot(holds.astype(float), _by_zone(own, bands, pooled), 1)
        return total

    return np.swapaxes(sum(context.each(of_tile, store.spill.tiles)), 0, 1)


def _by_zone(tile: _Tile, bands: _Bands, pooled: bool) -> np.ndarray:
    """(zone, case, row, band). The pools of the `bands` are the zones, or else the places."""
    zones, cases = tile.zones.max() + 1, len(tile.present)
    count, weight = tile.present, tile.present * tile.area
    pools, homes = np.arange(tile.zones.size), tile.zones
    if pooled:
        pools, homes = tile.zones, np.arange(zones)
        count, weight = (by_place @ np.eye(zones)[pools] for by_place in (count, weight))
    widths = bands.known * _WIDTHS
    every = np.stack([*(bands.rest * bands.known), widths], axis=1)
    sums = np.empty((zones, cases, every.shape[1] + 1, len(EDGES)))
    for zone, own in enumerate(sums):
        inside = homes == zone
        own[:, :-1] = np.tensordot(weight[:, inside], every[inside], 1)
        own[:, -1] = count[:, inside] @ widths[inside]
    known = bands.known.astype(np.float32)
    where = pools.astype(np.int32), (tile.zones * cases).astype(np.int32), tile.cases
    for row, (series, floor) in enumerate(zip(tile.values, bands.floor, strict=True)):
        depths = np.zeros((zones * cases, len(EDGES)))
        _add_depths(series, np.ascontiguousarray(floor), known, tile.area, *where, depths)
        sums[:, :, row] += depths.reshape(zones, cases, -1)
    return sums


def _reach(sums: Sums, name: str = "members") -> np.ndarray:
    return sums[name] / sums["band_weight"]


def _timing(sums: Sums) -> np.ndarray:
    return sums["observed"][..., 0] / sums["observed"][..., 1] - _reach(sums)


def _metric(measure: Measure, score: Callable[[Sums], np.ndarray]) -> Metric:
    return Metric(
        statistic=band_sums,  # type: ignore[arg-type]
        score=score,
        count=lambda sums: np.rint(sums["band_count"]),
        **vars(measure),
    )


# The measures again, as functions of the sums that `reach` adds to the ledger.
OF_BANDS = {
    REACH.name: _metric(REACH, _reach),
    REACH_OF_MEAN.name: _metric(REACH_OF_MEAN, partial(_reach, name="mean")),
    TIMING.name: _metric(TIMING, _timing),
}


def _half_width(context: Context, members: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(region, band): that of the interval of the reach, were the truth one more member.

    A short truth that happens to hold no great storm understates its own variance, just when the
    model seems to overshoot it. The sums of the `members`, (case, region, member, band), show how
    much it could have varied.
    """
    cases, size = len(members), members.shape[2]
    plan = design(cases, cases * context.ledger.case_length, context.study.resamples)
    if size < 2 or len(plan.draws) < 2:
        return np.zeros(weight.shape[1:])
    with np.errstate(invalid="ignore", divide="ignore"):
        total = weight.sum(axis=0)
        apart = (members - members.mean(axis=2, keepdims=True)) / total[:, None]
        apart -= (weight / total)[:, :, None] * apart.sum(axis=0)
    variance = (np.tensordot(np.cov(plan.draws[1:].T), apart, 1) * apart).sum(axis=0).mean(axis=1)
    return plan.factor * np.sqrt(np.maximum(variance, 0) * (size + 1) / (size - 1))


def _widened(found: Estimate, half_widths: dict[str, np.ndarray]) -> Estimate:
    if found.metric.name != REACH.name or found.reference:
        return found
    half = half_widths[found.model][found.regions]
    low, high = (
        np.minimum(found.low, found.value - half),
        np.maximum(found.high, found.value + half),
    )
    return replace(found, low=low, high=high)


def _sums_by_model(sums: np.ndarray, store: Store, scope: Scope) -> Iterator[tuple[str, dict]]:
    """Each sum is (case, region, ...)."""
    gaps = scope.sign * (sums[:, :, :-2] - sums[:, :, [TRUTH]])
    sample = {"band_weight": sums[:, :, -2], "band_count": sums[:, :, -1]}
    sample["count"] = sums[:, :, -1, 0] / _WIDTHS[0]
    for model, series in store.members.items():
        mean = gaps[:, :, store.means.get(model, series[0])]
        yield model, sample | {"members": gaps[:, :, series].mean(axis=2), "mean": mean}


def reach(context: Context, store: Store, scope: Scope) -> Outcome:
    ledger, outcome = context.ledger, Outcome()
    observed = assign_statistic_names(context.study.summed_metrics).get(rarity)
    metrics = [metric for name, metric in OF_BANDS.items() if observed or name != TIMING.name]

    # A ledger of this lead alone, which gets no score over all leads.
    alone = replace(ledger, lead_hours=np.full(1, np.nan), scopes={scope.label: "tail"}, sums={})
    statistic, cases = get_stored_name(band_sums), np.arange(ledger.shape[0])
    every = band_sums(context, store, scope)
    for model, sums in _sums_by_model(every, store, scope):
        if observed:
            by_lead = ledger.select(model, scope.label, observed)["observed"]
            sums["observed"] = by_lead[:, store.lead]
        for name, values in sums.items():
            key = scope.label, statistic, name
            alone.add(model, key, cases, np.array([0]), values[:, None])
            ledger.add(model, key, cases, np.array([store.lead]), values[:, None])
    half_widths = {
        model: _half_width(context, every[:, :, series], every[:, :, -2])
        for model, series in store.members.items()
    }
    outcome.estimates = [
        replace(_widened(found, half_widths), lead_hours=np.full(found.regions.size, store.hours))
        for found in estimate(alone, metrics, context.study.resamples)
    ]
    filled = np.any([(found.count > 0).any(axis=0) for found in outcome.estimates], axis=0)
    if empty := np.array(bin_labels(scope.label))[~np.broadcast_to(filled, len(EDGES))].tolist():
        reason = f"No reach or timing in {', '.join(empty)}: too few starts to reach so far."
        outcome.entries.append(Entry("not available", reason, lead_hours=store.hours))
    return outcome
