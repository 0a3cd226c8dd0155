"""Starting up: help, the demo, and the first run after installing."""

import os
from functools import partial
from pathlib import Path

import tailcast
from benchmarks.cases.tables import SMALL, kept_table
from benchmarks.harness.bench import OUT, Bench, Case, Rival
from benchmarks.harness.table import COMMAND, Row
from benchmarks.harness.timing import empty_folder, launched
from benchmarks.peers import floors

DEMO = "3 models, 3 variables, both desks"


def help_text(bench: Bench) -> None:
    floor = Rival("importing typer", partial(floors.imports, "typer"))
    for command in ["--help"], ["verify", "--help"]:
        bench.race(f"`{' '.join(command)}`", "none", command=command, floor=floor)


def demo(bench: Bench) -> None:
    bench.race(
        "demo",
        DEMO,
        python=tailcast.demo.run,
        command=["demo", "-o", OUT],
        answer=lambda results: results.scores.query("metric == 'crps'").value,
    )


def _first_run(bench: Bench, job: str, data: str, *command: str) -> None:
    """Against the same command again, with the kernels that the first run left."""
    with empty_folder():
        os.environ["NUMBA_CACHE_DIR"] = str(Path("kernels").resolve())
        first, again = (launched(["-m", "tailcast", *command, "-o", out]) for out in "ab")
    bench.rows.append(Row(job, data, COMMAND, *first[:2], floor=("the second run", again.seconds)))


def first_table(bench: Bench) -> None:
    path, _ = kept_table(bench, SMALL)
    _first_run(bench, "first verify, default", f"CSV: {SMALL}", "verify", f"{path}#variable=t2m")


def first_demo(bench: Bench) -> None:
    _first_run(bench, "first demo", DEMO, "demo")


CASES = {
    "help": Case(help_text, "--help"),
    "demo": Case(demo, "the demo"),
    "first-table": Case(first_table, "a table, compiling as after installing"),
    "first-demo": Case(first_demo, "the demo, compiling as after installing", heavy=True),
}
