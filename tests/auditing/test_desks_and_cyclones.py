"""Audits of desk and cyclone runs on simulated data, honest and tampered with."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from auditing.tampering import edit_ledger, edit_table, said
from cyclones.storms import best_track, perfect
from desks import cases

import tailcast
from tailcast import audit, backtest, cyclones, desks
from tailcast.cyclones.measures import intensity
from tailcast.desks.wind.settlement import Market
from tailcast.report.summary import left_out


def storms(issues=(0, 4)):
    tracks = [best_track(name, lat=8.0 + 9 * n) for n, name in enumerate("ABCDEF")]
    members = []
    for member in range(3):
        own = pd.concat([perfect(track, issues=(0, 4, 8)) for track in tracks], ignore_index=True)
        noise = np.random.default_rng(member).normal(size=(len(own), 4)) * [0.3, 0.3, 4, 4]
        own[["lat", "lon", "pressure_hpa", "wind_kt"]] += noise
        members.append(own.drop(index=5 + member).assign(member=member))
    table = pd.concat(members)
    return table[table.init_time.isin(tracks[0].ISO_TIME[list(issues)])], pd.concat(tracks)


def cyclone_run(home, **options):
    for name, table in zip(("ens", "best"), storms(), strict=True):
        table.to_csv(home / f"{name}.csv", index=False)
    storms()[0].query("member == 0").to_csv(home / "one.csv", index=False)
    models = {name: home / f"{name}.csv" for name in ("ens", "one")}
    cyclones.verify(models, best_track=home / "best.csv", output=home / "run", **options)
    return home / "run"


@pytest.mark.parametrize("protocol", ["matched-daily", "nhc"])
@pytest.mark.slow
def test_a_cyclone_run_passes_until_a_track_is_revised(tmp_path, protocol):
    run = cyclone_run(tmp_path, protocol=protocol, baseline="one")
    forecast, track = storms(issues=(0, 4, 8))
    forecast.to_csv(tmp_path / "ens.csv", index=False)
    forecast.query("member == 0").to_csv(tmp_path / "one.csv", index=False)
    found, results = audit(run, deep=True), tailcast.load_results(run)
    assert found.mismatches == []
    assert found.rederived == len(results.scores) + len(results.differences)
    track.iloc[50, track.columns.get_loc("USA_PRES")] += 1
    track.to_csv(tmp_path / "best.csv", index=False)
    assert "USA_PRES: for ens in B" in said(audit(run, deep=True))
    edit_table(run, "scores", "metric == 'mae'", "high")
    assert "high differs" in said(audit(run))


@pytest.mark.slow
def test_the_plain_formulas_catch_a_faulty_cyclone_score(tmp_path, monkeypatch):
    right = intensity.crps
    monkeypatch.setattr(intensity, "crps", lambda *a, **k: right(*a, **k, fair=False))
    assert "the ledger's crps" in said(audit(cyclone_run(tmp_path), deep=True))


def wind_run(home, **settings):
    forecast, truth = (30 * data.rename("ws100").assign_attrs(units="m/s") for data in cases.farm())
    forecast.isel(init=slice(60)).to_netcdf(home / "ens.nc")
    truth.isel(time=slice(24 * 30)).to_netcdf(home / "truth.nc")
    cases.prices(truth).to_csv(home / "prices.csv", index=False)
    options = {
        "prices": f"{home}/prices.csv#timezone=UTC",
        "resamples": 200,
        "output": home / "run",
    }
    backtest("wind-power", {"ens": home / "ens.nc"}, home / "truth.nc", **options, **settings)
    return home / "run", forecast, truth


@pytest.mark.parametrize(
    "settings",
    [
        {"settlement": "fixed", "curve": "low-wind", "hub_height": 120, "lead": "24h"},
        {"settlement": "two-price", "timezone": "Europe/Berlin"},
        {"settlement": "single-price", "capacity": 5},
    ],
)
@pytest.mark.slow
def test_a_wind_desk_passes_with_later_data_but_not_with_other_data(tmp_path, settings):
    run, forecast, truth = wind_run(tmp_path, **settings)
    forecast.to_netcdf(tmp_path / "ens.nc")
    truth.to_netcdf(tmp_path / "truth.nc")
    assert audit(run, deep=True, cases=20).mismatches == []
    truth[300] = 7.0
    truth.to_netcdf(tmp_path / "truth.nc")
    assert "actual differs" in said(audit(run, deep=True))


@pytest.mark.slow
def test_a_forged_desk_ledger_needs_the_deep_audit(tmp_path):
    run = wind_run(tmp_path)[0]
    edit_ledger(run, "sum|loss", (3, 0, 1))
    assert "metric cost_per_mwh, event quantile" in said(audit(run))
    forged = tailcast.load_results(run)
    tables = desks.score_tables(forged.ledger, reference="ens", resamples=200)
    replace(forged, scores=tables.pop("scores"), tables=forged.tables | tables).save(run)
    assert audit(run)
    assert "the ledger's loss" in said(audit(run, deep=True))


@pytest.mark.slow
def test_the_plain_formulas_catch_a_faulty_settlement(tmp_path, monkeypatch):
    right = Market.cost
    monkeypatch.setattr(Market, "cost", lambda self, excess, prices: right(self, -excess, prices))
    assert "cost differs" in said(audit(wind_run(tmp_path)[0], deep=True, cases=1))


@pytest.mark.parametrize("zone", [None, "America/Chicago"])
@pytest.mark.slow
def test_a_degree_day_desk_passes_until_a_past_year_changes(tmp_path, zone):
    forecast, truth = cases.city(days=45)
    known = truth.sel(time=slice("2021-02-20"))  # February is not settled yet.
    backtest("degree-days", {"a": forecast}, known, timezone=zone, resamples=200, output=tmp_path)
    for now in (known, truth):
        assert audit(tmp_path, deep=True, inputs={"a": forecast, "truth": now}).mismatches == []
    truth[40] -= 30
    assert "trades.csv" in said(audit(tmp_path, deep=True, inputs={"a": forecast, "truth": truth}))


def test_a_position_of_zero_and_zero_is_missing():
    track = best_track()
    forecast = perfect(track)
    forecast.loc[3, ["lat", "lon"]] = 0.0
    scores = cyclones.verify({"m": forecast}, best_track=track).scores
    overall = scores[scores.lead_hours.isna()].query("variable == 'track' and metric == 'mae'")
    assert (overall.value.item(), overall.n.item()) == (pytest.approx(0, abs=1e-6), 19)


def test_a_desks_summary_counts_periods():
    forecast, truth = cases.farm(days=12)
    truth[100:103] = np.nan
    assert "missing (3 periods" in left_out(backtest("wind-power", {"a": forecast}, truth))
