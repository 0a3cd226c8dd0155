"""From a store's arrays to parts of variables: giving every axis and attribute its meaning."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.arrays import LARGEST_AXIS, LARGEST_CHUNK, Array, Store
from tailcast.sources.assembly.amounts import is_rate
from tailcast.sources.assembly.parts import Part, Refusal, select_cases
from tailcast.sources.field import DayBoundary, spread_over
from tailcast.sources.gridded.cf_time import is_date, parse_training_periods
from tailcast.sources.gridded.climatology import find_climatology_axes, repeat_annually
from tailcast.sources.gridded.coordinates import (
    SpatialAxes,
    find_spatial_axes,
    is_spatial_label,
)
from tailcast.sources.gridded.groups import resolve_name_clashes, select_groups
from tailcast.sources.gridded.intervals import (
    CellMethods,
    Intervals,
    find_intervals,
    get_step_type,
    parse_cell_methods,
)
from tailcast.sources.gridded.layouts import Layout, detect_layout
from tailcast.sources.gridded.levels import find_label_index, find_members, iterate_layers
from tailcast.sources.gridded.names import (
    Level,
    ParsedName,
    contradicts_name,
    describe_height,
    get_unnamed_pressure_level,
    is_known,
    parse_variable_name,
    resolve_wind_level,
)
from tailcast.sources.gridded.time_axes import (
    TimeAxes,
    find_init_attribute,
    find_time_axes,
    is_lead,
)
from tailcast.sources.gridded.valid_range import parse_valid_range
from tailcast.sources.gridded.views import TimeSlice, View, split_time_axes
from tailcast.sources.gridded.wind_frames import find_wind_frame
from tailcast.sources.scratch import Scratch
from tailcast.sources.source import Role
from tailcast.sources.tracing import Traced, digest
from tailcast.weather.space import Space
from tailcast.weather.times import duration_text
from tailcast.weather.units import tidy
from tailcast.weather.variables import describe

LAND = re.compile(r"(static_)?(land_sea_mask|lsm|land_?mask)", re.IGNORECASE)
_AXIS_OVERRIDES = ("init", "time", "lead", "member", "lat", "lon", "station")
# A maximum, spread or probability often keeps the standard name of the variable it came from.
_DERIVED_NAME = re.compile("max|min|mx|mn|std|sd|spread|var|anom|clim|err|bias|diff|prob", re.I)
_DAY_BOUNDARIES: dict[str, DayBoundary] = {"utc": "utc", "unstated": "unstated"}
_STATIC_SAMPLE_COUNT = 9
_FIRST = np.zeros(1, int)


def read_parts(
    stores: Iterable[Store], overrides: Mapping[str, str], role: Role
) -> Iterator[Part | Refusal]:
    """Yield the parts of every variable in `stores`, or the reason why one cannot be read."""
    spatial_cache: dict[str, SpatialAxes] = {}
    pattern, origins = overrides.get("group"), []
    parts_by_group: dict[str, list[Part | Refusal]] = {}
    for root in stores:
        origins.append(root.origin)
        for path, store in select_groups(root, pattern):
            parts = parts_by_group.setdefault(pattern or path, [])
            try:
                if isinstance(store, InputError):
                    raise store
                parts += _Interpreter(store, overrides, spatial_cache).read_variables(role)
            except InputError as error:
                if pattern or store is root:
                    raise
                parts.append(Refusal(path, path, str(error)))
    yield from resolve_name_clashes(parts_by_group, "".join(origins[:1]))


def read_static(
    store: Store, overrides: Mapping[str, str], names: re.Pattern
) -> tuple[Space, np.ndarray, str] | None:
    """Return the space, a map and the name of the first array that matches `names`.

    A static map that is repeated for every time may be blank at some, as before 1940 in ARCO-ERA5.
    """
    interpreter = _Interpreter(store, overrides, {})
    for array in store.arrays.values():
        if not names.fullmatch(array.name):
            continue
        axes = interpreter.find_spatial_axes(array, array.dims, interpreter.get_labels(array))
        sizes = {dim: size for dim, size in array.sizes.items() if dim not in axes.dims}
        for position in spread_over(math.prod(sizes.values()), _STATIC_SAMPLE_COUNT):
            index = np.unravel_index(position, tuple(sizes.values()))
            at = dict(zip(sizes, map(int, index), strict=True))
            valid_range = parse_valid_range(array, store.origin)
            view = View(array, (None, None, None), axes.dims, (at,), valid_range)
            values = view.read(_FIRST, _FIRST, slice(0, axes.space.size), Scratch())
            if not np.isnan(values).all():
                return axes.space, values.ravel(), array.name
    return None


class _Interpreter:
    """Reads the variables of one store."""

    def __init__(
        self, store: Store, overrides: Mapping[str, str], spatial_cache: dict[str, SpatialAxes]
    ) -> None:
        self.store, self.layout = store, detect_layout(store)
        self.spatial_cache = spatial_cache  # Shared between files, by a digest of coordinates.
        self.overrides = {**self.layout.defaults, **overrides}
        _validate_sizes(store)
        stored = store.arrays.values()
        keys = "bounds", "climatology", "window"
        auxiliary = {array.text(key) for array in stored for key in keys} - {""}
        arrays = [
            _apply_layout(array, self.layout, store.attrs)
            for array in stored
            if array.name not in auxiliary and not array.name.endswith(("_bnds", "_bounds"))
        ]
        named = {word for array in arrays for word in array.text("coordinates").split()}
        named |= {*str(store.attrs.get("coordinates", "")).split(), *store.coordinates}
        named |= {self.overrides[key] for key in _AXIS_OVERRIDES if key in self.overrides}
        self.coordinates = [array for array in arrays if array.name in named or _is_label(array)]
        own_arrays = [array for array in arrays if array.name not in store.inherited]
        self.variables = [array for array in own_arrays if array not in self.coordinates]
        self.time_labels = {array for array in self.coordinates if is_date(array) or is_lead(array)}
        self.time_dims = {dim for array in self.time_labels for dim in array.dims}
        self.has_dates = any(map(is_date, self.time_labels))
        self.slices_cache: dict[int, list[TimeSlice]] = {}  # For the axes in `axes_cache`, by id.
        self.axes_cache: dict[tuple, tuple[TimeAxes, SpatialAxes]] = {}

    def read_variables(self, role: Role) -> Iterator[Part | Refusal]:
        for array in self.variables:
            try:
                yield from list(self._read_array(array, role))
            except InputError as error:
                origin = self.store.origin
                cause = str(error).removeprefix(origin).lstrip(": ").rstrip(".")
                shape = ", ".join(f"{dim}: {size}" for dim, size in array.sizes.items())
                reason = f"{origin}: '{array.name}' ({shape}) cannot be read: {cause}."
                yield Refusal(
                    parse_variable_name(self._get_name(array)).variable, array.name, reason
                )

    def get_labels(self, array: Array) -> dict[str, Array]:
        """Return the coordinates of `array`. A dimension without one is labelled by index."""
        labels = {c.name: c for c in self.coordinates if set(c.dims) <= set(array.dims)}
        # Of scalars such as height and height_0, each variable names its own.
        if own := set(array.text("coordinates").split()):
            labels = {
                name: label
                for name, label in labels.items()
                if label.dims or name in own or name not in self._scalars_named_by_variables
            }
        for dim, size in array.sizes.items():
            if dim not in labels:
                index = np.arange(size)
                labels[dim] = Array(dim, (dim,), (size,), index.dtype, {}, index, made_up=True)
        return labels

    @cached_property
    def _scalars_named_by_variables(self) -> set[str]:
        names = {word for array in self.variables for word in array.text("coordinates").split()}
        return names - {self.overrides.get(key) for key in _AXIS_OVERRIDES}

    def _read_array(self, array: Array, role: Role) -> Iterator[Part]:
        is_timeless = self.time_dims and not self.time_dims & {*array.dims}
        if (is_timeless or LAND.fullmatch(array.name)) and "time" not in array.dims:
            return
        if 0 in array.shape or len(array.sizes) < len(array.dims):
            raise InputError("one of its axes is empty or repeated. Write the file again")
        labels = self.get_labels(array)
        climatology = None if self.has_dates else find_climatology_axes(labels, role)
        key = array.dims, *labels, array.text("grid_mapping"), find_init_attribute(array.attrs)
        if key not in self.axes_cache:
            time_axes = climatology or find_time_axes(
                self.store, array, labels, self.layout, self.overrides, role
            )
            if time_axes is None:
                return
            other_dims = tuple(dim for dim in array.dims if dim not in time_axes.dims)
            self.axes_cache[key] = time_axes, self.find_spatial_axes(array, other_dims, labels)
        if not LAND.fullmatch(array.name):
            parts = self._split_array(array, labels, *self.axes_cache[key])
            yield from map(repeat_annually, parts) if climatology else parts

    def find_spatial_axes(
        self, array: Array, dims: tuple[str, ...], labels: Mapping[str, Array]
    ) -> SpatialAxes:
        mapping_array = self.store.arrays.get(array.text("grid_mapping") or "no grid mapping")
        mapping = mapping_array.attrs if mapping_array else {}
        arrays = [label for label in labels.values() if label not in self.time_labels]
        if any(callable(label.data) for label in arrays):
            return find_spatial_axes(dims, labels, self.overrides, mapping)
        metadata = [(a.name, a.dims, a.attrs, a.missing, a.made_up) for a in arrays]
        key = digest([repr([dims, mapping, metadata]), *(label.data for label in arrays)])
        if key not in self.spatial_cache:
            self.spatial_cache[key] = find_spatial_axes(dims, labels, self.overrides, mapping)
        return self.spatial_cache[key]

    def _split_array(
        self, array: Array, labels: Mapping[str, Array], time: TimeAxes, spatial: SpatialAxes
    ) -> Iterator[Part]:
        """Yield a part for each level, and for each slice of init times by leads."""
        free = [dim for dim in array.dims if dim not in (*time.dims, *spatial.dims)]
        fixed = self._find_fixed_indices(array, free, labels)
        members = find_members([dim for dim in free if dim not in fixed], labels, self.overrides)
        free = [dim for dim in free if dim not in (*fixed, members.dim)]
        # Recent ERA5 has each value under one of two versions.
        versions = (
            [{"expver": i} for i in range(array.sizes["expver"])] if "expver" in free else [{}]
        )
        layers = list(iterate_layers([dim for dim in free if dim != "expver"], labels))
        sibling_names = [*self.store.arrays, *(layer[1] for layer in layers)]
        roles = {"layout": self.layout.name, **time.roles, **spatial.roles}
        roles |= {"member": members.dim} if members.dim else {}
        methods, notes = parse_cell_methods(array), tuple(self.store.notes)
        ignores_range = self.overrides.get("missing", "").lower() == "none"
        valid_range = None if ignores_range else parse_valid_range(array, self.store.origin)
        if valid_range:
            notes += (f"Values of '{array.name}' outside its valid range are read as missing.",)
        intervals_cache: dict[tuple, Intervals] = {}
        for at, layer_name, level in layers:
            parsed = self._parse_name(array, layer_name, level, methods, sibling_names)
            variable, is_amount = parsed.variable, describe(parsed.variable).has_window
            if (key := (*parsed[1:], is_amount)) not in intervals_cache:
                intervals_cache[key] = find_intervals(
                    *(self.store, array, labels, time, self.overrides),
                    statistic=parsed.statistic or methods.statistic,
                    offsets=parsed.offsets,
                    is_amount=is_amount,
                )
            intervals = intervals_cache[key]
            for time_slice in self._get_time_slices(intervals.axes, time, array):
                indices = tuple({**fixed, **at, **time_slice.at, **v} for v in versions)
                dims = time_slice.time_dim, time_slice.lead_dim, members.dim
                view = View(array, dims, spatial.dims, indices, valid_range)
                part = Part(
                    variable=variable,
                    name=layer_name or array.name,
                    origin=self.store.origin,
                    units=tidy(array.text("units")),
                    times=time_slice.times,
                    leads=time_slice.leads,
                    members=members.labels,
                    space=spatial.space,
                    dtype=array.float_type,
                    read=Traced(view.read, view.trace),
                    chunks=view.chunks,
                    windows=_get_windows_by_lead(intervals, time_slice, self.overrides),
                    statistic=intervals.statistic,
                    day_boundary=_DAY_BOUNDARIES.get(array.text("day_boundary")),
                    has_moved_times=intervals.has_moved_times,
                    pressure_level=get_unnamed_pressure_level(variable, level),
                    declared_convention=intervals.convention,
                    usual_convention=self._get_usual_convention(array, variable, methods),
                    wind_frame=find_wind_frame(array, variable, spatial, labels, self.overrides),
                    missing_codes=self.layout.missing_codes,
                    quantiles=members.are_quantiles,
                    ranked=members.are_ranked,
                    simulated=any(map(_is_simulated, (self.store.attrs, array.attrs))),
                    notes=(*notes, *intervals.axes.notes, *describe_height(variable, level)),
                    trained_on=parse_training_periods(self.store.attrs),
                    roles=roles,
                )
                yield from _drop_unlabelled_times(part)

    def _get_time_slices(self, axes: TimeAxes, shared: TimeAxes, array: Array) -> list[TimeSlice]:
        """Return the slices of `axes`, once for all the variables that have the `shared` axes."""
        cache = self.slices_cache if axes is shared else {}
        if id(axes) not in cache:
            cache[id(axes)] = list(split_time_axes(axes, array.sizes))
        return cache[id(axes)]

    def _get_name(self, array: Array, layer_name: str = "") -> str:
        """Return the stored name, as the layout translates it."""
        name = layer_name or array.name
        if name in self.layout.generic_arrays:
            candidates = (str(self.store.attrs.get(k, "")) for k in ("standard_name", "long_name"))
            return next((text for text in candidates if is_known(parse_variable_name(text)[0])), "")
        name, prefix = self.layout.names.get(name, name), self.layout.name_prefix
        return re.sub(f"^({prefix})", "", name) if prefix else name

    def _parse_name(
        self,
        array: Array,
        layer_name: str,
        level: Level | None,
        methods: CellMethods,
        sibling_names: list[str],
    ) -> ParsedName:
        name = self._get_name(array, layer_name)
        if not (level or array.text("GRIB_paramId")):
            name = resolve_wind_level(
                name,
                array.text("long_name"),
                sibling_names,
                self.overrides.get("variable", ""),
                may_be_earth2studio={"time", "lead_time", "lat", "lon"} <= {*array.dims}
                and not array.text("units"),
            )
        if level and contradicts_name(level, name, sibling_names):
            level = replace(level, is_certain=True)
        standard_name = array.text("standard_name")
        is_extreme = methods.statistic in ("max", "min")
        if _DERIVED_NAME.search(name) or methods.other_methods or is_extreme:
            standard_name = standard_name if standard_name == "wind_speed_of_gust" else ""
        parsed = parse_variable_name(name, level, standard_name)
        known, suffixes = describe(parsed.variable), list(methods.other_methods)
        if known.has_window and is_extreme:
            suffixes.append(str(methods.statistic))
        if known.units and array.text("units") == "%":
            suffixes.append("probability")
        is_reversed = standard_name == "wind_to_direction" and "to_dir" not in name.lower()
        if is_reversed:  # It is 180 degrees from the usual wind direction.
            suffixes.append("to_direction")
        if suffixes and (known.aliases or is_reversed):
            return parsed._replace(variable="_".join([parsed.variable, *suffixes]))
        return parsed

    def _find_fixed_indices(
        self, array: Array, free: list[str], labels: Mapping[str, Array]
    ) -> dict[str, int]:
        """Return the index at which the layout or `pick=` holds each of some dimensions."""
        fixed = {dim: array.sizes[dim] - 1 for dim in free if dim == self.layout.history_dim}
        for choice in filter(None, self.overrides.get("pick", "").split("+")):
            dim, _, label = choice.partition(":")
            if dim in free:
                fixed[dim] = find_label_index(labels[dim], label)
            elif dim in array.dims or not any(dim in other.dims for other in self.variables):
                raise InputError("write pick=AXIS:LABEL, for an axis other than time and space")
        return fixed

    def _get_usual_convention(
        self, array: Array, variable: str, methods: CellMethods
    ) -> str | None:
        """Return the provider's accumulation convention, "" if unknown, or None for an instant."""
        step_type, layout = get_step_type(array), self.layout
        if not describe(variable).has_window and step_type != "accum":
            # ERA5's extremes and mean rates cover the same interval as its amounts.
            is_era5_interval = layout.rain == "era5" and step_type in ("max", "min", "avg")
            return "era5" if is_era5_interval else None
        if methods.is_instant or (step_type == "instant" and is_rate(tidy(array.text("units")))):
            return ""
        usual = layout.rain if variable == "total_precipitation" else layout.radiation
        # Only NOAA's global models reset every 6 h; its regional ones have projected grids.
        is_global = array.text("GRIB_gridType").startswith("regular_")
        return "6h-restart" if usual == "noaa" and is_global else usual


def _get_windows_by_lead(
    intervals: Intervals, time_slice: TimeSlice, overrides: Mapping[str, str]
) -> np.ndarray | None:
    """Return the window of each lead; None if unknown, or for months and days of local time."""
    if intervals.windows is None:
        return None
    windows = time_slice.extract(intervals.windows)[~np.isnat(time_slice.times)]
    if not len(windows) or (windows.view(np.int64) == windows[0].view(np.int64)).all():
        return windows[0] if len(windows) else None
    shortest, longest = windows.min(axis=0), windows.max(axis=0)
    if (longest > 1.2 * shortest).any() and not {"window", "accumulation"} & {*overrides}:
        raise InputError(
            f"its intervals range from {duration_text(shortest.min())} to "
            f"{duration_text(longest.max())}. If they belong to one run, add #init= with its "
            "start; if totals restart, add their period, as in #accumulation=6h-restart"
        )
    return None


def _drop_unlabelled_times(part: Part) -> Iterator[Part]:
    """Yield `part` without the times and leads that have neither a label nor any value."""
    no_time, no_lead = np.isnat(part.times), np.isnat(part.lead_axis)
    if not (no_time.any() or no_lead.any()):
        yield part
        return
    points, scratch = slice(0, part.space.size), Scratch()
    for time_index, is_unlabelled in enumerate(no_time[:, None] | no_lead):
        leads = np.flatnonzero(is_unlabelled)
        values = part.read(np.array([time_index]), leads, points, scratch) if leads.size else np.nan
        if not np.isnan(values).all():
            raise InputError(
                "its time axis has missing entries where it has values. Write the file again"
            )
    if not (no_time.all() or no_lead.all()):
        count = no_time.sum() + no_lead.sum()
        note = f"{count:,} times of {part.origin} have no label and no values, and are left out."
        labelled = select_cases(part, np.flatnonzero(~no_time), np.flatnonzero(~no_lead))
        yield replace(labelled, notes=(*part.notes, note))


def _apply_layout(array: Array, layout: Layout, global_attrs: Mapping[str, Any]) -> Array:
    """Return `array` with the dimension names and the default units of `layout`."""
    dims = tuple(layout.dim_aliases.get(dim, dim) for dim in array.dims)
    is_generic = array.name in layout.generic_arrays
    units = global_attrs.get("units") if is_generic else layout.units.get(array.name)
    if units and not array.text("units") and array.dtype.kind in "iuf":
        return replace(array, dims=dims, attrs={**array.attrs, "units": units})
    return array if dims == array.dims else replace(array, dims=dims)


def _validate_sizes(store: Store) -> None:
    sizes: dict[str, int] = {}
    for array in store.arrays.values():
        chunk_bytes = math.prod(array.chunks) * array.dtype.itemsize
        if max(array.shape, default=0) > LARGEST_AXIS or chunk_bytes > LARGEST_CHUNK:
            raise InputError(
                f"{store.origin}: '{array.name}' is over the limit of {LARGEST_AXIS:,} entries "
                f"along an axis or {LARGEST_CHUNK >> 30} GB in a chunk. Write it in smaller chunks."
            )
        for dim, size in array.sizes.items():
            if sizes.setdefault(dim, size) != size:  # As an interrupted append leaves a Zarr store.
                raise InputError(
                    f"{store.origin}: its arrays give '{dim}' different lengths ({sizes[dim]} and "
                    f"{size}). Write it again."
                )


def _is_label(array: Array) -> bool:
    if not array.dims or array.dims == (array.name,) or array.dtype.kind not in "iufb":
        return True
    return is_date(array) or is_lead(array) or is_spatial_label(array)


def _is_simulated(attrs: Mapping[str, Any]) -> bool:
    return str(attrs.get("simulated", "")).lower() not in ("", "0", "false", "no")
