"""A truth in whole units beside unrounded forecasts, and records whose precision changes."""

import numpy as np
import pytest
from simulated import exchangeable, row, series, truth_grid

from tailcast import extremes, verify
from tailcast.scores import fit_gpd


def test_a_typed_threshold_keeps_its_definition():
    rng = np.random.default_rng(0)
    values = 3 * rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 2))
    readings, forecast = values[:, 0].round(), values[:, 1:]
    results = verify(*series(readings, m=forecast), events=">4")
    wrong = (forecast[:, 0] > 4) != (readings > 4)
    assert row(results.scores, "brier", event=">4").value == pytest.approx(wrong.mean())
    assert results.coverage.reason.str.contains("rounded to about 1,").any()


def test_a_rounded_history_does_not_round_members_about_a_finer_truth():
    rng = np.random.default_rng(1)
    forecast, truth = (3 * data for data in exchangeable(rng, 400, 8, (2, 2)))
    past = truth_grid((3 * rng.normal(size=(3000, 2, 2))).round(), first="2005-01-01")
    limit = np.floor(past.quantile(0.9, "time").drop_vars("quantile")) + 0.5
    results = verify({"m": forecast}, truth, history=past, events=">p90", metrics="brier")
    alike = verify({"m": forecast - limit}, truth - limit, events=">0", metrics="brier")
    assert row(results.scores, "brier").value == pytest.approx(row(alike.scores, "brier").value)


def test_heaps_among_small_values_leave_an_exact_tail_alone():
    rng = np.random.default_rng(0)
    rain = rng.gamma(0.6, 6, 20_000).round(1)
    rain = np.where((rng.random(rain.size) < 0.3) & (rain < 15), (rain / 2).round() * 2, rain)
    assert fit_gpd(rain, threshold=25.95).peaks == np.sum(rain > 25.95)


def test_a_large_rounded_grid_is_noticed():
    forecast, truth = exchangeable(np.random.default_rng(2), 40, 2, (50, 50))
    results = verify(
        {"m": 3 * forecast}, (3 * truth).round(), events=">regional-p80", metrics="occurrence_ratio"
    )
    assert row(results.scores, "occurrence_ratio").value == pytest.approx(1, abs=0.03)


def test_a_change_of_precision_leaves_the_tails_shape_alone():
    draws = 10 + np.random.default_rng(3).gumbel(0, 2, (2, 4000, 5, 6))
    changed = np.where(np.arange(4000)[:, None, None] < 3600, draws[0].round(), draws[0].round(1))
    exact, found = (
        row(extremes(truth_grid(values), decluster=False).scores, "xi").value
        for values in (draws[0], changed)
    )
    assert found == pytest.approx(exact, abs=0.04)  # As the values stand, it is 0.15 too low.
    assert fit_gpd(changed).xi.mean() == pytest.approx(exact, abs=0.04)
    results = verify({"m": truth_grid(draws[1])}, truth_grid(changed), metrics="xi_gap")
    assert abs(row(results.scores, "xi_gap").value) < 0.04
