"""The memory that each stage of a comparison takes, foretold from its shape, in bytes.

The factors count the copies that the code makes. A benchmark holds them against measured peaks.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from tailcast.pairing.fields import trace_at
from tailcast.scores.ensemble import Scratch
from tailcast.scores.families.rarity import EDGES
from tailcast.scores.metric import Measure, Metric, Per, Statistic
from tailcast.scores.pair import Bands, Pair, Sample, Threshold
from tailcast.sources.tracing import Piece, reading_bytes
from tailcast.study import catalogue
from tailcast.study.analyses import error_maps, reach, storm, tail_shape, tail_store
from tailcast.study.climate import series
from tailcast.study.climate.climatology import hour_of
from tailcast.study.climate.thresholds import ENOUGH_BEYOND, KEPT_LIMITS, TAIL_RATE
from tailcast.study.estimation.estimates import HEAD_TO_HEAD, RESAMPLED_AT_ONCE
from tailcast.study.ledger import case_length
from tailcast.study.plan.blocks import SLAB_POINTS, Block, pieces_in
from tailcast.study.plan.forms import form_of
from tailcast.study.plan.planning import Plan
from tailcast.study.work.comparing import SMALL_TRUTH_BYTES
from tailcast.study.work.scoring import KEPT_SAMPLES
from tailcast.study.work.workers import in_flight
from tailcast.weather.space import Stations
from tailcast.weather.variables import describe

_USUAL_SUMS = 16  # For a statistic that is not tried.
_ROW_BYTES = 700  # Of a table of scores, from its columns to the page.
_SLAB_POINT_BYTES = 200  # Weights, masks and what statistics work out for each point.


@dataclass(frozen=True)
class Stage:
    fixed: int
    per_thread: int


class Footprint:
    def __init__(self, plan: Plan, number: int) -> None:
        self._study, self._areas = plan.study, plan.areas[number]
        self._history = bool(plan.comparisons[number].history)
        self.pairing = pairing = plan.comparisons[number].pairing
        self._points, self._item = pairing.space.size, pairing.truth.dtype.itemsize
        self._starts, self._leads = pairing.schedule.sample.shape
        self._cases = -(-self._starts // case_length(self._starts))
        self._models = len(pairing.forecasts)
        self._chosen = len(self._study.tail_leads) or 1
        self._stations = isinstance(pairing.space, Stations)
        self._events = self._study.events_of(pairing.truth.variable)
        self._kinds = {metric.per for metric in self._study.metrics}
        self._series = plan.comparisons[number].past
        self._times = sum(times.size for _, times in self._series)
        self._scopes = self._count_scopes()
        self._sums = [*self._widths()]
        self._hours = len(set(hour_of(pairing.schedule.valid_times).tolist()))
        slices = 4 * ("season" in self._study.by) + self._hours * ("hour" in self._study.by)
        self._regions = len(self._areas.names) * (1 + slices)
        self._sliced = slices > 0

    def _count_scopes(self) -> dict[Per, int]:
        variable = self.pairing.truth.variable
        usual = describe(variable).tails
        named = sum(event.kind == "record" for event in self._events)
        records = (named or len(usual) * ("record" in self._kinds)) * self._history
        others = len(self._events) - named if self._events else 2 * len(usual)
        tails = len({*usual, *(event.tail for event in self._events)})
        return {
            "variable": 1,
            "event": others * ("event" in self._kinds) + records,
            "record": records,
            "tail": tails * ("tail" in self._kinds),
            "normal": self._history and "normal" in self._kinds,
            "rain": variable == "total_precipitation" and "rain" in self._kinds,
        }

    def _wants(self, *measures: Measure) -> bool:
        return any(measure in self._study.metrics for measure in measures)

    def _widths(self) -> Iterator[int]:
        """For each model: how many sums it has for one case, lead and region."""
        for field in self.pairing.forecasts.values():
            suited = [m for m in self._study.summed_metrics if m.suits(form_of(field))]
            yield sum(
                self._scopes[metric.per] * self._width(metric, field.members)
                for metric in {(m.statistic, m.per): m for m in suited}.values()
            )

    def _width(self, metric: Metric, members: int) -> int:
        if metric.spatial:  # A spectrum has a sum for each wavenumber.
            return _USUAL_SUMS + 4 * math.isqrt(self._points) * bool(metric.axis)
        if catalogue.METRICS.get(metric.name) != metric or metric.per in ("normal", "rain"):
            return _USUAL_SUMS + members
        return _tried(metric.statistic, metric.per, members, self.pairing.truth.dtype)

    @property
    def ledger(self) -> int:
        reaches = 5 * len(EDGES) * self._scopes["tail"] * self._wants(*reach.MEASURES)
        cells = self._cases * self._leads * self._regions
        return 8 * cells * (sum(self._sums) + reaches * self._models)

    @property
    def maps(self) -> int:
        """Those among the results."""
        tails = self._scopes["tail"] * self._fitted * 8 * (self._models + 1)
        each = self._chosen * (self._wants(error_maps.MAPS) * (3 * self._models + 1) + tails)
        return 4 * self._points * (each + 4 * self._wants(*storm.MEASURES))

    @property
    def _fitted(self) -> bool:
        return self._wants(*tail_shape.MEASURES) and self._starts >= tail_shape.FEWEST_STARTS

    @property
    def _estimates(self) -> tuple[int, int]:
        """The rows of scores and differences, and the values on curves."""
        rows = curves = 0
        members = max(field.members for field in self.pairing.forecasts.values())
        for metric in self._study.metrics:
            scopes = self._scopes[metric.per]
            if metric.axis:
                length = len(metric.ticks or ()) or max(members + 1, math.isqrt(self._points))
                curves += 3 * scopes * self._models * length
            elif scopes and isinstance(metric, Metric):
                pairs = math.comb(self._models, 2) * (metric.name in HEAD_TO_HEAD)
                bins = len(metric.bins("upper")) if metric.bins else 1
                rows += scopes * bins * (self._models + max(pairs, self._models - 1))
        cells = (self._leads + 1) * self._regions
        return rows * cells, curves * cells

    @property
    def results(self) -> int:
        """What outlasts the comparison."""
        rows, curves = self._estimates
        return self.ledger + self.maps + 48 * rows + 12 * curves

    def writing(self, comparisons: int) -> int:
        """Its share of the tables and the page. Curves have room for every variable's events."""
        rows, curves = self._estimates
        return self.maps + _ROW_BYTES * rows + 16 * curves * min(comparisons, 4)

    @cached_property
    def _layers(self) -> int:
        return len(self._areas.layers())

    @property
    def _thresholds(self) -> int:
        scopes = self._scopes
        # A short series gives regional percentiles, and regions that overlap need a layer each.
        short = self._times * TAIL_RATE < ENOUGH_BEYOND or self._stations
        rows = scopes["event"] * self._layers + 24 * scopes["record"] + 36 * scopes["rain"]
        rows += 3 * len(EDGES) * scopes["tail"] * (self._layers if short else 1)
        rows += 8 * self._hours * scopes["normal"]
        truth = self.pairing.schedule.valid_times.size * self._points * self._item
        return rows * self._points * self._item + truth * (truth <= SMALL_TRUTH_BYTES)

    @property
    def _watched(self) -> int:
        """What analyses hold while blocks go by."""
        leads = self._leads if self._stations else self._chosen
        each = leads * (24 * self._models + 4) * self._wants(*error_maps.MEASURES)
        if self._stations and self._wants(error_maps.MEAN_RMSE, error_maps.SKILL):
            each += min(48 * leads * (self._models + 1), 2**28 // self._points)
        each += 8 * self._chosen * self._has_store
        return self._points * each

    @property
    def _has_store(self) -> bool:
        return bool(self._scopes["tail"]) and (self._fitted or self._wants(*reach.MEASURES))

    def first_pass(self) -> Stage:
        """Thresholds and the search for storms."""
        fixed, point = self._thresholds + self._watched, self._times * self._item
        searching = 100 * self._points * (self._has_store or self._wants(*storm.MEASURES))
        whole = slice(0, self._points)
        reading = max(
            reading_bytes(pieces_in(trace_at(field, series.in_reads(field, times)[0], whole)))
            for field, times in self._series
        )
        fixed_only = self._events and all(event.kind == "fixed" for event in self._events)
        kinds = self._kinds - {"variable"} - ({"event", "record"} if fixed_only else set())
        if not kinds:
            return Stage(fixed + searching, 2 * reading * bool(searching))
        rows = 3 * (2 * len(EDGES) + 2 + len(self._events))  # Percentiles and their neighbours.
        # Each table is made in parts, joined, and then copied twice on its way to the journal.
        tables = max(3 * rows, rows + 4 * 36 * bool(self._scopes["record"] or self._scopes["rain"]))
        making = (tables + 8) * self._points * self._item
        making += reading + min(point * self._points, series.MEMORY_BYTES)
        slab = point * min(self._points, series.slab_width(point))
        return Stage(fixed + max(making, searching), max(4 * slab, 2 * reading))

    def scoring(self, blocks: dict[Block, list[Piece]]) -> Stage:
        """`blocks` has one of each shape, with what it reads."""
        fixed = self._thresholds + self._watched + self.ledger + self._laid_out
        return Stage(fixed, max(map(self._to_score, blocks, blocks.values()), default=0))

    @property
    def _laid_out(self) -> int:
        """The samples and limits that are kept in the shape of slabs."""
        rows = (self._scopes["event"] + 3 * len(EDGES) * self._scopes["tail"]) * self._layers
        repeated = KEPT_LIMITS * rows * self._item * (2 * self._points <= SLAB_POINTS)
        pairs = self._starts * self._leads * self._points
        return min(SLAB_POINTS, pairs) * repeated + 12 * min(KEPT_SAMPLES * SLAB_POINTS, pairs)

    def _to_score(self, block: Block, pieces: list[Piece]) -> int:
        pairs, models = math.prod(block.shape), len(block.models)
        members = [self.pairing.forecasts[model].members for model in block.models]
        first = next(block.slabs(max(members)))
        slab = math.prod(len(range(n)[cut]) for n, cut in zip(block.shape, first, strict=True))
        # Sorted members, and perhaps those rounded as the truth is, with their own sort.
        size = slab * (self._item * (4 * sum(members) + 16 * models) + _SLAB_POINT_BYTES)
        size += reading_bytes(pieces) + pairs * (self._item + 3 + models)
        if any(metric.spatial for metric in self._study.summed_metrics):
            size += pairs * (3 * self._item * max(members) + 100)
        zones = self._areas.membership.shape[1] * self._layers
        size += 3 * 8 * self._rows(block) * zones * sum(self._sums)
        return size + (in_flight(1) + 2) * self.parts(block)

    def _rows(self, block: Block) -> int:
        return block.leads.size * min(block.starts.size, 2**30 if self._sliced else 2 * self._cases)

    def parts(self, block: Block) -> int:
        """What scoring a block gives."""
        starts, leads, points = block.shape
        size = 8 * self._rows(block) * self._regions * sum(self._sums)
        if self._wants(*error_maps.MEASURES):
            mapped = leads if self._stations else min(leads, self._chosen)
            size += starts * mapped * points * (2 * self._item * self._models + 1)
        if self._has_store:
            share = self._places / self._points
            size += int(4 * starts * min(leads, self._chosen) * points * share * self._tail_series)
        return size

    @property
    def _places(self) -> int:
        """Those that tail fits use, with some more where regions cut patches."""
        side = math.ceil(math.sqrt(self._points / tail_store.MOST_POINTS))
        return min(self._points, self._points * 5 // (4 * side**2))

    @property
    def _tail_series(self) -> int:
        kept = tail_store.most_members(self._points, self._starts)
        sizes = (field.members for field in self.pairing.forecasts.values())
        return 1 + sum(min(size, kept) + (size > 1) for size in sizes)

    def estimating(self) -> Stage:
        """Intervals, tail fits and maps."""
        fixed = self._thresholds + self._watched + self.results + 2 * self.maps + self._laid_out
        fixed += 16 * self._study.resamples * self._cases
        cells = (self._leads + 1) * self._regions
        widest = max(self._sums) // max(1, self._scopes["event"])
        drawn = min(3 * RESAMPLED_AT_ONCE, self._study.resamples * cells * widest)
        drawn = max(drawn, self._study.resamples * widest)
        pairs = math.comb(self._models, 2)
        thread = 8 * drawn * (2 + self._models) + 8 * (drawn // 8) * 2 * pairs
        thread += 8 * self._cases * cells * widest * self._models
        if self._has_store:
            places = self._places
            tile = min(tail_store.TILE_VALUES, places * self._starts * self._tail_series)
            # With few starts, what each series takes counts for more than its values.
            thread = max(thread, tile * (16 + 400 // self._starts))
            fixed += (
                self._fitted * places * (300 * (self._models + 3) + 32 * len(self._areas.names))
            )
        return Stage(fixed, thread)


@cache
def _tried(statistic: Statistic, per: Per, members: int, dtype: np.dtype) -> int:
    """How many sums a statistic makes, found by giving it a point of zeros."""
    zero = np.zeros(1, dtype)
    pair = Pair(np.zeros((1, 1, members, 1), dtype), zero, Scratch())
    pair.sample = Sample(np.zeros(1, np.int32), np.ones(1), 1)
    limit = Bands(np.zeros((3 * len(EDGES), 1), dtype), 1) if per == "tail" else None
    arguments = () if per == "variable" else (limit or Threshold(zero, 1, zero),)
    with np.errstate(all="ignore"):
        return 2 + sum(sums.size for sums in statistic(pair, *arguments).values())
