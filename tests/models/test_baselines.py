import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tailcast.errors import InputError
from tailcast.models import forecast
from tailcast.sources import open_fields

T2M, PRESSURE = "2m_temperature", "mean_sea_level_pressure"
HOUR = np.timedelta64(1, "h")


def series(first, last, every="12h", seed=0):
    times = pd.date_range(first, last, freq=every)
    values = np.random.default_rng(seed).normal(280, 5, (times.size, 2, 3)).astype("f4")
    coords = {"time": times, "latitude": [50.0, 51.0], "longitude": [-1.0, 0.0, 1.0]}
    return xr.Dataset({T2M: (tuple(coords), values, {"units": "K"})}, coords)


@pytest.fixture
def run(tmp_path):
    def run(model, initial, lead="24h", **options):
        output = tmp_path / f"{len(list(tmp_path.iterdir()))}.zarr"
        options.setdefault("on_note", lambda note: None)
        forecast(model, initial=initial, lead=lead, output=output, **options)
        return xr.load_dataset(output, engine="zarr")

    return run


def in_years(data, valid, years):
    """What pandas finds at the date and hour of `valid` in each year; NaN where nothing."""
    times = [valid + pd.DateOffset(years=year - valid.year) for year in years]
    return data[T2M].reindex(time=times).values


def test_persistence_repeats_each_start(run):
    data = series("2020-01-01", "2020-01-10", "6h")
    data[T2M][3, 0, 0] = np.nan
    made = run("persistence", data)[T2M]
    assert made.dims == ("time", "prediction_timedelta", "latitude", "longitude")
    assert (made.prediction_timedelta / HOUR).values.tolist() == [6, 12, 18, 24]
    np.testing.assert_array_equal(made, np.repeat(data[T2M].values[:, None], 4, axis=1))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"every": "12h"}, ["01 12", "02 00", "02 12", "03 00"]),
        ({"end": "2020-01-01"}, ["01 06", "01 12", "01 18"]),
        ({"end": "2020-01-01T12:00"}, ["01 06", "01 12"]),
        ({"start": "2020-01-02T20:00+02:00"}, ["02 18", "03 00"]),
        ({"start": "2020-01-01T06", "every": "1d"}, ["01 06", "02 06"]),
    ],
)
def test_choice_of_starts(run, options, expected):
    made = run("persistence", series("2020-01-01 06:00", "2020-01-03", "6h"), **options)
    assert made.time.dt.strftime("%d %H").values.tolist() == expected


def test_days_stamped_at_noon_are_counted_from_the_first(run):
    made = run("persistence", series("2020-01-01 12:00", "2020-01-05 12:00", "24h"), every="2d")
    assert made.time.dt.strftime("%d %H").values.tolist() == ["01 12", "03 12", "05 12"]


@pytest.mark.parametrize("start", ["2019-12-31", "2020-02-28"])
def test_climatology_is_the_same_date_and_hour_in_each_past_year(run, start):
    history = series("2011-01-01", "2016-12-31 12:00").drop_sel(time=["2015-01-01", "2015-03-01"])
    history = history.sel(time=history.time.dt.year != 2013)
    made = run("climatology", series(start, start), "3d", step="12h", history=history)[T2M]
    for lead in made.prediction_timedelta.values:
        expected = in_years(history, pd.Timestamp(start) + lead, [2016, 2015, 2014, 2012, 2011])
        np.testing.assert_array_equal(made.sel(prediction_timedelta=lead)[0], expected)
    assert np.isnan(made).sum() == 6


def test_members_are_the_latest_years_before_each_start(run):
    data = series("2010-01-01", "2018-12-31", "1D")
    made = run("climatology", data, members=3)[T2M]
    for day, years in {"2018-06-02": [2017, 2016, 2015], "2012-06-02": [2011, 2010, 2009]}.items():
        valid = pd.Timestamp(day)
        members = made.sel(time=valid - pd.Timedelta("1D"))[0]
        np.testing.assert_array_equal(members, in_years(data, valid, years))


@pytest.mark.parametrize("seed", range(4))
def test_nothing_after_the_start_is_used(run, seed):
    rng = np.random.default_rng(seed)
    data = series("2010-01-01", "2019-12-31", "1D")
    start = data.time.values[rng.integers(1500, 2500)]
    changed = data.where(data.time <= start, data + 1)
    options = {"lead": "800d", "step": "40d", "start": start, "end": start}
    first, second = (
        run("climatology", d, history=[d] * (seed % 2), **options) for d in (data, changed)
    )
    xr.testing.assert_equal(first, second)
    assert first[T2M].notnull().sum("number").min() >= 4


def test_starts_with_too_little_past_are_left_out_and_reported(run):
    notes = []
    made = run("climatology", series("2013-01-01", "2015-12-31", "1D"), on_note=notes.append)
    assert made.time[0] == np.datetime64("2014-12-31")
    assert "Left out 729 of 1,095 starts" in notes[-1]
    assert notes[-1] in made.attrs["notes"]


def test_histories_in_other_conventions_give_the_same_forecast(run):
    now, past = series("2020-03-01", "2020-03-05"), series("2016-01-01", "2019-12-31")
    other = past.sel(time=slice(None, "2018-06")).isel(latitude=[1, 0])
    other = other.assign_coords(longitude=other.longitude % 360).sortby("longitude")
    other[T2M] = (other[T2M] - 273.15).assign_attrs(units="degC")
    mixed = run("climatology", now, history=[other, past.sel(time=slice("2018", None))])
    xr.testing.assert_allclose(mixed, run("climatology", now, history=past), rtol=1e-6)


def test_a_table_of_stations(run, tmp_path):
    rows = [
        {"time": f"{year}-05-0{day}", "station": station, "t2m": year - 2000 + day / 10 + offset}
        for year in (2001, 2002, 2003)
        for day in (1, 2)
        for station, offset in (("007", 0), ("Åre", 10))
    ]
    pd.DataFrame(rows).to_csv(table := tmp_path / "obs.csv", index=False)
    made = run("climatology", table, start="2003-05-01", end="2003-05-01")[T2M]
    assert made.station.values.tolist() == ["007", "Åre"]
    np.testing.assert_allclose(made[0, 0], [[2.2, 12.2], [1.2, 11.2]], rtol=1e-6)


NOW, PAST = series("2020-01-01", "2020-01-05"), series("2017-01-01", "2019-12-31")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("gencast", {}, "Use persistence or climatology"),
        ("persistence", {"lead": "30h"}, "whole number of steps of 12 h"),
        ("persistence", {"lead": "0h"}, "longer than zero"),
        ("persistence", {"lead": "999999d"}, "limit is 10,000"),
        ("persistence", {"start": "2021-01-01"}, "covers 2020-01-01 00:00 to 2020-01-05"),
        ("persistence", {"end": "02/01/2020"}, "not a date"),
        ("persistence", {"start": "2020-01-01T03", "every": "12h"}, "falls every 12 h"),
        ("persistence", {"members": 5}, "takes no --members"),
        ("persistence", {"history": PAST}, "takes no --history"),
        ("persistence", {"variables": ["msl"]}, "Choose from: 2m_temperature"),
        ("climatology", {}, "Give earlier years with --history"),
        ("climatology", {"history": series("2021", "2025")}, "has at most 0"),
        ("climatology", {"history": PAST, "members": 4}, "has 3. Lower --members"),
        ("climatology", {"history": PAST, "step": "6h"}, "lead of 6 h"),
        ("climatology", {"history": PAST.rename({T2M: "sst"})}, "none of 2m_temperature"),
        ("climatology", {"history": [PAST, series("2019", "2020", seed=1)]}, "different values"),
    ],
)
def test_bad_requests_are_refused_and_leave_nothing(run, tmp_path, model, options, message):
    with pytest.raises(InputError, match=message):
        run(model, NOW, **options)
    assert not list(tmp_path.iterdir())


def test_each_variable_needs_its_own_past(run):
    now = NOW.assign(sst=NOW[T2M])
    late = series("2021", "2025").rename({T2M: "sst"})
    with pytest.raises(InputError, match="has at most 0"):
        run("climatology", now, history=[PAST, late])


def test_points_without_history_are_missing_and_reported(run):
    notes = []
    made = run("climatology", NOW, history=PAST.isel(longitude=[0, 1]), on_note=notes.append)
    assert made[T2M].isnull().mean(made[T2M].dims[:-1]).values.tolist() == [0, 0, 1]
    assert "lacks 2 of the 6 points" in notes[-1]


def test_a_history_of_rain_is_summed_to_the_window_or_refused(run):
    def rain(data, name):
        return (data[T2M] / 100).assign_attrs(units="mm").to_dataset(name=name)

    with pytest.raises(InputError, match="6 h amounts, every 12 h"):
        run("climatology", rain(NOW, "tp_12h"), history=rain(PAST, "tp_6h"))
    fine = rain(series(PAST.time.values[0], PAST.time.values[-1], "6h"), "tp_6h")
    summed = fine.rolling(time=2).sum().isel(time=slice(2, None, 2)).rename(tp_6h="tp_12h")
    made = [run("climatology", rain(NOW, "tp_12h"), history=past) for past in (fine, summed)]
    xr.testing.assert_allclose(*made)


def test_a_history_on_a_finer_grid_is_regridded(run):
    fine = PAST.reindex(latitude=np.arange(49.75, 51.3, 0.5), method="nearest")
    made = [run("climatology", NOW, history=past) for past in (fine, PAST)]
    xr.testing.assert_allclose(*made)


def test_western_europe_gives_the_known_errors(shared_data, tmp_path):
    early, middle, recent = sorted((shared_data / "grids").glob("era5_weurope_1deg_6h_*.nc"))
    truth = open_fields(recent, "truth")
    options = {"initial": recent, "lead": "24h", "step": "24h", "every": "12h", "end": "2022-12-30"}
    for model, history, expected in (
        ("persistence", [], {PRESSURE: 643, T2M: 2.30}),
        ("climatology", [early, middle], {PRESSURE: 989, T2M: 3.39}),
    ):
        path = forecast(model, output=tmp_path / f"{model}.zarr", history=history, **options)
        for name, field in open_fields(path).items():
            errors = field.load()[:, 0].mean(axis=1) - truth[name].load()[4::2, 0, 0]
            weights = np.cos(np.radians(field.space.lat))
            rmse = np.sqrt(np.average(np.mean(errors**2, axis=0), weights=weights))
            assert rmse == pytest.approx(expected[name], rel=0.003)
