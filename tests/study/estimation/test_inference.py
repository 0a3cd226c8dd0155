import numpy as np
import pytest
from scipy import signal, stats

from tailcast.study.catalogue import METRICS
from tailcast.study.estimation.estimates import estimate
from tailcast.study.estimation.inference import discoveries, student_quantile
from tailcast.study.ledger import Ledger

TRIALS = 2000


def autoregressive(rng, starts, correlation):
    noise = np.sqrt(1 - correlation**2) * rng.standard_normal((starts + 100, TRIALS))
    return signal.lfilter([1], [1, -correlation], noise, axis=0)[100:]


def estimates(errors):
    """Through the ledger, as a study would; each trial is a region."""
    starts = len(errors["a"])
    ledger = Ledger(
        group="",
        variable="x",
        units=None,
        reference="a",
        starts=np.arange(starts),
        lead_hours=np.full(1, np.nan),
        regions=tuple(map(str, range(TRIALS))),
        members=dict.fromkeys(errors, 1),
        forms=dict.fromkeys(errors, "single"),
        offered=dict.fromkeys(errors, np.ones(1, bool)),
        scopes={},
    )
    cases = np.arange(0, starts, ledger.case_length)
    for model, e in errors.items():
        sums = {"error": e, "absolute": abs(e), "squared": e**2, "weight": e**0, "count": e**0}
        for name, values in sums.items():
            by_case = np.add.reduceat(values, cases)[:, None]
            ledger.add(
                model, ("", "errors", name), np.arange(cases.size), np.zeros(1, int), by_case
            )
    found = estimate(ledger, [METRICS[name] for name in ("bias", "rmse", "mae")], 1000)

    def part(name, metric, model, reference=None):
        wanted = metric, model, reference
        return np.concatenate(
            [getattr(e, name) for e in found if (e.metric.name, e.model, e.reference) == wanted]
        )

    return part


@pytest.mark.parametrize(
    ("starts", "correlation", "least"), [(730, 0.7, 0.92), (100, 0.7, 0.90), (28, 0.0, 0.92)]
)
@pytest.mark.slow
def test_intervals_cover_and_tests_keep_their_size(starts, correlation, least):
    rng = np.random.default_rng(starts)
    part = estimates({model: autoregressive(rng, starts, correlation) for model in "ab"})
    for metric, truth in {"bias": 0, "rmse": 1, "mae": np.sqrt(2 / np.pi)}.items():
        covered = np.mean(
            (part("low", metric, "a") <= truth) & (truth <= part("high", metric, "a"))
        )
        paired = np.mean(
            (part("low", metric, "b", "a") <= 0) & (part("high", metric, "b", "a") >= 0)
        )
        false_positives = np.mean(part("p_value", metric, "b", "a") < 0.05)
        print(f"{starts} {metric}: {covered:.3f} {paired:.3f} {false_positives:.3f}")
        assert least <= covered <= 0.98
        assert least <= paired <= 0.98
        assert false_positives <= 1 - least


@pytest.mark.slow
def test_a_real_difference_is_found():
    rng = np.random.default_rng(0)
    shared = autoregressive(rng, 100, 0.7)
    part = estimates({"a": shared, "b": 1.2 * shared + 0.2 * autoregressive(rng, 100, 0.7)})
    assert np.mean(part("p_value", "rmse", "b", "a") < 0.05) > 0.95
    assert np.mean(part("low", "rmse", "b", "a") > 0) > 0.95


@pytest.mark.parametrize("degrees", [*range(1, 10), 13, 40, 127])
def test_student_quantile_matches_scipy(degrees):
    assert student_quantile(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), abs=1e-4)


def test_discoveries_match_scipy():
    p = np.random.default_rng(1).random(200) ** 4
    np.testing.assert_array_equal(discoveries(p), stats.false_discovery_control(p) <= 0.05)
