"""StationBench's averages: the mean of each station's RMSE, and the skill score made from it.

A mean of roots is no function of the ledger's sums, and keeping every station's sums for every
case would take too much memory. So intervals come from a jackknife over a few long periods.
"""

from collections.abc import Iterator

import numpy as np

from tailcast.pairing import Entry
from tailcast.scores.metric import POSITIVE, Measure
from tailcast.study.analysis import TRUTH, Context, Outcome, Slab
from tailcast.study.estimation.estimates import Estimate, shared_leads
from tailcast.study.estimation.inference import FEWEST_CASES, student_quantile
from tailcast.study.ledger import by_run, case_length, units_of

MEAN_RMSE = Measure("station_mean_rmse", title="Mean of the stations' RMSE", also=("gaussian",))
SKILL = Measure(
    "station_skill", title="Station skill score", units="1", better="higher", also=("gaussian",)
)

_FEWEST_PERIODS, _MOST_PERIODS = 4, 12
_MOST_UNITS = 48
_STARTS_IN_PERIOD = 15  # Errors persist for days, so short periods would not be independent.
_MOST_SUMS = 2**26  # Of four bytes: 7 models at 14,000 stations and 48 leads.
_BOUNDS = {MEAN_RMSE: POSITIVE, SKILL: (-np.inf, 1.0)}


def skill(rmse: np.ndarray, reference: np.ndarray | float) -> np.ndarray:
    """1 - RMSE / the reference's; NaN against a reference without error."""
    return 1 - rmse / np.where(np.greater(reference, 0), reference, np.nan)


def _periods(starts: int) -> np.ndarray:
    """The period that each start falls in. It is made of whole units, which outlast new starts."""
    count = min(max(starts // _STARTS_IN_PERIOD, _FEWEST_PERIODS), _MOST_PERIODS)
    unit = np.arange(starts) // case_length(starts, _MOST_UNITS)
    return unit * count // (unit[-1] + 1)


class StationScores:
    def __init__(self, context: Context) -> None:
        self._context, ledger = context, context.ledger
        self._period = _periods(ledger.starts.size)
        periods = self._period[-1] + 1
        shape = ledger.lead_hours.size, context.pairing.space.size
        self._too_large = periods * np.prod(shape) * (len(ledger.members) + 1) > _MOST_SUMS
        if self._too_large or ledger.starts.size < FEWEST_CASES:
            periods = 0
        self.periods = periods  # 0 if there are to be no intervals.
        self._unit = units_of(np.arange(ledger.starts.size), _MOST_UNITS)
        self._count = np.zeros((periods, *shape), np.float32)
        self._squares = {model: np.zeros_like(self._count) for model in ledger.members}
        areas = context.areas
        self._inside = areas.membership[:, areas.zones].T.astype(float)  # (station, region)

    def by_unit(self, slab: Slab, values: np.ndarray) -> np.ndarray:
        """Sum a model's squared errors, or the common sample, over the starts of each unit."""
        return by_run(values, self._unit[slab.starts], float).astype(np.float32)

    def add(self, slab: Slab, owner: str, sums: np.ndarray) -> None:
        totals = self._count if owner == TRUTH else self._squares[owner]
        first = np.flatnonzero(np.diff(self._unit[slab.starts], prepend=-1))
        for period, own in zip(self._period[slab.starts[first]], sums, strict=True):
            totals[period, slab.leads, slab.points] += own

    def finish(self, squares: dict[str, np.ndarray], count: np.ndarray, outcome: Outcome) -> None:
        """From the whole period's sums, as (lead, station)."""
        ledger = self._context.ledger
        pools = [(hours, np.array([lead])) for lead, hours in enumerate(ledger.lead_hours)]
        if np.isfinite(ledger.lead_hours[0]) and (shared := shared_leads(ledger)).any():
            pools.append((np.nan, np.flatnonzero(shared)))
        found = [e for pool in pools for e in self._estimates(*pool, squares, count)]
        outcome.estimates += found

        reasons = []
        if self._context.wants(SKILL.name) and not any(e.metric is SKILL for e in found):
            reasons.append(f"{SKILL.name} needs the reference and another model at the same lead.")
        if self._too_large:
            reasons.append(
                f"No interval for {MEAN_RMSE.name} or {SKILL.name}: there are too many stations, "
                "leads and models. Choose fewer with --lead."
            )
        elif self._count.size and any((np.isnan(e.low) & ~np.isnan(e.value)).any() for e in found):
            reasons.append(
                f"{MEAN_RMSE.name} and {SKILL.name} have no interval where fewer than "
                f"{_FEWEST_PERIODS} of the study's {len(self._count)} periods hold data."
            )
        outcome.entries += [Entry("not available", reason) for reason in reasons]

    def _estimates(
        self, hours: float, leads: np.ndarray, squares: dict[str, np.ndarray], count: np.ndarray
    ) -> Iterator[Estimate]:
        ledger, inside = self._context.ledger, self._inside
        counts = _leaving_out(count, self._count, leads)
        pairs = counts @ inside
        stations = (counts > 0) @ inside
        weights = np.where(counts > 0, 1 / np.maximum(counts, 1), 0)
        means = {}
        for model, own in squares.items():
            if ledger.offered[model][leads].all() and MEAN_RMSE.suits(ledger.forms[model]):
                rmse = np.sqrt(_leaving_out(own, self._squares[model], leads).clip(0) * weights)
                means[model] = rmse @ inside / np.where(stations > 0, stations, np.nan)
        scores = [(MEAN_RMSE, model, own) for model, own in means.items()]
        if (reference := ledger.reference) in means:
            others = (model for model in means if model != reference)
            scores += [(SKILL, m, skill(means[m], means[reference])) for m in others]
        regions = np.arange(inside.shape[1])
        cells = np.full(regions.size, hours), regions
        for measure, model, own in scores:
            low, high = _jackknife(own, pairs[1:] < pairs[0]).clip(*_BOUNDS[measure])
            yield Estimate(measure, "", model, None, *cells, own[0], low, high, pairs[0])


def _leaving_out(whole: np.ndarray, by_period: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Each station's sum over `leads`: in row 0 all of it, then without each period in turn."""
    total = whole[leads].sum(axis=0, dtype=float)
    return np.vstack([total, total - by_period[:, leads].sum(axis=1, dtype=float)])


def _jackknife(scores: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """The 95% interval of scores[0], from the rows after it whose period is `filled`.

    A station's RMSE over few starts is low, and averaging stations shrinks the noise but not that
    bias. So the interval also stretches by the jackknife's estimate of the bias.
    """
    periods = np.maximum(filled.sum(axis=0), 2)
    mean = scores[1:].sum(axis=0, where=filled) / periods
    variance = np.square(scores[1:] - mean).sum(axis=0, where=filled) * (periods - 1) / periods
    half = np.array([student_quantile(int(n) - 1) for n in periods]) * np.sqrt(variance)
    centres = np.array([scores[0], scores[0] - (periods - 1) * (mean - scores[0])])
    ends = np.array([centres.min(axis=0) - half, centres.max(axis=0) + half])
    return np.where(periods >= _FEWEST_PERIODS, ends, np.nan)
