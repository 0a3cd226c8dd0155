"""Write files and folders whole or not at all, and never over something that is not ours."""

import errno
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tailcast.errors import InputError

SCRATCH_PREFIX = ".tailcast-"
WORK = f"{SCRATCH_PREFIX}work"  # In an output folder: what a later run can reuse.
_LOCK = "lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
WRITE_ERRNOS = (*_NO_ROOM, errno.EROFS)
# A results or model directory has one of these, with a "format" that starts with "tailcast".
_MANIFESTS = ("receipt.json", "model.json")
FORMULA = r"[=+\-@\t\r]"  # A spreadsheet runs a cell that starts so; an apostrophe stops it.
# Text that needs one more apostrophe in a CSV file, so that a reader can always remove one.
NEEDS_ESCAPE = f"^'*{FORMULA}"


def require_new(path: Path) -> None:
    """Refuse a path that holds anything. An empty folder counts as new."""
    if os.path.lexists(path) and not (path.is_dir() and not contents(path)):
        raise InputError(f"{path} already exists. Choose another output with -o, or remove it.")
    require_permission(path)


def contents(folder: Path) -> list[str]:
    """The names in a folder, but for our own scratch space."""
    return [entry.name for entry in folder.iterdir() if not entry.name.startswith(SCRATCH_PREFIX)]


def is_output_directory(path: Path) -> bool:
    """Return whether `path` holds results or a model that tailcast wrote, or is still writing."""
    if any((path / name).exists() for name in (WORK, "checkpoint.safetensors")):
        return True
    for name in _MANIFESTS:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            if json.loads((path / name).read_bytes())["format"].startswith("tailcast "):
                return True
    return False


@contextmanager
def translate_netcdf_errors(path: Path) -> Iterator[None]:
    """Raise OSError where the NetCDF library fails to write `path`.

    It reports a full disk as an HDF error or as denied permission, so a test write finds the cause.
    """
    try:
        yield
    except (PermissionError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not str(error).startswith("NetCDF"):
            raise
        with path.open("ab") as file:
            file.write(bytes(2**20))
        raise OSError(errno.ENOSPC, f"{path.name} failed, as on a full disk ({error})") from None


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def staged(path: Path, *, index: str = "") -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block succeeds.

    The caller decides beforehand that whatever is at `path` may be replaced. `index` names a
    folder's list of its own files: see `_fill`.
    """
    target = path.resolve()
    try:
        with ExitStack() as stack:
            target.parent.mkdir(parents=True, exist_ok=True)
            home = target if _must_stay(target) else target.parent
            if (target / WORK).is_dir():
                home = stack.enter_context(work_folder(path))
            scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=home))
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            draft = scratch / "new" / target.name
            draft.parent.mkdir()
            yield draft
            if home == target.parent:
                _swap(draft, target, scratch / "old")
            else:
                _fill(draft, target, scratch / "old", index)
    except OSError as error:
        raise unwritable(path, error) from error


@contextmanager
def work_folder(output: Path) -> Iterator[Path]:
    """Hold the folder's lock, which dies with the process. If left empty, the folder is removed."""
    from filelock import FileLock, Timeout

    work = output.resolve() / WORK
    made = [work, *(folder for folder in work.parents if not folder.exists())]
    try:
        work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(work / _LOCK, is_singleton=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{output} is in use by another run. Wait for it, or choose another output with -o."
        ) from None
    except OSError as error:
        raise unwritable(output, error) from None
    try:
        for abandoned in work.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        yield work
    finally:
        with suppress(OSError):
            if lock.lock_counter == 1 and [entry.name for entry in work.iterdir()] == [_LOCK]:
                (work / _LOCK).unlink()
                for folder in made:
                    folder.rmdir()
        lock.release()


def require_local(path: Path, what: str) -> None:
    """As a `Path`, s3://bucket/run would name a new folder here. A password is never repeated."""
    if url := re.match(r"([a-z][\w+-]+):/", path.as_posix(), re.IGNORECASE):
        raise InputError(f"{what} must be on this machine, not at {url[1]}://. Give a local path.")


def require_permission(path: Path) -> None:
    """Refuse at once, not after hours of work, a place that we may not write to."""
    require_local(path, "The output")
    nearest = next(place for place in (path, *path.resolve().parents) if os.path.lexists(place))
    if nearest != path and not nearest.is_dir():
        raise _unwritable(path, f"{nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise _unwritable(path, "permission denied")


def unwritable(path: Path, error: OSError) -> InputError:
    if error.errno in _NO_ROOM:
        return InputError(
            f"Cannot write {path}: {error.strerror}. Make room, and run the same command again."
        )
    return _unwritable(path, error.strerror or str(error))


def _unwritable(path: Path, cause: str) -> InputError:
    return InputError(f"Cannot write {path}: {cause}. Choose another output with -o.")


def _must_stay(target: Path) -> bool:
    """Whether a folder can only be filled, not replaced. The user's shell may be standing in it."""
    movable = os.access(target.parent, os.W_OK) and not os.path.ismount(target)
    return target.is_dir() and (target == Path.cwd() or not movable)


def _swap(draft: Path, target: Path, retired: Path) -> None:
    _move_all([(target, retired)] * target.is_dir() + [(draft, target)])


def _fill(draft: Path, target: Path, retired: Path, index: str) -> None:
    """Wherever a kill stops this, the index lists as ours every file that is there."""
    retired.mkdir()
    moves = [(target / name, retired / name) for name in set(contents(target)) - {index}]
    names = sorted(contents(draft), key=lambda name: name != index)
    moves += [(draft / name, target / name) for name in names]
    has_old_index = bool(index) and (target / index).exists()
    if has_old_index:
        shutil.copy2(target / index, retired / index)
    try:
        _move_all(moves)
    except BaseException:
        if has_old_index:
            (retired / index).replace(target / index)
        raise


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename each source to its destination. If one fails, undo the earlier ones."""
    with ExitStack() as rollback:
        for source, destination in moves:
            source.replace(destination)
            rollback.callback(destination.replace, source)
        rollback.pop_all()
