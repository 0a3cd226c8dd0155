"""Fit a study into its memory: the size of blocks, the threads, and what is kept or fetched ahead.

Blocks depend on the budget but never on the threads, so the number of workers changes no digit.
"""

import sys
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from tailcast.errors import InputError
from tailcast.sources import decoded
from tailcast.study.plan import blocks
from tailcast.study.plan.footprint import Footprint
from tailcast.study.plan.planning import Plan, make_plan
from tailcast.study.settings import Study
from tailcast.study.work.workers import Share, release_memory
from tailcast.wording import bytes_text

_SAFE_SHARE = 0.5  # Of what the process does not hold already. Others need the machine too.
_LIBRARY_BYTES = 60_000_000  # Loaded on the way.
_RETAINED_BYTES = 2**26  # The most that malloc keeps of what a thread has freed.
_PAGE_BYTES = 50_000_000
_BLOCK_BYTES = 600  # To list one.
_LEAST_BUFFER = 2**24
_CGROUP_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # Versions 2 and 1.


@dataclass(frozen=True)
class Budget:
    limit: int
    needed: int  # At the peak, with these shares.
    least: int  # With one thread and the smallest buffers.
    shares: list[Share]  # For each comparison.


def offered(root: Path = Path("/")) -> int:
    """The machine's memory, or less if a container or batch job is confined to less."""
    return min(psutil.virtual_memory().total, *_cgroup_limits(root), 2**63)


def _cgroup_limits(root: Path) -> Iterator[int]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if name := _CGROUP_LIMITS.get(controller):
                # Any ancestor may set it, and a container sees only the last of them.
                for folder in (Path(group), *Path(group).parents):
                    with suppress(OSError, ValueError):
                        path = root / "sys/fs/cgroup" / controller / folder.relative_to("/") / name
                        yield int(path.read_text())


def plan_within_budget(study: Study) -> tuple[Plan, Budget]:
    """Raises InputError if even one thread would need too much."""
    before = _peak_so_far()
    with decoded.keeping(_LEAST_BUFFER if study.memory else offered() // 16):
        plan = make_plan(study)
    opening = _peak_so_far()
    return plan, _budget(plan, opening if opening > before else 0)


def _peak_so_far() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _budget(plan: Plan, opening: int) -> Budget:
    """`opening` is the peak while tables were read and units checked."""
    footprints = [Footprint(plan, number) for number in range(len(plan.comparisons))]
    release_memory()
    held = psutil.Process().memory_info().rss - decoded.held_bytes() + _LIBRARY_BYTES
    stated, most = plan.study.memory, offered()
    limit = stated or int(held + _SAFE_SHARE * (most - held))
    budget = _fit(plan, footprints, held, limit)
    if not stated and limit < budget.least <= most:
        budget = _fit(plan, footprints, held, budget.least)
    if max(budget.needed, opening * bool(stated)) > budget.limit:
        # A little more, because the process's own size varies from run to run.
        enough = bytes_text(1.03 * max(budget.least, opening), upwards=True)
        has = f"the budget is {bytes_text(limit)}" if stated else f"there is {bytes_text(most)}"
        raise InputError(
            f"This study needs {enough} of memory, and {has}. Allow it with --memory "
            f"{enough.replace(' ', '')}, or score fewer variables, leads, regions or metrics."
        )
    return replace(budget, needed=max(budget.needed, opening))


def _fit(plan: Plan, footprints: list[Footprint], held: int, limit: int) -> Budget:
    shares, needed, least = [], 0, 0
    at_end = held + _PAGE_BYTES + sum(f.results + f.writing(len(footprints)) for f in footprints)
    for number, footprint in enumerate(footprints):
        tried: list[_Demand] = []
        for values in blocks.SIZES:
            tried.append(_Demand(plan, number, footprint, values, held, at_end))
            if tried[-1].least <= limit:
                break
        demand = min(tried, key=lambda one: one.least)
        share, peak = demand.within(limit)
        shares.append(share)
        needed, least = max(needed, peak), max(least, demand.least)
        held += footprint.results
    return Budget(limit, needed, least, shares)


class _Demand:
    """What a comparison asks for, in blocks of one size."""

    def __init__(
        self, plan: Plan, number: int, footprint: Footprint, values: int, held: int, at_end: int
    ) -> None:
        planned = plan.blocks(number, values)
        shapes = {(block.shape, block.models): block for block in planned}
        kinds = {block: blocks.pieces_of(footprint.pairing, block) for block in shapes.values()}
        pieces = [piece for own in kinds.values() for piece in own]
        self._values, self._workers, self._at_end = values, plan.study.workers, at_end
        self._held = held + _BLOCK_BYTES * len(planned)
        self._parts = max(map(footprint.parts, kinds), default=1)
        self._scoring = footprint.scoring(kinds if plan.study.scheduler is None else {})
        self._stages = footprint.first_pass(), self._scoring, footprint.estimating()
        self._retained = min(_RETAINED_BYTES, max(stage.per_thread for stage in self._stages))
        self._remote = any(piece.prefetch for piece in pieces)

        shared = max((p.chunk_bytes for p in pieces if p.kept_bytes), default=0)
        self._least_kept = shared + _LEAST_BUFFER
        every = len(planned) * sum(p.chunks * p.chunk_bytes for p in pieces)
        useful = min(every, max((p.kept_bytes for p in pieces), default=0))
        self._most_kept = max(useful, self._least_kept)
        self.least = self._peak(1, self._least_kept, _LEAST_BUFFER)

    def _peak(self, threads: int, kept: int, ahead: int) -> int:
        buffers = kept + 2 * ahead * self._remote  # A download is held twice for a moment.
        stage = max(stage.fixed + threads * stage.per_thread for stage in self._stages)
        return max(self._held + buffers + stage, self._at_end) + threads * self._retained

    def within(self, limit: int) -> tuple[Share, int]:
        """Buffers get an eighth of what is spare, threads the rest, and buffers what they leave."""
        buffers = self._grown(self._least_kept, _LEAST_BUFFER, (limit - self.least) // 8)
        choices = range(1, self._workers + 1)
        threads = max(1, bisect_right(choices, limit, key=lambda n: self._peak(n, *buffers)))
        kept, ahead = self._grown(*buffers, limit - self._peak(threads, *buffers))
        # From a cluster, each block in flight arrives as a message and is then unpacked.
        free = limit - self._held - kept - self._scoring.fixed - threads * self._retained
        arriving = max(1, free // (2 * self._parts + 1))
        return Share(self._values, threads, kept, ahead, arriving), self._peak(threads, kept, ahead)

    def _grown(self, kept: int, ahead: int, spare: int) -> tuple[int, int]:
        spare = max(spare, 0)
        more = min(blocks.AHEAD_BYTES - ahead, spare // 4) * self._remote
        return min(self._most_kept, kept + spare - 2 * more), ahead + more
