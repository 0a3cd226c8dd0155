"""Select the columns and rows that make up the requested forecast or truth."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from glob import escape

from tailcast.errors import InputError
from tailcast.sources.assembly.wind import get_speed_name
from tailcast.sources.source import Role
from tailcast.sources.tables.headers import FLAGS, OBSERVED, parse_header
from tailcast.sources.tables.schema.columns import describe_columns, find_members
from tailcast.sources.tables.schema.keys import KeyColumns, Keys, find_keys
from tailcast.sources.tables.schema.stations import has_case_sensitive_ids
from tailcast.sources.tables.table import ColumnDescriptor, Table, normalize_name
from tailcast.weather.variables import canonical_name
from tailcast.wording import listing

Selector = tuple[str, ...]

_OBSERVATION_NAMES = ("obs", "observed", "observation", "actual", "truth")
_DEFAULT_MODEL_NAMES = {"member": "ensemble", "quantile": "quantiles", "single": "forecast"}
_DEFAULT_MODEL_NAMES |= {"mean": "mean", "normal": "normal"}


@dataclass(frozen=True, eq=False)
class Schema:
    table: Table
    key_columns: KeyColumns
    columns: list[ColumnDescriptor]
    models: list[str]  # The values of the model column, if there is one.
    simulated: bool
    notes: tuple[str, ...]

    @property
    def keys(self) -> Keys:
        return self.key_columns.keys

    @property
    def observations(self) -> list[ColumnDescriptor]:
        if marked := [d for d in self.columns if d.observed]:
            return marked
        # `rain` beside `rain_forecast`, or beside members that name no variable.
        has_forecast = any(
            d.forecast or (d.kind != "single" and not d.variable) for d in self.columns
        )
        return [d for d in self.columns if d.is_bare and has_forecast]

    @property
    def observed_models(self) -> list[str]:
        return [model for model in self.models if normalize_name(model) in OBSERVED]


@dataclass(frozen=True, eq=False)
class Selection:
    columns: list[ColumnDescriptor]
    models: list[str] | None = None  # Only the rows of these; None means every row.
    notes: tuple[str, ...] = ()


def infer_schema(table: Table) -> Schema:
    """Return the keys of `table` and the descriptors of its value columns."""
    found = find_keys(table)
    simulation_flag = _find_simulation_flag(table)
    others = [c for c in table.columns if c not in found.reserved and c != simulation_flag]
    empty = {column for column in others if table.is_empty(column)}
    is_value = _classify_columns(table, [column for column in others if column not in empty])
    if not any(is_value.values()):
        raise table.request.build_error(
            f"none of its columns ({listing(table.columns)}) holds values to score."
        )
    columns = describe_columns(table, [column for column in is_value if is_value[column]])
    models = (
        list(filter(None, table.get_names(found.keys["model"])[1])) if "model" in found.keys else []
    )
    # An unnamed first column is a row number.
    unnamed = [c for c in list(table.columns)[1:] if c.startswith("unnamed ")]
    omitted = {
        "empty columns": sorted(empty),
        "columns that do not hold numbers": [c for c in is_value if not is_value[c]],
        "columns without a name": [c for c in unnamed if not table.is_empty(c)],
        "quality flags, whose codes are not known": [
            c for c in table.columns if normalize_name(c) in FLAGS
        ],
    }
    notes = [f"Left out {what}: {listing(names)}." for what, names in omitted.items() if names]
    for role in ("station", "model"):
        column = found.keys.get(role)
        if column and table.get_names(column)[1].size < table.get_labels(column)[1].size:
            is_split = role == "station" and has_case_sensitive_ids(table, found.keys)
            outcome = (
                "are separate stations: their rows conflict" if is_split else "were read as one"
            )
            notes.append(f"Spellings in '{column}' that differ only in case or form {outcome}.")
    return Schema(table, found, columns, models, bool(simulation_flag), tuple(notes))


def _classify_columns(table: Table, names: list[str]) -> dict[str, bool]:
    """Mark the value columns. A truth or member counts even if mostly text, to report its cells."""
    is_value = {
        column: table.is_numeric(column, at_all=normalize_name(column) in _OBSERVATION_NAMES)
        for column in names
    }
    members = find_members(table, names)
    patterns = {d.member_pattern for column, d in members.items() if is_value[column]}
    return is_value | {
        column: True for column, d in members.items() if d.member_pattern in patterns
    }


def _find_simulation_flag(table: Table) -> str | None:
    """Return the column that marks the data as simulated. A numeric `simulated` is a forecast."""
    for name, words in (("type", {"simulated"}), ("simulated", {"true", "yes"})):
        is_text = (column := table.find(name)) and not table.is_numeric(column)
        if column and is_text and words & set(map(str.lower, table.get_labels(column)[1])):
            return column
    return None


def list_forecasts(schema: Schema) -> dict[str, Selector]:
    """Return the selector of every forecast in the table, by model name."""
    groups = _group_forecasts(schema)
    models = [model for model in schema.models if model not in schema.observed_models]
    selectors = {name: _build_selector(group) for name, group in groups.items()}
    if not models:
        return selectors
    if len(groups) == 1:
        return {model: (escape(model),) for model in models}
    return {f"{m}_{name}": (escape(m), *own) for m in models for name, own in selectors.items()}


def _build_selector(group: list[ColumnDescriptor]) -> Selector:
    return tuple(dict.fromkeys(d.member_pattern or escape(d.column) for d in group))


def _group_forecasts(schema: Schema) -> dict[str, list[ColumnDescriptor]]:
    """Return the forecast columns by model; a model may have several members and variables."""
    columns = _get_forecast_columns(schema)
    spreads = {(d.model, d.variable): d for d in columns if d.kind == "spread"}
    groups: dict[tuple[str, str], list[ColumnDescriptor]] = defaultdict(list)
    for d in columns:
        spread = spreads.get((d.model, d.variable))
        # In a market, a `spread` is a difference of prices.
        is_sd = spread and d.forecast and "spread" not in spread.column.lower()
        is_normal = spread and (d.kind in ("mean", "spread") or (d.kind == "single" and is_sd))
        groups[d.model, "normal" if is_normal else d.kind].append(d)
    named: dict[str, list[ColumnDescriptor]] = {}
    for (model, kind), group in groups.items():
        if kind not in ("normal", "quantile") and _has_competing_columns(group):
            for d in group:
                named.setdefault(d.member_pattern.replace("*", "") or d.column, []).append(d)
        elif any(d.kind != "spread" for d in group):
            name = model or _DEFAULT_MODEL_NAMES[kind]
            named[f"{name}_{_DEFAULT_MODEL_NAMES[kind]}" if name in named else name] = group
    return named


def _get_forecast_columns(schema: Schema) -> list[ColumnDescriptor]:
    observed = {d.column for d in schema.observations}
    columns = [d for d in schema.columns if d.column not in observed]
    if not observed:
        return _treat_as_variables(columns) if any(d.is_bare for d in columns) else columns
    # Beside an observation and its forecasts, another variable is only context.
    forecast = {d.variable for d in columns if not d.is_bare}
    return [d for d in columns if not forecast or d.variable in forecast]


def _has_competing_columns(group: list[ColumnDescriptor]) -> bool:
    """Return whether two columns, or two ensembles, forecast the same variable and window."""
    return len({(d.variable, d.window) for d in group}) < len(
        {d.member_pattern or d.column for d in group}
    )


def _treat_as_variables(columns: list[ColumnDescriptor]) -> list[ColumnDescriptor]:
    """Make each unknown name a variable, as it is beside columns named after variables."""
    return [
        replace(d, variable=d.column, model="")
        if d.kind == "single" and not d.variable and not d.forecast
        else d
        for d in columns
    ]


def select_columns(schema: Schema, role: Role) -> Selection:
    """Return what the selector names, or else the default for `role`."""
    columns, models, notes = _match_selector(schema, role)
    if role == "truth":
        if not columns and models is None and not schema.observations:
            models = schema.observed_models or None
        return Selection(columns or _get_default_truth(schema, models), models, notes)
    if models is None and schema.models:
        models = [model for model in schema.models if model not in schema.observed_models]
        if len(models) != 1:
            raise _build_ambiguity_error(schema, "forecasts", list(list_forecasts(schema).values()))
    if columns:
        return Selection(columns, models, notes)
    columns, notes = _get_default_forecast(schema)
    return Selection(columns, models, notes)


def _match_selector(
    schema: Schema, role: Role
) -> tuple[list[ColumnDescriptor], list[str] | None, Selector]:
    """Return the columns and the models that the selector names, and notes."""
    columns: dict[str, ColumnDescriptor] = {}
    models: list[str] = []
    notes = []
    for pattern in schema.table.request.selector:
        found = _match_columns(schema, pattern, role)
        named = [m for m in schema.models if _matches_pattern(m, pattern)]
        exact = [model for model in named if escape(model) == pattern or model == pattern]
        if exact or (named and not found):
            models += exact or named
            continue
        if not found:
            raise _build_no_match_error(schema, pattern)
        # m* means m01 to m50, not also `mean` or `mos`.
        members = [d for d in found if d.member_pattern.casefold() == pattern.casefold()]
        others = [d.column for d in found if d.member_pattern.casefold() != pattern.casefold()]
        if members and others:
            notes.append(f"{pattern} took the numbered members, and not {listing(others)}.")
        columns |= {d.column: d for d in members or found}
    chosen = list(columns.values())
    if any(d.is_bare for d in chosen):
        chosen = _treat_as_variables(chosen)
    return chosen, list(dict.fromkeys(models)) or None, tuple(notes)


def _matches_pattern(name: str, pattern: str) -> bool:
    return fnmatchcase(name.casefold(), pattern.casefold())


def _match_columns(schema: Schema, pattern: str, role: Role) -> list[ColumnDescriptor]:
    table, columns = schema.table, schema.columns
    if exact := [d for d in columns if d.column == pattern]:
        return exact
    if not set(pattern) & set("*?["):
        column = table.find(pattern, pattern.partition("(")[0])
        if found := [d for d in columns if d.column == column]:
            return found
        if column and column not in schema.keys.values():  # Named outright, though unusual.
            return describe_columns(table, [column])
        requested = canonical_name(pattern)
        columns = [d for d in columns if d.variable == requested] or [
            d for d in columns if get_speed_name(d.variable) == requested
        ]
    else:
        columns = [d for d in columns if _matches_pattern(d.column, pattern)]
    observed = {d.column for d in schema.observations}
    return [d for d in columns if (d.column in observed) == (role == "truth")] or columns


def _get_default_truth(schema: Schema, models: list[str] | None) -> list[ColumnDescriptor]:
    columns = schema.observations
    if not columns and any(d.is_bare for d in schema.columns):
        columns = [d for d in _treat_as_variables(schema.columns) if d.is_bare]
        variables = {d.variable for d in columns} | {""}  # A logger's mean is its plain reading.
        columns += [
            d
            for d in schema.columns
            if d.kind == "mean" and not d.model and d.variable not in variables
        ]
    if not columns and models is None:
        _require_readable_observations(schema)
    columns = columns or schema.columns
    if len({(d.variable, d.window) for d in columns}) < len(columns):
        raise _build_ambiguity_error(
            schema, "columns that could be the truth", [(d.column,) for d in columns]
        )
    if not schema.observations and models is None and len(schema.models) > 1:
        raise _build_ambiguity_error(
            schema, "models that could be the truth", [(m,) for m in schema.models]
        )
    return columns


def _require_readable_observations(schema: Schema) -> None:
    """Raise InputError rather than take a forecast for the truth because its column is unusable."""
    for column in schema.table.columns.keys() - schema.key_columns.reserved:
        if parse_header(column).observed and any(d.forecast for d in schema.columns):
            raise schema.table.request.build_error(
                f"its observations in '{column}' are blank or are not plain numbers. Correct them."
            )


def _get_default_forecast(schema: Schema) -> tuple[list[ColumnDescriptor], tuple[str, ...]]:
    groups = list(_group_forecasts(schema).values())
    if not groups and _has_competing_columns(schema.observations):
        selectors: list[Selector] = [(d.column,) for d in schema.observations]
        raise _build_ambiguity_error(schema, "columns of observations and no forecast", selectors)
    if not groups:
        raise schema.table.request.build_error("it holds observations but no forecast.")
    candidates = [group for group in groups if group[0].kind == "member"] or groups
    if len(candidates) > 1:
        raise _build_ambiguity_error(schema, "forecasts", list(list_forecasts(schema).values()))
    chosen = candidates[0]
    others = [d.column for group in groups if group is not chosen for d in group]
    return chosen, (f"Took the members, and left out {listing(others)}.",) if others else ()


def _build_ambiguity_error(
    schema: Schema, description: str, selectors: list[Selector]
) -> InputError:
    request = schema.table.request
    choices = listing((request.format_selector(selector) for selector in selectors), 20)
    stems = {re.sub(r"\d+$", "*", selector[0]) for selector in selectors}
    if len(stems) == 1 and description == "forecasts":
        choices += f"; or {request.format_selector((*stems,))} if they are members of one ensemble"
    return request.build_error(f"it has several {description}. Choose one of: {choices}")


def _build_no_match_error(schema: Schema, pattern: str) -> InputError:
    names = dict.fromkeys([*schema.models, *(d.member_pattern or d.column for d in schema.columns)])
    return schema.table.request.build_error(
        f"'{pattern}' matches no column of values and no model. It has: {listing(names, 20)}."
    )
