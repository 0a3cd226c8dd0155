"""Collect the units that a table declares for a column, in its header or elsewhere."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from tailcast.sources.tables.headers import KEYS
from tailcast.sources.tables.schema.keys import find_units_column
from tailcast.sources.tables.table import Table
from tailcast.weather.units import is_convertible, tidy
from tailcast.wording import listing


def list_declared_units(
    table: Table, column: str, header_units: str | None, target: str | None = None
) -> list[str]:
    """Return the distinct units in the header and in a units column, or else in the preamble.

    A shared units column and the preamble may describe other columns, so with a `target` they
    count only where they convert to it.
    """

    def is_applicable(units: str | None) -> bool:
        return bool(units and (not target or is_convertible(units, target)))

    declared = {header_units}
    if own_column := find_units_column(table, column):
        declared.update(list_cell_units(table, own_column))
    elif (shared := table.find(*KEYS["units"])) and not table.is_numeric(shared):
        declared.update(filter(is_applicable, list_cell_units(table, shared)))
    if not any(declared) and is_applicable(default := tidy(table.remarks.units)):
        declared.add(default)
    return sorted(filter(None, declared))


def read_declared_units(
    table: Table, column: str, header_units: str | None, target: str | None = None
) -> str | None:
    """Return the only units in `list_declared_units`, or None. Raise InputError for several."""
    declared = list_declared_units(table, column, header_units, target)
    return require_single_units(table, f"'{column}'", declared)


def list_cell_units(table: Table, column: str, rows: np.ndarray | None = None) -> list[str | None]:
    """Return the canonical spellings in a column of units, in `rows` or else in all rows."""
    codes, labels = table.get_labels(column)
    return [tidy(label) for label in (labels if rows is None else labels[pd.unique(codes[rows])])]


def require_single_units(table: Table, subject: str, declared: Iterable[str | None]) -> str | None:
    """Return the only units in `declared`, or None. For several, the error names `subject`."""
    if len(distinct := sorted(filter(None, set(declared)))) > 1:
        raise table.request.build_error(
            f"{subject} mixes units: {listing(distinct)}. Convert its values to one."
        )
    return distinct[0] if distinct else None
