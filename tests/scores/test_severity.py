import numpy as np
import pytest
from ensembles import SHAPES, area, curves, ensemble, rows, verified, with_gaps
from scipy import stats

from tailcast.scores import tail_calibration
from tailcast.scores.ensemble import Scratch
from tailcast.scores.families import severity
from tailcast.scores.pair import Sample, Threshold
from tailcast.scores.stated import EvenQuantiles, Gaussian

P99 = 2.3263


@pytest.mark.parametrize(
    ("size", "correlation", "spread", "unreached", "published", "ranked"),
    [
        (8, 0.7, 1, 0.510, 0.697, 0),
        (50, 0.7, 1, 0.171, 0.348, 0),
        (50, 0.95, 1, 0.023, 0.090, 0),
        (50, 0.95, 0.7, 0.07, 0.23, 0.125),
    ],
)
def test_only_the_published_form_blames_a_perfect_ensemble(
    size, correlation, spread, unreached, published, ranked
):
    """The perfect ensembles' figures come from integrating over the normal distribution."""
    found = tail_calibration(*ensemble(size, correlation, 500_000, spread=spread), P99)
    assert found.unreached_share == pytest.approx(unreached, abs=0.02)
    assert found.severity_distance_published == pytest.approx(published, abs=0.02)
    assert found.severity_distance == pytest.approx(ranked, abs=0.02)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize(("size", "correlation"), [(2, 0), (8, 0.7), (30, 0.95)])
def test_a_perfect_ensemble_passes(shape, size, correlation):
    members, truth = map(shape, ensemble(size, correlation, 100_000))
    found = tail_calibration(with_gaps(members, 0.1), truth, shape(np.float32(1.5)))
    assert found.severity_distance < 1.6 / np.sqrt(found.events)
    assert found.occurrence_ratio == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_thin_tails_and_overconfidence_fail(shape):
    limit = shape(np.float32(1))
    members, truth = ensemble(20, 0.7, 50_000)
    thin = tail_calibration(shape(np.minimum(members, 0.7 + members / 2)), shape(truth), limit)
    narrow = tail_calibration(*map(shape, ensemble(20, 0.7, 50_000, spread=0.6)), limit)
    assert max(thin.severity_bias, narrow.severity_bias) < -0.04
    assert min(thin.severity_distance, narrow.severity_distance) > 0.06


@pytest.mark.parametrize("sign", [1, -1])
def test_verify_and_arrays_follow_the_definition_with_ties_and_gaps(sign):
    members, truth = map(SHAPES["rounded"], ensemble(7, 0.6, (12, 5, 9)))
    members, truth, lat = with_gaps(members, 0.3), with_gaps(truth, 0.1), np.linspace(0, 80, 5)
    weights = area(lat) * (~np.isnan(truth) & ~np.isnan(members).all(axis=0))
    u = severity.LEVELS[:, None, None, None]
    beyond, equal = (members > 1).sum(0), (members == truth).sum(0)
    between, events = ((members > 1) & (members < truth)).sum(0), weights * (truth > 1)
    ranked = np.clip((u * (beyond + 1) - between) / (equal + 1), 0, 1)
    published = np.where(beyond, (between + equal) / np.maximum(beyond, 1), 1) <= u
    expected = (weights * beyond / np.maximum((~np.isnan(members)).sum(0), 1)).sum()

    members, truth, tail = sign * members, sign * truth, "upper" if sign > 0 else "lower"
    results = verified(members, truth, severity.METRICS, ">1" if sign > 0 else "<-1", lat=lat)
    direct = tail_calibration(members, truth, sign, tail=tail, weights=area(lat))
    for found in curves(results), direct:
        for suffix, terms in (("", ranked), ("_published", published)):
            total = (terms * events).sum(axis=(1, 2, 3))
            for name, divisor in (("severity", events.sum()), ("combined", expected)):
                curve = getattr(found, f"{name}_curve{suffix}")
                np.testing.assert_allclose(curve, total / divisor, atol=1e-6)
    unreached = rows(results).loc["unreached_share"]
    assert unreached.value == pytest.approx(events[beyond == 0].sum() / events.sum())
    assert unreached.n == np.count_nonzero(events) == direct.events


@pytest.mark.slow
def test_the_interval_holds_zero_for_a_perfect_ensemble_only():
    pairs = [ensemble(8, 0.7, (40, 5, 20), seed=seed) for seed in range(20)]
    found = [rows(verified(*pair, ["severity_bias"], ">1.5")).iloc[0] for pair in pairs]
    assert sum(row.low < 0 < row.high for row in found) >= 17
    narrow = verified(*ensemble(8, 0.7, (40, 20, 20), spread=0.6), severity.METRICS, ">1.5")
    assert rows(narrow).high["severity_bias"] < 0
    assert np.isnan(rows(narrow).low["severity_distance"])


@pytest.mark.parametrize("form", ["gaussian", "quantiles"])
@pytest.mark.parametrize(("deviation", "passes"), [(0.6, True), (0.4, False)])
def test_stated_distributions_are_judged_as_such(form, deviation, passes):
    mean, noise = np.random.default_rng(0).normal(0, [[0.8], [0.6]], (2, 100_000))
    truth, levels = mean + noise, (np.arange(20) + 0.5) / 20
    if form == "gaussian":
        pair = Gaussian(np.array([[[mean, np.full_like(mean, deviation)]]]), truth, Scratch())
    else:
        quantiles = mean + deviation * stats.norm.ppf(levels)[:, None]
        pair = EvenQuantiles(quantiles[None, None], truth, Scratch(), levels)
    pair.sample = Sample(np.zeros(truth.size, np.int32), np.ones(truth.size), 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        sums = severity.excess_ranks(pair, Threshold(np.full_like(truth, 1.5), 1))
    assert (severity.METRICS[0].score(sums)[0] < 0.025) == passes


def test_a_model_that_never_reaches_the_event():
    found = tail_calibration(np.zeros((5, 3)), [0.0, 2.0, 3.0], 1)
    assert (found.unreached_share, found.occurrence_ratio) == (1, np.inf)
    assert np.isnan(tail_calibration(np.zeros((5, 3)), np.zeros(3), 1).severity_distance)
