"""Labelled arrays as files hold them, and reading them along their own chunks."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources import decoded
from tailcast.sources.chunking import (
    Key,
    Region,
    chunk_runs,
    chunk_shares,
    end_to_end,
    indexed,
    take,
    within,
)
from tailcast.sources.scratch import Scratch
from tailcast.sources.tracing import UNKNOWN, Piece

LARGEST_AXIS = 2**26
LARGEST_CHUNK = 2**31  # Bytes; also the most that Blosc can hold.
_SMALLEST_KEPT = 2**12  # A smaller chunk is decoded again sooner than it is found.


# Fills each array with its region. Regions start and end on the edges of chunks.
Loader = Callable[[Iterable[tuple[Region, np.ndarray]], Scratch], object]


@dataclass(eq=False)
class Array:
    name: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    attrs: Mapping[str, Any]
    data: np.ndarray | Loader
    chunks: tuple[int, ...] = ()  # Empty where any part can be read alone.
    missing: tuple[float, ...] = ()  # Stored values that mean "no data".
    made_up: bool = False  # Positions along an axis that has no labels.
    locate: Callable[[Key], Piece] | None = None  # Where in a file the values are.
    kept: decoded.Kept = field(default_factory=decoded.Kept, init=False)

    @cached_property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.dims, self.shape, strict=True))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def along(self, dims: Sequence[str], values: np.ndarray) -> np.ndarray:
        """Values on this array's axes, ready to broadcast over `dims`."""
        order = [self.dims.index(dim) for dim in dims if dim in self.dims]
        return values.transpose(order).reshape([self.sizes.get(dim, 1) for dim in dims])

    def text(self, attribute: str) -> str:
        return str(self.attrs[attribute]).strip() if attribute in self.attrs else ""

    @cached_property
    def values(self) -> np.ndarray:
        """All of it, unpacked, with text as str. Meant for coordinates."""
        if isinstance(self.data, np.ndarray):
            values = self.data
        elif self.size > 2 * LARGEST_AXIS:
            raise InputError(f"'{self.name}' is over the limit of {2 * LARGEST_AXIS:,} labels")
        else:
            values = np.empty(self.shape, self.dtype)
            self.data([(tuple(slice(0, size) for size in self.shape), values)], Scratch())
        if values.dtype.kind == "S":
            return np.char.decode(values, errors="replace")
        if values.dtype.kind in "iu" and not self.is_packed:
            has_gaps = self.markers.size and self._is_missing(values).any()
            return self.unpack(values, np.float64) if has_gaps else values
        return np.asarray(self.unpack(values, np.float64)) if values.dtype.kind in "iuf" else values

    @cached_property
    def float_type(self) -> np.dtype:
        return np.result_type(self.dtype, np.float32)

    @cached_property
    def is_packed(self) -> bool:
        """Whether the stored numbers need a scale or an offset."""
        return self.attrs.get("scale_factor", 1) != 1 or self.attrs.get("add_offset", 0) != 0

    def _is_missing(self, stored: np.ndarray) -> np.ndarray:
        if self.markers.size == 1:
            return stored == self.markers[0]
        return np.isin(stored, self.markers)

    @cached_property
    def markers(self) -> np.ndarray:
        """The numbers that stand for missing data, in the stored precision."""
        stated = [self.attrs[key] for key in ("_FillValue", "missing_value") if key in self.attrs]
        try:
            numbers = [float(number) for each in stated for number in np.ravel(each)]
        except (ValueError, TypeError):  # Text, such as "none".
            numbers = []
        every = {number for number in (*numbers, *self.missing) if not math.isnan(number)}
        with np.errstate(over="ignore"):
            return np.array(sorted(every), self.dtype if self.dtype.kind == "f" else float)

    @cached_property
    def is_unsigned(self) -> bool:
        """Whether the stored signed integers stand for unsigned ones."""
        return self.text("_Unsigned").lower() == "true" and self.dtype.kind == "i"

    def view_unsigned(self, stored: np.ndarray) -> np.ndarray:
        """Return `stored`, as unsigned integers if the array declares that."""
        return stored.view(stored.dtype.str.replace("i", "u")) if self.is_unsigned else stored

    def unpack(self, stored: np.ndarray, dtype: Any = None) -> np.ndarray:
        """Stored numbers as floats with NaN for fill values; not a copy if nothing changes."""
        values = self.view_unsigned(stored)
        if self.is_packed:
            values = values * np.float64(np.ravel(self.attrs.get("scale_factor", 1))[0])
            values += np.ravel(self.attrs.get("add_offset", 0))[0]
        values = values.astype(dtype or self.float_type, copy=False)
        if self.markers.size and (missing := self._is_missing(stored)).any():
            return np.where(missing, np.nan, values)
        return values

    def trace(self, key: Key) -> list[Any]:
        packing = [self.attrs.get(name) for name in ("scale_factor", "add_offset", "_Unsigned")]
        facts = [self.name, self.dims, self.dtype, packing, self.markers]
        if isinstance(data := self.data, np.ndarray) and not self.locate:
            return [facts, Piece(lambda: [take(data, key)])]
        piece = self.locate(key) if self.locate else Piece(lambda: [UNKNOWN])
        spans, size = self._spans(key)[1], self._chunk_bytes
        count = math.prod(-(-s.size // n) for s, n in zip(spans, self._steps, strict=True))
        # Decoding takes a chunk's stored bytes, and unpacking a float64 copy and a mask.
        unpacking = math.prod(index.size for index in key) * (
            10 * self.is_packed + self.markers.size
        )
        working, kept = 2 * size if count > 1 else size, 0
        if self._is_shared(key, spans):
            working = size + min(count * size, max(size, decoded.BATCH_BYTES))
            kept = decoded.KEPT_BYTES + decoded.allowance(count, size) + size
        sizes = {"working_bytes": working + unpacking + piece.working_bytes, "kept_bytes": kept}
        return [facts, list(key), replace(piece, chunks=count, chunk_bytes=size, **sizes)]  # type: ignore[arg-type]

    def fetch(self, key: Key, scratch: Scratch) -> np.ndarray:
        """The stored values at `key`: where possible, a view of the chunks last decoded."""
        if isinstance(self.data, np.ndarray):
            return take(self.data, key)
        held = scratch.holds.get("chunks")
        if held and held[0] is self and (local := within(key, held[1])) is not None:
            return take(held[2], local)
        runs, spans = self._spans(key)
        if self._is_shared(key, spans):
            return self._fetch_shared(key, scratch)
        block = scratch.empty("chunks", [span.size for span in spans], self.dtype)
        places = product(*(end_to_end(axis) for axis in runs))
        regions = zip(product(*runs), places, strict=True)
        self.data(((region, block[place]) for region, place in regions), scratch)
        scratch.holds["chunks"] = self, spans, block
        return block

    @cached_property
    def _steps(self) -> tuple[int, ...]:
        return self.chunks or (1,) * len(self.shape)

    @cached_property
    def _chunk_bytes(self) -> int:
        return math.prod(map(min, self._steps, self.shape)) * self.dtype.itemsize

    def _spans(self, key: Key) -> tuple[list[list[slice]], list[np.ndarray]]:
        """The whole chunks that hold `key` along each axis, as runs and as indices."""
        runs = [chunk_runs(*axis) for axis in zip(key, self._steps, self.shape, strict=True)]
        return runs, [np.concatenate([np.arange(r.start, r.stop) for r in axis]) for axis in runs]

    def _is_shared(self, key: Key, spans: Key) -> bool:
        """Whether other reads will want the same chunks."""
        if decoded.READS.get() > 1 and self._chunk_bytes >= _SMALLEST_KEPT:
            return True
        return any(index.size < span.size for index, span in zip(key, spans, strict=True))

    def _fetch_shared(self, key: Key, scratch: Scratch) -> np.ndarray:
        out = scratch.empty("chunks", [index.size for index in key], self.dtype)
        axes = [chunk_shares(*axis) for axis in zip(key, self._steps, self.shape, strict=True)]
        shares = {
            index: [axis[number] for axis, number in zip(axes, index, strict=True)]
            for index in product(*axes)
        }

        def decode(indices: list[decoded.Index]) -> list[np.ndarray]:
            assert callable(self.data)
            regions = [tuple(share.region for share in shares[index]) for index in indices]
            chunks = [np.empty([r.stop - r.start for r in at], self.dtype) for at in regions]
            # What a large chunk is decoded in must not stay with every thread.
            memory = scratch if self._chunk_bytes <= decoded.BATCH_BYTES else Scratch()
            self.data(zip(regions, chunks, strict=True), memory)
            return chunks

        def use(index: decoded.Index, chunk: np.ndarray) -> None:
            place = tuple(share.place for share in shares[index])
            out[place] = indexed(chunk, [share.within for share in shares[index]])

        counts = {
            index: (
                math.prod(share.place.stop - share.place.start for share in own),
                math.prod(share.region.stop - share.region.start for share in own),
            )
            for index, own in shares.items()
        }
        self.kept.get(counts, self._chunk_bytes, decode, use)
        return out


@dataclass(eq=False)
class Store:
    """One file, Zarr group or xarray object."""

    origin: str
    arrays: dict[str, Array]
    attrs: Mapping[str, Any]
    coordinates: set[str] = field(default_factory=set)  # Beyond those that CF attributes name.
    notes: list[str] = field(default_factory=list)  # Reading its coordinates can add to them.
    # All descendants of a root group, by path; the error if a group's metadata is unreadable.
    subgroups: dict[str, "Store | InputError"] = field(default_factory=dict)
    inherited: frozenset[str] = frozenset()  # Names of the arrays that belong to an ancestor.
