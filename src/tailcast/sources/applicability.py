"""Refuse a selector override that cannot apply to its source. A redundant one is accepted."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from tailcast.errors import InputError
from tailcast.sources.field import Field
from tailcast.sources.selector import GRID_OVERRIDES, TABLE_OVERRIDES, origin_of
from tailcast.sources.source import Role, Source
from tailcast.sources.storage.files import File
from tailcast.weather.space import Stations
from tailcast.weather.variables import describe

_TEXT, _TYPED_TABLE, _XARRAY = "text table", "typed table", "xarray"
_GRIDDED = {"Zarr", "NetCDF", "GRIB", _XARRAY}
# By override: the formats that can use it, and their name in a message.
_FORMAT_RULES: dict[str, tuple[set[str], str]] = {
    **dict.fromkeys(TABLE_OVERRIDES, ({_TEXT, _TYPED_TABLE}, "tables")),
    **dict.fromkeys(GRID_OVERRIDES, (_GRIDDED, "Zarr, NetCDF, GRIB and xarray data")),
    **dict.fromkeys(("separator", "encoding", "sheet", "block"), ({_TEXT}, "text and workbooks")),
    **dict.fromkeys(("absent_chunks", "absent_status"), ({"Zarr"}, "Zarr stores")),
    "group": (_GRIDDED - {"GRIB"}, "Zarr, NetCDF and xarray data"),
    "area": ({"GRIB"}, "GRIB files"),
}


def _may_be_amount(field: Field) -> bool:
    variable = describe(field.variable)
    return variable.has_window or not variable.aliases


# By override: the condition that one field must meet, and what the source lacks if none does.
_FIELD_RULES: dict[str, tuple[Callable[[Field, Role], bool], str]] = {
    "accumulation": (
        lambda field, _: field.windows is not None and _may_be_amount(field),
        "amount such as rain. For an interval of another variable, use statistic= and window=",
    ),
    "lead_units": (lambda field, role: role == "truth" or field.leads is not None, "lead axis"),
    "station": (lambda field, _: isinstance(field.space, Stations), "station axis"),
    "tolerance": (lambda field, _: field.leads is None, "series without leads"),
}


def require_format_overrides(source: Source, files: Sequence[File], objects: Sequence[Any]) -> None:
    """Raise InputError if an override suits none of the formats of `files` and `objects`."""
    formats = {_XARRAY if hasattr(data, "dims") else _TYPED_TABLE for data in objects}
    formats |= set(map(_get_format, files))
    for key, value in source.overrides.items():
        accepted, description = _FORMAT_RULES.get(key, (formats, ""))
        # GRIB has no named coordinates, so these keys can only take a literal there.
        is_name = value != "file" if key == "member" else key == "lead" and not value[:1].isdigit()
        if is_name:
            accepted, description = formats - {"GRIB"}, "formats with named axes or columns"
        if not accepted & formats:
            raise InputError(
                f"{origin_of(source)}: '{key}' applies only to {description}. Leave it out."
            )


def _get_format(file: File) -> str:
    if file.format != "table":
        return file.format
    return _TYPED_TABLE if file.path.suffix.lower() in (".parquet", ".pq") else _TEXT


def require_field_overrides(source: Source, fields: Collection[Field], role: Role) -> None:
    """Raise InputError if an override applies to none of the `fields` that were read."""
    for key in source.overrides:
        condition, lacking = _FIELD_RULES.get(key, (None, ""))
        if condition and not any(condition(field, role) for field in fields):
            raise InputError(f"{origin_of(source)}: remove '{key}', as there is no {lacking}.")
