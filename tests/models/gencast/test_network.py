from functools import partial

import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import shortest_path

from tailcast.models import products
from tailcast.models.gencast import attention, load_checkpoint, messages
from tailcast.models.gencast.design import Architecture, NoiseCode
from tailcast.models.gencast.frames import read_frames
from tailcast.models.gencast.graph import build_graph
from tailcast.models.gencast.layers import Linear, NoiseEncoder, normalised
from tailcast.models.gencast.markov import MarkovStep
from tailcast.models.gencast.mesh import icosahedral_mesh
from tailcast.models.task import RunOptions
from tailcast.weather.space import Grid

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.fixture
def tiled(monkeypatch):
    """Small meshes are cut as large ones are, into tiles of unequal size."""
    monkeypatch.setattr(attention, "_LARGEST_DENSE", 0)
    monkeypatch.setattr(attention, "_LARGEST_TILE", 25)
    monkeypatch.setattr(attention, "_GATHERED", 20_000)


def dense_attention(q, k, v, mesh, hops):
    links = np.zeros((len(mesh.vertices),) * 2)
    links[mesh.faces, np.roll(mesh.faces, 1, axis=1)] = 1
    mask = torch.as_tensor(shortest_path(links) <= hops, device=q.device)
    scores = torch.einsum("ibhc,jbhc->bhij", q, k) / q.shape[-1] ** 0.5
    return torch.einsum("bhij,jbhc->ibhc", scores.masked_fill(~mask, -torch.inf).softmax(-1), v)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("hops", [0, 3, 99])
def test_tiled_attention_and_its_gradients_are_those_of_dense(tiled, device, hops):
    torch.manual_seed(0)
    mesh = icosahedral_mesh(2)
    attend = attention.attention_over(mesh.vertices, mesh.sides, hops, device=device)
    qkv = torch.randn(3, 162, 2, 3, 8, device=device, requires_grad=True)
    ours, dense = attend(*qkv), dense_attention(*qkv, mesh, hops)
    close = partial(torch.testing.assert_close, atol=2e-5, rtol=1e-4)
    close(ours, dense)
    close(*(torch.autograd.grad(y.square().sum(), qkv) for y in (ours, dense)))
    close(attend(*qkv.detach()), dense)


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_cuda_takes_the_fused_kernel(dtype):
    mesh = icosahedral_mesh(4)
    attend = attention.attention_over(mesh.vertices, mesh.sides, 16, device="cuda")
    qkv = torch.randn(3, 2562, 2, 4, 128, device="cuda")
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION):
        ours = attend(*qkv.to(dtype)).float()
    limit = 1e-4 if dtype == torch.float32 else 0.02
    torch.testing.assert_close(ours, dense_attention(*qkv, mesh, 16), atol=limit, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("precision", "limit"), [("float32", 2e-5), ("bfloat16", 0.05)])
def test_every_device_precision_and_kernel_agree(
    other, tiled, monkeypatch, device, precision, limit
):
    literal, path = other
    monkeypatch.setattr(products, "_onednn_is_faster", torch.backends.mkldnn.is_available)
    monkeypatch.setattr(products, "_FEWEST_ROWS", 1)
    monkeypatch.setattr(products, "_FEWEST_MULTIPLICATIONS", 1)
    noisy, options = (
        np.random.default_rng(0).normal(size=(2, 6, 8, 16)),
        RunOptions(device, precision),
    )
    ours = load_checkpoint(path).denoise(noisy, 1.5, literal.data, options=options)
    assert np.std(ours[1] - literal.denoise(noisy[1], 1.5, 1)) < limit


@pytest.mark.slow
def test_nothing_is_left_on_the_cpu(other, tiled):
    """Torch's meta device does no arithmetic, but refuses a CPU tensor as a GPU does."""
    literal, path = other
    model = load_checkpoint(path)
    grid, frames, statics, starts = read_frames(literal.data, model.design)
    network = model.network.placed("meta", torch.bfloat16)
    del network.blocks[1:]
    graph = build_graph(grid, model.design.architecture, device="meta")
    design = model.design.but(sampler=model.design.sampler.but(levels=1))
    step = MarkovStep(design, network, graph, grid, statics)
    frames, z = step.tensor(frames), torch.empty(2, 6, 8, 16, device="meta")
    with torch.no_grad():
        assert step.shifted(frames, step.sample(frames, starts, lambda: z)).is_meta
    sigma = step.tensor(np.ones(2))
    assert step.loss(
        step.errors(frames, step.compute_clock(starts), step.target(frames, z), sigma, z), sigma
    ).is_meta


@pytest.mark.parametrize(("gain", "most"), [(1, 100), (6, 257)])
def test_stored_edge_embeddings_are_as_exact_as_float32(monkeypatch, gain, most):
    torch.manual_seed(0)
    architecture = Architecture(mesh_size=2, width=256)
    edges = build_graph(Grid(np.linspace(-90, 90, 31), np.arange(60) * 6.0), architecture).to_grid
    module = messages.Messages(architecture).requires_grad_(False)
    for layer in module.embedding.modules():
        if isinstance(layer, Linear):
            layer.weight.normal_(0, gain * layer.deviation)
            layer.bias.normal_(0, 0.3)
    stored = module.prepared(edges)
    assert len(stored.basis) <= most
    monkeypatch.setattr(messages, "_LARGEST_CODE", 1000)
    assert module.prepared(edges) is edges
    exact = normalised(module.embedding.mlp.double()(edges.features))
    assert (stored.code @ stored.basis - exact).abs().max() < 1e-5


def test_a_region_keeps_the_edges_that_it_has_on_the_globe():
    architecture = Architecture(mesh_size=3, hops=2)
    globe = Grid(np.arange(-90.0, 91, 5), np.arange(0.0, 360, 5))
    region = Grid(np.arange(30.0, 61, 5), np.arange(-20.0, 31, 5))
    whole, cut = build_graph(globe, architecture), build_graph(region, architecture)
    assert len(cut.mesh_features) < 50
    for index in (0, 17, region.size - 1):
        here = (globe.lat == region.lat[index]) & (globe.lon == region.lon[index] % 360)
        for edges in ("to_mesh", "to_grid"):
            nodes = [
                graph.mesh_features[
                    getattr(graph, edges).nodes[getattr(graph, edges).points == point]
                ]
                for graph, point in ((cut, index), (whole, here.argmax()))
            ]
            torch.testing.assert_close(*nodes)


def test_large_phases_of_the_noise_code_are_rounded_to_float32():
    encoder = NoiseEncoder(NoiseCode(logarithm=False, period=5, sizes=(64,))).requires_grad_(False)
    encoder.layers[0].weight.copy_(torch.eye(64))
    encoder.layers[0].bias.zero_()
    sigma = np.array([0.03, 61.7, 90], "f4")
    phases = sigma[:, None] * (2 * np.pi * np.arange(1, 33) / 5).astype("f4")
    expected = np.hstack([np.cos(phases), np.sin(phases)])
    np.testing.assert_allclose(encoder(torch.from_numpy(sigma)), expected, atol=1e-6)
