"""Does the loss decide whether a model reaches the extremes? See docs/study.md.

    python examples/loss_study/run.py DATA [-o WORK] [--quick]

DATA is the folder of Western Europe ERA5 files. Each step is one `tailcast` command, printed as it
starts. After a stop, give the same command again: finished steps are skipped, and the rest resume.
"""

import argparse
import glob
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# Files of a year each, or of several.
PAST, TESTED = "era5_weurope_1deg_6h_19[58]*.nc", "era5_weurope_1deg_6h_202[012]*.nc"
LOSSES = ("mse", "mae", "crps")
FORECASTS = ("mse", "mae", "crps", "gencast", "calibrated", "persistence", "climatology")
ENSEMBLE = ("--members", "8")
SITES = ("London=51,0", "Amsterdam=52,5", "Paris=49,2", "Essen=51,7")


@dataclass(frozen=True)
class Size:
    ept: str
    gencast: str
    starts: str
    sampler: str = ""


# Steps, not minutes, so that every loss gets the same network and as many examples on any machine.
FULL = Size(
    ept="--width 80 --layers 4 --batch 40 --steps 3000",
    gencast="--width 64 --layers 5 --batch 24 --steps 5000",
    starts="--start 2020-01-01T12:00 --end 2022-12-29",
)
QUICK = Size(
    ept="--width 16 --layers 2 --batch 4 --steps 20 --start 1988",
    gencast="--width 16 --layers 2 --batch 4 --steps 20 --start 1988",
    starts="--start 2022-01-15T12:00 --end 2022-07-31",
    sampler="--sampler-steps 2",
)


def repeated(flag, values):
    return [word for value in values for word in (flag, value)]


class Study:
    def __init__(self, data, work, size):
        self.past, self.truth = (Path(glob.escape(data), files) for files in (PAST, TESTED))
        self.work, self.size = work, size
        self.history = ["--history", self.past]

    def run(self):
        (self.work / "logs").mkdir(parents=True, exist_ok=True)
        # Two commands on one core each do a third more than one command on both.
        with ThreadPoolExecutor(2) as pool:
            for lane in [pool.submit(self.diffusion), pool.submit(self.the_rest)]:
                lane.result()
        self.judge()

    def diffusion(self):
        folder = self.train("gencast", f"gencast {self.size.gencast}")
        self.forecast("gencast", folder, *ENSEMBLE, *self.size.sampler.split())

    def the_rest(self):
        for loss in LOSSES:
            folder = self.train(loss, f"ept --loss {loss} {self.size.ept}")
            self.forecast(loss, folder, *(ENSEMBLE if loss == "crps" else ()))
        self.forecast("persistence", "persistence")
        self.forecast("climatology", "climatology", *self.history)
        self.make("calibrated.zarr", "calibrate", "mse.zarr", "--truth", self.truth)

    def train(self, name, options):
        folder = f"{name}-model"
        self.make(folder, "train", *options.split(), "--data", self.past, finished="model.json")
        return folder

    def forecast(self, name, model, *options):
        when = f"--lead 48h --step 12h --every 24h {self.size.starts}".split()
        self.make(f"{name}.zarr", "forecast", model, "--initial", self.truth, *when, *options)

    def judge(self):
        given = [*(f"{name}={name}.zarr" for name in FORECASTS), "--truth", self.truth]
        cases = [
            *repeated("--storm", ["msl=2022-02-18", "t2m=2022-07-19"]),
            *repeated("--tail-lead", ["24h", "48h"]),
            *repeated("--lead", ["24h", "48h"]),
        ]
        self.tailcast("results", "verify", *given, *self.history, *cases)
        sites = repeated("--site", SITES)
        self.tailcast("desk", "backtest", "degree-days", *given, *self.history, *sites)
        self.tailcast("report.html", "report", "results", "desk")
        print(f"\nReport: {self.work / 'report.html'}")

    def make(self, output, *words, finished=""):
        """An output takes its name only once it is complete, so one that exists is done."""
        if not (self.work / output / finished).exists():
            self.tailcast(output, *words, threads=1)

    def tailcast(self, output, *words, threads=None):
        command = ["tailcast", *map(str, words), "-o", output]
        print(shlex.join(command) + "\n", end="", flush=True)  # One write, as two threads print.
        limit = {"OMP_NUM_THREADS": str(threads)} if threads else {}
        log = self.work / "logs" / f"{output}.log"
        with log.open("a") as stream:
            status = subprocess.call(
                [sys.executable, "-m", *command],
                cwd=self.work,
                env=os.environ | limit,
                stdout=stream,
                stderr=stream,
            )
        if status:
            sys.exit(f"{output} was not finished. The reason is at the end of {log}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of ERA5 files")
    parser.add_argument("-o", "--output", type=Path, default=Path("loss-study"), metavar="WORK")
    parser.add_argument("--quick", action="store_true", help="rehearse, with untrained models")
    asked = parser.parse_args()
    for files in (PAST, TESTED):
        if not any(asked.data.glob(files)):
            parser.error(f"{asked.data} has no {files}. docs/study.md says how to download them.")
    # Apart, or the study would take a rehearsal's models for its own.
    work, size = (asked.output / "rehearsal", QUICK) if asked.quick else (asked.output, FULL)
    Study(str(asked.data.resolve()), work, size).run()


if __name__ == "__main__":
    main()
