"""Each score, as a function of the means of statistics."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    needs: tuple[str, ...]
    score: Callable[..., np.ndarray] = lambda mean: mean
    units: str = "{units}"
    better: str | None = "lower"  # Or "higher", "zero", "one"; None where no value is best.
    count: bool = False  # A total, given without an interval.


def _share(part: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return part / (part + rest)


def _skill(error: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    return 1 - error / baseline


METRICS = (
    Metric("mae", "Mean absolute error", ("absolute_error",)),
    Metric(
        "skill",
        "Skill over the baseline",
        ("absolute_error", "baseline_error"),
        _skill,
        "1",
        "higher",
    ),
    Metric("crps", "CRPS", ("crps",)),
    Metric("bias", "Bias", ("error",), better="zero"),
    Metric("rmse", "RMSE", ("squared_error",), np.sqrt),
    Metric("along_track_bias", "Along-track bias", ("along",), better="zero"),
    Metric("cross_track_bias", "Cross-track bias", ("across",), better="zero"),
    Metric("along_track_mae", "Along-track error", ("absolute_along",)),
    Metric("cross_track_mae", "Cross-track error", ("absolute_across",)),
    Metric("shape_error", "Shape error", ("shape_error",), units="1"),
    Metric("similarity", "Similarity", ("shape_error",), lambda mean: 1 - mean, "1", "higher"),
    Metric("trend_mismatch", "Trend mismatch", ("trend_mismatch",), units="1"),
    Metric("tendency_mae", "Tendency error", ("tendency_error",), units="{units}/6 h"),
    Metric("spread", "Spread", ("variance",), np.sqrt, better=None),
    Metric(
        "spread_skill",
        "Spread / error",
        ("variance", "debiased_squared_error"),
        lambda variance, error: np.sqrt(variance / error),
        "1",
        "one",
    ),
    Metric("cone_coverage", "Share inside the cone", ("inside",), units="1", better=None),
    Metric("cone_radius", "Cone radius", ("radius",), better=None),
    Metric(
        "strike_skill",
        "Strike probability skill",
        ("strike_error", "struck_area"),
        _skill,
        "1",
        "higher",
    ),
    Metric("hits", "Hits", ("hit",), units="1", better="higher", count=True),
    Metric("misses", "Misses", ("miss",), units="1", count=True),
    Metric("false_alarms", "False alarms", ("false_alarm",), units="1", count=True),
    Metric("hit_rate", "Hit rate", ("hit", "miss"), _share, "1", "higher"),
    Metric("false_alarm_ratio", "False alarm ratio", ("false_alarm", "hit"), _share, "1"),
    Metric("brier", "Brier score", ("brier",), units="1"),
    Metric("bias_by_observed", "Bias by observed category", ("error_if_observed",), better=None),
    Metric("bias_by_forecast", "Bias by forecast category", ("error_if_forecast",), better=None),
)
