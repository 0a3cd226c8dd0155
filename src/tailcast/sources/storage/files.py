"""Finding the files that a source names, and telling their formats from their contents."""

import atexit
import bz2
import errno
import fnmatch
import glob
import gzip
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tailcast.errors import InputError
from tailcast.outputs import is_output_directory
from tailcast.sources.storage.addresses import is_url, resembles_url, shown
from tailcast.sources.tracing import file_stamp

if TYPE_CHECKING:
    from tailcast.sources.storage.remote import Remote

Format = Literal["Zarr", "NetCDF", "GRIB", "archive", "table"]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
LARGEST_ARCHIVE = 20 * 2**30  # Bytes, once unpacked.
LARGEST_EXPANSION = 1000  # Times the archive's own size.
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
_ZARR_MARKS = ("zarr.json", ".zgroup", ".zmetadata", ".zarray")
_WILDCARD = re.compile(r"[*?[]")
_SIDECARS = (".idx", ".index", ".md5", ".sha256", ".md", ".json", ".html")


@dataclass(frozen=True)
class File:
    location: Path | str  # Text for a store behind a URL, without any secret.
    origin: str  # For messages.
    format: Format
    found_as: tuple = ()  # Its `file_stamp` before anything was read.
    copy_of: tuple = ()  # For a temporary copy, the stamp of what it was made from.
    remote: "Remote | None" = None

    def stamp(self) -> tuple:
        return self.copy_of or self.found_as

    def require_unchanged(self) -> None:
        """Its labels were read once, and would not fit another file's values."""
        path, size, modified, _ = self.found_as
        with suppress(OSError):
            if file_stamp(path)[1:3] == (size, modified):
                return
        raise InputError(
            f"{self.origin} was changed or removed while it was in use. Run again, on a copy if "
            "it is still being written."
        )

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def real_path(self) -> str:
        """Absolute and without links, so that a change of folder does not lose it."""
        return self.found_as[0] if self.found_as else os.path.realpath(self.location)


def find_files(names: list[Any]) -> list[File]:
    """Each file or store once, with globs, folders and archives opened up."""
    found: dict[str, File] = {}
    for file in (file for name in names for file in _named(str(name))):
        found.setdefault(file.remote.url if file.remote else file.real_path, file)
    return list(found.values())


def _named(text: str) -> list[File]:
    text = text.removeprefix("file://")
    if is_url(text):
        return list(_behind(text))
    path = Path(text).expanduser()
    try:
        if text and path.exists():
            found = list(_at(path, str(path)))
        else:
            matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
            skipped = set(_SIDECARS) - {path.suffix}
            kept: Iterable[Path] = (
                match for match in matches if text and match.suffix not in skipped
            )
            # A pattern with a fixed file name, as in runs/*/best_tracks.csv, may mean an output.
            if _WILDCARD.search(path.name):
                kept = _drop_outputs(kept, path)
            found = [file for match in kept for file in _at(match, str(match))]
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:  # As a signed address without its scheme is.
            place = shown(error.filename or text)
            raise InputError(f"{place} cannot be read: {error.strerror}.") from None
        found = []
    if not found:
        raise _nothing_at(text, path)
    return found


def _nothing_at(text: str, path: Path) -> InputError:
    if text and os.path.isdir(path):  # noqa: PTH112 (never raises)
        return InputError(f"{text} holds no data files. Check the path.")
    safe = shown(text) or "An empty path"
    cause = "matches no file" if re.search(r"[*?]", safe) else "does not exist"
    hint = ", and begin a URL with https://, s3:// or gs://" if resembles_url(text) else ""
    return InputError(f"{safe} {cause}. Check the path{hint}.")


def _behind(url: str) -> Iterator[File]:
    from tailcast.sources.storage.downloads import resolve

    for remote, copy in resolve(url):
        if copy is None:
            yield File(shown(remote.url), remote.origin, "Zarr", remote=remote)
        else:
            for file in _at(copy.path, remote.origin):
                yield replace(file, copy_of=(copy.sha256, file.origin))


def _at(path: Path, origin: str) -> Iterator[File]:
    if not path.is_dir():
        stamp = file_stamp(os.path.realpath(path))
        file = File(path, origin, _format(path, origin), stamp)
        yield from _unpacked(file) if file.format == "archive" else [file]
    elif any((path / mark).exists() for mark in _ZARR_MARKS):
        yield File(path, origin, "Zarr")
    elif (path / "snapshots").is_dir() and (path / "manifests").is_dir():
        raise InputError(
            f"{origin} is an Icechunk repository. Open it with icechunk and xarray, and pass the "
            "Dataset in Python."
        )
    else:
        for child in sorted(path.iterdir()):
            if not _is_ignored(child) and not (child.is_dir() and is_output_directory(child)):
                yield from _at(child, f"{origin}/{child.name}")


def _is_ignored(path: Path) -> bool:
    """Return whether a directory's entry is hidden, documentation or a sidecar file."""
    prefixes = (".", "_", "readme", "license")
    return path.name.lower().startswith(prefixes) or path.suffix in _SIDECARS


def _drop_outputs(matches: Iterable[Path], pattern: Path) -> Iterator[Path]:
    """Yield the matches that a wildcard did not reach through one of our output directories."""
    fixed_directories, is_output = set(pattern.parents), cache(is_output_directory)
    for match in matches:
        directories = [*match.parents, match] if match.is_dir() else match.parents
        if not any(is_output(path) for path in directories if path not in fixed_directories):
            yield match


def would_include(name: str, output: Path) -> bool:
    """Return whether the input path or pattern `name` would find `output` once it exists."""
    if is_url(name := name.removeprefix("file://")):
        return False
    path, target = Path(name).expanduser(), output.resolve()
    if os.path.isdir(path):  # noqa: PTH112 (never raises)
        if not target.is_relative_to(root := path.resolve()):
            return False
        return not any(_is_ignored(Path(part)) for part in target.relative_to(root).parts)
    if not _WILDCARD.search(name) or os.path.lexists(path):
        return False
    return _match_prefix(Path(os.path.realpath(path)).parts, target.parts)


def _match_prefix(pattern: tuple[str, ...], parts: tuple[str, ...]) -> bool:
    """Return whether the parts of a glob match a path or one of its parent directories."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return any(_match_prefix(pattern[1:], parts[index:]) for index in range(len(parts)))
    return fnmatch.fnmatch(parts[0], pattern[0]) and _match_prefix(pattern[1:], parts[1:])


def _format(path: Path, origin: str) -> Format:
    with path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise InputError(f"{origin} is empty. Download or write it again.")
    if head.startswith(b"PK\3\4") and path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return "archive"
    if head[:3] in _COMPRESSED:  # A table's reader streams it, and reports any damage.
        with suppress(*_DAMAGE), _COMPRESSED[head[:3]](path) as file:
            return "table" if _plain_format(file.read(4096)) == "table" else "archive"
    return _plain_format(head)


def _plain_format(head: bytes) -> Format:
    if re.match(rb"CDF[\1\2\5]|(.{512}|.{1024}|.{2048})?\x89HDF", head, re.DOTALL):
        return "NetCDF"
    # A bulletin header may come before the first message.
    is_grib = re.search(rb"GRIB...[\1\2]", head, re.DOTALL) and not head.startswith(b"PAR1")
    return "GRIB" if is_grib else "table"


def _unpacked(archive: File) -> list[File]:
    path, origin, stamp = archive.path, archive.origin, archive.found_as
    limit = min(LARGEST_ARCHIVE, LARGEST_EXPANSION * path.stat().st_size)
    try:
        unpacked = _unpack(path.resolve(), limit, stamp)
    except _DAMAGE as error:
        raise InputError(f"{origin} cannot be unpacked ({error}). Download it again.") from None
    if unpacked is None:
        raise InputError(
            f"{origin} unpacks to over {LARGEST_ARCHIVE >> 30} GB or {LARGEST_EXPANSION} times its "
            "size, or holds another archive. Unpack it yourself and name the files."
        )
    return [
        replace(file, copy_of=(stamp, str(file.path.relative_to(unpacked))))
        for file in _at(unpacked, origin)
    ]


@cache
def _unpack(path: Path, limit: int, stamp: tuple) -> Path | None:
    """A temporary copy of what an archive holds, kept until the program ends."""
    folder = Path(tempfile.mkdtemp(prefix="tailcast-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with path.open("rb") as file:
        decompress = _COMPRESSED.get(file.read(3))
    if decompress:
        with decompress(path) as source, (folder / "data").open("wb") as copy:
            while copy.tell() <= limit and copy.write(source.read(2**20)):
                pass
            return folder / "data" if copy.tell() <= limit else None
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > limit:
            return None
        if any(archive.open(member).read(4) == b"PK\3\4" for member in members):
            return None
        archive.extractall(folder)
    return folder
