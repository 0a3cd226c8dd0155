"""Parse numbers in any common spelling: 1234.5, 1234,5, 1,234.5, 1 234,5 and −3."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MARKS = {"point": ".", "comma": ","}
BLANKS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "-", "--")
# Missing values only in a numeric column: "M" and "MM" are also units and column names.
MARKERS = ("M", "MM", "n/e", "n.a.", "N.A.", "---", "***", "****", "#DIV/0!", "#VALUE!", "#NV")
_BLANKS = {blank.lower() for blank in BLANKS} | {"<na>", "nat", "missing", ".", "–", "—", "?"}
_TO_ASCII = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})


def _compile_pattern(mark: str, groups: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups} ']\d{{3}})+)"
    return re.compile(rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


_PATTERNS = {".": _compile_pattern(".", ","), ",": _compile_pattern(",", ".")}
_ACCOUNTING = re.compile(r"\((.+)\)|(.+)-")
_HAS_MARK = re.compile(r"(?![-+]?0\d)[^.,]*[.,]")  # Zero-padded cells are codes: ISD's -0080,1.
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


class NotANumber(Exception):
    def __init__(self, index: int, *, ambiguous: bool = False) -> None:
        self.index, self.ambiguous = index, ambiguous


def is_blank(text: str) -> bool:
    """Return whether `text` is empty or a spelling of NA."""
    return text.lower() in _BLANKS


def find_blanks(texts: pa.StringArray) -> np.ndarray:
    """Return `is_blank` for each text."""
    return pc.is_in(pc.utf8_lower(texts), pa.array(_BLANKS)).to_numpy(zero_copy_only=False)


def cast_texts(texts: pa.StringArray, dtype: pa.DataType) -> np.ndarray:
    """Return Arrow's cast, with NaN or NaT for blanks. Raises ArrowInvalid if it cannot."""
    texts[:20].filter(~find_blanks(texts[:20])).cast(dtype)  # Failing on every one of many is slow.
    return pc.if_else(find_blanks(texts), None, texts).cast(dtype).to_numpy(zero_copy_only=False)


def is_number(text: str) -> bool:
    """Return whether `text` is a number with either decimal mark."""
    return bool(_find_valid_marks(_normalize_signs(text)))


def detect_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that most cells require, or None if no cell requires one."""
    cells = (_normalize_signs(cell) for cell in cells if _HAS_MARK.match(cell))
    decisive = [marks for cell in cells if len(marks := _find_valid_marks(cell)) == 1]
    return max(".,", key=decisive.count) if decisive else None


def parse_numbers(labels: pa.StringArray, decimal: str | None, *, is_declared: bool) -> np.ndarray:
    """Parse the distinct texts of one column. `decimal` is the mark of the whole table."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return cast_texts(labels, pa.float64())
    cells = {i: text for i, text in enumerate(labels.to_pylist()) if not is_blank(text)}
    texts = {i: _normalize_signs(text) for i, text in cells.items()}
    # Brackets also mark estimates, as they must where negatives have a sign.
    bracketed = [i for i, text in cells.items() if text.startswith("(")]
    if bracketed and any(text.startswith(("-", "−")) for text in cells.values()):
        raise NotANumber(bracketed[0])
    column_mark = None if is_declared else detect_decimal_mark(texts.values())
    mark = column_mark or decimal or "."
    # 1,234 is taken for thousands only if its own column shows that the comma groups digits.
    ambiguous_marks = set() if column_mark or is_declared else {".", ","} - {decimal}
    values = np.full(len(labels), np.nan)
    for index, text in texts.items():
        if not _PATTERNS[mark].fullmatch(text):
            raise NotANumber(index)
        if not ambiguous_marks.isdisjoint(text):
            raise NotANumber(index, ambiguous=True)
        values[index] = float(text.translate(_TO_PYTHON[mark]))
    return values


def _normalize_signs(text: str) -> str:
    """Return `text` with ASCII signs and spaces, and accountants' (1.5) or 1.5- as -1.5."""
    text = text.translate(_TO_ASCII)
    negative = _ACCOUNTING.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _find_valid_marks(text: str) -> str:
    return "".join(mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text))
