"""A loaded table: named columns, read as text or numbers, with their line numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailcast.errors import InputError
from tailcast.outputs import FORMULA
from tailcast.sources.field import DayBoundary, Statistic
from tailcast.sources.tables import numerals
from tailcast.weather.units import get_currency

T = TypeVar("T")

_NAN_UNLESS = np.array([np.nan, 0]).view(np.int64)  # Bits that make any number NaN, and none.
_NOT_FINITE = "is not a finite number. Correct or blank it."


def normalize_name(name: str) -> str:
    """Return `name` without case or punctuation, so that `Valid Time` equals `valid_time`."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Request:
    """The source as the user typed it, so that an error can quote a corrected one."""

    origin: str
    selector: tuple[str, ...] = ()
    overrides: Mapping[str, str] = field(default_factory=dict)

    def build_error(self, cause: str) -> InputError:
        """Return an InputError that names the source."""
        return InputError(f"{self.origin}: {cause}")

    def format_override(self, **overrides: str) -> str:
        """Return the source as the user would type it with `overrides` added."""
        overrides = {**self.overrides, **overrides}
        if self.origin.startswith("the DataFrame"):
            return f"tailcast.Source(table, {self.selector}, {overrides})"
        settings = (f"{key}={value}" for key, value in overrides.items())
        return f"{self.origin}#{','.join([*self.selector, *settings])}"

    def format_selector(self, selector: tuple[str, ...]) -> str:
        """Return the source as the user would type it with another `selector`."""
        return Request(self.origin, selector, self.overrides).format_override()

    def drop_override(self, key: str) -> "Request":
        """Return a copy without the override `key`."""
        return replace(self, overrides={k: v for k, v in self.overrides.items() if k != key})

    def get_choice(self, key: str, choices: Mapping[str, T]) -> T | None:
        """Return the entry of `choices` that the override `key` names; None if it is not set."""
        if key not in self.overrides:
            return None
        if (value := str(self.overrides[key]).lower()) not in choices:
            raise self.build_error(
                f"{key}={value} is not understood. Use one of: {', '.join(choices)}."
            )
        return choices[value]

    def get_codes(self, key: str) -> tuple[list[float], list[str]]:
        """Return the numbers and the texts in an override such as `missing=-99/M`."""
        codes = [
            code
            for code in self.overrides.get(key, "").split("/")
            if code.lower() not in ("", "none")
        ]
        numbers = [
            code for code in codes if re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?", code)
        ]
        return [*map(float, numbers)], [code for code in codes if code not in numbers]

    def get_missing_markers(self) -> list[str]:
        """Return the texts that stand for a missing number."""
        texts = self.get_codes("missing")[1]
        return [*numerals.MARKERS, *texts, "/".join(texts)]


@dataclass(frozen=True)
class ColumnDescriptor:
    """The metadata of one column, parsed from its header or declared by a provider."""

    column: str
    kind: Literal["single", "member", "quantile", "mean", "spread"] = "single"
    variable: str = ""  # Canonical, with its height or level; "" if the quantity is not known.
    model: str = ""  # The tokens that remain after all others are consumed.
    stem: str = ""  # The name in snake case, without units, height, level or window.
    observed: bool = False
    forecast: bool = False
    quantile_level: float = 0.0  # As written: a fraction or a percentage.
    member_pattern: str = ""  # The wildcard that selects all members of its ensemble.
    units: str | None = None  # As `units.tidy` spells them, with any scale: "0.1 degC".
    applied_scale: float = 1  # By which a provider's layout has multiplied the stored numbers.
    height: float | None = None  # Metres.
    pressure_level: float | None = None  # hPa.
    window: str | None = None  # A duration, such as "6h".
    statistic: Statistic | None = None
    day_boundary: DayBoundary | None = None
    unknown_tokens: tuple[str, ...] = ()  # Possible qualifiers that were not understood.
    # These three are meaningful only for a column of times.
    time_name: str = ""  # The normalized name, without the zone and the interval edge.
    zone: str | None = None  # As written; it may not be a valid zone.
    edge: Literal["start", "end"] | None = None

    @property
    def currency(self) -> str | None:
        return get_currency(self.units)

    @property
    def is_bare(self) -> bool:
        """Whether the header names a variable and no model, role or member."""
        has_role = self.model or self.observed or self.forecast
        return bool(self.variable) and not has_role and self.kind == "single"


@dataclass(frozen=True)
class RemarkMetadata:
    """What the text above the header and below the rows states about all columns."""

    zone: str | None = None  # As written; it may not be a valid zone.
    units: str | None = None
    missing: str = ""  # Missing-value codes, spelled like the override.
    edge: Literal["start", "end"] | None = None


@dataclass(frozen=True, eq=False)
class Table:
    request: Request
    columns: Mapping[str, pa.ChunkedArray]  # By header, less any units in brackets.
    lines: np.ndarray  # Each row's line in its file, or its row number from 1.
    units: Mapping[str, str] = field(default_factory=dict)  # As written.
    decimal: str | None = "."  # None where nothing shows which mark the table uses.
    line_word: str = "line"
    files: tuple[tuple[str, int], ...] = ()  # If there are several: each name and its first row.
    reports: bool = False  # Rows are station reports, made at any minute and perhaps repeated.
    remarks: RemarkMetadata = field(default_factory=RemarkMetadata)
    has_padding: bool = False  # Each column is blank in the rows that date another column.
    rejected: Mapping[str, int] = field(default_factory=dict)  # Values that a quality flag blanked.
    notes: tuple[str, ...] = ()
    declared: Mapping[str, ColumnDescriptor] = field(default_factory=dict)  # Replace the headers.
    aliases: Mapping[str, str] = field(default_factory=dict)  # Columns by a provider's own names.
    cache: dict[Hashable, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.lines.size

    def find(self, *names: str) -> str | None:
        """Return the column that has the first of `names`, whatever its case and punctuation."""
        known = self.get_or_compute(
            "headers",
            lambda: (
                {normalize_name(alias): c for alias, c in self.aliases.items()}
                | {normalize_name(c): c for c in reversed(list(self.columns))}
            ),
        )
        found = (
            name if name in self.columns else known.get(normalize_name(name)) for name in names
        )
        return next(filter(None, found), None)

    def get_labels(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return (codes, labels): each row's index into the distinct trimmed texts, and those."""
        codes, texts = self.get_arrow_labels(name)
        return codes, self.get_or_compute(
            ("labels", name), lambda: texts.to_numpy(zero_copy_only=False)
        )

    def get_arrow_labels(self, name: str) -> tuple[np.ndarray, pa.StringArray]:
        """Return `get_labels` with the texts left in Arrow, for columns that may have millions."""
        return self.get_or_compute(("distinct", name), lambda: self._encode_labels(name))

    def get_names(self, name: str, *, match_case: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return sanitized `get_labels`, merged across case and form unless `match_case`."""
        return self.get_or_compute(
            ("names", name, match_case),
            lambda: _merge_spellings(*self.get_labels(name), match_case),
        )

    def get_texts(self, name: str) -> np.ndarray:
        """Return a column as strings; "" where it is blank."""
        codes, labels = self.get_labels(name)
        return labels[codes]

    def numbers(self, name: str, out: np.ndarray | None = None) -> np.ndarray:
        """Return a column as float64, in `out` or a new array; NaN where it is blank or NA."""
        column, values = self.columns[name], np.empty(len(self)) if out is None else out
        if not _is_numeric_type(column.type):
            codes, distinct = self.get_numeric_labels(name)
            return distinct.take(codes, out=values, mode="clip")
        start = 0
        for chunk in column.cast(pa.float64(), safe=False).chunks:
            _copy_numbers(chunk, values[start : (start := start + len(chunk))])
        if (infinite := np.isinf(values)).any():
            raise self.build_cell_error(name, infinite, _NOT_FINITE)
        return values

    def get_numeric_labels(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return `get_labels` with the labels parsed as numbers."""
        codes, labels = self.get_arrow_labels(name)
        decimal = "." if _is_numeric_type(self.columns[name].type) else self.decimal
        for texts, replacement in (
            (self.request.get_missing_markers(), ""),
            (self.request.get_codes("trace")[1], "0"),
        ):
            labels = pc.if_else(pc.is_in(labels, pa.array(texts, pa.string())), replacement, labels)
        try:
            values = numerals.parse_numbers(
                labels, decimal, is_declared="decimal" in self.request.overrides
            )
        except numerals.NotANumber as error:
            raise self._build_number_error(name, codes == error.index, error.ambiguous) from None
        if (infinite := np.isinf(values)).any():
            raise self.build_cell_error(name, infinite[codes], _NOT_FINITE)
        return codes, values

    def is_numeric(self, name: str, *, at_all: bool = False) -> bool:
        """Return whether most cells of a column are numbers, or with `at_all` any is."""
        dtype = self.columns[name].type
        if _is_numeric_type(dtype) or pa.types.is_temporal(dtype) or pa.types.is_nested(dtype):
            return _is_numeric_type(dtype)
        codes, texts = self.get_arrow_labels(name)
        sample = Counter(texts.take(np.array(codes[:: max(1, len(self) // 500)])).to_pylist())
        markers = {*self.request.get_missing_markers(), *self.request.get_codes("trace")[1]}
        cells = [cell for cell in sample if not numerals.is_blank(cell)]
        if cells and markers.issuperset(cells):  # Such as a column of units that says M.
            return False
        if at_all and any(cell[0].isdigit() for cell in cells):
            return True
        votes = (
            sample[c] * (1 if numerals.is_number(c) else -1) for c in cells if c not in markers
        )
        return sum(votes) >= 0

    def is_empty(self, name: str) -> bool:
        """Return whether every cell of a column is blank."""
        column = self.columns[name]
        if _is_numeric_type(column.type) or pa.types.is_nested(column.type):
            return column.null_count == len(self)
        return bool(numerals.find_blanks(self.get_arrow_labels(name)[1]).all())

    def filter_rows(self, is_kept: np.ndarray) -> "Table":
        """Return the rows where `is_kept` is true."""
        rows, mask = np.flatnonzero(is_kept), pa.array(is_kept)
        columns = {name: column.filter(mask) for name, column in self.columns.items()}
        files = tuple((name, int(rows.searchsorted(first))) for name, first in self.files)
        return replace(self, columns=columns, lines=self.lines[rows], files=files, cache={})

    def where(self, row: int) -> str:
        """Return the location of a row, for messages: "line 12", or "line 12 of b.csv"."""
        file = [f" of {name}" for name, first in self.files if first <= row][-1:]
        return f"{self.line_word} {self.lines[row]}{''.join(file)}"

    def build_cell_error(self, name: str, invalid: np.ndarray, complaint: str) -> InputError:
        """Return an error that quotes column `name` in the first row where `invalid` is true."""
        row = int(np.argmax(invalid))
        value = self.columns[name].slice(row, 1).cast(pa.string())[0].as_py() or ""
        return self.request.build_error(
            f"{self.where(row)}: {value.strip()[:60]!r} in column '{name}' {complaint}"
        )

    def get_or_compute(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value cached under `key`; on a miss, store `compute()`."""
        if key not in self.cache:
            self.cache[key] = compute()
        return self.cache[key]

    def _build_number_error(self, name: str, invalid: np.ndarray, ambiguous: bool) -> InputError:
        format_override = self.request.format_override
        complaint = (
            f"could hold a decimal mark or a thousands mark. "
            f"Write {format_override(decimal='comma')} "
            f"or {format_override(decimal='point')}"
            if ambiguous
            else f"is not a number. Correct it, or if it marks a missing value write "
            f"{format_override(missing='TEXT')} (or trace=TEXT for a trace of rain)."
        )
        return self.build_cell_error(name, invalid, complaint)

    def _encode_labels(self, name: str) -> tuple[np.ndarray, pa.StringArray]:
        try:
            encoded = pc.dictionary_encode(self.columns[name]).unify_dictionaries()
            stored = encoded.chunk(0).dictionary.cast(pa.string())
        except pa.ArrowException:
            raise self.request.build_error(
                f"column '{name}' holds neither text nor numbers."
            ) from None
        texts = pc.utf8_trim_whitespace(stored).fill_null("")
        if pc.any(pc.starts_with(texts, "'")).as_py():  # Undo the escaping of our CSV writers.
            texts = pc.replace_substring_regex(texts, f"^'('*{FORMULA})", r"\1")
        parts = [chunk.indices for chunk in encoded.chunks]
        if encoded.null_count:
            parts = [part.cast(pa.int32()).fill_null(len(texts)) for part in parts]
            texts = pa.concat_arrays([texts, pa.array([""])])
        codes = np.concatenate(parts, dtype=np.intp)  # Indexing would convert any other type.
        used = np.zeros(len(texts), bool)
        used[codes] = True
        if used.all() and texts.equals(stored):
            return codes, texts
        # Trimming can make two labels one, and a filtered table keeps labels that no row uses.
        merged = pc.dictionary_encode(texts.filter(used))
        renumbered = merged.indices.to_numpy().astype(np.intp)[np.cumsum(used) - 1]
        return renumbered.take(codes), merged.dictionary


def build_text_column(labels: list[str], codes: np.ndarray) -> pa.ChunkedArray:
    """Return a column of text, from the labels and codes that `Table.get_labels` returns."""
    return pa.chunked_array([pa.array(labels, pa.string()).dictionary_encode().take(codes)])


def _copy_numbers(chunk: pa.DoubleArray, out: np.ndarray) -> None:
    """Copy `chunk` to `out`. Arrow's conversion branches on each null, which is slow."""
    if not chunk.null_count:
        out[:] = chunk
        return
    stored = np.frombuffer(chunk.buffers()[1], float, len(chunk), 8 * chunk.offset)
    is_valid = chunk.is_valid().to_numpy(zero_copy_only=False).view(np.uint8)
    np.bitwise_or(stored.view(np.int64), _NAN_UNLESS.take(is_valid), out=out.view(np.int64))


def _merge_spellings(
    codes: np.ndarray, labels: np.ndarray, match_case: bool
) -> tuple[np.ndarray, np.ndarray]:
    labels = np.array([sanitize_text(label) for label in labels], object)
    forms = [
        label if match_case else unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        for label in labels
    ]
    if len(set(forms)) == len(forms):
        return codes, labels
    most_frequent: dict[str, int] = {}
    for index in np.argsort(-np.bincount(codes), kind="stable"):
        most_frequent.setdefault(forms[index], int(index))
    indices, renumbered = np.unique([most_frequent[form] for form in forms], return_inverse=True)
    return renumbered[codes], labels[indices]


def sanitize_text(text: str) -> str:
    """Return one line without control characters, which a terminal would interpret."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _is_numeric_type(dtype: pa.DataType) -> bool:
    return pa.types.is_floating(dtype) or pa.types.is_integer(dtype) or pa.types.is_decimal(dtype)
