"""Relative economic value (Richardson, 2000): what acting on a forecast saves.

1 is what perfect knowledge saves, and 0 the better of always and never acting.
"""

from functools import partial

import numpy as np

from tailcast.compiling import Rows, SumsOut, Weights, kernel
from tailcast.scores.compiled.lanes import WIDTH, full, load, store
from tailcast.scores.ensemble import padded
from tailcast.scores.families.decisions import above, table_metric
from tailcast.scores.metric import Sums

# Each is an edge of the table's bins, which makes face value exact for any number of members.
COST_LOSS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
_TABULATED = (0.01, 0.05, 0.2)


def relative_value(
    saved: np.ndarray, events: np.ndarray, quiet: np.ndarray, ratios: np.ndarray
) -> np.ndarray:
    """From `saved` over never acting, in losses, and the total weight of events and quiet cases."""
    perfect, wasted = events * (1 - ratios), quiet * ratios
    room = np.minimum(perfect, wasted)
    return (saved - perfect + room) / np.where(room > 0, room, np.nan)


def saving(hits: np.ndarray, false_alarms: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    return hits * (1 - ratios) - false_alarms * ratios


@kernel
def _best_savings(events: Rows, quiet: Rows, ratios: Weights, out: SumsOut) -> None:
    for row in range(events.shape[0]):
        for first in range(0, ratios.size, WIDTH):
            hits, acted, best = 0.0, 0.0, full(ratios, 0)
            for index in range(events.shape[1] - 1, -1, -1):
                hits += events[row, index]
                acted += events[row, index] + quiet[row, index]
                best = max(hits - acted * load(ratios, first), best)
            store(out, row * ratios.size + first, best)


def best_saving(events: np.ndarray, quiet: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """With the best trigger for each ratio, always and never acting among them."""
    rows = [np.ascontiguousarray(a, float).reshape(-1, a.shape[-1]) for a in (events, quiet)]
    lanes = padded(ratios, ratios.dtype)
    out = np.empty((len(rows[0]), lanes.size))
    _best_savings(*rows, lanes, out)
    return out[:, : ratios.size].reshape(*events.shape[:-1], -1)


def _face_value(sums: Sums, ratios: np.ndarray) -> np.ndarray:
    hits, false = (above(sums[name], np.append(ratios, -1)) for name in ("events", "quiet"))
    saved = saving(hits[..., :-1], false[..., :-1], ratios)
    value = relative_value(saved, hits[..., -1:], false[..., -1:], ratios)
    return value if ratios.ndim else value[..., 0]


def _potential_value(sums: Sums) -> np.ndarray:
    events, quiet, ratios = sums["events"], sums["quiet"], np.array(COST_LOSS)
    saved = best_saving(events, quiet, ratios)
    return np.maximum(relative_value(saved, above(events, [-1]), above(quiet, [-1]), ratios), 0)


_metric = partial(table_metric, better="higher", bounds=(-np.inf, 1))

METRICS = (
    *(
        _metric(
            f"value_at_{ratio}",
            f"Economic value at cost/loss {ratio}",
            partial(_face_value, ratios=np.array(ratio)),
        )
        for ratio in _TABULATED
    ),
    _metric(
        "economic_value",
        "Economic value at face value",
        partial(_face_value, ratios=np.array(COST_LOSS)),
        axis="cost_loss",
        ticks=COST_LOSS,
    ),
    _metric(
        "potential_value",
        "Potential economic value (optimistic)",
        _potential_value,
        axis="cost_loss",
        ticks=COST_LOSS,
    ),
)
