"""Read tables whose columns are typed: Parquet files and DataFrames."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tailcast.sources.tables import numerals
from tailcast.sources.tables.parsing import text
from tailcast.sources.tables.parsing.layout import split_header_units
from tailcast.sources.tables.table import Request, Table


def is_parquet(path: Path) -> bool:
    """Return whether `path` starts with the Parquet magic number."""
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def read_parquet(path: Path, request: Request) -> Table:
    """Read a Parquet file, after checking its size against the limits."""
    from pyarrow import parquet

    schema = parquet.read_schema(path)
    texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    with parquet.ParquetFile(path, read_dictionary=texts) as file:
        metadata, max_bytes = file.metadata, text.get_max_bytes(path)
        if (cells := metadata.num_rows * metadata.num_columns) > min(
            text.MAX_CELLS, max(text.SMALL_BYTES // 8, text.MAX_EXPANSION * path.stat().st_size)
        ):
            raise request.build_error(
                f"it holds {cells:,} cells. The limit is {text.MAX_CELLS:,}, and "
                f"{text.MAX_EXPANSION} for each byte of the file. Split it into several."
            )
        if (
            sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
            > max_bytes
        ):
            raise text.build_size_error(path, request)
        arrow = file.read()
    header = [name.replace("__index_level_", "unnamed ").rstrip("_") for name in arrow.column_names]
    return _build_table(header, arrow.columns, arrow.num_rows, request)


def read_frame(frame: pd.DataFrame, request: Request) -> Table:
    """Convert a DataFrame, with its named or non-integer index levels as columns."""
    if frame.empty:
        raise request.build_error("it has no rows.")
    index = frame.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    levels = [
        level
        for level in levels
        if level.name not in frame.columns and (level.name or level.dtype.kind not in "iu")
    ]
    series = [*levels, *(column for _, column in frame.items())]
    header = [
        "_".join(map(str, name)) if isinstance(name, tuple) else "" if name is None else str(name)
        for name in (column.name for column in series)
    ]
    columns = [_convert_to_arrow(column) for column in series]
    return _build_table(header, columns, len(frame), request)


def _convert_to_arrow(column: pd.Series | pd.Index) -> pa.ChunkedArray:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = pd.PeriodIndex(column).to_timestamp()
    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Objects of mixed types.
        values = pa.array(column.astype("string"), from_pandas=True)
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def _build_table(
    header: list[str], columns: list[pa.ChunkedArray], row_count: int, request: Request
) -> Table:
    names, units = split_header_units(header, [], request)
    decimal = request.get_choice("decimal", numerals.MARKS) or "."
    by_name = dict(zip(names, columns, strict=True))
    return Table(
        request,
        by_name,
        np.arange(1, row_count + 1, dtype=np.uint32),
        units,
        decimal,
        line_word="row",
    )
