"""Per-storm sums, from which every score and interval follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcast.cyclones.sample import Sample, mean_of

Statistics = Mapping[str, Mapping[str, np.ndarray]]  # By model, then name.


@dataclass(frozen=True, eq=False)
class Sums:
    """Statistics that share one sample. The last lead, NaN, stands for all leads together."""

    variable: str
    event: str
    units: str
    pooled: bool  # Otherwise each storm weighs the same.
    models: np.ndarray
    statistics: np.ndarray
    storms: np.ndarray
    lead_hours: np.ndarray
    totals: np.ndarray  # (lead, storm, model, statistic)
    terms: np.ndarray  # (lead, storm): how many terms each total has.
    issues: np.ndarray  # (lead, storm)
    pairs: np.ndarray  # (lead, storm)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays of a ledger file. Their keys are part of the results format."""
        return {
            "variable": np.array(self.variable),
            "event": np.array(self.event),
            "units": np.array(self.units),
            "pooled": np.array(self.pooled),
            "models": self.models,
            "statistics": self.statistics,
            "storms": self.storms,
            "lead_hours": self.lead_hours,
            "totals": self.totals,
            "terms": self.terms,
            "issues": self.issues,
            "pairs": self.pairs,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Sums":
        """Invert `to_arrays`."""
        return cls(
            variable=arrays["variable"].item(),
            event=arrays["event"].item(),
            units=arrays["units"].item(),
            pooled=arrays["pooled"].item(),
            models=arrays["models"],
            statistics=arrays["statistics"],
            storms=arrays["storms"],
            lead_hours=arrays["lead_hours"],
            totals=arrays["totals"],
            terms=arrays["terms"],
            issues=arrays["issues"],
            pairs=arrays["pairs"],
        )


def add_up(
    sample: Sample,
    statistics: Statistics,
    variable: str,
    units: str,
    *,
    event: str = "",
    pooled: bool = False,
    by_lead: bool = True,
) -> list[Sums]:
    """Sum (case, lead) or (case, lead, quadrant) arrays where all are present; [] if nowhere."""
    if not statistics:
        return []
    pooled = pooled or not sample.protocol.daily
    names = list(next(iter(statistics.values())))
    values = np.array(
        [[np.atleast_3d(own[name]) for name in names] for own in statistics.values()], float
    )
    common = ~np.isnan(values).any(axis=(0, 1))
    if not common.any():
        return []
    values[:, :, ~common] = np.nan

    # Each is (case, lead, ...), with the whole issue as one more lead.
    leads = np.moveaxis(mean_of(values), (0, 1), (2, 3))
    counted, pairs = common.any(axis=2), common.sum(axis=2)
    if pooled:
        whole, terms = np.nansum(leads, axis=1), counted.sum(axis=1)
    else:
        whole, terms = (
            np.moveaxis(mean_of(mean_of(values, 3)), 2, 0),
            counted.any(axis=1).astype(int),
        )
    kept = slice(None) if by_lead else slice(0)

    def by_storm(each: np.ndarray, overall: np.ndarray) -> np.ndarray:
        both = np.nan_to_num(np.concatenate([each[:, kept], overall[:, None]], axis=1))
        return np.add.reduceat(both, sample.storm_starts, dtype=np.result_type(both, int)).swapaxes(
            0, 1
        )

    return [
        Sums(
            variable,
            event,
            units,
            pooled,
            np.array(list(statistics)),
            np.array(names),
            sample.cases.storm.to_numpy()[sample.storm_starts].astype(str),
            np.append(sample.leads[1:][kept], np.nan),
            by_storm(leads, whole),
            by_storm(counted, terms),
            by_storm(counted, counted.any(axis=1)),
            by_storm(pairs, pairs.sum(axis=1)),
        )
    ]
