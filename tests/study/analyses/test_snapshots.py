import numpy as np
import pandas as pd
import pytest
import xarray as xr
from study.analyses.cases import (
    DAY,
    FIRST,
    FRANCE,
    WIND,
    observed,
    predicted,
    says,
    stations,
    verify,
)

import tailcast
from tailcast.study.analyses import snapshots
from tailcast.study.plan import blocks

ALL = ["storm", "error_maps", "station_mean_rmse", "station_skill", "snapshots", "rmse"]
LINE = stations(np.linspace(40, 60, 30), np.linspace(0, 20, 30))


def test_series_join_the_chosen_lead_by_valid_time():
    truth = observed(LINE)
    model = predicted(truth)
    own = verify({"m": model}, truth, "snapshots", tail_leads="48h").arrays_of(WIND).squeeze()
    members = model.isel(lead=1)
    np.testing.assert_array_equal(own.series_time, model.init + 2 * DAY)
    np.testing.assert_allclose(own.series_truth, truth[2:-1], rtol=1e-6)
    np.testing.assert_allclose(own.series_mean, members.mean("member"), rtol=1e-6)
    np.testing.assert_allclose(own.series_lowest, members.min("member"), rtol=1e-6)
    np.testing.assert_allclose(own.series_highest, members.max("member"), rtol=1e-6)


def test_a_budget_keeps_named_and_storm_hit_stations(monkeypatch):
    monkeypatch.setattr(snapshots, "_MOST_SERIES_VALUES", 3 * 4 * 40)
    monkeypatch.setattr(snapshots, "_MOST_SERIES_TIMES", 40)
    truth = observed(LINE)
    truth[30, 17] = 40
    results = verify({"m": predicted(truth)}, truth, "snapshots", regions=["europe", "station:s4"])
    own = results.arrays_of(WIND)
    assert own.series_truth.shape == (40, 3)
    assert {"s4", "s17"} < set(own.series_station.values)
    expected = truth.sel(time=own.series_time, station=own.series_station)
    np.testing.assert_allclose(own.series_truth, expected, rtol=1e-6)
    assert says(results, "3 of 30 stations")
    assert says(results, "last 40 times")


@pytest.mark.parametrize(("most", "step"), [(100, 1), (30, 2)])
@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
def test_fields_show_the_first_storm(monkeypatch, most, step, order):
    monkeypatch.setattr(snapshots, "_MOST_FIELD_POINTS", most)
    truth = observed(FRANCE)
    truth[30] += 10
    model = predicted(truth)
    results = verify({"m": model.transpose(..., *order)}, truth.transpose(..., *order), "snapshots")
    own, kept = results.arrays_of(WIND).sel(model="m"), slice(None, None, step)
    members = model.sel(init=FIRST + 30 * DAY - model.lead).isel(lat=kept, lon=kept)
    assert own.field_time == FIRST + 30 * DAY
    assert list(own.field_lead) == ["24h", "48h"]
    np.testing.assert_array_equal(own.field_lon, members.lon)
    np.testing.assert_allclose(own.field_truth, truth[30, kept, kept], rtol=1e-6)
    np.testing.assert_allclose(own.field_member, members.isel(member=0), rtol=1e-6)
    np.testing.assert_allclose(own.field_mean, members.mean("member"), rtol=1e-6)
    assert says(results, "evenly spaced") == (step > 1)


@pytest.mark.parametrize("places", [FRANCE, LINE])
@pytest.mark.slow
def test_workers_and_blocks_change_nothing(monkeypatch, places):
    truth = observed(places, 24, name="2m_temperature", units="degC")
    models = {"a": predicted(truth, leads=[1, 2, 3]), "b": predicted(truth, leads=[2], members=1)}
    truth[4:8, 1] = np.nan
    whole = verify(models, truth, ALL)
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 64)
    one, many = (verify(models, truth, ALL, workers=workers) for workers in (1, 4))
    xr.testing.assert_identical(one.arrays, many.arrays)
    xr.testing.assert_allclose(one.arrays, whole.arrays)
    pd.testing.assert_frame_equal(one.scores, many.scores, check_exact=True)
    pd.testing.assert_frame_equal(one.scores, whole.scores)
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, many.tables[name], check_exact=True)


def awkward(kind, places):
    truth = observed(places, 4 if kind == "one start" else 15)
    if kind == "constant":
        truth[:] = 0
    models = {"a": predicted(truth, noise=float(kind != "constant")), "b": predicted(truth)}
    if kind == "no leads":
        models = {"a": truth.copy(data=truth + 1), "b": truth.copy(data=truth + 2)}
    elif kind == "no shared lead":
        models["b"] = predicted(truth, leads=[3])
    elif kind == "mostly missing":
        rng = np.random.default_rng(5)
        truth = truth.where(rng.random(truth.shape) < 0.5)
        models["a"] = models["a"].where(rng.random(models["a"].shape) < 0.2)
    return models, truth


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("places", [FRANCE, LINE, {"station": ["x", "y"]}, {"station": ["x"]}])
@pytest.mark.parametrize(
    "kind", ["one start", "constant", "no leads", "no shared lead", "mostly missing"]
)
def test_awkward_data_gives_results_that_survive_saving(kind, places, tmp_path):
    results = verify(*awkward(kind, places), ALL, output=tmp_path / "run")
    arrays = results.arrays_of(WIND)
    assert arrays.map_rmse.notnull().any()
    assert arrays.storm_truth.sel(storm_hours=0).notnull().all()
    assert ("field_truth" if places is FRANCE else "series_truth") in arrays
    xr.testing.assert_equal(tailcast.load_results(tmp_path / "run").arrays_of(WIND), arrays)


@pytest.mark.parametrize("places", [FRANCE, LINE])
def test_a_chosen_lead_that_is_not_scored_is_explained(places):
    truth = observed(places)
    forecasts = {"m": predicted(truth), "late": predicted(truth, leads=(3,))}
    with pytest.raises(tailcast.InputError, match="Remove --tail-lead"):
        verify(forecasts, truth, ALL, tail_leads="7h")
    results = verify(forecasts, truth, ALL, tail_leads="72h", groups={"a": "m", "b": "late"})
    assert says(results, "No storm: none of the leads")
