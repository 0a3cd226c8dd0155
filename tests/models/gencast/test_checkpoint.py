import shutil

import numpy as np
import pytest
import xarray as xr
from models.gencast.literal import INPUTS, LAT, LON, Literal

from tailcast import models
from tailcast.errors import InputError
from tailcast.models.gencast import load_checkpoint
from tailcast.models.gencast.frames import read_frames
from tailcast.models.task import RunOptions, Runs
from tailcast.weather.space import Grid

HOUR = np.timedelta64(1, "h")
DENOISER = "denoiser_architecture_config"
TRANSFORMER = f"{DENOISER}:sparse_transformer_config"
BIAS = "params:mesh_transformer/~/middle/block_10/ffw_up:b"
NOISY = np.random.default_rng(0).normal(size=(2, 6, LAT.size, LON.size))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"hidden_layers": 0, "frames": 1},
        {"hidden_layers": 1, "frames": 3, "inputs": [*INPUTS, "10m_u_component_of_wind"]},
    ],
)
def test_other_configurations_follow_the_formulas(tmp_path, settings):
    literal = Literal(**settings)
    model = models.load(literal.write(tmp_path), statistics=tmp_path / "stats")
    assert model.step == 6 * HOUR
    for sigma in ([0.3, 7], [2, 2]):
        expected = [literal.denoise(NOISY[i], sigma[i], i) for i in range(2)]
        np.testing.assert_allclose(model.denoise(NOISY, sigma, literal.data), expected, atol=1e-4)


def roll_out(model, data, seeds, hours, cases=slice(None), **options):
    grid, frames, statics, starts = read_frames(data, model.design)
    stepper = model.stepper(grid, statics, RunOptions(**options))
    runs = Runs(frames[cases], starts[cases], seeds)
    return np.array(list(stepper.roll_out(runs, np.array(hours) * HOUR)))


@pytest.mark.slow
def test_a_run_depends_on_its_seed_alone(other):
    literal, path = other
    model = load_checkpoint(path)
    together = roll_out(model, literal.data, [5, 6, 7], [6, 12], [0, 1, 1])
    alone = roll_out(model, literal.data, [6], [12], [1])
    np.testing.assert_allclose(alone[0, 0], together[1, 1], atol=2e-3)
    assert np.nanstd(together[0, 1] - together[0, 2]) > 0.1
    fewer = roll_out(model, literal.data, [6], [12], [1], sampler_steps=2)
    assert np.nanstd(fewer - alone) > 0.1
    land = literal.data.land_sea_mask.values == 1
    assert (np.isnan(together[:, :, 1]) == land).all()


def test_what_a_roll_out_cannot_do_is_refused(other, tmp_path):
    literal, path = other
    model = load_checkpoint(path)
    with pytest.raises(InputError, match="multiples of 6"):
        roll_out(model, literal.data, [0, 1], [9])
    with pytest.raises(InputError, match="sampler steps"):
        roll_out(model, literal.data, [0, 1], [6], sampler_steps=1)
    with pytest.raises(InputError, match="is global"):
        model.stepper(Grid(LAT[:3], LON), np.zeros((1, 3, LON.size)), RunOptions())
    literal = Literal(inputs=[*INPUTS, "10m_u_component_of_wind"])
    with pytest.raises(InputError, match="reads 10m_u_component_of_wind but does not forecast"):
        roll_out(load_checkpoint(literal.write(tmp_path)), literal.data, [0, 1], [12])


def test_an_amount_is_not_fed_back_as_one_over_another_window(other):
    literal, path = other
    model = load_checkpoint(path)
    rain = model.design.inputs[0].but(name="total_precipitation", window=12 * 3600)
    model.design = model.design.but(inputs=[rain, *model.design.inputs[1:]])
    with pytest.raises(InputError, match="reads total_precipitation but does not forecast"):
        roll_out(model, literal.data, [0, 1], [12])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data.drop_vars("land_sea_mask"), "no land_sea_mask"),
        (lambda data: data.isel(level=[0, 1]), "no temperature_500"),
        (lambda data: data.isel(time=[1, 0]), "2 frames, 6"),
        (lambda data: data.isel(lat=slice(None, None, -1)), "south to north"),
        (lambda data: data.isel(batch=[0]), "shape"),
        (lambda data: "frames.nc", "xarray Dataset, not a str"),
        (lambda data: data.assign(temperature=data.temperature * np.nan), "missing values"),
    ],
)
def test_wrong_frames_are_refused(other, spoil, cause):
    with pytest.raises(InputError, match=cause):
        load_checkpoint(other[1]).denoise(NOISY, 1, spoil(other[0].data))


def test_a_noisy_target_with_gaps_is_refused(other):
    with pytest.raises(InputError, match="noisy target has missing"):
        load_checkpoint(other[1]).denoise(NOISY * np.nan, 1, other[0].data)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        (BIAS, None, "no params:.*ffw_up:b"),
        (BIAS, np.zeros(3), r"shape \(3,\), not \(20,\)"),
        (BIAS, np.full(20, np.nan), "finite"),
        (BIAS, np.array([{}]), "plain arrays"),
        (f"{TRANSFORMER}:num_layers", 10, "no place for .*block_10"),
        (f"{TRANSFORMER}:num_layers", 10**9, "layers should be less"),
        (f"{TRANSFORMER}:num_heads", 4, "shared by 4 heads"),
        (f"{TRANSFORMER}:d_model", 16, "differ"),
        (f"{TRANSFORMER}:d_model", None, "no .*d_model"),
        (f"{DENOISER}:mesh_size", 30, "mesh_size"),
        (f"{DENOISER}:mesh_size", [1, 2], "single value"),
        (f"{DENOISER}:mesh_size", "fine", "integer"),
        (f"{DENOISER}:norm_conditioning_features:0", "season", "other than the noise level"),
        ("sampler_config:min_noise_level", -1.0, "greater than 0"),
        ("task_config:input_duration", "soon", "not a duration"),
        ("task_config:input_duration", 24, "not a duration"),
        ("task_config:pressure_levels:1", None, "no task_config:pressure_levels:1"),
        ("task_config:pressure_levels:2", None, "first layer"),
        ("task_config:pressure_levels:2", 123, "no usable value for temperature at 123 hPa"),
        ("task_config:forcing_variables:0", "tide", "cannot compute its forcing tide"),
    ],
)
def test_malformed_checkpoints_are_refused(other, tmp_path, key, value, cause):
    stored = dict(np.load(other[1])) | {key: value}
    np.savez(tmp_path / "bad.npz", **{k: v for k, v in stored.items() if v is not None})
    with pytest.raises(InputError, match=cause) as error:
        load_checkpoint(tmp_path / "bad.npz", other[1].parent / "stats")
    assert "\n" not in str(error.value)


def test_broken_files_are_refused(other, tmp_path):
    path = tmp_path / "model.npz"
    with pytest.raises(InputError, match="cannot be read"):
        load_checkpoint(path)
    for content in (b"", b"<html>", other[1].read_bytes()[:5000]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a whole"):
            load_checkpoint(path)


@pytest.mark.parametrize("place", ["params/stats", "stats", "params"])
def test_statistics_are_found_and_checked(other, tmp_path, place):
    (tmp_path / "params").mkdir()
    path = shutil.copy(other[1], tmp_path / "params")
    with pytest.raises(InputError, match="needs its statistics"):
        load_checkpoint(path)
    shutil.copytree(other[1].parent / "stats", tmp_path / place, dirs_exist_ok=True)
    assert load_checkpoint(path).design == load_checkpoint(other[1]).design
    spreads = tmp_path / place / "stddev_by_level.nc"
    for spoil, cause in [
        (lambda: xr.Dataset({"2m_temperature": 0.0}).to_netcdf(spreads), "no usable value for 2m"),
        (lambda: spreads.write_text("<html>"), "not a NetCDF file"),
        (spreads.unlink, "does not exist"),
    ]:
        spoil()
        with pytest.raises(InputError, match=cause):
            load_checkpoint(path)
