"""The quantile score, or pinball loss, of stated quantiles and of an ensemble's."""

from functools import partial

import numpy as np

from tailcast.scores.metric import POSITIVE, Metric
from tailcast.scores.pair import Pair
from tailcast.scores.stored_names import store_as

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


def quantile_of(pair: Pair, level: float) -> np.ndarray:
    """As the forecast states it, else NumPy's default quantile of the members present."""
    if (stated := pair.stated_quantile(level)) is not None:
        return stated
    complete = pair.count.min() == pair.size
    last = np.maximum(pair.size if complete else pair.count, 1).astype(np.intp) - 1
    place = level * last
    if not pair.fair:  # Each member is the quantile in the middle of its share.
        place = np.clip(place + level - 0.5, 0, last)
    lower = place.astype(np.intp)
    below, above = pair.ranked(lower), pair.ranked(np.minimum(lower + 1, last))
    return below + (place - lower).astype(pair.dtype) * (above - below)


def pinball(quantile: np.ndarray, truth: np.ndarray, level: float) -> np.ndarray:
    shortfall = truth - quantile
    return np.maximum(level * shortfall, (level - 1) * shortfall)


def metrics_at(levels: tuple[float, ...]) -> tuple[Metric, Metric]:
    """The quantile score and coverage. A model that does not state a level has no row for it."""

    @store_as("quantile_losses")
    def quantile_losses(pair: Pair) -> dict[str, np.ndarray]:
        losses, below = [], []
        for level in levels:
            quantile = quantile_of(pair, level)
            losses.append(pair.total(pinball(quantile, pair.truth, level)))
            below.append(pair.total((1 + np.sign(quantile - pair.truth)) / 2))
        return {"loss": np.stack(losses, axis=-1), "below": np.stack(below, axis=-1)}

    metric = partial(
        Metric,
        statistic=quantile_losses,
        bins=lambda _: [f"P{100 * level:g}" for level in levels],
        count=lambda s: s["count"][..., None] * np.isfinite(s["loss"]),
        ensemble_only=True,
        also=("gaussian", "few quantiles"),
        default=False,
    )
    return (
        metric(
            "quantile_score",
            score=lambda s: s["loss"] / s["weight"][..., None],
            title="Quantile score",
            bounds=POSITIVE,
        ),
        metric(
            "quantile_coverage",
            score=lambda s: s["below"] / s["weight"][..., None],
            title="Share of observations below each quantile",
            units="1",
            better=None,
            bounds=(0, 1),
        ),
    )


METRICS = metrics_at(LEVELS)
