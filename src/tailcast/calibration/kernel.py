"""The correction of one lead at each point, learnt one observation at a time.

The centre is a ridge regression of the error, and the width one of the absolute error. Quantiles
of the standardised error give the shape. A last step mixes the raw members back in, as far as
that would have lowered the CRPS so far. Bounded variables go through all this as square roots.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tailcast.calibration import numerics
from tailcast.calibration.numerics import from_roots, to_roots
from tailcast.calibration.state import (
    CENTRE,
    CENTRE_PRIOR,
    CLOCK,
    DAY,
    INDEPENDENT,
    MEMORY,
    RECENT,
    ROUGH,
    SETTLED,
    SHAPE_PRIOR,
    TRUST,
    WIDTH,
    WIDTH_PRIOR,
)
from tailcast.compiling import cached, step


class Plan(NamedTuple):
    """What all points share. Times are in seconds."""

    issued: np.ndarray  # (case,)
    known: np.ndarray  # (lesson,)
    clock: np.ndarray  # (lesson, CLOCK)
    order: np.ndarray  # The lessons, as they become known.
    due: np.ndarray  # (case,): how many of those it may use.
    levels: np.ndarray  # (member,): probability levels,
    normal: np.ndarray  # the standard normal quantiles there,
    density: np.ndarray  # and their density.
    low: float
    high: float
    guessed: bool  # In place of `low` and `high`, try 0 and 1 until the data rules them out.
    warm_up: int


class Scratch(NamedTuple):
    x: np.ndarray  # The centre's predictors,
    v: np.ndarray  # and the width's.
    equations: np.ndarray
    raw: np.ndarray
    quantiles: np.ndarray
    ranks: np.ndarray
    taken: np.ndarray


def new_scratch(size: int) -> Scratch:
    regressions = np.empty(CENTRE), np.empty(WIDTH), np.empty((CENTRE + 1, CENTRE))
    padded = np.full(size if size < 8 else -(-size // 16) * 16, np.inf)
    return Scratch(*regressions, padded, np.empty(size), np.empty(size, int), np.empty(size, int))


@partial(cached, allocates=False)
def walk(
    states: Any, shapes: Any, lessons: Any, members: Any, plan: Plan, work: Scratch, out: Any
) -> None:
    """Correct `members` (point, case, member) into `out`, learning as observations fall due.

    `lessons` (point, lesson) ends with these cases' own.
    """
    held = plan.known.size - plan.issued.size
    for point in range(states.size):
        state, shape, learnt = states[point], shapes[point], 0
        for case in range(plan.issued.size):
            for past in plan.order[learnt : plan.due[case]]:
                lesson = lessons[point, past]
                if math.isfinite(lesson.truth) and math.isfinite(lesson.mean):
                    _learn(state, shape, lesson, plan.known[past], plan.clock[past], plan, work)
            learnt = plan.due[case]
            lesson, result = lessons[point, held + case], out[point, case]
            present = _summarise(state, members[point, case], lesson, plan, work.raw)
            _recall(state, plan.issued[case], lesson)
            lesson.landed[:] = np.nan
            if present and state.cases >= SETTLED:
                _correct(state, shape, lesson, plan.clock[held + case], plan, work, result)
            if not present or state.cases < plan.warm_up:
                result[:] = np.nan


@step
def _summarise(state: Any, members: Any, lesson: Any, plan: Plan, raw: Any) -> bool:
    """Note the mean and spread, and repeat the members in `raw`. Missing ones take the mean."""
    present, total, squares, least, most = 0, 0.0, 0.0, 0.0, 0.0
    for i in range(members.size):
        if math.isfinite(members[i]):
            present, total = present + 1, total + to_roots(members[i], plan.low, plan.high)
            least, most = min(least, members[i]), max(most, members[i])
    _note_passing(state.strayed, least)
    _note_passing(state.strayed, most)
    lesson.mean = mean = total / present
    stand_in = from_roots(mean, plan.low, plan.high)
    for i in range(members.size):
        raw[i] = members[i] if math.isfinite(members[i]) else stand_in
        squares += (to_roots(raw[i], plan.low, plan.high) - mean) ** 2
    lesson.spread = math.sqrt(squares / present)
    if lesson.spread < 1e-12 * abs(mean):  # Rounding, which the regression would take seriously.
        lesson.spread = 0.0
    for i in range(members.size, plan.levels.size):
        raw[i] = raw[i - members.size]
    return present > 0


@step
def _recall(state: Any, now: float, lesson: Any) -> None:
    """The mean recent errors, which fade to zero as they age."""
    for k in range(2):
        fade = math.exp(min(state.time - now, 0.0) / RECENT[k])
        lesson.recent[k] = state.recent[k, 0] * fade / (state.recent[k, 1] * fade + 1)


@step
def _note_passing(flags: Any, value: float) -> None:
    if value < 0:
        flags[0] = 1
    if not 0 <= value <= 1:
        flags[1] = 1


@step
def _bounds(state: Any, plan: Plan) -> tuple[float, float]:
    """Any value past a guessed bound ends it, but no member does once observations lie on it."""
    if not plan.guessed:
        return plan.low, plan.high
    lower = state.passed[0] or (state.strayed[0] and state.touched[0] < 3)
    upper = state.passed[1] or (state.strayed[1] and state.touched[1] < 3)
    return -np.inf if lower else 0.0, np.inf if upper else 1.0


@step
def _edge(bound: float, plan: Plan) -> float:
    return to_roots(bound, plan.low, plan.high) if math.isfinite(bound) else bound


@step
def _predict(state: Any, lesson: Any, clock: Any, x: Any, v: Any) -> tuple[float, float]:
    """The centre and standard deviation, leaving their predictors in `x` and `v`."""
    # What drizzle has taught must not scale a monsoon: far outside the past, follow the forecast.
    span = state.range[1] - state.range[0]
    forecast = min(max(lesson.mean, state.range[0] - span), state.range[1] + span)
    anomaly = forecast - state.level
    x[0] = v[0] = 1.0
    for k in range(CLOCK):
        x[1 + k] = v[1 + k] = clock[k]
    x[5], x[6], x[7] = forecast, anomaly * clock[0], anomaly * clock[1]
    x[8], x[9] = lesson.recent[0], lesson.recent[1]
    v[5], v[6] = forecast, min(lesson.spread, 2 * state.widest)
    centre, width = lesson.mean, 0.0
    for k in range(CENTRE):
        centre += state.centre[k] * x[k]
    for k in range(WIDTH):
        width += state.width[k] * v[k]
    # Where nearly all observations lie on a bound, little else holds the regressions down.
    centre, width = min(centre, lesson.mean + 2 * state.worst), min(width, state.worst)
    return centre, max(width, state.size / 4, lesson.spread / 8)


@step
def _correct(
    state: Any, shape: Any, lesson: Any, clock: Any, plan: Plan, work: Scratch, result: Any
) -> None:
    centre, width = _predict(state, lesson, clock, work.x, work.v)
    low, high = _bounds(state, plan)
    bottom, top = _edge(low, plan), _edge(high, plan)
    quantiles, ranks = work.quantiles, work.ranks
    numerics.rank(work.raw, ranks, work.taken)
    for i in range(ranks.size):
        quantiles[ranks[i]] = to_roots(work.raw[i], plan.low, plan.high)
    _continue_past_bounds(quantiles, bottom, top, width, plan.normal)

    share = _raw_share(state, ranks.size)
    truth, slope, curvature = to_roots(lesson.truth, plan.low, plan.high), 0.0, 0.0
    margins, on_low, on_high = (state.margin[0] * state.size, state.margin[1] * state.size), 0, 0
    for i in range(ranks.size):
        fitted = centre + width * shape[i]
        gap = quantiles[i] - fitted
        mixed = fitted + share * gap
        counted = gap * ((bottom < mixed) & (mixed < top))
        slope += counted * ((truth < mixed) - plan.levels[i])
        curvature += counted * gap * plan.density[i]
        under, over = mixed <= bottom + margins[0], mixed >= top - margins[1]
        inside = min(max(from_roots(mixed, plan.low, plan.high), low), high)
        quantiles[i] = low if under else high if over else inside
        on_low, on_high = on_low + under, on_high + over
    lesson.landed[0], lesson.landed[1] = on_low / ranks.size, on_high / ranks.size
    if width > 0:  # A parabola for this case's CRPS, for use once its observation is known.
        lesson.mixing[0], lesson.mixing[1] = slope - share * curvature / width, curvature / width
    for i in range(ranks.size):
        result[i] = quantiles[ranks[i]]


@step
def _raw_share(state: Any, members: int) -> float:
    """The lowest point of the past cases' parabolas."""
    slope, curvature = state.mixing[0], state.mixing[1]
    plainly_off = state.worst > 3 * state.widest and not state.touched[0]  # Rain has outliers.
    if plainly_off and not curvature > 0:  # Before any corrected case has met its observation.
        return 0.0
    # Where it is mostly dry, the fit rests on the few wet cases, however many there are in all.
    dry_odds = state.touched[0] / (state.cases - state.touched[0] + 1)
    trust = TRUST * members * state.size * (state.widest > 0) * (1 + dry_odds / 2)
    firmness = trust + curvature
    return min(max((trust - slope) / firmness, 0.0), 1.0) if firmness > 0 else 0.0


@step
def _continue_past_bounds(raw: Any, bottom: float, top: float, width: float, normal: Any) -> None:
    """Spread sorted members that lie on a bound beyond it, so that mixing keeps dry days dry."""
    first, last = 0, raw.size - 1
    while first < last and raw[first] <= bottom:
        first += 1
    while last > 0 and raw[last] >= top:
        last -= 1
    for i in range(first):
        raw[i] = bottom + width * (normal[i] - normal[first])
    for i in range(last + 1, raw.size):
        raw[i] = top + width * (normal[i] - normal[last])


@step
def _learn(
    state: Any, shape: Any, lesson: Any, time: float, clock: Any, plan: Plan, work: Scratch
) -> None:
    elapsed = max(time - state.time, 0.0) if state.cases else 0.0
    keep = math.exp(-min(elapsed, 30 * DAY) / MEMORY)  # A gap in the data teaches nothing new.
    news = min(max(elapsed / INDEPENDENT, 1 / 48), 1.0) if state.cases else 1.0
    truth = to_roots(lesson.truth, plan.low, plan.high)
    _note_case(state, lesson, time)
    state.worst = max(state.worst, abs(truth - lesson.mean))
    centre, width = _predict(state, lesson, clock, work.x, work.v)
    error = truth - centre
    size, weight, precision = abs(error) / numerics.MEAN_SIZE, 1.0, 1.0
    if state.cases > SETTLED and min(width, state.size) > 0:
        low, high = _bounds(state, plan)
        below, above = (_edge(low, plan) - centre) / width, (_edge(high, plan) - centre) / width
        gain = news / (state.width_sums[0] + SHAPE_PRIOR)
        _learn_shape(shape, error / width, below, above, gain, plan)
        _learn_margins(state, lesson, low, high, 8 * gain)
        precision = min(max(state.size / width, 0.1), 4.0)
        if not low < lesson.truth < high:
            side = 1.0 if lesson.truth <= low else -1.0
            move, weight, size = numerics.censored(below if side > 0 else -above)
            error, size = side * move * width, size * width

    target = centre + error - lesson.mean
    numerics.add_case(state.centre_sums, work.x, target, news * weight * precision, keep)
    resolve = state.cases < 100 or int(state.cases) % 4 == 0  # By then, one case changes little.
    if state.cases > ROUGH:
        numerics.add_case(state.width_sums, work.v, size, news * weight * precision, keep)
        state.size += (size - state.size) / min(state.cases - ROUGH, 365)
        explained = state.centre[8] * work.x[8] + state.centre[9] * work.x[9]
        _note_error(state, weight * (error + explained), elapsed)
        if resolve:
            numerics.solve(state.width_sums, WIDTH_PRIOR, state.width, work.equations)
    if resolve:
        numerics.solve(state.centre_sums, CENTRE_PRIOR, state.centre, work.equations)
        for k in (8, 9):  # Errors that fed on themselves would grow without limit.
            state.centre[k] = min(max(state.centre[k], -0.5), 0.8)
    for k in range(2):  # Early cases count for less: they judged a rougher correction.
        state.mixing[k] *= keep * (1 - 1 / state.cases)
        state.mixing[k] += news * lesson.mixing[k]


@step
def _note_case(state: Any, lesson: Any, time: float) -> None:
    if not state.cases:
        state.range[:] = lesson.mean
    state.cases, state.time = state.cases + 1, time
    state.level += (lesson.mean - state.level) / state.cases
    state.range[0] = min(state.range[0], lesson.mean)
    state.range[1] = max(state.range[1], lesson.mean)
    state.widest = max(state.widest, lesson.spread)
    _note_passing(state.passed, lesson.truth)
    for bound in range(2):
        state.touched[bound] += lesson.truth == bound


@step
def _note_error(state: Any, error: float, elapsed: float) -> None:
    for k in range(2):
        fade = math.exp(-elapsed / RECENT[k])
        state.recent[k, 0] = state.recent[k, 0] * fade + error
        state.recent[k, 1] = state.recent[k, 1] * fade + 1


@step
def _learn_shape(shape: Any, z: float, below: float, above: float, gain: float, plan: Plan) -> None:
    """A Robbins-Monro step for each quantile that lay inside the bounds."""
    for i in range(shape.size):
        inside = (below < shape[i]) & (shape[i] < above)
        stride = gain / max(plan.density[i], 0.025)  # Or one outlier would fling the far tail.
        shape[i] += inside * stride * (plan.levels[i] - (z < shape[i]))
    numerics.restore_order(shape)


@step
def _learn_margins(state: Any, lesson: Any, low: float, high: float, gain: float) -> None:
    """The CRPS hardly minds a trace of rain on a dry day, so zeros are counted on their own."""
    if math.isfinite(lesson.landed[0]):
        for k, observed in enumerate((lesson.truth <= low, lesson.truth >= high)):
            margin = state.margin[k] + gain * (observed - lesson.landed[k])
            state.margin[k] = min(max(margin, 0.0), 0.5)
