"""Headerless, ragged, comma-separated lines, as in ATCF decks and HURDAT2.

Arrow splits the lines. A field has few distinct texts, so only those are checked and converted.
"""

import codecs
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tailcast.errors import InputError

MAX_FILE_BYTES = 2**29  # Decompressed. A long storm's a-deck has 40 MB.
_CODEC_BY_MAGIC = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f": "zstd"}


class FieldSpec(NamedTuple):
    """How to read one field of a line."""

    position: int
    parse: Callable[[str], Any]  # Raises ValueError for an invalid text.
    expected: str  # Completes "'TEXT' is not ...".


class Lines(NamedTuple):
    """The data lines of a file."""

    path: Path
    texts: pa.Array  # Binary, without surrounding whitespace.
    numbers: np.ndarray  # From 1.

    def select(self, mask: np.ndarray) -> "Lines":
        """Return the lines for which `mask` is true."""
        return Lines(self.path, self.texts.filter(mask), self.numbers[mask])

    def contains(self, character: str) -> bool:
        """Return whether any line has `character`. Much faster than `match`."""
        return ord(character) in self.texts.buffers()[-1].to_pybytes()

    def match(self, pattern: str) -> np.ndarray:
        """Return whether each line contains the regular expression `pattern`."""
        return pc.match_substring_regex(self.texts, pattern).to_numpy(zero_copy_only=False)


def make_parser(pattern: str, convert: Callable[[str], Any] = str.upper) -> Callable[[str], Any]:
    """Return a function that converts a text matching `pattern`, else raises ValueError."""
    allowed = re.compile(pattern, re.ASCII | re.IGNORECASE)

    def parse(text: str) -> Any:
        if not allowed.fullmatch(text):
            raise ValueError(text)
        return convert(text)

    return parse


# Trackers write -99, 9999 and the like for a value that they could not find.
parse_amount = make_parser(
    r"(-?\d{1,4})?", lambda text: float(text) if text.isdigit() and text != "9999" else np.nan
)


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """Return up to `max_bytes` of a file's content, decompressed and without a BOM."""
    try:
        with path.open("rb") as raw_file:
            codec = _CODEC_BY_MAGIC.get(raw_file.read(3))
        with pa.input_stream(str(path), codec) as file:
            return file.read(max_bytes).removeprefix(codecs.BOM_UTF8)
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{path} cannot be read ({str(error)[:100]}). Check the path, or download it again."
        ) from None


def read_lines(path: Path) -> Lines:
    """Return the lines of `path` that are neither empty nor comments."""
    data = read_bytes(path, MAX_FILE_BYTES)
    if len(data) >= MAX_FILE_BYTES - len(codecs.BOM_UTF8):
        raise InputError(f"{path} holds over {MAX_FILE_BYTES >> 20} MiB, the limit. Split it.")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    texts = pc.split_pattern(pa.array([data]), b"\n").flatten()
    texts = pc.ascii_trim_whitespace(texts.view(pa.string()))
    has_data = pc.and_not(pc.not_equal(texts, ""), pc.starts_with(texts, "#"))
    if pc.any(pc.starts_with(texts, ",")).as_py():  # A spreadsheet saves an empty row as commas.
        has_data = pc.and_(has_data, pc.not_equal(pc.ascii_ltrim(texts, ", "), ""))
    numbers = np.flatnonzero(has_data.to_numpy(zero_copy_only=False)) + 1
    if not numbers.size:
        raise InputError(f"{path} holds no ATCF lines. Download it again.")
    return Lines(path, texts.filter(has_data).view(pa.binary()), numbers)


def parse_fields(
    lines: Lines, fields: Mapping[str, FieldSpec], *, min_field_count: int, line_kind: str
) -> dict[str, Any]:
    """Return a column for each of `fields`. A field past the end of a line is parsed as "".

    Raises:
        InputError: Naming the first line that is too short or has an invalid field.
    """
    last_position = max(field.position for field in fields.values())
    split = pc.split_pattern(lines.texts, b",", max_splits=last_position + 1)
    offsets = split.offsets.to_numpy()
    starts, counts = offsets[:-1], np.diff(offsets)
    errors = [
        (row, f"it has {counts[row]} of the {min_field_count} fields that {line_kind} needs")
        for row in np.flatnonzero(counts < min_field_count)[:1]
    ]
    columns: dict[str, Any] = {}
    for name, (position, parse, expected) in fields.items():
        cells = split.values.take(pa.array(starts + position, mask=counts <= position))
        encoded = cells.dictionary_encode(null_encoding="encode")
        codes, values = encoded.indices.to_numpy(), []
        for code, cell in enumerate(encoded.dictionary.to_pylist()):
            text = (cell or b"").decode(errors="replace").strip()
            try:
                values.append(parse(text))
            except ValueError:
                errors.append((np.argmax(codes == code), f"{text[:30]!r} is not {expected}"))
                break
        else:
            column = pd.Categorical(values) if isinstance(values[0], str) else np.array(values)
            columns[name] = column[codes]
    if errors:
        row, cause = min(errors, key=lambda error: error[0])
        raise InputError(
            f"{lines.path}: line {lines.numbers[row]}: {cause}. Correct or remove the line."
        )
    return columns


def parse_name(text: str) -> str:
    """Return a storm's name without control characters."""
    return "".join(filter(str.isprintable, text))
