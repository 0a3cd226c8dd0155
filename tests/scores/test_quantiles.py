import numpy as np
import pytest
import scoringrules
from ensembles import SHAPES, area, ensemble, rows, verified, with_gaps

from tailcast.errors import InputError
from tailcast.scores import quantile_score
from tailcast.scores.families.quantiles import LEVELS


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_matches_scoringrules_with_missing_members(shape):
    members, truth = map(shape, ensemble(11, 0.7, (10, 4, 5)))
    members, lat = with_gaps(members, 0.2), np.linspace(0, 60, 4)
    found = rows(verified(members, truth, ["quantile_score"], lat=lat)).set_index("event").value
    for level, quantile in zip(LEVELS, np.nanquantile(members, LEVELS, axis=0), strict=True):
        expected = scoringrules.quantile_score(truth, quantile, level)
        np.testing.assert_allclose(quantile_score(members, truth, level), expected, atol=1e-4)
        mean = np.average(expected, weights=np.broadcast_to(area(lat), truth.shape))
        assert found[f"P{100 * level:g}"] == pytest.approx(mean, rel=1e-4)


def test_a_complete_ensemble_takes_numpys_quantile():
    members, truth = ensemble(11, 0.7, 100)
    expected = scoringrules.quantile_score(truth, np.quantile(members, 0.93, axis=0), 0.93)
    np.testing.assert_allclose(quantile_score(members, truth, 0.93), expected, atol=1e-6)


def test_overconfidence_costs_in_the_tail():
    right, narrow = (ensemble(50, 0.7, 20_000, spread=spread) for spread in (1, 0.6))
    assert quantile_score(*right, 0.95).mean() < 0.9 * quantile_score(*narrow, 0.95).mean()


def test_missing_cases_and_bad_levels():
    assert np.isnan(quantile_score([[np.nan, 1.0]], [1.0, np.nan], 0.5)).all()
    with pytest.raises(InputError, match="between 0 and 1"):
        quantile_score([1.0], 1.0, 90)
