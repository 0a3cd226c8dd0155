"""A study's thresholds again, by the plain formulas."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from tailcast.auditing.plain import climate
from tailcast.auditing.plain.cells import Limits
from tailcast.auditing.plain.statistics import RARITY
from tailcast.study.climate.series import Series
from tailcast.study.ledger import Ledger
from tailcast.study.plan.inputs import Comparison
from tailcast.weather.events import parse_event
from tailcast.weather.units import conversion

_MOST_POOLED = 2**24  # Values that are sorted together for a region's percentile.


def limits_of(
    ledger: Ledger, comparison: Comparison, inside: np.ndarray, *, rounded: bool
) -> list[Limits]:
    """Those of each scope that can be had. `inside` is (region, point).

    Where the truth is `rounded`, its percentiles were moved between readings, and are left out.
    """
    truth, everywhere = comparison.pairing.truth, np.ones(len(inside), bool)
    found, rest = [Limits("", 1, everywhere)], []
    for label, per in ledger.scopes.items():
        if per == "tail":
            sign = 1 if label.endswith("upper") else -1
            kind = "regional" if label.startswith("regional") else "local"
            rest.append((label, sign, kind, RARITY if sign > 0 else 100 - RARITY))
        elif (event := parse_event(label)).kind != "fixed":
            rest.append((label, event.sign, event.kind, np.array([event.value])))
        else:
            value = event.value
            if event.units and truth.units:
                value = float(f"{conversion(event.units, truth.units)(np.array(value)):.12g}")
            found.append(Limits(label, event.sign, everywhere, np.full((1, 1), value, truth.dtype)))
    if rest := [scope for scope in rest if scope[2] == "record" or not rounded]:
        with Series(comparison.past) as series:
            found += _from_series(series, rest, inside, ledger)
    return found


def _from_series(
    series: Series, scopes: list[tuple], inside: np.ndarray, ledger: Ledger
) -> Iterator[Limits]:
    def slabs() -> Iterator[tuple[slice, np.ndarray]]:
        return ((points, series.read(points)) for points in series.slabs)

    percents = np.unique(np.concatenate([scope[3] for scope in scopes]))
    local = cache(partial(climate.local_percentiles, slabs, percents))
    pooled = cache(lambda region: climate.pooled_percentiles(slabs, percents, inside[region]))
    everywhere = np.ones(len(inside), bool)
    for label, sign, kind, own in scopes:
        rows = np.searchsorted(percents, own)
        if kind == "record":
            yield Limits(label, sign, everywhere, climate.records(slabs, series.times, sign), True)
        elif kind == "local":
            yield Limits(label, sign, everywhere, local()[rows])
        elif series.size * series.times.size <= _MOST_POOLED:
            for region in _scored_regions(ledger, label):
                yield Limits(label, sign, np.arange(len(inside)) == region, pooled(region)[rows])


def _scored_regions(ledger: Ledger, scope: str) -> np.ndarray:
    """A region with too few values has no percentile of its own."""
    held = (item for own in ledger.sums.values() for item in own.items())
    counts = [sums.sum(axis=(0, 1)) for key, sums in held if (key[0], key[2]) == (scope, "count")]
    return np.flatnonzero(sum(counts))
