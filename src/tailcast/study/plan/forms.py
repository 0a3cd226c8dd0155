"""What a forecast's member axis holds, and so how it is scored."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tailcast.errors import InputError
from tailcast.scores.circular import CircularPair
from tailcast.scores.ensemble import Scratch
from tailcast.scores.metric import Form
from tailcast.scores.pair import Pair
from tailcast.scores.stated import (
    EvenQuantiles,
    FewQuantiles,
    Gaussian,
    mean_of_gaussian,
    median_of,
)
from tailcast.sources import Field
from tailcast.weather.directions import is_direction

DESCRIPTIONS: dict[Form, str] = {
    "single": "is not an ensemble",
    "even quantiles": "is made of quantiles",
    "few quantiles": "gives only some quantiles",
    "gaussian": "gives a mean and a standard deviation",
}
WITH_MEMBERS: tuple[Form, ...] = ("single", "members", "even quantiles")  # Possible outcomes.


def form_of(field: Field) -> Form:
    if field.gaussian:
        return "gaussian"
    if field.quantiles is None:
        return "members" if field.members > 1 else "single"
    count = len(field.quantiles)
    # Each member must stand for an equal share of probability, to within 2.5%.
    even = np.abs(np.array(field.quantiles) - (np.arange(count) + 0.5) / count).max() <= 0.0251
    exact = np.allclose(np.diff(field.quantiles), np.diff(field.quantiles)[:1], atol=2e-3)
    return "even quantiles" if even and exact and count > 3 else "few quantiles"


def pair_maker(field: Field) -> Callable[[np.ndarray, np.ndarray, Scratch], Pair]:
    if is_direction(field.variable, field.units):
        return CircularPair
    form = form_of(field)
    if form in ("even quantiles", "few quantiles"):
        kind = EvenQuantiles if form == "even quantiles" else FewQuantiles
        return partial(kind, levels=np.array(field.quantiles))
    return Gaussian if form == "gaussian" else Pair


def as_members(field: Field, block: np.ndarray) -> np.ndarray:
    """A block of the field as possible outcomes: its centre alone, if it has no such members."""
    form = form_of(field)
    if form == "few quantiles":
        return median_of(block, np.array(field.quantiles))
    return mean_of_gaussian(block) if form == "gaussian" else block


def with_members(field: Field) -> Field:
    """The field as `as_members` gives it."""
    if form_of(field) in WITH_MEMBERS:
        return field
    if field.quantiles and not field.quantiles[0] <= 0.5 <= field.quantiles[-1]:
        raise InputError(f"{field.origin} has no quantile at or around the median. Add its P50.")

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        return as_members(field, field.read(times, leads, points))

    return replace(field, members=1, read=read, quantiles=None, gaussian=False)
