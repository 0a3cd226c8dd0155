"""Apply a `Layout`: decode each element's values and build a table with declared columns."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tailcast.sources.tables.datetimes.dates import build_utc_column
from tailcast.sources.tables.providers.layouts import Element, Layout, QualityFlag
from tailcast.sources.tables.table import ColumnDescriptor, Table, build_text_column
from tailcast.weather.times import parse_duration
from tailcast.weather.units import Conversion, is_convertible, split_scale, tidy
from tailcast.wording import listing

_KEY_COLUMNS = {
    "station": ("STATION", "Station_ID", "STN", "STATIONS_ID", "STAID", "SOUID"),
    "name": ("NAME", "Station_name"),
    "lat": ("LATITUDE",),
    "lon": ("LONGITUDE",),
    "elevation": ("ELEVATION",),
}
_ALIASES = _KEY_COLUMNS | {"valid_time": ("DATE", "MESS_DATUM", "YYYYMMDD", "time")}
_MIN_COUNT_FOR_ZERO = 20  # Precipitation values among which a dry period is certain.


@dataclass(frozen=True, eq=False)
class DecodedColumn:
    """One element's value in every row, in the element's units."""

    source_name: str
    element: Element
    values: np.ndarray  # NaN where missing or rejected.
    rejected_count: int


def convert_table(
    table: Table, layout: Layout, times: np.ndarray, ignored: Collection[str] | None = None
) -> Table:
    """Return `table` as `layout` defines it, where `times` are its rows' timestamps in UTC.

    A note lists the columns that are neither read nor `ignored`; None omits that note.
    """
    decoded = decode_columns(table, layout)
    converted = build_table(table, layout, times, decoded)
    if ignored is None:
        return converted
    used = {table.find(*names) for names in _KEY_COLUMNS.values()}
    used |= {column.source_name for column in decoded}
    unread = [n for n in table.columns if n not in {*used, *ignored} and not table.is_empty(n)]
    notes = (f"Left out its other columns: {listing(unread)}.",) if unread else ()
    return replace(converted, notes=(*converted.notes, *notes))


def decode_columns(table: Table, layout: Layout) -> list[DecodedColumn]:
    """Decode every element of `layout` that `table` has a column for."""
    decoded = [
        _decode_column(table, layout, column, element)
        for names, element in layout.elements.items()
        if (column := table.find(*names.split()))
    ]
    if not decoded:
        supported = listing((names.split()[0] for names in layout.elements), 12)
        raise table.request.build_error(
            f"it has none of the columns that are read from {layout.name.partition(',')[0]}: "
            f"{supported}. To read it as a plain table, unscaled, write "
            f"{table.request.format_override(provider='none')}"
        )
    return decoded


def _decode_column(table: Table, layout: Layout, column: str, element: Element) -> DecodedColumn:
    values = table.numbers(column)
    header_units = _get_header_units(table, layout, column, element)
    if header_units:
        scale, base_units = split_scale(header_units)
        element = replace(element, units=base_units, scale=scale)
    elif layout.is_integer and (is_fraction := values % 1 > 0).any():
        raise table.build_cell_error(
            column,
            is_fraction,
            "is not in whole tenths, as the provider stores it. If the values were converted, "
            f"write {table.request.format_override(provider='none')}",
        )
    if codes := (*layout.missing, *element.missing):
        values[np.equal.outer(codes, values).any(axis=0)] = np.nan
    if element.trace is not None:
        values[values == element.trace] = 0
    is_present = ~np.isnan(values)
    is_rejected = np.zeros(len(table), bool)
    for flag in layout.flags if is_present.any() else ():
        if element.statistic == "sum" or not flag.is_precipitation_only:
            is_rejected |= is_present & ~_is_accepted(table, flag, column)
    values[is_rejected] = np.nan
    return DecodedColumn(column, element, Conversion(element.scale)(values), int(is_rejected.sum()))


def _get_header_units(table: Table, layout: Layout, column: str, element: Element) -> str | None:
    """Return the units in the header of `column`, which replace the layout's units and scale."""
    units = tidy(table.units.get(column))
    if units and not is_convertible(units, element.units):
        raise table.request.build_error(
            f"'{units}' in the header of '{column}' does not convert to {element.units}, as "
            f"{layout.name.partition(',')[0]} needs. Remove it, or write "
            f"{table.request.format_override(provider='none')}"
        )
    return units


def _is_accepted(table: Table, flag: QualityFlag, column: str) -> np.ndarray:
    is_accepted, is_undecided = np.zeros(len(table), bool), np.ones(len(table), bool)
    for source, accepted in flag.accepted_by_source.items():
        rows = is_undecided & match_cells(table, flag.source_column.format(column), source)
        if rows.any():
            is_accepted |= rows & match_cells(table, flag.column.format(column), accepted)
            is_undecided &= ~rows
    return is_accepted


def add_constant_column(table: Table, name: str, text: str) -> Table:
    """Return `table` with a column that holds `text` in every row."""
    column = build_text_column([text], np.zeros(len(table), np.int8))
    return replace(table, columns={**table.columns, name: column}, cache={})


def match_cells(table: Table, name: str, pattern: str) -> np.ndarray:
    """Return whether each cell of column `name` matches `pattern`. An absent column is blank."""
    matches = re.compile(pattern).fullmatch
    if not (column := name and table.find(name)):
        return np.full(len(table), bool(matches("")))
    codes, labels = table.get_labels(column)
    is_match = np.array([bool(matches(label)) for label in labels])
    return (
        np.full(len(table), is_match[0])
        if is_match.all() or not is_match.any()
        else is_match[codes]
    )


def build_table(
    table: Table, layout: Layout, times: np.ndarray, decoded: Iterable[DecodedColumn]
) -> Table:
    """Return the key columns of `table` with the `decoded` columns, each at its valid time."""
    decoded = [c for c in decoded if c.rejected_count or not np.isnan(c.values).all()]
    # Elements whose valid times differ cannot share a row, so the rows repeat for each offset.
    offsets = list(dict.fromkeys(column.element.offset for column in decoded)) or ["0h"]
    valid_times = np.concatenate([times + parse_duration(offset) for offset in offsets])
    columns = {
        key: pa.chunked_array(table.columns[name].chunks * len(offsets))
        for key, names in _KEY_COLUMNS.items()
        if (name := table.find(*names))
    } | {"valid_time": build_utc_column(valid_times)}
    by_name = {_format_column_name(column.element): column for column in decoded}
    for name, column in by_name.items():
        blocks = [
            column.values if offset == column.element.offset else np.full(len(table), np.nan)
            for offset in offsets
        ]
        columns[name] = pa.chunked_array(blocks)
    notes = (f"Read as {layout.name}.", layout.note, *_describe_columns(by_name))
    return replace(
        table,
        columns=columns,
        lines=np.tile(table.lines, len(offsets)),
        files=tuple(
            (name, first_row + block * len(table))
            for block in range(len(offsets))
            for name, first_row in table.files
        ),
        units={name: column.element.units for name, column in by_name.items()},
        declared={name: _declare(name, column.element, layout) for name, column in by_name.items()},
        aliases={name: key for key in columns.keys() & _ALIASES for name in _ALIASES[key]}
        | {column.source_name: name for name, column in by_name.items()},
        reports=layout.has_reports,
        has_padding=len(offsets) > 1,
        rejected={name: column.rejected_count for name, column in by_name.items()},
        notes=(*filter(None, notes), *table.notes),
        cache={},
    )


def _format_column_name(element: Element) -> str:
    if element.window is None:
        return element.variable
    statistic = "" if element.statistic == "sum" else f"_{element.statistic}"
    return f"{element.variable}{statistic}_{element.window}"


def _declare(name: str, element: Element, layout: Layout) -> ColumnDescriptor:
    is_daily = element.statistic is not None and element.window is None
    return ColumnDescriptor(
        name,
        variable=element.variable,
        units=element.units,
        applied_scale=element.scale,
        window=element.window,
        statistic=element.statistic,
        day_boundary=layout.day_boundary if is_daily else None,
    )


def _describe_columns(by_name: Mapping[str, DecodedColumn]) -> Iterable[str]:
    for name, column in by_name.items():
        if column.element.offset != "0h":
            yield (
                f"The valid time of {column.source_name} is {column.element.offset} after its "
                "row's timestamp."
            )
        is_precipitation = column.element.variable == "total_precipitation"
        is_never_zero = is_precipitation and not (column.values == 0).any()
        if is_never_zero and (column.values > 0).sum() >= _MIN_COUNT_FOR_ZERO:
            yield f"{name} is never 0: dry periods are absent, so only wet ones are scored."
