"""Columns of the desks' input tables: sites, power curves, prices and quotes."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.tables import (
    Table,
    describe_column,
    find_keys,
    mask_missing_codes,
    open_table,
    read_declared_units,
    read_row_times,
)
from tailcast.sources.tables.schema.timing import Timing
from tailcast.weather.units import conversion, get_currency, is_convertible, is_known, tidy
from tailcast.wording import listing

_WEATHER_OVERRIDES = {"shift", "statistic", "accumulation", "tolerance"}
# Each of these symbols denotes several currencies.
_CODES_BY_SYMBOL = {"$": ("USD", "AUD", "CAD", "NZD", "MXN"), "kr": ("DKK", "NOK", "SEK", "ISK")}


def open_input_table(source: Any) -> Table:
    """Open `source` as a table, and reject the overrides that apply only to weather."""
    table = open_table(source)
    if keys := table.request.overrides.keys() & _WEATHER_OVERRIDES:
        raise table.request.build_error(
            f"{min(keys)}= applies only to forecasts and truths. Remove it. For times that end "
            "their interval, name the column interval_end."
        )
    return table


def match_columns(table: Table, pattern: str) -> list[str]:
    """Return the columns whose names start with the words `pattern`, as `SpotPrice` with spot."""
    names = {c: re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])(?!W)", "_", c).lower() for c in table.columns}
    matches = re.compile(rf"(?!.*_(units?|uom)$)({pattern})(_?price)?(_|$)").match
    return [column for column, name in names.items() if matches(name)]


def find_column(table: Table, pattern: str, meaning: str) -> str | None:
    """Return the only column that `match_columns` finds, or None. `meaning` is for the error."""
    columns = match_columns(table, pattern)
    if len(columns) > 1:
        raise table.request.build_error(
            f"{listing(columns)} could each be the {meaning}. Keep one, or rename the others."
        )
    return columns[0] if columns else None


def read_quantity(
    table: Table, column: str, units: str, vocabulary: str, notes: list[str]
) -> np.ndarray:
    """Return `column` converted to `units`, which also apply if the table declares none.

    Args:
        table: Its override `units=` applies if it is convertible to `units`.
        column: A numeric column.
        units: The units of the result.
        vocabulary: A regular expression for the words of the header that cannot be units.
        notes: Receives a note if the values are converted.
    """
    descriptor = describe_column(table, column)
    override = tidy(table.request.overrides.get("units"))
    is_overridden = override and is_convertible(override, units)
    declared = (
        override if is_overridden else read_declared_units(table, column, descriptor.units, units)
    )
    unknown = [word for word in descriptor.stem.split("_") if not re.fullmatch(vocabulary, word)]
    if not declared and len(unknown) == 1 and is_known(unknown[0]):
        declared = tidy(unknown[0])  # Too short to be units without this context, as in hub_m.
    if (declared and not is_convertible(declared, units)) or (unknown and not declared):
        raise table.request.build_error(
            f"'{declared or unknown[0]}' in the header of '{column}' is not a unit that converts "
            f"to {units}. Correct the header, or write {table.request.format_override(units=units)}"
        )
    if declared not in (None, units):
        notes.append(f"Converted '{column}' of {table.request.origin} from {declared} to {units}.")
    return conversion(declared or units, units)(table.numbers(column))


def require_units_apply(table: Table, targets: Collection[str]) -> None:
    """Raise InputError if the override `units=` converts to none of the units `targets`."""
    override = table.request.overrides.get("units")
    if override and not any(is_convertible(override, target) for target in targets):
        raise table.request.build_error(
            f"units={override} applies to none of its columns. Correct or remove the override."
        )


def read_prices(table: Table, column: str, notes: list[str]) -> np.ndarray:
    """Return a column of prices; NaN where blank or a missing-value code such as -9999."""
    values = table.numbers(column)
    if "missing" in table.request.overrides or (np.abs(values) >= 999).any():  # 99 is a price.
        notes += mask_missing_codes(values[None], "", table.request)
    return values


def find_unused_columns(table: Table, used: Iterable[str | None]) -> list[str]:
    """Return the numeric columns that are neither keys nor in `used`."""
    excluded = {*used, *find_keys(table).reserved}
    candidates = (column for column in table.columns if column not in excluded)
    return [c for c in candidates if not table.is_empty(c) and table.is_numeric(c)]


def describe_unused_columns(table: Table, used: Iterable[str | None]) -> list[str]:
    """Return a note that lists `find_unused_columns`, if there are any."""
    unused = find_unused_columns(table, used)
    return [f"Columns of {table.request.origin} not used: {listing(unused, 20)}."] if unused else []


def list_cell_values(table: Table, *names: str) -> list[str]:
    """Return the distinct non-blank cells of the first column in `names`, if there is one."""
    column = table.find(*names)
    return [label for label in table.get_labels(column)[1] if label] if column else []


def resolve_currency(table: Table, labels: Iterable[str | None], requested: str | None) -> str:
    """Return the one currency among `labels` and the option `requested`; "" if there is none."""
    currencies = _merge_currencies(labels)
    if len(currencies) > 1:
        raise table.request.build_error(
            f"it mixes the currencies {listing(currencies)}. Convert its prices to one."
        )
    if len(_merge_currencies([*currencies, get_currency(requested)])) > 1:
        raise table.request.build_error(
            f"its prices are in {currencies[0]}, but the currency option is {requested}, and no "
            "exchange rate is applied. Remove the option, or convert the prices."
        )
    return requested or "".join(currencies)


def _merge_currencies(labels: Iterable[str | None]) -> list[str]:
    """Return the distinct currencies, without a symbol that one of the codes may stand for."""
    currencies = {get_currency(label) or label for label in labels if label}
    return sorted(c for c in currencies if currencies.isdisjoint(_CODES_BY_SYMBOL.get(c, ())))


def read_market_times(table: Table, zone: str | None) -> Timing:
    """Return each row's times in UTC. Times headed "local" are in the market's `zone`."""
    if zone in (None, "UTC") or "timezone" in table.request.overrides:
        return read_row_times(table)
    overrides = {**table.request.overrides, "timezone": str(zone)}
    zoned = replace(table, request=replace(table.request, overrides=overrides))
    try:
        timing = read_row_times(table)
    except InputError:
        return read_row_times(zoned)
    try:
        if np.array_equal(timing.valid, read_row_times(zoned).valid, equal_nan=True):
            return timing
    except InputError:
        pass
    format_override = table.request.format_override
    raise table.request.build_error(
        f"its times could be UTC or the market's. Write {format_override(timezone='UTC')} or "
        f"{format_override(timezone=str(zone))}"
    )
