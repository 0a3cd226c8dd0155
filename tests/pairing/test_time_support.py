"""Unequal time supports are aggregated exactly or refused. All data is simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pairing import cases
from pairing.cases import HOUR, START, field, hours, stating

import tailcast
from tailcast import InputError
from tailcast.pairing import align, pair
from tailcast.pairing.temporal import aggregation
from tailcast.sources import open_fields
from tailcast.weather.space import Stations

POINT = Stations(np.array(["A"]), np.array([50.0]), np.array([5.0]))
STATION = cases.stations([50], [5])
REDUCERS = {"mean": np.mean, "sum": np.sum, "max": np.max, "min": np.min}
HOURLY = 280 + 5 * np.random.default_rng(0).standard_normal(24 * 12 + 1)
DATES = pd.date_range(START, periods=12)


def make_series(values, step_hours=1, first_hour=0):
    return cases.observed(
        np.asarray(values)[:, None], STATION, at=first_hour + step_hours * np.arange(len(values))
    )


def reduce_days(statistic):
    return REDUCERS[statistic](HOURLY[1:].reshape(-1, 24), axis=1)


@pytest.mark.parametrize("statistic", REDUCERS)
@pytest.mark.parametrize("seed", range(5))
def test_leads_aggregate_to_the_statistic_of_the_underlying_hours(seed, statistic, monkeypatch):
    rng, reduce = np.random.default_rng(seed), REDUCERS[statistic]
    monkeypatch.setattr(aggregation, "READ_VALUES", rng.choice([1, 5, 1000]))
    ends = np.sort(rng.choice(np.arange(1, 49), 40, replace=False))
    begins = np.array([rng.choice([0, *ends[:index]][-2:]) for index in range(ends.size)])
    values = np.array([reduce(HOURLY[begin:end]) for begin, end in zip(begins, ends, strict=True)])
    windows, window = hours(ends - begins), int(rng.integers(2, 9))
    source = field(values[None, :, None, None], POINT, leads=ends, windows=windows)
    view = aggregation.aggregate_to_window(replace(source, statistic=statistic), window * HOUR)
    assert view.leads.size > 3
    expected = [reduce(HOURLY[end - window : end]) for end in view.leads // HOUR]
    np.testing.assert_allclose(view.load().ravel(), expected)


@pytest.mark.parametrize("statistic", ["mean", "max", "min"])
def test_a_series_aggregates_as_pandas_rolls_and_a_gap_is_not_filled(statistic):
    values = np.where(np.arange(HOURLY.size) == 40, np.nan, HOURLY)
    source = open_fields(stating(make_series(values), statistic=statistic, window="1h"), "truth")
    view = aggregation.aggregate_to_window(source["2m_temperature"], 6 * HOUR)
    expected = pd.Series(values).rolling(6).agg(statistic)[5:]
    np.testing.assert_allclose(view.load().ravel(), expected)


def test_a_running_maximum_is_never_differenced():
    values = np.array([1.0, 5, 5]).reshape(1, 3, 1, 1)
    running = field(values, POINT, leads=[6, 12, 18], windows=hours([6, 12, 18]), statistic="max")
    view = aggregation.aggregate_to_window(running, 6 * HOUR)
    assert list(view.leads) == [6 * HOUR]


@pytest.mark.parametrize("statistic", ["mean", "max", "min"])
@pytest.mark.parametrize("daily_role", ["forecast", "truth"])
def test_a_daily_statistic_is_scored_against_that_of_hourly_instants(statistic, daily_role):
    daily = stating(make_series(reduce_days(statistic), 24, 24), statistic=statistic, window="24h")
    sources = (daily, make_series(HOURLY))
    results = cases.verify(*(sources if daily_role == "forecast" else sources[::-1]))
    assert cases.score(results) == pytest.approx(0, abs=1e-9)
    assert cases.pairs(results) == 12
    assert "computed from its values every 1 h" in cases.said(results, "note")


def test_instantaneous_leads_are_averaged_only_where_they_are_dense_enough():
    leads = [*range(0, 49, 6), 60, 72]
    forecast = cases.forecast(HOURLY[leads][:, None], STATION, leads=leads)
    truth = stating(make_series([280.0] * 3, 24, 24), statistic="mean", window="24h")
    bias = cases.by_lead(cases.verify(forecast, truth), "bias")
    assert bias == pytest.approx(
        {24: HOURLY[6:25:6].mean() - 280, 48: HOURLY[30:49:6].mean() - 280}
    )


@pytest.mark.parametrize(("statistic", "step"), [("mean", 24), ("mean", 12), ("max", 6)])
def test_sparse_instants_are_refused_and_the_suggested_overrides_work(statistic, step):
    values = make_series(reduce_days(statistic), 24, 24)
    daily, instants = (
        stating(values, statistic=statistic, window="24h"),
        make_series(HOURLY[::step], step),
    )
    with pytest.raises(InputError, match=f"#statistic={statistic},window={step}h.*statistic=point"):
        cases.verify(daily, instants)
    assert cases.pairs(
        cases.verify(daily, stating(instants, statistic=statistic, window=f"{step}h"))
    )
    assert cases.pairs(cases.verify(stating(values, statistic="point"), instants))


def test_different_statistics_are_refused():
    values = make_series(HOURLY)
    sources = (stating(values, statistic=name, window="1h") for name in ("mean", "max"))
    with pytest.raises(InputError, match="One cannot be computed from the other"):
        cases.verify(*sources)


def test_an_hourly_mean_is_compared_with_hourly_instants_and_the_results_say_so():
    means = stating(make_series(HOURLY + 1), statistic="mean", window="1h")
    results = cases.verify(means, make_series(HOURLY))
    assert cases.score(results, "bias") == pytest.approx(1)
    assert "compared with the value at its timestamp" in cases.said(results, "note")


def test_a_window_without_a_statistic_is_not_summed_for_temperature():
    hourly = stating(make_series(HOURLY), window="1h")
    with pytest.raises(InputError, match="#statistic=mean"):
        cases.verify(stating(make_series(reduce_days("mean"), 24, 24), window="24h"), hourly)


def make_dated_table(values, name="t2m_max", **columns):
    return pd.DataFrame({"valid_time": DATES, **columns, name: values})


def test_dated_values_keep_their_dates_and_leads():
    forecast = make_dated_table(reduce_days("max") + 1, lead_hours=24)
    results = cases.verify(forecast, make_dated_table(reduce_days("max")), leads="24h")
    assert cases.by_lead(results, "bias") == pytest.approx({24: 1})


@pytest.mark.parametrize("end_hour", [18, 24, 30])
def test_a_date_is_matched_with_the_day_that_overlaps_it_most(end_hour):
    values = reduce_days("max").reshape(-1, 1, 1, 1)
    dated = field(values, POINT, statistic="max", day_boundary="unstated")
    bounded = replace(
        dated, times=dated.times + end_hour * HOUR, windows=hours([24]), day_boundary=None
    )
    for truth, forecast in ((dated, bounded), (bounded, dated)):
        pairing = pair(truth, {"model": forecast})
        request = np.arange(12), np.zeros(1, int), slice(0, 1)
        assert pairing.read_truth(*request).ravel() == pytest.approx(values.ravel())
        assert pairing.read("model", *request).ravel() == pytest.approx(values.ravel())
        assert list(align(forecast, truth).times) == list(truth.times)


def test_only_a_known_day_boundary_is_aggregated_from_hours():
    hourly = replace(
        field(HOURLY.reshape(-1, 1, 1, 1), POINT), times=START + hours(np.arange(HOURLY.size))
    )
    values = reduce_days("mean").reshape(-1, 1, 1, 1)
    dated = field(values, POINT, statistic="mean", day_boundary="utc")
    assert pair(hourly, {"model": dated}).truth.load() == pytest.approx(values)
    assert align(hourly, dated).load() == pytest.approx(values)
    with pytest.raises(InputError, match="#shift=24h for 24:00 UTC"):
        pair(hourly, {"model": replace(dated, day_boundary="unstated")})


def test_a_dated_daily_mean_is_not_scored_against_midnight_instants():
    instants = make_dated_table(HOURLY[:-1:24], "t2m")
    means = stating(make_dated_table(reduce_days("mean"), "t2m"), statistic="mean")
    with pytest.raises(InputError, match="add #statistic=mean"):
        cases.verify(instants, means)


def test_shift_gives_the_end_of_a_dated_day():
    means = stating(make_dated_table(reduce_days("mean"), "t2m"), statistic="mean", shift="24h")
    hourly = pd.DataFrame({"time": START + hours(np.arange(HOURLY.size)), "t2m": HOURLY})
    assert cases.score(cases.verify(hourly, means)) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("t2m_max", "max"), ("TMIN", "min"), ("tavg", "mean"), ("t2m", None), ("surge", None)],
)
def test_the_statistic_is_inferred_from_the_name(name, expected):
    (source,) = open_fields(make_dated_table(np.arange(12.0), name), "truth").values()
    assert (source.statistic, source.day_boundary) == (expected, expected and "unstated")


def test_history_excludes_a_day_that_has_not_ended_at_the_first_init_time():
    forecast = make_dated_table(1.0, lead_hours=24)[9:]
    history = make_dated_table(np.where(DATES.day == 8, 30.0, 0))
    results = cases.verify(
        forecast, make_dated_table(1.0), history=history, metrics="brier", events=">record"
    )
    assert "2022-01-01 00:00 to 2022-01-07 00:00" in cases.said(results)


def test_inspect_shows_the_support():
    assert "daily maximum by date" in str(tailcast.inspect(make_dated_table(1.0)))
    source = stating(make_series(HOURLY), statistic="min", window="1h")
    assert "minimum over the previous 1 h" in str(tailcast.inspect(source))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"statistic": "median"}, "is unknown"), ({"statistic": "point", "window": "1h"}, "Remove")],
)
def test_invalid_overrides_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        open_fields(stating(make_series(HOURLY), **overrides))


@pytest.mark.parametrize("hourly_overrides", [{}, {"statistic": "mean", "window": "1h"}])
def test_dates_without_a_statistic_are_refused_against_subdaily_data(hourly_overrides):
    hourly = pd.DataFrame({"time": START + hours(np.arange(HOURLY.size)), "t2m": HOURLY})
    hourly = stating(hourly, **hourly_overrides)
    dated = pd.DataFrame({"date": DATES, "t2m": HOURLY[:-1:24]})
    for forecast, truth in ((hourly, dated), (dated, hourly)):
        with pytest.raises(InputError, match=r"#statistic=point.*#statistic=mean,shift=24h"):
            cases.verify(forecast, truth)
    assert cases.score(cases.verify(hourly, stating(dated, statistic="point"))) == 0
    means = stating(dated.assign(t2m=reduce_days("mean")), statistic="mean", shift="24h")
    assert cases.score(cases.verify(hourly, means)) == pytest.approx(0, abs=1e-9)
