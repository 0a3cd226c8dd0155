"""What a read would draw on, found without reading: for digests, costs and prefetching.

A trace is a sequence of plain facts (labels, factors, indices) and `Piece`s of stored data, which
together settle the values. It belongs to the reader, not the field, so a view that replaces the
reader and gives no trace is taken for changed rather than for its source.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Tracer = Callable[[np.ndarray, np.ndarray, slice], Iterable[Any]]  # From times, leads and points.

UNKNOWN = object()  # Stands in a trace for what could change without our seeing it.


@dataclass(frozen=True)
class Piece:
    """Stored data, or memory that reading takes. What takes work to find out is a function."""

    stamp: Callable[[], Iterable[Any]] = tuple  # Facts that change whenever the data may have.
    stored: Callable[[], dict[Any, int]] = dict  # The bytes of each chunk or message, by a key.
    chunks: int = 0  # How many must be decoded, whether all their values are wanted or not.
    chunk_bytes: int = 0  # The size of each, once decoded.
    prefetch: Callable[[bool, bool], None] | None = None  # Starts to download values and stamps.
    warm: Callable[[], None] | None = None  # Has the system start to read large local files.
    values_bytes: int = 0  # What the reading thread holds for as long as it uses the values,
    working_bytes: int = 0  # what it needs in passing,
    kept_bytes: int = 0  # and what may be kept for all threads.


def reading_bytes(pieces: Sequence[Piece]) -> int:
    """What a thread needs of its own to read these one after another, and hold their values."""
    working = max((piece.working_bytes for piece in pieces), default=0)
    return working + sum(piece.values_bytes for piece in pieces)


@dataclass(frozen=True, eq=False)
class Traced:
    """A reader that can say what it would draw on."""

    read: Callable[..., np.ndarray]
    trace: Tracer

    def __call__(self, *request: Any, **named: Any) -> np.ndarray:
        return self.read(*request, **named)


def tracer(read: Callable[..., np.ndarray], *facts: Any) -> Tracer:
    """The trace of any reader, after `facts` about what is then done to its values."""
    if isinstance(read, Traced):
        return lambda *request: (*facts, *read.trace(*request))
    return lambda *request: (UNKNOWN,)


def by_content(read: Callable[..., np.ndarray]) -> Traced:
    """For values in memory, which are their own stamp."""
    return Traced(read, lambda *request: [Piece(lambda: [read(*request)])])


def file_stamp(path: Path | str) -> tuple:
    """The time of change is there because copying tools can keep the time of modification."""
    status = os.stat(path)  # noqa: PTH116 (making a Path takes longer than this)
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(trace: Iterable[Any], unknown: str = "") -> str:
    """The SHA-256 sum of a trace, with `unknown` standing for whatever is."""
    sha = hashlib.sha256()
    _add(sha, tuple(trace), unknown)
    return sha.hexdigest()


def _add(sha: Any, fact: Any, unknown: str) -> None:
    """Not a closure: one that calls itself is a cycle, and uncollected hashes fragment the heap."""
    if isinstance(fact, Piece):
        _add(sha, tuple(fact.stamp()), unknown)
    elif isinstance(fact, tuple | list):
        sha.update(b"(%d" % len(fact))
        for item in fact:
            _add(sha, item, unknown)
    elif isinstance(fact, np.ndarray) and fact.dtype.kind not in "OT":
        sha.update(f"{fact.dtype.str}{fact.shape}".encode())
        sha.update(fact.ravel().view(np.uint8).data)
    else:
        fact = fact.tolist() if isinstance(fact, np.ndarray) else fact
        sha.update(f"{unknown if fact is UNKNOWN else fact!r};".encode())
