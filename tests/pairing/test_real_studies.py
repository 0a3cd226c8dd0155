"""From the command line, against figures computed straight from ecCodes, netCDF4 and pandas."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tailcast
from tailcast.cli import app


@pytest.fixture
def run(tmp_path):
    def run(*arguments):
        metrics = [f"--metric={name}" for name in ("rmse", "bias", "crps")]
        command = ["verify", *map(str, arguments), *metrics, "-o", str(tmp_path / "out")]
        assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
        scores = pd.read_csv(tmp_path / "out" / "scores.csv").query("region == 'all'")
        scores = scores.fillna({"lead_hours": -1})
        return scores.set_index(["model", "lead_hours", "metric"]).value.sort_index()

    return run


def messages(path, name, *keys):
    eccodes = pytest.importorskip("eccodes")
    with path.open("rb") as file:
        while handle := eccodes.codes_grib_new_from_file(file):
            if eccodes.codes_get(handle, "shortName") == name:
                eccodes.codes_set(handle, "missingValue", 1e20)
                found = {k: eccodes.codes_get_array(handle, k) for k in ("values", *keys)}
                yield found | {"values": np.where(found["values"] < 1e19, found["values"], np.nan)}
            eccodes.codes_release(handle)


def expected(members, truth, weights, rel=1e-5):
    """Of (member, ...) against (...), where both have a value."""
    kept = ~np.isnan(truth) & ~np.isnan(members).any(axis=0)
    x, y, w = members[:, kept], truth[kept], np.broadcast_to(weights, truth.shape)[kept]
    spread = np.abs(x[:, None] - x).sum(axis=(0, 1)) / max(1, 2 * len(x) * (len(x) - 1))
    scores = {
        "rmse": np.average((x.mean(axis=0) - y) ** 2, weights=w) ** 0.5,
        "bias": np.average(x.mean(axis=0) - y, weights=w),
        "crps": np.average(np.abs(x - y).mean(axis=0) - spread, weights=w),
    }
    return pytest.approx(scores, rel=rel, abs=1e-5)


def test_ifs_against_its_analysis(shared_data, run):
    paths = [shared_data / "formats" / f"ifs_pair_{kind}_msl.grib" for kind in ("fc", "an")]
    scores = run(f"ifs={paths[0]}", "--truth", paths[1])
    keys = "validityDate", "validityTime"
    truth = {tuple(m[k][0] for k in keys): m["values"] for m in messages(paths[1], "msl", *keys)}
    last = list(messages(paths[0], "msl", "latitudes", *keys))[-1]
    valid, weights = tuple(last[k][0] for k in keys), np.cos(np.radians(last["latitudes"]))
    assert dict(scores["ifs", 120]) == expected(last["values"][None], truth[valid], weights)


def test_a_wrf_ensemble_against_stage_iv(shared_data, run):
    folder = shared_data / "forecasts" / "wrf_ens_precip_2010-01-01"
    gauge = folder / "obs_stage4_24h.grib"
    scores = run(f"wrf={folder}/arw-*.grib#member=file", "--truth", gauge)
    members = [m["values"] for path in folder.glob("arw-*") for m in messages(path, "tp")]
    [truth] = messages(gauge, "tp", "latitudes")
    area = (1 + np.sin(np.radians(truth["latitudes"]))) ** 2  # On a polar stereographic map.
    assert dict(scores["wrf", 24]) == expected(np.array(members), truth["values"], area, 1e-4)


def read(path, name, time):
    with netCDF4.Dataset(path) as data:
        days = np.datetime64(data[time].units.split()[2]) + data[time][:].data.astype("m8[D]")
        return data[name][:].filled(np.nan).astype(float), days, data["lat"][:].data


def test_aifs_and_ifs_against_indian_gauges(shared_data, run):
    folder = shared_data / "forecasts" / "india_monsoon_2015"
    paths = {"aifs": folder / "aifs_tp_2015.nc", "ifs": folder / "ifs_ens_tp_2015.nc"}
    gauges = folder / "imd_obs_rain_2015.nc"
    # Day 0 holds the first day's rain, which the gauges date by its end.
    with pytest.raises(tailcast.InputError, match=r"one step later.*#shift=24h"):
        tailcast.verify(f"{paths['aifs']}#lead=day,lead_units=d", gauges)
    with pytest.raises(tailcast.InputError, match=r"one step later.*#shift=0h"):
        tailcast.verify(f"{paths['aifs']}#lead=day,lead_units=d,window=24h", f"{gauges}#window=24h")
    models = [f"{name}={path}#lead=day,lead_units=d,shift=24h" for name, path in paths.items()]
    scores = run(*models, "--truth", f"{gauges}#window=24h")
    rain, days, lat = read(gauges, "RAINFALL", "TIME")
    (aifs, aifs_starts, _), (ifs, starts, _) = (read(p, "tp", "time") for p in paths.values())
    forecasts = {"aifs": aifs[None][:, :, np.searchsorted(aifs_starts, starts)], "ifs": ifs}
    for day in (1, 10, 45):
        truth = rain[np.searchsorted(days, starts + np.timedelta64(day, "D"))]
        for name, members in forecasts.items():
            weights = np.cos(np.radians(lat))[:, None]
            assert dict(scores[name, 24 * day]) == expected(members[:, day - 1], truth, weights)


def test_eight_models_in_one_table(shared_data, run):
    path = shared_data / "stations" / "uwme_srft_t2m_48h_2004.csv.gz"
    scores, table = run(path, "--lead", "48h"), pd.read_csv(path)
    for name in table.columns[:8]:
        members = table[name].to_numpy()[None]
        assert dict(scores[name, 48]) == expected(members, table.observation.to_numpy(), 1)


@pytest.mark.parametrize("name", ["ifs_octahedral_o32_2t.grib", "ifs_opendata_msl_2t_24h.grib2"])
def test_the_nearest_point_is_the_one_that_eccodes_finds(shared_data, run, tmp_path, name):
    eccodes, path = pytest.importorskip("eccodes"), shared_data / "formats" / name
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"lat": rng.uniform(-70, 70, 40), "lon": rng.uniform(-180, 180, 40)})
    with path.open("rb") as file:
        while eccodes.codes_get(handle := eccodes.codes_grib_new_from_file(file), "name")[0] != "2":
            pass
    table["t2m"] = [eccodes.codes_grib_find_nearest(handle, *at)[0].value for at in table.values]
    date, time = (eccodes.codes_get(handle, key) for key in ("validityDate", "validityTime"))
    table["time"] = pd.Timestamp(f"{date}T{time:04}")
    table.rename_axis("station").to_csv(tmp_path / "stations.csv")
    scores = run(f"ifs={path}", "--truth", tmp_path / "stations.csv", "--to-stations=nearest")
    assert scores.abs().max() < 1e-4


def test_running_totals_against_hourly_gauges(shared_data, run, tmp_path):
    path = shared_data / "formats" / "ifs_fc_accumulated_tp_8steps.grib"
    totals = np.array([m["values"] for m in messages(path, "tp")]).reshape(8, 55, 76)
    between = 1000 * totals[:, 10:12, 30:32].mean(axis=(1, 2))  # In mm, at 57 N, 9 W.
    times = pd.date_range("2011-12-15T01", periods=42, freq="h")
    table = pd.DataFrame({"station": "a", "lat": 57, "lon": -9, "time": times, "rain (mm)": 0.1})
    table.to_csv(tmp_path / "gauge.csv", index=False)
    scores = run(f"ifs={path}", "--truth", f"{tmp_path}/gauge.csv#window=1h")
    bias = [scores["ifs", lead, "bias"] for lead in range(6, 43, 6)]
    assert bias == pytest.approx(np.diff(between) - 0.6, abs=1e-5)
