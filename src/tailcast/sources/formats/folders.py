"""The files of a Zarr store on disk, and where chunks lie in them."""

import io
import json
import math
import mmap
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numcodecs
import numpy as np

from tailcast.sources.scratch import Scratch
from tailcast.sources.tracing import UNKNOWN, file_stamp

_NO_CHUNK = 2**64 - 1  # In a shard's index.
_MAPPED_BYTES = 2**19  # Copying a file this large costs as much as decoding it.
_ADVISED_BYTES = 2**20  # Linux heeds no more at once than a disk takes in one request.
# Where it can, the system reads the whole file at once, and so without our holding the GIL.
_MAPPING: dict[str, Any] = (
    {"flags": mmap.MAP_SHARED | mmap.MAP_POPULATE, "prot": mmap.PROT_READ}
    if hasattr(mmap, "MAP_POPULATE")
    else {"access": mmap.ACCESS_READ}
)


@dataclass(frozen=True, eq=False)
class Shards:
    """How the files of a sharded array say where their chunks are."""

    chunks: tuple[int, ...]  # How many a file holds along each axis.
    index_first: bool
    checked: bool

    @property
    def index_span(self) -> tuple[int, int]:
        size = 16 * math.prod(self.chunks) + 4 * self.checked
        return 0 if self.index_first else -size, size

    def index(self, data: Any) -> np.ndarray:
        data = numcodecs.get_codec({"id": "crc32c"}).decode(data) if self.checked else data
        return np.frombuffer(data, "<u8").reshape(*self.chunks, 2).copy()


class Address(NamedTuple):
    """Where one chunk is stored."""

    key: str
    shards: Shards | None = None
    inner: tuple[int, ...] = ()  # Its position in its shard.

    def span(self, index: np.ndarray | None) -> tuple[int, int] | None:
        """Its start and size, by its shard's index."""
        if index is None or index[self.inner][0] == _NO_CHUNK:
            return None
        return tuple(index[self.inner].tolist())


class Folder:
    """A store on disk. `RemoteFolder` offers the same."""

    is_remote = False

    def __init__(self, location: Path) -> None:
        self.root, self._opened = str(location.resolve()), time.time_ns()

    def read(self, key: str, scratch: Scratch, start: int = 0, size: int | None = None) -> Any:
        """Bytes of one file, from its end if `start` is negative; None if there is no such file."""
        try:
            with io.FileIO(f"{self.root}/{key}") as file:
                length = size or os.fstat(file.fileno()).st_size
                if length >= _MAPPED_BYTES and not size:
                    return np.frombuffer(mmap.mmap(file.fileno(), 0, **_MAPPING), "u1")
                buffer = scratch.empty("file", [length], np.uint8)
                if start:
                    file.seek(start, os.SEEK_END if start < 0 else os.SEEK_SET)
                return buffer[: file.readinto(buffer.data)]
        except (FileNotFoundError, NotADirectoryError):
            return None

    def documents(self, keys: Iterable[str]) -> list[Any]:
        """What each JSON file holds; None if there is no such file."""
        found = (self.read(key, Scratch()) for key in keys)
        return [None if data is None else json.loads(data.tobytes()) for data in found]

    def children(self, group: str) -> list[str]:
        return sorted(path.name for path in Path(self.root, group).iterdir())

    def chunks(self, addresses: Sequence[Address], scratch: Scratch, size: int) -> Iterator[Any]:
        """The bytes of each, or None, valid until the next. `size` is a chunk's, once decoded."""
        for address, span in zip(addresses, self._spans(addresses), strict=True):
            yield span and self.read(address.key, scratch, *span)

    def prefetch(self, addresses: Sequence[Address], size: int) -> None:
        """Have the system read these into its cache. Whoever then decodes them reports failures."""
        with suppress(OSError, ValueError, RuntimeError):
            for address, span in zip(addresses, self._spans(addresses), strict=True):
                if span:
                    with io.FileIO(f"{self.root}/{address.key}") as file:
                        end = span[0] + (span[1] or os.fstat(file.fileno()).st_size)
                        for at in range(span[0], end, _ADVISED_BYTES):
                            advice = os.POSIX_FADV_WILLNEED
                            os.posix_fadvise(file.fileno(), at, _ADVISED_BYTES, advice)

    def _spans(self, addresses: Sequence[Address]) -> Iterator[tuple[int, int | None] | None]:
        indices: dict[str, np.ndarray | None] = {}
        for address in addresses:
            if (shards := address.shards) and address.key not in indices:
                data = self.read(address.key, Scratch(), *shards.index_span)
                indices[address.key] = None if data is None else shards.index(data)
            yield address.span(indices[address.key]) if shards else (0, None)

    def stamps(self, array: str, keys: Iterable[str]) -> list[Any]:
        """A file that changed since the opening may have been decoded, and kept, as it was."""
        stamps = map(self._stamp, keys)
        return [UNKNOWN if stamp and stamp[-1] > self._opened else stamp for stamp in stamps]

    def _stamp(self, key: str) -> tuple | None:
        try:
            return file_stamp(f"{self.root}/{key}")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def sizes(self, array: str, addresses: Sequence[Address]) -> list[int]:
        """The stored bytes of each chunk."""
        spans = zip(addresses, self._spans(addresses), strict=True)
        return [
            (span and (span[1] or (self._stamp(at.key) or (0, 0))[1])) or 0 for at, span in spans
        ]
