"""Every built-in score, by name."""

import difflib
from collections.abc import Sequence

from tailcast.errors import InputError
from tailcast.scores import catalogue
from tailcast.scores.metric import Measure
from tailcast.study.analyses import ANALYSES

METRICS: dict[str, Measure] = {
    measure.name: measure
    for measure in (*catalogue.METRICS, *(m for module in ANALYSES for m in module.MEASURES))
}


_NEEDS = {"timing": ("bias_by_observed",)}  # Timing is what remains of it.


def choose(wanted: Sequence[str | Measure]) -> list[Measure]:
    """The metrics named, where "default" stands for the usual ones, as does naming none."""
    chosen: dict[str, Measure] = {}
    for item in wanted or ["default"]:
        for metric in _expand(item):
            if (
                METRICS.get(metric.name, metric) != metric
                or chosen.get(metric.name, metric) != metric
            ):
                raise InputError(f"Two metrics are named '{metric.name}'. Rename yours.")
            chosen[metric.name] = metric
    return list(chosen.values())


def _expand(item: str | Measure) -> list[Measure]:
    if isinstance(item, Measure):
        return [item]
    if not isinstance(item, str):
        raise InputError("A metric is a name, or a tailcast.Metric(name, statistic, function).")
    name = item.strip().lower().replace("-", "_")
    if name == "default":
        return [metric for metric in METRICS.values() if metric.default]
    if name not in METRICS:
        close = difflib.get_close_matches(name, METRICS, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(METRICS)}."
        raise InputError(f"Unknown metric '{item}'. {hint}")
    return [METRICS[each] for each in (name, *_NEEDS.get(name, ()))]
