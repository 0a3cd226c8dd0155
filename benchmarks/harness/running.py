"""Run each case in a process of its own, so that none is helped or slowed by another."""

import compileall
import os
import platform
import re
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any
from unittest import mock

import tailcast
from benchmarks.cases import CASES
from benchmarks.harness.bench import ROOT, Bench
from benchmarks.harness.table import Cells, Row
from benchmarks.harness.timing import fresh

_LIBRARIES = (
    *("numpy", "numba", "pandas", "xarray", "zarr", "dask", "scipy", "torch"),
    *("scores", "scoringrules", "xskillscore", "xarray-regrid", "cfgrib"),
    *("tropycal", "stormevents", "microsoft-aurora"),
)
# Without the first, a fresh process may compile its source every time. The others slow a peer.
_UNSET = "PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"


def compile_sources() -> None:
    """As an installer would have, so that no fresh process is timed compiling them."""
    for package in Path(tailcast.__file__).parent, ROOT / "benchmarks" / "peers":
        compileall.compile_dir(package, quiet=1)


def run_case(name: str, scratch: Path, **options: Any) -> list[Row]:
    environment = {key: value for key, value in os.environ.items() if key not in _UNSET}
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)])
    environment["PYTHONPATH"] = os.pathsep.join(paths)
    environment |= {k: v.format(scratch=scratch) for k, v in CASES[name].environment.items()}
    with mock.patch.dict(os.environ, environment, clear=True):
        return [Row(*row) for row in fresh(partial(_run_here, name, scratch, **options)).answer]


def _run_here(name: str, scratch: str, **options: Any) -> list[Row]:
    bench = Bench(Path(scratch), **options)
    CASES[name].run(bench)
    return bench.rows


def setup() -> Cells:
    """This interpreter, its machine and its libraries."""
    info = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    model = re.search(r"model name\s*: (.*)", info)
    vectors = [name for flag, name in (("avx2", "AVX2"), ("avx512f", "AVX-512")) if flag in info]
    machine = [model[1] if model else platform.machine(), f"{os.cpu_count()} cores", *vectors[-1:]]
    found = (next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES)
    libraries = [f"{library.name} {library.version}" for library in found if library]
    return [platform.python_version(), ", ".join(machine), ", ".join(libraries)]
