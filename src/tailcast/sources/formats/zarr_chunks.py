"""A Zarr array's chunks. numcodecs decodes ordinary ones in place, and zarr-python the rest."""

import json
import math
import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product
from typing import Any, NamedTuple

import numcodecs
import numpy as np
from numcodecs.errors import UnknownCodecError

from tailcast.errors import InputError
from tailcast.sources.chunking import Key, Region, chunk_runs, chunks_at
from tailcast.sources.formats.folders import Address, Shards
from tailcast.sources.scratch import Scratch
from tailcast.sources.tracing import Piece

_PLAIN_TYPES = ("bool", "int", "uint", "float")
_BYTE_CODECS = {"blosc", "zstd", "gzip", "crc32c"}
_LARGE_CHUNK, _MOST_WARMED = 2**22, 2**29  # Bytes, decoded.
_IN_FLIGHT_BYTES = 2**26  # For one read of a remote store.


class _Overlap(NamedTuple):
    """The part of a rectilinear chunk that a read needs."""

    chunk_shape: tuple[int, ...]
    region: Region


@dataclass
class StoredChunks:
    """The chunks of one array."""

    folder: Any  # A `Folder` or a `RemoteFolder`.
    origin: str
    name: str
    meta: Mapping[str, Any]
    absent: str | None
    blank: Any = None

    def __post_init__(self) -> None:
        meta = self.meta
        self.size = tuple(meta["shape"])
        self._shard_layout: dict[str, bool] | None = None  # The keywords of `Shards`.
        self._shards: dict[tuple[int, ...], Shards] = {}  # By their chunk counts.
        self._edges: list[list[int]] = []  # Of the files along each axis, if they vary in size.
        self._unsupported: str | None = None  # Reported on reading, so other arrays stay usable.
        self._prefetched: set[tuple[int, ...]] = set()
        self.order = meta.get("order", "C")
        if "pickle" in json.dumps([meta.get(k) for k in ("codecs", "filters", "compressor")]):
            raise InputError(f"{self.origin}: '{self.name}' is pickled, which is unsafe to read.")
        self.codecs: list[Any] | None
        self.prefix: list[str]
        if meta["zarr_format"] == 2:
            self.shape, self.dtype = tuple(meta["chunks"]), np.dtype(meta["dtype"])
            self.prefix, self.separator = [], meta.get("dimension_separator") or "."
            steps = [*(meta.get("filters") or ()), meta.get("compressor")]
            try:
                self.codecs = [numcodecs.get_codec(step) for step in steps if step]
            except UnknownCodecError as error:
                self.codecs, self._unsupported = [], f"the codec {error.codec_id}"
        else:
            self._describe_version_3()
        fill = meta["fill_value"]
        if isinstance(fill, str) and fill.startswith("0x"):
            fill = np.frombuffer(bytes.fromhex(fill[2:]), self.dtype.newbyteorder(">"))[0]
        self.fill = self.dtype.type(fill) if fill is not None and self.dtype.kind in "iuf" else None

    def _describe_version_3(self) -> None:
        meta, keys = self.meta, self.meta["chunk_key_encoding"]
        self.prefix = ["c"] if keys["name"] == "default" else []
        usual = "/" if self.prefix else "."
        self.separator = keys.get("configuration", {}).get("separator", usual)
        grid, steps = meta["chunk_grid"], meta["codecs"]
        if grid["name"] == "rectilinear":
            axes = zip(grid["configuration"]["chunk_shapes"], self.size, strict=True)
            self._edges = [_expand_edges(lengths, size) for lengths, size in axes]
            # Callers plan reads on a regular grid, whose chunks are as large as the largest.
            self.shape = tuple(int(np.diff(edges).max(initial=1)) for edges in self._edges)
        elif grid["name"] == "regular":
            self.shape = tuple(grid["configuration"]["chunk_shape"])
        else:
            self.shape, self._unsupported = (1,) * len(self.size), f"the chunk grid {grid['name']}"
        if meta.get("storage_transformers"):
            self._unsupported = "a storage transformer"
        if [step["name"] for step in steps] == ["sharding_indexed"]:
            sharding = steps[0]["configuration"]
            self._shard_shape, steps = self.shape, sharding["codecs"]
            self.shape = tuple(sharding["chunk_shape"])
            self._shard_layout = {
                "index_first": sharding.get("index_location") == "start",
                "checked": sharding["index_codecs"][-1]["name"] == "crc32c",
            }
        self._steps = steps
        names = [step["name"] for step in steps]
        plain = str(meta["data_type"]).startswith(_PLAIN_TYPES)
        self.dtype = np.dtype(meta["data_type"]) if plain else self._open_as_array(self.shape).dtype
        self.codecs = None
        if plain and names[0] == "bytes" and set(names[1:]) <= _BYTE_CODECS:
            big = steps[0].get("configuration", {}).get("endian") == "big"
            self.dtype = self.dtype.newbyteorder(">" if big else "<").newbyteorder("|")
            self.codecs = [numcodecs.get_codec({"id": name}) for name in names[1:]]
        elif self.dtype.kind == "T":
            self.dtype = np.dtype(object)
        if self.codecs is None and (unknown := [name for name in names if not _has_codec(name)]):
            self._unsupported = f"the codec {unknown[0]}"

    def _open_as_array(self, shape: tuple[int, ...], data: Any = None) -> Any:
        """One chunk as an array of its own, so that zarr-python decodes but never reads."""
        import zarr
        from zarr.core.buffer.cpu import Buffer

        meta = {
            **self.meta,
            "shape": shape,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape}},
            "chunk_key_encoding": {"name": "default"},
            "codecs": self._steps,
        }
        files = {"zarr.json": json.dumps(meta).encode()}
        if data is not None:
            files["c" + "/0" * len(self.shape)] = bytes(data)
        store = zarr.storage.MemoryStore({k: Buffer.from_bytes(v) for k, v in files.items()})
        return zarr.open_array(store, mode="r", zarr_format=3)

    @cached_property
    def _bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @cached_property
    def _encoding(self) -> str:
        kept = {k: v for k, v in self.meta.items() if k not in ("shape", "attributes")}
        return json.dumps([kept, self.absent], sort_keys=True)

    def _address(self, index: tuple[int, ...]) -> Address:
        inner: tuple[int, ...] = ()
        shards = None
        if self._shard_layout:
            index, inner, counts = zip(
                *map(self._find_shard, range(len(index)), index), strict=True
            )
            # `Shards` compare by identity, so equal addresses need the same instance.
            shards = self._shards.get(counts) or self._shards.setdefault(
                counts, Shards(counts, **self._shard_layout)
            )
        key = f"{self.name}/{self.separator.join(map(str, [*self.prefix, *index])) or 0}"
        return Address(key, shards, inner)

    def _find_shard(self, axis: int, chunk_index: int) -> tuple[int, int, int]:
        """Return the shard's index, the chunk's index in it, and its chunk count along `axis`."""
        length = self.shape[axis]
        if not self._edges:
            count = self._shard_shape[axis] // length
            return *divmod(chunk_index, count), count
        edges = self._edges[axis]
        shard = bisect_right(edges, chunk_index * length) - 1
        count = (edges[shard + 1] - edges[shard]) // length
        return shard, chunk_index - edges[shard] // length, count

    @property
    def _has_uniform_chunks(self) -> bool:
        """Shards may vary in size, but the chunks inside them do not."""
        return not self._edges or self._shard_layout is not None

    def find_chunks(self, key: Key) -> list[tuple[int, ...]]:
        """Return the index of each stored chunk that a read of `key` decodes."""
        if self._has_uniform_chunks:
            return chunks_at(key, self.shape)
        axes = [
            sorted({i for run in chunk_runs(index, length, size) for i in _find_span(edges, run)})
            for index, length, size, edges in zip(
                key, self.shape, self.size, self._edges, strict=True
            )
        ]
        return list(product(*axes))

    def locate(self, key: Key) -> Piece:
        folder, touched = self.folder, self.find_chunks(key)

        def files() -> list[str]:
            return list(dict.fromkeys(self._address(index).key for index in touched))

        def stored() -> dict[Any, int]:
            sizes = folder.sizes(self.name, [self._address(index) for index in touched])
            return {(folder.root, self.name, at): n for at, n in zip(touched, sizes, strict=True)}

        def prefetch(values: bool, stamps: bool) -> None:
            if values:
                self.prefetch(touched)
            if stamps:
                folder.prefetch_stamps(self.name, files())

        slow = self._bytes >= _LARGE_CHUNK and len(touched) * self._bytes <= _MOST_WARMED
        warms = slow and not folder.is_remote and hasattr(os, "posix_fadvise")
        # A download arrives in parts, which are then joined.
        arriving = min(len(touched) * self._bytes, max(self._bytes, _IN_FLIGHT_BYTES))
        return Piece(
            stamp=lambda: [self._encoding, folder.stamps(self.name, files())],
            stored=stored,
            prefetch=prefetch if folder.is_remote else None,
            warm=(lambda: self.prefetch(touched)) if warms else None,
            working_bytes=arriving * folder.is_remote,
        )

    def prefetch(self, indices: list[tuple[int, ...]]) -> None:
        # A chunk that is wanted again is kept once it is decoded.
        new = [index for index in indices if index not in self._prefetched]
        self._prefetched.update(new)
        self.folder.prefetch([self._address(index) for index in new], self._bytes)

    def load(self, regions: Iterable[tuple[Region, np.ndarray]], scratch: Scratch) -> list[str]:
        """Fill each array with its region, and say which chunks were absent."""
        if self._unsupported:
            raise InputError(
                f"{self.origin}: '{self.name}' uses {self._unsupported}, which is not installed or "
                "not supported. Open the store with xarray and rewrite it with default encoding."
            )
        absent = []
        targets = [target for region, out in regions for target in self._targets(region, out)]
        addresses = [address for address, _, _ in targets]
        found = self.folder.chunks(addresses, scratch, self._bytes)
        for address, out, overlap in targets:
            try:
                if (data := next(found)) is None:
                    out[...] = self._for_absent(address)
                    absent.append(address.key)
                elif overlap is None:
                    self._decode(data, out, self.shape, scratch)
                else:
                    chunk = scratch.empty("rectilinear chunk", overlap.chunk_shape, self.dtype)
                    self._decode(data, chunk, overlap.chunk_shape, scratch)
                    out[...] = chunk[overlap.region]
            except (InputError, MemoryError):
                raise
            except OSError as error:
                if not error.errno:  # A codec's, such as gzip's.
                    raise self._report_damage(address, error) from None
                raise InputError(
                    f"{self.origin}: chunk {address.key} cannot be read: {error.strerror}."
                ) from None
            except Exception as error:  # Each codec raises its own kinds.
                raise self._report_damage(address, error) from None
        return absent

    def _report_damage(self, address: Address, error: Exception) -> InputError:
        return InputError(
            f"{self.origin}: chunk {address.key} is damaged or unreadable "
            f"({type(error).__name__}: {error}). Copy or write the store again."
        )

    def _targets(
        self, region: Region, out: np.ndarray
    ) -> Iterator[tuple[Address, np.ndarray, _Overlap | None]]:
        """Yield each chunk of `region`, the view of `out` that it fills, and the part needed."""
        if not self._has_uniform_chunks:
            for index in product(*map(_find_span, self._edges, region)):
                overlaps = map(_intersect_chunk, self._edges, index, region)
                shape, in_chunk, in_output = zip(*overlaps, strict=True)
                yield self._address(index), out[in_output], _Overlap(shape, in_chunk)
            return
        axes = [
            [(i // n, slice(i - r.start, i - r.start + n)) for i in range(r.start, r.stop, n)]
            for r, n in zip(region, self.shape, strict=True)
        ]
        for chunk in product(*axes):
            where = tuple(output_slice for _, output_slice in chunk)
            address = self._address(tuple(number for number, _ in chunk))
            yield address, out[where] if where else out, None

    def _for_absent(self, address: Address) -> Any:
        sure = not self.folder.is_remote or self.folder.never_written(self.name, address)
        if self.blank is None:
            raise InputError(
                f"{self.origin}: chunk {address.key} is absent, and Zarr would read it as "
                f"{self.fill or 0}. Copy the store again; or add #absent_chunks=fill if that "
                "value is meant, or #absent_chunks=missing if it is not."
            )
        if not (sure or self.absent):
            raise InputError(
                f"{self.origin}: the server does not find chunk {address.key}. Run again; or add "
                "#absent_chunks=missing if the store leaves out chunks that hold no data."
            )
        return self.blank

    def _decode(self, data: Any, out: np.ndarray, shape: tuple[int, ...], scratch: Scratch) -> None:
        if self.codecs is None:
            out[...] = self._open_as_array(shape, data)[tuple(map(slice, out.shape))]
            return
        names = [codec.codec_id for codec in self.codecs]
        byte_count = math.prod(shape) * self.dtype.itemsize
        if len(names) == 1 and _stated_size(names[0], data) == byte_count:
            in_place = out.shape == shape and out.flags.c_contiguous and self.order == "C"
            target = out if in_place else scratch.empty("chunk", shape, self.dtype)
            data = self.codecs[0].decode(data, target.reshape(-1).view(np.uint8))
            if in_place:
                return
        else:
            for name, codec in zip(names[::-1], self.codecs[::-1], strict=True):
                _stated_size(name, data)
                data = codec.decode(data)
        flat = data if self.dtype.kind == "O" else np.frombuffer(data, self.dtype)
        whole = flat.reshape(shape, order=self.order)
        out[...] = whole[tuple(slice(size) for size in out.shape)]


def _expand_edges(lengths: int | list, axis_size: int) -> list[int]:
    """Return the chunk boundaries along one axis of a rectilinear grid.

    `lengths` is one length for all chunks, or a list of lengths and [length, count] pairs.
    """
    if isinstance(lengths, int):
        return list(range(0, axis_size + lengths, lengths))
    expanded: list[int] = []
    for item in lengths:
        length, count = item if isinstance(item, list) else (item, 1)
        expanded += [length] * min(count, axis_size)
    if min(expanded, default=1) < 1 or sum(expanded) < axis_size:
        raise ValueError(f"the rectilinear chunks do not cover an axis of length {axis_size}")
    return [0, *accumulate(expanded)]


def _find_span(edges: list[int], span: slice) -> range:
    """Return the indices of the chunks that overlap `span`."""
    return range(bisect_right(edges, span.start) - 1, bisect_left(edges, span.stop))


def _intersect_chunk(edges: list[int], index: int, span: slice) -> tuple[int, slice, slice]:
    """Return a chunk's length, and its overlap with `span` relative to itself and to `span`."""
    start, stop = edges[index : index + 2]
    low, high = max(start, span.start), min(stop, span.stop)
    return (
        stop - start,
        slice(low - start, high - start),
        slice(low - span.start, high - span.start),
    )


def _has_codec(name: str) -> bool:
    from zarr.registry import get_codec_class

    try:
        return get_codec_class(name) is not None
    except (KeyError, ValueError):
        return False


def _stated_size(codec: str, data: Any) -> int | None:
    """The decoded size that a Blosc or Zstandard header gives, checked before it is trusted."""
    header = bytes(memoryview(data)[:16]) if codec in ("blosc", "zstd") else b""
    if codec == "blosc":
        # Blosc would read past the end of a chunk that is shorter than its header says.
        if len(header) < 16 or int.from_bytes(header[12:], "little") > len(data):
            raise ValueError("it is cut short")
        return int.from_bytes(header[4:8], "little")
    if len(header) == 16 and header[4] & 0b11000011 == 0b10000000:  # RFC 8878: a 4-byte size.
        start = 5 if header[4] & 0b100000 else 6
        return int.from_bytes(header[start : start + 4], "little")
    return None
