"""Build Fields from the selected rows and columns of a table."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from glob import escape
from pathlib import Path

import numpy as np
import pandas as pd

from tailcast.sources.assembly.amounts import accumulate
from tailcast.sources.assembly.parts import Part
from tailcast.sources.field import RANKED_COLUMN, Field, array_reader, even_levels
from tailcast.sources.source import Role, Source
from tailcast.sources.tables.datetimes.dates import are_midnights
from tailcast.sources.tables.headers import require_understood
from tailcast.sources.tables.loading import load_table
from tailcast.sources.tables.reshaping import cube
from tailcast.sources.tables.reshaping.layout import compute_layout, deduplicate_cells, take_rows
from tailcast.sources.tables.reshaping.members import MemberAxis, arrange_members
from tailcast.sources.tables.reshaping.variables import VariableCells, split_by_variable
from tailcast.sources.tables.schema.declared_units import list_cell_units, require_single_units
from tailcast.sources.tables.schema.keys import find_units_column
from tailcast.sources.tables.schema.missing import mask_missing_codes
from tailcast.sources.tables.schema.selection import (
    Schema,
    infer_schema,
    list_forecasts,
    select_columns,
)
from tailcast.sources.tables.schema.stations import (
    RowStations,
    build_unnamed_station,
    read_stations,
)
from tailcast.sources.tables.schema.timing import Timing, read_timing
from tailcast.sources.tables.table import Table
from tailcast.sources.time_support import apply_support_label, get_lead_count, parse_statistic
from tailcast.weather import units
from tailcast.weather.directions import DEGREES, is_direction
from tailcast.weather.times import HOUR, TIME, duration_text, parse_duration
from tailcast.weather.variables import canonical_name, describe
from tailcast.wording import counted, listing

type Inputs = Sequence[Path] | pd.DataFrame


def read_tables(inputs: Inputs, source: Source, role: Role, origin: str) -> dict[str, Field]:
    """Return the fields that `source` selects, by variable; "" if the table does not name it."""
    schema = _load_schema(inputs, source, origin)
    table, selection = schema.table, select_columns(schema, role)
    stations, timing = table.get_or_compute(
        ("rows", *sorted(source.overrides.items())), lambda: _locate_rows(schema)
    )
    notes = (*table.notes, *schema.notes, *timing.notes, *stations.notes, *selection.notes)
    groups = split_by_variable(schema, selection)
    is_alone = len(groups) == 1
    built = [_build_field(schema, group, stations, timing, role, is_alone) for group in groups]
    if not any(built):
        columns = listing(descriptor.column for descriptor in selection.columns)
        raise table.request.build_error(f"there are no values in {columns}: every cell is missing.")
    if empty := [group.variable for group, field in zip(groups, built, strict=True) if not field]:
        notes += (f"Left out {listing(empty)}: every value is missing.",)
    override = source.overrides.get("units")
    if override and not any(_takes_units(g.variable, override, is_alone) for g in groups):
        names = listing(group.variable for group in groups)
        raise table.request.build_error(
            f"units={override} fits none of {names}. Select the column that it is for."
        )
    fields = {}
    for group, field in zip(groups, built, strict=True):
        if field:
            own_notes = (note if is_alone else f"{group.variable}: {note}" for note in group.notes)
            fields[group.variable] = _accumulate_amount(
                replace(field, notes=(*notes, *own_notes)), group, source, is_alone
            )
    return fields


def find_models(inputs: Inputs, source: Source, origin: str) -> dict[str, tuple[str, ...]]:
    """Return the selector of every forecast in a table that also holds the observations."""
    schema = _load_schema(inputs, source, origin)
    request = schema.table.request
    if not (schema.observations or schema.observed_models):
        raise request.build_error(
            f"no column of observations was found among {listing(schema.table.columns)}. "
            f"Name the truth: --truth {request.format_selector(('COLUMN',))}, or another file."
        )
    if not (models := list_forecasts(schema)):
        raise request.build_error("it holds observations but no forecast.")
    return models


def find_observations(inputs: Inputs, source: Source, origin: str) -> dict[str, tuple[str, ...]]:
    """Return the selector of every column that is marked as observed."""
    observations = _load_schema(inputs, source, origin).observations
    return {d.column: (escape(d.column),) for d in observations}


def read_undated_fields(table: Table) -> dict[str, Field]:
    """Return each column as a series in row order; nothing if the table has times or stations."""
    schema, request = infer_schema(table), table.request
    if schema.key_columns.time_columns or schema.keys.keys() & {
        "station",
        "lat",
        "member",
        "model",
    }:
        return {}
    columns = select_columns(schema, "truth").columns if request.selector else schema.columns
    fields = {}
    for descriptor in columns:
        name = (
            ""
            if columns[1:]
            else canonical_name(request.overrides.get("variable", descriptor.variable))
        )
        group = VariableCells(name or descriptor.column, [descriptor], np.arange(len(table)))
        values, base_units = _read_values(
            schema, group, MemberAxis(group.columns, group.rows), True
        )
        fields[group.variable] = Field(
            variable=group.variable,
            origin=request.origin,
            units=base_units,
            times=np.arange(1, values.size + 1).astype(TIME),
            leads=None,
            members=1,
            space=build_unnamed_station(),
            dtype=values.dtype,
            read=array_reader(values.reshape(-1, 1, 1, 1)),
            simulated=schema.simulated,
            notes=(
                *table.notes,
                *schema.notes,
                *group.notes,
                "There are no times; rows are in order.",
            ),
        )
    return fields


def _load_schema(inputs: Inputs, source: Source, origin: str) -> Schema:
    return infer_schema(
        load_table(inputs, origin=origin, selector=source.selector, overrides=source.overrides)
    )


def _locate_rows(schema: Schema) -> tuple[RowStations, Timing]:
    observed = next((d.column for d in schema.observations if "variable" not in schema.keys), None)
    with ThreadPoolExecutor(1) as pool:
        stations = pool.submit(read_stations, schema.table, schema.keys)
        timing = read_timing(schema.table, schema.key_columns, observed)
    return stations.result(), timing


def _build_field(
    schema: Schema,
    group: VariableCells,
    stations: RowStations,
    timing: Timing,
    role: Role,
    is_alone: bool,
) -> Field | None:
    """Return the field of `group`, or None if all its values are missing."""
    table = schema.table
    members = arrange_members(schema, group.columns, group.rows, role, group.notes)
    values, base_units = _read_values(schema, group, members, is_alone)
    if not (is_filled := ~np.isnan(values).all(axis=0)).any():
        return None
    # Forecasts in columns side by side share one layout, unless it leaves rows out.
    is_wide = role == "forecast" and members.rows.size == len(table) and members.row_members == 1
    is_wide = is_wide and timing.lead is not None and not table.reports
    layout = table.cache.get(("layout", timing)) if is_wide else None
    if layout is None:
        layout = compute_layout(table, members, is_filled, stations, timing, role, group.notes)
    if layout is None:
        return None
    if is_wide and layout.cells.size == len(table):
        cube.check_size(layout.shape, len(table), len(values), table.request)
        table.cache["layout", timing] = layout
    cells, values = deduplicate_cells(table, layout, values, members.rows, timing, role)
    is_ranked = all(descriptor.column.startswith(RANKED_COLUMN) for descriptor in members.columns)
    field = Field(
        variable=group.variable,
        origin=table.request.origin,
        units=base_units,
        times=layout.times,
        leads=layout.leads,
        members=members.row_members * values.shape[1],
        space=layout.stations,
        dtype=values.dtype,
        read=cube.build_reader(cells, values, layout.shape),
        quantiles=even_levels(values.shape[1]) if is_ranked else members.quantiles,
        ranked=is_ranked,
        gaussian=members.gaussian,
        simulated=schema.simulated,
        has_date_labels=_has_date_labels(schema, timing),
    )
    return _set_time_support(field, schema, members, is_filled, timing)


def _has_date_labels(schema: Schema, timing: Timing) -> bool:
    columns = [name for own in schema.key_columns.time_columns.values() for name in own]
    is_date = len(columns) in (1, 3) and re.fullmatch("(?i)dat(e|um)|day|dy|dd|tag", columns[-1])
    return bool(is_date and "lead" not in schema.keys and are_midnights(timing.valid))


def _read_values(
    schema: Schema, group: VariableCells, members: MemberAxis, is_alone: bool
) -> tuple[np.ndarray, str | None]:
    """Return a new (column, row) array with NaN for missing values, and its unscaled units."""
    table, values = schema.table, np.empty((len(members.columns), members.rows.size))
    for descriptor, out in zip(members.columns, values, strict=True):
        require_understood(descriptor, table.request)
        if out.size == len(table):
            table.numbers(descriptor.column, out=out)
        else:
            out[:] = table.numbers(descriptor.column)[members.rows]
        if count := table.rejected.get(descriptor.column):
            group.notes.append(f"Left out {counted(count, 'value')} flagged as suspect or wrong.")
    if values.size and (not table.reports or "missing" in table.request.overrides):
        variables = {descriptor.variable for descriptor in schema.columns} - {""}
        variable = group.variable or (variables.pop() if len(variables) == 1 else "")
        if table.remarks.missing and table.request.overrides.get("missing") != "none":
            declared_codes = replace(table.request, overrides={"missing": table.remarks.missing})
            group.notes.extend(mask_missing_codes(values, variable, declared_codes))
        group.notes.extend(mask_missing_codes(values, variable, table.request))
    if members.gaussian and members.row_members == 1 and (is_negative := values[1] < 0).any():
        invalid = np.arange(len(table)) == members.rows[np.argmax(is_negative)]
        raise table.build_cell_error(members.columns[1].column, invalid, "is a negative spread.")
    if not (declared := _find_units(schema, group, members, is_alone)):
        return values, None
    scale, base_units = units.split_scale(declared)
    if declared != members.columns[0].units:  # The override describes the stored numbers.
        scale /= members.columns[0].applied_scale
    if scale < 0 and (members.gaussian or members.quantiles):
        raise table.request.build_error(
            f"units of {declared} would reverse its distribution. Negate the values instead."
        )
    if scale != 1:
        group.notes.append(f"Values in units of {declared} were converted to {base_units}.")
    return units.Conversion(scale)(values), base_units


def _takes_units(variable: str, override: str, is_alone: bool) -> bool:
    usual = describe(variable).units
    return is_alone or bool(usual and units.is_convertible(override, usual))


def _find_units(
    schema: Schema, group: VariableCells, members: MemberAxis, is_alone: bool
) -> str | None:
    """Return the units from the override, the headers, a column of units or the preamble."""
    table, names = schema.table, [descriptor.column for descriptor in members.columns]
    override, variable = table.request.overrides.get("units"), group.variable
    if override and _takes_units(variable, override, is_alone):
        return units.tidy(override)
    declared = {descriptor.units for descriptor in members.columns}
    if column := find_units_column(table, names[0]) or schema.keys.get("units"):
        declared.update(list_cell_units(table, column, members.rows))
    if known := require_single_units(table, listing(names, 3), declared):
        return known
    # An unnamed variable loses its header, so only its units can show that it is a direction.
    if not variable and is_direction(members.columns[0].stem, None):
        return DEGREES
    # A title may describe other columns. An amount may have the units of a rate.
    default, usual = table.remarks.units or "", describe(variable)
    is_unknown = is_alone and (not usual.units or usual.has_window)
    if not (units.is_known(default) and _takes_units(variable, default, is_unknown)):
        return None
    group.notes.append(f"Units of {default} were read from the text outside the table.")
    return units.tidy(default)


def _set_time_support(
    field: Field, schema: Schema, members: MemberAxis, is_filled: np.ndarray, timing: Timing
) -> Field:
    """Return `field` with the windows and statistic that its header and time columns declare."""
    header, request, variable = members.columns[0], schema.table.request, describe(field.variable)
    if column := schema.keys.get("support"):
        codes, labels = schema.table.get_labels(column)
        if label := " and ".join(labels[pd.unique(codes[members.rows])]):
            return apply_support_label(field, label)
    is_provided = header.column in schema.table.declared
    # In a forecast run, t2m_mean is an ensemble mean; in a plain series, a mean over time.
    is_series = field.leads is None and field.members == 1
    is_time_mean = is_series and header.variable and header.kind == "mean"
    is_temporal = is_provided or is_time_mean or header.window or timing.start is not None
    statistic = header.statistic if is_temporal else None
    if variable.has_window:
        statistic = "sum" if is_provided and statistic else None
    elif not (header.variable or statistic):
        statistic = parse_statistic("", header.model)
    field = replace(field, statistic=statistic, day_boundary=header.day_boundary)
    if header.window and not variable.has_window:  # `accumulate` checks that of an amount.
        field = replace(
            field, windows=np.full(get_lead_count(field), parse_duration(header.window))
        )
    has_statistic = variable.has_window or statistic or "statistic" in request.overrides
    may_be_instant = variable.aliases and not has_statistic
    if (
        timing.start is None
        or is_provided
        or (timing.edge == "end" and (header.window or may_be_instant))
    ):
        return field
    if may_be_instant and timing.edge == "start":
        point, mean = (request.format_override(statistic=name) for name in ("point", "mean"))
        raise request.build_error(
            f"its times start intervals, so '{header.column}' may be the reading at that time or "
            f"the mean from then on. Write {point} or {mean}"
        )
    rows = members.rows[is_filled]
    lengths = take_rows(timing.valid, rows) - take_rows(timing.start, rows)
    lead_indices = np.zeros(rows.size, int)
    if field.leads is not None and timing.lead is not None:
        lead_indices = field.leads.searchsorted(timing.lead[rows])
    windows = np.full(get_lead_count(field), lengths[0])
    windows[lead_indices] = lengths
    expected = parse_duration(header.window) if header.window else windows[lead_indices]
    if not (differs := lengths != expected).any():
        return replace(field, windows=windows)
    if lengths.min() >= 23 * HOUR and lengths.max() < 1.2 * lengths.min():
        return replace(field, windows=None)  # Local days or calendar months.
    raise request.build_error(
        f"{schema.table.where(rows[differs][0])} covers {duration_text(lengths[differs][0])}, "
        "unlike its header or other rows. Give one interval length per table."
    )


def _accumulate_amount(field: Field, group: VariableCells, source: Source, is_alone: bool) -> Field:
    """Apply `window=` and `accumulation=` to the variables that they can be meant for."""
    overrides, header = source.overrides, group.columns[0]
    is_amount = describe(field.variable).has_window
    # A variable that is not known is an amount if an override says so.
    is_declared = overrides.keys() & {"window", "accumulation"} and "statistic" not in overrides
    if not (is_amount or (is_alone and is_declared and not describe(field.variable).aliases)):
        return field
    if header.window and is_amount and "accumulation" not in overrides:
        overrides = {"window": header.window, **overrides}
    stored = Part(
        *(field.variable, header.column, field.origin, field.units, field.times),
        *(field.leads, None, field.space, field.dtype, field.read),  # type: ignore[arg-type]
    )
    return accumulate(field, stored, overrides)
