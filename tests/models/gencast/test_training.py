import numpy as np
import pytest
import torch
import xarray as xr
from models.gencast.literal import LAT, LEVELS, LON

from tailcast import models
from tailcast.errors import InputError
from tailcast.models import gencast
from tailcast.models.gencast.markov import clock_fields
from tailcast.models.training.corpus import open_corpus
from tailcast.models.training.loop import rate_at
from tailcast.models.training.recipe import Budget
from tailcast.weather.space import Grid

BUDGET = Budget(60, 1e10, 2**30, "cpu")
SMALL = {"width": 16, "layers": 1}


def simulated(lat, lon, frames=200):
    """A wave of temperature that drifts east, rain, and a sea that has gaps."""
    random = np.random.default_rng(0)
    phase = np.cumsum(random.normal(0.25, 0.03, frames))[:, None, None]
    wave = np.cos(np.radians(lat))[:, None] * np.sin(np.radians(6 * lon) - phase)
    land = np.broadcast_to(lon < lon[2], wave.shape[1:])
    axes = "time", "lat", "lon"
    rain = {"units": "mm", "long_name": "6-hour total"}
    return xr.Dataset(
        {
            "2m_temperature": (axes, 281 + 3 * wave, {"units": "K"}),
            "sea_surface_temperature": (axes, np.where(land, np.nan, 281 + wave), {"units": "K"}),
            "total_precipitation_6hr": (axes, random.exponential(1, wave.shape), rain),
            "land_sea_mask": (axes[1:], land * 1.0),
        },
        {"time": xr.date_range("2001-01-01", periods=frames, freq="6h"), "lat": lat, "lon": lon},
    )


def region():
    return simulated(np.arange(40.0, 50, 2), np.arange(-6.0, 10, 2))


def globe(spacing):
    return simulated(np.arange(-90.0, 91, spacing), np.arange(0.0, 360, spacing), frames=40)


def trained(recipe, steps):
    optimiser, random = recipe.optimiser(), np.random.default_rng(0)
    peaks = [group["lr"] for group in optimiser.param_groups]
    for step in range(steps):
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * rate_at(step / steps)
        optimiser.zero_grad()
        recipe.compute_loss(*recipe.draw_batch(random, step / steps)).backward()
        optimiser.step()
    return gencast.restore(recipe.settings(), recipe.network.state_dict())


@pytest.mark.slow
def test_a_regional_model_learns_a_drifting_wave():
    torch.manual_seed(0)
    recipe = gencast.new_recipe(open_corpus(region(), variables=["t2m"]), BUDGET, SMALL)
    trained(recipe, 150)
    assert all(skill.value < 0.5 * skill.persistence for skill in recipe.validate())


@pytest.mark.slow
def test_a_resumed_recipe_has_the_same_loss_and_mixed_precision_a_near_one():
    corpus = open_corpus(region())
    recipe = gencast.new_recipe(corpus, BUDGET, SMALL)
    trained(recipe, 2)
    resumed = gencast.resumed_recipe(corpus, "cpu", recipe.settings())
    resumed.network.load_state_dict(recipe.network.state_dict())
    loss = recipe.compute_loss(*recipe.draw_batch(np.random.default_rng(1), 0.5))
    batch = resumed.draw_batch(np.random.default_rng(1), 0.5)
    assert resumed.compute_loss(*batch) == loss
    with torch.autocast("cpu", torch.bfloat16):
        rough = resumed.compute_loss(*batch)
    rough.backward()
    assert rough.item() == pytest.approx(loss.item(), rel=0.02)
    assert all(weight.grad.isfinite().all() for weight in resumed.network.parameters())


def test_the_second_stage_keeps_the_weights_and_the_size_of_the_sums():
    first = gencast.new_recipe(open_corpus(globe(20)), BUDGET, SMALL | {"mesh_size": 1})
    coarse = trained(first, 1)
    second = gencast.continued_recipe(open_corpus(globe(5)), BUDGET, {}, coarse)
    before, after = coarse.design.architecture, second.design.architecture
    assert (after.mesh_size, after.hops, after.aggregate_norm / before.aggregate_norm) == (
        2,
        2 * before.hops,
        4,
    )
    sums = [recipe.step.graph.senders_per_node.float().mean() for recipe in (first, second)]
    assert sums[1] / 4 == pytest.approx(sums[0], rel=0.25)
    torch.testing.assert_close(*(list(each.network.parameters()) for each in (first, second)))
    assert trained(second, 1).task.grid.size == 37 * 72
    with pytest.raises(InputError, match="width"):
        gencast.continued_recipe(open_corpus(globe(20)), BUDGET, {"width": 32}, coarse)


def test_the_coarsest_mesh_serves_a_coarser_grid_too():
    first = gencast.new_recipe(open_corpus(globe(20)), BUDGET, SMALL | {"mesh_size": 0})
    model = gencast.GenCast(first.design, first.network)
    second = gencast.continued_recipe(open_corpus(globe(45)), BUDGET, {}, model)
    assert second.design.architecture.mesh_size == 0


def test_a_mesh_far_finer_than_the_grid_is_refused():
    with pytest.raises(InputError, match=r"too fine for a grid of 20 degrees\. Use 2 or less"):
        gencast.new_recipe(open_corpus(globe(20)), BUDGET, SMALL | {"mesh_size": 7})


@pytest.mark.slow
def test_a_trained_model_forecasts_with_gaps_and_no_negative_rain(tmp_path):
    data = region()
    models.train("gencast", data=data, output=tmp_path / "model", steps=2, on_note=print, **SMALL)
    path = models.forecast(
        tmp_path / "model",
        initial=data.isel(time=slice(3)),
        on_note=print,
        lead="24h",
        members=2,
        sampler_steps=2,
        output=tmp_path / "forecast.nc",
    )
    forecast = xr.load_dataset(path)
    assert (forecast.sea_surface_temperature.isnull() == (forecast.longitude < -2)).all()
    assert next(forecast[name] for name in forecast if "precipitation" in name).min() == 0


@pytest.mark.slow
def test_a_checkpoint_forecasts_from_any_layout_and_is_fine_tuned(other, tmp_path):
    data = simulated(LAT, LON, frames=40)
    by_level = xr.DataArray([0, -2, -1], {"level": LEVELS})
    data["temperature"] = (data["2m_temperature"] + by_level).assign_attrs(units="K")
    turned = data.isel(lat=slice(None, None, -1)).roll(lon=5, roll_coords=True)
    turned = turned.rename({"2m_temperature": "t2m", "temperature": "t", "land_sea_mask": "lsm"})
    forecasts = [
        models.forecast(
            other[1],
            initial=each.isel(time=slice(2)),
            on_note=print,
            lead="6h",
            members=2,
            output=out,
        )
        for each, out in ((data, tmp_path / "a.nc"), (turned, tmp_path / "b.nc"))
    ]
    xr.testing.assert_equal(*map(xr.load_dataset, forecasts))

    folder = tmp_path / "tuned"
    models.train(
        "gencast", data=data, output=folder, from_model=other[1], steps=2, batch=2, on_note=print
    )
    old, new = models.load(other[1]), models.load(folder)
    assert new.task.outputs == old.task.outputs
    assert (
        0 < (new.network.head.rest[0].weight - old.network.head.rest[0].weight).abs().max() < 0.01
    )


def test_the_solar_forcing_averages_a_quarter_of_the_solar_constant():
    grid = Grid(np.arange(-89.5, 90), np.arange(360.0))
    times = np.array(["2021-04-04T09"], "datetime64[s]")  # The sun is at its mean distance.
    fields = clock_fields(["year_progress", "toa_incident_solar_radiation"], times, grid)
    watts = fields[0, 1].ravel() / 3600
    assert np.average(watts, weights=grid.weights) == pytest.approx(1361 / 4, rel=2e-3)
    assert (grid.lat[watts.argmax()], grid.lon[watts.argmax()]) == (5.5, 53)
