"""The metrics that are defined for a direction."""

from tailcast.pairing import Entry
from tailcast.pairing.coverage import make_inference
from tailcast.scores.metric import Measure, Metric
from tailcast.sources import Field
from tailcast.study import catalogue
from tailcast.study.settings import Study
from tailcast.weather.directions import is_direction

_CIRCULAR_METRICS = frozenset(
    [
        "crps",
        "crps_empirical",
        "crps_skill",
        "rmse",
        "rmse_skill",
        "mae",
        "bias",
        "spread",
        "spread_skill",
        "error_maps",
        "station_mean_rmse",
        "station_skill",
    ]
)


def restrict_metrics(study: Study, truth: Field) -> tuple[Study, list[Entry]]:
    """Return `study` without the metrics that need an order, if `truth` is a direction."""
    if not is_direction(truth.variable, truth.units):
        return study, []
    supported = tuple(filter(_is_circular, study.metrics))
    note = f"{truth.variable} is a direction, so means and errors are taken around the circle."
    entries = [make_inference(note)]
    if names := [metric.name for metric in study.metrics if metric not in supported]:
        reason = f"A direction has no order and no extremes, so it has no {', '.join(names)}."
        entries.append(Entry("not available", reason))
    return study.model_copy(update={"metrics": supported}), entries


def _is_circular(metric: Measure) -> bool:
    if metric.name in catalogue.METRICS:
        return metric.name in _CIRCULAR_METRICS
    # A user's statistic receives a CircularPair.
    return isinstance(metric, Metric) and metric.per == "variable" and not metric.spatial
