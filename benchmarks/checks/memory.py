"""The memory that a dry run foretells, against the peak of the run, for several kinds of study.

    python -m benchmarks.checks.memory [--studies maps tiles ...]

Each is run in a fresh process with the default metrics: once with the default budget, and once with
the least that it accepts. The data are simulated noise.
"""

import argparse
import re
import tempfile
from functools import partial
from pathlib import Path

import tailcast
from benchmarks.harness.timing import fresh

# The starts, leads, members, rows and columns of each model, its chunks, and the history's times.
STUDIES = {
    "maps": ([(6, 2, 50, 361, 720)], (1, 1, 50, 361, 720), 0),
    "tiles": ([(8, 20, 20, 181, 360)], (4, 20, 20, 32, 64), 0),
    "members": ([(6, 20, 30, 181, 360)], (1, 20, 1, 181, 360), 0),
    "netcdf": ([(4, 2, 30, 361, 720)], (1, 1, 1, 361, 720), 0),
    "history": ([(8, 2, 1, 361, 720)], (1, 1, 1, 361, 720), 400),
    "tail-fits": ([(400, 1, 8, 91, 180), (400, 1, 1, 91, 180)], (4, 1, 8, 91, 180), 2200),
    "ledger": ([(128, 12, n, 19, 36) for n in (50, 50, 1, 1, 1)], (4, 12, 50, 19, 36), 2200),
}


def build(folder, study):
    import numpy as np
    import xarray as xr
    from numcodecs import Blosc

    shapes, chunks, past = STUDIES[study]
    starts, leads, _, rows, columns = shapes[0]
    rng, day = np.random.default_rng(0), np.timedelta64(86400, "s")
    times = np.datetime64("2020-01-01", "s") + np.arange(-past, starts + leads) * day
    place = {
        "latitude": np.linspace(-90, 90, rows),
        "longitude": np.arange(columns) * 360 / columns,
    }

    def write(name, axes, chunks):
        values = rng.standard_normal([len(axis) for axis in axes.values()], np.float32) + 280
        data = xr.DataArray(values, axes, name="t2m", attrs={"units": "K", "simulated": "true"})
        chunks = tuple(map(min, chunks, data.shape))
        if name.endswith(".nc"):
            data.to_netcdf(folder / name, encoding={"t2m": {"chunksizes": chunks}})
        else:
            encoding = {"t2m": {"chunks": chunks, "compressors": Blosc()}}
            data.to_zarr(folder / name, mode="w", zarr_format=2, encoding=encoding)

    for number, shape in enumerate(shapes):
        axes = {"time": times[past : past + starts], "step": np.arange(1, leads + 1) * day}
        name = f"model{number}.{'nc' if study == 'netcdf' else 'zarr'}"
        write(name, axes | {"number": np.arange(shape[2])} | place, chunks)
    write("truth.zarr", {"time": times} | place, (1 if rows > 100 else 50, rows, columns))


def settings(folder, study, memory):
    truth = Path(folder, "truth.zarr")
    return {
        "forecasts": {path.stem: path for path in sorted(Path(folder).glob("model*"))},
        "truth": truth,
        "history": [truth] if STUDIES[study][2] else None,
        "memory": memory,
    }


def foretell(folder, study, memory):
    try:
        return tailcast.dry_run(**settings(folder, study, memory)).memory
    except tailcast.InputError as error:
        return re.search(r"--memory (\S+),", str(error))[1]


def run(folder, study, memory):
    with tempfile.TemporaryDirectory() as output:
        scores = tailcast.verify(**settings(folder, study, memory), output=output).scores
    return scores.value[scores.metric == "crps"].sum()


def main():
    from benchmarks.harness.bench import SCRATCH, Bench  # Which the measured runs should not hold.

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--scratch", type=Path, default=SCRATCH)
    options = parser.parse_args()
    for study in options.studies:
        folder = Bench(options.scratch).keep(build, study)
        foretold, least = (fresh(partial(foretell, folder, study, m)).answer for m in (None, "1MB"))
        free, tight = (fresh(partial(run, folder, study, memory)) for memory in (None, least))
        assert abs(free.answer / tight.answer - 1) < 1e-9
        print(
            f"{study:10} foretold {foretold / 1e6:5.0f} MB, peak {free.megabytes:5.0f} MB; "
            f"with --memory {least}, peak {tight.megabytes:5.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
