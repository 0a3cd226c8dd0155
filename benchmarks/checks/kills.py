"""Kill `tailcast verify` at random moments, resume it, and compare every result with a whole run's.

    python -m benchmarks.checks.kills [--kills 100] [--seed 0]

Each trial is a default study of two simulated models with a history, in a new folder. Every third
starts from finished results for fewer starts, which must survive the kill. To keep trials cheap,
they are forked from a process that has loaded the libraries, so no kill is wasted on start-up.
"""

import argparse
import multiprocessing
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import tailcast
from tailcast.study.plan import blocks, planning

VARIABLE = "10m_wind_speed"
STARTS = 320  # Enough for tail fits.
FORK = multiprocessing.get_context("fork")


def build(folder):
    world = tailcast.demo.simulate(
        starts=STARTS, members=8, leads=["24h", "72h"], step_degrees=2, history_years=3
    )
    data = {name: world.forecasts[name] for name in ("calibrated", "blurred")}
    for name, values in (data | {"truth": world.truth, "history": world.history}).items():
        encoding = {VARIABLE: {"chunks": (4, *values[VARIABLE].shape[1:])}}
        values[[VARIABLE]].to_zarr(folder / f"{name}.zarr", zarr_format=2, encoding=encoding)
    return {
        "forecasts": {name: folder / f"{name}.zarr" for name in data},
        "truth": folder / "truth.zarr",
        "history": folder / "history.zarr",
        "resamples": 200,
    }


def run(study, output, kill_after=None):
    """Returns the seconds that it took, and whether it was killed."""
    process = FORK.Process(target=tailcast.verify, kwargs=study | {"output": output})
    began = time.perf_counter()
    process.start()
    process.join(kill_after)
    process.kill()
    process.join()
    assert process.exitcode == 0 or (kill_after is not None and process.exitcode < 0)
    return time.perf_counter() - began, bool(process.exitcode)


def sums(folder):
    """The SHA-256 sum of every table, array and ledger. The page holds the time of the run."""
    found = tailcast.load_results(folder).receipt["sha256"]
    return {name: digest for name, digest in found.items() if name != "report.html"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, moments = np.random.default_rng(options.seed), Counter()
    blocks._BLOCK_VALUES = 2**14  # Many blocks from little data.
    planning.QUICK_WORK = 0  # Or so small a study would keep no work.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        study, output = build(folder), folder / "run"
        tailcast.verify(**study, end="2021-03-01", output=folder / "earlier")
        seconds, _ = run(study, folder / "whole")
        whole, earlier = sums(folder / "whole"), sums(folder / "earlier")
        while moments.total() < options.kills:
            shutil.rmtree(output, ignore_errors=True)
            if updating := moments.total() % 3 == 2:
                shutil.copytree(folder / "earlier", output)
            if not run(study, output, kill_after=rng.uniform(0, seconds))[1]:
                continue
            assert not updating or sums(output) in (earlier, whole)
            run(study, output)
            assert sums(output) == whole
            work = tailcast.load_results(output).receipt["work"]
            share = work["reused"] / work["blocks"]
            moments["none" if not share else "some" if share < 1 else "all"] += 1
    print(f"{options.kills} kills within a {seconds:.1f} s run of {work['blocks']} blocks.")
    print(f"Each resumed to the same bytes in {', '.join(whole)}.")
    print("Blocks reused:", ", ".join(f"{what} in {count}" for what, count in moments.items()))


if __name__ == "__main__":
    main()
