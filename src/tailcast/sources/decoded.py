"""Decoded chunks that are wanted piece by piece, kept for all threads until they are used up.

Memory holds a fixed allowance, plus the chunks of one large read. Where chunkings clash so that
this is not enough, which shows when a chunk is decoded again, chunks wait in a temporary file.
"""

import math
import shutil
import tempfile
import threading
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

Index = tuple[int, ...]

KEPT_BYTES = 2**28
LARGEST_READ = 2**30  # The chunks of one read are held together up to this.
BATCH_BYTES = 2**24  # Decoded by one call, so that files are opened and requests made together.
_SPILLED_BYTES = 2**35
_OVERHEAD = 1024  # Bytes of bookkeeping for each chunk.

READS: ContextVar[int] = ContextVar("reads", default=1)


@contextmanager
def read_repeatedly(times: int) -> Iterator[None]:
    """Within this, each value that is read is expected to be read that many times in all."""
    token = READS.set(READS.get() * times)
    try:
        yield
    finally:
        READS.reset(token)


def peeking() -> AbstractContextManager[None]:
    """Within this, reads are samples, and do not use chunks up."""
    return read_repeatedly(0)


@contextmanager
def keeping(most: float) -> Iterator[None]:
    """Within this, no more bytes than that are kept in memory."""
    _MEMORY.caps.append(most)
    try:
        _MEMORY.trim()
        yield
    finally:
        _MEMORY.caps.remove(most)


def held_bytes() -> int:
    return _MEMORY.total


def allowance(chunks: int, chunk_bytes: int) -> int:
    """What a read may keep beyond `KEPT_BYTES`."""
    together = chunks * chunk_bytes
    room = together if together <= LARGEST_READ else chunk_bytes
    return room if room > KEPT_BYTES // 4 else 0


class _Spill:
    """A nameless file, which goes when its last chunk does or the process is killed."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.room = min(_SPILLED_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)
        self.free: dict[int, list[int]] = defaultdict(list)  # Offsets, by size.
        self.end = 0

    def write(self, chunk: "_Chunk", values: np.ndarray) -> Callable[[], np.ndarray] | None:
        """A function that maps the values, or None if there is no room."""
        free, shape, dtype = self.free[values.nbytes], values.shape, values.dtype
        if not free and self.end + values.nbytes > self.room:
            return None
        offset = free.pop() if free else self.end
        self.end = max(self.end, offset + values.nbytes)
        self.file.seek(offset)
        try:
            written_bytes = self.file.write(values.reshape(-1).view(np.uint8).data)
        except OSError:  # A quota or a size limit. The chunk is decoded again instead.
            written_bytes = 0
        if written_bytes < values.nbytes:
            self.room = 0
            return None
        weakref.finalize(chunk, free.append, offset)

        def mapped() -> np.ndarray:
            with _SPILLING:  # It moves the file's position.
                return np.memmap(self.file, dtype, "r", offset, shape)

        return mapped


@dataclass(eq=False)
class _Chunk:
    left: int  # How many values have yet to be read.
    in_parts: bool
    again: bool  # It has been decoded before.
    # In memory, or a function that maps it from the spill.
    values: Future[np.ndarray | Callable[[], np.ndarray]] = field(default_factory=Future)


class Kept:
    """The kept chunks of one array, which go when it does."""

    def __init__(self) -> None:
        self.chunks: dict[Index, _Chunk] = {}
        self.dropped: set[Index] = set()  # Before they were used up.

    def __reduce__(self) -> tuple:
        return Kept, ()

    def get(
        self,
        wanted: Mapping[Index, tuple[int, int]],
        chunk_bytes: int,
        decode: Callable[[list[Index]], list[np.ndarray]],
        use: Callable[[Index, np.ndarray], None],
    ) -> None:
        """Call `use` with each chunk. `wanted` says how many values are needed, and of how many."""
        indices, step = list(wanted), max(1, BATCH_BYTES // (chunk_bytes + _OVERHEAD))
        room, later = allowance(len(wanted), chunk_bytes), deque[tuple[Index, _Chunk]]()
        for first in range(0, len(indices), step):
            batch = {index: wanted[index] for index in indices[first : first + step]}
            chunks, mine = _MEMORY.claim(self, batch, chunk_bytes, room)
            self._decode({index: chunks[index] for index in mine}, decode)
            for index, chunk in chunks.items():
                if chunk.values.done():
                    self._use(index, chunk, use)
                else:  # Another thread is decoding it, so this one goes on to the next.
                    later.append((index, chunk))
            while len(later) > max(1, min(KEPT_BYTES, *_MEMORY.caps) // 2 // chunk_bytes):
                self._use(*later.popleft(), use)
            chunks.clear()
        for index, chunk in later:
            self._use(index, chunk, use)

    def _decode(self, chunks: dict[Index, _Chunk], decode: Callable) -> None:
        futures = [chunk.values for chunk in chunks.values()]
        try:
            for future, values in zip(futures, decode(list(chunks)) if chunks else (), strict=True):
                future.set_result(values)
        except BaseException as error:
            for index, chunk in chunks.items():
                _MEMORY.forget(self, index)
                chunk.values.set_exception(error)
            raise

    def _use(self, index: Index, chunk: _Chunk, use: Callable[[Index, np.ndarray], None]) -> None:
        values = chunk.values.result()
        use(index, values() if callable(values) else values)


class _Memory:
    """Which chunks are held, the one used longest ago first."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.held: OrderedDict[tuple[weakref.ref[Kept], Index], int] = OrderedDict()
        self.spilled: OrderedDict[tuple[weakref.ref[Kept], Index], None] = OrderedDict()
        self.allowances: dict[tuple[weakref.ref[Kept], Index], int] = {}
        self.total = 0
        self.caps = [math.inf]  # One more for each study that is running.
        self.credit = 0  # Decoding that the spill has saved, less what was written to it.
        self.spill: Callable[[], _Spill | None] = lambda: None

    def claim(
        self, kept: Kept, wanted: Mapping[Index, tuple[int, int]], size: int, room: int
    ) -> tuple[dict[Index, _Chunk], list[Index]]:
        """Each chunk, and which of them the caller is to decode."""
        chunks, mine, owner, reads = {}, [], weakref.ref(kept), READS.get()
        with self.lock:
            for index, (count, whole) in wanted.items():
                if (chunk := kept.chunks.get(index)) is None:
                    chunk = _Chunk(whole * max(reads, 1), count < whole, index in kept.dropped)
                    kept.chunks[index], self.held[owner, index] = chunk, size + _OVERHEAD
                    self.total += size + _OVERHEAD
                    self.allowances.update({(owner, index): room} if room else {})
                    mine.append(index)
                elif (owner, index) in self.held:
                    self.held.move_to_end((owner, index))
                else:
                    self.credit = min(self.credit + size, _SPILLED_BYTES)
                chunks[index] = chunk
                chunk.left -= count if reads else 0
                if chunk.left <= 0:
                    self.forget(kept, index)
            self.trim()
        return chunks, mine

    def trim(self) -> None:
        with self.lock:
            limit = min(KEPT_BYTES + max(self.allowances.values(), default=0), *self.caps)
            while self.total > limit:
                self._evict()

    def forget(self, kept: Kept, index: Index) -> None:
        with self.lock:
            kept.chunks.pop(index, None)
            self.spilled.pop(key := (weakref.ref(kept), index), None)
            self.allowances.pop(key, None)
            self.total -= self.held.pop(key, 0)

    def _evict(self) -> None:
        key, size = self.held.popitem(last=False)
        self.total -= size
        self.allowances.pop(key, None)
        if (kept := key[0]()) is None:
            return
        chunk = kept.chunks[key[1]]
        worthwhile = chunk.in_parts and (chunk.again or self.credit > 0) and chunk.values.done()
        with suppress(OSError):  # A full disk only costs time.
            if worthwhile and self._to_disk(chunk):
                self.credit = max(0, self.credit - size)
                self.spilled[key] = None
                return
        del kept.chunks[key[1]]
        kept.dropped.update([key[1]] if chunk.in_parts else [])

    def _to_disk(self, chunk: _Chunk) -> bool:
        values, spill = chunk.values.result(), self.spill() or _Spill()
        assert not callable(values)
        self.spill = weakref.ref(spill)
        with _SPILLING:
            mapped = spill.write(chunk, values)
        if mapped:
            chunk.values = Future()
            chunk.values.set_result(mapped)
        elif self.spilled:  # Make room for the next.
            owner, index = self.spilled.popitem(last=False)[0]
            getattr(owner(), "chunks", {}).pop(index, None)
        return bool(mapped)


_MEMORY, _SPILLING = _Memory(), threading.Lock()
