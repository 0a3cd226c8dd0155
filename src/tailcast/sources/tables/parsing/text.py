"""Read a compressed file, a workbook or text in any encoding as the UTF-8 that Arrow parses."""

import csv
import io
import lzma
import zipfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from tailcast.errors import InputError
from tailcast.sources.storage.files import WORKBOOK_SUFFIXES
from tailcast.sources.tables.table import Request
from tailcast.wording import listing

MAX_BYTES = 4 * 2**30  # Of one decompressed file.
MAX_CELLS = 10**9  # Rows times columns, of all files together.
MAX_EXPANSION = 200  # Real tables decompress to between 3 and 30 times their size.
SMALL_BYTES = 2**27  # Any file may decompress to this size.

_CODECS_BY_MAGIC = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xfd7zXZ": "xz",
}
# A table has too little text to identify any other code page.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def get_max_bytes(path: Path) -> int:
    """Return the size to which `path` may decompress."""
    return min(MAX_BYTES, max(SMALL_BYTES, MAX_EXPANSION * path.stat().st_size))


def build_size_error(path: Path, request: Request) -> InputError:
    """Return the error for a file that exceeds `get_max_bytes`."""
    return request.build_error(
        f"it holds more than {get_max_bytes(path) / 2**20:,.0f} MiB. The limit is "
        f"{MAX_BYTES // 2**30} GiB a file, and {MAX_EXPANSION} times its packed size. Unpack it, "
        "or split it into several."
    )


def read_text(path: Path, request: Request) -> memoryview:
    """Return the content of `path` as UTF-8 delimited text."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path, request)
    if "sheet" in request.overrides:
        raise request.build_error("sheet= applies only to a workbook. Remove it.")
    data = _read_bytes(path, request)
    if encoding := request.overrides.get("encoding"):
        try:
            return memoryview(str(data, encoding).encode())
        except LookupError:
            remedy = "Join options with a comma." if "#" in encoding else "Try cp1252 or utf-16."
            raise request.build_error(f"'{encoding}' is not an encoding. {remedy}") from None
    if _is_utf8(data):  # Arrow then parses it without a copy.
        return data
    from charset_normalizer import from_bytes

    if (match := from_bytes(bytes(data), cp_isolation=_ENCODINGS).best()) is None:
        raise UnicodeError
    return memoryview(match.output())


def _is_utf8(data: memoryview) -> bool:
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return 0 not in data[:2]


def _read_bytes(path: Path, request: Request) -> memoryview:
    with path.open("rb") as file:
        magic = file.read(8)
    codec = next((c for prefix, c in _CODECS_BY_MAGIC.items() if magic.startswith(prefix)), None)
    if not codec:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise build_size_error(path, request)
        # Mapping saves a copy that takes a quarter of the parse time.
        return (
            np.memmap(path, np.uint8, "r").data
            if size > SMALL_BYTES
            else memoryview(path.read_bytes())
        )

    def open_stream() -> IO[bytes]:
        return lzma.open(path) if codec == "xz" else pa.input_stream(str(path), codec)

    # A large stream is measured before it is held, so that rejecting it takes little memory.
    size, max_bytes, blocks = 0, get_max_bytes(path), []
    with open_stream() as stream:
        while block := stream.read(2**20):
            if (size := size + len(block)) > max_bytes:
                raise build_size_error(path, request)
            if size <= SMALL_BYTES:
                blocks.append(block)
    if size <= SMALL_BYTES:
        return memoryview(b"".join(blocks))
    with open_stream() as stream:
        return memoryview(stream.read(size))


def _read_workbook(path: Path, request: Request) -> memoryview:
    """Return the sheet that `sheet=` names, or else the only non-empty one, as CSV."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > get_max_bytes(path):
                    raise build_size_error(path, request)
        with CalamineWorkbook.from_path(path) as workbook:
            name = request.get_choice(
                "sheet", {name.lower(): name for name in workbook.sheet_names}
            )
            names = [name] if name else workbook.sheet_names
            sheets = (workbook.get_sheet_by_name(n, load_merged_cells=False) for n in names)
            filled = [sheet for sheet in sheets if sheet.height]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise request.build_error(
            f"it cannot be opened as a workbook ({error}). Save its sheet as 'CSV UTF-8'."
        ) from None
    # A sheet with a single column of text holds remarks.
    filled = [
        sheet
        for sheet in filled
        if sheet.width > 1 or not all(isinstance(row[0], str) for row in sheet.to_python())
    ] or filled
    if len(filled) > 1:
        choices = listing(request.format_override(sheet=sheet.name) for sheet in filled)
        raise request.build_error(f"it has several sheets. Choose one of: {choices}")
    rows = filled[0].to_python(skip_empty_area=False) if filled else []
    csv.writer(output := io.StringIO()).writerows(map(_format_cell, row) for row in rows)
    return memoryview(output.getvalue().encode())


def _format_cell(value: object) -> str:
    if isinstance(value, datetime):  # Stored as a fraction of a day, so rounded to the second.
        return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds")
    text = " ".join(str(value).split())
    return text.removesuffix(".0") if isinstance(value, float) else text
