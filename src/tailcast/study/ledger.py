"""The ledger: float64 sums by model, case, lead and region, from which every score derives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from tailcast.scores.metric import Form, Per

# A case is a run of consecutive starts, as short as keeps their number within this. Intervals
# resample longer blocks still, so nothing is lost, and memory does not grow with the period.
MOST_CASES = 128
_WIDE_ROW = 256  # NumPy's reduceat goes column by column, which is slow for wider rows.

Key = tuple[str, str, str]  # The event or tail ("" for neither), the statistic, and the sum.


def case_length(starts: int, most: int = MOST_CASES) -> int:
    """A power of two, so that a longer study's cases are unions of a shorter one's."""
    return 1 << ((starts - 1) // most).bit_length()


def units_of(starts: np.ndarray, most: int = MOST_CASES) -> np.ndarray:
    """The first start of each one's case in a study that ends with it.

    Such a unit lies within one case of every longer study, so its sums outlast appended starts.
    """
    bits = np.frexp(starts // most)[1]
    return starts >> bits << bits


def by_run(values: np.ndarray, labels: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """Add up the neighbouring rows that have the same label."""
    firsts = np.flatnonzero(np.diff(labels, prepend=-1))
    if values[0].size < _WIDE_ROW:
        return np.add.reduceat(values, firsts, dtype=dtype)
    return np.array([run.sum(axis=0, dtype=dtype) for run in np.split(values, firsts[1:])])


@dataclass(eq=False)
class Ledger:
    """The sums of one variable in one group. Each is (case, lead, region, ...)."""

    group: str
    variable: str
    units: str | None
    reference: str | None
    starts: np.ndarray
    lead_hours: np.ndarray  # One NaN if the forecasts do not state their lead.
    regions: tuple[str, ...]
    members: dict[str, int]
    forms: dict[str, Form]
    offered: dict[str, np.ndarray]  # By model: whether it has each lead.
    scopes: dict[str, Per]  # The events and tails, by label.
    biased: tuple[str, ...] = ()  # Events whose thresholds rest on too few of the scored values.
    sums: dict[str, dict[Key, np.ndarray]] = field(default_factory=dict)

    @property
    def case_length(self) -> int:
        return case_length(self.starts.size)

    @property
    def shape(self) -> tuple[int, int, int]:
        return -(-self.starts.size // self.case_length), self.lead_hours.size, len(self.regions)

    def add(
        self, model: str, key: Key, cases: np.ndarray, leads: np.ndarray, sums: np.ndarray
    ) -> None:
        held = self.sums.setdefault(model, {})
        if key not in held:
            held[key] = np.zeros(self.shape + sums.shape[3:])
        if cases.size == leads.size == 1:  # The usual block, and several times as fast.
            held[key][cases[0], leads[0]] += sums[0, 0]
        else:
            held[key][cases[:, None], leads] += sums

    def select(self, model: str, scope: str, statistic: str) -> dict[str, np.ndarray]:
        """One statistic's sums, by name; empty if it was not computed for the model."""
        held = self.sums.get(model, {})
        return {key[2]: sums for key, sums in held.items() if key[:2] == (scope, statistic)}

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        """As stored: the axes, then each sum under "model number|scope|statistic|name"."""
        yield "group", np.array(self.group)
        yield "variable", np.array(self.variable)
        yield "starts", self.starts
        yield "case_length", np.array(self.case_length)
        yield "lead_hours", self.lead_hours
        yield "regions", np.array(self.regions)
        yield "models", np.array(list(self.members))
        yield "members", np.array(list(self.members.values()))
        yield "forms", np.array(list(self.forms.values()))
        yield "offered", np.array([self.offered[model] for model in self.members])
        for number, model in enumerate(self.members):
            for key, sums in self.sums.get(model, {}).items():
                yield "|".join((str(number), *key)), sums

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> Self:
        """From what `arrays` gave, and the comparison's entry in the receipt."""
        models = arrays["models"].tolist()
        scopes: dict[str, Per] = dict.fromkeys(about["events"], "event")
        ledger = cls(
            group=about["group"],
            variable=about["variable"],
            units=about["units"],
            reference=about["reference"],
            starts=arrays["starts"],
            lead_hours=arrays["lead_hours"],
            regions=tuple(arrays["regions"].tolist()),
            members=dict(zip(models, arrays["members"].tolist(), strict=True)),
            forms=dict(zip(models, arrays["forms"].tolist(), strict=True)),
            offered=dict(zip(models, arrays["offered"], strict=True)),
            scopes=scopes | dict.fromkeys(about["tails"], "tail"),
        )
        for label in (label for label in arrays if "|" in label):
            number, scope, statistic, name = label.split("|", 3)
            ledger.sums.setdefault(models[int(number)], {})[scope, statistic, name] = arrays[label]
        return ledger
