"""`report` and `audit` on a results folder, and the page in a browser."""

import statistics
from functools import partial
from pathlib import Path
from typing import Any

import tailcast
from benchmarks.cases.grids import SMALL, sized
from benchmarks.harness.bench import OUT, Bench, Case, Rival
from benchmarks.harness.browser import browse
from benchmarks.harness.table import PYTHON, Row
from benchmarks.harness.timing import called, empty_folder
from benchmarks.inputs import large_results
from benchmarks.inputs.grids import Archive, archive
from benchmarks.peers import floors

PAGE = "page.html"


def _audit(folder: str, **options: Any) -> None:
    assert tailcast.audit(folder, **options).passed


def folder_of(bench: Bench, spec: Archive) -> None:
    spec = sized(bench, spec)
    inputs, data = bench.keep(archive, spec), f"a default study of {spec}"
    with empty_folder():
        folder = str(Path(OUT).resolve())
        tailcast.verify({"model": inputs / spec.forecast}, inputs / spec.truth, output=folder)
        race = partial(bench.race, floor=Rival("reading it", partial(floors.read_results, folder)))
        race(
            "report",
            data,
            python=lambda: tailcast.load_results(folder).report(PAGE),
            command=["report", folder, "-o", PAGE],
        )
        race("audit", data, python=partial(_audit, folder), command=["audit", folder])
        race(
            "audit --deep",
            data,
            python=partial(_audit, folder, deep=True),
            command=["audit", folder, "--deep"],
            floor=Rival("decoding the forecast", partial(floors.decode, inputs / spec.forecast)),
        )


def _page(bench: Bench, what: str, results: Any) -> None:
    with empty_folder():
        written = called(lambda: results.report(PAGE)).seconds
        data = f"{what}: {len(results.scores):,} scores, {Path(PAGE).stat().st_size / 1e6:.1f} MB"
        first, responses = browse(Path(PAGE), quick=bench.quick)
    bench.rows += [
        Row("report", data, PYTHON, written),
        Row("the first chart", data, "Chromium", first),
        Row("a control, median", data, "Chromium", statistics.median(responses)),
        Row("a control, slowest", data, "Chromium", max(responses)),
    ]


def demo_page(bench: Bench) -> None:
    _page(bench, "the demo", tailcast.demo.run())


def large_page(bench: Bench) -> None:
    *size, rows = bench.size((610, 40, 7, 721), (40, 2, 2, 13))
    results = large_results.enlarged(large_results.coarse_study(*size), rows)
    _page(bench, "{2} models, 6 variables, {1} leads, 10 regions".format(*size), results)


CASES = {
    "small": Case(partial(folder_of, spec=SMALL), "report and audit a small study"),
    "large": Case(partial(folder_of, spec=Archive(8)), "report and audit a global study"),
    "page": Case(demo_page, "the demo's page in a browser", ["playwright"]),
    "large-page": Case(large_page, "the page of a very large study", ["playwright"], heavy=True),
}
