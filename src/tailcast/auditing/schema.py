"""Find stored metrics and sums that this release does not recognise, and so cannot check."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tailcast.cyclones import metrics as cyclone_metrics
from tailcast.desks.book import STORED_SUMS, SUM_PREFIX
from tailcast.scores.stored_names import BUILT_IN_SUMS, SAMPLE_SUMS, get_stored_name
from tailcast.study.catalogue import METRICS
from tailcast.study.results import Results
from tailcast.study.storing.migrations import VERSION_1_METRICS
from tailcast.wording import counted

Arrays = Mapping[str, np.ndarray]
_LEDGER_KINDS = ("verify", "cyclones", "wind-power", "degree-days")


def describe_unrecognised(results: Results) -> Iterator[str]:
    """Yield a mismatch for an unknown kind, each unknown metric and each file of unknown sums."""
    receipt = results.receipt
    if receipt["kind"] not in _LEDGER_KINDS and (receipt["kind"] != "extremes" or results.ledger):
        yield f"receipt.json: cannot check a ledger of the kind '{receipt['kind']}'."
        return
    if receipt["kind"] == "verify":
        for name, record in receipt["metrics"].items():
            if name not in METRICS and not record.get("custom"):
                yield f"receipt.json: the metric '{name}' is neither built in nor listed as custom."
            # A user's metric may have a name that became built in after version 1.
            elif name in VERSION_1_METRICS and record.get("custom"):
                yield f"receipt.json: the built-in metric '{name}' is listed as custom."
    for index, arrays in enumerate(results.ledger):
        if unknown := list(_find_unknown_sums(arrays, receipt)):
            others = f" and {counted(len(unknown) - 1, 'other')}" if unknown[1:] else ""
            yield (
                f"ledger/{index:03}.npz: cannot check the sum '{unknown[0]}'{others}: neither "
                "built in nor part of a custom metric in the receipt."
            )


def _find_unknown_sums(arrays: Arrays, receipt: dict[str, Any]) -> Iterator[str]:
    if receipt["kind"] == "verify":
        yield from _find_unknown_study_sums(arrays, receipt["metrics"])
    elif receipt["kind"] == "cyclones":
        known = {name for metric in cyclone_metrics.METRICS for name in metric.needs}
        yield from (name for name in arrays["statistics"].tolist() if name not in known)
    else:
        known = {SUM_PREFIX + name for name in STORED_SUMS}
        yield from (key for key in arrays if "|" in key and key not in known)


def _find_unknown_study_sums(arrays: Arrays, metrics: dict[str, Any]) -> Iterator[str]:
    known_sums, custom_statistics = dict(BUILT_IN_SUMS), set()
    for name, record in metrics.items():
        if record.get("custom"):
            custom_statistics.add(record.get("statistic"))
        elif statistic := getattr(METRICS.get(name), "statistic", None):
            # Version 1 stored a built-in statistic under an alias if a user's had taken its name.
            known_sums[f"{name}:statistic"] = BUILT_IN_SUMS[get_stored_name(statistic)]
    for key in (key for key in arrays if "|" in key):
        _, _, statistic_name, sum_name = key.split("|", 3)
        sum_names = known_sums.get(statistic_name)
        is_built_in = sum_names and sum_name in (*sum_names, *SAMPLE_SUMS)
        if not is_built_in and statistic_name not in custom_statistics:
            yield key
