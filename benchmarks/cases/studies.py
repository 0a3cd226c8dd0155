"""What the cases of `verify` share."""

import platform
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tailcast
from benchmarks.harness.bench import OUT, Bench, Rival

# For peers' kernels too. Kernels for another processor need a cache of their own.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "NUMBA_CACHE_DIR": "{scratch}/avx2-kernels",
}
HAS_AVX2 = platform.machine().lower() in ("x86_64", "amd64")


def by_lead(results: Any, metrics: Sequence[str]) -> np.ndarray:
    table = results.scores.query("region == 'all' and lead_hours > 0")
    return np.stack([table.value[table.metric == metric] for metric in metrics])


def race_verify(
    bench: Bench,
    data: str,
    forecast: str,
    truth: str | None,
    *,
    members: int,
    peers: Sequence[Rival],
    floor: Rival | None,
    default: bool = False,
    before: Callable[[], Any] = lambda: None,
    rtol: float = 1e-4,
) -> None:
    """Three scores against the peers. With `default`, also all of a default run, which none has."""
    three = ["crps", "rmse", "spread"] if members > 1 else ["mae", "rmse", "bias"]
    command = ["verify", forecast, *(["--truth", truth] if truth else []), "-o", OUT]
    forecasts = {"model": forecast} if truth else forecast
    shared = {"floor": floor, "before": before, "answer": lambda results: by_lead(results, three)}
    bench.race(
        "verify, 3 scores",
        data,
        python=lambda: tailcast.verify(forecasts, truth, metrics=three),
        command=[*command, *(f"--metric={name}" for name in three)],
        peers=peers,
        rtol=rtol,
        atol=rtol / 10,
        **shared,
    )
    if default:
        python = lambda: tailcast.verify(forecasts, truth)  # noqa: E731
        bench.race("verify, default", data, python=python, command=command, **shared)
