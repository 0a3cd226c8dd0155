"""Whatever tailcast writes reads back the same. Each seed draws one simulated data set."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tailcast
from tailcast.cyclones.reading.forecasts import read_forecast
from tailcast.sources import open_fields
from tailcast.sources.field import Field, array_reader, even_levels
from tailcast.sources.writing.writer import Layout, forecast_writer
from tailcast.weather.space import Grid, Stations

MINUTE = np.timedelta64(60, "s")
DAY = 1440 * MINUTE
ID_FAMILIES = [
    ["007", "07", "7", "00000"],
    ["-33.9,151.2", "-5", "+49 30", "=A1", "@home", "'-x", "'quoted", "''=y"],
    ["1.10", "1.1", "1e5", "100000", "-0", "0"],
    ["NA", "nan", "null", "None", "N/A", "-9999", "-"],
    ["true", "false", "Yes"],
    ["20240101", "20240102", "10384099999"],
    ["2024-01-01", "2024-01-02", "2024-01-03T06:00"],
    ["abc", "ABC", "Abc", "St", "St.", "ß", "ss"],
    ['say "x"', "a;b", "a,b", "#1", "Åre", "東京", "a|b"],
]
UNITS_BY_VARIABLE = {
    "2m_temperature": ["K", "degC", "degF", None],
    "10m_wind_speed": ["m/s", "knot", "km/h"],
    "temperature_850": ["K"],
    "total_precipitation": ["mm", "m"],
    "power": ["MW", "kW", "1"],
    "energy": ["MWh"],
    "river_flow": ["m3/s", None],
    "": ["degC", None],
}
SEEDS = range(len(ID_FAMILIES) * len(UNITS_BY_VARIABLE))


def draw_time_support(generator, variable, lead_count):
    windows = np.full(lead_count, generator.choice([10, 60, 360, 1440]) * MINUTE)
    if variable in ("total_precipitation", "energy"):
        return {"windows": windows, "statistic": "sum"}
    statistic = str(generator.choice(["mean", "max", "min"]))
    day_boundary = str(generator.choice(["utc", "unstated"]))
    choices = [
        {},
        {"windows": windows, "statistic": statistic},
        {"statistic": statistic, "day_boundary": day_boundary},
    ]
    return choices[generator.integers(len(choices))]


def draw_forecast(seed, *, is_gridded=False):
    generator = np.random.default_rng(seed)
    variable = list(UNITS_BY_VARIABLE)[seed % len(UNITS_BY_VARIABLE)]
    ids = np.array(sorted(ID_FAMILIES[seed % len(ID_FAMILIES)]))
    lat, lon = generator.uniform(-80, 80, (2, ids.size)) * generator.choice([1, 1, np.nan])
    space = (
        Grid(np.array([1.5, 0.5]), np.array([-1, 0, 1.0]))
        if is_gridded
        else Stations(ids, lat, lon)
    )
    has_leads = generator.random() < 0.8
    support = draw_time_support(generator, variable, 2 if has_leads else 1)
    offset = 0 * MINUTE if "day_boundary" in support else generator.choice([0, 10, 360]) * MINUTE
    times = np.datetime64("2031-02-01", "s") + DAY * np.arange(4)
    leads = DAY * np.array([1, 2]) + offset if has_leads else np.array([0 * DAY])
    member_count, dtype = (
        int(generator.choice([1, 3, 12])),
        np.dtype(generator.choice(["f4", "f8"])),
    )
    values = generator.uniform(0, 0.9, (4, leads.size, member_count, space.size)).astype(dtype)
    values[1, 0, :, 0] = np.nan
    is_ranked = member_count > 1 and generator.random() < 0.5
    field = Field(
        variable,
        "simulated",
        generator.choice(UNITS_BY_VARIABLE[variable]),
        times,
        leads if has_leads else None,
        member_count,
        space,
        dtype,
        array_reader(values),
        quantiles=even_levels(member_count) if is_ranked else None,
        ranked=is_ranked,
        simulated=True,
        **support,
    )
    members = member_count if member_count > 1 else None
    return field, Layout(times, leads, members, space, is_ranked, has_leads)


def assert_same_field(source, expected):
    actual = open_fields(source)[expected.variable]
    names = ["variable", "units", "statistic", "day_boundary", "members", "quantiles", "ranked"]
    for name in [*names, "simulated", "times", "leads", "windows"]:
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), name)
    order = slice(None)
    if isinstance(expected.space, Stations):
        assert sorted(actual.space.ids) == expected.space.ids.tolist()
        order = np.argsort(actual.space.ids)
    np.testing.assert_array_equal(actual.space.lat[order], expected.space.lat)
    np.testing.assert_array_equal(actual.space.lon[order], expected.space.lon)
    np.testing.assert_array_equal(actual.load()[..., order].astype(expected.dtype), expected.load())


def write_field(path, field, layout):
    with forecast_writer(path, layout, {field.variable: field}, {}) as writer:
        writer.put(field.variable, *layout.blocks(), field.load())
    return path


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".nc", ".zarr"])
def test_a_written_forecast_reads_back(tmp_path, suffix, subtests):
    for seed in SEEDS:
        with subtests.test(seed=seed):
            is_gridded = suffix in (".nc", ".zarr") and seed % 3 == 0
            field, layout = draw_forecast(seed, is_gridded=is_gridded)
            assert_same_field(write_field(tmp_path / f"{seed}{suffix}", field, layout), field)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".nc", ".zarr"])
def test_variables_in_one_file_keep_their_own_metadata(tmp_path, suffix):
    base, layout = draw_forecast(1)
    base = replace(base, windows=None, statistic=None, day_boundary=None)
    windows = np.full(layout.leads.size, 360 * MINUTE)
    fields = [
        replace(base, variable="2m_temperature", units="degC"),
        replace(base, variable="10m_wind_gust", units="knot", windows=windows, statistic="max"),
        replace(base, variable="total_precipitation", units="mm", windows=windows, statistic="sum"),
        replace(base, variable="power", units="1", windows=windows // 6, statistic="mean"),
    ]
    path = tmp_path / f"out{suffix}"
    with forecast_writer(path, layout, {field.variable: field for field in fields}, {}) as writer:
        for field in fields:
            writer.put(field.variable, *layout.blocks(), field.load())
    for field in fields:
        assert_same_field(path, field)


@pytest.mark.slow
def test_an_opened_dataset_reads_back(tmp_path, subtests):
    for seed in SEEDS[::2]:
        with subtests.test(seed=seed):
            field, layout = draw_forecast(seed + seed // 28, is_gridded=seed % 3 == 0)
            dataset = tailcast.open(write_field(tmp_path / f"{seed}.nc", field, layout))
            assert_same_field(dataset, field)
            dataset.to_netcdf(tmp_path / f"saved{seed}.nc")
            assert_same_field(tmp_path / f"saved{seed}.nc", field)


@pytest.mark.parametrize("suffix", [".nc", ".zarr", ".csv"])
def test_windows_that_vary_by_lead_are_kept_or_refused(tmp_path, suffix):
    field, layout = draw_forecast(1)
    field = replace(
        field, windows=np.array([180, 360]) * MINUTE, statistic="max", day_boundary=None
    )
    if suffix == ".csv":
        with pytest.raises(tailcast.InputError, match="vary by lead"):
            write_field(tmp_path / "out.csv", field, layout)
    else:
        assert_same_field(write_field(tmp_path / f"out{suffix}", field, layout), field)


@pytest.mark.slow
@pytest.mark.parametrize("ids", ID_FAMILIES, ids=lambda ids: ids[0])
def test_tracks_and_results_keep_their_labels(tmp_path, ids):
    times = pd.date_range("2031-09-01", periods=3, freq="6h")
    maps = xr.Dataset(coords={"time": times, "lat": np.arange(30.0), "lon": np.arange(125.0, 155)})
    low = 1010 - 40 * np.exp(-((maps.lat - 15) ** 2 + (maps.lon - 140) ** 2) / 8)
    maps["msl"] = low.broadcast_like(maps.time).assign_attrs(units="hPa")
    best = pd.DataFrame([{"sid": i, "time": t, "lat": 15, "lon": 140} for i in ids for t in times])
    tracks = tailcast.track(maps, best_track=best, output=tmp_path / "tracks.csv")
    rows = read_forecast(tmp_path / "tracks.csv").rows
    assert rows.storm.tolist() == tracks.storm_id.tolist()
    np.testing.assert_array_equal(rows.pressure, tracks.pressure_hpa)

    expected = tailcast.cyclones.verify(dict.fromkeys(ids, tracks), best_track=best)
    actual = tailcast.load_results(expected.save(tmp_path / "run"))
    pd.testing.assert_frame_equal(actual.scores, expected.scores, check_dtype=False)
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(actual.tables[name], table, check_dtype=False)
