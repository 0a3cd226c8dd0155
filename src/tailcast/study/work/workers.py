"""Where the work is done: on this machine's threads, unless a cluster takes the blocks."""

import ctypes
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from tailcast.sources.scratch import turn_to
from tailcast.study.work.parts import Job, Parts
from tailcast.study.work.scoring import Scorer

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def in_flight(threads: int) -> int:
    """How many blocks may be under way, or done and waiting for their turn to be added."""
    return 2 * threads


@dataclass(frozen=True)
class Share:
    """What the budget allows one comparison."""

    values: int  # In a block, for each model.
    threads: int
    kept: int  # Bytes of decoded chunks.
    ahead: int  # Bytes of downloads.
    arriving: int  # Blocks in flight on a cluster.


class Workers:
    local = True  # Blocks are read by this process.

    def __init__(self) -> None:
        self._pool: ThreadPoolExecutor | None = None
        self._threads = 0

    @contextmanager
    def stage(self, threads: int) -> Iterator[None]:
        """Each stage has threads of its own, whose buffers go when they do."""
        reuse_freed_memory()
        with thread_pool(threads) as self._pool:
            self._threads = threads
            yield
        release_memory()

    def each(self, work: Callable, items: Iterable) -> Iterator:
        """Map over items on this machine, in order, within a `stage`."""
        assert self._pool
        return in_order(self._pool, lambda: in_flight(self._threads), work, items)

    def each_block(self, work: Callable, blocks: Iterable, share: Share) -> Iterator:
        """The same, for work that calls the result of `scoring`."""
        return self.each(work, blocks)

    def scoring(self, scorer: Scorer) -> Callable[[Job], Parts]:
        return scorer


def release_memory() -> None:
    """Give up this thread's buffers, and return to the system what the allocators hold freed."""
    turn_to(object())
    pa.default_memory_pool().release_unused()
    _in_glibc("malloc_trim", 0)


def reuse_freed_memory() -> None:
    """At first, and for good in a dask worker, glibc hands every large array back to the system,
    so that each new one is paged in afresh. These are the limits that it can reach by itself."""
    _in_glibc("mallopt", _M_MMAP_THRESHOLD, 2**25)
    _in_glibc("mallopt", _M_TRIM_THRESHOLD, 2**26)


def _in_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(
    pool: ThreadPoolExecutor, ahead: Callable[[], int], work: Callable, items: Iterable
) -> Iterator:
    """Like `pool.map`, but only a little ahead: memory stays flat, and a failure stops it soon.

    Results come in order, so sums are added in the same order for any number of workers.
    """
    pending: deque[Future] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        while len(pending) > ahead():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
