"""Score one block: read it, sort each model's members once, and run every statistic on that."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from tailcast.pairing import Pairing
from tailcast.pairing.plausibility import require_plausible
from tailcast.scores.ensemble import Scratch
from tailcast.scores.metric import Statistic
from tailcast.scores.pair import Maps, Pair, Sample, Threshold
from tailcast.scores.stored_names import assign_statistic_names
from tailcast.study.analysis import TRUTH, Analysis, Context, Seen, Slab
from tailcast.study.climate.rounding import as_readings
from tailcast.study.climate.thresholds import Layer, Scope
from tailcast.study.ledger import Key, by_run
from tailcast.study.plan.blocks import Block
from tailcast.study.plan.forms import WITH_MEMBERS, as_members, pair_maker
from tailcast.study.work.parts import SAMPLE, SUMS, Job, Part, Parts, clipped_in
from tailcast.study.work.slices import Slices
from tailcast.study.work.tally import Cut, Tally

# Slabs repeat their shapes, and making a sample takes as long as scoring a single forecast.
KEPT_SAMPLES = 32  # A map of 50 members at 0.25 degrees has 25 slabs.


class Scorer:
    """Scores the blocks of one comparison, from any number of threads.

    `pairing` has the forecasts as they were given; the context's has them as members.
    """

    def __init__(
        self,
        context: Context,
        pairing: Pairing,
        analyses: dict[str, Analysis],
        slices: Slices | None,
    ) -> None:
        self.context, self.analyses, self.slices = context, analyses, slices
        self.pairing, self._areas = pairing, context.areas
        self._weights = weights = pairing.space.weights / pairing.space.weights.mean()
        self._makers = {model: pair_maker(field) for model, field in pairing.forecasts.items()}
        metrics = context.study.summed_metrics
        self._names = assign_statistic_names(metrics)
        self._statistics: dict[tuple[str, str, bool], dict[Statistic, None]] = defaultdict(dict)
        for model, form in context.ledger.forms.items():
            for metric in metrics:
                if metric.suits(form):
                    self._statistics[model, metric.per, metric.spatial][metric.statistic] = None
        self._spatial = any(metric.spatial for metric in metrics)
        self._threads = threading.local()
        zones, count = context.areas.zones, context.areas.membership.shape[1]

        @lru_cache(KEPT_SAMPLES)
        def whole_sample(rows: bytes, leads: int, first: int, stop: int) -> Sample:
            own = np.frombuffer(rows, np.int32)
            offsets = (own[:, None] * leads + np.arange(leads, dtype=np.int32)) * count
            cells = (offsets[:, :, None] + zones[first:stop]).ravel()
            size = (int(own[-1]) + 1) * leads * count
            return Sample(cells, np.tile(weights[first:stop], offsets.size), size)

        self._whole_sample = whole_sample

    def needs(self, block: Block) -> dict[Part, Any]:
        """The block's parts, and what each depends on besides the data and the settings."""
        whole = Slab(block.starts, block.leads, block.points)
        needs = {name: analysis.needs(whole) for name, analysis in self.analyses.items()}
        needs[SUMS] = self.slices.ledger.regions if self.slices else ()
        return {SAMPLE: ()} | {
            (name, owner): need
            for name, need in needs.items()
            if need is not None
            for owner in (TRUTH, *block.models)
        }

    def slabs(self, block: Block) -> Iterator[tuple[Cut, Slab]]:
        for cut in block.slabs(max(self.pairing.forecasts[m].members for m in block.models)):
            points = range(block.points.start, block.points.stop)[cut[2]]
            where = slice(points.start, points.stop)
            yield cut, Slab(block.starts[cut[0]], block.leads[cut[1]], where)

    def __call__(self, job: Job) -> Parts:
        block, pairing = job.block, self.pairing
        where = block.starts, block.leads, block.points
        truth = pairing.read_truth(*where)
        require_plausible(pairing.truth, np.fmin.reduce(truth, None), np.fmax.reduce(truth, None))
        forecasts = {m: pairing.read(m, *where) for m in block.models if (m,) not in job.absent}
        slices = self.slices.masks[block.starts[:, None], block.leads] if self.slices else None
        tally = Tally(job, self._areas, slices)
        with np.errstate(invalid="ignore", divide="ignore"):
            for number, (cut, slab) in enumerate(self.slabs(block)):
                stated = {m: values[cut[0], cut[1], :, cut[2]] for m, values in forecasts.items()}
                seen = self._see(tally, cut, slab, truth[cut], stated)
                self._score_slab(tally, cut, seen, str(number))
            if job.sample not in (None, sample := tally.sample()):
                return self(Job(block, frozenset(self.needs(block))))
            if self._spatial:
                self._score_maps(tally, block, truth, forecasts)
        for model in tally.summed:
            tally.parts[SUMS, model] |= clipped_in(pairing, model, block)
        return tally.close(sample)

    def _see(
        self, tally: Tally, cut: Cut, slab: Slab, truth: np.ndarray, stated: dict[str, np.ndarray]
    ) -> Seen:
        """Sort a slab, and find where the truth and every model have a value."""
        fields, scratch = self.pairing.forecasts, self._threads.__dict__
        pairs = {
            model: self._makers[model](values, truth, scratch.setdefault(model, Scratch()))
            for model, values in stated.items()
        }
        for model, pair in pairs.items():
            require_plausible(fields[model], pair.smallest.min(), np.fmax.reduce(pair.largest))
        planned = self.pairing.schedule.sample[slab.starts[:, None], slab.leads]
        common = tally.observe(cut, truth == truth, pairs, planned)
        readings = members = {m: as_members(fields[m], values) for m, values in stated.items()}
        if (steps := self.context.steps) is not None:
            readings = {m: as_readings(v, truth, steps[slab.points]) for m, v in members.items()}
        return Seen(slab.starts, slab.leads, slab.points, truth, common, members, pairs, readings)

    def _score_slab(self, tally: Tally, cut: Cut, seen: Seen, number: str) -> None:
        rows, points = tally.rows[cut[0]], seen.points
        own = (rows - rows[0]).astype(np.int32).tobytes()
        sample = self._whole_sample(own, seen.leads.size, points.start, points.stop)
        sample = sample.within(seen.common.ravel())
        for model in tally.summed:
            tally.add_by_zone(model, None, cut, self._sums(seen.pairs[model], sample, model, None))
        if self.context.scopes:
            self._score_scopes(tally, cut, seen, sample)
        for pair in seen.pairs.values():
            pair.sample = sample
        for name, owner in sorted(part for part in tally.parts if part[0] in self.analyses):
            for label, values in self.analyses[name].watch(seen, owner).items():
                tally.parts[name, owner][number, label] = values

    def _score_scopes(self, tally: Tally, cut: Cut, seen: Seen, sample: Sample) -> None:
        exact = {model: seen.pairs[model] for model in tally.summed}
        rounded = {
            model: self._makers[model](values, seen.truth, Scratch())
            for model in exact
            if (values := seen.readings[model]) is not seen.members[model]
            and self.context.ledger.forms[model] in WITH_MEMBERS
            and values.shape[2] > 1  # A single value needs none, once the threshold has moved.
        }
        touched = self._areas.touched_by(seen.points)
        for scope in self.context.scopes:
            pairs = exact | rounded if scope.of_readings else exact
            for layer in scope.layers:
                if not touched[self._areas.among(layer.regions)].any():
                    continue
                limits = self._limits(layer, seen)
                known = limits[0] == limits[0]
                within = sample.within(known)
                if within is not sample and layer.regions in (None, [0]):
                    unknown = ~known.reshape(seen.shape) & seen.common
                    tally.count("threshold", scope.label or scope.per, cut, unknown)
                limit = scope.argument(limits)
                for model, pair in pairs.items():
                    sums = self._sums(pair, within, model, scope, limit)
                    tally.add_by_zone(model, layer, cut, sums)

    def _limits(self, layer: Layer, slab: Slab | Block) -> np.ndarray:
        return layer.at(self.pairing.schedule.valid(slab.starts, slab.leads).ravel(), slab.points)

    def _sums(
        self, pair: Pair, sample: Sample, model: str, scope: Scope | None, *limit: Any
    ) -> dict[Key, np.ndarray]:
        pair.sample, found = sample, {}
        statistics = self._statistics[model, scope.per if scope else "variable", False]
        if scope and scope.record:
            statistics = statistics | self._statistics[model, "record", False]
        for statistic in statistics:
            sums = {"weight": sample.weight, "count": sample.count} | statistic(pair, *limit)
            for name, values in sums.items():
                if getattr(values, "shape", ())[:1] != (sample.size,):
                    raise TypeError(f"a statistic returns sums: wrap '{name}' in pair.total(...)")
                found[scope.label if scope else "", self._names[statistic], name] = values
        return found

    def _score_maps(
        self, tally: Tally, block: Block, truth: np.ndarray, forecasts: dict[str, np.ndarray]
    ) -> None:
        space, areas = self.pairing.space, self._areas
        flat = block.starts.size * block.leads.size, space.size
        calls: list[tuple[str, str, list[int] | None, tuple]] = [("variable", "", None, ())]
        for scope in (scope for scope in self.context.scopes if scope.per == "event"):
            for layer in scope.layers:
                limit = Threshold(self._limits(layer, block)[0].reshape(flat), scope.sign)
                calls.append(("event", scope.label, layer.regions, (limit,)))
        shared = truth.reshape(flat), tally.common.reshape(flat), self._weights
        inside = areas.membership[:, areas.zones]
        for model in tally.summed:
            maps = Maps(forecasts[model].reshape(flat[0], -1, flat[1]), *shared, inside, space)
            for per, label, regions, limits in calls:
                for statistic in self._statistics[model, per, True]:
                    for name, sums in statistic(maps, *limits).items():
                        by_start = sums.astype(float).reshape(*block.shape[:2], *sums.shape[1:])
                        by_start[:, :, ~areas.among(regions)] = 0
                        key = label, self._names[statistic], name
                        tally.add_by_region(model, key, by_run(by_start, tally.rows))
