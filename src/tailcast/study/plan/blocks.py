"""Cut a pairing into blocks that follow the way its files are chunked."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from tailcast.pairing import Pairing
from tailcast.pairing.fields import batches
from tailcast.scores.compiled.lanes import WIDTH
from tailcast.sources import Field
from tailcast.sources.tracing import Piece
from tailcast.study.spill import spans
from tailcast.weather.times import positions

_BLOCK_VALUES = 2**21  # Small chunks are read together up to this; it stays in cache.
_FEWEST_MEMBERS = 2  # A pair takes at least as much room as so many values: its truth too.
_LARGEST_BLOCK_VALUES = 2**26  # Room for 64 members at 0.25 degrees. A larger chunk is cut,
_PART_VALUES = 2**24  # into parts of this size.
SIZES = (_LARGEST_BLOCK_VALUES, 2**23, 2**20)  # Those that a budget tries in turn.
AHEAD_BYTES = 2**27  # Downloaded ahead of their blocks, counted as decoded.
_REQUEST_BYTES = 2**16  # The least that a request counts for.
# From here on, a slab spans starts before leads: maps then keep sums over them, not each value.
MANY_STARTS = 8
SLAB_POINTS = 2**17  # Bounds the per-point arrays of a deterministic model.


@dataclass(frozen=True, eq=False)
class Block:
    """One read: indices into the schedule, and the models that offer these leads."""

    starts: np.ndarray
    leads: np.ndarray
    points: slice
    models: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.starts.size, self.leads.size, self.points.stop - self.points.start

    def slabs(self, members: int) -> Iterator[tuple[slice, slice, slice]]:
        """Parts of the block that are small enough to be sorted and scored in cache."""
        starts, leads, points = self.shape
        room = max(16, min(SLAB_POINTS, _BLOCK_VALUES // members))
        width = -(-points // -(-points // room))
        width += -width % WIDTH * (width < points)  # Whole tiles need no padded copies.
        depth = min(leads, max(1, room // width))
        if starts >= MANY_STARTS:
            depth = min(leads, max(1, room // (width * starts)))
        height = max(1, room // (width * depth))
        for start in range(0, starts, height):
            for lead in range(0, leads, depth):
                for point in range(0, points, width):
                    yield (
                        slice(start, start + height),
                        slice(lead, lead + depth),
                        slice(point, point + width),
                    )


def plan_blocks(
    pairing: Pairing, *, whole_maps: bool = False, values: int | None = None
) -> list[Block]:
    """Blocks of at most that many values a model, in an order that keeps a chunk's together.

    Later starts, or another model like those already there, move no boundary.
    """
    values = min(values or _LARGEST_BLOCK_VALUES, _LARGEST_BLOCK_VALUES)
    schedule = pairing.schedule
    offers = [
        tuple(model for model, offered in schedule.offered.items() if offered[lead])
        for lead in range(schedule.leads.size)
    ]
    units: list[Block] = []
    for models in dict.fromkeys(offers):
        leads = np.flatnonzero([offer == models for offer in offers])
        units += _along_chunks(pairing, models, leads, whole_maps, values)
    units.sort(key=lambda unit: (unit.starts[0], unit.points.start, unit.leads[0]))
    blocks = (block for unit in units for block in _cut(pairing, unit, whole_maps, values))
    return [block for block in blocks if schedule.sample[block.starts[:, None], block.leads].any()]


def _guide(pairing: Pairing, models: tuple[str, ...]) -> tuple[Field, int]:
    """The field whose chunks are followed, and how many values to allow for each pair."""
    fields = [pairing.forecasts[model] for model in models]
    # Keeping the largest chunks would cost the most.
    guide = max(fields, key=lambda f: f.members * f.chunks.times * f.chunks.leads)
    return guide, max(_FEWEST_MEMBERS, *(field.members for field in fields))


def _along_chunks(
    pairing: Pairing, models: tuple[str, ...], leads: np.ndarray, whole_maps: bool, values: int
) -> Iterator[Block]:
    schedule, size = pairing.schedule, pairing.space.size
    guide, members = _guide(pairing, models)
    assert guide.leads is not None
    starts = np.flatnonzero(schedule.sample[:, leads].any(axis=1))
    lead_chunks = positions(schedule.leads[leads], guide.leads) // guide.chunks.leads

    deepest = guide.chunks.times * min(guide.chunks.leads, leads.size) * members
    tile = size if whole_maps else guide.chunks.points or size
    width = min(size, max(1, min(values, _PART_VALUES) // deepest // tile) * tile)
    room = min(values, _BLOCK_VALUES) // (members * width)
    lead_runs = [leads[run] for run in batches(lead_chunks, 1, room // guide.chunks.times)]
    together = max(1, room // max(run.size for run in lead_runs) // guide.chunks.times)
    for some_starts in _start_runs(pairing, guide, starts, together * guide.chunks.times):
        for some_leads in lead_runs:
            for points in spans(slice(0, size), width):
                yield Block(some_starts, some_leads, points, models)


def _cut(pairing: Pairing, unit: Block, whole_maps: bool, values: int) -> Iterator[Block]:
    """Chunks that are too large for one block are decoded once, and shared by several."""
    guide, members = _guide(pairing, unit.models)
    _, leads, points = unit.shape
    if max(guide.chunks.times * guide.members, members) * leads * points <= values:
        yield unit
        return
    room = max(1, min(values, _PART_VALUES) // members)
    width = points if whole_maps else -(-points // -(-points // room))
    depth = min(leads, max(1, room // width))
    for starts in _start_runs(pairing, guide, unit.starts, max(1, room // (width * depth))):
        for lead in range(0, leads, depth):
            for span in spans(unit.points, width):
                yield Block(starts, unit.leads[lead : lead + depth], span, unit.models)


def _start_runs(pairing: Pairing, guide: Field, starts: np.ndarray, size: int) -> list[np.ndarray]:
    """Cut at fixed places in the guide, whichever starts the sample has."""
    run = positions(pairing.schedule.starts[starts], guide.times) // size
    return np.split(starts, np.flatnonzero(np.diff(run)) + 1)


def pieces_in(facts: Iterable[Any]) -> list[Piece]:
    return [fact for fact in facts if isinstance(fact, Piece)]


def pieces_of(pairing: Pairing, block: Block) -> list[Piece]:
    where = block.starts, block.leads, block.points
    return pieces_in(chain(*(pairing.trace(model, *where) for model in (None, *block.models))))


def prefetched(
    pairing: Pairing,
    blocks: Iterable[Block],
    *,
    values: Callable[[Block], bool] = lambda _: True,
    stamps: bool = False,
    room: int = AHEAD_BYTES,
) -> Iterator[Block]:
    """The same blocks, with downloads started for those that are soon to come.

    `values` says which of them will be read here, and `stamps` whether they will be identified.
    """
    blocks, waiting, ahead = iter(blocks), deque[tuple[Block, int]](), 0
    for block in blocks:
        pieces = pieces_of(pairing, block)
        remote, large = [p for p in pieces if p.prefetch], [p.warm for p in pieces if p.warm]
        for warm in large if large and values(block) else ():
            warm()
        if not remote and not waiting:
            yield block
            if large or len(block.models) < len(pairing.forecasts):
                continue
            yield from blocks  # Everything is on this machine, and quick to read.
            return
        # For a very large block, the wait for its first byte hardly counts.
        read = values(block) and sum(p.chunks * p.chunk_bytes for p in remote) <= room
        size = sum(p.chunks * max(read * p.chunk_bytes, _REQUEST_BYTES) for p in remote)
        while waiting and ahead + size > room:
            ahead -= waiting[0][1]
            yield waiting.popleft()[0]
        for piece in remote:
            assert piece.prefetch
            piece.prefetch(read, stamps)
        waiting.append((block, size))
        ahead += size
    yield from (block for block, _ in waiting)
