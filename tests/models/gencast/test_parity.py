"""Against the outputs of DeepMind's code, at the limits that float32 allows."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import xarray as xr

from tailcast.models.gencast import attention, graph, network, sampler
from tailcast.models.gencast.checkpoint import Checkpoint
from tailcast.models.gencast.frames import read_frames
from tailcast.models.gencast.markov import MarkovStep
from tailcast.models.gencast.mesh import grid_positions, icosahedral_mesh
from tailcast.models.gencast.variables import Statistics, Variables
from tailcast.models.gencast.weights import network_state
from tailcast.models.task import Channel, RunOptions, Runs
from tailcast.weather.space import Grid


def close(ours, theirs, limit=1e-4):
    ours = ours.detach().numpy() if torch.is_tensor(ours) else ours
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=limit)


@pytest.fixture
def case(model, example, arrays):
    grid, frames, statics, starts = read_frames(example.isel(time=slice(2)), model.design)
    stepper = model.stepper(grid, statics, RunOptions(), faces=arrays["m2g_face"])
    step = stepper.step
    z, noise = step.tensor(arrays["target_normalised"]), step.tensor(arrays["noise"])
    frames = step.tensor(frames)
    return SimpleNamespace(**locals())


def outputs_of(data, design):
    maps = [
        data[name] if level is None else data[name].sel(level=level)
        for name, level in (each.published_as for each in design.outputs)
    ]
    return np.stack(maps, axis=-3)


def test_variables_become_our_channels(model):
    task = model.task
    assert (len(task.inputs), len(task.outputs), task.grid) == (83, 84, None)
    assert task.frame_gap == model.step == np.timedelta64(12, "h")
    assert task.outputs[10] == Channel("geopotential_500", "m2/s2")
    assert task.outputs[17] == Channel("sea_surface_temperature", "K", gaps=True)
    assert task.outputs[44] == Channel("total_precipitation", "m", np.timedelta64(12, "h"))
    assert task.statics == (
        Channel("geopotential_at_surface", "m2/s2"),
        Channel("land_sea_mask", "1"),
    )


def test_graph(case, arrays):
    mesh, built = icosahedral_mesh(2), case.step.graph
    close(mesh.vertices, arrays["mesh_vertices"], 1.2e-7)
    assert np.array_equal(mesh.faces, arrays["mesh_faces"])
    close(0.6 * mesh.longest_edge, arrays["radius"], 1e-7)
    assert np.array_equal(built.to_mesh.points, arrays["g2m_senders"])
    assert np.array_equal(built.to_mesh.nodes, arrays["g2m_receivers"])
    assert np.array_equal(built.attention.bias == 0, arrays["attention_mask"])
    close(built.to_mesh.features, arrays["g2m_features"], 1e-5)
    close(built.to_grid.features, arrays["m2g_features"], 1e-5)
    close(built.grid_features, arrays["grid_node_features"], 1e-5)
    close(built.mesh_features, arrays["mesh_node_features"], 1e-5)


def assert_same_or_tied(mesh, positions, theirs):
    ours = mesh.nearest_faces(positions)
    heights = mesh.heights(positions, np.column_stack([ours, theirs]))
    assert np.abs(np.diff(heights)).max() < 2e-8
    assert (ours <= theirs).all()
    return np.count_nonzero(ours != theirs)


def test_faces_differ_only_at_ties(case, arrays):
    positions = grid_positions(case.grid.lat, case.grid.lon)
    assert assert_same_or_tied(icosahedral_mesh(2), positions, arrays["m2g_face"]) <= 28


@pytest.mark.parametrize(
    ("name", "rows", "size", "radius", "edges"),
    [
        ("res1p0_mesh4", 181, 4, 0.0495624, 102_486),
        ("res1p0_mesh5", 181, 5, 0.0248024, 101_892),
        ("res0p25_mesh6", 721, 6, 0.0124039, None),
    ],
)
def test_published_grids(arrays, name, rows, size, radius, edges):
    grid = Grid(np.linspace(-90, 90, rows), np.arange(2 * rows - 2) * 180 / (rows - 1))
    mesh, positions = icosahedral_mesh(size), grid_positions(grid.lat, grid.lon)
    assert_same_or_tied(mesh, positions[arrays[f"{name}_grid_index"]], arrays[f"{name}_face"])
    close(0.6 * mesh.longest_edge, radius, 1e-7)
    assert edges is None or len(graph.catchments(mesh, positions, 0.6)[0]) == edges


def test_target(case, example, arrays):
    following = case.step.tensor(outputs_of(example.isel(time=2), case.model.design))
    close(case.step.target(case.frames, following), arrays["target_normalised"])


def test_intermediates(case, golden, arrays):
    net, seen = case.model.network, {}
    for name, module in net.named_modules():
        module.register_forward_hook(
            lambda _, given, made, name=name: seen.update({name: (given[0].clone(), made.clone())})
        )
    sigma = torch.from_numpy(arrays["sigmas"][1]).float()
    with torch.no_grad():
        context = case.step.context(case.frames, case.step.compute_clock(case.starts), 2)
        case.step.denoise(case.z + sigma.view(2, 1, 1, 1) * case.noise, sigma, context)
        code = seen["noise_encoder"][1]
        messages = net.to_mesh.completed(seen["to_mesh"][1], 1, code)
    close(code, arrays["cond"])
    noisy, changing, fixed = (seen[f"grid_embedding.mlp.parts.{i}"][0] for i in range(3))
    joined = torch.cat([noisy, changing, fixed[:, None, None].expand(-1, 1, 2, -1)], dim=-1)
    found = {
        "grid_input": joined[..., [*columns(golden), -3, -2, -1]],
        "grid_embedded": seen["grid_embedding"][1],
        "mesh_embedded": seen["mesh_embedding"][1],
        "g2m_messages": messages,
        "grid_encoded": seen["decoder_update"][0],
        "mesh_encoded": seen["blocks.0"][0],
        "mesh_after_block0": seen["blocks.0"][1],
        "mesh_processed": seen["final_norm"][1],
        "grid_decoded": seen["head"][0],
        "raw_output": seen[""][1],
    }
    for name, values in found.items():
        close(values[:, 0].transpose(0, 1), arrays[name])


def columns(golden):
    stored = Checkpoint(golden / "checkpoint.npz")
    return Variables(*stored.variable_names(), stored.levels(), Statistics(golden)).columns(2)


@pytest.mark.parametrize("streamed", [False, True])
def test_denoiser(model, example, arrays, monkeypatch, streamed):
    if streamed:  # As a large model runs.
        monkeypatch.setattr(attention, "_LARGEST_DENSE", 0)
        monkeypatch.setattr(attention, "_LARGEST_TILE", 25)
        monkeypatch.setattr(network, "_GRID_RUN", 20_000)
        monkeypatch.setattr(network, "_FEED_FORWARD_RUN", 20_000)
    for sigma, denoised in zip(arrays["sigmas"], arrays["denoised"], strict=True):
        noisy = arrays["target_normalised"] + sigma[:, None, None, None] * arrays["noise"]
        close(
            model.denoise(noisy, sigma, example.isel(time=slice(2)), arrays["m2g_face"]), denoised
        )


def test_bfloat16_is_near(model, example, arrays):
    sigma, denoised = arrays["sigmas"][1], arrays["denoised"][1]
    noisy = arrays["target_normalised"] + sigma[:, None, None, None] * arrays["noise"]
    frames, options = example.isel(time=slice(2)), RunOptions(precision="bfloat16")
    ours = model.denoise(noisy, sigma, frames, arrays["m2g_face"], options=options)
    assert 1e-4 < np.std(ours - denoised) / np.std(denoised) < 0.02


def rolled(noise):
    """The draws that the reference was given."""
    draws = (noise.roll(shift, dims=1) for shift in count())
    return lambda: next(draws)


@torch.no_grad()
def test_sampler(case, arrays):
    settings, context, calls = (
        case.model.design.sampler,
        case.step.context(case.frames, case.step.compute_clock(case.starts)),
        [],
    )
    levels, churns = sampler.schedule(settings)
    close(levels, arrays["schedule"][:-1], 1e-5)
    close(churns, arrays["churn_rates"], 1e-7)

    def denoise(x, sigma):
        calls.append(x)
        return case.step.denoise(x, torch.tensor([sigma]), context)

    close(sampler.sample(denoise, rolled(case.noise), settings), arrays["sample_churn"])
    assert len(calls) == 39
    added = 1.05 * levels[1] * (1.125**2 - 1) ** 0.5 * case.noise.roll(2, dims=1)
    close(calls[2] - added, arrays["sample_churn_after_first"])
    plain = sampler.sample(denoise, rolled(case.noise), settings.but(churn=0))
    close(plain, arrays["sample_no_churn"])


def test_noise(case, arrays):
    table, orders = arrays["sh_coeffs"], list(arrays["sh_m"])
    normals = [
        np.concatenate([table[m:, orders.index(sign * m)] for m in range(len(table))])
        for sign in (1, -1)
    ]
    close(
        case.step.noise.fields(case.step.tensor(np.array([normals])))[0], arrays["sh_field"], 1e-5
    )


def test_loss_and_gradients(case, golden, arrays):
    design, net = case.model.design, case.model.network
    unprepared = graph.build_graph(case.grid, design.architecture, faces=arrays["m2g_face"])
    step = MarkovStep(design, net, unprepared, case.grid, case.statics)
    sigma = step.tensor(design.training_noise.at(arrays["loss_u"]))
    close(sigma, arrays["loss_sigma"], 1e-5)
    close(step.area[:, 0], arrays["latitude_weights"], 1e-6)
    errors = step.errors(case.frames, step.compute_clock(case.starts), case.z, sigma, case.noise)
    names, levels = map(np.array, zip(*(each.published_as for each in design.outputs), strict=True))
    by_variable = [
        np.average(errors.detach()[:, names == name], 1, [p or 1 for p in levels[names == name]])
        for name in np.unique(names)
    ]
    close(np.transpose(by_variable), arrays["loss_per_variable"])
    loss = step.loss(errors, sigma)
    close(loss, arrays["loss"])

    loss.mean().backward()
    stored = dict(np.load(golden / "gradients.npz"))
    theirs = network_state(stored, design, columns(golden), "transformer")
    for name, parameter in net.named_parameters():
        close(parameter.grad, theirs[name], 1e-4 * theirs[name].abs().max().item())
    # The parameters that loading leaves out have no gradient.
    assert sum(map(np.count_nonzero, stored.values())) == sum(
        x.count_nonzero() for x in theirs.values()
    )


def test_roll_out(case, golden, monkeypatch):
    noises = case.noise, case.noise.roll(1, dims=-1)
    draws = (noise.roll(shift, dims=1) for noise in noises for shift in range(15))
    monkeypatch.setattr(case.step, "draw", lambda randoms: next(draws))
    runs = Runs(case.frames.numpy(), case.starts, [0, 1])
    ours = np.stack(list(case.stepper.roll_out(runs, np.array([12, 24], "m8[h]"))), axis=1)
    theirs = outputs_of(xr.load_dataset(golden / "forecast.nc"), case.model.design)
    scale = np.array([each.spread for each in case.model.design.outputs])[:, None, None]
    assert np.isnan(theirs).any()
    close(ours / scale, theirs / scale, 2e-3)
