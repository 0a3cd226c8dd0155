"""A forecast's arrays in Zarr or NetCDF, in WeatherBench 2's layout."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from tailcast.outputs import translate_netcdf_errors
from tailcast.sources.field import RANKED_ATTRIBUTE
from tailcast.sources.gridded.coordinates import place_labels
from tailcast.sources.gridded.names import UNNAMED
from tailcast.sources.time_support import get_support_attributes
from tailcast.weather.space import Grid, Space
from tailcast.weather.variables import describe

if TYPE_CHECKING:
    from tailcast.sources.writing.writer import Layout, Like

LEAD = "prediction_timedelta"
_LONG_NAMES = {"lat": "latitude", "lon": "longitude", "point": "station", "name": "station_name"}


@contextmanager
def stored_arrays(
    path: Path, layout: "Layout", like: Mapping[str, "Like"], attributes: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    """An array to assign to for each variable, with the axes of `layout`."""
    levels, stacked = _stacks(like, layout.space)
    skeleton = xr.Dataset(coords=_coordinates(layout), attrs={**attributes, **_provenance(like)})
    if stacked:
        skeleton.coords["level"] = "level", levels, {"units": "hPa"}
    labels = " ".join(str(name) for name in skeleton.coords if name not in skeleton.dims)
    variables = {}
    for name, field in like.items():
        stated = {"units": field.units, "coordinates": labels}
        stated |= get_support_attributes(field.statistic, field.day_boundary)
        if field.windows is not None:
            stated["window"] = window = f"{_stored_name(name)}_window"
            varies_by_lead = np.unique(field.windows).size > 1
            skeleton.coords[window] = (LEAD, field.windows) if varies_by_lead else field.windows[0]
        axes = [(axis, size, layout.chunks[axis]) for axis, size in layout.sizes.items()]
        if name in stacked:
            axes.insert(-2, ("level", len(levels), 1))
        stored = stacked[name][0] if name in stacked else _stored_name(name)
        said = {key: text for key, text in stated.items() if text}
        variables[stored] = _Variable(field.dtype, said, *zip(*axes, strict=True))
    with FORMATS[path.suffix.lower()](path, skeleton, variables) as arrays:
        flat = {name: arrays[_stored_name(name)] for name in like if name not in stacked}
        yield flat | {name: _Level(arrays[stem], at) for name, (stem, at) in stacked.items()}


def _provenance(like: Mapping[str, "Like"]) -> dict[str, str]:
    attributes = {"simulated": "true"} if any(field.simulated for field in like.values()) else {}
    if periods := sorted({period for field in like.values() for period in field.trained_on}):
        spelled = np.datetime_as_string(np.array(periods), "m")
        attributes["training_periods"] = ",".join(map("/".join, spelled))
    return attributes


def _stacks(
    like: Mapping[str, "Like"], space: Space
) -> tuple[list[int], dict[str, tuple[str, int]]]:
    """The pressure levels of a grid, and the array and position of each variable on that axis.

    A variable that lacks one of the levels keeps the level in its name, as does a lone level.
    """
    aloft = {name: stem for name in like if (stem := describe(name).name) != name}
    levels = sorted({int(name.rpartition("_")[2]) for name in aloft})
    stacked: dict[str, tuple[str, int]] = {}
    for stem in set(aloft.values()) - set(like) if levels[1:] and isinstance(space, Grid) else ():
        names = [f"{stem}_{level}" for level in levels]
        if set(names) <= set(like) and len({(like[n].units, like[n].dtype) for n in names}) == 1:
            stacked |= {name: (stem, at) for at, name in enumerate(names)}
    return levels, stacked


@dataclass(frozen=True)
class _Level:
    """One level of a stored array, indexed as far as its rows."""

    array: Any
    index: int

    def __getitem__(self, where: tuple[slice, ...]) -> np.ndarray:
        return self.array[*where[:-1], self.index, where[-1]]

    def __setitem__(self, where: tuple[slice, ...], values: np.ndarray) -> None:
        self.array[*where[:-1], self.index, where[-1]] = values


@dataclass(frozen=True)
class _Variable:
    dtype: np.dtype
    attributes: dict[str, str]
    axes: tuple[str, ...]
    shape: tuple[int, ...]
    chunks: tuple[int, ...]


@contextmanager
def _zarr(path: Path, skeleton: xr.Dataset, variables: Mapping[str, _Variable]) -> Iterator[Any]:
    import numcodecs
    import zarr

    # Every chunk is written, since an absent one would look like a broken copy.
    if not path.exists():
        skeleton.to_zarr(path, zarr_format=2, consolidated=False, write_empty_chunks=True)
        group = zarr.open_group(path, mode="r+")
        for name, variable in variables.items():
            group.create_array(
                name,
                shape=variable.shape,
                chunks=variable.chunks,
                dtype=variable.dtype,
                fill_value=np.nan,
                compressors=numcodecs.Blosc("lz4", shuffle=numcodecs.Blosc.SHUFFLE),
                attributes={**variable.attributes, "_ARRAY_DIMENSIONS": list(variable.axes)},
            )
    with zarr.config.set({"array.write_empty_chunks": True}):
        arrays = {name: zarr.open_array(path / name, mode="r+") for name in variables}
    yield arrays
    zarr.consolidate_metadata(path)


@contextmanager
def _netcdf(path: Path, skeleton: xr.Dataset, variables: Mapping[str, _Variable]) -> Iterator[Any]:
    import netCDF4

    with translate_netcdf_errors(path), ExitStack() as stack:
        skeleton.to_netcdf(path, engine="netcdf4")
        file = stack.enter_context(netCDF4.Dataset(path, "a"))
        for name, variable in variables.items():
            for axis, size in zip(variable.axes, variable.shape, strict=True):
                if axis not in file.dimensions:
                    file.createDimension(axis, size)
            file.createVariable(
                name,
                variable.dtype,
                variable.axes,
                chunksizes=variable.chunks,
                fill_value=np.nan,
                chunk_cache=1,  # Whole chunks are written once; a cache each would only add up.
            ).setncatts(variable.attributes)
        yield file.variables


FORMATS = {".zarr": _zarr, "": _zarr, ".nc": _netcdf}  # A bare name is a folder, as Zarr is.


def _stored_name(variable: str) -> str:
    return variable.replace("/", "_") or UNNAMED  # Both formats take a slash for a group.


def _coordinates(layout: "Layout") -> dict[str, Any]:
    axes = [("time", layout.starts, "forecast_reference_time" if layout.lead_known else "time")]
    if layout.lead_known:
        axes.append((LEAD, layout.leads, "forecast_period"))
    if layout.members:
        axes.append(("number", np.arange(layout.members), "realization"))
    coordinates: dict[str, Any] = {
        name: (name, values, {"standard_name": role}) for name, values, role in axes
    }
    if layout.ranked:
        coordinates["number"][2].update(RANKED_ATTRIBUTE)
    if layout.members and layout.seeds is not None:
        coordinates["run_seed"] = ("time", "number"), layout.seeds
    points = list(layout.sizes)[-1]
    for short, label in place_labels(layout.space).items():
        name = _LONG_NAMES.get(short, short)
        coordinates[name] = name if isinstance(layout.space, Grid) else points, *label
    return coordinates
