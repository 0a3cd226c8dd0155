"""Detect the layout of delimited text: separator, header rows, footer and column types."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import pyarrow as pa

from tailcast.sources.tables import numerals
from tailcast.sources.tables.headers import KEYS, LEAD_UNITS, is_label_column
from tailcast.sources.tables.table import Request, normalize_name, sanitize_text
from tailcast.weather.units import is_known

MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 2**20
TEXT = pa.dictionary(pa.int32(), pa.string())
# Whitespace separators. With the second, the space between a date and its time does not separate.
WHITESPACE = (" ", "  ")

_SEPARATORS = {
    "tab": ["\t"],
    "semicolon": [";"],
    "pipe": ["|"],
    "comma": [","],
    "space": WHITESPACE,
}
_SAMPLE_LINES, _SAMPLE_BYTES, _MAX_FOOTER_BYTES = 400, 2 * MAX_LINE_BYTES, 2**14
_BRACKETED = re.compile(r"(.+?)[\s_]*(?:\(([^()]*)\)|\[([^\[\]]*)\])", re.DOTALL)
_DATE_AND_TIME = re.compile(r'(?<!\S)(\d+[-/.]\d+[-/.]\d+ \d\d?:\d\d[^\s"]*)')
_NAME_AND_UNITS = re.compile(r'(?<!\S)([^\W\d][^\s"]* [(\[][^\d"][^()\[\]"]{0,30}[)\]])(?!\S)')
_SUMMARY = re.compile(
    r"(?i)(grand )?(totals?|sum+e?|mean|average|m(ax|in)(imum)?|gesamt|count|mittel(wert)?"
    r"|moyenne|promedio|\(?\d+ (rows?|records?))\b"
)
_UNIT_WORDS = {"utc", "degrees_north", "degrees_east", "yr", "mo", "dy", "mn", "hhmm", *LEAD_UNITS}
# Labels of header rows whose cells are numbers, and the text that each number adds to its name.
_LEVEL_FORMATS = {"height": "{}m", "level": "{}hPa", "quantile": "q{}"}
_LEVEL_FORMATS |= dict.fromkeys(KEYS["member"], "member{}")
_KEY_NAMES = {name for names in KEYS.values() for name in names}
_TIME_NAMES = {*KEYS["init"], *KEYS["valid"], *KEYS["time"]}
# Matches a cell that starts like a number or a date, as opposed to a word.
is_value = re.compile(r"[-+−.,(]*\d|[A-Za-z]{3,9}\.?,? (?:[A-Za-z]{3,9} )?\d.*\d{4}").match

Row = list[str]


@dataclass(frozen=True)
class TextLayout:
    separator: str
    header_rows: list[Row]  # As written, so that repetitions can be recognised.
    names: Row
    units_row: Row
    skipped_lines: int  # Before the first data row.
    sample: list[Row]
    # Set by `detect_layout`, once the separator is chosen.
    preamble: bytes = b""  # The skipped lines.
    types: dict[str, pa.DataType] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    decimal: str | None = None
    null_values: Sequence[str] = ()


def detect_layout(data: bytes | memoryview, request: Request) -> TextLayout:
    """Return the layout that the first lines of `data` have."""
    lines = bytes(data[:_SAMPLE_BYTES]).splitlines(keepends=True)
    if max(map(len, lines), default=0) > MAX_LINE_BYTES:
        raise request.build_error("a line is longer than the limit of 1 MiB. Is this a table?")
    lines = (lines[:-1] if len(data) > _SAMPLE_BYTES else lines)[:_SAMPLE_LINES]
    if not (layout := _choose_separator([line.decode("utf-8-sig") for line in lines], request)):
        raise request.build_error(
            "no header with rows of values under it was found. "
            "A table needs a line of column names, then its rows."
        )
    names, units = split_header_units(layout.names, layout.units_row, request)
    rows = layout.sample[:: max(1, len(layout.sample) // 40)]
    decimal = (
        request.get_choice("decimal", numerals.MARKS)
        or numerals.detect_decimal_mark(cell for row in rows for cell in row)
        or (None if layout.separator == ";" else ".")
    )
    # Decimals are parsed at once. The rest stays text, so that an id keeps its leading zeros.
    types = dict.fromkeys(names, TEXT)
    fraction = re.compile(rf"-?(?!0\d)\d*[{decimal}]\d+(?:[eE][-+]?\d+)?")
    columns = zip(*layout.sample, strict=True) if decimal not in (None, layout.separator) else ()
    for name, cells in zip(names, columns, strict=False):
        if any(map(fraction.fullmatch, cells)) and not is_label_column(name):
            types[name] = pa.float64()
    return replace(
        layout,
        preamble=b"".join(lines[: layout.skipped_lines]),
        types=types,
        units=units,
        decimal=decimal,
        null_values=(*numerals.BLANKS, *request.get_missing_markers()),
    )


def split_header_units(header: Row, units_row: Row, request: Request) -> tuple[Row, dict[str, str]]:
    """Return each column's name, and the units in its trailing brackets or in `units_row`."""
    if len(header) > MAX_COLUMNS:
        raise request.build_error(f"it has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
    cells = [sanitize_text(cell) or f"unnamed {index + 1}" for index, cell in enumerate(header)]
    matches = [_BRACKETED.fullmatch(cell) if len(cell) < 200 else None for cell in cells]
    counts = Counter(
        match[1] if match else cell for cell, match in zip(cells, matches, strict=True)
    )
    units: dict[str, str] = {}
    for cell, match, below in zip_longest(cells, matches, units_row[: len(cells)], fillvalue=""):
        name = match[1] if match and counts[match[1]] == 1 else cell
        if name in units:
            raise request.build_error(f"two columns are named '{name}'. Rename or remove one.")
        units[name] = (match and (match[2] or match[3] or "").strip()) or below.strip("#()[] ")
    return list(units), {name: text for name, text in units.items() if not numerals.is_blank(text)}


def split_lines(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Return a `csv.reader` over `lines`."""
    if separator in WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
        lines = (
            _NAME_AND_UNITS.sub(r'"\1"', line) if "(" in line or "[" in line else line
            for line in lines
        )
    if separator == WHITESPACE[1]:
        lines = (line if '"' in line else _DATE_AND_TIME.sub(r'"\1"', line) for line in lines)
    return csv.reader(lines, delimiter=separator[0], skipinitialspace=True)


def is_word(cell: str) -> bool:
    """Return whether `cell` is neither a value nor blank."""
    return not (is_value(cell) or numerals.is_blank(cell))


def find_footer(body: memoryview, layout: TextLayout) -> list[bytes]:
    """Return the trailing lines of `body` that are blank, text or summary rows."""
    lines = bytes(body[-_MAX_FOOTER_BYTES:]).splitlines(keepends=True)[1:]
    has_label_first = not (layout.sample and is_value(layout.sample[0][0]))
    start = len(lines)
    for index in reversed(range(len(lines))):
        row = split_line(lines[index].decode(errors="replace"), layout.separator)
        first, is_full = next(filter(None, row), ""), len(row) == len(layout.names)
        is_summary = _SUMMARY.match(first) and not (has_label_first and all(row))
        if first and not is_summary and (not is_word(first) or (has_label_first and is_full)):
            break
        # Any other row with values may be a faulty data row, unless a blank line sets it apart.
        may_be_data = (is_full or has_label_first) and (len(row) == 1 or any(map(is_value, row)))
        if not first or (start == index + 1 and (is_summary or not may_be_data)):
            start = index
    return lines[start:]


def split_line(line: str, separator: str) -> Row:
    """Return the trimmed cells of one line."""
    return [cell.strip() for cell in next(split_lines([line], separator), [])]


def _choose_separator(lines: list[str], request: Request) -> TextLayout | None:
    """Return the layout that puts the most rows under a header of as many columns."""
    declared = request.get_choice("separator", _SEPARATORS)
    present = [mark for mark in "\t;|," if any(mark in line for line in lines)]
    for separators in [declared] if declared else [present, WHITESPACE]:
        layouts = filter(None, (_find_header(lines, mark, min_width=2) for mark in separators))
        if best := max(layouts, key=lambda layout: len(layout.sample), default=None):
            return best
    return _find_header(lines, "\x1f", min_width=1)


def _find_header(lines: list[str], separator: str, *, min_width: int) -> TextLayout | None:
    # Line by line, so that a stray quote in a title cannot swallow the header.
    rows = [split_line(line, separator) for line in lines]
    filled = [row for row in rows if any(map(is_value, row)) and not row[0].startswith("# ")]
    widths = Counter(len(row) for row in reversed(filled))
    if not widths or (width := widths.most_common(1)[0][0]) < min_width:
        return None
    body = [row for row in filled if len(row) == width][-20:]
    numeric = [
        index
        for index, cells in enumerate(zip(*body, strict=True))
        if sum(bool(is_value(cell)) for cell in cells) >= max(1, sum(map(is_word, cells)))
    ]
    if (top := _find_name_row(rows, width, numeric)) is None:
        return None
    if rows[top][0] == "#" and separator in WHITESPACE and len(rows[top]) > width:
        del rows[top][0]
    start, stop = top, top + 1
    for index in (index for index in range(top + 1, len(rows)) if any(rows[index])):
        if not _continues_header(rows[index], rows[top], numeric):
            break
        stop = index + 1
    while start and _precedes_header(rows[start - 1], rows[start:stop]):
        start -= 1
    header_rows = [row for row in rows[start:stop] if any(row)]
    units_row = next(
        (row for row in header_rows if row is not rows[top] and _is_units_row(row)), []
    )
    names = _join_header_rows([row for row in header_rows if row is not units_row], 0 in numeric)
    names = names[: max(width, _count_used_cells(names))]
    row_numbers = [int(row[0]) - index for index, row in enumerate(body) if row[0].isdecimal()]
    if len(names) == width + 1 and len(body) > 1 and width - 1 not in numeric and separator != " ":
        names.pop()  # A caption in the header, after a text column that anchors the others.
    elif (
        len(names) == width - 1
        and separator != ","
        and row_numbers[1:]
        and len({*row_numbers}) == 1
    ):
        names.insert(0, "")  # R writes row numbers without a header cell.
    width = len(names)
    sample = [row[:width] for row in rows[stop:] if len(row) >= width and not any(row[width:])]
    return TextLayout(separator, header_rows, names, units_row, stop, sample)


def _find_name_row(rows: list[Row], width: int, numeric: list[int]) -> int | None:
    """Return the last row above the data with the most words in the `numeric` columns."""
    best, max_words = None, 0
    for index, row in enumerate(rows):
        has_unnamed_index = len(row) == width > 1 and not row[0] and all(row[1:])  # As in pandas.
        is_sparse = sum(map(bool, row)) < min(2, width) and not has_unnamed_index
        follows_names = best is not None and not any(map(is_value, rows[index - 1]))
        if is_sparse or (follows_names and _is_units_row(row)):
            continue
        cells = [row[column] for column in numeric if column < len(row)]
        word_count, used = sum(map(is_word, cells)), _count_used_cells(row)
        fits = width - 1 <= len(row) and (used <= width or len(row) == used > 2)
        if word_count >= max(max_words, 1) and fits and (len(row) >= width or width > 2):
            best, max_words = index, word_count
        elif has_unnamed_index and index == 0:
            best = index
        elif not word_count and any(cells) and len(row) == width and best is not None:
            break
    return best


def _continues_header(row: Row, names: Row, numeric: list[int]) -> bool:
    """Return whether `row`, below the `names`, holds units, levels or further names."""
    if _is_units_row(row):
        return True
    if len(row) != len(names) or row == names or len(row) < 2 or row[0].startswith("#"):
        return False
    if not any(map(is_value, row)):
        return (not any(row[1:]) and normalize_name(row[0]) in _TIME_NAMES) or all(
            map(is_word, row[2:] or [""])
        )
    is_level = normalize_name(row[0].partition("(")[0]) in _LEVEL_FORMATS
    return 0 in numeric and is_word(row[0]) and (is_level or _has_duplicates(names))


def _precedes_header(row: Row, header_rows: list[Row]) -> bool:
    """Return whether `row` holds units or an outer level of names, as opposed to a title."""
    names = header_rows[0]
    if len(row) != len(names) or not any(row[1:]) or row[0].startswith("#"):
        return False
    is_level = not row[0] or _has_duplicates(row) or not any(header_rows[-1][1:])
    is_level = is_level and all(row[1:]) and row != names
    return (
        is_level or _has_duplicates(names) or (len(row) > 2 and not row[0] and _is_units_row(row))
    )


def _join_header_rows(rows: list[Row], has_index: bool) -> Row:
    """Return one name per column from the levels in `rows`."""
    rows = [[row[0].lstrip("# "), *row[1:]] for row in rows]
    if len(rows) == 1:
        return rows[0]
    if _has_duplicates(rows[-1]):  # A merged cell has its text in its first column only.
        for index in range(2, len(rows[0])):
            rows[0][index] = rows[0][index] or rows[0][index - 1]
    for row in rows:
        template = _LEVEL_FORMATS.get(normalize_name(row[0].partition("(")[0]), "{}")
        template = "{}ft" if template == "{}m" and "ft" in row[0] else template
        cells = ("" if (cell, template) == ("0", "{}m") else cell for cell in row[1:])
        row[1:] = [template.format(cell) if numerals.is_number(cell) else cell for cell in cells]
    names = [
        cells[-1]
        if normalize_name(cells[-1]) in _KEY_NAMES
        else "_".join(filter(None, dict.fromkeys(cells)))
        for cells in zip(*rows, strict=False)
    ]
    if has_index:  # The first cells label the levels, except for one that names a time.
        times = (row[0] for row in rows if re.search("(?i)time|date|valid|init", row[0]))
        names[0] = next(times, "")
    return names


def _is_units_row(row: Row) -> bool:
    cells = [cell.lower().lstrip("#") or "#" for cell in row if not numerals.is_blank(cell)]
    count = sum(cell[0] in "([" or cell in _UNIT_WORDS or is_known(cell) for cell in cells)
    has_value = any(numerals.is_number(c) or (is_value(c) and not is_known(c)) for c in cells)
    return 2 * count >= len(cells) > 0 and not has_value


def _has_duplicates(row: Row) -> bool:
    return len({*row} - {""}) < sum(map(bool, row))


def _count_used_cells(row: Row) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)
