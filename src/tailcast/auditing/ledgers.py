"""The scores of a `verify` run, from its stored ledgers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tailcast.scores.families import quantiles
from tailcast.scores.families.average import VECTOR_RMSE
from tailcast.scores.families.climate import with_record_rate
from tailcast.scores.metric import Measure, Metric
from tailcast.scores.stored_names import assign_statistic_names, get_stored_name
from tailcast.study.analyses.reach import OF_BANDS, band_sums
from tailcast.study.catalogue import METRICS
from tailcast.study.estimation.estimates import Estimate, estimate
from tailcast.study.estimation.vector_wind import vector_wind
from tailcast.study.ledger import Ledger
from tailcast.study.results import Results


def metrics_of(results: Results, own: Sequence[Metric]) -> list[Metric]:
    """Those of the study that are functions of its ledger. `own` are the user's."""
    known: dict[str, Measure] = METRICS | OF_BANDS
    stated = [metric.name for metric in quantiles.METRICS]
    if labels := set(results.scores.event[results.scores.metric.isin(stated)]):
        levels = tuple(sorted(float(label[1:]) / 100 for label in labels))
        known |= {metric.name: metric for metric in quantiles.metrics_at(levels)}
    custom = {metric.name: metric for metric in own}
    found = [
        (custom if record.get("custom") else known).get(name)
        for name, record in results.receipt["metrics"].items()
    ]
    rate = results.receipt["settings"]["record_rate"]
    return [with_record_rate(metric, rate) for metric in found if isinstance(metric, Metric)]


def ledgers_of(results: Results, metrics: Sequence[Metric]) -> list[Ledger]:
    """With their statistics named as for `metrics` alone, and the others' sums left out."""
    about = {(c["group"], c["variable"]): c for c in results.receipt["comparisons"]}
    names, recorded = assign_statistic_names(metrics), results.receipt["metrics"]
    renamed = {
        recorded[m.name].get("statistic", names[m.statistic]): names[m.statistic] for m in metrics
    }
    ledgers = [
        Ledger.from_arrays(arrays, about[str(arrays["group"]), str(arrays["variable"])])
        for arrays in results.ledger
    ]
    for ledger in ledgers:
        ledger.sums = {
            model: {(k[0], renamed[k[1]], k[2]): a for k, a in own.items() if k[1] in renamed}
            for model, own in ledger.sums.items()
        }
    return ledgers


def estimates_of(
    ledgers: Sequence[Ledger], metrics: Sequence[Metric], resamples: int
) -> list[tuple[Ledger, list[Estimate]]]:
    banded = [metric for metric in metrics if metric.name in OF_BANDS]
    summed = [metric for metric in metrics if metric not in (*banded, VECTOR_RMSE)]
    found = [
        (ledger, [*estimate(ledger, summed, resamples), *_in_bands(ledger, banded, resamples)])
        for ledger in ledgers
    ]
    return found + (vector_wind(ledgers, resamples) if VECTOR_RMSE in metrics else [])


def _in_bands(ledger: Ledger, metrics: Sequence[Metric], resamples: int) -> Iterator[Estimate]:
    """Each lead stands alone, with no score over all leads."""
    for lead, hours in enumerate(ledger.lead_hours):
        sums = {
            model: {
                key: a[:, [lead]] for key, a in own.items() if key[1] == get_stored_name(band_sums)
            }
            for model, own in ledger.sums.items()
        }
        alone = replace(ledger, lead_hours=np.full(1, np.nan), sums=sums)
        for found in estimate(alone, metrics, resamples):
            yield replace(found, lead_hours=np.full(found.regions.size, hours))
