"""`forecast` and `train`, and single steps of networks of the published sizes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tailcast
from benchmarks.cases.arrays import ONE_THREAD
from benchmarks.harness.bench import OUT, Bench, Case, Rival, absent
from benchmarks.harness.table import PYTHON, Row
from benchmarks.harness.timing import Run, best, called, empty_folder, fresh
from benchmarks.inputs import networks
from benchmarks.inputs.grids import VARIABLE, Archive, archive
from benchmarks.peers import floors, others

FORECAST = "out.zarr"
ENERGY = ["10m_wind_speed", "100m_wind_speed", "2m_temperature", "mean_sea_level_pressure", "sun"]


def _flags(settings: dict[str, Any]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]


def _race_forecast(
    bench: Bench, job: str, data: str, model: str, settings: dict, **more: Any
) -> None:
    def last_start(_: Any) -> np.ndarray:
        means = tailcast.open(FORECAST)[VARIABLE].isel(init=-1).mean(["lat", "lon"]).values
        assert np.isfinite(means).all()
        return means

    bench.race(
        f"forecast {job}",
        data,
        python=lambda: tailcast.forecast(model, output=FORECAST, on_note=id, **settings),
        command=["forecast", model, *_flags(settings), "-o", FORECAST],
        reread=lambda: None,
        answer=last_start,
        **more,
    )


def baselines(bench: Bench) -> None:
    spec = Archive(4382, 1, 1, rows=bench.size(37, 3), step_hours=24, chunk=(100, 1))
    path = str(bench.keep(archive, spec) / spec.truth)
    start, end = "2031-04-01", bench.size("2031-10-17", "2031-04-02")
    starts = (np.datetime64(end) - np.datetime64(start)).astype(int) + 1
    for model, years in ("persistence", 0), ("climatology", 10):
        settings = {"initial": path, "start": start, "end": end, "lead": "10d"}
        settings |= {"members": years} if years else {}
        data = str(Archive(starts, 10, years or 1, spec.rows))
        peer = Rival("xarray", partial(others.baseline, path, start, end, 10, years))
        _race_forecast(bench, model, data, model, settings, peers=[peer])


def _operations(work: Callable[[], Any]) -> int:
    """Those in the matrix products that torch can count, so the floor errs on the low side."""
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def _arithmetic(operations: int) -> Rival:
    amount = f"{operations / 1e9:,.{int(operations < 1e10)}f} GFLOP"
    return Rival(f"{amount} in torch.mm", partial(floors.products, operations))


def network(bench: Bench, kind: str) -> None:
    """A few steps of training on the CPU, with set-up and validation, then a forecast."""
    spec = Archive(bench.size(100, 80), 1, 1, rows=bench.size(25, 9), chunk=(100, 1))
    path = str(bench.keep(archive, spec) / spec.truth)
    width, steps = bench.size((64, 20), (16, 2))
    shape = {"width": width, "layers": 2, "batch": 8, "steps": steps}
    training = {"data": path, "device": "cpu", "precision": "float32"} | shape
    running = {"initial": path, "start": "2020-02-01", "end": "2020-02-01T00:00", "device": "cpu"}
    running |= {"lead": bench.size("2d", "1d"), "members": bench.size(4, 2)}
    grid = f"{spec.rows} x {2 * spec.rows - 2} points, width {width}"

    def train() -> Path:
        return tailcast.train(kind, output=OUT, on_note=id, **training)

    with empty_folder():
        learning, model = _operations(train), str(Path(OUT).resolve())
        bench.race(
            f"train {kind}",
            f"{grid}, {steps} steps of 8",
            python=train,
            command=["train", kind, *_flags(training), "-o", OUT],
            floor=_arithmetic(learning),
        )
        run = partial(tailcast.forecast, model, output=FORECAST, on_note=id, **running)
        data = f"{grid}, {running['members']} members to {running['lead']}"
        _race_forecast(bench, kind, data, model, running, floor=_arithmetic(_operations(run)))


def one_step(kind: str, *arguments: Any, runs: int, **options: Any) -> dict[str, Any]:
    """On a GPU if there is one. The first step counts the arithmetic, and is not timed."""
    import torch

    torch.set_grad_enabled(False)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    weights, step = getattr(networks, kind)(device, *arguments, **options)
    floor = _arithmetic(_operations(step))
    run = best(partial(called, step), runs=runs, seconds=0)
    assert np.isfinite(run.answer).all()
    where = "GPU" if device == "cuda" else "one core"
    return {
        "about": f"{weights / 1e6:.1f} million weights, {where}",
        "seconds": run.seconds,
        "floor": (floor.name, called(floor.work).seconds) if device == "cpu" else None,
    }


def _step(bench: Bench, job: str, data: str, work: partial, **more: Any) -> None:
    run: Run = fresh(partial(work, runs=bench.size(2, 1)))
    about, seconds, floor = run.answer.values()
    bench.rows.append(
        Row(job, f"{data}, {about}", PYTHON, seconds, run.megabytes, floor=floor, **more)
    )


def aurora(bench: Bench) -> None:
    """Both have 4 x 4 patches, three levels and 69 variables. Ours has a few more weights."""
    grid, rival = bench.size((180, 360), (16, 32)), {"missing": absent(["aurora"])}
    if not (rival["missing"] or bench.alone):
        run = fresh(partial(one_step, "aurora", *grid, runs=bench.size(2, 1)))
        rival["peer"] = f"Aurora small, in {run.megabytes:,.0f} MB", run.answer["seconds"]
    size = {"width": bench.size(264, 24), "layers": 7, "levels": 3}
    ours = partial(one_step, "ept", *grid, list(map(str, range(69))), **size)
    _step(bench, "one EPT step", "{} x {}, 69 variables".format(*grid), ours, **rival)


def fine_ept(bench: Bench) -> None:
    grid, levels = bench.size(((2161, 4320), 8), ((33, 64), 2))
    ours = partial(one_step, "ept", *grid, ENERGY, width=64, layers=3, levels=levels)
    _step(bench, "one EPT step", "{:,} x {:,}, 5 variables".format(*grid), ours)


def gencast(bench: Bench, rows: int, mesh: int, hops: int, precision: str = "float32") -> None:
    rows, mesh, hops = bench.size((rows, mesh, hops), (7, 1, 1))
    ours = partial(
        one_step, "gencast", bench.keep(networks.checkpoint, mesh, hops), rows, precision
    )
    _step(bench, "one GenCast call", f"{180 / (rows - 1):g}°, mesh {mesh}, {precision}", ours)


def _heavy(run: Callable, about: str, *arguments: Any) -> Case:
    return Case(
        lambda bench: run(bench, *arguments), about, ["torch"], heavy=True, environment=ONE_THREAD
    )


CASES = {
    "baselines": Case(baselines, "forecast persistence and climatology"),
    "ept": Case(partial(network, kind="ept"), "train and run a small EPT", ["torch"]),
    "gencast": Case(partial(network, kind="gencast"), "train and run a small GenCast", ["torch"]),
    "ept-aurora": _heavy(aurora, "one step of EPT, against Aurora at the same size"),
    "ept-0.083": _heavy(fine_ept, "one step of a small EPT at 0.083°"),
    "gencast-mini": _heavy(gencast, "one call of GenCast Mini", 181, 4, 16),
    "gencast-bfloat16": _heavy(gencast, "the same in bfloat16", 181, 4, 16, "bfloat16"),
    "gencast-1.0": _heavy(gencast, "one call of GenCast at 1°", 181, 5, 16),
    "gencast-0.25": _heavy(gencast, "one call of GenCast at 0.25°, in 15 GB", 721, 6, 32),
}
