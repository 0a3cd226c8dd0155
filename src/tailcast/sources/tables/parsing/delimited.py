"""Parse delimited text with Arrow, after rewriting any irregular rows."""

import csv
import io
from array import array
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from tailcast.sources.tables import numerals
from tailcast.sources.tables.parsing.layout import (
    MAX_LINE_BYTES,
    TEXT,
    WHITESPACE,
    TextLayout,
    detect_layout,
    find_footer,
    is_value,
    is_word,
    split_lines,
)
from tailcast.sources.tables.parsing.remarks import parse_remarks
from tailcast.sources.tables.table import Request, Table, sanitize_text
from tailcast.wording import counted

_MAX_JOINED_BYTES = 2**29


def parse_delimited(data: bytes | memoryview, request: Request, *, first_line: int = 1) -> Table:
    """Parse UTF-8 text that begins at `first_line` of its file."""
    layout = detect_layout(data, request)
    rest, first_line = memoryview(data)[len(layout.preamble) :], first_line + layout.skipped_lines
    footer = find_footer(rest, layout)
    body = pa.py_buffer(rest[: len(rest) - sum(map(len, footer))])
    if (parsed := _parse_regular(body, layout)) is not None:
        lines, remark_count = np.arange(first_line, first_line + len(parsed), dtype=np.uint32), 0
    else:
        body, lines, remark_count = _rewrite_rows(body, layout, first_line, request)
        typed = replace(layout, separator=",")
        untyped = replace(typed, types=dict.fromkeys(layout.types, TEXT))
        if not (parsed := _parse_regular(body, typed) or _parse_regular(body, untyped)):
            raise request.build_error("its rows cannot be parsed. Save it again as UTF-8 CSV.")
    table = _build_table(parsed, lines, layout, request, remark_count)
    table = replace(table, remarks=parse_remarks(layout, footer))
    if texts := [line for line in footer if line.strip(b" \t\r\n,;|\x1a")]:
        quoted = sanitize_text(texts[0].decode(errors="replace"))[:40]
        note = f"Left out a footer of {counted(len(texts), 'line')}, from '{quoted}'."
        return replace(table, notes=(*table.notes, note))
    return table


def parse_batch(files: Iterator[tuple[str, memoryview]], request: Request) -> Table | None:
    """Parse regular files with the same header at once; return None if any file differs.

    Detecting the layout of a small file takes far longer than parsing it.
    """
    first = next(files)
    layout = detect_layout(first[1], request)
    # Only a column of decimals would fail to parse if some file had another decimal mark.
    if pa.float64() not in layout.types.values():
        return None
    head, body, row_counts = layout.preamble, bytearray(), {}
    for name, data in chain([first], files):
        rows = bytes(data[len(head) :]).rstrip(b"\r\n")
        if len(body) + len(data) > _MAX_JOINED_BYTES or data[: len(head)] != head or not rows:
            return None
        if any(find_footer(memoryview(rows)[-500:], layout)):
            return None
        body += rows + b"\n"
        row_counts[name] = rows.count(b"\n") + 1
    parsed, counts = _parse_regular(pa.py_buffer(body), layout), list(row_counts.values())
    if parsed is None or len(parsed) != sum(counts):
        return None
    offsets = np.cumsum(counts) - counts
    lines = np.arange(len(parsed)) - np.repeat(offsets - layout.skipped_lines - 1, counts)
    file_offsets = tuple(zip(row_counts, offsets, strict=True))
    table = _build_table(parsed, lines, layout, request, 0, file_offsets)
    return replace(table, remarks=parse_remarks(layout, ()))


def _parse_regular(body: pa.Buffer, layout: TextLayout) -> pa.Table | None:
    """Return the rows if every line is one row with a cell of the right type for each column."""
    types = layout.types
    # Arrow fills every column for an empty line, so very many of those would take too much memory.
    if layout.separator in WHITESPACE or (count := _count_lines(body)) * len(types) > 8 * body.size:
        return None
    try:
        parsed = arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(column_names=list(types), block_size=4 * MAX_LINE_BYTES),
            arrow_csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=types,
                null_values=layout.null_values,
                decimal_point=layout.decimal or ".",
                check_utf8=False,  # `read_text` has validated it.
            ),
        )
    except pa.ArrowInvalid:
        return None
    # After an unclosed quote, Arrow drops the rest of its block or puts a line break in a cell.
    labels = [c.dictionary for text in parsed.columns if text.type == TEXT for c in text.chunks]
    breaks = pc.match_substring_regex(pa.chunked_array(labels, pa.string()), "[\r\n]")
    return None if len(parsed) != count or pc.any(breaks).as_py() else parsed


def _count_lines(body: pa.Buffer) -> int:
    """Count lines that end at LF, at a CR that no LF follows, or at the last byte."""
    codes, count = np.frombuffer(body, np.uint8), min(body.size, 1)
    for start in range(0, codes.size, 2**18):
        block = codes[start : start + 2**18 + 1]
        ends = block[:-1] == 10
        if (returns := block[:-1] == 13).any():
            ends |= returns & (block[1:] != 10)
        count += int(np.count_nonzero(ends))
    return count


def _rewrite_rows(
    body: pa.Buffer, layout: TextLayout, first_line: int, request: Request
) -> tuple[pa.Buffer, np.ndarray, int]:
    """Return the rows as regular CSV, their line numbers, and the count of remark lines."""
    width, remark_count, lines = len(layout.names), 0, array("q")
    headers = [row[:width] for row in layout.header_rows]
    writer = csv.writer(output := io.StringIO(), lineterminator="\n")
    reader = split_lines(io.TextIOWrapper(io.BytesIO(body), encoding="utf-8"), layout.separator)
    next_line = first_line
    for cells in reader:
        line, next_line = next_line, first_line + reader.line_num  # type: ignore[attr-defined]
        row = [cell.strip() for cell in cells]
        if next_line > line + 1:
            if any(
                "\n" in cell and cell.count(layout.separator[0]) >= len(row) - 1 for cell in cells
            ):
                raise request.build_error(f"line {line} opens a quote that it does not close.")
            row = [" ".join(cell.split()) for cell in row]
        if not any(row):
            continue
        is_remark = len(row) != width and is_word(row[0]) and not any(map(is_value, row))
        is_comment = row[0].startswith("#") and (len(row) != width or row[0].startswith("# "))
        if row[:width] in headers or is_remark or is_comment:
            remark_count += 1
        elif len(row) < width or any(row[width:]):
            raise request.build_error(
                f"line {line} has {counted(len(row), 'cell')}, but the header has {width}. "
                "Correct that line."
            )
        else:
            writer.writerow(row[:width])
            lines.append(line)
    if not lines:
        raise request.build_error("it has a header but no rows.")
    return pa.py_buffer(output.getvalue().encode()), np.array(lines), remark_count


def _build_table(
    parsed: pa.Table,
    lines: np.ndarray,
    layout: TextLayout,
    request: Request,
    remark_count: int,
    files: tuple[tuple[str, int], ...] = (),
) -> Table:
    """Return a Table without the rows that are blank or have only words in their first cell."""
    columns = dict(zip(layout.types, parsed.columns, strict=True))
    table = Table(request, columns, lines, layout.units, layout.decimal, files=files)
    first, *others = columns
    numeric = (columns[name] for name in others if columns[name].type != TEXT)
    is_empty = np.full(len(table), all(column.null_count for column in numeric))
    for name in sorted(others, key=lambda name: columns[name].type == TEXT):
        if not is_empty.any():
            break
        is_empty &= _find_blank_cells(table, name)
    if is_empty.any():
        is_remark = np.zeros(len(table), bool)
        if others[1:] and columns[first].type == TEXT:
            codes, labels = table.get_labels(first)
            is_remark = is_empty & np.array([is_word(label) for label in labels])[codes]
        is_empty &= is_remark | _find_blank_cells(table, first)
        remark_count += int(is_remark.sum())
    note = f"Left out {counted(remark_count, 'line')} of text among the rows."
    table = table.filter_rows(~is_empty) if is_empty.any() else table
    return replace(table, notes=(note,) if remark_count else ())


def _find_blank_cells(table: Table, name: str) -> np.ndarray:
    if table.columns[name].type != TEXT:
        return table.columns[name].is_null().to_numpy()
    codes, texts = table.get_arrow_labels(name)
    return numerals.find_blanks(texts)[codes]
