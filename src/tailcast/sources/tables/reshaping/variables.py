"""Split the selected rows and columns into one group of cells per variable."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tailcast.sources.tables.headers import parse_header
from tailcast.sources.tables.schema.columns import separate_statistics
from tailcast.sources.tables.schema.selection import Schema, Selection
from tailcast.sources.tables.schema.stations import read_station_ids
from tailcast.sources.tables.table import ColumnDescriptor, Table, normalize_name
from tailcast.weather.times import duration_text, parse_duration
from tailcast.weather.variables import canonical_name, describe
from tailcast.wording import listing

_MAX_VARIABLES = 1000


@dataclass(frozen=True, eq=False)
class VariableCells:
    """The cells that make one field."""

    variable: str
    columns: list[ColumnDescriptor]
    rows: np.ndarray
    notes: list[str] = field(default_factory=list)


def split_by_variable(schema: Schema, selection: Selection) -> list[VariableCells]:
    """Return the cells of each variable, or of the one that `variable=` names."""
    table, keys = schema.table, schema.keys
    rows: np.ndarray = table.get_or_compute(
        "all rows", lambda: np.arange(len(table), dtype=np.int32)
    )
    if selection.models is not None:
        codes, labels = table.get_names(keys["model"])
        if "" in labels:
            is_blank = np.all(
                [np.isnan(table.numbers(d.column)) for d in selection.columns], axis=0
            )
            if (unnamed := ~is_blank & (labels == "")[codes]).any():
                raise table.build_cell_error(
                    keys["model"], unnamed, "is blank. Name that row's model."
                )
        rows = np.flatnonzero(np.isin(labels, selection.models)[codes])
    if "variable" in keys:
        groups = list(_split_rows(table, keys["variable"], selection.columns, rows))
    else:
        groups = list(_split_columns(table, selection.columns, rows))
    if "level" in keys and table.is_numeric(keys["level"]):
        groups = [own for group in groups for own in _split_levels(schema, group)]
    if (requested := table.request.overrides.get("variable")) is None:
        return groups
    if matches := [group for group in groups if group.variable == canonical_name(requested)]:
        return matches
    if len(groups) > 1:
        names = listing(group.variable for group in groups)
        raise table.request.build_error(f"variable={requested} is none of its variables: {names}.")
    return [replace(groups[0], variable=canonical_name(requested))]


def _split_columns(
    table: Table, columns: list[ColumnDescriptor], rows: np.ndarray
) -> Iterator[VariableCells]:
    # A control that names no variable joins the members that do.
    member_variables = {d.variable for d in columns if d.kind == "member"}
    default = member_variables.pop() if len(member_variables) == 1 else ""
    groups: dict[str, dict[str, list[ColumnDescriptor]]] = defaultdict(lambda: defaultdict(list))
    for descriptor in columns:
        window = duration_text(parse_duration(descriptor.window)) if descriptor.window else ""
        groups[descriptor.variable or default][window].append(descriptor)
    for variable, by_window in groups.items():
        # Of several windows, take the requested one, or else the one with the most values.
        windows, notes = listing(window or "not stated" for window in by_window), []
        chosen = next(iter(by_window.values()))
        if (requested := table.request.overrides.get("window")) and any(by_window):
            if not (
                chosen := by_window.get(
                    duration_text(parse_duration(requested)), by_window.get("", [])
                )
            ):
                raise table.request.build_error(
                    f"window={requested} is none of its windows: {windows}."
                )
        elif len(by_window) > 1:
            chosen = max(
                by_window.values(), key=lambda d: np.isfinite(table.numbers(d[0].column)).sum()
            )
            notes.append(f"Of its windows ({windows}), took {chosen[0].column}; window= chooses.")
        yield VariableCells(variable, chosen, rows, notes)


def _split_rows(
    table: Table, key: str, columns: list[ColumnDescriptor], rows: np.ndarray
) -> Iterator[VariableCells]:
    """Split by a column of variable names, each of which is parsed like a header."""
    codes, labels = table.get_labels(key)
    if (unnamed := (labels == "")[codes]).any() and labels.size > 1:
        raise table.build_cell_error(key, unnamed, "is blank. Name that row's variable.")
    if labels.size > _MAX_VARIABLES:
        raise table.request.build_error(
            f"'{key}' names over {_MAX_VARIABLES:,} variables, which is the limit."
        )
    headers = separate_statistics([parse_header(label) for label in labels])
    names = [
        h.variable if h.is_bare else h.model if h.window and not h.variable else h.column
        for h in headers
    ]
    groups = defaultdict(list)
    for index, (name, header) in enumerate(zip(names, headers, strict=True)):
        first = headers[names.index(name)]
        groups[
            name if (header.units, header.window) == (first.units, first.window) else header.column
        ].append(index)
    for variable, indices in groups.items():
        header = headers[indices[0]]
        qualifiers = {
            key: getattr(header, key) for key in ("window", "statistic", "unknown_tokens")
        }
        own = [replace(d, units=d.units or header.units, **qualifiers) for d in columns]
        yield VariableCells(variable, own, rows[np.isin(codes[rows], indices)])


def _split_levels(schema: Schema, group: VariableCells) -> Iterator[VariableCells]:
    """Split by a column of heights or pressure levels, unless the variable has its own."""
    table, column = schema.table, schema.keys["level"]
    name, levels = normalize_name(column), table.numbers(column)[group.rows]
    distinct, example = np.unique(levels), parse_header(f"{group.variable} 500hPa").variable
    is_overridden = "variable" in table.request.overrides and distinct.size == 1
    if (
        is_overridden
        or re.search(r"\d", group.variable)
        or not describe(example).aliases
        or np.isnan(levels).all()
    ):
        yield group
        return
    unit = parse_header(column, table.units.get(column, "")).units or (
        "m" if "height" in name else "hPa"
    )
    stations = (
        read_station_ids(table, schema.keys)[0][group.rows]
        if "station" in schema.keys
        else 0 * group.rows
    )
    is_elevation = name == "height" and pd.Series(levels).groupby(stations).nunique().max() == 1
    if is_elevation and "wind" not in example:
        yield group
        return
    is_ambiguous = name == "level" and column not in table.units and not 200 <= distinct[-1] <= 1050
    if (
        is_elevation
        or is_ambiguous
        or unit not in ("m", "ft", "hPa", "Pa")
        or np.isnan(distinct[-1])
    ):
        remedy = table.request.format_override(variable=f"{distinct[0]:g}m_{group.variable}")
        raise table.request.build_error(
            f"'{column}' may give the height or the level of {group.variable}. "
            "Rename it height_agl "
            f"or pressure_level and fill every cell, or name the variable, as in {remedy}"
        )
    for level in distinct:
        is_pascal = unit == "Pa" or (unit == "hPa" and distinct[-1] > 2000)
        suffix = f"{level / 100:g}hPa" if is_pascal else f"{level:g}{unit}"
        variable = (
            parse_header(f"{group.variable} {suffix}").variable or f"{group.variable}_{suffix}"
        )
        yield VariableCells(variable, group.columns, group.rows[levels == level], [*group.notes])
