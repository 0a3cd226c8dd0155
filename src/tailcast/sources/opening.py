"""From whatever the user names to fields: find, read by format, select, join and derive."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tailcast.arguments import several
from tailcast.errors import InputError
from tailcast.sources.applicability import require_field_overrides, require_format_overrides
from tailcast.sources.arrays import Store
from tailcast.sources.assembly.amounts import accumulate
from tailcast.sources.assembly.choosing import is_selected, one_name, renamed, select, with_units
from tailcast.sources.assembly.joining import join
from tailcast.sources.assembly.missing_codes import apply_missing_codes
from tailcast.sources.assembly.parts import JoinError, Part
from tailcast.sources.assembly.wind import (
    depends_on_frame,
    derive_wind_speed,
    find_component_pairs,
    rotate_to_earth,
)
from tailcast.sources.field import Field
from tailcast.sources.gridded.groups import select_groups
from tailcast.sources.gridded.interpreter import LAND, read_parts, read_static
from tailcast.sources.gridded.names import matches_selector
from tailcast.sources.selector import as_source, origin_of
from tailcast.sources.source import Role, Source
from tailcast.sources.storage.files import File, find_files, would_include
from tailcast.sources.time_support import apply_time_overrides
from tailcast.sources.tracing import Traced
from tailcast.weather.directions import DEGREES, is_direction
from tailcast.weather.space import Space
from tailcast.weather.times import duration_text, parse_duration
from tailcast.weather.units import GRAVITY, tidy
from tailcast.weather.variables import describe

_HEIGHT = "orog|orography|surface_altitude|HGT_surface|geopotential_height_surface"
_GEOPOTENTIAL = "geopotential_at_surface|surface_geopotential|z_surface|static_z"


class Fields(dict[str, Field]):
    """Fields by variable. Asking for one that could not be read raises the reason."""

    def __init__(self) -> None:
        super().__init__()
        self.refused: dict[str, str] = {}  # Why each variable that is not here was left out.
        self.stored: dict[str, Part] = {}  # The first part of each gridded variable.
        self.files: list[File] = []

    def __missing__(self, variable: str) -> Field:
        raise InputError(self.refused[variable]) if variable in self.refused else KeyError(variable)


def open_fields(thing: Any, role: Role = "forecast") -> Fields:
    """Describe each variable of a source, by canonical name. Values are read later."""
    source = as_source(thing)
    fields = survey(source, role)
    if not fields:
        raise InputError(next(iter(fields.refused.values())))
    notes = tuple(f"Left out: {reason}" for reason in dict.fromkeys(fields.refused.values()))
    held_in = None if fields.files else source.data
    for name, field in fields.items():
        fields[name] = replace(
            field, notes=field.notes + notes, unreadable_notes=notes, held_in=held_in
        )
    return fields


def survey(source: Source, role: Role) -> Fields:
    """As `open_fields`, but content to find only variables that cannot be read."""
    origin, fields = origin_of(source), Fields()
    fields.files, objects = inputs(source)
    require_format_overrides(source, fields.files, objects)
    tables = [file.path for file in fields.files if file.format == "table"]
    frames = [data for data in objects if not hasattr(data, "dims")]
    if not tables and not frames:
        _read_grids(fields, objects, source, role)
    elif len(tables) == len(fields.files) + len(objects) or (len(objects), fields.files) == (1, []):
        from tailcast.sources.tables import read_tables

        fields.update(read_tables(tables or frames[0], source, role, origin))
    else:
        table = next((f.origin for f in fields.files if f.format == "table"), "a DataFrame")
        raise InputError(
            f"{origin} mixes formats: {table} is not Zarr, NetCDF or GRIB. Name only files that "
            "belong together, with a pattern such as '*.nc'."
        )
    if fields and not fields.refused:  # An override may be meant for a refused variable.
        require_field_overrides(source, fields.values(), role)
    fields.update(apply_time_overrides(fields, source))
    if tidy(source.overrides.get("units")) != "1":
        fields.update({name: _assign_direction_units(field) for name, field in fields.items()})
    _derive_winds(fields, source)
    if not fields and not fields.refused:
        raise InputError(f"{origin} has no variable with a time axis. Add #time=NAME to name one.")
    return fields


def _assign_direction_units(field: Field) -> Field:
    """Read a direction whose file declares it dimensionless in degrees, like one without units."""
    if field.units != "1" or not is_direction(field.variable, None):
        return field
    note = (
        f"{field.variable} has units of 1, and is read as a direction in degrees. For an angle "
        "that is not circular, add #units=1."
    )
    return replace(field, units=DEGREES, notes=(*field.notes, note))


def _derive_winds(fields: Fields, source: Source) -> None:
    """Add wind speeds, rotate grid-relative winds, and drop components that only served for it."""
    unselected = {
        name
        for name, part in fields.stored.items()
        if source.selector and "variable" not in source.overrides and not is_selected(part, source)
    }
    unrotated = dict(fields)
    for name, (u, v) in find_component_pairs(fields).items():
        is_requested = any(matches_selector(pattern, name, name) for pattern in source.selector)
        try:
            if is_requested or not unselected & {u.variable, v.variable}:
                fields[name] = derive_wind_speed(name, u, v)
        except InputError as error:
            fields.refused[name] = str(error)
    for name, field in unrotated.items():
        frame = fields.stored[name].wind_frame if name in fields.stored else None
        try:
            if name in unselected:
                del fields[name]
            elif frame:
                fields[name] = rotate_to_earth(field, frame, unrotated)
        except InputError as error:
            del fields[name]
            fields.refused[name] = str(error)


def land_fraction(thing: Any) -> tuple[Space, np.ndarray] | None:
    """The share of each cell that is land, from 0 to 1, if a gridded source has a land-sea mask."""
    mask = _static(as_source(thing), LAND)
    return mask and (mask[0], mask[1] / (100 if np.nanmax(mask[1]) > 1.5 else 1))


def land_mask(thing: Any) -> tuple[Space, np.ndarray] | None:
    """Which points are at least half land, if a gridded source has a land-sea mask."""
    land = land_fraction(thing)
    return land and (land[0], land[1] >= 0.5)


def orography(thing: Any) -> tuple[Space, np.ndarray] | None:
    """The height of the ground in metres, if a gridded source has it."""
    ground = _static(as_source(thing), re.compile(f"{_HEIGHT}|{_GEOPOTENTIAL}"))
    gravity = GRAVITY if ground and re.fullmatch(_GEOPOTENTIAL, ground[2]) else 1
    return ground and (ground[0], ground[1] / gravity)


def _static(source: Source, names: re.Pattern) -> tuple[Space, np.ndarray, str] | None:
    files, objects = inputs(source)
    roots, pattern = _stores(files, objects, source), source.overrides.get("group")
    groups = (group for root in roots for _, group in select_groups(root, pattern))
    stores = (group for group in groups if isinstance(group, Store))
    found = next(filter(None, (read_static(s, source.overrides, names) for s in stores)), None)
    if found is None and (messages := [file for file in files if file.format == "GRIB"]):
        from tailcast.sources.gridded.grib import read_grib_static

        return read_grib_static(messages, source.overrides, names)
    return found


def require_outside_inputs(output: Path, sources: Iterable[Any]) -> None:
    """Raise InputError if a directory or pattern among `sources` would later include `output`."""
    for source in (as_source(item) for thing in sources for item in several(thing)):
        for name in several(source.data):
            if isinstance(name, str | os.PathLike) and would_include(os.fspath(name), output):
                raise InputError(
                    f"{output} would become part of the input {name}, and be read as data by the "
                    "next run. Write it elsewhere, or name the inputs with a narrower pattern."
                )


def inputs(source: Source) -> tuple[list[File], list[Any]]:
    """A source's files, and its objects in memory."""
    items = source.data if isinstance(source.data, list | tuple) else [source.data]
    names = [item for item in items if isinstance(item, str | os.PathLike)]
    return find_files(names), [item for item in items if not isinstance(item, str | os.PathLike)]


def _stores(files: list[File], objects: list[Any], source: Source) -> Iterator[Store]:
    for file in files:
        if file.format == "Zarr":
            from tailcast.sources.formats.zarr_store import open_zarr

            yield open_zarr(file, *map(source.overrides.get, ("absent_chunks", "absent_status")))
        elif file.format == "NetCDF":
            from tailcast.sources.formats.netcdf import open_netcdf

            yield open_netcdf(file, among=len(files))
    for data in objects:
        if hasattr(data, "dims"):
            from tailcast.sources.formats.memory import open_xarray

            yield open_xarray(data, origin_of(Source(data)))


def _read_grids(fields: Fields, objects: list[Any], source: Source, role: Role) -> None:
    origin, overrides = origin_of(source), source.overrides
    found = list(read_parts(_stores(fields.files, objects, source), overrides, role))
    if messages := [file for file in fields.files if file.format == "GRIB"]:
        from tailcast.sources.gridded.grib import read_grib

        found += read_grib(messages, overrides)
    groups = with_units(renamed(select(found, source, role), source), source)
    if "winds" in overrides and not any(map(depends_on_frame, groups)):
        raise InputError(f"{origin} has no wind component or direction. Remove 'winds='.")
    for variable, group in groups.items():
        try:
            parts, notes = one_name(group, origin)
            field = join(parts, origin, role, member_per_file=overrides.get("member") == "file")
            fields.stored[variable] = first = parts[0]
            is_amount = (
                len(groups) == 1
                or describe(variable).has_window
                or field.statistic == "sum"
                or (field.windows is not None and not field.statistic)
            )
            field = replace(field, notes=field.notes + notes, pressure_level=first.pressure_level)
            field = apply_missing_codes(
                field, first.missing_codes, overrides.get("missing"), groups
            )
            field = accumulate(field, first, overrides if is_amount else {})
            fields[variable] = _at_lead(field, overrides.get("lead", ""))
        except InputError as error:
            # Files that do not fit together stop everything. GRIB is judged variable by variable.
            if isinstance(error, JoinError) and not messages:
                raise
            fields.refused[variable] = str(error)


def _at_lead(field: Field, stated: str) -> Field:
    """Only the stated lead, if `stated` is a duration."""
    if field.leads is None or not stated[:1].isdigit():
        return field
    index = np.flatnonzero(field.leads == parse_duration(stated))
    if not index.size:
        raise InputError(
            f"{field.origin}: {field.variable} has no lead of {stated}. Its leads are "
            f"{', '.join(map(duration_text, field.leads[:12]))}."
        )
    return replace(
        field,
        leads=field.leads[index],
        windows=None if field.windows is None else field.windows[index],
        chunks=replace(field.chunks, leads=1),
        read=Traced(
            lambda times, leads, points: field.read(times, index[leads], points),
            lambda times, leads, points: field.trace(times, index[leads], points),
        ),
    )
