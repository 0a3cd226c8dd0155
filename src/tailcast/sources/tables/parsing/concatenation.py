"""Concatenate tables, matching their columns by name."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tailcast.sources.tables import headers
from tailcast.sources.tables.table import ColumnDescriptor, Request, Table, normalize_name
from tailcast.weather.units import tidy
from tailcast.wording import listing


def concatenate(tables: list[Table], request: Request) -> Table:
    """Return the rows of all `tables` as one table."""
    if len({table.reports for table in tables}) > 1:
        raise request.build_error(
            "it mixes station reports with other tables. Give one kind at a time."
        )
    if len({table.remarks for table in tables}) > 1:
        raise request.build_error(
            "its files declare different time zones, units, intervals or missing-value codes. "
            "Convert them to one."
        )
    names_by_table = [{_get_column_key(name): name for name in table.columns} for table in tables]
    names: dict[str, str] = {}
    for table, table_names in zip(tables, names_by_table, strict=True):
        if len(table_names) < len(table.columns):
            raise table.request.build_error("two of its columns differ only in case. Rename one.")
        names |= {key: name for key, name in table_names.items() if key not in names}
    columns, units, partial = {}, {}, []
    for key, name in names.items():
        present = [table_names.get(key) for table_names in names_by_table]
        columns[name] = _concatenate_column(tables, present)
        declared = {tidy(t.units.get(n)) for t, n in zip(tables, present, strict=True) if n} - {
            None
        }
        if len(declared) > 1:
            choices = listing(sorted(map(str, declared)))
            raise request.build_error(f"its files give '{name}' in {choices}. Convert them to one.")
        if declared:
            units[name] = str(declared.pop())
        if None in present and not tables[0].reports:
            partial.append(name)
    note_counts = Counter(note for table in tables for note in table.notes)
    notes = [
        f"In {count:,} of {len(tables):,} files: {note}"
        for note, count in note_counts.most_common(20)
    ]
    if partial:
        notes.append(f"Some files lack these columns, which are blank there: {listing(partial)}.")
    offsets = np.cumsum([0, *map(len, tables)]).tolist()
    return replace(
        tables[0],
        request=request,
        columns=columns,
        lines=np.concatenate([table.lines for table in tables]),
        units=units,
        files=tuple(zip((table.request.origin for table in tables), offsets, strict=False)),
        rejected=sum((Counter(table.rejected) for table in tables), Counter()),
        notes=tuple(notes),
        declared=_merge_declared(tables, request),
        aliases={alias: name for table in tables for alias, name in table.aliases.items()},
        cache={},
    )


def _merge_declared(tables: list[Table], request: Request) -> dict[str, ColumnDescriptor]:
    merged: dict[str, ColumnDescriptor] = {}
    for name, column in (item for table in tables for item in table.declared.items()):
        first = merged.setdefault(name, column)
        if (first.window, first.statistic) != (column.window, column.statistic):
            raise request.build_error(
                f"its files give '{name}' over different intervals. Give one kind at a time."
            )
        if first.day_boundary != column.day_boundary:
            merged[name] = replace(first, day_boundary="unstated")
    return merged


def _get_column_key(name: str) -> str:
    # Punctuation matters between digits: q0.5 is not q05.
    return normalize_name(name) if normalize_name(name).isalpha() else name.casefold()


def _concatenate_column(tables: list[Table], names: list[str | None]) -> pa.ChunkedArray:
    """Return one column of every table, as numbers or else as text where their types differ."""
    present = [(table, name) for table, name in zip(tables, names, strict=True) if name]
    dtypes = {table.columns[name].type for table, name in present}
    is_uniform = len(dtypes) == 1 and len({table.decimal for table in tables}) == 1
    is_numeric_column = not is_uniform and not headers.is_label_column(present[0][1])
    is_numeric_column = is_numeric_column and all(table.is_numeric(name) for table, name in present)
    dtype = dtypes.pop() if is_uniform else pa.float64() if is_numeric_column else pa.string()
    chunks = []
    for table, name in zip(tables, names, strict=True):
        if name is None:
            chunks.append(pa.nulls(len(table), dtype))
        elif is_uniform:
            chunks.extend(table.columns[name].chunks)
        else:
            chunks.append(
                pa.array(table.numbers(name) if is_numeric_column else table.get_texts(name), dtype)
            )
    return pa.chunked_array(chunks, dtype)
