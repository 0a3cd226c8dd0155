"""Which arrays say where values lie, and the space that they describe."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.arrays import Array
from tailcast.sources.gridded.cell_areas import curvilinear, scattered
from tailcast.sources.gridded.projections import unproject_grid
from tailcast.sources.scratch import Scratch
from tailcast.weather.space import Cells, Grid, Space, Stations
from tailcast.weather.units import conversion

_POSITIONS = {
    "lat": ("latitude", r"degrees?_?n(orth)?", r"(x|c|nav_|station_)?lat(itude)?s?(_\d)?"),
    "lon": ("longitude", r"degrees?_?e(ast)?", r"(x|c|nav_|station_)?lon(g|gitude)?s?(_\d)?"),
}
_AXIS_NAMES = {
    "X": re.compile(r"x(c|_?\d)?|r?lon(gitude)?|grid_longitude|projection_x_coordinate|west_east"),
    "Y": re.compile(r"y(c|_?\d)?|r?lat(itude)?|grid_latitude|projection_y_coordinate|south_north"),
}
_STATION = re.compile(r"(station|site|location|stn|point)s?(_?ids?)?|s?id|wmo(_id)?")
_CELL = re.compile(r"values|n?cells?|ncol|r?grid(_?points?|_index)?|nodes?")
_ELEVATION = re.compile(r"(station_)?(elev(ation)?|alt(itude)?|height)(_\d+)?")
_NAME = re.compile(r"(station_|site_)?name(_\d+)?")
_AREA = re.compile(r"cell_area(_\d+)?|areacella")


@dataclass(frozen=True)
class SpatialAxes:
    """The space of one variable, and the arrays that define it."""

    dims: tuple[str, ...]  # Flattened in this order to give the space's points.
    space: Space
    roles: Mapping[str, str]


def is_spatial_label(array: Array) -> bool:
    """Return whether `array` holds positions, station ids, elevations or cell areas."""
    if _is_position(array, "lat") or _is_position(array, "lon"):
        return True
    name = array.name.lower()
    return len(array.dims) <= 1 and any(p.fullmatch(name) for p in (_STATION, _ELEVATION, _AREA))


def _is_position(array: Array, key: str) -> bool:
    standard, units, names = _POSITIONS[key]
    if array.text("standard_name").startswith(("grid_l", "projection_")):
        return False
    return array.dtype.kind in "iuf" and bool(
        array.text("standard_name") == standard
        or re.fullmatch(units, array.text("units").lower())
        or re.fullmatch(names, array.name.lower())
    )


def find_spatial_axes(
    dims: tuple[str, ...],
    labels: Mapping[str, Array],
    overrides: Mapping[str, str],
    grid_mapping: Mapping[str, Any],
) -> SpatialAxes:
    """Return the space of a variable, given its non-time `dims` and its CF grid mapping."""
    labels = {name: _without_time(array, dims) for name, array in labels.items()}
    labels = {name: array for name, array in labels.items() if set(array.dims) <= set(dims)}
    lat, lon = (_position(key, labels, overrides) for key in ("lat", "lon"))
    # Axes named lat and lon may be those of a rotated pole.
    is_rotated = grid_mapping.get("grid_mapping_name") == "rotated_latitude_longitude"
    is_rotated = is_rotated and not (lat and lon and (lat.dims == lon.dims or "lat" in overrides))
    is_projected = grid_mapping and (is_rotated or lat is None or lon is None)
    if is_projected and (projected := _find_projected_axes(dims, labels, grid_mapping)):
        return projected
    if lat is None or lon is None:
        ids = _ids([a for a in labels.values() if len(a.dims) <= 1], overrides)
        roles = {"station": ids.name} if ids else {}
        return SpatialAxes(ids.dims if ids else (), _stations(ids, None, None, labels), roles)
    spanned = tuple(dim for dim in dims if dim in lat.dims + lon.dims)
    roles = {"lat": lat.name, "lon": lon.name}
    y, x = (_degrees(array, spanned) for array in (lat, lon))
    if (np.abs(y) > 90.001).any() or (np.abs(x) > 720).any():
        raise InputError(f"'{lat.name}' and '{lon.name}' are not degrees. Add #lat=NAME,lon=NAME")
    if lat.dims != lon.dims and y.ndim <= 1 and x.ndim <= 1:
        return SpatialAxes(spanned, _grid(y.ravel(), x.ravel(), spanned[:1] == lon.dims), roles)
    if len(spanned) == 2 and y.shape == x.shape:
        return SpatialAxes(spanned, curvilinear(_complete(y), _complete(x)), roles)
    if len(spanned) > 1:
        raise InputError(
            f"'{lat.name}' and '{lon.name}' span different axes. Add #lat=NAME,lon=NAME"
        )
    beside = {name: array for name, array in labels.items() if array.dims == spanned}
    if spanned and "station" not in overrides and (cells := _cells(y, x, spanned[0], beside)):
        return SpatialAxes(spanned, cells, roles)
    ids = _ids(list(beside.values()), overrides) or beside.get(spanned[0] if spanned else "")
    roles |= {"station": ids.name} if ids else {}
    return SpatialAxes(spanned, _stations(ids, y.ravel(), x.ravel(), beside), roles)


def is_x_axis(label: Array) -> bool:
    """Return whether `label` is the coordinate along a grid's x axis."""
    return _is_axis(label, "X")


def _is_axis(label: Array, letter: str) -> bool:
    names = label.name.lower(), label.text("standard_name")
    return label.text("axis") == letter or any(map(_AXIS_NAMES[letter].fullmatch, names))


def _find_projected_axes(
    dims: tuple[str, ...], labels: Mapping[str, Array], grid_mapping: Mapping[str, Any]
) -> SpatialAxes | None:
    axes = [labels[dim] for dim in dims if dim in labels and not labels[dim].made_up]
    x, y = (next((axis for axis in axes if _is_axis(axis, letter)), None) for letter in "XY")
    if x is None or y is None:
        return None
    kind = str(grid_mapping.get("grid_mapping_name", "projected"))
    x_values, y_values = x.values.astype(float), y.values.astype(float)
    if "latitude_longitude" not in kind:
        to_metres = conversion(x.text("units") or "m", "m")
        x_values, y_values = to_metres(x_values), to_metres(y_values)
    lat, lon = map(_complete, unproject_grid(x_values, y_values, grid_mapping))
    spanned = tuple(dim for dim in dims if dim in (x.name, y.name))
    lat, lon = (lat.T, lon.T) if spanned[0] == x.name else (lat, lon)
    space = curvilinear(lat, lon, kind.replace("_", " "))
    return SpatialAxes(spanned, space, {"lat": y.name, "lon": x.name})


def place_labels(space: Space) -> dict[str, tuple[np.ndarray, dict[str, Any]]]:
    """Return coordinates and attributes from which `find_spatial_axes` recovers `space`."""
    north, east = {"units": "degrees_north"}, {"units": "degrees_east"}
    if isinstance(space, Grid):
        return {"lat": (space.latitudes, north), "lon": (space.longitudes, east)}
    labels: dict[str, Any] = {"lat": (space.lat, north), "lon": (space.lon, east)}
    if isinstance(space, Cells):
        shape = {"grid_shape": list(space.shape)} if space.shape else {}
        return labels | {"cell_area": (space.weights, {"grid_kind": space.kind, **shape})}
    labels["point"] = space.ids.astype(str), {"cf_role": "timeseries_id"}
    if space.elevation is not None:
        labels["elevation"] = space.elevation, {"units": "m"}
    if space.names is not None:
        labels["name"] = space.names.astype(str), {}
    return labels


def _without_time(array: Array, dims: tuple[str, ...]) -> Array:
    """Positions that are repeated for each time, as WRF's and concatenated files' are, once."""
    if len(array.dims) < 2 or array.dims[0] in dims or not is_spatial_label(array):
        return array
    rest = [np.arange(size) for size in array.shape[1:]]
    ends = array.unpack(array.fetch([np.unique([0, array.shape[0] - 1]), *rest], Scratch()))
    if not np.array_equal(ends[0], ends[-1], equal_nan=True):
        raise InputError(f"'{array.name}' changes with time. Give data at fixed points")
    attrs = {key: array.text(key) for key in ("units", "standard_name")}
    return Array(array.name, array.dims[1:], array.shape[1:], ends.dtype, attrs, ends[0])


def _position(key: str, labels: Mapping[str, Array], overrides: Mapping[str, str]) -> Array | None:
    if key in overrides:
        return get_overridden_label(key, labels, overrides)
    found = [array for array in labels.values() if _is_position(array, key) and not array.made_up]
    return max(found, key=lambda array: len(array.dims), default=None)


def get_overridden_label(
    key: str, labels: Mapping[str, Array], overrides: Mapping[str, str]
) -> Array:
    """Return the coordinate that the override `key` names."""
    if overrides[key] not in labels:
        raise InputError(
            f"{key}={overrides[key]} names no such axis. Use one of: {', '.join(labels)}"
        )
    return labels[overrides[key]]


def _degrees(array: Array, dims: tuple[str, ...]) -> np.ndarray:
    values = array.along([dim for dim in dims if dim in array.dims], array.values.astype(float))
    return np.degrees(values) if array.text("units").startswith("rad") else values


def _complete(degrees: np.ndarray) -> np.ndarray:
    if not np.isfinite(degrees).all():
        raise InputError("some of its cells have no position. Write the file again")
    return degrees


def _grid(lat: np.ndarray, lon: np.ndarray, lon_first: bool) -> Grid:
    if any(np.unique(_complete(axis)).size < axis.size for axis in (lat, lon)):
        raise InputError("it repeats a latitude or a longitude. Keep each once")
    return Grid(lat, lon, lon_first and lat.size > 1)


def _cells(
    lat: np.ndarray, lon: np.ndarray, dim: str, beside: Mapping[str, Array]
) -> Cells | Grid | None:
    if area := _named(_AREA, beside):
        cells = Cells(_complete(lat), _complete(lon), area.values.astype(float))
        rows, columns = area.attrs.get("grid_shape", (0, 0))
        shape = (int(rows), int(columns)) if rows * columns == lat.size else None
        return replace(cells, shape=shape, kind=area.text("grid_kind") or cells.kind)
    return scattered(_complete(lat), _complete(lon)) if _CELL.fullmatch(dim.lower()) else None


def _named(pattern: re.Pattern, labels: Mapping[str, Array]) -> Array | None:
    return next((array for name, array in labels.items() if pattern.fullmatch(name.lower())), None)


def _ids(candidates: list[Array], overrides: Mapping[str, str]) -> Array | None:
    if "station" in overrides:
        return get_overridden_label(
            "station", {array.name: array for array in candidates}, overrides
        )
    found = [
        array
        for array in candidates
        if array.text("cf_role") == "timeseries_id" or _STATION.fullmatch(array.name.lower())
    ]
    return min(found, key=lambda a: (a.made_up, "cf_role" not in a.attrs), default=None)


def _stations(
    label: Array | None, lat: np.ndarray | None, lon: np.ndarray | None, labels: Mapping[str, Array]
) -> Stations:
    values = label.values.ravel() if label else np.array([""])
    if values.dtype.kind == "f" and (values == np.round(values)).all():
        values = values.astype(np.int64)
    ids = np.array([str(value).strip() for value in values])
    if label and label.made_up and lat is not None and lon is not None:
        # Numbers would match different places in another file.
        places = np.array(
            [f"{y:.4f},{(x + 180) % 360 - 180:.4f}" for y, x in zip(lat, lon, strict=True)]
        )
        ids = places if np.unique(places).size == places.size else ids
    unique, counts = np.unique(ids, return_counts=True)
    if (counts > 1).any():
        raise InputError(f"station '{unique[counts.argmax()]}' is there twice. Keep each once")
    beside = {name: a for name, a in labels.items() if a.dims == (label.dims if label else ())}
    # A scalar height is the sensor's, such as 2 m.
    heights = {
        k: a for k, a in beside.items() if a.dtype.kind in "iuf" and (a.dims or k != "height")
    }
    elevation, names = _named(_ELEVATION, heights), _named(_NAME, beside)
    unknown = np.full(ids.size, np.nan)
    return Stations(
        ids,
        unknown if lat is None else lat,
        unknown if lon is None else lon,
        elevation.values.astype(float).ravel() if elevation else None,
        names.values.astype(str).ravel() if names else None,
    )
