"""The gate, on simulated ledgers (quick enough to count false alarms) and on whole studies."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from simulated import days, series

import tailcast
from tailcast.errors import InputError
from tailcast.study.catalogue import METRICS
from tailcast.study.estimation.estimates import estimate
from tailcast.study.estimation.tabulate import score_tables
from tailcast.study.gate import failures
from tailcast.study.ledger import Ledger
from tailcast.study.results import Results

NOTHING_LEFT_OUT = pd.DataFrame(columns=["variable", "model", "status", "reason"])


def study(rng, *, leads=10, regions=10, starts=120, scale=1.0, shifts=(0, 0), memory=0.5):
    """Two models whose errors persist in time. `scale` multiplies the new one's."""
    noise = lfilter([1], [1, -memory], rng.standard_normal((3, starts, leads, regions)), axis=1)
    errors = {"old": noise[0] + noise[1] + shifts[0]}
    errors["new"] = (noise[0] + noise[2]) * scale + shifts[1]
    ledger = Ledger(
        *("", "x", None, "old", days(starts), 24.0 * np.arange(1, leads + 1)),
        regions=("all", *(f"r{number}" for number in range(1, regions))),
        members=dict.fromkeys(errors, 1),
        forms=dict.fromkeys(errors, "single"),
        offered=dict.fromkeys(errors, np.ones(leads, bool)),
        scopes={},
    )
    for model, error in errors.items():
        sums = {"error": error, "absolute": abs(error), "weight": error**0, "count": error**0}
        ledger.sums[model] = {("", "errors", name): values for name, values in sums.items()}
    metrics = [METRICS["mae"], METRICS["bias"]]
    tables = score_tables([(ledger, estimate(ledger, metrics, 200))], metrics)
    receipt = {
        "kind": "verify",
        "inputs": {"forecasts": errors},
        "settings": {"groups": {}, "reference": None},
        "metrics": {metric.name: {"better": metric.better} for metric in metrics},
    }
    return Results(tables["scores"], tables["differences"], NOTHING_LEFT_OUT, receipt)


@pytest.mark.parametrize(
    ("metric", "options"),
    [("mae", {}), ("mae", {"leads": 1, "regions": 1}), ("bias", {"shifts": (-1, 1)})],
)
@pytest.mark.slow
def test_equal_models_seldom_fail(metric, options):
    rng = np.random.default_rng(1)
    assert sum(bool(failures(study(rng, **options), [metric])) for _ in range(60)) <= 4


@pytest.mark.slow
def test_a_slightly_worse_model_fails_among_thousands_of_rows():
    results = study(np.random.default_rng(2), leads=40, regions=60, scale=1.1)
    (sentence,) = failures(results, ["mae"])
    assert sentence.startswith("new is worse than old on mae in ")
    assert "of 2,460 comparisons" in sentence


def test_a_model_that_is_worse_in_one_place_fails_there():
    scale = np.ones((10, 10))
    scale[2, 3] = 8
    (sentence,) = failures(study(np.random.default_rng(3), scale=scale), ["mae"])
    assert "x in r3" in sentence


@pytest.mark.parametrize(
    ("shifts", "fails"),
    [((1, 2), True), ((-1, -2), True), ((1, -2), True), ((2, 1), False), ((-2, 1), False)],
)
def test_a_bias_is_worse_when_further_from_zero(shifts, fails):
    assert bool(failures(study(np.random.default_rng(4), shifts=shifts), ["bias"])) == fails


def verified(size=400, metrics=("mae", "brier_skill", "rmse_skill", "spread_skill"), **options):
    rng = np.random.default_rng(5)
    truth, noise = rng.standard_normal((2, size))
    models = {"good": truth + 0.2 * noise, "bad": truth + noise, "same": truth + 0.2 * noise}
    return tailcast.verify(*series(truth, **models), metrics=metrics, events=">0", **options)


@pytest.mark.parametrize("metric", ["mae", "Brier-skill", "rmse_skill"])
def test_only_the_worse_model_fails_whichever_way_the_score_points(metric):
    assert [sentence.split()[:3] for sentence in failures(verified(), [metric])] == [
        ["bad", "is", "worse"]
    ]
    assert failures(verified(reference="bad"), [metric]) == []


def test_each_group_has_its_own_reference():
    results = verified(groups={"a": ["bad", "good"], "b": ["same", "bad"]})
    (sentence,) = failures(results, ["mae"])
    assert sentence.startswith("bad is worse than same")


@pytest.mark.slow
def test_what_could_not_be_compared_does_not_pass():
    alone = tailcast.verify(*series(np.arange(30.0), one=np.ones(30)), metrics=["mae", "spread"])
    for results, metric in (
        (verified(), "crps"),  # Not computed.
        (verified(), "spread_skill"),  # No ensembles.
        (verified(size=5), "mae"),  # No interval.
        (alone, "mae"),
    ):
        sentences = failures(results, [metric])
        assert sentences
        assert all("could not be compared" in sentence for sentence in sentences)
    with pytest.raises(InputError, match="No value of spread is better"):
        failures(alone, ["spread"])


def test_a_variable_that_could_not_be_paired_does_not_pass():
    table = pd.DataFrame({"time": days(30), "t2m": 280.0 + np.arange(30) % 7})
    later = pd.DataFrame({"time": days(60)[30:], "msl": 1e5 + np.arange(30)})
    forecast = table.assign(msl=1e5)
    truth = {"t2m": table, "msl": later}
    results = tailcast.verify({"old": forecast, "new": forecast}, truth, metrics=["mae"])
    assert "t2m" not in str(failures(results, ["mae"]))
    assert "pressure could not be compared" in str(failures(results, ["mae"]))


def test_a_curve_is_refused_before_any_data_are_read():
    with pytest.raises(InputError, match="No value of rank_histogram is better"):
        tailcast.verify({"a": "a.zarr", "b": "b.zarr"}, "truth.zarr", gate="rank_histogram")
