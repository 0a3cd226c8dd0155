"""Finished work, kept in the output folder under names that say all that it depends on.

A record is written whole and then renamed into place. One that fails its checksum, as after a
power cut, counts as absent, so none needs to wait for the disk.
"""

import json
import math
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pyarrow as pa

from tailcast.errors import InputError
from tailcast.outputs import unwritable, work_folder
from tailcast.sources.tracing import digest
from tailcast.versions import get_version

Piece = dict[tuple[str, ...], np.ndarray]
Record = dict[str, Piece]

_FORMAT = b"tailcast work 1\n"
_PADDING = bytes(8)  # Each array starts at a multiple of eight bytes.
_OUR_FILES = re.compile(r"[0-9a-f]{64}(\.part|\.series)?")
# Packages that no sum depends on. They are listed, not the others, so that new code counts.
_BYSTANDERS = {"auditing", "calibration", "cli", "cyclones", "demo", "desks", "models", "report"}


class NotKept(Exception):
    """A read-only journal lacks what would take long to make."""


class Journal:
    """Without a folder, it keeps nothing. Any thread may use it."""

    def __init__(self, folder: Path | None = None, *, read_only: bool = False) -> None:
        self.folder, self.read_only = folder, read_only
        self.valuable = False  # It holds work that should outlast an error in the input.
        self._used: set[str] = set()

    def path(self, facts: Iterable[Any], suffix: str = "") -> Path:
        assert self.folder
        name = digest([code_version(), *facts]) + suffix
        self._used.add(name)
        return self.folder / name

    def load(self, path: Path) -> Record:
        try:
            return _decode(path.read_bytes())
        except OSError:
            return {}

    def save(self, path: Path, record: Record) -> None:
        draft = path.with_suffix(".part")
        try:
            with draft.open("wb") as file:
                file.writelines(_encode(record))
            draft.replace(path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise unwritable(path.parent.parent, error) from None

    def remembered(
        self, facts: Callable[[], Iterable[Any]], compute: Callable[[], Iterable[np.ndarray]]
    ) -> list[np.ndarray]:
        """What `compute` gives, which must depend on nothing but the `facts`."""
        path = self.path(facts()) if self.folder else None
        if path and (record := self.load(path)):
            return list(record[""].values())
        arrays = [np.asarray(array, order="C") for array in compute()]
        if path and not self.read_only:
            self.save(path, {"": {(str(n),): array for n, array in enumerate(arrays)}})
        return arrays

    def sweep(self) -> None:
        """Delete the records that this run had no use for."""
        for path in self.folder.iterdir() if self.folder else ():
            if _OUR_FILES.fullmatch(path.name) and path.name not in self._used:
                path.unlink()

    def discard(self) -> None:
        self._used.clear()
        self.sweep()


@contextmanager
def open_journal(output: Path | None) -> Iterator[Journal]:
    """Lock the folder. A first run that is refused before it has done much leaves no trace."""
    if output is None:
        yield Journal()
        return
    with work_folder(output.expanduser()) as folder:
        journal = Journal(folder)
        new = not any(_OUR_FILES.fullmatch(path.name) for path in folder.iterdir())
        try:
            yield journal
        except InputError:
            if new and not journal.valuable:
                with suppress(OSError):
                    journal.discard()
            raise
        journal.sweep()


@cache
def code_version() -> str:
    """Of the code itself, because a checkout changes without a new version number."""
    code, root = [], str(resources.files("tailcast"))
    for folder, inner, names in os.walk(root):
        skipped = {"__pycache__", *(_BYSTANDERS if folder == root else ())}
        inner[:] = sorted(set(inner) - skipped)
        code += [Path(folder, name).read_bytes() for name in sorted(names) if name.endswith(".py")]
    versions = get_version("tailcast"), np.__version__, numba.__version__
    return digest([versions, np.frombuffer(b"".join(code), np.uint8)])


def _encode(record: Record) -> list[Any]:
    """The format's name, a CRC-32 and a length; then in Zstandard a line of JSON and the arrays."""
    index = {
        key: [(name, array.dtype.str, array.shape) for name, array in piece.items()]
        for key, piece in record.items()
    }
    parts: list[Any] = [np.frombuffer(json.dumps(index).encode() + b"\n", np.uint8)]
    parts += [array.ravel() for piece in record.values() for array in piece.values()]
    plain = b"".join(item for part in parts for item in (part, _PADDING[: -part.nbytes % 8]))
    # At this level, floats that will not shrink cost almost no time.
    size = len(plain).to_bytes(8)
    body = pa.Codec("zstd", -1).compress(plain, memory_pool=pa.system_memory_pool())
    return [_FORMAT, zlib.crc32(body, zlib.crc32(size)).to_bytes(4), size, body]


def _decode(stored: bytes) -> Record:
    body = memoryview(stored)[len(_FORMAT) + 4 :]
    if not body or not stored.startswith(_FORMAT + zlib.crc32(body).to_bytes(4)):
        return {}
    plain = pa.decompress(body[8:], int.from_bytes(body[:8]), "zstd", asbytes=True)
    at, record = plain.index(b"\n") + 1, Record()
    for key, entries in json.loads(plain[:at]).items():
        piece = record[key] = {}
        for name, dtype, shape in entries:
            array = np.frombuffer(plain, dtype, math.prod(shape), at := at + -at % 8)
            piece[tuple(name)], at = array.reshape(shape), at + array.nbytes
    return record
