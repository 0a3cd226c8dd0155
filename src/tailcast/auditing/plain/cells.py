"""Add up some of a study's ledger from its pairs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tailcast.auditing.plain.climate import months_of
from tailcast.auditing.plain.statistics import STATISTICS, CircularPairs, Pairs, Terms

Key = tuple[str, str, str, str]  # The model, scope, statistic and sum.


@dataclass(frozen=True, eq=False)
class Limits:
    """An event's threshold or a tail's edges, for some of the regions."""

    scope: str
    sign: int
    regions: np.ndarray  # A mask.
    values: np.ndarray | None = None  # (row, point or 1), with a row for each month if `monthly`.
    monthly: bool = False

    def at(self, valid: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(row, pair)."""
        assert self.values is not None
        points = np.minimum(points, self.values.shape[1] - 1)
        found = (
            self.values[months_of(valid), points][None] if self.monthly else self.values[:, points]
        )
        return found.astype(float)


@dataclass(frozen=True, eq=False)
class Slab:
    """Pairs of one lead, laid end to end. Values may be missing."""

    truth: np.ndarray
    members: Mapping[str, np.ndarray]  # By model: (member, pair).
    valid: np.ndarray
    points: np.ndarray
    cases: np.ndarray  # In rising order.
    inside: np.ndarray  # (region, pair)
    weights: np.ndarray
    circular: bool = False  # The values are directions in degrees.


def add_up(
    slab: Slab,
    fair: Mapping[str, bool],
    limits: Sequence[Limits],
    wanted: Mapping[tuple[str, str], Sequence[str]],
) -> Iterator[tuple[Key, np.ndarray, np.ndarray, np.ndarray]]:
    """Each sum's key, its cases, and as (case, region, ...) its totals and its terms' sizes.

    `wanted` names the statistics of each model and scope.
    """
    common = ~np.isnan(slab.truth)
    for members in slab.members.values():
        common &= ~np.isnan(members).all(axis=0)
    for own in limits:
        edges = None if own.values is None else own.at(slab.valid, slab.points)
        kept = common & slab.inside[own.regions].any(axis=0)
        kept &= True if edges is None else ~np.isnan(edges[0])
        if not kept.any():
            continue
        cases, firsts = np.unique(slab.cases[kept], return_index=True)
        inside = (slab.inside[:, kept] & own.regions[:, None]).astype(float)
        area = inside * slab.weights[kept]
        for model, members in slab.members.items():
            pairs = (CircularPairs if slab.circular else Pairs)(
                members[:, kept], slab.truth[kept], fair[model]
            )
            pairs = pairs if edges is None else pairs.beyond(edges[:, kept], own.sign)
            for statistic in wanted.get((model, own.scope), ()):
                for name, (terms, sizes) in _with_sample(STATISTICS[statistic](pairs)).items():
                    weights = inside if name == "count" else area
                    totals = _by_case(weights, terms, firsts)
                    sizes = _by_case(weights, sizes, firsts) + np.abs(totals).sum(2, keepdims=True)
                    yield (model, own.scope, statistic, name), cases, totals, sizes


def _with_sample(terms: Terms) -> dict[str, tuple[np.ndarray | float, np.ndarray | float]]:
    return {"weight": (1, 0), "count": (1, 0)} | {name: (a, size) for name, a, size in terms}


def _by_case(weights: np.ndarray, terms: np.ndarray | float, firsts: np.ndarray) -> np.ndarray:
    """(case, region, bin), from (region, pair) weights."""
    count = weights.shape[1]
    rows = np.reshape(terms, (count, -1)) if np.ndim(terms) else np.full((count, 1), terms)
    spans = map(slice, firsts, [*firsts[1:], count])
    return np.array([weights[:, span] @ rows[span].astype(float) for span in spans])
