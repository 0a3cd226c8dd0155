"""`calibrate` from files to files, on simulated forecasts."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import tailcast
from tailcast.calibration import streaming, walk_forward
from tailcast.cli import app
from tailcast.errors import InputError
from tailcast.sources import open_fields
from tailcast.sources.writing import writer

NAME, DAY = "2m_temperature", np.timedelta64(86_400, "s")
TIMES = np.datetime64("2020-01-01", "s") + DAY * np.arange(63)
LEADS = DAY * np.arange(3)
PLACES = {"latitude": [50.0, 51, 52], "longitude": [0.0, 1]}


def world():
    """A forecast in kelvin and a truth in Celsius, which ends before the last forecasts do."""
    rng = np.random.default_rng(0)
    truth = rng.normal(5, 4, (63, 3, 2))
    valid = np.arange(60)[:, None] + np.arange(3)
    members = 275 + truth[valid, None] + rng.normal(size=(60, 3, 1, 3, 2))
    members = members + rng.normal(0, 0.3, (60, 3, 5, 3, 2))
    axes = {"time": TIMES[:60], "prediction_timedelta": LEADS, "number": range(5), **PLACES}
    forecast = xr.Dataset({NAME: (tuple(axes), members, {"units": "K"})}, axes)
    axes = {"time": TIMES[:57], **PLACES}
    observed = xr.Dataset({NAME: (tuple(axes), truth[:57], {"units": "degC"})}, axes)
    return forecast, observed.assign_attrs(simulated="true")


def calibrate(forecast, output, **options):
    return tailcast.calibrate(forecast, output=output, **{"on_note": print} | options)


def values(result, name=NAME):
    return open_fields(result)[name].load()


@pytest.mark.parametrize(("suffix", "small"), [(".zarr", False), (".zarr", True), (".nc", True)])
def test_each_lead_is_walked_forward(tmp_path, monkeypatch, suffix, small):
    if small:
        monkeypatch.setattr(writer, "_CHUNK_VALUES", 10 if suffix == ".nc" else 200)
        monkeypatch.setattr(streaming, "_BLOCK_VALUES", 200)
    forecast, truth = world()
    result = calibrate(forecast, tmp_path / f"out{suffix}", truth=truth, observation_delay="12h")
    field = open_fields(result)[NAME]
    assert field.quantiles == (0.1, 0.3, 0.5, 0.7, 0.9)
    assert (field.units, field.simulated) == ("degC", True)
    for at, lead in enumerate(LEADS):
        observed = truth[NAME].reindex(time=TIMES[:60] + lead).values.reshape(60, 6)
        raw = forecast[NAME].values[:, at].reshape(60, 5, 6) - 273.15
        expected = walk_forward(
            raw, observed, issued=TIMES[:60], known=TIMES[:60] + lead + DAY // 2
        )
        np.testing.assert_allclose(field.load()[:, at], expected, atol=1e-6)
    assert np.isfinite(field.load()[-1]).all()  # Its truth is not known yet.
    assert result.counts["warm_up"].tolist() == [6 * 20, 6 * 21, 6 * 22]
    assert result.counts["first_start"].tolist() == list(TIMES[20:23])
    assert "Warm-up: the other 378" in result.summary


def test_nothing_after_a_start_changes_its_forecast(tmp_path):
    forecast, truth = world()
    before = values(calibrate(forecast, tmp_path / "a.nc", truth=truth))
    truth[NAME][41:] += 7
    forecast[NAME][41:] -= 3
    after = values(calibrate(forecast, tmp_path / "b.nc", truth=truth))
    np.testing.assert_array_equal(after[:41], before[:41])
    assert (after[42:] != before[42:]).all()


def test_a_saved_fit_gives_what_the_walk_would_have(tmp_path):
    forecast, truth = world()
    whole = values(calibrate(forecast, tmp_path / "whole.nc", truth=truth))
    fit = tmp_path / "saved.fit"
    calibrate(forecast.isel(time=slice(45)), tmp_path / "past.nc", truth=truth, save_fit=fit)
    tomorrow = forecast.isel(time=[45], latitude=slice(None, None, -1))
    np.testing.assert_array_equal(
        values(calibrate(tomorrow, tmp_path / "a.nc", fit=fit)), whole[[45]]
    )

    notes = []
    applied = calibrate(forecast, tmp_path / "b.nc", fit=fit, on_note=notes.append)
    assert open_fields(applied)[NAME].times[0] == TIMES[44] and "44 of the starts" in notes[0]
    refused = {
        "were not known": forecast.isel(time=slice(40)),
        "was fitted to 5": tomorrow.isel(number=[0]),
        "none of the leads": tomorrow.assign_coords(prediction_timedelta=LEADS + 5 * DAY),
        "corrects 2m_temperature": tomorrow.rename({NAME: "sst"}),
    }
    for message, other in refused.items():
        with pytest.raises(InputError, match=message):
            calibrate(other, tmp_path / "c.nc", fit=fit)


@pytest.mark.parametrize(
    ("entry", "message"), [("header.json", "version 99"), ("0/0/shapes.npy", "damaged")]
)
def test_a_fit_that_is_not_ours_is_refused(tmp_path, entry, message):
    forecast, truth = world()
    calibrate(forecast, tmp_path / "past.nc", truth=truth, save_fit=tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        swapped = {"header.json": json.dumps({"version": 99})}
        swapped["0/0/shapes.npy"] = good.read("space/latitudes.npy")
        for name in good.namelist():
            bad.writestr(name, swapped[name] if name == entry else good.read(name))
    for fit, expected in (("bad", message), ("past.nc", "not a fit"), ("absent", "Cannot read")):
        with pytest.raises(InputError, match=expected):
            calibrate(forecast, tmp_path / "out.nc", fit=tmp_path / fit)
    assert not (tmp_path / "out.nc").exists()


def test_variables_keep_their_own_leads_and_bounds(tmp_path):
    forecast, truth = world()
    forecast["10m_wind_speed"] = np.maximum(forecast[NAME] - 279, 0).assign_attrs(units="m/s")
    truth["10m_wind_speed"] = np.maximum(truth[NAME] - 5, 0).assign_attrs(units="m/s")
    forecast["tp"] = forecast["10m_wind_speed"].assign_attrs(units="mm")
    truth["tp_24h"] = truth["10m_wind_speed"].assign_attrs(units="mm")
    result = calibrate(forecast.rename(tp="tp_24h"), tmp_path / "out.zarr", truth=truth)
    assert np.nanmin(values(result)) < 0 == np.nanmin(values(result, "10m_wind_speed"))
    rain = open_fields(result)["total_precipitation"]
    assert np.nanmin(rain.load()) == 0 and rain.windows[0] == DAY


def table(path):
    rng = np.random.default_rng(1)
    power = np.clip(rng.normal(0.4, 0.4, 63), 0, 1)
    forecast = np.clip(power + rng.normal(0, 0.1, 63), 0, 1)
    pd.DataFrame({"valid_time": TIMES, "obs": power, "forecast": forecast}).to_csv(
        path, index=False
    )
    return str(path)


@pytest.mark.parametrize(("lead", "first"), [((), 34), (("--lead", "48h"), 21)])
def test_the_command_on_a_table_that_names_neither_variable_nor_lead(tmp_path, lead, first):
    path, out, fit = table(tmp_path / "in.csv"), tmp_path / "out.csv", str(tmp_path / "fit")
    arguments = ["calibrate", path, "--truth", path, "-o", str(out), "--save-fit", fit, *lead]
    result = CliRunner().invoke(app, arguments)
    assert f"Calibrated {63 - first} of 63 forecasts" in result.stdout
    assert ("15 days" in result.stderr) == (not lead)
    written = pd.read_csv(out, parse_dates=["valid_time"])
    members = written.filter(like="quantile_member").to_numpy()
    assert members.shape == (63 - first, 50) and 0 == members.min() < members.max() <= 1
    assert written["valid_time"].tolist() == list(TIMES[first:])

    tomorrow = pd.DataFrame({"valid_time": [TIMES[-1] + DAY], "forecast": [0.5]})
    applied = open_fields(calibrate(tomorrow, tmp_path / "next.parquet", fit=fit))
    assert np.median(next(iter(applied.values())).load()) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("out.nc", {"truth": None}, "--truth"),
        ("out.nc", {"fit": "x"}, "Drop --truth"),
        ("out.nc", {"warm_up": 100}, "past the warm-up"),
        ("out.csv", {}, "only stations"),
        ("mine.nc", {}, "already exists"),
        ("out.nc", {"save_fit": "mine.nc"}, "already exists"),
        ("out.nc", {"save_fit": "out.nc"}, "cannot be saved in"),
    ],
)
def test_a_refusal_leaves_nothing_behind(tmp_path, monkeypatch, output, options, message):
    monkeypatch.chdir(tmp_path)
    (mine := tmp_path / "mine.nc").write_text("mine")
    forecast, truth = world()
    with pytest.raises(InputError, match=message):
        calibrate(forecast, output, **{"truth": truth, "save_fit": "fit"} | options)
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "mine"


def test_a_code_for_missing_is_refused(tmp_path):
    forecast, truth = world()
    truth[NAME][33, 1, 1] = -9999
    with pytest.raises(InputError, match="-9999, which looks like a code for missing data"):
        calibrate(forecast, tmp_path / "out.nc", truth=truth)


def test_a_bare_name_gives_zarr_and_a_lead_that_stays_in_its_warm_up_is_reported(tmp_path):
    forecast, truth = world()
    forecast[NAME][10:, 2] = np.nan
    result = calibrate(forecast, tmp_path / "out", truth=truth)
    assert "1 of the 3 leads never got past the warm-up." in result.summary
    assert open_fields(result)[NAME].members == xr.open_zarr(tmp_path / "out").number.size == 5
