"""Scores of ensembles on plain NumPy, pandas and xarray arrays."""

from typing import Any

import numpy as np

from tailcast.scores.arrays.cases import in_one_pass, in_slabs, per_case, pooled
from tailcast.scores.arrays.inputs import sign_of
from tailcast.scores.compiled import single_pass
from tailcast.scores.compiled.single_pass import EMPIRICAL, FAIR
from tailcast.scores.families.average import ranks


def crps(
    members: Any,
    truth: Any,
    *,
    member_axis: int = 0,
    member_dim: str | None = None,
    fair: bool = True,
) -> Any:
    """Continuous ranked probability score, in the data's units; lower is better.

    For M members x and the truth y it is `mean |x_j - y| - sum |x_j - x_l| / (2 M (M - 1))`, the
    fair form of Ferro (2014). One member gives the absolute error. A missing member shrinks M.

    Args:
        members: The forecast, with one axis of members.
        truth: With the same axes but for that one. In xarray or pandas, the labels and units must
            agree exactly: nothing is aligned or converted.
        member_axis: Where the members lie in a NumPy array.
        member_dim: Their name in xarray. The usual names are recognised.
        fair: False divides by `2 M^2` instead, which suits members that are quantiles.

    Returns:
        A score for each case, labelled if the members are xarray. NaN where the truth or every
        member is missing.

    Examples:
        >>> from tailcast.scores import crps
        >>> round(float(crps([281, 282, 283, 284, float("nan")], 282.5)), 3)
        0.167
    """
    score = in_one_pass(single_pass.crps, 0, FAIR if fair else EMPIRICAL)
    return per_case(score, members, (truth, 0.0), member_axis, member_dim)


def twcrps(
    members: Any,
    truth: Any,
    threshold: Any,
    *,
    tail: str = "upper",
    member_axis: int = 0,
    member_dim: str | None = None,
    fair: bool = True,
) -> Any:
    """Threshold-weighted CRPS, in the data's units; lower is better.

    The CRPS of `max(x, t)` against `max(y, t)` (Allen, Ginsbourger and Ziegel, 2023). The other
    arguments are those of `crps`.

    Args:
        threshold: t, as one number or one for each case.
        tail: "lower" takes the minimum instead.

    Returns:
        A score for each case. NaN where the truth, the threshold or every member is missing.

    Examples:
        >>> from tailcast.scores import twcrps
        >>> round(float(twcrps([1, 2, 6], 8, threshold=5, fair=False)), 3)
        2.444
    """
    score = in_one_pass(single_pass.crps, sign_of(tail), FAIR if fair else EMPIRICAL)
    return per_case(score, members, (truth, threshold), member_axis, member_dim)


def brier(
    members: Any,
    truth: Any,
    threshold: Any,
    *,
    tail: str = "upper",
    member_axis: int = 0,
    member_dim: str | None = None,
    fair: bool = True,
) -> Any:
    """Brier score for passing a threshold, from 0 to 1; lower is better.

    `(p - o)^2`, less `p (1 - p) / (M - 1)` if fair (Ferro, 2014). p is the share of the M members
    present that lie strictly beyond the threshold, and o is 1 if the truth does. The arguments are
    those of `twcrps`.

    Returns:
        A score for each case. NaN where the truth, the threshold or every member is missing.

    Examples:
        >>> from tailcast.scores import brier
        >>> float(brier([1, 2, 6, 7], 8, threshold=5, fair=False))
        0.25
    """
    score = in_one_pass(single_pass.brier, sign_of(tail), FAIR if fair else EMPIRICAL)
    return per_case(score, members, (truth, threshold), member_axis, member_dim)


def error(members: Any, truth: Any, *, member_axis: int = 0, member_dim: str | None = None) -> Any:
    """The mean of the members present less the truth, in the data's units.

    Its mean is the bias, and its root mean square the RMSE. The arguments are those of `crps`.

    Returns:
        An error for each case. NaN where the truth or every member is missing.

    Examples:
        >>> from tailcast.scores import error
        >>> float(error([1, 2, 6], 5))
        -2.0
    """
    return per_case(in_slabs(lambda pair: pair.error), members, (truth,), member_axis, member_dim)


def variance(members: Any, *, member_axis: int = 0, member_dim: str | None = None) -> Any:
    """The variance of the M members present, with divisor M - 1, in the data's units squared.

    The root of its mean is the spread. The arguments are those of `crps`.

    Returns:
        A variance for each case. NaN where there are fewer than two members.

    Examples:
        >>> from tailcast.scores import variance
        >>> float(variance([1, 2, 6]))
        7.0
    """
    return per_case(in_slabs(lambda pair: pair.variance), members, (0,), member_axis, member_dim)


def rank_histogram(
    members: Any,
    truth: Any,
    *,
    weights: Any = 1,
    member_axis: int = 0,
    member_dim: str | None = None,
) -> np.ndarray:
    """Where the truth ranks among the members, over all cases. Flat is calibrated (Hamill, 2001).

    A tie is shared among the tied ranks. A case with missing members is stretched over all the
    ranks, and one without a truth is left out. The other arguments are those of `crps`.

    Args:
        weights: One for each case, such as its area.

    Returns:
        The share of the cases at each of the M + 1 ranks, lowest first.

    Examples:
        >>> from tailcast.scores import rank_histogram
        >>> rank_histogram([0, 0, 3], 0).round(2)
        array([0.33, 0.33, 0.33, 0.  ])
    """
    others = truth, 0, weights
    totals = pooled(lambda pair, _: ranks(pair), members, others, member_axis, member_dim)["ranks"]
    with np.errstate(invalid="ignore"):
        return totals / totals.sum()
