"""The desks on real data, from the command line."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from desks.cases import score, trades

UK = "energy/ecmwf_ens_wind_capacity_factor_uk_2021.csv.gz"


def test_heftcom_totals_come_out_to_the_pound(shared_data, tmp_path, command):
    table = pd.read_csv(shared_data / "energy/heftcom24_geb_case2.csv.gz")
    path = tmp_path / "heftcom.csv"  # The file numbers its half-hours, but does not date them.
    table.assign(time=pd.date_range("2024-02-20", periods=len(table), freq="30min")).to_csv(path)
    results = command(
        "wind-power", f"team={path}#forecast_mwh", "--truth", f"{path}#actual_mwh", "--prices", path
    )
    assert round(score(results, "profit", "mean")) == 87_632_916
    assert round(score(results, "profit", "perfect")) == 92_028_110
    assert round(trades(results, "mean").revenue.sum()) == 87_632_916
    counts = results.coverage.set_index("reason").pairs
    assert counts["A price is missing."] == 115
    assert set(results.scores.n) == {4205}


@pytest.mark.parametrize("choice", [[], ["--site", "northwales"]])
def test_uk_raw_quantile_loses_and_calibration_wins(shared_data, command, choice):
    path = shared_data / UK
    results = command(
        "wind-power", f"ens={path}#w*", "--truth", f"{path}#obs", "--lead", "24h", *choice
    )
    where = {"region": "all" if choice else "station:northwales", "lead_hours": 24}
    assert score(results, "imbalance_cost", "quantile", **where) == pytest.approx(0.0349, abs=5e-5)
    assert score(results, "imbalance_cost", "mean", **where) == pytest.approx(0.0288, abs=5e-5)
    assert score(results, "imbalance_cost", "calibrated", **where) <= 0.0242
    if choice:
        assert (
            "quantile bid costs 0.0062 a period more than the mean"
            in results.receipt["findings"][0]
        )


def test_gudrun_stops_horns_rev(shared_data, tmp_path, command):
    grid = xr.load_dataset(shared_data / "grids/era5_hornsrev_wind_1h_1997-2008.nc")
    winter = grid.sel(time=slice("2004-12-01", "2005-01-31"))
    winter.to_netcdf(tmp_path / "truth.nc")
    winter.assign_coords(time=winter.time + np.timedelta64(1, "D")).to_netcdf(tmp_path / "late.nc")
    curves = shared_data / "energy/oedb_power_curves.csv"
    results = command(
        *("wind-power", f"persistence={tmp_path / 'late.nc'}", "--truth", tmp_path / "truth.nc"),
        *("--site", "Horns Rev=55.5,7.75", "--curve", f"{curves}#V80/2000", "--hub-height", 70),
        *("--capacity", 160, "--lead", "24h"),
    )
    point = winter.sel(latitude=55.5, longitude=7.75).isel(time=slice(24, None))
    wind = np.hypot(point.u100, point.v100).values * 0.7 ** (1 / 7)
    curve = pd.read_csv(curves, index_col=0).loc["V80/2000"].dropna()
    expected = 160 * np.interp(wind, curve.index.astype(float), curve / curve.max(), right=0)
    hours = trades(results, "perfect").set_index("time")
    np.testing.assert_allclose(hours.actual, expected, atol=1e-3)
    storm = hours.loc["2005-01-08"]
    assert storm.cut_out.sum() > 6 and storm.actual.max() == pytest.approx(160)
    assert (storm.actual[storm.cut_out] == 0).all()
    shown = results.arrays_of("wind_power")
    assert shown.storm_output[int(np.argmax(shown.storm_wind.values))] == 0
    assert any("cut-out" in line and "2005-01-08" in line for line in results.receipt["findings"])


def test_danish_prices_keep_their_local_hours(shared_data, tmp_path, command):
    path = shared_data / "energy/dk1_spot_regulating_prices_2016_2017.csv.gz"
    times = pd.date_range("2015-12-31 23:00", periods=17_544, freq="h")
    pd.DataFrame({"time": times, "obs (MW)": 10, "fc (MW)": 12}).to_csv(tmp_path / "farm.csv")
    results = command(
        *(
            "wind-power",
            f"{tmp_path / 'farm.csv'}#fc",
            "--truth",
            f"{tmp_path / 'farm.csv'}#obs,timezone=UTC",
        ),
        *("--prices", path, "--timezone", "Europe/Copenhagen"),
    )
    market, settled = pd.read_csv(path).dropna(), trades(results, "mean")
    assert (market.spot_dkk < 0).any()
    np.testing.assert_allclose(settled.revenue, 12 * market.spot_dkk - 2 * market.up_dkk, atol=1e-6)
    assert set(settled.groupby("decided").size()) == {23, 24, 25}
    assert results.receipt["desk"]["currency"] == "DKK"


def test_forecast_wind_is_settled_on_metered_power(shared_data, command):
    path = shared_data / "energy/gefcom2014_wind_zone1.csv.gz"
    results = command(
        "wind-power", f"nwp={path}#U100,V100", "--truth", f"{path}#TARGETVAR", "--lead", "12h"
    )
    costs = [score(results, "imbalance_cost", s) for s in ("calibrated", "climatology")]
    assert costs[0] < 0.75 * costs[1]


def test_magdeburg_is_traded_on_noon_values_and_says_so(shared_data, command):
    path = shared_data / "stations/ecmwf_ens_t2m_magdeburg_sylt_2002_2014.csv.gz"
    results = command("degree-days", f"ens={path}#m*", "--truth", f"{path}#obs", "--site", 10361)
    said = " ".join(results.receipt["findings"])
    assert "at 12:00 UTC, not the mean of maximum and minimum" in said
    assert "counterparty is simulated" in said
    rows = pd.read_csv(path).query("station_id == 10361 and lead_h == 24")
    january = (18 - rows.obs[rows.valid_time.str.startswith("2010-01")]).clip(lower=0).sum()
    futures = trades(results, "mean").query("instrument == 'future' and contract == '2010-01'")
    np.testing.assert_allclose(futures.payoff, january)
    assert 0.5 < score(results, "gain_share", "mean", variable="degree_day_futures") < 1


def test_fort_collins_index_is_the_exchange_s(shared_data, tmp_path, command):
    path = shared_data / "stations/fort_collins_daily_wx_1900_1999.csv.gz"
    days = pd.read_csv(path)
    days.index = pd.to_datetime({"year": days.Year, "month": days.Mn, "day": days.Dy})
    mean = (days.MxT + days.MnT) / 2
    mean["1998":].shift(1).rename("t2m").to_csv(tmp_path / "late.csv", index_label="date")
    results = command(
        *("degree-days", f"persistence={tmp_path / 'late.csv'}", "--truth", path),
        *("--lead", "24h"),
    )
    found = results.tables["indices"]
    assert len(found) == 1200 and results.receipt["desk"]["base"] == 65
    np.testing.assert_allclose(found.hdd, (65 - mean).clip(lower=0).resample("MS").sum())
    np.testing.assert_allclose(found.cdd, (mean - 65).clip(lower=0).resample("MS").sum())
