"""What scoring a block gives: plain arrays, in parts that can be stored, sent and reused apart.

A part is the sums or one analysis's excerpts, of one model or of the truth. It depends on the other
models only through the common sample.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tailcast.pairing import Pairing
from tailcast.study.analysis import TRUTH, Analysis, Kept, Slab
from tailcast.study.ledger import Ledger, by_run, units_of
from tailcast.study.plan.blocks import Block
from tailcast.study.work.journal import Piece
from tailcast.study.work.slices import Slices

Part = tuple[str, str]  # SUMS or an analysis's name, and whose it is.
Parts = dict[Part, Piece]
Gap = tuple[str, str, int]  # What is missing ("truth", "forecast", ...), for whom, at which lead.

SUMS = "sums"
SAMPLE = "sample", TRUTH  # A digest of the common sample, on which all the other parts rest.
PAIRS = ("pairs",)  # In the truth's sums: how many were scored, as (start, lead).
ABSENT = ("absent",)  # In a model's: where it has no value, as bits; empty if nowhere.
CLIPPED = ("clipped",)  # In a model's: see `clipped_in`.


@dataclass(frozen=True, eq=False)
class Job:
    """The parts of a block that are lacking. If the common sample proves to be no longer `sample`,
    those in hand are stale, and all are made."""

    block: Block
    wanted: frozenset[Part]
    absent: Piece = field(default_factory=dict)  # For each model that need not be read.
    sample: bytes | None = None


class Totals:
    """Adds up parts, in the order of their blocks."""

    def __init__(
        self, pairing: Pairing, ledger: Ledger, slices: Slices | None, analyses: dict[str, Analysis]
    ) -> None:
        self._pairing, self._analyses = pairing, analyses
        self._ledgers = {"sum": ledger} | ({"sliced": slices.ledger} if slices else {})
        self.pairs = np.zeros(pairing.schedule.sample.shape, int)  # Scored, at each (start, lead).
        self.gaps = Counter[Gap]()

    def add(self, block: Block, slabs: Sequence[Slab], parts: Parts) -> None:
        self.pairs[np.ix_(block.starts, block.leads)] += parts[SUMS, TRUTH][PAIRS]
        units = units_of(block.starts)
        cases = units[np.diff(units, prepend=-1) > 0] // self._ledgers["sum"].case_length
        distinct = np.unique(cases)
        for owner in (TRUTH, *block.models):
            for (kind, *label), values in parts[SUMS, owner].items():
                if kind in self._ledgers:
                    sums = values if distinct.size == cases.size else by_run(values, cases)
                    key = label[0], label[1], label[2]
                    self._ledgers[kind].add(owner, key, distinct, block.leads, sums)
                elif kind == "gap":
                    for lead, number in zip(block.leads.tolist(), values.tolist(), strict=True):
                        self.gaps[label[0], label[1], lead] += number
                elif (kind,) == CLIPPED:
                    self._pairing.clipped[owner].put(*_read_of(self._pairing, owner, block), values)
        for name, analysis in self._analyses.items():
            if (name, TRUTH) in parts:
                for number, kept in _by_slab(parts, name, (TRUTH, *block.models)):
                    analysis.add(slabs[number], kept)


def _by_slab(parts: Parts, name: str, owners: Sequence[str]) -> list[tuple[int, dict[str, Kept]]]:
    found: dict[int, dict[str, Kept]] = defaultdict(lambda: {owner: {} for owner in owners})
    for owner in owners:
        for (slab, label), values in parts[name, owner].items():
            found[int(slab)][owner][label] = values
    return sorted(found.items())


def clipped_in(pairing: Pairing, model: str, block: Block) -> Piece:
    """How many negative amounts reading the block set to zero, for a process that never read it."""
    if model not in pairing.clipped:
        return {}
    counts = pairing.clipped[model].get(*_read_of(pairing, model, block))
    return {CLIPPED: counts} if counts.any() else {}


def _read_of(pairing: Pairing, model: str, block: Block) -> tuple[np.ndarray, np.ndarray, slice]:
    return *pairing.indices_in(model, block.starts, block.leads), block.points
