"""Calibration uses no value before its interval ends, and its output keeps the time support."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast import InputError, Source
from tailcast.sources import open_fields

DAY = pd.Timedelta("24h")
DATES = pd.date_range("2022-01-01", periods=70)
# The column, its overrides, and the time from a timestamp to the latest end of its interval.
SPELLINGS = {
    "dated name": ("t2m_max", {}, 1.5 * DAY),
    "dated override": ("t2m", {"statistic": "mean"}, 1.5 * DAY),
    "dated rain": ("precipitation", {}, 1.5 * DAY),
    "energy": ("energy_mwh", {}, DAY),
    "named interval": ("t2m_max", {"window": "24h"}, 0 * DAY),
    "shifted": ("t2m", {"statistic": "min", "window": "24h", "shift": "24h"}, DAY),
    "end-stamped": ("t2m", {"statistic": "max", "window": "24h"}, 0 * DAY),
}


def make_sources(spelling, seed=0, changed_from=None):
    """Return a simulated forecast at lead 24 h and its truth, raised by 5 from a date on."""
    (name, overrides, _), rng = SPELLINGS[spelling], np.random.default_rng(seed)
    observed = 20 + 4 * rng.standard_normal(DATES.size)
    predicted = observed + rng.standard_normal(DATES.size)
    observed += 5 * (changed_from is not None and changed_from <= DATES)
    forecast = pd.DataFrame(
        {"station": "A", "valid_time": DATES, "lead_hours": 24, name: predicted}
    )
    truth = pd.DataFrame({"station": "A", "valid_time": DATES, name: observed})
    return Source(forecast, overrides=overrides), Source(truth, overrides=overrides)


def calibrate(sources, path, **settings):
    forecast, truth = sources
    result = tailcast.calibrate(forecast, truth=truth, output=path, on_note=str, **settings)
    return next(iter(open_fields(result.path).values()))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("seed", range(2))
def test_an_observation_has_an_effect_from_the_end_of_its_interval(spelling, seed, tmp_path):
    date = DATES[np.random.default_rng(seed).integers(40, 60)]
    before = calibrate(make_sources(spelling, seed), tmp_path / "before.nc")
    after = calibrate(make_sources(spelling, seed, date), tmp_path / "after.nc")
    is_same = np.isclose(before.load(), after.load(), 0, 0, equal_nan=True).all(axis=(1, 2, 3))
    assert before.times[~is_same][0] == (date + SPELLINGS[spelling][2]).ceil("D")


@pytest.mark.parametrize("suffix", ["nc", "zarr", "csv", "parquet"])
@pytest.mark.parametrize(
    "spelling", ["dated name", "dated override", "end-stamped", "named interval"]
)
def test_the_output_reads_back_with_its_support(spelling, suffix, tmp_path):
    sources = make_sources(spelling)
    (expected,) = open_fields(sources[0]).values()
    actual = calibrate(sources, tmp_path / f"out.{suffix}")
    for key in ("variable", "statistic", "day_boundary", "windows", "leads"):
        assert np.array_equal(getattr(actual, key), getattr(expected, key)), key


def remove_support_keys(source_path, target_path):
    with zipfile.ZipFile(source_path) as source, zipfile.ZipFile(target_path, "w") as target:
        header = json.loads(source.read("header.json"))
        for variable in header["variables"]:
            del variable["statistic"], variable["day_boundary"]
            variable["window"] = None
        for name in source.namelist():
            target.writestr(
                name, json.dumps(header) if name == "header.json" else source.read(name)
            )


@pytest.mark.parametrize("spelling", ["dated name", "end-stamped"])
def test_a_fit_applies_with_or_without_a_recorded_support(spelling, tmp_path):
    forecast, truth = make_sources(spelling)
    fits = tmp_path / "new.fit", tmp_path / "old.fit"
    calibrate((forecast, truth), tmp_path / "past.nc", save_fit=fits[0])
    remove_support_keys(*fits)
    later = forecast.data[:3].assign(valid_time=lambda table: table.valid_time + 80 * DAY)
    sources = Source(later, overrides=forecast.overrides), None
    new, old = (calibrate(sources, fit.with_suffix(".nc"), fit=fit, members=50) for fit in fits)
    assert (new.statistic, new.day_boundary) == (old.statistic, old.day_boundary)
    assert np.isfinite(new.load()).all()
    np.testing.assert_array_equal(new.load(), old.load())


def test_a_fit_refuses_another_support(tmp_path):
    forecast, truth = make_sources("end-stamped")
    calibrate((forecast, truth), tmp_path / "past.nc", save_fit=tmp_path / "max.fit")
    with pytest.raises(InputError, match="#statistic=max,window=24h"):
        calibrate((forecast.data, None), tmp_path / "out.nc", fit=tmp_path / "max.fit")
