"""Value, ROC, reliability and contingency scores, in `verify` and on arrays."""

import numpy as np
import pytest
import scores as peer
import xarray as xr
from ensembles import SHAPES, area, curves, ensemble, rows, verified, with_gaps
from scipy import stats

from tailcast import scores
from tailcast.errors import InputError
from tailcast.scores.families import contingency, decisions, value

METRICS = (*decisions.METRICS, *value.METRICS, *contingency.METRICS)
RATIOS = np.array(value.COST_LOSS)
LAT = np.linspace(0, 80, 6)


def peer_value(probability, outcome, triggers, weights=None):
    """As (trigger, ratio). The peer acts at the trigger, and we only above it."""
    found = peer.plotdata.relative_economic_value(
        xr.DataArray(probability),
        xr.DataArray(outcome.astype(float)),
        cost_loss_ratios=list(RATIOS),
        probability_thresholds=[0, *(triggers + 1e-6), 1],
        weights=weights if weights is None else xr.DataArray(weights),
    )
    return found.transpose("probability_threshold", "cost_loss_ratio").to_numpy()


@pytest.fixture(scope="module", params=[(1, 0), (10, 0), (50, 0.2)], ids=str)
def case(request):
    """Results, and the probabilities, outcomes and weights behind them."""
    size, missing = request.param
    members, truth = map(SHAPES["rounded"], ensemble(size, 0.8, (20, 6, 30)))
    members = with_gaps(members, missing)
    stated = (members > 1).sum(axis=0) / (~np.isnan(members)).sum(axis=0)
    np.testing.assert_allclose(scores.probability(members, 1), stated, rtol=1e-6)
    weights = np.broadcast_to(area(LAT), truth.shape)
    return verified(members, truth, METRICS, ">1", lat=LAT), stated, truth > 1, weights


def test_face_value_matches_scores(case):
    results, stated, came, weights = case
    expected = peer_value(stated, came, RATIOS, weights)[1:-1].diagonal()
    np.testing.assert_allclose(curves(results).economic_value, expected, atol=1e-9)
    assert rows(results).value["value_at_0.05"] == pytest.approx(expected[RATIOS == 0.05][0])
    for precision in (np.float32, np.float64):
        found = scores.economic_value(stated.astype(precision), came, weights=weights)
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_potential_value_matches_scores(case):
    results, stated, came, weights = case
    best = np.maximum(peer_value(stated, came, decisions.TRIGGERS, weights).max(axis=0), 0)
    np.testing.assert_allclose(curves(results).potential_value, best, atol=1e-9)
    every = np.maximum(peer_value(stated, came, np.unique(stated)[:-1], weights).max(axis=0), 0)
    found = scores.economic_value(stated, came, weights=weights, potential=True)
    np.testing.assert_allclose(found, every, atol=1e-9)
    np.testing.assert_allclose(best, every, atol=0.02)


def test_roc_matches_scores(case):
    results, stated, came, weights = case
    arrays = xr.DataArray(stated), xr.DataArray(came.astype(float))
    triggers = [0, *(decisions.TRIGGERS + 1e-6)]
    curve = peer.plotdata.roc(*arrays, triggers, weights=xr.DataArray(weights))
    np.testing.assert_allclose(curves(results).roc_hit_rate, curve.POD[1 : len(triggers)])
    np.testing.assert_allclose(curves(results).roc_false_alarm_rate, curve.POFD[1 : len(triggers)])
    exact = float(peer.probability.roc_auc(*arrays, weights=xr.DataArray(weights)))
    found = scores.roc_curve(stated, came, weights=weights)
    assert found.area == pytest.approx(exact)
    assert -np.trapezoid(found.hit_rate, found.false_alarm_rate) == pytest.approx(exact)
    assert rows(results).value["roc_area"] == pytest.approx(exact, abs=5e-4)


def test_reliability_is_the_frequency_in_each_bin(case):
    results, stated, came, weights = case
    bins = np.digitize(stated, decisions.RELIABILITY_EDGES, right=True)
    direct, found = scores.reliability_curve(stated, came, weights=weights), curves(results)
    for index in np.unique(bins):
        inside = weights * (bins == index)
        expected = [np.average(a, weights=inside) for a in (came, stated)]
        assert [direct.frequency[index], direct.probability[index]] == pytest.approx(expected)
        assert found.reliability[index] == pytest.approx(expected[0])
        assert found.reliability_probability[index] == pytest.approx(expected[1])
        assert found.reliability_share[index] == pytest.approx(inside.sum() / weights.sum())


def test_contingency_scores_match_scores(case):
    results, stated, came, weights = case
    yes = stated > 0.5
    masks = {"tp": yes & came, "tn": ~yes & ~came, "fp": yes & ~came, "fn": ~yes & came}
    counts = {f"{name}_count": xr.DataArray(weights[mask].sum()) for name, mask in masks.items()}
    table = peer.categorical.BasicContingencyManager(counts | {"total_count": sum(counts.values())})
    theirs = {
        "csi": "critical_success_index",
        "ets": "equitable_threat_score",
        "sedi": "symmetric_extremal_dependence_index",
    }
    direct = scores.contingency_table(stated, came, weights=weights)
    for name in (metric.name for metric in contingency.METRICS):
        expected = float(getattr(table, theirs.get(name, name))())
        assert rows(results).value[name] == pytest.approx(expected)
        assert getattr(direct, name) == pytest.approx(expected)


@pytest.mark.parametrize("shape", ["heavy", "zero-inflated"])
@pytest.mark.parametrize(
    ("size", "correlation", "spread"), [(4, 0.3, 1), (8, 0.9, 1), (30, 0.7, 1), (8, 0.7, 0.5)]
)
def test_reliability_meets_its_reference_only_if_calibrated(shape, size, correlation, spread):
    members, truth = map(SHAPES[shape], ensemble(size, correlation, (20, 50, 100), spread=spread))
    event = f">{SHAPES[shape](1.0) + 0.01}"
    found = curves(verified(with_gaps(members, 0.05), truth, decisions.METRICS, event))
    gap = abs(found.reliability - found.reliability_if_calibrated)
    assert (gap.where(found.reliability_share > 0.02).max() < 0.025) == (spread == 1)
    if size == 4:
        assert found.reliability[0] > 0.1  # The diagonal would blame this perfect ensemble.


def test_models_of_different_sizes_are_tested_against_each_other():
    members, truth = ensemble(30, 0.8, (40, 10, 20))
    models = {"single": members[:1], "model": members}
    results = verified(models, truth, ["value_at_0.05", "roc_area"], ">1.5", reference="single")
    assert (results.differences.low > 0).all()
    assert (results.differences.p_value < 0.01).all()


def test_value_is_one_for_knowledge_and_only_potential_flatters_noise():
    rng = np.random.default_rng(0)
    came = rng.random((200, 200)) < 0.1
    np.testing.assert_allclose(scores.economic_value(came, came), 1)
    np.testing.assert_allclose(
        scores.economic_value(np.full(came.shape, came.mean()), came), 0, atol=1e-12
    )
    luck = [scores.economic_value(rng.random(200), row, 0.1, potential=True) for row in came]
    assert np.mean(luck) > 0.05
    assert np.isnan(scores.economic_value([0.2, 0.4], [0, 0], 0.1))


def test_continuous_probabilities_with_gaps():
    rng = np.random.default_rng(0)
    stated = rng.random(5000)
    came = rng.random(5000) < stated
    gapped = with_gaps(stated, 0.1), with_gaps(came, 0.1, seed=2)
    known = ~np.isnan(sum(gapped))
    events, quiet = stated[known & came], stated[known & ~came]
    expected = stats.mannwhitneyu(events, quiet).statistic / events.size / quiet.size
    assert scores.roc_curve(*gapped).area == pytest.approx(expected)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("tail", ["upper", "lower"])
def test_probability_in_any_layout(axis, tail):
    members, limit = map(SHAPES["rounded"], ensemble(7, 0.5, (3, 1100)))
    members, limit = with_gaps(members, 0.2), with_gaps(limit, 0.1, seed=2)
    beyond = members > limit if tail == "upper" else members < limit
    expected = np.ma.array(beyond, mask=np.isnan(members + limit)).mean(axis=0).filled(np.nan)
    stored = np.ascontiguousarray(np.moveaxis(members, 0, axis))
    found = scores.probability(stored, limit, tail=tail, member_axis=axis)
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_a_trigger_in_percent_is_refused():
    with pytest.raises(InputError, match="not 50"):
        scores.contingency_table([0.1, 0.9], [0, 1], trigger=50)


def test_xarray_is_matched_by_name():
    stated = xr.DataArray([[0.1, 0.9], [0.2, 0.3]], {"x": [0, 1], "y": [0, 1]})
    assert scores.roc_curve(stated, (stated > 0.5).T, weights=stated.x + 1).area == 1
    with pytest.raises(InputError, match="coordinates differ"):
        scores.roc_curve(stated, (stated > 0.5).assign_coords(x=[1, 2]))


@pytest.mark.parametrize(
    ("stated", "came", "options", "message"),
    [
        ([10, 90], [0, 1], {}, "from 0 to 1"),
        ([0.1, 0.9], [3.2, 7.5], {}, "0 or 1"),
        ([0.1, 0.9], [0, 1, 1], {}, "shape"),
        ([np.nan], [1], {}, "No case"),
        ([0.1, 0.9], [0, 1], {"weights": [1, -1]}, "negative"),
        ([0.1, 0.9], [0, 1], {"cost_loss": 5}, "between 0 and 1"),
    ],
)
def test_bad_input_is_named(stated, came, options, message):
    with pytest.raises(InputError, match=message):
        scores.economic_value(stated, came, **options)
