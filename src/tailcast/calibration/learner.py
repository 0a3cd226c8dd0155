"""Walk one lead's forecasts forward in time, in as many pieces as memory asks for."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from tailcast.calibration.state import DAY, LESSON, SETTLED, STATE
from tailcast.errors import InputError
from tailcast.scores.arrays.inputs import as_floats
from tailcast.sources.field import even_levels
from tailcast.weather.times import TIME

if TYPE_CHECKING:
    from tailcast.calibration.kernel import Plan

WARM_UP = 20  # Observations that a point needs before its forecasts count as calibrated.
SIZE = 50  # Members for a forecast that has too few of its own.
FEWEST, MOST = 4, 1000
_PIECE_VALUES = 2**17  # For one thread at a time: small enough to stay in its cache.

Bounds = tuple[float | None, float | None]


def walk_forward(
    members: ArrayLike,
    truth: ArrayLike,
    *,
    issued: ArrayLike,
    known: ArrayLike,
    bounds: Bounds | None = (None, None),
    size: int | None = None,
    warm_up: int = WARM_UP,
) -> np.ndarray:
    """Calibrate the forecasts of one lead, each from the observations known when it was issued.

    Args:
        members: (case, member) or (case, member, point). One member is a deterministic forecast.
        truth: (case,) or (case, point). Where it is NaN the case is corrected but teaches nothing.
        issued: when each forecast is made, as datetime64 in time order. Cases may share a time.
        known: when each case's observation becomes known. It is used by later cases issued at
            or after that time. This also gives the case's season and time of day.
        bounds: the variable's least and greatest value, such as (0, 1) for a capacity factor or
            (0, None) for rain. None keeps within 0 and 1, or above 0, for as long as every
            value known so far has.
        size: members to return, no fewer than given: by default as many, or 50 for under four.
        warm_up: the observations that a point needs before its first calibrated forecast.

    Returns:
        (case, size[, point]): quantiles at the levels (i - 0.5) / size, in the raw members' rank
        order. NaN during the warm-up and where a case has no member. For another level, use
        `np.quantile(result, level, axis=1, method="hazen")`.

    Examples:
        >>> import numpy as np
        >>> from tailcast.calibration import walk_forward
        >>> day = np.timedelta64(1, "D")
        >>> days = np.datetime64("2024-01-01") + np.arange(200) * day
        >>> signal, noise = np.random.default_rng(0).normal(size=(2, 200))  # Simulated.
        >>> too_warm, truth = signal[:, None] + 3, signal + noise / 4
        >>> members = walk_forward(too_warm, truth, issued=days, known=days + day)
        >>> members.shape, bool(abs(np.nanmean(members - truth[:, None])) < 0.1)
        ((200, 50), True)
    """
    forecast, observed = as_floats(members, "the members"), as_floats(truth, "the truth")
    try:
        starts, ends = np.asarray(issued, TIME), np.asarray(known, TIME)
    except (TypeError, ValueError):
        raise InputError("Give `issued` and `known` as arrays of times.") from None
    if (
        forecast.ndim not in (2, 3)
        or observed.shape != forecast.shape[:1] + forecast.shape[2:]
        or not starts.shape == ends.shape == forecast.shape[:1]
    ):
        raise InputError(
            f"The members are {forecast.shape}, the truth {observed.shape}, and the times "
            f"{starts.shape} and {ends.shape}. Give (case, member[, point]), (case[, point]) and "
            "one time per case."
        )
    if np.isnat(starts).any() or np.isnat(ends).any() or (starts[1:] < starts[:-1]).any():
        raise InputError("The cases are not in time order, or lack a time. Sort them by `issued`.")
    cube, table = (
        (forecast, observed) if forecast.ndim == 3 else (forecast[..., None], observed[:, None])
    )
    method = Method.choose(cube.shape[1], size=size, bounds=bounds, warm_up=warm_up)
    result = Learner.new(method, cube.shape[2]).advance(cube, table, starts, ends)
    return result if forecast.ndim == 3 else result[..., 0]


def normal_quantiles(size: int) -> np.ndarray:
    return np.array([NormalDist().inv_cdf(level) for level in even_levels(size)])


@dataclass(frozen=True)
class Method:
    size: int
    bounds: Bounds | None
    warm_up: int

    def __post_init__(self) -> None:
        if not FEWEST <= self.size <= MOST:
            raise InputError(f"Calibration takes {FEWEST} to {MOST:,} members, not {self.size:,}.")
        if self.warm_up < SETTLED:
            raise InputError(f"The warm-up must be at least {SETTLED} observations.")
        if not self.limits[0] < self.limits[1]:
            raise InputError("The lower bound must be below the upper one.")

    @classmethod
    def choose(
        cls, members: int, *, size: int | None, bounds: Bounds | None, warm_up: int
    ) -> "Method":
        if size is None:
            size = members if members >= FEWEST else SIZE
        if size < members:
            raise InputError(
                f"{size} members cannot keep the rank order of {members}. Ask for at least as many."
            )
        if bounds is not None:
            low, high = bounds
            bounds = None if low == -math.inf else low, None if high == math.inf else high
        return cls(size, bounds, warm_up)

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.bounds or (None, None)
        return -math.inf if low is None else float(low), math.inf if high is None else float(high)


@dataclass(eq=False)
class Learner:
    """What the past has taught about one lead at some points."""

    method: Method
    states: np.ndarray  # (point,)
    shapes: np.ndarray  # (point, member)
    lessons: np.ndarray  # (point, lesson): of forecasts whose observations are not known yet,
    known: np.ndarray  # and when they will be.

    @classmethod
    def new(cls, method: Method, points: int) -> "Learner":
        shapes = np.tile(normal_quantiles(method.size), (points, 1))
        lessons = np.zeros((points, 0), LESSON)
        return cls(method, np.zeros(points, STATE), shapes, lessons, np.zeros(0, TIME))

    def at(self, points: slice) -> "Learner":
        arrays = self.states[points], self.shapes[points], self.lessons[points]
        return Learner(self.method, *arrays, self.known)

    @classmethod
    def join(cls, parts: Sequence["Learner"]) -> "Learner":
        """The inverse of `at`, for parts that have seen the same cases."""
        arrays = zip(*((part.states, part.shapes, part.lessons) for part in parts), strict=True)
        states, shapes, lessons = map(np.concatenate, arrays)
        return cls(parts[0].method, states, shapes, lessons, parts[0].known)

    def advance(
        self, members: np.ndarray, truth: np.ndarray, issued: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        """Calibrate the next cases: (case, member, point), with the truth as (case, point)."""
        from tailcast.calibration.kernel import new_scratch, walk

        size, held, points = self.method.size, self.known.size, self.states.size
        known = np.concatenate([self.known, known])
        # A forecast never learns from its own observation, even at lead 0.
        first_use = np.maximum(np.searchsorted(issued, known), np.arange(known.size) - held + 1)
        plan, waiting = self._plan(issued, known, first_use), first_use >= issued.size
        out = np.empty((issued.size, size, points), np.result_type(members, np.float32))
        kept = np.empty((points, waiting.sum()), LESSON)

        def correct(piece: slice) -> None:
            rows = np.array(members[..., piece].transpose(2, 0, 1), float, order="C")
            lessons = np.zeros((len(rows), known.size), LESSON)
            lessons[:, :held], lessons["truth"][:, held:] = self.lessons[piece], truth[:, piece].T
            result, work = np.empty((*rows.shape[:2], size)), new_scratch(size)
            walk(self.states[piece], self.shapes[piece], lessons, rows, plan, work, result)
            out[..., piece], kept[piece] = result.transpose(1, 2, 0), lessons[:, waiting]

        width = max(1, _PIECE_VALUES // max(1, issued.size * size))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(correct, (slice(at, at + width) for at in range(0, points, width))))
        self.lessons, self.known = kept, known[waiting]
        return out

    def _plan(self, issued: np.ndarray, known: np.ndarray, first_use: np.ndarray) -> "Plan":
        from tailcast.calibration.kernel import Plan

        method, order = self.method, np.lexsort((known, first_use))
        days, normal = known.astype(float) / DAY, normal_quantiles(method.size)
        year, day = 2 * np.pi * (days / 365.2425 % 1), 2 * np.pi * (days % 1)
        return Plan(
            issued=issued.astype(float),
            known=known.astype(float),
            clock=np.stack([np.sin(year), np.cos(year), np.sin(day), np.cos(day)], axis=1),
            order=order,
            due=np.searchsorted(first_use[order], np.arange(issued.size), "right"),
            levels=np.array(even_levels(method.size)),
            normal=normal,
            density=np.exp(-(normal**2) / 2) / math.sqrt(2 * math.pi),
            low=method.limits[0],
            high=method.limits[1],
            guessed=method.bounds is None,
            warm_up=int(method.warm_up),
        )
