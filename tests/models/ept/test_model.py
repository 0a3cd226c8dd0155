import numpy as np
import pytest
import torch
import xarray as xr
from torch.utils.flop_counter import FlopCounterMode

import tailcast
from tailcast.errors import InputError
from tailcast.models.ept import Ept
from tailcast.models.ept.design import Design, Quantity
from tailcast.models.ept.network import Network
from tailcast.models.ept.rollout import Perturber
from tailcast.models.ept.sizing import architecture_for
from tailcast.models.sun import count_days, insolation
from tailcast.models.task import RunOptions, Runs
from tailcast.weather.space import Grid
from tailcast.weather.times import HOUR

REGION = Grid(np.arange(40.0, 51), np.arange(-5.0, 9))
START = np.datetime64("2021-06-01T00", "s")


def globe(rows):
    return Grid(np.linspace(-90, 90, rows), np.linspace(0, 360, 2 * rows - 2, endpoint=False))


def network_on(grid, *, loss="mae", drawn=True, patch=2):
    scales = {"units": None, "spread": 1, "changes": (0.5, 1), "most": 50}
    torch.manual_seed(0)
    network = Network(
        Design(
            architecture=architecture_for(grid, 16, 2, patch),
            quantities=(
                Quantity(name="a", least=-50, **scales),
                Quantity(name="rain", form="amount", least=0, **scales),
            ),
            latitudes=grid.latitudes.tolist(),
            longitudes=grid.longitudes.tolist(),
            gap_seconds=21_600,
            step_seconds=86_400,
            scaled_seconds=(21_600, 86_400),
            loss=loss,
            trained_steps=3,
        )
    )
    for weight in network.parameters() if drawn else ():
        torch.nn.init.normal_(weight, std=0.1)
    return network


def frames_on(grid, runs=1):
    shape = 2, 2, grid.latitudes.size, grid.longitudes.size
    return np.stack([np.random.default_rng(0).random(shape, "f4")] * runs)


def run(network, hours, seeds=(0,), **options):
    grid = network.design.grid
    stepper = Ept(network).stepper(grid, np.empty(0), RunOptions(**options))
    runs = Runs(frames_on(grid, len(seeds)), np.full(len(seeds), START), seeds)
    return np.stack(list(stepper.roll_out(runs, np.array(hours) * HOUR)))


@pytest.mark.parametrize("grid", [REGION, globe(19), Grid(np.array([55.0]), np.array([8.0]))])
def test_the_untrained_model_is_persistence(grid):
    forecast = run(network_on(grid, drawn=False), [1, 24, 60])
    assert (forecast[:, 0, 0] == frames_on(grid)[0, 1, 0]).all()


@pytest.mark.parametrize("loss", ["mae", "crps"])
@pytest.mark.slow
def test_a_lead_does_not_depend_on_the_others_and_twenty_days_stay_in_bounds(loss):
    network, few = network_on(REGION, loss=loss), [5, 24, 49, 480]
    hourly = run(network, range(1, 481), ensemble=True)
    assert np.array_equal(hourly[np.array(few) - 1], run(network, few, ensemble=True))
    assert np.abs(hourly).max() <= 50 and hourly[:, :, 1].min() >= 0
    assert np.diff(hourly[:, :, 0], axis=0).std((1, 2, 3)).min() > 0


@pytest.mark.parametrize("loss", ["mae", "crps"])
@pytest.mark.parametrize("grid", [REGION, globe(37)])
def test_a_seed_fixes_a_member_whatever_the_batch(grid, loss):
    network = network_on(grid, loss=loss)
    together = run(network, [6, 54], (3, 4, 5), ensemble=True)
    np.testing.assert_allclose(
        together[:, 1:2], run(network, [6, 54], (4,), ensemble=True), atol=1e-4
    )
    assert np.abs(together[:, 0] - together[:, 1]).mean() > 1e-3


def test_a_plain_forecast_is_not_perturbed():
    forecast = run(network_on(REGION), [30], (1, 2))
    np.testing.assert_allclose(forecast[:, 0], forecast[:, 1], atol=1e-6)


@pytest.mark.parametrize("grid", [REGION, globe(49)])
def test_perturbations_are_smooth_and_of_the_stated_size(grid):
    frames = torch.tensor(frames_on(grid, 300))
    randoms = [np.random.default_rng(seed) for seed in range(300)]
    noise = (Perturber(network_on(grid))(frames, randoms, 0.4) - frames)[:, :, 0].numpy()
    np.testing.assert_allclose(noise[:, 0], noise[:, 1], atol=1e-5)
    assert noise.std() == pytest.approx(0.4, rel=0.1)
    east = np.roll(noise, -1, axis=-1)
    assert np.corrcoef(noise[..., -2].ravel(), east[..., -2].ravel())[0, 1] > 0.7
    seam = np.corrcoef(noise[..., -1].ravel(), east[..., -1].ravel())[0, 1]
    assert (seam > 0.7) == (grid is not REGION)


@pytest.mark.slow
def test_arithmetic_grows_no_faster_than_the_cells():
    def for_each_cell(rows):
        network = network_on(globe(rows), patch=4).requires_grad_(False)
        with FlopCounterMode(display=False) as counter:
            run(network, [6])
        return counter.get_total_flops() / globe(rows).size

    assert for_each_cell(361) < 1.15 * for_each_cell(121)


def test_bfloat16_is_close_to_float32():
    network = network_on(globe(19))
    np.testing.assert_allclose(
        run(network, [24], precision="bfloat16"), run(network, [24]), atol=0.05
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_agrees_with_the_cpu():
    network = network_on(globe(37))
    expected = run(network, [6, 30], ensemble=True)
    np.testing.assert_allclose(
        run(network, [6, 30], ensemble=True, device="cuda"), expected, atol=2e-3
    )


def simulated(values, hours, **more):
    """A Dataset of (time, lat, lon) temperatures, and of any `more` (values, attributes)."""
    axes = "time", "latitude", "longitude"
    variables = {"t2m": (280 + values, {"units": "K"}), **more}
    coordinates = {
        "time": START + np.arange(len(values)) * hours * HOUR,
        "latitude": 50.0 + np.arange(values.shape[1]),
        "longitude": np.arange(float(values.shape[2])),
    }
    data = {name: (axes, *variable) for name, variable in variables.items()}
    return xr.Dataset(data, coordinates, {"simulated": "true"})


def autoregressive(shocks, memory=0.7):
    for step in range(1, len(shocks)):
        shocks[step] += memory * shocks[step - 1]
    return shocks


def trained(folder, data, lead, *, steps, members=None, **options):
    small = {"width": 16, "layers": 2, "batch": 64, "on_note": print}
    model = tailcast.train(
        "ept", data=data, output=folder / "model", steps=steps, **small | options
    )
    initial = data.isel(time=slice(-400, None))
    output = tailcast.forecast(
        model, initial=initial, lead=lead, members=members, output=folder / "a.nc", on_note=print
    )
    return xr.load_dataset(output), initial


@pytest.mark.parametrize(("loss", "centre"), [("mae", np.log(2)), ("mse", 1)])
@pytest.mark.slow
def test_absolute_error_learns_the_median_and_squared_error_the_mean(tmp_path, loss, centre):
    data = simulated(autoregressive(np.random.default_rng(0).exponential(size=(6000, 2, 2))), 24)
    forecast, initial = trained(tmp_path, data, "24h", steps=100, loss=loss, rollout_steps=1)
    shock = forecast["2m_temperature"] - 280 - 0.7 * (initial["t2m"] - 280)
    assert shock.mean() == pytest.approx(centre, abs=0.08)
    assert shock.std() < 0.2


@pytest.mark.slow
def test_crps_learns_the_spread_of_a_known_process_over_two_steps(tmp_path):
    data = simulated(autoregressive(np.random.default_rng(0).normal(size=(6000, 1, 1))), 24)
    forecast, _ = trained(tmp_path, data, "48h", steps=200, loss="crps", members=20)
    variance = forecast["2m_temperature"].var("number", ddof=1).mean("time").values.ravel()
    np.testing.assert_allclose(np.sqrt(variance), [1, np.hypot(1, 0.7)], rtol=0.15)


@pytest.mark.slow
def test_radiation_follows_the_sun_and_gaps_stay_gaps(tmp_path):
    random = np.random.default_rng(0)
    values = autoregressive(random.normal(size=(900, 2, 3)))
    days = count_days(START + np.arange(900) * HOUR)
    sun = insolation(days, 1 / 24, torch.tensor([50.0, 51]).deg2rad(), torch.arange(3.0).deg2rad())
    radiation = sun.numpy() * 1361 * 3600 * random.uniform(0.5, 0.7, values.shape)
    sea = np.where([True, False, True], 285 + values, np.nan)
    data = simulated(values, 1, ssrd=(radiation, {"units": "J m**-2"}), sst=(sea, {"units": "K"}))
    forecast, _ = trained(tmp_path, data, "30h", steps=40, step="6h")

    last = forecast.isel(time=0)
    truth = data.sel(time=last["time"] + last["prediction_timedelta"])["ssrd"].values
    ours = last["surface_solar_radiation_downwards"].values
    assert ours.min() == 0 and np.array_equal(ours == 0, truth == 0)
    assert ours.sum() == pytest.approx(truth.sum(), rel=0.1)
    gaps = forecast["sea_surface_temperature"].isnull()
    assert gaps.isel(longitude=1).all() and not gaps.isel(longitude=[0, 2]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": "9h"}, "multiple"),
        ({"step": "12h", "leads": ["24h"]}, "Raise --step"),
        ({"leads": ["5h", "24h"]}, "multiple"),
        ({"layers": 1}, "layers"),
        ({"rollout_steps": 500}, "Lower --rollout-steps"),
    ],
)
def test_a_design_that_cannot_be_trained_is_refused(tmp_path, options, message):
    data = simulated(np.random.default_rng(0).normal(size=(200, 4, 4)), 6)
    with pytest.raises(InputError, match=message):
        tailcast.train("ept", data=data, output=tmp_path / "model", steps=1, **options)
