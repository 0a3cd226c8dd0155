"""Default settings on real forecasts."""

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.calibration import walk_forward
from tailcast.sources import open_fields


def calibrate(path, members, truth, output):
    return tailcast.calibrate(
        f"{path}#{members}", truth=f"{path}#{truth}", output=output, on_note=print
    )


def test_temperature_at_magdeburg_and_sylt(shared_data, tmp_path):
    path = shared_data / "stations/ecmwf_ens_t2m_magdeburg_sylt_2002_2014.csv.gz"
    limits = {"station:10361": 0.83, "station:10020": 0.70}
    results = tailcast.verify(
        {"calibrated": calibrate(path, "m*", "obs", tmp_path / "out.zarr")},
        truth=f"{path}#obs",
        metrics=["crps", "crps_empirical", "occurrence_ratio"],
        events=[">p95"],
        regions=list(limits),
        leads=["24h"],
        start="2004",
    )
    found = results.scores.query("lead_hours == 24").set_index(["region", "metric"])["value"]
    for region, limit in limits.items():
        assert found[region, "crps"] == found[region, "crps_empirical"] < limit
        assert 0.85 < found[region, "occurrence_ratio"] < 1.15


def test_rain_at_innsbruck(shared_data, tmp_path):
    path = shared_data / "stations/gefs_innsbruck_rain_2000_2016.csv.gz"
    written = open_fields(calibrate(path, "rainfc*", "rain", tmp_path / "out.nc"))
    members, table = written["total_precipitation"].load()[:, 0, :, 0], pd.read_csv(path)
    done = ~np.isnan(members[:, 0])
    raw, truth = table.filter(like="rainfc").to_numpy()[done], table["rain"].to_numpy()[done]
    before, after = (
        tailcast.scores.crps(x, truth, member_axis=1, fair=False).mean()
        for x in (raw, members[done])
    )
    assert done.mean() > 0.98 and after < 0.75 * before and members[done].min() == 0
    assert (members[done] == 0).mean() == pytest.approx((truth == 0).mean(), abs=0.03)


def test_bidding_the_calibrated_quantile_beats_the_raw_mean(shared_data):
    path = shared_data / "energy/ecmwf_ens_wind_capacity_factor_uk_2021.csv.gz"
    table = pd.read_csv(path, parse_dates=["init_time", "valid_time"]).query(
        "region == 'northwales'"
    )
    table = table[table["valid_time"] - table["init_time"] == pd.Timedelta("24h")]
    raw, truth = table.filter(regex=r"^w\d").to_numpy(), table["obs"].to_numpy()
    members = walk_forward(
        raw, truth, issued=table["init_time"], known=table["valid_time"], bounds=(0, 1)
    )
    bid = np.quantile(members, 1 / 3, axis=1, method="hazen")

    def cost(bid):
        return np.maximum(2 * (bid - truth), truth - bid).mean()

    assert cost(raw.mean(axis=1)) == pytest.approx(0.0288, abs=5e-5)
    assert cost(np.where(np.isnan(bid), raw.mean(axis=1), bid)) < 0.0242  # The warm-up counts too.
