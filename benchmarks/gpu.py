"""Test, time and profile the models on a CUDA GPU.

    python -m benchmarks.gpu CHECK... [--work DIRECTORY] [--data FILE] [--precision NAME]...

`--data` is gridded data to train on, such as ERA5 for Western Europe; its last fifth is scored.
Run timings on an idle GPU, and `training` also with TAILCAST_CUDA_GRAPHS=1.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
import torch
import xarray as xr

import tailcast
from benchmarks.inputs import networks
from tailcast.models.devices import PRECISIONS
from tailcast.models.precision import set_matmul_precision

TRAINING = {
    "ept-mae": ("ept", {}),
    "ept-crps": ("ept", {"loss": "crps"}),
    "gencast": ("gencast", {}),
}


def start_command(*arguments: object) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-m", "tailcast", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def run_command(*arguments: object) -> str:
    """Return what the command wrote to standard error."""
    process = start_command(*arguments)
    messages = process.communicate()[1]
    assert process.returncode == 0, messages
    return messages


@contextmanager
def sample_gpu() -> Iterator[list[tuple[float, float]]]:
    """After the block, the list has the GPU's percent busy and its GB in use, for each 0.1 s."""
    query = ["--query-gpu=utilization.gpu,memory.used", "--format=csv,noheader,nounits"]
    samples: list[tuple[float, float]] = []
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(["nvidia-smi", "--id=0", *query, "-lms", "100"], stdout=log)
        try:
            yield samples
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
        log.seek(0)
        rows = [line.split(",") for line in log if line.count(",") == 1]
        samples += [(float(busy), float(mebibytes) * 2**20 / 1e9) for busy, mebibytes in rows]


def time_median(function: Callable[[], object], count: int) -> float:
    """Return the median seconds of `count` calls, after two that warm up."""
    seconds = []
    for _ in range(count + 2):
        began = time.perf_counter()
        function()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    return median(seconds[2:])


def run_tests(options: argparse.Namespace) -> None:
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-n", "6", "tests/models"], check=True)


def kill_and_resume(arguments: list[object], marker: str, directory: Path) -> None:
    """Kill the command once a file like `marker` exists in `directory`, and run it again."""
    process = start_command(*arguments)
    while not any(directory.rglob(marker)):
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.01)
    process.kill()
    process.communicate()
    assert "Resuming" in run_command(*arguments)


def check_resuming(options: argparse.Namespace) -> None:
    """`train` and `forecast` from the command line, each killed once."""
    first_day = str(tailcast.open(options.data)["time"].values[4])[:10]
    for kind, member_count in ("ept", 400), ("gencast", 100):
        directory = Path(tempfile.mkdtemp(dir=options.work))
        model = directory / "model"
        train = ["train", kind, "--data", options.data, "--steps", 300, "-o", model]
        kill_and_resume(train, "checkpoint.safetensors", directory)
        forecast = ["forecast", model, "--initial", options.data, "--lead", "2d", "--start"]
        forecast += [first_day, "--end", np.datetime64(first_day) + np.timedelta64(7, "D")]
        forecast += ["--members", member_count, "-o"]
        kill_and_resume([*forecast, directory / "resumed.zarr"], "progress.json", directory)
        run_command(*forecast, directory / "whole.zarr")
        resumed, whole = (xr.open_zarr(directory / f"{n}.zarr") for n in ("resumed", "whole"))
        xr.testing.assert_equal(resumed, whole)
        print(f"{kind}: train and forecast resume, and the forecast equals an unbroken one")


def split_data(path: Path) -> tuple[str, str]:
    """Return the last time to train on, and the first to score."""
    times = tailcast.open(path)["time"].values.astype("M8[m]")
    return str(times[-times.size // 5 - 1]), str(times[-times.size // 5])


def measure_training(options: argparse.Namespace) -> None:
    """Default training, and how busy it keeps the GPU from the first step to the last."""
    for name in options.model or TRAINING:
        kind, settings = TRAINING[name]
        times = []
        with sample_gpu() as samples:
            began = time.monotonic()
            tailcast.train(
                kind,
                data=options.data,
                output=options.work / name,
                end=split_data(options.data)[0],
                minutes=options.minutes,
                on_note=print,
                progress=lambda _, done, times=times: (
                    0 < done < 1 and times.append(time.monotonic())
                ),
                **settings,
            )
            sample_times = began, time.monotonic()
        is_training = (sampled := np.linspace(*sample_times, len(samples))) >= times[0]
        busy = np.array(samples)[is_training & (sampled <= times[-1]), 0].mean()
        steps = (options.work / name / "history.csv").read_text().splitlines()[-1].split(",")[0]
        print(f"{name}: {steps} steps in {times[-1] - times[0]:.0f} s, GPU {busy:.0f}% busy")


def compare_precisions(options: argparse.Namespace) -> None:
    """The CRPS of the models that `training` made, with the same seeds in each precision."""
    request = {"initial": options.data, "start": split_data(options.data)[1], "every": "60h"}
    request |= {"lead": options.lead or "5d", "step": "24h", "members": 8, "on_note": id}
    for name in options.model or TRAINING:
        paths = {}
        for precision in PRECISIONS:
            began, output = time.monotonic(), options.work / f"{name}-{precision}.zarr"
            model = options.work / name
            paths[precision] = tailcast.forecast(
                model, output=output, precision=precision, **request
            )
            print(f"{name} in {precision}: {time.monotonic() - began:.1f} s")
        scores = tailcast.verify(paths, truth=options.data, metrics=["crps"]).scores
        crps = scores.pivot_table("value", ["variable", "lead_hours"], "model")
        for precision in PRECISIONS[1:]:
            crps[precision] = 100 * (crps[precision] / crps["float32"] - 1)
        print(f"{name}: CRPS in float32, and the percent more in others", crps.round(3), sep="\n")


def compare_aurora(options: argparse.Namespace) -> None:
    """One step at the same size, from frames in host memory to all outputs in host memory."""
    names = list(map(str, range(69)))
    for precision in options.precision or PRECISIONS:
        size = {"width": 264, "layers": 7, "levels": 3}
        with torch.inference_mode():
            ours = time_median(networks.ept("cuda", 180, 360, names, precision, **size)[1], 20)
            peer = time_median(networks.aurora("cuda", 180, 360, precision)[1], 20)
        print(
            f"{precision}: EPT {ours * 1e3:.1f} ms, Aurora {peer * 1e3:.1f} ms, {peer / ours:.2f}x"
        )


def create_checkpoint(options: argparse.Namespace) -> Path:
    """Return the directory of a 0.25 degree GenCast with random weights, and its initial data."""
    directory = options.work / "gencast-0.25"
    if not directory.exists():
        directory.mkdir()
        networks.checkpoint(directory, 6, 32)
        networks.simulate_initial_state(721).to_netcdf(directory / "initial.nc")
    return directory


def time_member(options: argparse.Namespace) -> None:
    """One member of GenCast at 0.25 degrees, as a whole command that writes every variable."""
    directory, lead = create_checkpoint(options), options.lead or "15d"
    for precision in options.precision or ["bfloat16"]:
        with tempfile.TemporaryDirectory(dir=options.work) as output, sample_gpu() as samples:
            began = time.monotonic()
            process = start_command(
                *["forecast", directory / "random.npz", "--initial", directory / "initial.nc"],
                *[
                    "--lead",
                    lead,
                    "--members",
                    1,
                    "--precision",
                    precision,
                    "-o",
                    f"{output}/a.zarr",
                ],
            )
            messages = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.monotonic() - began
            assert status == 0, messages
        busy, gigabytes = np.array(samples).T
        print(
            f"{precision} to {lead}: {seconds:.0f} s, GPU {busy.mean():.0f}% busy, "
            f"{gigabytes.max():.1f} GB on the GPU, {usage.ru_maxrss * 1024e-9:.1f} GB on the host"
        )


@torch.no_grad()
def profile_call(options: argparse.Namespace) -> None:
    """The kernels of one call of GenCast's network at 0.25 degrees."""
    for precision in options.precision or ["bfloat16"]:
        _, call = networks.gencast("cuda", str(create_checkpoint(options)), 721, precision)
        with set_matmul_precision(precision):
            call()
            with torch.profiler.profile() as profile:
                call()
        print(profile.key_averages().table("self_cuda_time_total", 20, max_name_column_width=60))


CHECKS = {
    "tests": run_tests,
    "resume": check_resuming,
    "training": measure_training,
    "precision": compare_precisions,
    "aurora": compare_aurora,
    "member": time_member,
    "profile": profile_call,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    parser.add_argument("--work", type=Path, default=Path("benchmarks/data/gpu"))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", action="append", choices=TRAINING)
    parser.add_argument("--precision", action="append", choices=PRECISIONS)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--lead")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for check in arguments.checks:
        CHECKS[check](arguments)
