import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from models.training.tiny_kind import weather

from tailcast.errors import InputError
from tailcast.models.task import Channel
from tailcast.models.training import frames
from tailcast.models.training.corpus import open_corpus
from tailcast.sources import Source
from tailcast.sources.formats import zarr_store

HOUR = np.timedelta64(1, "h")
PARTS = "training", "validation"


def maps(data):
    return np.stack([data.t2m, data.msl], axis=1)


@pytest.mark.parametrize("memory", [2**20, 0])
def test_frames_are_read_in_any_order_from_memory_or_scratch(tmp_path, memory):
    data = weather()
    corpus = open_corpus(data, memory=memory, scratch=tmp_path)
    index = np.random.default_rng(0).integers(400, size=(7, 3))
    corpus.read(data.time.values[index])[:] = 0  # A copy, which the caller may overwrite.
    np.testing.assert_array_equal(corpus.read(data.time.values[index]), maps(data)[index])
    assert corpus.channels == (
        Channel("2m_temperature", "K"),
        Channel("mean_sea_level_pressure", "Pa"),
    )
    assert corpus.step == 6 * HOUR
    assert corpus.simulated
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("stated", [True, False])
def test_files_may_differ_in_period_variables_units_and_orientation(tmp_path, stated):
    data = weather()
    late = data[["t2m"]].isel(time=slice(150, None), latitude=slice(None, None, -1))
    late["t2m"] = (late.t2m - 273.15).assign_attrs({"units": "degC"} if stated else {})
    data[["t2m"]].isel(time=slice(150)).to_netcdf(tmp_path / "a.nc")
    late.to_netcdf(tmp_path / "b.nc")
    pressure = data[["msl"]].assign_coords(longitude=data.longitude % 360).sortby("longitude")
    pressure.transpose("time", "longitude", "latitude").to_netcdf(tmp_path / "c.nc")
    paths = [tmp_path / "a.nc", f"{tmp_path}/b.nc{'' if stated else '#units=degC'}"]
    corpus = open_corpus([*paths, tmp_path / "c.nc"])
    np.testing.assert_allclose(corpus.read(data.time.values), maps(data), atol=1e-3)
    np.testing.assert_array_equal(corpus.grid.longitudes, data.longitude)


def test_unstated_units_are_taken_from_the_values():
    data = weather().drop_attrs()
    data["msl"] = data.msl / 100
    corpus = open_corpus(data)
    assert [channel.units for channel in corpus.channels] == ["K", "hPa"]
    assert "those of hPa" in " ".join(corpus.notes)


def test_a_model_with_unknown_units_keeps_its_channel_for_fine_tuning():
    like = (Channel("ozone", None), Channel("total_precipitation", "mm"))
    data = weather().t2m.assign_attrs(units="ppb").to_dataset(name="ozone")
    data["total_precipitation_6hr"] = (data.ozone / 100).assign_attrs(units="mm")
    assert open_corpus(data, like=like).channels == like


def test_statistics_come_from_the_training_part_alone():
    data = weather()
    data.t2m[300:] += 50
    corpus = open_corpus(data, validate_from=data.time.values[300])
    training, moments = maps(data)[:300].astype(float), corpus.moments()
    for ours, reduce in [
        ("mean", np.mean),
        ("spread", np.std),
        ("least", np.min),
        ("most", np.max),
    ]:
        np.testing.assert_allclose(getattr(moments, ours), reduce(training, (0, 2, 3)), rtol=1e-6)
    np.testing.assert_allclose(moments.mean_map, training.mean(0), rtol=1e-6)
    np.testing.assert_allclose(moments.spread_map, training.std(0), rtol=1e-5)
    change = np.sqrt(np.square(training[2:] - training[:-2]).mean((0, 2, 3)))
    np.testing.assert_allclose(corpus.change_spread(12 * HOUR), change, rtol=1e-5)


def test_sampled_statistics_see_every_hour_of_the_day(monkeypatch):
    monkeypatch.setattr("tailcast.models.training.moments._MOMENT_VALUES", 40 * 400)
    data = weather(1740)
    data.t2m[::4] += 20
    assert open_corpus(data).moments().mean[0] == pytest.approx(285, abs=1)


def test_a_constant_channel_has_a_spread_that_can_divide():
    corpus = open_corpus(weather().assign(msl=lambda d: xr.full_like(d.msl, 1e5)))
    assert corpus.moments().spread[1] == corpus.change_spread(6 * HOUR)[1] == 1


@pytest.mark.parametrize(("count", "held"), [(1000, 80), (40_000, 548 * 4), (100, 16)])
def test_the_latest_frames_validate(count, held):
    data = weather(count, rows=2, columns=2)
    corpus = open_corpus(data)
    np.testing.assert_array_equal(corpus.times("validation"), data.time[-held:])
    np.testing.assert_array_equal(corpus.times("training"), data.time[:-held])


def test_start_and_end_bound_the_data():
    corpus = open_corpus(weather(), start="2001-02", end="2001-03")
    assert corpus.periods() == [(np.datetime64("2001-02-01T00"), np.datetime64("2001-03-31T18"))]


@pytest.mark.parametrize("seed", range(4))
def test_no_sample_spans_a_gap_a_broken_frame_or_the_split(seed):
    random, data = np.random.default_rng(seed), weather()
    broken = random.choice(400, 6, replace=False)
    data.t2m.values[broken[:5], random.integers(4, size=5), 2] = np.nan
    data.msl.values[broken[5], 0, 0] = np.inf
    kept = random.random(400) > 0.03
    good = data.time.values[kept & ~np.isin(np.arange(400), broken)].astype("M8[s]")
    stray = weather(1, "2001-01-20T03")
    split = np.datetime64("2001-03-15T00:00:00")
    corpus = open_corpus(xr.concat([data.isel(time=kept), stray], "time"), validate_from=split)
    steps = np.arange(-1, 5) * 6 * HOUR
    for part, times in zip(PARTS, (good[good < split], good[good >= split]), strict=True):
        expected = times[np.isin(times[:, None] + steps, times).all(axis=1)]
        np.testing.assert_array_equal(corpus.starts(part, steps[[0, -1]]), expected)
    assert not any(channel.gaps for channel in corpus.channels)
    assert "2m_temperature has missing values" in " ".join(corpus.notes)
    assert "gaps in time, the first after" in corpus.notes[-1]


def test_a_fixed_mask_is_kept_as_nan():
    data = weather().rename(t2m="sst")
    data.sst[:, :2] = np.nan
    data.sst[0] = np.nan
    data.sst[1, 3, 3] = np.nan
    corpus = open_corpus(data)
    assert [channel.gaps for channel in corpus.channels] == [False, True]
    assert corpus.times("training")[0] == data.time[2]
    np.testing.assert_array_equal(corpus.read(data.time.values[5])[1], data.sst[5])
    training = data.sst.sel(time=corpus.times("training")).astype(float)
    assert corpus.moments().spread[1] == pytest.approx(training.std().item(), rel=1e-5)
    assert np.isfinite(corpus.change_spread(6 * HOUR)).all()


def test_speeds_are_not_channels_amounts_keep_windows_and_statics_are_found():
    data = weather()
    field, plane = data.t2m.drop_attrs() - 280, data.t2m[0].drop_vars("time").drop_attrs()
    data = xr.Dataset(
        {
            "u10": field.assign_attrs(units="m/s"),
            "v10": field.assign_attrs(units="m/s"),
            "total_precipitation_6hr": abs(field).assign_attrs(units="mm"),
            "lsm": (plane > 280).astype("f4"),
            "orog": plane,
        }
    )
    corpus = open_corpus(data)
    assert {channel.name: channel.window for channel in corpus.channels} == {
        "10m_u_component_of_wind": None,
        "10m_v_component_of_wind": None,
        "total_precipitation": 6 * HOUR,
    }
    np.testing.assert_allclose(corpus.static_maps, [data.lsm, 9.80665 * plane], rtol=1e-6)
    rain = Channel("total_precipitation", "m", 12 * HOUR)
    converted = open_corpus(data, variables=["tp"], like=[rain])
    assert converted.channels == (rain,)
    total = data.total_precipitation_6hr[8:10].sum("time") / 1000
    np.testing.assert_allclose(converted.read(data.time.values[9])[0], total, rtol=1e-5)


def test_times_that_lack_a_variable_are_reported():
    corpus = open_corpus([weather()[["t2m"]], weather(300)[["msl"]]])
    assert "100 of 400 times lack a variable, most often mean_sea_level_pressure" in corpus.notes[0]


@pytest.mark.parametrize("chunks", [(25, 2, 32, 32), (1000, 1, 2, 32)])
@pytest.mark.slow
def test_large_data_streams_and_each_chunk_is_decoded_once(tmp_path, monkeypatch, chunks):
    monkeypatch.setattr(frames, "BLOCK_VALUES", 2**16)
    data = weather(1000, rows=32, columns=32).isel(latitude=slice(None, None, -1))
    levels = xr.concat([data.t2m - 20, data.t2m], pd.Index([500, 850], name="level"))
    levels = levels.transpose("time", ...).rename("t")
    levels.to_zarr(tmp_path / "a.zarr", encoding={"t": {"chunks": chunks}}, zarr_format=2)
    open_corpus(tmp_path / "a.zarr", end="2001-01-20")  # Imports take memory too.
    decoded, open_zarr = [], zarr_store.open_zarr

    def counting(*arguments):
        store = open_zarr(*arguments)
        load = store.arrays["t"].data

        def counted(regions, scratch):
            regions = list(regions)
            decoded.extend(out.size for _, out in regions)
            load(regions, scratch)

        store.arrays["t"].data = counted
        return store

    monkeypatch.setattr(zarr_store, "open_zarr", counting)
    tracemalloc.start()
    corpus = open_corpus(tmp_path / "a.zarr", memory=2**20, scratch=tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < levels.nbytes / 2
    np.testing.assert_array_equal(corpus.read(data.time.values), levels[:, :, ::-1])
    assert levels.size <= sum(decoded) < 1.1 * levels.size


def test_reading_that_is_cut_short_keeps_the_latest_frames_and_says_so(monkeypatch):
    monkeypatch.setattr(frames, "BLOCK_VALUES", 40 * 100)
    data = weather()
    corpus = open_corpus(data, go_on=lambda share, size: share < 0.5)
    assert "Only the latest 200 of 400 frames" in corpus.notes[0]
    assert corpus.fingerprint() == open_corpus(data, start=corpus.cut_at).fingerprint()


def moving_mask():
    data = weather()
    data.t2m.values[np.arange(400), np.arange(400) % 4, 0] = np.nan
    return data


def curvilinear():
    data = weather().rename(latitude="y", longitude="x")
    y, x = xr.broadcast(data.y, data.x)
    return data.assign_coords(lat=y + 0.1 * x, lon=x + 0.1 * y).drop_vars(["y", "x"])


def stations():
    times = pd.date_range("2001", periods=50)
    return pd.DataFrame({"time": times, "station": "a", "obs": np.arange(50.0)})


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (stations, {}, "Give data on such a grid"),
        (curvilinear, {}, "Give data on such a grid"),
        (moving_mask, {}, "2m_temperature has missing values.*--variable"),
        (lambda: [weather()[["t2m"]], weather(rows=6)[["msl"]]], {}, "Give data on one grid"),
        (lambda: [weather(), Source(weather(), ("t2m",))], {}, "overlap"),
        (lambda: weather(5), {}, "no three in a row, 6 h apart"),
        (lambda: (weather().t2m - 273.15).drop_attrs().to_dataset(), {}, "#units=degC"),
        (lambda: weather().expand_dims(number=[0, 1]), {}, "2 members .* a model learns"),
        (
            lambda: weather().expand_dims(prediction_timedelta=np.array([6, 12], "m8[h]")),
            {},
            "no value at lead 0 to learn from",
        ),
        (lambda: weather(1), {}, "no three in a row"),
        (lambda: weather().where(weather().t2m < 290, -9999), {}, "-9999 K, which is implausible"),
        (list, {}, "no data"),
        (weather, {"variables": ["tp"]}, "no variable 'total_precipitation'"),
        (weather, {"validate_from": "2005"}, "--validate-from within"),
        (weather, {"start": "2005"}, "no time from --start to --end"),
    ],
)
def test_unusable_data_is_refused(make, options, message):
    with pytest.raises(InputError, match=message):
        open_corpus(make(), **options)


def test_a_lead_between_frames_is_refused():
    with pytest.raises(InputError, match=r"every 6 h.*lead of 4 h"):
        open_corpus(weather()).starts("training", np.array([4 * HOUR]))


def test_the_real_gap_in_the_gfs_analyses_is_found(shared_data):
    corpus = open_corpus(shared_data / "grids/gfs_analysis_global_1deg_6h_wind_2026-03_05.nc")
    assert "1 gap in time" in corpus.notes[-1]
    assert sum(corpus.starts(part, np.array([6 * HOUR])).size for part in PARTS) == 174 - 3
