"""A large array that is written time by time, and read back a few places at a time."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO

import numpy as np

from tailcast.errors import InputError
from tailcast.outputs import unwritable
from tailcast.wording import bytes_text


def spans(whole: slice, width: int) -> list[slice]:
    return [slice(at, min(at + width, whole.stop)) for at in range(whole.start, whole.stop, width)]


class Spill:
    """(row, place, ...) values in a file, tile after tile. Any thread may write or read.

    The file is in memory if it fits in `memory` bytes, and has no name unless it is to `resume`.
    It is not mapped, because mapped pages would count as the process's own memory.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: np.dtype, width: int, *, memory: int = 0
    ) -> None:
        self._shape, self._dtype, self._width = shape, dtype, width
        self.tiles = spans(slice(0, shape[1]), width)
        self._cell_bytes = dtype.itemsize * int(np.prod(shape[2:]))
        self._bytes = shape[0] * shape[1] * self._cell_bytes
        self.in_memory = self._bytes <= memory
        self.path: Path | None = None
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def resume(self, path: Path) -> int:
        """Use the file at `path`. Returns the rows that an earlier run marked as done."""
        self.path = path
        with self._opened() as file:
            file.seek(self._bytes)
            return int.from_bytes(file.read(8))

    def mark(self, rows: int) -> None:
        with self._opened() as file:
            os.fsync(file.fileno())
            file.seek(self._bytes)
            file.write(rows.to_bytes(8))

    def write(self, rows: np.ndarray, first: int, values: np.ndarray) -> None:
        """At those increasing rows, from the place `first` on."""
        stop, unbroken = first + values.shape[1], (np.diff(rows) == 1).all()
        for tile in self.tiles[first // self._width : (stop - 1) // self._width + 1]:
            low, high, width = max(first, tile.start), min(stop, tile.stop), tile.stop - tile.start
            part = np.ascontiguousarray(values[:, low - first : high - first], self._dtype)
            stretches = part[None] if unbroken and high - low == width else part
            with self._opened() as file:
                for row, stretch in zip(rows.tolist(), stretches, strict=False):
                    file.seek(self._offset(tile, row * width + low - tile.start))
                    file.write(stretch.data)

    def read(self, tile: slice) -> np.ndarray:
        """One of `tiles`, as a new array."""
        values = np.empty((self._shape[0], tile.stop - tile.start, *self._shape[2:]), self._dtype)
        with self._opened() as file:
            file.seek(self._offset(tile, 0))
            file.readinto(values.data)  # type: ignore[attr-defined]
        return values

    def close(self) -> None:
        with self._lock, suppress(OSError):  # A full disk, which has been reported.
            if self._file:
                self._file.close()

    def _offset(self, tile: slice, cell: int) -> int:
        return self._cell_bytes * (tile.start * self._shape[0] + int(cell))

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with self._lock:
                self._file = self._file or self._new_file()
                yield self._file
                self._file.flush()
        except OSError as error:
            if self.path:
                raise unwritable(self.path.parents[1], error) from None
            raise InputError(
                f"Cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}. "
                f"Set TMPDIR to a folder with {bytes_text(self._bytes, upwards=True)} free."
            ) from None

    def _new_file(self) -> IO[bytes]:
        if self.path:
            self.path.touch()
            return self.path.open("r+b")
        return BytesIO() if self.in_memory else tempfile.TemporaryFile()
