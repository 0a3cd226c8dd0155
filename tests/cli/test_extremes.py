import gzip

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import tailcast
from tailcast.cli import app


def run(*arguments):
    result = CliRunner().invoke(app, ["extremes", *map(str, arguments)], catch_exceptions=False)
    return " ".join(result.stdout.split())


def values(results, region="all"):
    scores = results.scores[results.scores.region == region]
    return dict(zip(scores.metric + " " + scores.event, scores.value, strict=True))


def daily(values, **columns):
    times = pd.date_range("1950", periods=len(values))
    return pd.DataFrame({"date": times, "obs": values, **columns})


def test_coles_rain(shared_data, tmp_path):
    path = shared_data / "stations/coles_rain_sw_england_1914_1961.csv.gz"
    said = run(path, "--threshold", 30, "--no-decluster", "--per-year", 365, "-o", tmp_path)
    assert "152 peaks above 30 mm give sigma 7.440 and xi 0.1845" in said
    found = values(tailcast.load_results(tmp_path))
    assert round(found["return_level upper 100-year"], 1) == 106.3


def test_eunice_is_cabauws_gust_record(shared_data, tmp_path):
    with gzip.open(shared_data / "stations/knmi_cabauw_etmgeg_348.txt.gz", "rt") as file:
        header = next(line for line in file if line.startswith("# STN"))
        knmi = pd.read_csv(file, names=header.replace(" ", "").split(","), skipinitialspace=True)
    table = pd.DataFrame({"date": knmi.YYYYMMDD, "gust (m/s)": knmi.FXX / 10})
    table.to_csv(tmp_path / "cabauw.csv", index=False)
    said = run(tmp_path / "cabauw.csv", "--records", "-o", tmp_path / "out")
    assert "the record is 40 m/s on 2022-02-18 00:00, which broke 38.6 m/s" in said
    last = tailcast.load_results(tmp_path / "out").tables["records"].iloc[-1]
    assert (last.time, last.value, last.stands) == (pd.Timestamp("2022-02-18"), 40, True)


def test_horns_rev_has_return_levels(shared_data, tmp_path):
    path = shared_data / "grids/era5_hornsrev_wind_1h_1997-2008.nc"
    run(path, "--variable", "100m_wind_speed", "-o", tmp_path)
    scores = tailcast.load_results(tmp_path).scores
    level = scores.query("event == 'upper 10-year' and region == '55.5N 7.75E'").iloc[0]
    with xr.open_dataset(path) as data:
        speed = np.hypot(data.u100, data.v100).sel(latitude=55.5, longitude=7.75)
        highest = np.sort(speed.groupby("time.year").max())
    assert highest[-3] < level.value < highest[-1]  # Of twelve years.
    assert level.low < level.value < level.high


def test_events_are_counted_once_and_gaps_left_out():
    storms = np.random.default_rng(0).exponential(size=(8000, 1))
    table = daily((storms * [0.8, 1, 0.9, 0, 0, 0]).ravel())
    table = table.drop(range(6000, 12_000)).assign(obs=lambda t: t.obs.where(t.index < 42_000))
    found = values(tailcast.extremes(table))
    assert found["return_level upper 1-year"] == pytest.approx(np.log(365.25 / 6), rel=0.03)
    every = values(tailcast.extremes(table, decluster=False))
    assert every["peaks upper"] == 1800 > 2 * found["peaks upper"]


@pytest.mark.parametrize(
    "reports",
    [
        lambda t: t.hour % 6 == 0,
        lambda t: (t.hour % 6 == 0) | (t.year > 2003),
        lambda t: t.hour.isin([9, 12, 15]),
    ],
    ids=["less often", "more often later", "by day"],
)
def test_a_station_has_its_own_sampling_rate(reports):
    times = pd.date_range("2000", "2005", freq="h", inclusive="left")
    weather = np.random.default_rng(0).exponential(size=times.size // 24).repeat(24)
    hourly = pd.DataFrame({"time": times, "obs": weather, "station": "a"})
    table = pd.concat([hourly, hourly[reports(times)].assign(station="b")])
    results = tailcast.extremes(table, threshold=3)
    a, b = (values(results, f"station:{name}")["return_level upper 1-year"] for name in "ab")
    assert b == pytest.approx(a, rel=0.02)


def test_a_record_of_winters_counts_each_as_a_year():
    table = daily(np.random.default_rng(0).exponential(size=40 * 365))
    winters = table[table.date.dt.month.isin([12, 1, 2])]
    results = tailcast.extremes(winters)
    stated = values(tailcast.extremes(winters, per_year=90.25))
    assert values(results) == pytest.approx(stated, rel=5e-3)
    assert "days are missing every year" in results.receipt["findings"][0]


def test_records_are_events_that_beat_all_before():
    series = np.sin(np.arange(1500.0))
    series[[10, 500, 501, 502, 900, 1200]] = 5, 6, 8, 7, 8, 9
    records = tailcast.extremes(daily(series), records=True).tables["records"]
    assert records[["value", "previous", "stands"]].values.tolist() == [[8, 5, False], [9, 8, True]]
    assert records.time[0] == daily(series).date[501]
    lowest = tailcast.extremes(daily(-series[:499]), tail="lower", records=True).tables["records"]
    assert list(lowest.value) == [-5]


def test_a_grid_gets_maps_for_both_tails(tmp_path):
    axes = {"time": pd.date_range("2000", periods=4000), "lat": range(8), "lon": range(8)}
    grid = xr.DataArray(np.random.default_rng(0).laplace(280, 2, (4000, 8, 8)), axes, name="t2m")
    grid[:, 0, 0] = np.nan
    tailcast.extremes(grid.assign_attrs(units="K", simulated="true"), output=tmp_path)
    results = tailcast.load_results(tmp_path)
    found = values(results)
    for tail, sign in ("upper", 1), ("lower", -1):
        expected = 280 + sign * 2 * np.log(3652.5 / 2)
        assert found[f"return_level {tail} 10-year"] == pytest.approx(expected, abs=0.6)
    flags = results.arrays_of("2m_temperature").map_flag
    assert flags.flag_meanings.split()[int(flags[0, 0, 0])] == "empty"
    assert results.coverage.reason.str.contains("1 of 64 points: there are no values").any()
    assert results.tables["thresholds"].region.nunique() == 50
    assert results.receipt["simulated"]


def test_each_station_has_its_rows():
    noise = np.random.default_rng(0).gumbel(size=3000)
    results = tailcast.extremes(
        pd.concat([daily(noise, station="a"), daily(2 * noise, station="b")])
    )
    a, b = values(results, "station:a"), values(results, "station:b")
    assert (b["xi upper"], b["sigma upper"]) == pytest.approx((a["xi upper"], 2 * a["sigma upper"]))


def test_a_bare_column_needs_its_rate_for_return_levels():
    results = tailcast.extremes(pd.DataFrame({"loss": np.random.default_rng(0).pareto(3, 4000)}))
    assert "return_level" not in set(results.scores.metric)
    assert "--per-year" in results.receipt["findings"][0]
    assert "the tail is heavy" in results.receipt["findings"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 99}, "fewer than 10 peaks. Give a longer record"),
        ({"threshold": 1, "quantile": 0.9}, "not both"),
        ({"per_year": 0}, "such as 365"),
        ({"variables": ["rain", "wind"]}, "has no wind"),
    ],
)
def test_bad_input_writes_nothing(options, message, tmp_path):
    table = daily(np.random.default_rng(0).random(1000))
    with pytest.raises(tailcast.InputError, match=message):
        tailcast.extremes(table, output=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())
