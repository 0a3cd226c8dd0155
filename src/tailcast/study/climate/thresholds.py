"""Turn events and rarity bins into numbers at each point, in an earlier pass over the truth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np

from tailcast.errors import InputError
from tailcast.scores.ensemble import read_only
from tailcast.scores.families.rarity import EDGES
from tailcast.scores.metric import Per
from tailcast.scores.pair import Bands, Threshold
from tailcast.study.climate.climatology import Monthly, monthly_extremes
from tailcast.study.climate.percentiles import (
    Percentiles,
    counts,
    local_percentiles,
    pooled_percentiles,
)
from tailcast.study.climate.rounding import between_readings
from tailcast.study.climate.series import Series
from tailcast.study.plan.areas import Areas
from tailcast.weather.events import Event, parse_event
from tailcast.weather.units import conversion
from tailcast.weather.variables import Tail

# With fewer values beyond a threshold that the sample itself sets, even a perfect ensemble's
# occurrence ratio is more than 5% off.
ENOUGH_BEYOND = 20
TAIL_RATE = 1 - EDGES[0] / 100  # The share of values in the rarity bins.
KEPT_LIMITS = 2  # Laid out for slabs of so many shapes: the usual one, and a block's last.
_DEFAULT_PERCENTILES = (95, 99)


@dataclass(frozen=True, eq=False)
class Layer:
    """Limits that hold for some regions. Overlapping regions' own percentiles need a layer each."""

    # (row, point), or a function like `at` if they change with time. An event has one row; a
    # tail has its edges, then their inner and outer neighbours.
    limits: np.ndarray | Callable[[np.ndarray, slice], np.ndarray]
    regions: list[int] | None = None  # None means all.

    def at(self, valid: np.ndarray, points: slice) -> np.ndarray:
        """(row, time and point), at each of the `valid` times in turn."""
        if callable(self.limits):
            return self.limits(valid, points)
        if valid.size == 1:
            return self.limits[:, points]
        return self._repeated(valid.size, points.start, points.stop)

    @cached_property
    def _repeated(self) -> Callable[[int, int, int], np.ndarray]:
        limits = cast(np.ndarray, self.limits)
        return lru_cache(KEPT_LIMITS)(lambda n, first, stop: np.tile(limits[:, first:stop], n))

    def __reduce__(self) -> tuple:
        return Layer, (self.limits, self.regions)  # A cluster's workers get it without the cache.


@dataclass(frozen=True, eq=False)
class Scope:
    """An event, one tail's rarity bins, or a climatology."""

    per: Per
    label: str  # Empty for a climatology.
    sign: int
    layers: tuple[Layer, ...]
    record: bool = False
    of_readings: bool = False  # Members are to be rounded as the truth is.
    biased: bool = False  # The scored sample set the threshold, with too few values beyond it.

    def argument(self, limits: np.ndarray) -> Threshold | Bands | np.ndarray:
        """What a statistic is given, from a layer's limits."""
        limits = read_only(limits)
        if self.per == "event":
            return Threshold(limits[0], self.sign, limits[1] if self.record else None)
        if self.per == "tail":
            return Bands(limits, self.sign)
        return limits


def fixed_scope(event: Event, units: str | None, size: int, dtype: np.dtype) -> Scope:
    """Raises InputError if the event's units do not suit the variable's."""
    value = event.value
    if event.units:
        if units is None:
            raise InputError("the truth states no units; add them to its path, as in #units=degC")
        value = float(f"{conversion(event.units, units)(np.array(value)):.12g}")
    return Scope("event", event.label, event.sign, (Layer(np.full((1, size), value, dtype)),))


class Climate:
    """The thresholds that one series gives, each kind worked out once."""

    def __init__(
        self,
        series: Series,
        areas: Areas,
        events: Sequence[Event],
        *,
        in_sample: bool,
        steps: np.ndarray | None = None,
    ) -> None:
        self._series, self._areas = series, areas
        self.in_sample = in_sample  # The series is the scored truth, not a history.
        self._steps = steps  # See `rounding`.
        usual = np.array([*EDGES, *_DEFAULT_PERCENTILES])
        asked = [event.value for event in events if event.kind in ("local", "regional")]
        self._percents = np.unique(np.concatenate([usual, 100 - usual, asked]))

    def default_events(self, tails: Sequence[Tail]) -> tuple[list[Event], list[str]]:
        """Each point's own percentiles where the series is long enough, else the region's."""
        events, notes = [], []
        for tail in tails:
            for percent in _DEFAULT_PERCENTILES:
                sign, name = (">", f"p{percent}") if tail == "upper" else ("<", f"p{100 - percent}")
                rate = (100 - percent) / 100
                if self.supports_local(rate):
                    events.append(parse_event(sign + name))
                elif self.supports_pooled(rate):
                    events.append(parse_event(f"{sign}regional-{name}"))
                else:
                    notes.append(f"{sign}{name}")
        return events, notes

    def supports_local(self, rate: float) -> bool:
        """Whether nearly all values come from points with enough beyond such a percentile."""
        count = self._count
        return count[count * rate >= ENOUGH_BEYOND - 1e-9].sum() >= 0.9 * max(count.sum(), 1)

    def supports_pooled(self, rate: float) -> bool:
        return "all" not in self.thin_regions(rate)

    def thin_regions(self, rate: float) -> list[str]:
        """Those whose points together have too few values beyond such a percentile."""
        by_zone = np.bincount(self._areas.zones, self._count)
        thin = self._areas.membership @ by_zone * rate < ENOUGH_BEYOND - 1e-9
        return [name for name, is_thin in zip(self._areas.names, thin, strict=True) if is_thin]

    def event_scope(self, event: Event, without: Sequence[str] = ()) -> Scope:
        """A regional event is not scored in the regions named in `without`."""
        if event.kind == "record":
            records = Monthly(self._extremes[[int(event.sign > 0), 2]])
            return Scope("event", event.label, event.sign, (Layer(records),), record=True)
        source = self._local if event.kind == "local" else self._pooled
        rows = self._rows([event.value])
        limits = source.value[rows]
        layers = (Layer(limits),) if event.kind == "local" else self._by_region(limits, without)
        return self._between_readings(Scope("event", event.label, event.sign, layers), rows)

    def tail_scope(self, tail: Tail) -> Scope | None:
        pooled = not self.supports_local(TAIL_RATE)
        if pooled and not self.supports_pooled(TAIL_RATE):
            return None
        source = self._pooled if pooled else self._local
        sign = 1 if tail == "upper" else -1
        rows = self._rows([edge if sign > 0 else 100 - edge for edge in EDGES])
        value, below, above = source.value[rows], source.below[rows], source.above[rows]
        if not self.in_sample:
            below = above = value
        limits = np.concatenate([value, *(below, above)[::sign]])
        layers = (
            self._by_region(limits, self.thin_regions(TAIL_RATE)) if pooled else (Layer(limits),)
        )
        label = f"regional-{tail}" if pooled else tail
        return self._between_readings(Scope("tail", label, sign, layers), rows)

    def _between_readings(self, scope: Scope, rows: np.ndarray) -> Scope:
        if self._steps is None:
            return scope
        anchors, moved = (self._local.below if scope.sign > 0 else self._local.above)[rows], []
        for layer in scope.layers:
            limits = np.reshape(cast(np.ndarray, layer.limits), (-1, *anchors.shape))
            edges = between_readings(limits[0], anchors, self._steps, scope.sign)
            limits = np.where(self._steps > 0, edges, limits)
            moved.append(Layer(limits.reshape(-1, anchors.shape[1]), layer.regions))
        return replace(scope, layers=tuple(moved), of_readings=True)

    def _rows(self, percents: Sequence[float]) -> np.ndarray:
        return np.searchsorted(self._percents, percents)

    def _by_region(self, limits: np.ndarray, without: Sequence[str]) -> tuple[Layer, ...]:
        layers = []
        for regions in self._areas.layers(without):
            # A point in none of the layer's regions gets a limit that nothing sums.
            owner = np.array(regions)[self._areas.membership[regions].argmax(axis=0)]
            inside = self._areas.membership[regions].any(axis=0)
            by_zone = np.where(inside, limits[:, owner], np.nan)
            layers.append(Layer(by_zone.take(self._areas.zones, axis=1), regions))
        return tuple(layers)

    @cached_property
    def _count(self) -> np.ndarray:
        """A series too short for each point's own percentiles is spared finding them."""
        series = self._series
        if series.times.size * TAIL_RATE >= ENOUGH_BEYOND:
            return self._local.count
        return series.remembered(["counts"], lambda: counts(series))[0]

    @cached_property
    def _local(self) -> Percentiles:
        return self._percentiles(local_percentiles)

    @cached_property
    def _pooled(self) -> Percentiles:
        masks = [self._areas.contains(region) for region in range(len(self._areas.names))]
        return self._percentiles(pooled_percentiles, masks)

    def _percentiles(self, find: Callable[..., Percentiles], *where: Any) -> Percentiles:
        def arrays() -> Iterable[np.ndarray]:
            return vars(find(self._series, self._percents, *where)).values()

        return Percentiles(*self._series.remembered([find.__name__, self._percents, where], arrays))

    @cached_property
    def _extremes(self) -> np.ndarray:
        return monthly_extremes(self._series)
