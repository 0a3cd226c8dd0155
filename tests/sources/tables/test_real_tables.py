"""Real tables, against pandas and published figures."""

import numpy as np
import pandas as pd
import pytest

from tailcast.weather.times import HOUR, positions

MAGDEBURG = "stations/ecmwf_ens_t2m_magdeburg_sylt_2002_2014.csv.gz"
MEPS = "stations/meps_ens_s10m_20190217.csv.gz"
TWO_MODELS = "stations/meps_aromearctic_det_s10m_20190217.parquet"
UWME = "stations/uwme_srft_t2m_48h_2004.csv.gz"
INNSBRUCK = "stations/gefs_innsbruck_rain_2000_2016.csv.gz"
HANNOVER = "stations/ecmwf_meansd_t2m_hannover_2015_2020.csv.gz"
WIND_POWER = "energy/ecmwf_ens_wind_capacity_factor_uk_2021.csv.gz"


def empirical_crps(forecast, truth):
    """By (start, lead, station); NaN where a member or the observation is missing."""
    at = positions(forecast.times[:, None] + forecast.leads, truth.times)
    observed = np.where(at[..., None] < 0, np.nan, truth.load()[at, 0, 0])
    members = np.sort(forecast.load(), axis=2)
    weights = (2 * np.arange(size := forecast.members) - size + 1)[:, None] / size**2
    return np.abs(members - observed[:, :, None]).mean(axis=2) - (weights * members).sum(axis=2)


@pytest.mark.parametrize(
    ("name", "lead", "station", "expected"),
    [
        (MAGDEBURG, 24, "10361", 0.9880),
        (MAGDEBURG, 48, "10361", 1.0534),
        (MAGDEBURG, 24, "10020", 1.3167),
        (MEPS, None, None, 1.0697),
        (WIND_POWER, None, "northwales", 0.0206),
    ],
)
def test_ensembles_give_their_known_crps(shared_data, read, name, lead, station, expected):
    forecast = read(shared_data / name)
    crps = empirical_crps(forecast, read(shared_data / name, role="truth"))
    crps = crps[:, forecast.leads == lead * HOUR] if lead else crps
    crps = crps[..., forecast.space.ids == station] if station else crps
    assert np.nanmean(crps) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (MAGDEBURG, "hres ctrl ensemble"),
        (TWO_MODELS, "MEPS_prod AROME_Arctic_prod"),
        (UWME, "CMCG ETA GASP GFS JMA NGPS TCWB UKMO"),
        (INNSBRUCK, "ensemble"),
        (HANNOVER, "normal"),
    ],
)
def test_every_model_is_found_with_all_its_values(shared_data, models, read, name, expected):
    path = shared_data / name
    frame = pd.read_parquet(path) if name == TWO_MODELS else pd.read_csv(path)
    found = models(path)
    assert list(found) == expected.split()
    for model, selector in found.items():
        if name == TWO_MODELS:
            cells = frame.fcst[frame.model == model].to_numpy()
        else:
            cells = frame.filter(regex=f"^({'|'.join(selector).replace('*', '.*')})$").to_numpy()
        values = read(path, *selector).load()
        np.testing.assert_equal(
            np.sort(values[~np.isnan(values)]), np.sort(cells[~np.isnan(cells)])
        )


def test_hannover_is_a_mean_and_a_spread_by_valid_date(shared_data, read):
    field = read(shared_data / HANNOVER)
    assert (field.gaussian, field.space.ids[0], field.leads[0]) == (True, "02014", 24 * HOUR)
    assert field.times[0] == np.datetime64("2015-01-01")


def test_isd_matches_a_plain_reading(shared_data, read):
    path = shared_data / "stations/isd_00702699999.csv.gz"
    frame = pd.read_csv(path, dtype=str, parse_dates=["DATE"])
    frame = frame[frame.TMP.str.fullmatch(r"[-+]0\d{3},[0145]")]
    frame = frame.assign(gap=(frame.DATE - frame.DATE.dt.round("h")).abs())
    frame = frame[frame.gap <= pd.Timedelta("15min")][::-1].sort_values(
        ["gap", "DATE"], kind="stable"
    )
    expected = frame.groupby(frame.DATE.dt.round("h")).TMP.first().str[:5].astype(int) / 10
    field = read(path, "t2m", role="truth")
    np.testing.assert_equal(field.times, expected.index.to_numpy("datetime64[s]"))
    np.testing.assert_equal(field.load().ravel(), expected.to_numpy())
    assert np.isnan(field.space.lat[0])


def test_danish_prices_in_local_time_make_an_unbroken_series(shared_data, read):
    path = shared_data / "energy/dk1_spot_regulating_prices_2016_2017.csv.gz"
    field = read(path, "spot_dkk", role="truth", timezone="Europe/Copenhagen")
    assert field.times[0] == np.datetime64("2015-12-31T23")
    assert (np.diff(field.times) == HOUR).all()
