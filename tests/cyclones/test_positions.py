"""Track errors, cones and strikes."""

import numpy as np
import pandas as pd
import pytest
from cyclones.storms import START, best_track, perfect, pick

from tailcast.cyclones import great_circle_km, verify
from tailcast.cyclones.measures.strikes import strike_probability

DEGREE = 6371 * np.pi / 180


def test_along_and_across():
    track = best_track(lat=0, lon=-177)  # Westward along the equator, over the date line.
    table = perfect(track)
    forecasts = {"ahead": table.assign(lon=table.lon - 1), "right": table.assign(lat=2)}
    scores = verify(forecasts, best_track=track).scores
    for model, expected in {"ahead": [1, 1, 0], "right": [2, 0, 2]}.items():
        names = ("mae", "along_track_bias", "cross_track_bias")
        found = [pick(scores, "track", name, model=model).value / DEGREE for name in names]
        assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
def test_the_mean_of_members_either_side_of_the_date_line():
    track = best_track(lat=0, lon=179, east=0)
    members = pd.concat(perfect(track).assign(member=lon, lon=lon) for lon in (-178, 176))
    results = verify({"ens": members}, best_track=track)
    assert pick(results.scores, "track", "mae").value == pytest.approx(0, abs=1e-6)
    assert pick(results.scores, "track", "spread").value == pytest.approx(3 * DEGREE * np.sqrt(2))
    np.testing.assert_allclose(results.arrays.forecast_lon, 179)


@pytest.mark.slow
def test_a_calibrated_ensemble_is_found_to_be_so():
    """The truth is drawn as the members are."""
    rng, storms, size = np.random.default_rng(0), 300, 20
    storm, lead, member = np.indices((storms, 3, size + 1)).reshape(3, -1)
    lat, lon = rng.normal(0, 1, (2, storms, 1, size + 1)).repeat(3, axis=2).reshape(2, -1)
    init = START + pd.to_timedelta(storm, unit="D")
    rows = pd.DataFrame(
        {"storm_id": [f"S{n:03}" for n in storm], "lat": lat + 15, "lon": lon + 180 - lead}
    )
    truth = rows.assign(time=init + pd.to_timedelta(6 * lead, unit="h"))[member == size]
    members = rows.assign(init_time=init, lead_hours=6 * lead, member=member)[member < size]
    results = verify({"ens": members}, best_track=truth)
    spread = pick(results.scores, "track", "spread_skill")
    assert spread.low < 1 < spread.high
    for cone in ("ensemble", "past errors"):
        row = pick(results.scores, "track", "cone_coverage", event=cone)
        assert row.low < 2 / 3 < row.high
    reliability = results.tables["strike_reliability"].query("0.1 < up_to < 0.7")
    np.testing.assert_allclose(reliability.observed, reliability.forecast, atol=0.12)
    # Storm 20 is the first with 20 errors behind it, and its own play no part.
    radii = results.arrays.cone_past_errors.sel(model="ens", lead_hours=6).to_numpy()
    errors = results.tables["by_storm"].mae[:20]
    assert np.isnan(radii[:20]).all()
    assert radii[20] == pytest.approx(np.quantile(errors, 2 / 3, method="weibull"), rel=1e-3)


def test_strike_probability_against_dense_great_circles():
    rng = np.random.default_rng(2)
    lat, lon = rng.normal([[[0.7]], [[1]]], 0.5, (2, 6, 4)).cumsum(axis=1) + np.array(
        [[[30]], [[177]]]
    )
    found = strike_probability(lat, (lon + 180) % 360 - 180)
    north, east = np.meshgrid(np.arange(25, 42, 0.5), np.arange(172, 192, 0.5), indexing="ij")
    ours = np.zeros(north.shape)
    ours[((found[0] - 25) * 2).astype(int), ((found[1] % 360 - 172) * 2).astype(int)] = found[2]
    dense = [[np.interp(np.linspace(0, 5, 300), range(6), m) for m in x.T] for x in (lat, lon)]
    nearest = great_circle_km(north[..., None, None], east[..., None, None], *dense).min(axis=-1)
    assert ((nearest <= 119).mean(axis=-1) <= ours).all()
    assert (ours <= (nearest <= 121).mean(axis=-1)).all()


@pytest.mark.slow
def test_strike_skill_runs_from_a_miss_to_a_hit():
    track = best_track()
    members = pd.concat(perfect(track).assign(member=n) for n in range(2))
    scores = verify({"hit": members, "miss": members.assign(lat=-15)}, best_track=track).scores
    skill = [pick(scores, "track", "strike_skill", model=model).value for model in ("hit", "miss")]
    assert skill == pytest.approx([1, -1])
