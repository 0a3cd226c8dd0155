"""Zarr 2 and 3 groups, on disk or behind a URL: their arrays and what these hold."""

import base64
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.arrays import LARGEST_AXIS, Array, Store
from tailcast.sources.chunking import Region
from tailcast.sources.formats.folders import Folder
from tailcast.sources.formats.zarr_chunks import StoredChunks
from tailcast.sources.gridded.cf_time import decode_dates, is_date, is_duration
from tailcast.sources.gridded.levels import is_member
from tailcast.sources.gridded.time_axes import is_lead
from tailcast.sources.scratch import Scratch
from tailcast.sources.storage.files import File

_STANDARD_EPOCH = re.compile(r"(0*1|1[0-8]\d\d|1900|1970)-0?1-0?1(?!\d)")


def open_zarr(file: File, absent: str | None, absent_status: str | None = None) -> Store:
    """Describe a Zarr store's groups and arrays without reading their values.

    `absent` says what a chunk that was never written means: "fill", "missing" or unknown.
    `absent_status` is "403" if the server answers so for such a chunk.
    """
    if absent not in (None, "fill", "missing"):
        raise InputError(f"{file.origin}: write absent_chunks=fill or absent_chunks=missing.")
    if absent_status and (absent_status != "403" or not absent):
        raise InputError(f"{file.origin}: write absent_status=403, together with absent_chunks=.")
    folder: Any
    if file.remote:
        from tailcast.sources.formats.remote_folder import RemoteFolder

        folder = RemoteFolder(file.remote)
        file.remote.accepts_403_as_absent = bool(absent_status)
    else:
        folder = Folder(file.path)
    with _translate_errors(file.origin):
        metadata = _Metadata(folder)
    root, paths = _open_group(metadata, file.origin, "", absent)
    while paths:
        path = paths.pop()
        try:
            group, children = _open_group(metadata, file.origin, path, absent)
            root.subgroups[path] = group
            paths += children
        except InputError as error:
            root.subgroups[path] = error
    if absent_status and file.remote:
        for store in (root, *root.subgroups.values()):
            if isinstance(store, Store):
                store.notes.append("Chunks answered with HTTP 403 are read as never written.")
    return root


@contextmanager
def _translate_errors(origin: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Metadata can be wrong in any way.
        raise InputError(
            f"{origin} is not a readable Zarr store ({type(error).__name__}: {error}). "
            "Check the address, or copy the store again."
        ) from None


def _open_group(
    metadata: "_Metadata", origin: str, path: str, absent: str | None
) -> tuple[Store, list[str]]:
    """Return the group at `path` and the paths of its child groups."""
    with _translate_errors(f"{origin}/{path}" if path else origin):
        store, child_paths = Store(origin, {}, metadata.read_attributes(path)), []
        for child_path, node in metadata.read_children(path).items():
            if "shape" in node:
                array = _array(
                    StoredChunks(metadata.folder, origin, child_path, node, absent), store
                )
                store.arrays[array.name] = array
            else:
                child_paths.append(child_path)
    return store, child_paths


class _Metadata:
    """A store's metadata documents, in the form of Zarr 3 for both versions."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        root = folder.documents(["zarr.json"])[0]
        self._is_version_3 = bool(root)
        self._consolidated: dict[str, Any] = {}
        # A consolidated copy can be stale, so it serves only where each request is slow.
        if folder.is_remote and root:
            if nodes := (root.get("consolidated_metadata") or {}).get("metadata"):
                self._consolidated = {f"{path}/zarr.json": node for path, node in nodes.items()}
                self._consolidated["zarr.json"] = root
        elif folder.is_remote:
            self._consolidated = (folder.documents([".zmetadata"])[0] or {}).get("metadata") or {}

    def _read_documents(self, paths: list[str], name: str) -> list[Any]:
        keys = [f"{path}/{name}".lstrip("/") for path in paths]
        if self._consolidated:
            return [self._consolidated.get(key) for key in keys]
        return self.folder.documents(keys)

    def read_attributes(self, path: str) -> dict[str, Any]:
        """Return the attributes of the group at `path`."""
        if self._is_version_3:
            return self._read_documents([path], "zarr.json")[0].get("attributes", {})
        return self._read_documents([path], ".zattrs")[0] or {}

    def read_children(self, path: str) -> dict[str, dict]:
        """Return the metadata of each array and group directly below `path`, by path."""
        if self._consolidated:
            nodes = {key.rpartition("/")[0] for key in self._consolidated} - {""}
            paths = sorted(node for node in nodes if node.rpartition("/")[0] == path)
        else:
            paths = [f"{path}/{name}".lstrip("/") for name in self.folder.children(path)]
        if self._is_version_3:
            documents = zip(paths, self._read_documents(paths, "zarr.json"), strict=True)
            return {child: node for child, node in documents if node}
        arrays, attributes = (self._read_documents(paths, name) for name in (".zarray", ".zattrs"))
        children = {
            child: {**array, "attributes": attrs or {}}
            for child, array, attrs in zip(paths, arrays, attributes, strict=True)
            if array
        }
        others = [child for child in paths if child not in children]
        groups = zip(others, self._read_documents(others, ".zgroup"), strict=True)
        return children | {child: group for child, group in groups if group}


def _array(chunks: StoredChunks, store: Store) -> Array:
    meta, attrs = chunks.meta, dict(chunks.meta.get("attributes", {}))
    dims = tuple(meta.get("dimension_names") or attrs.pop("_ARRAY_DIMENSIONS", ()))
    if len(dims) != len(meta["shape"]):
        raise InputError(
            f"{chunks.origin}: '{chunks.name}' does not name its axes. Write it with xarray."
        )
    name = chunks.name.rpartition("/")[2]
    array = Array(name, dims, chunks.size, chunks.dtype, attrs, chunks.load, chunks.shape)
    array.locate = chunks.locate
    if chunks.dtype.kind in "iuf":
        if isinstance(stated := attrs.get("_FillValue"), str):
            attrs["_FillValue"] = _fill_number(stated)
        # In Zarr 2 the fill value marks missing data. But 0 is also the default, and a dry day.
        if meta["zarr_format"] == 2 and chunks.fill is not None:
            array.missing = (chunks.fill,) if chunks.fill != 0 or "scale_factor" in attrs else ()
    is_axis, count = dims == (name,), math.prod(chunks.size)
    chunks.blank = _blank(array, chunks.fill, chunks.absent)
    if is_axis or (count == 1 and chunks.blank is None):
        array.data = partial(_load_labels, chunks, replace(array), chunks.absent == "fill", store)
        chunks.absent, chunks.blank = "fill", _blank(array, chunks.fill, "fill")
    if chunks.folder.is_remote and (is_axis or count == 1) and 0 < count <= LARGEST_AXIS:
        chunks.prefetch(chunks.find_chunks([np.arange(size) for size in chunks.size]))
    return array


def _fill_number(text: str) -> float:
    """In Zarr 3, xarray writes a float's bytes in Base64."""
    try:
        return float(text)
    except ValueError:
        return np.frombuffer(base64.b64decode(text), "<f8")[0]


def _load_labels(
    chunks: StoredChunks,
    array: Array,
    vouched: bool,
    store: Store,
    regions: Iterable[tuple[Region, np.ndarray]],
    scratch: Scratch,
) -> None:
    """A coordinate. Zarr leaves out a chunk that holds only a zero, and a bad copy any chunk."""
    ((region, out),) = regions
    if not (absent := chunks.load([(region, out)], scratch)):
        return
    labels, lost = out.ravel(), f"{chunks.origin}: chunk {absent[-1]} of a coordinate is absent"
    if array.dtype.kind not in "iuf" or chunks.fill or (labels == 0).sum() != 1:
        raise InputError(f"{lost}. Copy or write the store again.")
    if vouched or is_member(array) or _is_evenly_spaced_zero(labels):
        return
    if array.name == "step" and _is_analysis(store):
        return
    if labels.size == 1 and not is_date(array) and not (is_lead(array) or is_duration(array)):
        store.notes.append(f"'{array.name}' is not stored, as Zarr leaves out a zero, so it is 0.")
        return
    if not _starts_at_own_epoch(array, labels):
        raise InputError(
            f"{lost}, and Zarr would read it as {' '.join(['0', array.text('units')]).strip()}. "
            "Copy the store again, or add #absent_chunks=fill if that value is meant."
        )
    store.notes.append(
        f"The first '{array.name}' is not stored, as Zarr leaves out a zero, so it is taken for "
        "the date in its units."
    )


def _is_evenly_spaced_zero(labels: np.ndarray) -> bool:
    first = max(int(np.argmax(labels == 0)) - 1, 0)
    steps = np.diff(labels[first : first + 3].astype(float))
    return steps.size == 2 and steps[0] == steps[1]


def _is_analysis(store: Store) -> bool:
    """Whether cfgrib's two kinds of date agree, which shows that its step is 0."""
    start, valid = store.arrays.get("time"), store.arrays.get("valid_time")
    return bool(start and valid and np.array_equal(decode_dates(start), decode_dates(valid)))


def _starts_at_own_epoch(array: Array, labels: np.ndarray) -> bool:
    """Whether dates look counted from the first of them, as xarray counts by default."""
    epoch, steps = array.text("units").partition(" since ")[2], np.diff(labels)
    if not epoch or _STANDARD_EPOCH.match(epoch) or labels[0] != 0:
        return False
    return steps.size < 2 or steps[0] <= steps[1:].max()


def _blank(array: Array, fill: Any, absent: str | None) -> Any:
    """What to put for an absent chunk; None where a lost chunk would pass for data."""
    if array.dtype.kind == "M":
        return None
    if array.dtype.kind not in "iuf":
        return np.array("" if array.dtype.kind in "OSU" else 0).astype(array.dtype)
    if absent == "fill" or (
        fill is not None and fill and (np.isnan(fill) or fill in array.markers)
    ):
        return fill or 0
    if absent == "missing" and array.dtype.kind == "f":
        return np.nan
    return array.markers[0] if absent == "missing" and array.markers.size else None
