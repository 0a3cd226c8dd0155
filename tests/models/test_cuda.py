"""What a GPU changes: captured graphs, precisions and overlapped writing. Data is simulated."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
import xarray as xr
from models.training.tiny_kind import weather
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import tailcast
from tailcast.errors import InputError
from tailcast.models import ept, gencast
from tailcast.models.precision import set_matmul_precision
from tailcast.models.training.corpus import open_corpus
from tailcast.models.training.loop import Descent
from tailcast.models.training.optimiser import make_optimiser
from tailcast.models.training.recipe import Budget
from tailcast.models.training.team import Team

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
KINDS = [(ept, {"loss": "mae"}), (ept, {"loss": "crps"}), (gencast, {})]
SIZE = {"width": 32, "layers": 2, "batch": 4}


def create_recipe(kind, options, device):
    torch.manual_seed(0)
    corpus = open_corpus(weather(200, rows=6, columns=8))
    return kind.new_recipe(corpus, Budget(10, 1e11, 2**33, device), SIZE | options)


@pytest.fixture(params=["0", "1"], ids=["eager", "graphs"])
def graph_setting(request, monkeypatch):
    monkeypatch.setenv("TAILCAST_CUDA_GRAPHS", request.param)


class RejectHostTensors(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        assert not any(x.is_cpu and x.ndim for x in tensors), function
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(("kind", "options"), KINDS)
@pytest.mark.slow
def test_a_loss_neither_reads_values_nor_copies_from_the_host(kind, options, monkeypatch):
    """A CUDA graph can do neither. Tensors on the meta device have no values to read."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # Meta has none.
    recipe, random = create_recipe(kind, options, "meta"), np.random.default_rng(0)
    batches = [recipe.draw_batch(random, 0.9) for _ in range(12)]
    batch = max(batches, key=lambda batch: batch[-1] if kind is ept else 0)
    batch = [x.to("meta") if isinstance(x, torch.Tensor) else x for x in batch]
    recipe.compute_loss(*batch)  # As before a capture, this fills the caches.
    with RejectHostTensors():
        assert recipe.compute_loss(*batch).is_meta


@needs_gpu
@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_gradients_are_those_of_the_cpu_at_every_step(kind, options, graph_setting):
    on_cpu, on_gpu = (
        Descent(create_recipe(kind, options, device), Team(), torch.device(device), "float32")
        for device in ("cpu", "cuda")
    )
    random = np.random.default_rng(0)
    for _ in range(24):
        batch = on_cpu.recipe.draw_batch(random, 0.6)
        on_cpu.compute_gradient(*batch)
        on_gpu.compute_gradient(*batch)
        assert (on_gpu.buffer.cpu() - on_cpu.buffer).norm() < 0.01 * on_cpu.gradient.norm()
        on_gpu.update_weights(0.6)
        on_cpu.recipe.network.load_state_dict(on_gpu.recipe.network.state_dict())


@needs_gpu
def test_the_optimiser_matches_the_cpu(graph_setting):
    def optimise(device):
        torch.manual_seed(0)
        layer = torch.nn.Linear(6, 6).double()
        gradients = [torch.randn(45, *weight.shape).double() for weight in layer.parameters()]
        optimiser = make_optimiser(layer.to(device), rate=0.1, decay=0.5)
        for weight in layer.parameters():
            weight.grad = torch.zeros_like(weight)
        for step in range(45):
            for weight, gradient in zip(layer.parameters(), gradients, strict=True):
                weight.grad.copy_(gradient[step])
            optimiser.param_groups[0]["lr"] = 0.1 / (1 + step)
            optimiser.step()
        return {name: weight.cpu() for name, weight in layer.state_dict().items()}

    torch.testing.assert_close(optimise("cuda"), optimise("cpu"), atol=1e-5, rtol=0)


@needs_gpu
@pytest.mark.parametrize("kind", ["ept", "gencast"])
def test_a_forecast_is_repeatable_and_near_the_cpus_in_each_precision(tmp_path, kind):
    data = weather(120, rows=6, columns=8)
    model = tailcast.train(kind, data=data, output=tmp_path / "m", steps=30, on_note=print, **SIZE)

    def forecast(name, **options):
        options |= {"initial": data.isel(time=slice(8)), "lead": "48h", "members": 3}
        tailcast.forecast(model, output=tmp_path / f"{name}.nc", on_note=print, **options)
        return xr.load_dataset(tmp_path / f"{name}.nc")["2m_temperature"].values

    expected = forecast("cpu", device="cpu")
    for precision, tolerance in ("float32", 1e-3), ("tf32", 0.02), ("bfloat16", 0.2):
        values = forecast(precision, precision=precision)
        assert np.std(values - expected) < tolerance  # K, where the weather varies by 3.
        np.testing.assert_array_equal(forecast(f"{precision}-again", precision=precision), values)


def test_the_callers_matmul_precision_is_restored():
    previous = torch.backends.cuda.matmul.fp32_precision
    with pytest.raises(KeyboardInterrupt), set_matmul_precision("tf32"):
        assert torch.backends.cuda.matmul.fp32_precision == "tf32"
        raise KeyboardInterrupt
    assert torch.backends.cuda.matmul.fp32_precision == previous


def test_tf32_is_refused_on_a_cpu(tmp_path):
    options = {"data": weather(120), "steps": 1, "device": "cpu", "on_note": print}
    with pytest.raises(InputError, match="tf32 needs a CUDA GPU"):
        tailcast.train("ept", output=tmp_path / "m", precision="tf32", **options)
