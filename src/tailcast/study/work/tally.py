"""The books of one block: its common sample, its gaps and its sums, until they become parts."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce

import numpy as np

from tailcast.scores.pair import Pair
from tailcast.study.analysis import TRUTH
from tailcast.study.climate.thresholds import Layer
from tailcast.study.ledger import Key, by_run, units_of
from tailcast.study.plan.areas import Areas
from tailcast.study.work.parts import ABSENT, PAIRS, SAMPLE, SUMS, Job, Parts

Cut = tuple[slice, slice, slice]  # A slab, within its block's arrays.

_LONG_ROW = 1000  # From here on, counting row by row beats summing along an axis.


class Tally:
    """Masks are (start, lead, point), and sums (row, lead, zone or region, ...).

    `slices` is (start, lead, slice) if there are to be sums by season or hour too. Each start is
    then a row; otherwise the starts of a unit share one.
    """

    def __init__(self, job: Job, areas: Areas, slices: np.ndarray | None) -> None:
        block, self._areas, self._slices = job.block, areas, slices
        self.parts: Parts = {part: {} for part in job.wanted}
        self.summed = [model for model in block.models if (SUMS, model) in job.wanted]
        self.common = np.ones(block.shape, bool)
        self._present = {model: np.ones(block.shape, bool) for model in block.models}
        self._unread_gaps = False
        for (model,), bits in job.absent.items():
            if bits.size:
                absent = np.unpackbits(bits, count=self.common.size).reshape(block.shape)
                self._present[model], self._unread_gaps = absent == 0, True
        self._units = np.cumsum(np.diff(units_of(block.starts), prepend=-1) > 0) - 1
        self.rows = self._units if slices is None else np.arange(block.starts.size)
        self._shape = int(self.rows[-1]) + 1, block.leads.size, areas.membership.shape[1]
        self._by_zone: dict[tuple[Layer | None, str], dict[Key, np.ndarray]] = defaultdict(dict)
        self._by_region: dict[tuple[str, Key], np.ndarray] = {}

    def observe(
        self, cut: Cut, observed: np.ndarray, pairs: dict[str, Pair], planned: np.ndarray
    ) -> np.ndarray:
        """Where the truth and every model have a value in a slab. The gaps are counted."""
        short = {model: pair for model, pair in pairs.items() if not pair.complete}
        if not short and not self._unread_gaps and observed.all():
            return self.common[cut]
        for model, pair in short.items():
            self._present[model][cut] = (pair.count > 0).reshape(observed.shape)
        present = {model: mask[cut] for model, mask in self._present.items()}
        forecast = reduce(np.logical_or, present.values())
        self.common[cut] = common = reduce(np.logical_and, present.values(), observed)
        self.count("all", "", cut, observed & ~forecast)
        for model, own in present.items():
            self.count("forecast", model, cut, observed & forecast & ~own)
        self.count("truth", "", cut, forecast & ~observed & planned[:, :, None])
        for model, pair in short.items():
            fewer = (pair.count < pair.size).reshape(observed.shape)
            self.count("members", model, cut, common & fewer, owner=model)
        return common

    def count(self, what: str, whom: str, cut: Cut, mask: np.ndarray, owner: str = TRUTH) -> None:
        if (SUMS, owner) in self.parts and mask.any():
            none = np.zeros(self._shape[1], int)
            gaps = self.parts[SUMS, owner].setdefault(("gap", what, whom), none)
            gaps[cut[1]] += _count_points(mask).sum(axis=0)

    def add_by_zone(
        self, model: str, layer: Layer | None, cut: Cut, sums: dict[Key, np.ndarray]
    ) -> None:
        """Each of the `sums` has a slab's rows, leads and zones along its first axis."""
        rows = self.rows[cut[0]]
        where = slice(rows[0], rows[-1] + 1), cut[1]
        for key, values in sums.items():
            if key not in (held := self._by_zone[layer, model]):
                held[key] = np.zeros(self._shape + values.shape[1:])
            target = held[key][where]
            target += values.reshape(target.shape)

    def add_by_region(self, model: str, key: Key, sums: np.ndarray) -> None:
        held = self._by_region.get((model, key))
        self._by_region[model, key] = sums if held is None else held + sums

    def sample(self) -> bytes:
        return hashlib.sha256(np.packbits(self.common).data).digest()

    def close(self, sample: bytes) -> Parts:
        parts = self.parts
        parts[SAMPLE] = {(): np.frombuffer(sample, np.uint8)}
        if (SUMS, TRUTH) in parts:
            parts[SUMS, TRUTH][PAIRS] = _count_points(self.common)
        for model in self.summed:
            present = self._present[model]
            absent = np.zeros(0, np.uint8) if present.all() else np.packbits(~present)
            parts[SUMS, model][ABSENT] = absent
        for (layer, model), held in self._by_zone.items():
            for key, sums in self._in_regions(held, layer):
                self.add_by_region(model, key, sums)
        for (model, key), sums in self._by_region.items():
            if self._slices is not None:
                parts[SUMS, model]["sliced", *key] = by_run(
                    _sliced(sums, self._slices), self._units
                )
                sums = by_run(sums, self._units)
            parts[SUMS, model]["sum", *key] = sums
        # As they would come from a file, because the order of a sum follows the order in memory.
        return {
            part: {name: np.asarray(values, order="C") for name, values in piece.items()}
            for part, piece in parts.items()
        }

    def _in_regions(
        self, held: dict[Key, np.ndarray], layer: Layer | None
    ) -> Iterator[tuple[Key, np.ndarray]]:
        """All of a model's sums in one product."""
        membership = (
            self._areas.membership & self._areas.among(layer.regions if layer else None)[:, None]
        )
        columns = [sums.reshape(*self._shape, -1) for sums in held.values()]
        by_zone = np.concatenate(columns, axis=3)
        if np.isfinite(by_zone).all():
            by_region = membership.astype(float) @ by_zone
        else:  # In a product, one zone's NaN would spread to every region.
            by_region = np.stack([by_zone[:, :, zones].sum(axis=2) for zones in membership], 2)
        first = 0
        for (key, sums), flat in zip(held.items(), columns, strict=True):
            own, first = by_region[..., first : first + flat.shape[3]], first + flat.shape[3]
            yield key, own.reshape(own.shape[:3] + sums.shape[3:])


def _sliced(sums: np.ndarray, slices: np.ndarray) -> np.ndarray:
    """Each region again for each slice of time."""
    inside = slices.reshape(slices.shape + (1,) * (sums.ndim - 2))
    return np.where(inside, sums[:, :, None], 0).reshape(*sums.shape[:2], -1, *sums.shape[3:])


def _count_points(mask: np.ndarray) -> np.ndarray:
    """(start, lead): how many are true."""
    if mask.all():
        return np.full(mask.shape[:2], mask.shape[2])
    if mask.shape[2] < _LONG_ROW:
        return mask.sum(axis=2)
    return np.array([[np.count_nonzero(row) for row in rows] for rows in mask])
