"""What a URL names: a Zarr store, which stays where it is, or files, which are copied here."""

import atexit
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tailcast.errors import InputError
from tailcast.outputs import file_sha256
from tailcast.sources.storage.remote import Denied, Entry, Remote, start

_FILE_NAME = re.compile(r"\.(nc4?|h5|gri?b[12]?|[ct]sv|txt|dat|parquet|gz|bz2|zip)$", re.IGNORECASE)
_FILES_AT_ONCE = 16


@dataclass(frozen=True)
class Copy:
    path: Path
    sha256: str


_COPIES: dict[tuple[str, Entry], Copy] = {}  # A run opens its sources several times.


def resolve(url: str) -> list[tuple[Remote, Copy | None]]:
    """Each store or file that a URL or a pattern names, with its copy unless it is a store."""
    remote = Remote(url)
    if remote.is_web or "*" not in url:
        return [_one(remote)]
    paths = remote.signing_in(lambda: start(remote.call("_glob", "")).result())
    if not paths:
        raise InputError(f"{remote.origin} matches no file. Check the address.")
    matches = [Remote(f"{remote.protocol}://{path}", remote.signed) for path in sorted(paths)]
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        return list(pool.map(_one, matches))


def _one(remote: Remote) -> tuple[Remote, Copy | None]:
    return remote, remote.signing_in(lambda: None if _is_zarr(remote) else _copy(remote))


def _is_zarr(remote: Remote) -> bool:
    async def marked(key: str) -> bool:
        with suppress(Denied):  # As a bucket says "absent" to those who may not list it.
            if b"zarr_" in (await remote.once(remote.read, key) or b""):
                remote.metadata_key = key
                return True
        return False

    if _FILE_NAME.search(remote.origin):
        return False
    answers = [start(marked(key)) for key in ("zarr.json", ".zmetadata", ".zgroup")]
    return any(answer.result() for answer in as_completed(answers))


def _copy(remote: Remote) -> Copy:
    info = start(remote.call("_info", "")).result()
    is_store = remote.origin.rstrip("/").endswith(".zarr")
    if is_store:
        start(remote.once(remote.read, "zarr.json")).result()  # In case that was refused.
    if info is None:
        raise InputError(f"{remote.origin} does not exist. Check the address.")
    if is_store or info.get("type") == "directory":
        raise InputError(
            f"{remote.origin} is not a Zarr store. Check the address, or name its files with a "
            "pattern such as '*.nc'."
        )
    key = remote.url, Entry.of(info)
    if key not in _COPIES or not key[1].version:
        folder = Path(tempfile.mkdtemp(prefix="tailcast-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        path = folder / (PurePosixPath(remote.origin).name[-100:].lstrip(".") or "data")
        # The size of an encoded file is that of its compressed bytes, which the client decodes.
        is_encoded = bool(info.get("contentEncoding"))
        options = {"concurrency": 1} if is_encoded and not remote.is_web else {}  # For gcsfs.
        start(remote.call("_get_file", "", str(path), **options)).result()
        if not path.exists() or (path.stat().st_size < info["size"] and not is_encoded):
            raise InputError(f"{remote.origin} changed or vanished as it was read. Run again.")
        _COPIES[key] = Copy(path, file_sha256(path))
    return _COPIES[key]
