"""Which device and precision to train in, and how much work that leaves room for."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from statistics import fmean

import torch

from tailcast.models.devices import choose_device
from tailcast.models.precision import get_dtype, set_matmul_precision
from tailcast.models.training.recipe import Budget
from tailcast.models.training.request import Request
from tailcast.models.training.team import Team

_MEASURING = 0.025  # Seconds, for each precision.
_WORTHWHILE = 1.5  # How much faster bfloat16 products must be to pay for the casts.
# A reproducible run is sized by figures that no measurement can change.
_NOMINAL_STEP, _NOMINAL_MEMORY, _NOMINAL_FLOPS = 0.05, 2**33, {"cpu": 1e11, "cuda": 5e13}


def own_device(asked: str | None) -> torch.device:
    """Under torchrun, each process takes the GPU of its own number."""
    name = choose_device(asked)
    if name == "cuda":
        name = choose_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
    if name != "cpu":
        torch.cuda.set_device(name)
    return torch.device(name)


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Small gradients soon become denormal numbers, on which a CPU is many times slower.

    Keep other libraries out of this: SciPy's KDTree crashes when they are flushed.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def started_threads() -> Iterator[int]:
    """How many threads torch has, and will have again afterwards."""
    threads = torch.get_num_threads()
    with denormals_flushed():  # A thread inherits this only as it starts.
        torch.ones(threads << 16)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)


def fit_threads(most: int) -> None:
    """Use fewer threads while other programs hold some cores. Threads spin as they wait for each
    other, so two on one core can be a hundred times slower than one."""
    if most == 1:
        return
    left, took = torch.ones(128 * most, 256), {}
    for threads in (most >> halvings for halvings in range(most.bit_length())):
        torch.set_num_threads(threads)
        took[threads] = fmean(_product_times(left, left[:256], _MEASURING / 2))
    torch.set_num_threads(max(n for n in took if took[n] < 2 * min(took.values())))


def size_up(
    request: Request, device: torch.device, team: Team, seconds: float
) -> tuple[str, Budget]:
    """The precision to train in, and the budget for the `seconds` that are left."""
    precision = request.precision
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        precision = precision or ("bfloat16" if native else "float32")
    if steps := request.steps:
        flops, seconds = _NOMINAL_FLOPS[device.type] * team.size, steps * _NOMINAL_STEP
        budget = Budget(seconds, flops, _NOMINAL_MEMORY, str(device), team.size)
        return precision or "float32", budget
    flops = measure_flops(device, precision or "float32")
    if not precision and (mixed := measure_flops(device, "bfloat16")) > _WORTHWHILE * flops:
        precision, flops = "bfloat16", mixed
    budget = Budget(seconds, flops * team.size, _memory(device, team), str(device), team.size)
    return precision or "float32", budget


def measure_flops(device: torch.device, precision: str) -> float:
    """The best rate of a few matrix products, so that an interruption does not count."""
    rows, width = (8192, 1024) if device.type == "cuda" else (512, 256)
    left = torch.ones(rows, width, device=device, dtype=get_dtype(precision))
    with set_matmul_precision(precision):
        return 2 * rows * width**2 / min(_product_times(left, left[:width], _MEASURING))


def _product_times(left: torch.Tensor, right: torch.Tensor, seconds: float) -> list[float]:
    """The first is left out, because it builds the kernel and wakes the threads."""
    ends = [time.perf_counter()]
    while len(ends) < 3 or ends[-1] - ends[0] < seconds:
        torch.nn.functional.linear(left, right)[0, 0].item()
        ends.append(time.perf_counter())
    return [later - earlier for earlier, later in pairwise(ends[1:])]


def _memory(device: torch.device, team: Team) -> int:
    if device.type == "cuda":
        return int(0.9 * torch.cuda.mem_get_info(device)[0])
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // (2 * team.local_size)
