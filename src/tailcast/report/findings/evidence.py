"""When a score is far enough from its ideal to be called a fault."""

import math
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

from tailcast.report.subject import Score, Subject
from tailcast.report.words import span
from tailcast.study.estimation.inference import FEWEST_CASES, design

TOO_SMALL = "the sample is too small to tell"


class Finding(NamedTuple):
    heading: str
    sentences: tuple[str, ...] = ()
    faulted: tuple[str, ...] = ()  # The models that it blames.
    unsure: bool = False  # The sample cannot settle the question either way.


def departs(subject: Subject, score: Score, ideal: float, tolerance: float = 0) -> int:
    """+1 or -1 if the score is clearly and materially above or below the ideal, else 0.

    A study checks each model many times, and one check in twenty would blame a perfect forecast.
    So the interval is widened until that happens in one study in twenty.
    """
    if not score.has_interval or abs(score.value - ideal) <= tolerance:
        return 0
    factor = _widening(subject.checks, subject.about.get("starts", 0))
    above = score.value - factor * (score.value - score.low) > ideal
    below = score.value + factor * (score.high - score.value) < ideal
    return above - below


def ratio_departs(subject: Subject, score: Score, tolerance: float) -> int:
    """The same for a ratio whose ideal is 1, on the log scale of its interval."""
    if not (score.has_interval and score.low > 0):
        return 0
    value, low, high = map(math.log, (score.value, score.low, score.high))
    return departs(subject, score._replace(value=value, low=low, high=high), 0, math.log(tolerance))


def interval_text(score: Score, scale: float = 1, *, digits: int = 2) -> str:
    if not score.has_interval:
        return "too few cases for an interval"
    low, high = sorted((scale * score.low, scale * score.high))
    return f"95% interval {span(low, high, digits)}"


@cache
def _widening(checks: int, starts: int) -> float:
    """Bonferroni's, for Student's t on as many blocks as the intervals were resampled in."""
    cases = max(starts, FEWEST_CASES)
    degrees = design(cases, cases, 1).blocks - 1

    def quantile(tail: float) -> float:  # Gleason (2000); SciPy's takes long to import.
        z = NormalDist().inv_cdf(tail)
        return math.sqrt(degrees * math.expm1(z * z * (degrees - 1.5) / (degrees - 1) ** 2))

    return quantile(0.025 / checks) / quantile(0.025)
