"""The files of a Zarr store behind a URL. Chunks are asked for together, and ahead of their use."""

import asyncio
import json
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.formats.folders import Address, Shards
from tailcast.sources.scratch import Scratch
from tailcast.sources.storage.remote import Denied, Remote, start, together
from tailcast.sources.tracing import UNKNOWN

_BATCH_BYTES = 2**25  # One read has two batches in flight. Sizes here are once decoded.
_BATCH_CHUNKS = 1024
_UNCLAIMED_BYTES = 2**29  # Beyond this, the oldest chunks that no read came for are dropped.
_GAP_BYTES = 2**16  # Chunks this close together in a shard come in one request,
_REQUEST_BYTES = 2**23  # of about this size at most.
_MOST_INDICES = 256

Batch = Future[dict[Address, Any]]


class RemoteFolder:
    is_remote = True

    def __init__(self, remote: Remote) -> None:
        self.remote, self.root = remote, remote.origin
        self._lock = threading.Lock()
        self._ahead: OrderedDict[Address, tuple[Batch, int]] = OrderedDict()
        self._ahead_bytes = 0
        self._indices: dict[str, asyncio.Task] = {}

    def __reduce__(self) -> tuple:
        return RemoteFolder, (self.remote,)

    def documents(self, keys: Iterable[str]) -> list[Any]:
        async def document(key: str) -> Any:
            # Only one of a store's marks exists, and a bucket may call the others forbidden.
            with suppress(*[Denied] if key in ("zarr.json", ".zmetadata") else []):
                data = await self.remote.once(self.remote.read, key)
                return None if data is None else json.loads(data)

        return together(map(document, keys))

    def children(self, group: str) -> list[str]:
        paths = None
        with suppress(Denied):
            paths = start(self.remote.call("_ls", group, detail=False)).result()
        if not paths:
            raise InputError(
                f"{self.root} cannot be listed and has no consolidated metadata. Run "
                "zarr.consolidate_metadata on it, or copy it here."
            )
        return sorted({PurePosixPath(path).name for path in paths if "?" not in path})

    def stamps(self, array: str, keys: Sequence[str]) -> list[Any]:
        entries = start(self.remote.entries(array, keys)).result()
        return [self.root, *(one if not one or one.version else UNKNOWN for one in entries)]

    def prefetch_stamps(self, array: str, keys: Sequence[str]) -> None:
        async def after_downloads_have_begun() -> None:
            await asyncio.sleep(0.01)  # Those on the web bring their own stamps.
            await self.remote.entries(array, keys)

        start(after_downloads_have_begun())

    def sizes(self, array: str, addresses: Sequence[Address]) -> list[int]:
        if addresses[0].shards:
            return [span[1] if span else 0 for span in together(map(self._span, addresses))]
        entries = start(self.remote.entries(array, [at.key for at in addresses])).result()
        return [entry.size if entry else 0 for entry in entries]

    def prefetch(self, addresses: Sequence[Address], size: int) -> None:
        with self._lock:
            if new := [address for address in addresses if address not in self._ahead]:
                self._ahead.update(dict.fromkeys(new, (start(self._fetch(new)), size)))
                self._ahead_bytes += size * len(new)
            while self._ahead_bytes > max(_UNCLAIMED_BYTES, size * len(addresses)):
                self._ahead_bytes -= self._ahead.popitem(last=False)[1][1]

    def chunks(self, addresses: Sequence[Address], scratch: Scratch, size: int) -> Iterator[Any]:
        step = max(1, min(_BATCH_CHUNKS, _BATCH_BYTES // max(size, 1)))
        coming = self._claim(addresses[:step])
        for first in range(step, len(addresses) + step, step):
            present, coming = coming, self._claim(addresses[first : first + step])
            for address, batch in present:
                data = batch.result().pop(address)
                yield None if data is None else np.frombuffer(data, np.uint8)

    def _claim(self, addresses: Sequence[Address]) -> list[tuple[Address, Batch]]:
        with self._lock:
            ahead = {at: self._ahead.pop(at) for at in addresses if at in self._ahead}
            self._ahead_bytes -= sum(size for _, size in ahead.values())
        if rest := [address for address in addresses if address not in ahead]:
            ahead |= dict.fromkeys(rest, (start(self._fetch(rest)), 0))
        return [(address, ahead[address][0]) for address in addresses]

    async def _fetch(self, addresses: Sequence[Address]) -> dict[Address, Any]:
        by_file = defaultdict(list)
        for address in addresses:
            by_file[address.key].append(address)
        found: dict[Address, Any] = dict.fromkeys(addresses)
        await asyncio.gather(*(self._fill(found, group) for group in by_file.values()))
        return found

    async def _fill(self, found: dict[Address, Any], group: list[Address]) -> None:
        """Fetch the chunks that are wanted from one file."""
        key = group[0].key
        if not group[0].shards:
            found[group[0]] = await self.remote.read_whole(key)
            return

        async def request(run: list[tuple[tuple[int, int], Address]]) -> None:
            first, size = run[0][0][0], max(sum(span) for span, _ in run) - run[0][0][0]
            data = memoryview(await self.remote.read(key, first, size) or b"")
            if len(data) != size:
                raise InputError(f"{self.root}/{key} is shorter than its index says. Run again.")
            found.update({at: data[span[0] - first : sum(span) - first] for span, at in run})

        spans = [(span, address) for address in group if (span := await self._span(address))]
        await asyncio.gather(*map(request, _runs(sorted(spans, key=lambda pair: pair[0]))))

    async def _span(self, address: Address) -> tuple[int, int] | None:
        assert address.shards
        task = self._indices.pop(address.key, None)
        if task is None or (task.done() and task.exception()):
            task = asyncio.ensure_future(self._index(address.key, address.shards))
        self._indices[address.key] = task
        if len(self._indices) > _MOST_INDICES:
            del self._indices[next(iter(self._indices))]
        return address.span(await task)

    async def _index(self, key: str, shards: Shards) -> np.ndarray | None:
        data = await self.remote.read(key, *shards.index_span)
        return None if data is None else shards.index(data)

    def never_written(self, array: str, address: Address) -> bool:
        """Whether a listing or a shard's index bears out that a chunk is absent."""

        async def confirmed() -> bool:
            if address.shards:
                await self._span(address)
                if await self._indices[address.key] is not None:
                    return True
            listed = await self.remote.once(self.remote.listing, array)
            if listed and address.key in listed:
                raise InputError(f"{self.root}/{address.key} is listed but not served. Run again.")
            return listed is not None

        return start(confirmed()).result()


def _runs(spans: list[tuple[tuple[int, int], Address]]) -> list[list]:
    runs: list[list] = []
    for span, address in spans:
        near = runs and span[0] - sum(runs[-1][-1][0]) <= _GAP_BYTES
        if not near or span[0] - runs[-1][0][0][0] > _REQUEST_BYTES:
            runs.append([])
        runs[-1].append((span, address))
    return runs
