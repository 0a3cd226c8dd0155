from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pairing.cases import (
    HOUR,
    START,
    by_lead,
    field,
    forecast,
    hours,
    observed,
    pairs,
    said,
    score,
    stating,
    stations,
    verify,
)

import tailcast
from tailcast import InputError
from tailcast.pairing import Options, align, as_truth, pair
from tailcast.pairing.temporal import aggregation
from tailcast.sources import open_fields
from tailcast.weather.space import Stations

PLACE = stations([50, 51], [10, 11])
POINT = Stations(np.array(["a"]), np.zeros(1), np.zeros(1))
RAIN = {"name": "tp", "units": "mm"}
HOURLY = np.random.default_rng(0).gamma(0.4, 2, (48, 2))  # The hours ending at 1, ..., 48.
TOTAL = np.concatenate([np.zeros((1, 2)), HOURLY.cumsum(axis=0)])
WIDENING = np.array([3, 6, 9, 12, 18, 24, 30, 36])


def stored(habit, leads):
    leads = np.asarray(leads)
    begins = {
        "running": 0 * leads,
        "step": np.append(0, leads[:-1]),
        "6h-restart": (leads - 1).clip(0) // 6 * 6,
    }[habit]
    data = forecast(TOTAL[leads] - TOTAL[begins], PLACE, leads=leads, **RAIN)
    return stating(data, accumulation=habit)


def gauge(window, at, factor=1):
    at = np.asarray(at)
    data = observed(factor * (TOTAL[at] - TOTAL[at - window]), PLACE, at=at, **RAIN)
    return stating(data, window=f"{window}h")


@pytest.mark.parametrize("habit", ["running", "step", "6h-restart"])
@pytest.mark.parametrize(
    ("window", "leads"),
    [(None, [6, 9, 12, 18, 24, 30, 36]), (3, [3, 6, 9, 12]), (24, [24, 30, 36])],
)
def test_every_habit_gives_the_same_amounts(habit, window, leads):
    truth = gauge(1, range(1, 49), factor=0.5)
    results = verify(stored(habit, WIDENING), truth, window=window and f"{window}h")
    window = window or 6
    expected = {lead: 0.5 * (TOTAL[lead] - TOTAL[lead - window]).mean() for lead in leads}
    assert by_lead(results, "bias") == pytest.approx(expected)
    assert f"totals over the {window} h" in said(results, "note")
    assert set(results.coverage.query("status == 'left out'").lead_hours) == {*WIDENING} - {*leads}


@pytest.mark.parametrize("seed", range(10))
def test_any_steps_give_the_true_amount_wherever_they_give_one(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(aggregation, "READ_VALUES", rng.choice([1, 5, 1000]))
    leads = np.sort(rng.choice(np.arange(1, 49), 40, replace=False))
    begins = np.array([rng.choice([0, *leads[:at][-3:]]) for at in range(leads.size)])
    values = (TOTAL[leads] - TOTAL[begins])[None, :, :, None]
    source = field(values, POINT, leads=leads, windows=hours(leads - begins), statistic="sum")
    window = rng.integers(1, 12)
    view = aggregation.aggregate_to_window(source, window * HOUR)
    ends = [lead for lead in leads if lead - window in [0, *leads]]
    assert list(view.leads / HOUR) == ends
    expected = TOTAL[ends] - TOTAL[np.array(ends) - window]
    np.testing.assert_allclose(view.load()[0, :, :, 0], expected, atol=1e-12)


def test_totals_are_differenced_before_leads_are_chosen():
    model = stored("running", [0, 6, 12, 18, 24])
    results = verify(model, gauge(6, [6, 12, 18, 24]), leads=["0h", "24h"])
    assert by_lead(results, "rmse") == pytest.approx({24: 0}, abs=1e-12)
    assert "not yet 6 h old" in said(results, "left out")


def test_models_on_different_steps_meet_at_the_shortest_shared_window():
    models = {"four": stored("step", range(4, 49, 4)), "six": stored("running", range(6, 49, 6))}
    results = verify(models, gauge(1, range(1, 49)))
    assert "over the 12 h" in said(results)
    assert results.scores.value.abs().max() < 1e-12


def test_restarting_mean_fluxes_are_weighted_by_the_time_elapsed():
    means = np.array([100.0, 250, 700, 500])[:, None]  # Each 3 h has 100, 400, 700 and 300.
    model = forecast(means, PLACE, leads=[3, 6, 9, 12], name="ssrd", units="W/m2")
    truth = observed(1e5, PLACE, at=range(1, 13), name="ssrd", units="J/m2")
    results = verify(stating(model, accumulation="6h-restart"), stating(truth, window="1h"))
    expected = {3: 100, 6: 400, 9: 700, 12: 300}
    assert by_lead(results, "bias") == pytest.approx(
        {k: v * 10_800 - 3e5 for k, v in expected.items()}
    )


def test_a_gap_makes_its_window_missing():
    truth = gauge(1, [hour for hour in range(1, 25) if hour != 8])
    truth.data.tp[-1, 0] = np.nan
    results = verify(stored("running", [6, 12, 18, 24]), truth)
    assert by_lead(results, "rmse") == pytest.approx({6: 0, 18: 0, 24: 0}, abs=1e-12)
    assert pairs(results) == 5


def test_small_falls_from_packing_are_clipped_and_counted_once():
    totals = np.array([[0.004, 0.1], [0.00399, 0.09999], [0.00398, 0.2]])
    model = forecast(totals, PLACE, leads=[6, 12, 18], name="tp", units="m")
    sources = gauge(6, [6, 12, 18]), stating(model, accumulation="running")
    truth, predicted = (open_fields(source)["total_precipitation"] for source in sources)
    pairing = pair(truth, {"model": predicted})
    view = pairing.forecasts["model"]
    view.read(np.arange(1), np.arange(3), slice(1, 2))
    np.testing.assert_allclose(view.load()[0, :, 0], [[4, 100], [0, 0], [0, 100.01]])
    [entry] = pairing.found_while_reading()
    assert (entry.model, entry.reason[:9]) == ("model", "3 amounts")


@pytest.mark.parametrize(
    ("truth", "window", "message"),
    [
        (gauge(1, [6, 12, 18, 24]), None, "No window.*1 h amounts, every 6 h.*every step"),
        (gauge(6, [6, 12, 18, 24]), "4h", "do not add up to 4 h.*Use --window 6h"),
        (gauge(48, [48]), None, "No window.*totals since the start.*up to lead 24 h"),
        (gauge(6, [6, 12]).data, None, "does not say what period.*total_precipitation_6h"),
    ],
)
def test_what_cannot_be_summed_exactly_is_refused(truth, window, message):
    with pytest.raises(InputError, match=message):
        verify(stored("running", [6, 12, 18, 24]), truth, window=window)


def test_two_files_without_windows_say_what_to_type(tmp_path):
    paths = [tmp_path / "model.nc", tmp_path / "gauge.nc"]
    forecast(HOURLY[:2], PLACE, leads=[24, 48], **RAIN).to_netcdf(paths[0])
    observed(HOURLY[:2], PLACE, at=[24, 48], **RAIN).to_netcdf(paths[1])
    with pytest.raises(InputError, match="add #window=24h to each path"):
        verify(*paths)
    assert score(verify(*(f"{path}#window=24h" for path in paths))) == 0


def test_columns_of_one_table_are_simply_compared(tmp_path):
    path = tmp_path / "rain.csv"
    pd.DataFrame({"time": START + hours([0, 24]), "obs": [1, 2], "mine": [2, 3]}).to_csv(
        path, index=False
    )
    results = tailcast.verify(f"{path}#variable=tp", metrics=["bias"])
    assert score(results, "bias") == 1
    assert "compared as they stand" in said(results)


@pytest.mark.parametrize("kind", [{"quantiles": (0.1, 0.9)}, {"gaussian": True}])
def test_summaries_keep_their_own_window_only(kind):
    kind = kind | {"statistic": "sum"}
    summary = field(np.ones((1, 2, 2, 1)), POINT, leads=[24, 48], windows=hours([24, 24]), **kind)
    truth = field(np.ones((3, 1, 1, 1)), POINT, windows=hours([24]))
    kept = pair(truth, {"model": summary}).forecasts["model"]
    assert (kept.quantiles, kept.gaussian) == (summary.quantiles, summary.gaussian)
    with pytest.raises(InputError, match=r"(quantiles|deviations) of 24 h amounts"):
        pair(truth, {"model": summary}, Options(window=48 * HOUR))


def test_history_is_summed_to_the_window_of_the_truth():
    daily = field(np.arange(5.0).reshape(5, 1, 1, 1), POINT, windows=hours([24]), statistic="sum")
    assert list(align(daily, replace(daily, windows=hours([48]))).load().ravel()) == [1, 3, 5, 7]
    with pytest.raises(InputError, match="do not add up to the 6 h"):
        align(daily, replace(daily, windows=hours([6])))
    with pytest.raises(InputError, match="#window=24h"):
        align(replace(daily, windows=None), daily)


def test_short_forecasts_that_follow_one_another_serve_as_the_truth():
    totals = np.array([[1.0, 3], [4, 12]]).reshape(2, 2, 1, 1)
    truth = as_truth(field(totals, POINT, leads=[12, 24], windows=hours([12, 24]), statistic="sum"))
    assert list(truth.times) == list(START + hours([12, 24, 36, 48]))
    assert (list(truth.windows), list(truth.load().ravel())) == ([12 * HOUR], [1, 2, 4, 8])


def test_clipped_amounts_reach_the_coverage():
    model = forecast([[4.0], [3.99]], PLACE, leads=[6, 12], **RAIN)
    results = verify(stating(model, accumulation="running"), gauge(6, [6, 12]))
    assert "2 amounts were slightly negative" in said(results, "note")
