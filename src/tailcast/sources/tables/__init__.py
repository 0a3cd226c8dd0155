"""Tables of forecasts and observations: delimited text, Parquet and pandas."""

from tailcast.sources.tables.datetimes.dates import parse_times
from tailcast.sources.tables.fields import (
    find_models,
    find_observations,
    read_tables,
    read_undated_fields,
)
from tailcast.sources.tables.headers import describe_column, parse_header
from tailcast.sources.tables.loading import load_table, open_table
from tailcast.sources.tables.schema.declared_units import list_declared_units, read_declared_units
from tailcast.sources.tables.schema.keys import find_keys
from tailcast.sources.tables.schema.missing import mask_missing_codes
from tailcast.sources.tables.schema.timing import read_row_times
from tailcast.sources.tables.table import ColumnDescriptor, Table

__all__ = [
    "ColumnDescriptor",
    "Table",
    "describe_column",
    "find_keys",
    "find_models",
    "find_observations",
    "list_declared_units",
    "load_table",
    "mask_missing_codes",
    "open_table",
    "parse_header",
    "parse_times",
    "read_declared_units",
    "read_row_times",
    "read_tables",
    "read_undated_fields",
]
