"""`verify` and `inspect` on gridded files."""

from dataclasses import replace
from functools import partial

import tailcast
from benchmarks.cases.studies import AVX2, HAS_AVX2, race_verify
from benchmarks.harness.bench import Bench, Case, Rival
from benchmarks.inputs.grids import VARIABLE, Archive, archive
from benchmarks.peers import floors, labelled, loops


def sized(bench: Bench, spec: Archive) -> Archive:
    rows = 37 if spec.stations else min(spec.rows, 13)  # No peer interpolates past the last column.
    tiny = {"starts": 4, "leads": min(spec.leads, 2), "rows": rows}
    tiny |= {"stations": min(spec.stations, 20), "truth_rows": spec.truth_rows and 7}
    return bench.size(spec, replace(spec, **tiny, period=spec.period and 2))


def hand_loop(folder: str, spec: Archive) -> Rival:
    if spec.store == "grib":
        work = partial(loops.on_grib, folder, spec.leads, spec.rows)
    elif spec.store in ("netcdf", "files"):
        work = partial(loops.on_netcdf, folder)
    else:
        work = partial(loops.on_zarr, folder, gaps=spec.missing > 0)
    if spec.members == 1:
        return Rival("NumPy loop", work)
    return Rival("scoringrules loop", work, ["scoringrules"])


def study(bench: Bench, spec: Archive, what: str, *, default: bool = False) -> None:
    spec = sized(bench, spec)
    folder = bench.keep(archive, spec)
    forecast, truth = str(folder / spec.forecast), str(folder / spec.truth)
    work = partial(labelled.with_scores, forecast, truth, gaps=spec.missing > 0)
    needs = ["scores", "dask", *["cfgrib"] * (spec.store == "grib")]
    needs += ["xarray_regrid"] if spec.truth_rows else []
    peers = [hand_loop(str(folder), spec), Rival(", ".join(needs), work, needs)]
    floor = Rival("decoding", partial(floors.decode, forecast))
    race_verify(
        bench,
        f"{what}: {spec}",
        forecast,
        truth,
        members=spec.members,
        peers=peers,
        floor=floor if forecast.endswith(".zarr") else None,
        default=default,
        # xarray-regrid weighs part of a cell by the latitude of the whole.
        rtol=bench.size(2e-3, 0.1) if spec.truth_rows else 1e-4,
    )


def inspect(bench: Bench) -> None:
    def check(summary: object) -> None:
        assert VARIABLE in str(summary)

    for what, spec in ("Zarr", LARGE), ("NetCDF", NETCDF):
        spec = sized(bench, spec)
        path = str(bench.keep(archive, spec) / spec.forecast)
        bench.race(
            "inspect",
            f"{what}: {spec}",
            python=lambda path=path: check(tailcast.inspect(path)),
            command=["inspect", path],
            floor=Rival("printing it with xarray", partial(floors.describe, path)),
        )


def _case(what: str, spec: Archive, *, default: bool = False, **more: object) -> Case:
    run = partial(study, spec=spec, what=what, default=default)
    return Case(run, f"verify, {what}", needs=["eccodes"] * (spec.store == "grib"), **more)


SMALL, LARGE, NETCDF = Archive(30, 4, 10, rows=37), Archive(24), Archive(8, store="netcdf")
STATIONS = Archive(3, 4, rows=721, stations=14_000, period=1)
CASES = {
    "small": _case("Zarr", SMALL, default=True),
    "blosc": _case("Zarr, Blosc", LARGE, default=True),
    "zstd": _case("Zarr, Zstandard", Archive(12, store="zstd")),
    "netcdf": _case("NetCDF", NETCDF),
    "grib": _case("GRIB", Archive(6, store="grib")),
    "stations": _case("0.25° to 14,000 stations", STATIONS),
    "regridding": _case("0.25° to 1.5°", Archive(25, 8, 1, rows=721, truth_rows=121, period=4)),
    "inspect": Case(inspect, "inspect a Zarr store and a NetCDF file"),
    "3-members": _case("3 members", Archive(60, members=3, chunk=(1, 8)), untuned=True),
    "200-members": _case("200 members", Archive(3, members=200), untuned=True),
    "float64": _case("float64", Archive(6, dtype="float64"), untuned=True),
    "deterministic": _case(
        "deterministic", Archive(300, members=1, chunk=(1, 8)), default=True, untuned=True
    ),
    "many-leads": _case(
        "many leads, few points",
        Archive(365, 360, 10, rows=3, step_hours=1, chunk=(1, 360)),
        default=True,
        untuned=True,
    ),
    "half-missing": _case("half missing", Archive(6, missing=0.5), untuned=True),
    "1000-files": _case(
        "1,000 NetCDF files", Archive(1000, 4, 10, 13, store="files"), untuned=True
    ),
    "8gb-blosc": _case("Zarr, Blosc", Archive(176), default=True, heavy=True),
    "8gb-zstd": _case("Zarr, Zstandard", Archive(176, store="zstd"), default=True, heavy=True),
    "grib-0.5": _case("GRIB at 0.5°", Archive(6, rows=361, store="grib"), heavy=True),
    "20gb-stations": _case("0.25° to 14,000 stations", replace(STATIONS, starts=24), heavy=True),
}
if HAS_AVX2:
    CASES["avx2"] = _case("numba held to AVX2", Archive(8), untuned=True, environment=AVX2)
