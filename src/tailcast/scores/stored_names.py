"""The names under which a ledger stores the built-in statistics, whatever their Python names."""

from collections.abc import Callable, Sequence
from typing import Any

from tailcast.scores.metric import Metric, Statistic

# Part of the results format: add entries, but never rename or remove one. Each statistic also
# stores `SAMPLE_SUMS`. An audit fails on a sum that is not listed.
SAMPLE_SUMS = ("weight", "count")
BUILT_IN_SUMS = {
    "errors": ("error", "absolute", "squared"),
    "crps": ("crps", "empirical"),
    "dispersion": ("variance", "squared"),
    "ranks": ("ranks",),
    "quantile_losses": ("loss", "below"),
    "tail_crps": ("crps",),
    "occurrence": ("observed", "probability", "brier"),
    "excess_ranks": (
        *("pit", "unsurpassed", "unreached", "observed", "events"),
        *("ranked", "published", "probability"),
    ),
    "outcomes": ("quiet", "events", "probability", "calibrated_quiet", "calibrated_events"),
    "record_calls": ("broken", "called", "hit", "brier"),
    "record_errors": ("error", "squared"),
    "rarity": ("observed", "forecast", "member"),
    "anomalies": ("product", "forecast", "observed"),
    "seeps": ("penalty",),
    "energies": ("energy",),
    "variograms": ("total",),
    "spectra": ("members", "mean", "truth"),
    "neighbourhoods": ("overlap", "most"),
    "band_sums": ("band_weight", "band_count", "members", "mean", "observed"),
}


def store_as[F: Callable[..., Any]](name: str) -> Callable[[F], F]:
    """Return a decorator that stores a statistic under `name`, a key of `BUILT_IN_SUMS`."""
    if name not in BUILT_IN_SUMS:
        raise ValueError(f"Add the statistic {name!r} and its sums to BUILT_IN_SUMS.")

    def decorate(statistic: F) -> F:
        vars(statistic)["stored_name"] = name
        return statistic

    return decorate


def get_stored_name(statistic: Callable[..., Any]) -> str:
    """Return the name that `store_as` gave `statistic`, or "" for a user's statistic."""
    # functools.wraps copies the attribute to a user's wrapper, which may return other sums.
    return "" if hasattr(statistic, "__wrapped__") else getattr(statistic, "stored_name", "")


def assign_statistic_names(metrics: Sequence[Metric]) -> dict[Statistic, str]:
    """Return a distinct ledger name for the statistic of each of `metrics`.

    A user's statistic is stored under its `__name__`, or as "METRIC:statistic" if that name is
    reserved or taken. The receipt records the choice, so the user may rename the function.
    """
    names: dict[Statistic, str] = {}
    for metric in metrics:
        if metric.statistic in names:
            continue
        stored_name = get_stored_name(metric.statistic)
        name = stored_name or getattr(metric.statistic, "__name__", "")
        is_reserved = name in BUILT_IN_SUMS and not stored_name
        is_usable = name.isidentifier() and not is_reserved and name not in names.values()
        names[metric.statistic] = name if is_usable else f"{metric.name}:statistic"
    return names
