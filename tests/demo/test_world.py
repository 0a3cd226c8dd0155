import numpy as np
import pytest
import xarray as xr

from tailcast.demo.world import SPREAD_FACTOR, simulate
from tailcast.errors import InputError
from tailcast.weather.land import is_land

WIND, TEMPERATURE, PRESSURE = VARIABLES = (
    "10m_wind_speed",
    "2m_temperature",
    "mean_sea_level_pressure",
)
MEMBERS = 8
TINY = {"starts": 5, "members": 3, "step_degrees": 6, "history_years": 1}


@pytest.fixture(scope="module")
def world():
    """Many starts on few points, so that sampling noise is small."""
    return simulate(seed=1, starts=8000, members=MEMBERS, leads=["24h", "120h"], step_degrees=4.5)


def pair(world, model, variable, lead=0):
    """Members as (member, init, lat, lon), and the truth at their valid times."""
    forecast = world.forecasts[model][variable].isel(lead=lead)
    truth = world.truth[variable].sel(time=(forecast.init + forecast.lead).values).values
    if "member" not in forecast.dims:
        forecast = forecast.expand_dims("member")
    return forecast.transpose("member", ...).values.astype(float), truth.astype(float)


def rmse(members, truth):
    return np.sqrt(np.mean((members.mean(0) - truth) ** 2))


def spread_skill(members, truth):
    variance = members.var(0, ddof=1).mean()
    return np.sqrt(variance / (rmse(members, truth) ** 2 - variance / len(members)))


def occurrence_ratio(world, model, variable, lead=0):
    members, truth = pair(world, model, variable, lead)
    threshold = np.quantile(world.history[variable].values, 0.98, axis=0)
    return (truth > threshold).mean() / (members > threshold).mean()


def tail_shape(values):
    """Hosking and Wallis's moment estimate of xi above each point's P95, averaged over points."""
    ordered = np.sort(values, axis=0)
    peaks = len(values) // 20
    excess = ordered[-peaks:] - ordered[-peaks - 1]
    return np.mean(1 - excess.mean(0) ** 2 / excess.var(0)) / 2


@pytest.mark.parametrize("lead", [0, 1])
@pytest.mark.parametrize("variable", VARIABLES)
@pytest.mark.slow
def test_calibrated_members_cannot_be_told_from_the_truth(world, variable, lead):
    members, truth = pair(world, "calibrated", variable, lead)
    ranks = np.bincount((members < truth).sum(0).ravel()) / truth.size
    assert ranks == pytest.approx(np.full(MEMBERS + 1, 1 / (MEMBERS + 1)), rel=0.06)
    assert spread_skill(members, truth) == pytest.approx(1, abs=0.025)
    assert occurrence_ratio(world, "calibrated", variable, lead) == pytest.approx(1, abs=0.12)
    reach = np.quantile(members, 0.98, axis=(0, 1)) - np.quantile(truth, 0.98, axis=0)
    assert abs(reach.mean()) < 0.06 * truth.std()


@pytest.mark.parametrize("lead", [0, 1])
@pytest.mark.parametrize("variable", VARIABLES)
@pytest.mark.slow
def test_overconfident_spread_is_short_by_the_stated_factor(world, variable, lead):
    ratio = spread_skill(*pair(world, "overconfident", variable, lead))
    assert ratio == pytest.approx(SPREAD_FACTOR, abs=0.04 if variable == WIND else 0.015)


@pytest.mark.slow
def test_overconfident_wind_has_a_thinner_tail(world):
    honest, truth = pair(world, "calibrated", WIND)
    narrow, _ = pair(world, "overconfident", WIND)
    assert tail_shape(honest[0]) == pytest.approx(tail_shape(truth), abs=0.04)
    assert tail_shape(narrow[0]) < tail_shape(truth) - 0.1
    assert occurrence_ratio(world, "overconfident", WIND) > 1.4


@pytest.mark.slow
def test_blurred_wins_on_rmse_and_misses_extremes(world):
    assert rmse(*pair(world, "blurred", WIND)) < rmse(*pair(world, "calibrated", WIND))
    assert occurrence_ratio(world, "blurred", WIND) > 2


@pytest.mark.parametrize("variable", VARIABLES)
@pytest.mark.slow
def test_error_grows_with_lead(world, variable):
    for model in world.forecasts:
        near, far = (rmse(*pair(world, model, variable, lead)) for lead in (0, 1))
        assert far > 1.3 * near


@pytest.mark.slow
def test_the_climate_is_plausible(world):
    history = world.history
    land = is_land(history.lat.values[:, None], history.lon.values)
    wind = history[WIND].values
    assert wind[:, land].mean() < 0.75 * wind[:, ~land].mean()
    assert wind.min() >= 0 and 28 < wind.max() < 60
    assert 90_000 < history[PRESSURE].min() < 97_500
    monthly = history[TEMPERATURE].groupby("time.month").mean(...)
    assert 8 < monthly.sel(month=7) - monthly.sel(month=1) < 18


def test_history_runs_into_a_truth_that_covers_every_valid_time():
    world = simulate(**TINY, leads=["30h", "12h"], every="12h")
    times = np.concatenate([world.history.time, world.truth.time])
    forecast = world.forecasts["calibrated"]
    assert (np.diff(times) == np.timedelta64(6, "h")).all()
    assert world.truth.time[0] == forecast.init[0]
    assert np.isin(forecast.init + forecast.lead, world.truth.time).all()
    assert forecast[WIND].dims == ("init", "lead", "member", "lat", "lon")
    assert forecast[WIND].shape == (5, 2, 3, 4, 6)


@pytest.mark.slow
def test_everything_is_labelled_simulated(world):
    for data in (world.truth, world.history, *world.forecasts.values()):
        assert data.attrs["simulated"] == "true" and "Simulated" in data.attrs["title"]
        assert [data[name].units for name in VARIABLES] == ["m/s", "K", "Pa"]
        assert all(data[name].dtype == np.float32 for name in VARIABLES)


def test_the_seed_fixes_the_world():
    first, again, other = (simulate(seed=seed, **TINY) for seed in (3, 3, 4))
    xr.testing.assert_identical(first.forecasts["calibrated"], again.forecasts["calibrated"])
    assert not first.truth.equals(other.truth)


def test_an_empty_world_is_refused():
    with pytest.raises(InputError, match="above zero"):
        simulate(starts=0)
