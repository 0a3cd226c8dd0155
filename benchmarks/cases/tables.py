"""`verify` on tables."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from benchmarks.cases.studies import race_verify
from benchmarks.harness.bench import Bench, Case, Rival
from benchmarks.inputs.tables import Table, station_table
from benchmarks.peers import floors, labelled


def kept_table(bench: Bench, spec: Table) -> tuple[str, Callable[[], None]]:
    """Its path, and a function that touches it, or tailcast's cache of tables would answer."""
    folder = bench.keep(station_table, spec)

    def touch() -> None:
        for path in folder.glob(spec.file):
            path.touch()

    return str(folder / spec.file), touch


def study(bench: Bench, spec: Table, what: str, *, default: bool = False) -> None:
    spec = bench.size(spec, replace(spec, stations=min(spec.stations, 3), starts=20))
    path, touch = kept_table(bench, spec)
    work = partial(labelled.with_pandas, path, gaps=spec.missing > 0)
    peer = Rival("pandas, scoringrules", work, ["scoringrules"])
    race_verify(
        bench,
        f"{what}: {spec}",
        f"{path}#variable=t2m",
        None,
        members=spec.members,
        peers=[peer if spec.members > 1 else Rival("pandas", work)],
        floor=Rival("reading with pandas", partial(floors.read_table, path)),
        default=default,
        before=touch,
    )


def _case(what: str, spec: Table, *, default: bool = False, untuned: bool = False) -> Case:
    run = partial(study, spec=spec, what=what, default=default)
    return Case(run, f"verify, {what}", untuned=untuned)


SMALL, LONG, CENTURY = Table(3, 2500, 2, 50), Table(1000, 500, 10), Table(1, 36_525, 5, 10)
CASES = {
    "small": _case("CSV", SMALL, default=True),
    "csv": _case("CSV", LONG, default=True),
    "shuffled": _case("CSV, shuffled", replace(LONG, shuffled=True)),
    "parquet": _case("Parquet", replace(LONG, file="table.parquet")),
    "century": _case("one station for a century", CENTURY, default=True, untuned=True),
    "half-missing": _case("half missing", Table(100, 365, 5, 50, missing=0.5), untuned=True),
    "1000-files": _case("1,000 CSV files", Table(20, 1000, 5, 10, "day-*.csv"), untuned=True),
}
