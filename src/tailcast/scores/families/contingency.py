"""Scores of a yes or no. An ensemble says yes when more than half of its members do."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcast.scores.families.decisions import EDGES, table_metric
from tailcast.scores.metric import POSITIVE, Metric, Sums, combined

MAJORITY = 0.5


@dataclass(frozen=True)
class Contingency:
    """The weight of each of the four outcomes, and their scores. Nothing over nothing is NaN."""

    hits: np.ndarray
    misses: np.ndarray
    false_alarms: np.ndarray
    correct_negatives: np.ndarray

    @property
    def hit_rate(self) -> np.ndarray:
        """The share of events that were forecast."""
        return _ratio(self.hits, self.hits + self.misses)

    @property
    def false_alarm_ratio(self) -> np.ndarray:
        """The share of alarms that were false."""
        return _ratio(self.false_alarms, self.hits + self.false_alarms)

    @property
    def false_alarm_rate(self) -> np.ndarray:
        """The share of quiet cases that had an alarm."""
        return _ratio(self.false_alarms, self.false_alarms + self.correct_negatives)

    @property
    def frequency_bias(self) -> np.ndarray:
        """Alarms per event."""
        return _ratio(self.hits + self.false_alarms, self.hits + self.misses)

    @property
    def csi(self) -> np.ndarray:
        """Critical success index: the share of hits among cases with an alarm or an event."""
        return _ratio(self.hits, self.hits + self.misses + self.false_alarms)

    @property
    def ets(self) -> np.ndarray:
        """Equitable threat score: the CSI without the hits that chance would give."""
        wrong = self.misses + self.false_alarms
        total = self.hits + wrong + self.correct_negatives
        skill = self.hits * self.correct_negatives - self.misses * self.false_alarms
        return _ratio(skill, skill + wrong * total)

    @property
    def sedi(self) -> np.ndarray:
        """Symmetric extremal dependence index (Ferro and Stephenson, 2011). NaN if a cell is 0."""
        hit, false = self.hit_rate, self.false_alarm_rate
        with np.errstate(divide="ignore", invalid="ignore"):
            wrong, right = np.log(false * (1 - hit)), np.log(hit * (1 - false))
            return (wrong - right) / (wrong + right)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(top, bottom)


def _table(sums: Sums) -> Contingency:
    yes_no = np.stack([EDGES > MAJORITY, EDGES <= MAJORITY], axis=1).astype(float)
    events, quiet = combined(sums["events"], yes_no), combined(sums["quiet"], yes_no)
    return Contingency(events[..., 0], events[..., 1], quiet[..., 0], quiet[..., 1])


def _metric(name: str, title: str, **options: Any) -> Metric:
    return table_metric(name, title, lambda sums: getattr(_table(sums), name), **options)


METRICS = (
    _metric("hit_rate", "Hit rate", better="higher", bounds=(0, 1)),
    _metric("false_alarm_ratio", "False alarm ratio", bounds=(0, 1)),
    _metric("sedi", "SEDI", better="higher", bounds=(-1, 1)),
    _metric("false_alarm_rate", "False alarm rate", bounds=(0, 1), default=False),
    _metric("frequency_bias", "Frequency bias", better=1, bounds=POSITIVE, default=False),
    _metric("csi", "Critical success index", better="higher", bounds=(0, 1), default=False),
    _metric("ets", "Equitable threat score", better="higher", bounds=(-1 / 3, 1), default=False),
)
