"""NetCDF 3 and 4. Files are closed between reads, so any number of them can be joined."""

import math
import mmap
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from tailcast.errors import InputError
from tailcast.sources.arrays import Array, Store
from tailcast.sources.chunking import Key, Region, chunks_at
from tailcast.sources.formats.netcdf_classic import classic_size
from tailcast.sources.scratch import Scratch
from tailcast.sources.storage.files import File
from tailcast.sources.tracing import Piece

_LOCK = threading.Lock()  # The C libraries are not thread-safe, even for different files.
_OPEN: dict[tuple, netCDF4.Dataset] = {}  # By stamp. The one read longest ago comes first.
_KEEPERS: list[None] = []  # One for each `kept_open` in force.
_MOST_OPEN = 4
_CACHE_BYTES = 2**20
_READ_WHOLE = 2**18  # Values that take less time to read than their file does to open.
_MANY_FILES, _SMALL_FILE_BYTES = 16, 2**20
_HELD_BYTES = 2**27  # Of all the small files of one source.


def open_netcdf(found: File, *, among: int = 1) -> Store:
    """`among` is how many files are read together. Many small ones are read as they are opened,
    since opening each again would take far longer than its values do."""
    room = min(_SMALL_FILE_BYTES, _HELD_BYTES // among) if among >= _MANY_FILES else 0
    stored_bytes, content = found.found_as[1], None
    with found.path.open("rb") as file:
        if (mark := file.read(3)) == b"CDF" and stored_bytes < classic_size(file):
            raise _damaged(found, "it is shorter than its header says")
        if mark != b"CDF" and stored_bytes <= room:  # HDF5 opens faster from memory.
            content = mark + file.read()
    with _opened(found, content) as dataset, ExitStack() as stack:
        groups = dict(_walk_groups(dataset))
        variables = (variable for group in groups.values() for variable in group.variables.values())
        if content is None and any(map(_is_variable_length, variables)):
            dataset = stack.enter_context(_open_mapped(found))
            groups = dict(_walk_groups(dataset))
        stores = {path: Store(found.origin, {}, group.__dict__) for path, group in groups.items()}
        arrays = {}
        for path, group in groups.items():
            for name, variable in group.variables.items():
                key = f"{path}/{name}".lstrip("/")
                arrays[key] = stores[path].arrays[name] = _array(
                    variable, partial(_load, found, key)
                )
        decoded = sum(array.size * array.dtype.itemsize for array in arrays.values())
        for key, array in arrays.items():
            # The library does not say how large a compressed chunk is, so all get the file's ratio.
            array.locate = partial(_locate, found, key, array, stored_bytes / max(decoded, 1))
            if decoded <= room and callable(array.data):
                with suppress(OSError, RuntimeError):  # Whoever wants these values is told.
                    array.data = dataset[key][...]
        root = stores.pop("")
        root.subgroups.update(stores)
        return root


def _is_variable_length(variable: netCDF4.Variable) -> bool:
    return isinstance(variable.datatype, netCDF4.VLType)


@contextmanager
def _open_mapped(file: File) -> Iterator[netCDF4.Dataset]:
    """Open a memory map of the file, which shares no state with other handles on it.

    HDF5 crashes if strings are read through successive handles while another stays open, as the
    caller's xarray Dataset may.
    """
    with Path(file.real_path).open("rb") as handle:
        mapping = mmap.mmap(handle.fileno(), 0, access=mmap.ACCESS_READ)
    with netCDF4.Dataset(file.real_path, memory=mapping) as dataset:
        dataset.set_auto_maskandscale(False)
        dataset.set_auto_chartostring(False)
        yield dataset


def _walk_groups(group: netCDF4.Dataset) -> Iterator[tuple[str, netCDF4.Dataset]]:
    yield group.path.lstrip("/"), group
    for child in group.groups.values():
        yield from _walk_groups(child)


def _locate(file: File, path: str, array: Array, ratio: float, key: Key) -> Piece:
    # Without chunks, a map is read as one.
    chunks = array.chunks or (*[1] * len(key[:-2]), *(index.size for index in key[-2:]))
    touched, size = chunks_at(key, chunks), math.prod(chunks) * array.dtype.itemsize
    return Piece(
        # Arrays in different groups can share a name.
        file.stamp if path == array.name else lambda: (*file.stamp(), path),
        lambda: {(file.location, path, at): round(size * ratio) for at in touched},
        working_bytes=(len(touched) + 1) * size,  # The library reads into arrays of its own.
    )


@contextmanager
def kept_open() -> Iterator[None]:
    """For many small reads: within this, the last few files stay open between them."""
    _KEEPERS.append(None)
    try:
        yield
    finally:
        _KEEPERS.pop()
        with _locked():
            pass  # Leaving it closes them.


@contextmanager
def _locked() -> Iterator[None]:
    # Data that the user opened with xarray is read through the same C libraries.
    xarray_lock = getattr(sys.modules.get("xarray.backends.netCDF4_"), "NETCDF4_PYTHON_LOCK", None)
    with _LOCK, xarray_lock or nullcontext():
        try:
            yield
        finally:
            while len(_OPEN) > (_MOST_OPEN if _KEEPERS else 0):
                _OPEN.pop(next(iter(_OPEN))).close()


@contextmanager
def _opened(file: File, content: bytes | None = None) -> Iterator[netCDF4.Dataset]:
    key = file.found_as
    try:
        with _locked():
            if (dataset := _OPEN.pop(key, None)) is None:
                dataset = netCDF4.Dataset(file.real_path, memory=content)
            _OPEN[key] = dataset
            dataset.set_auto_maskandscale(False)
            dataset.set_auto_chartostring(False)
            yield dataset
    except (OSError, RuntimeError, UnicodeError, LookupError, AttributeError) as error:
        raise _explain_failure(file, error) from None


def _explain_failure(file: File, error: Exception) -> InputError:
    """Distinguish system errors and unsupported features from damage."""
    cause = getattr(error, "strerror", None) or str(error)
    if (getattr(error, "errno", None) or 0) > 0 and not cause.startswith("Invalid argument"):
        return InputError(f"{file.origin} cannot be read: {cause}.")
    if "undefined filter" in cause:
        return InputError(
            f"{file.origin} is compressed with an HDF5 filter that is not installed. Set "
            "HDF5_PLUGIN_PATH to the filter's directory, or rewrite the file with zlib."
        )
    if "HDF error" in cause and _is_locked(file):
        return InputError(f"{file.origin} is open for writing elsewhere. Close it and run again.")
    return _damaged(file, cause)


def _is_locked(file: File) -> bool:
    """Return whether a writer holds HDF5's lock on the file."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        with file.path.open("rb") as handle:
            fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _damaged(file: File, cause: str) -> InputError:
    return InputError(
        f"{file.origin} is truncated or damaged ({cause}). Download or write it again."
    )


def _array(variable: netCDF4.Variable, load: Any) -> Array:
    name, dims, shape, attrs = variable.name, variable.dimensions, variable.shape, variable.__dict__
    dtype = np.dtype(object if _is_variable_length(variable) else variable.dtype)
    if dtype == "S1" and dims and 0 not in shape:  # Text, with its characters along an axis.
        text = np.ascontiguousarray(variable[...]).view(f"S{shape[-1]}")[..., 0]
        return Array(name, dims[:-1], shape[:-1], text.dtype, attrs, text)
    # What was never written holds the default fill value.
    unwritten = dtype.kind in "iuf" and dtype.itemsize > 1 and "_FillValue" not in attrs
    missing = (float(netCDF4.default_fillvals[dtype.str[1:]]),) if unwritten else ()
    if not dims or dims == (name,) or dtype.kind == "O":
        return Array(name, dims, shape, dtype, attrs, np.asarray(variable[...]), (), missing)
    whole = shape if 0 < math.prod(shape) <= _READ_WHOLE else ()
    chunks = tuple(stated) if isinstance(stated := variable.chunking(), list) else whole
    return Array(name, dims, shape, dtype, attrs, load, chunks, missing)


def _load(
    found: File,
    name: str,
    regions: Iterable[tuple[Region, np.ndarray]],
    scratch: Scratch,
) -> None:
    found.require_unchanged()
    with _opened(found) as dataset:
        variable = dataset[name]
        # Chunks are read whole and kept by us, so the library's cache would only take memory.
        # netCDF-C loses a variable that is named like a dimension when its cache is resized.
        chunked = isinstance(variable.chunking(), list)
        resizable = chunked and variable.name not in variable.group().dimensions
        if resizable and variable.get_var_chunk_cache()[0] > _CACHE_BYTES:
            variable.set_var_chunk_cache(_CACHE_BYTES)
        for region, out in regions:
            out[...] = variable[region]
