"""A metric is one statistic, which makes sums, and one function of those sums."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

import numpy as np

from tailcast.errors import InputError

Sums = Mapping[str, np.ndarray]
Form = Literal["single", "members", "even quantiles", "few quantiles", "gaussian"]
# The statistic of a "tail" takes `Bands`.
# "record" is an event that beats the history; "normal" and "rain" are climatologies.
Per = Literal["variable", "event", "tail", "record", "normal", "rain"]
Statistic = Callable[..., dict[str, np.ndarray]]


@dataclass(frozen=True)
class Measure:
    """How a score is named, read and laid out."""

    name: str
    _: KW_ONLY
    title: str = ""
    units: str = "{units}"  # {units} stands for the variable's.
    better: Literal["lower", "higher"] | float | None = "lower"  # A number is the ideal value.
    per: Per = "variable"
    ensemble_only: bool = False
    also: tuple[Form, ...] = ()  # Whether it is valid for "gaussian" and "few quantiles".
    default: bool = True  # Computed when no metrics are named.
    # A score may have a last axis. With `bins`, which names its entries given the event or the
    # tail, each is a row of scores.csv. With `axis`, it is a curve in results.nc.
    bins: Callable[[str], list[str]] | None = None
    axis: str | None = None
    ticks: tuple[float, ...] | None = None  # Along `axis`; by default 1, 2, 3 and so on.
    intervals: bool = True

    def __post_init__(self) -> None:
        if self.per not in get_args(Per):
            raise InputError(f"{self.name}: per must be variable, event or tail, not {self.per!r}.")
        if isinstance(self.better, str) and self.better not in ("lower", "higher"):
            raise InputError(f"{self.name}: better must be lower, higher, a number or None.")

    def suits(self, form: Form) -> bool:
        if form in ("gaussian", "few quantiles"):
            return form in self.also
        return form != "single" or not self.ensemble_only


@dataclass(frozen=True)
class Metric(Measure):
    """A score of your own, which `verify` gives leads, regions, intervals and differences.

    The manual's page "A metric of your own" lists the options, such as `units` and `better`.

    Args:
        name: As it will stand in scores.csv.
        statistic: Takes a `Pair` and returns named sums, made with `pair.total` and its kin. With
            `per="event"` it also takes a `Threshold`. Metrics that share one share its work.
        score: Takes those sums, with `weight` and `count` for the sample that they cover. They have
            leading axes (resamples, leads, regions), so it must work element by element.

    Examples:
        >>> from tailcast import Metric
        >>> def big_misses(pair):
        ...     return {"missed": pair.total(pair.truth - pair.mean > 3)}
        >>> rate = Metric("big_miss_rate", big_misses, lambda s: s["missed"] / s["weight"])
        >>> rate.score({"missed": 5.0, "weight": 100.0})
        0.05
    """

    statistic: Statistic
    score: Callable[[Sums], np.ndarray]
    _: KW_ONLY
    bounds: tuple[float, float] = (-np.inf, np.inf)  # Intervals stay inside.
    count: Callable[[Sums], np.ndarray] | None = None  # Pairs behind each bin.
    spatial: bool = False  # The statistic takes whole `Maps` in place of a pair.
    relative: bool = False  # Given as skill: 1 - score / the reference model's score.

    def suits(self, form: Form) -> bool:
        # A map of quantiles is not a possible field, so it has no spectrum or joint structure.
        of_fields = self.spatial and self.per == "variable"
        return super().suits(form) and not (of_fields and form == "even quantiles")


POSITIVE = (0.0, np.inf)


def mean_of(name: str) -> Callable[[Sums], np.ndarray]:
    """The score that is the weighted mean of one sum."""
    return lambda sums: sums[name] / sums["weight"]


def combined(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`sums @ weights` as one product: NumPy would make a tiny one for each resample."""
    product = sums.reshape(-1, len(weights)) @ weights
    return product.reshape(sums.shape[:-1] + weights.shape[1:])
