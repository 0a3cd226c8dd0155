"""The example study, unchanged, against a stand-in for WeatherBench 2's bucket."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sources.servers import serving

import tailcast

STUDY = Path(__file__).parents[2] / "examples/tailspec.toml"
HOUR = np.timedelta64(3600, "s")
# Coarse stores put longitude before latitude, which rises from pole to pole. Here, fewer of each.
PLACE = {"longitude": np.array([0, 120, 237, 358.5]), "latitude": np.array([-90, 0, 48, 52.5, 90])}
CLIMATE = {
    "10m_wind_speed": (12, 2, "m s**-1"),
    "2m_temperature": (280, 5, "K"),
    "mean_sea_level_pressure": (101_000, 800, "Pa"),
}
# Each model's member axis, first lead and step in hours, and the share of the weather it keeps.
MODELS = {
    "ens": ({"number": np.arange(1, 5)}, 0, 6, 1),
    "gencast": ({"sample": np.arange(4)}, 12, 12, 1),
    "graphcast": ({}, 6, 6, 0.7),
    "pangu": ({}, 6, 6, 0.8),
    "hres": ({}, 0, 6, 0.95),
}


def write(root, address, anomaly, chunks, units):
    variables = {
        name: (mean + spread * anomaly).astype("f4").assign_attrs({"units": unit} if units else {})
        for name, (mean, spread, unit) in CLIMATE.items()
    }
    sizes = tuple(chunks.get(dim, size) for dim, size in anomaly.sizes.items())
    xr.Dataset(variables, attrs={"simulated": "true"}).to_zarr(
        root / address.removeprefix("gs://weatherbench2/"),
        zarr_format=2,
        encoding={name: {"chunks": sizes} for name in variables},
    )


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.slow
def test_the_study_runs_on_weatherbench_layouts(tmp_path):
    settings, rng = tomllib.loads(STUDY.read_text()), np.random.default_rng(0)
    times = np.arange(np.datetime64("2019-01-01", "s"), np.datetime64("2020-03-01"), 6 * HOUR)
    weather = xr.DataArray(rng.normal(size=(times.size, 4, 5)), {"time": times} | PLACE)
    write(tmp_path, settings["truth"], weather, {"time": 400}, units=True)
    starts = np.datetime64("2020-02-05", "s") + 12 * HOUR * np.arange(24)
    for name, (members, first, step, kept) in MODELS.items():
        axes = {
            "time": starts,
            **members,
            "prediction_timedelta": np.arange(first, 169, step) * HOUR,
        }
        errors = xr.DataArray(
            rng.normal(0, 0.1, [*map(len, axes.values()), 4, 5]), coords=axes | PLACE
        )
        valid = (errors.time + errors.prediction_timedelta).drop_vars("time").rename(time="start")
        seen = weather.sel(time=valid).drop_vars("time").rename(start="time")
        chunks = {"time": 12, "prediction_timedelta": 8}
        write(tmp_path, settings["forecasts"][name], errors + kept * seen, chunks, units=not first)

    with serving(tmp_path, bucket="weatherbench2"):
        results = tailcast.verify(STUDY, resamples=200)

    scores = results.scores
    assert set(scores.model) >= set(MODELS) and set(scores.variable) == set(CLIMATE)
    assert set(scores.lead_hours.dropna()) == {24, 72, 120, 168}
    assert set(scores.region) == {"all", *settings["regions"]}
    assert {"twcrps", "occurrence_ratio", "record_skill"} <= set(scores.metric)
    wind = scores.query("variable == '10m_wind_speed' and region == 'all' and lead_hours == 24")
    rmse = wind.query("metric == 'rmse'").set_index("model").value
    for name, (members, _, _, kept) in MODELS.items():
        noise = 0.1 / (2 if members else 1)
        assert rmse[name] == pytest.approx(2 * np.hypot(1 - kept, noise), rel=0.15)
