"""Whether the winds in an array are relative to the grid's axes or to east and north."""

import re
from collections.abc import Mapping

from tailcast.errors import InputError
from tailcast.sources.arrays import Array
from tailcast.sources.assembly.parts import WindFrame
from tailcast.sources.assembly.wind import depends_on_frame, get_other_component
from tailcast.sources.gridded.coordinates import SpatialAxes, is_x_axis
from tailcast.weather.space import Cells, Grid

_EARTH_TEXT = re.compile(r"earth[- _](relative|rotated)|true north|rotated to (earth|geographic)")
_GRID_TEXT = re.compile(r"grid[- _]relative|relative to the (model )?grid|along the (model )?grid")
_GRID_NAME = re.compile(r"[xy]_wind|grid_(east|north)ward_wind")
_EARTH_NAME = re.compile(r"(east|north)ward_wind|wind_from_direction")
_UNPROJECTED_GRIB_GRID = re.compile(r"(regular|reduced)_(ll|gg)|mercator|healpix")


def get_frame_override(overrides: Mapping[str, str]) -> str | None:
    """Return "grid" or "earth" if the override `winds=` is given."""
    frame = overrides.get("winds", "").lower()
    if frame not in ("", "grid", "earth"):
        raise InputError(f"winds={frame} is unknown. Use winds=grid or winds=earth")
    return frame or None


def find_wind_frame(
    array: Array,
    variable: str,
    axes: SpatialAxes,
    labels: Mapping[str, Array],
    overrides: Mapping[str, str],
) -> WindFrame | None:
    """Return the frame of `variable`, or None if it is not wind or needs no rotation."""
    if not depends_on_frame(variable):
        return None
    frame = get_frame_override(overrides) or _get_declared_frame(array, variable)
    space, grib_grid = axes.space, array.text("GRIB_gridType")
    if frame == "earth" or _UNPROJECTED_GRIB_GRID.fullmatch(grib_grid):
        return None
    if not (isinstance(space, Cells) and space.shape):
        # A regular grid's axes point east and north, unless it is a regridded projection.
        is_original = isinstance(space, Grid) and not grib_grid
        return WindFrame(is_declared=True) if frame and not is_original else None
    if len(axes.dims) != 2:
        return WindFrame(is_declared=bool(frame))
    x_axis = 0 if is_x_axis(labels[axes.dims[0]]) else 1
    x_label = labels[axes.dims[x_axis]]
    x = x_label.values if x_label.dims == (x_label.name,) and x_label.dtype.kind in "iuf" else [0]
    is_descending = len(x) > 2 and x[1] < x[0] and x[2] < x[1]
    return WindFrame(bool(frame), x_axis, -1 if is_descending else 1)


def _get_declared_frame(array: Array, variable: str) -> str | None:
    text = " ".join(array.text(key) for key in ("long_name", "description", "comment")).lower()
    standard_name, flag = array.text("standard_name"), array.text("GRIB_uvRelativeToGrid")
    is_component = get_other_component(variable) is not None
    if flag == "0" or _EARTH_TEXT.search(text):
        return "earth"
    if flag:  # Providers differ in whether this flag covers directions.
        return "grid" if is_component else None
    if _GRID_TEXT.search(text) or _GRID_NAME.match(standard_name or array.name):
        return "grid"
    if is_component and re.fullmatch("[UV](10)?", array.name) and "stagger" in array.attrs:
        return "grid"  # WRF.
    # cfgrib gives these standard names to grid-relative components too.
    if _EARTH_NAME.fullmatch(standard_name or array.name) and not array.text("GRIB_gridType"):
        return "earth"
    return (
        "earth" if array.name == variable and re.search("_of_wind|_direction", variable) else None
    )
