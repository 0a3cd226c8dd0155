"""Reading a deck, scoring a cohort, and tracking storms through fields."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import tailcast
from benchmarks.harness.bench import OUT, Bench, Case, Rival
from benchmarks.inputs import storms
from benchmarks.peers import floors, others


def deck(bench: Bench) -> None:
    issues, aids = bench.size((30, 99), (2, 2))
    path = str(next(bench.keep(storms.deck, issues, aids).glob("*.gz")))
    bench.race(
        "read_deck",
        f"{issues * (aids + 1) * storms.LEADS:,} lines, gzipped",
        python=lambda: tailcast.cyclones.read_deck(path),
        peers=[
            Rival("tropycal", partial(others.tropycal_winds, path), ["tropycal", "cartopy"]),
            Rival("stormevents", partial(others.stormevents_winds, path), ["stormevents"]),
        ],
        answer=lambda lines: lines.wind[lines.aid == "OFCL"],
    )


def score(bench: Bench, size: tuple[int, int, int]) -> None:
    count, issues, members = bench.size(size, (4, 8, 3))
    folder = bench.keep(storms.cohort, count, issues, members)
    forecast, best = folder / "ens.csv", folder / "best.csv"

    def check(results: Any) -> None:
        sample = results.receipt["sample"]
        assert (sample["storms"], sample["issues"]) == (count, issues)

    bench.race(
        "cyclones",
        f"{count} storms, {issues:,} issues, {members} members, CSV",
        python=lambda: tailcast.cyclones.verify({"ens": forecast}, best_track=best),
        command=["cyclones", f"ens={forecast}", "--best-track", best, "-o", OUT],
        floor=Rival("reading with pandas", partial(floors.read_table, str(forecast))),
        answer=check,
        before=lambda: (forecast.touch(), best.touch()),
    )


def _track(bench: Bench, data: str, path: Path, fixes: int) -> None:
    best = path.with_name("best.csv")

    def check(table: pd.DataFrame) -> None:
        true = storms.position(table.storm_id.astype(int), table.member, table.lead_hours)
        errors = tailcast.cyclones.great_circle_km(table.lat, table.lon, *true)
        assert len(table) == fixes and errors.max() < 15 and table.r34_ne_km.notna().all()

    bench.race(
        "track",
        data,
        python=lambda: tailcast.track(path, best_track=best),
        command=["track", path, "--best-track", best, "-o", "out.csv"],
        floor=Rival("loading with xarray", partial(floors.load, str(path))),
        reread=lambda: pd.read_csv("out.csv"),
        answer=check,
    )


def track(bench: Bench) -> None:
    for kind, name, size in ("Zarr", "run.zarr", (0.25, 2, 21)), ("NetCDF", "run.nc", (1, 16, 41)):
        step, members, leads = bench.size(size, (1, 2, 3))
        path = bench.keep(storms.vortices, step, members, leads) / name
        data = f"{kind}, {step}°, {members} members, {leads} leads"
        _track(bench, data, path, len(storms.STORMS) * members * leads)


CASES = {
    "deck": Case(deck, "read an ATCF deck"),
    "small": Case(partial(score, size=(10, 50, 10)), "score a season's track forecasts"),
    "cohort": Case(partial(score, size=(270, 1473, 50)), "score a large cohort"),
    "track": Case(track, "follow four storms through a global ensemble"),
}
