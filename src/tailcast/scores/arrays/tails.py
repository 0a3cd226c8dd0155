"""Probabilities, quantile scores and tail calibration on plain arrays, laid out as for `crps`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.scores.arrays.cases import in_one_pass, in_slabs, per_case, pooled
from tailcast.scores.arrays.inputs import sign_of
from tailcast.scores.compiled import single_pass
from tailcast.scores.families import severity
from tailcast.scores.families.quantiles import pinball, quantile_of
from tailcast.scores.pair import Pair, Threshold


@dataclass(frozen=True)
class TailCalibration:
    """The metrics of these names, pooled over `events` events. The curves run along `levels`."""

    events: int
    levels: np.ndarray
    occurrence_ratio: float
    severity_bias: float
    severity_distance: float
    severity_distance_published: float
    unreached_share: float
    severity_curve: np.ndarray
    severity_curve_published: np.ndarray
    combined_curve: np.ndarray
    combined_curve_published: np.ndarray


def probability(
    members: Any,
    threshold: Any,
    *,
    tail: str = "upper",
    member_axis: int = 0,
    member_dim: str | None = None,
) -> Any:
    """The share of the members present that lie strictly beyond the threshold.

    The arguments are those of `twcrps`.

    Returns:
        A probability for each case. NaN where the threshold or every member is missing.

    Examples:
        >>> from tailcast.scores import probability
        >>> float(probability([1, 5, 6, 7, float("nan")], 5))
        0.5
    """
    share = in_one_pass(single_pass.brier, sign_of(tail), single_pass.PROBABILITY)
    return per_case(share, members, (0, threshold), member_axis, member_dim)


def quantile_score(
    members: Any, truth: Any, level: float, *, member_axis: int = 0, member_dim: str | None = None
) -> Any:
    """Pinball loss of the members' quantile q, in the data's units; lower is better.

    `level (y - q)` if y > q, else `(1 - level) (q - y)` (Koenker and Bassett, 1978). q is NumPy's
    default quantile of the members present, so one member is taken as the quantile itself. The
    other arguments are those of `crps`.

    Args:
        level: Between 0 and 1.

    Returns:
        A score for each case. NaN where the truth or every member is missing.

    Examples:
        >>> from tailcast.scores import quantile_score
        >>> float(quantile_score([1, 2, 3], 6, 0.75))
        2.625
    """
    if np.ndim(level) or not 0 < level < 1:
        raise InputError(f"level is one number between 0 and 1, such as 0.9, not {level}.")

    def loss(pair: Pair) -> np.ndarray:
        return pinball(quantile_of(pair, level), pair.truth, level)

    return per_case(in_slabs(loss), members, (truth,), member_axis, member_dim)


def tail_calibration(
    members: Any,
    truth: Any,
    threshold: Any,
    *,
    tail: str = "upper",
    weights: Any = 1,
    member_axis: int = 0,
    member_dim: str | None = None,
) -> TailCalibration:
    """Were events forecast as often, and as large, as they came?

    The method is that of Allen, Koh, Segers and Ziegel (2024), and the metric index defines each
    result. Cases without a truth, a threshold or any member are left out. The other arguments are
    those of `twcrps`.

    Args:
        weights: One for each case, such as its area.

    Returns:
        Every score and curve, pooled over the cases. A calibrated ensemble has an
        `occurrence_ratio` of 1 and a `severity_bias` of 0.

    Examples:
        >>> from tailcast.scores import tail_calibration
        >>> found = tail_calibration([[1, 1], [6, 7]], [9, 0], threshold=5)
        >>> found.occurrence_ratio, found.severity_bias
        (1.0, -0.25)
    """
    sign = sign_of(tail)

    def statistic(pair: Pair, limit: np.ndarray) -> dict[str, np.ndarray]:
        return severity.excess_ranks(pair, Threshold(limit, sign))

    sums = pooled(statistic, members, (truth, threshold, weights), member_axis, member_dim)
    with np.errstate(divide="ignore", invalid="ignore"):
        found: dict[str, Any] = {metric.name: metric.score(sums) for metric in severity.METRICS}
        found["occurrence_ratio"] = sums["observed"] / sums["probability"]
    found = {name: value if value.ndim else float(value) for name, value in found.items()}
    return TailCalibration(int(sums["events"]), severity.LEVELS.copy(), **found)
