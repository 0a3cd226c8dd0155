"""Value, ROC, reliability and contingency scores of plain probabilities and outcomes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcast.compiling import SumsOut, Values, Weights, kernel
from tailcast.errors import InputError
from tailcast.scores.arrays.inputs import as_floats, as_weights, like, require_same_index
from tailcast.scores.families.contingency import MAJORITY, Contingency
from tailcast.scores.families.decisions import RELIABILITY_EDGES
from tailcast.scores.families.value import COST_LOSS, best_saving, relative_value, saving

_SLOTS = 2048  # Enough for each probability of an ensemble to have its own.
_CASES_AT_ONCE = 2**16


@dataclass(frozen=True)
class Roc:
    """From always acting to never acting. At each point, one acts above `trigger`."""

    trigger: np.ndarray
    false_alarm_rate: np.ndarray
    hit_rate: np.ndarray
    area: float


@dataclass(frozen=True)
class Reliability:
    """For each bin: the mean probability, how often the event came, and the share of forecasts."""

    probability: np.ndarray
    frequency: np.ndarray
    share: np.ndarray


def economic_value(
    probability: Any,
    outcome: Any,
    cost_loss: Any = COST_LOSS,
    *,
    weights: Any = None,
    potential: bool = False,
) -> np.ndarray:
    """Relative economic value (Richardson, 2000): 1 is perfect, 0 is always or never acting.

    With h, f and m the shares of hits, false alarms and misses, s = h + m and a cost-loss ratio a,
    it is `(min(a, s) - a (h + f) - m) / (min(a, s) - a s)`. One acts when the probability exceeds
    a. Cases that lack a probability or an outcome are left out.

    Args:
        probability: From 0 to 1, as `probability` gives for members.
        outcome: 1 or True where the event came. It has the same shape, or the same labels.
        cost_loss: One ratio or several, between 0 and 1.
        weights: Broadcast to the cases.
        potential: Act above the trigger that is best in hindsight, which is optimistic.

    Returns:
        The value at each ratio. NaN if the event never or always came.

    Examples:
        >>> from tailcast.scores import economic_value
        >>> economic_value([0.0, 0.3, 0.3, 0.9], [0, 0, 1, 1], [0.2, 0.5])
        array([0.5, 0.5])
    """
    ratios = as_floats(cost_loss, "cost_loss").astype(float).ravel()
    if not ((ratios > 0) & (ratios < 1)).all():
        raise InputError(f"Cost-loss ratios lie between 0 and 1, not at {cost_loss}.")
    levels, quiet, events = _tabulate(probability, outcome, weights)
    if potential:
        saved = best_saving(events, quiet, ratios)
    else:
        first = _first_above(levels, ratios)
        saved = saving(_from_each(events)[first], _from_each(quiet)[first], ratios)
    return relative_value(saved, events.sum(), quiet.sum(), ratios).reshape(np.shape(cost_loss))[()]


def roc_curve(probability: Any, outcome: Any, *, weights: Any = None) -> Roc:
    """The hit rate against the false alarm rate, at every distinct probability.

    The area under it is the chance that an event had a higher probability than a quiet case, a tie
    counting half (Mason and Graham, 2002): 1 is perfect and 0.5 no skill. The arguments and the
    rule for gaps are those of `economic_value`.

    Returns:
        The curve and its `area`, which is NaN if the event never or always came.

    Examples:
        >>> from tailcast.scores import roc_curve
        >>> roc_curve([0.0, 0.3, 0.3, 0.9], [0, 0, 1, 1]).area
        0.875
    """
    levels, quiet, events = _tabulate(probability, outcome, weights)
    with np.errstate(invalid="ignore"):
        rates = _from_each(quiet) / quiet.sum(), _from_each(events) / events.sum()
        return Roc(
            np.r_[-np.inf, levels],
            *rates,
            float(events @ (np.cumsum(quiet) - quiet / 2) / (events.sum() * quiet.sum())),
        )


def reliability_curve(
    probability: Any, outcome: Any, *, edges: Any = RELIABILITY_EDGES, weights: Any = None
) -> Reliability:
    """How often the event came, by forecast probability. Ideally the two are equal (Wilks, 2011).

    The other arguments and the rule for gaps are those of `economic_value`.

    Args:
        edges: Each bin's upper edge, which it includes. They rise, and end at 1.

    Returns:
        Each bin's mean `probability`, observed `frequency` and `share` of the cases. The first two
        are NaN in an empty bin.

    Examples:
        >>> from tailcast.scores import reliability_curve
        >>> reliability_curve([0.0, 0.3, 0.8, 0.9], [0, 0, 0, 1], edges=[0.5, 1]).frequency
        array([0. , 0.5])
    """
    edges = as_floats(edges, "edges").astype(float).ravel()
    if not edges.size or edges[-1] != 1 or not (np.diff(edges) > 0).all():
        raise InputError(f"edges must rise and end at 1, which {edges} do not.")
    levels, quiet, events = _tabulate(probability, outcome, weights)
    bins, cases = np.searchsorted(edges.astype(levels.dtype), levels), quiet + events
    total, stated, came = (
        np.bincount(bins, w, edges.size) for w in (cases, cases * levels, events)
    )
    with np.errstate(invalid="ignore"):
        return Reliability(stated / total, came / total, total / total.sum())


def contingency_table(
    probability: Any, outcome: Any, *, trigger: float = MAJORITY, weights: Any = None
) -> Contingency:
    """Hits, misses, false alarms and correct negatives, with their scores (Wilks, 2011).

    The other arguments and the rule for gaps are those of `economic_value`.

    Args:
        probability: From 0 to 1, or True and False.
        trigger: The forecast says yes above this probability.

    Returns:
        The four weights, and `hit_rate`, `false_alarm_ratio`, `false_alarm_rate`, `frequency_bias`,
        `csi`, `ets` and `sedi` as the metric index defines them.

    Examples:
        >>> from tailcast.scores import contingency_table
        >>> float(contingency_table([True, True, False], [True, False, True]).hit_rate)
        0.5
    """
    if not 0 <= trigger < 1:
        raise InputError(f"The trigger is a probability below 1, such as 0.5, not {trigger}.")
    levels, quiet, events = _tabulate(probability, outcome, weights)
    yes = _first_above(levels, np.array(trigger))
    return Contingency(events[yes:].sum(), events[:yes].sum(), quiet[yes:].sum(), quiet[:yes].sum())


def _first_above(levels: np.ndarray, triggers: np.ndarray) -> np.ndarray:
    # In the probabilities' precision, or a float32 0.1 would exceed 0.1.
    return np.searchsorted(levels, triggers.astype(levels.dtype), side="right")


def _from_each(weights: np.ndarray) -> np.ndarray:
    return np.append(np.cumsum(weights[::-1])[::-1], 0)


@kernel
def _add_to_slots(probability: Values, outcome: Values, weights: Weights, out: SumsOut) -> None:
    """A slot holds one probability, its quiet weight and its event weight. The last is a flag."""
    for case in range(probability.size):
        stated, came = probability[case], outcome[case]
        if (stated >= 0) & (stated <= 1) & (came * (1 - came) == 0):
            slot = np.uint32(np.int32(stated * _SLOTS))
            if out[slot, 0] != stated:
                if out[slot, 0] >= 0:
                    out[-1, 0] = 1
                    return
                out[slot, 0] = stated
            out[slot, np.uint32(1 + (came > 0))] += weights[case]
        elif stated == stated and came == came:
            out[-1, 0] = 1
            return


def _tabulate(probability: Any, outcome: Any, weights: Any) -> tuple[np.ndarray, ...]:
    """The distinct probabilities, rising, and the weight of quiet cases and of events at each."""
    stated, came, weights = _flatten(probability, outcome, weights)
    slots = np.zeros((_SLOTS + 2, 3))
    slots[:, 0] = -1
    ones = np.ones(min(stated.size, _CASES_AT_ONCE))
    for first in range(0, stated.size, _CASES_AT_ONCE):
        part = slice(first, first + _CASES_AT_ONCE)
        outcomes = np.ascontiguousarray(came[part], stated.dtype)
        _add_to_slots(stated[part], outcomes, ones if weights is None else weights[part], slots)
        if slots[-1, 0] > 0:
            return _tabulate_by_sorting(stated, came, weights)
    levels, quiet, events = slots[slots[:, 0] >= 0].T
    if not levels.size:
        raise InputError("No case has both a probability and an outcome.")
    return levels.astype(stated.dtype), quiet, events


def _tabulate_by_sorting(
    stated: np.ndarray, came: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    known = ~(np.isnan(stated) | np.isnan(came))
    stated, came = stated[known], came[known]
    if stated.min() < 0 or stated.max() > 1:
        raise InputError(
            f"Probabilities run from {stated.min():g} to {stated.max():g}. Give them from 0 to 1."
        )
    if ((came != 0) & (came != 1)).any():
        raise InputError("Outcomes must be 0 or 1. Compare the truth with the threshold first.")
    levels, index = np.unique(stated, return_inverse=True)
    weights = None if weights is None else weights[known]
    table = np.bincount(2 * index + (came == 1), weights, 2 * levels.size).astype(float)
    return levels, table[::2], table[1::2]


def _flatten(probability: Any, outcome: Any, weights: Any) -> tuple[Any, ...]:
    if hasattr(probability, "dims"):
        outcome, weights = (like(probability, other) for other in (outcome, weights))
    require_same_index(probability, (outcome, weights))
    stated = as_floats(probability, "the probabilities")
    # Booleans and integers are converted later, in pieces that stay in cache.
    plain = type(outcome) is np.ndarray and outcome.dtype.kind in "biu"
    came = outcome if plain else as_floats(outcome, "the outcomes")
    if came.shape != stated.shape:
        raise InputError(f"The probabilities have shape {stated.shape}, the outcomes {came.shape}.")
    if weights is not None:
        weights = as_weights(weights, stated.shape).ravel()
    return stated.ravel(), came.ravel(), weights
