"""Load files or a DataFrame as one Table, parsing each file once."""

import csv
import lzma
import threading
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tailcast.errors import InputError
from tailcast.sources.selector import as_source, origin_of
from tailcast.sources.storage.files import find_files
from tailcast.sources.tables.parsing.columnar import is_parquet, read_frame, read_parquet
from tailcast.sources.tables.parsing.concatenation import concatenate
from tailcast.sources.tables.parsing.delimited import parse_batch
from tailcast.sources.tables.parsing.text import MAX_CELLS, read_text
from tailcast.sources.tables.providers import station_lists
from tailcast.sources.tables.providers.recognition import (
    convert_provider_table,
    find_text_parser,
    parse_text,
)
from tailcast.sources.tables.table import Request, Table
from tailcast.sources.tracing import file_stamp

_READ_ERRORS = (OSError, EOFError, lzma.LZMAError, csv.Error, pa.ArrowException)
_SMALL_FILE_BYTES = 2**22
_CACHE_TABLES, _CACHE_BYTES = 4, 2**30
_PARSING_OVERRIDES = (
    *("separator", "decimal", "encoding", "sheet", "missing"),
    *("block", "dayfirst", "date_format", "provider", "timezone"),
)
_cache: dict[Hashable, tuple[list[tuple], Table]] = {}
_cache_lock = threading.Lock()


def open_table(thing: Any) -> Table:
    """Open PATH#SELECTOR, a list of paths or a DataFrame as one table, whatever it holds."""
    source = as_source(thing)
    origin, data = origin_of(source), source.data
    if not isinstance(data, pd.DataFrame):
        names = list(data) if isinstance(data, list | tuple) else [data]
        files = find_files(names) if all(isinstance(n, str | PathLike) for n in names) else []
        if {file.format for file in files} != {"table"}:
            raise InputError(
                f"{origin} is not a table. Give CSV, Excel or Parquet, or a DataFrame."
            )
        data = [file.path for file in files]
    return load_table(data, origin=origin, selector=source.selector, overrides=source.overrides)


def load_table(
    inputs: Path | Sequence[Path] | pd.DataFrame,
    *,
    origin: str | None = None,
    selector: tuple[str, ...] = (),
    overrides: Mapping[str, str] | None = None,
) -> Table:
    r"""Load a file, several files one below the other, or a DataFrame.

    Args:
        inputs: Delimited text or Parquet files, or a DataFrame.
        origin: What messages call the table; by default its first path.
        selector: Kept only so that messages can show the user what to type.
        overrides: What would follow `#` in a path, such as `{"decimal": "comma"}`.

    Returns:
        Named columns that remember their lines. A file is parsed again only once it changes.

    Examples:
        >>> from pathlib import Path
        >>> from tailcast.sources.tables import load_table
        >>> _ = Path("prices.csv").write_text("Date;Spot (EUR/MWh)\n25.03.2024;61,5\n")
        >>> table = load_table(Path("prices.csv"))
        >>> table.numbers("Spot").tolist(), table.units
        ([61.5], {'Spot': 'EUR/MWh'})
    """
    if isinstance(inputs, pd.DataFrame):
        request = Request(origin or "table", selector, overrides or {})
        table = convert_provider_table(read_frame(inputs, request))
        _, list_paths = station_lists.split_station_lists([], request)
        return _apply_station_lists(table, list_paths) if list_paths else table
    paths = [Path(inputs)] if isinstance(inputs, str | Path) else [Path(path) for path in inputs]
    request = Request(origin or str(paths[0]), selector, overrides or {})
    paths, list_paths = station_lists.split_station_lists(paths, request)
    try:
        fingerprints = [file_stamp(path) for path in (*paths, *list_paths)]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check the path.") from None
    key = (Path.cwd(), *paths, *map(request.overrides.get, _PARSING_OVERRIDES))
    with _cache_lock:
        if key in _cache and _cache[key][0] != fingerprints:
            del _cache[key]  # Before parsing, so that both versions are never held.
        table = _cache.pop(key)[1] if key in _cache else _load_files(paths, list_paths, request)
        _cache[key] = fingerprints, table
        while len(_cache) > _CACHE_TABLES or (
            len(_cache) > 1 and _count_cached_bytes() > _CACHE_BYTES
        ):
            del _cache[next(iter(_cache))]
    return replace(table, request=request)


def _count_cached_bytes() -> int:
    return sum(
        column.get_total_buffer_size()
        for _, table in _cache.values()
        for column in table.columns.values()
    )


def _load_files(paths: list[Path], list_paths: list[Path], request: Request) -> Table:
    table = _load_several(paths, request) if paths[1:] else _load_file(paths[0], request)
    return _apply_station_lists(table, list_paths)


def _apply_station_lists(table: Table, list_paths: list[Path]) -> Table:
    if not station_lists.needs_positions(table):
        return table
    lists = [_load_file(path, Request(str(path))) for path in list_paths]
    return station_lists.add_positions(table, lists)


def _load_several(paths: list[Path], request: Request) -> Table:
    with suppress(
        InputError, UnicodeError, *_READ_ERRORS
    ):  # Reading one by one names the faulty file.
        texts = ((str(path), read_text(path, request)) for path in paths)
        if _is_batchable(paths[0], request) and (table := parse_batch(texts, request)):
            return convert_provider_table(table)
    tables, cell_count = [], 0
    for path in paths:
        tables.append(_load_file(path, replace(request, origin=str(path))))
        if (cell_count := cell_count + len(tables[-1]) * len(tables[-1].columns)) > MAX_CELLS:
            raise request.build_error(
                f"it holds over {MAX_CELLS:,} cells, the limit. Take fewer files."
            )
    return concatenate(tables, request)


def _is_batchable(path: Path, request: Request) -> bool:
    is_small_text = path.stat().st_size < _SMALL_FILE_BYTES and not is_parquet(path)
    return is_small_text and not find_text_parser(read_text(path, request), request)


def _load_file(path: Path, request: Request) -> Table:
    try:
        if is_parquet(path):
            table = convert_provider_table(read_parquet(path, request))
        else:
            table = parse_text(read_text(path, request), path, request)
    except UnicodeError:
        raise request.build_error(
            "it is not text in a recognised encoding. If it is a table, name its encoding, as in "
            f"{request.format_override(encoding='cp1251')}"
        ) from None
    except (csv.Error, pa.ArrowNotImplementedError) as error:
        raise request.build_error(f"it cannot be parsed as a table ({str(error)[:100]}).") from None
    except PermissionError as error:
        raise request.build_error(f"it cannot be read: {error.strerror}.") from None
    except _READ_ERRORS as error:
        raise request.build_error(
            f"it cannot be read ({str(error)[:100]}). It may be damaged or cut short: "
            "save or download it again."
        ) from None
    if not len(table):
        raise request.build_error("it has a header but no rows.")
    return table
