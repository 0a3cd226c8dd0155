"""Remove directories and the user's name from the paths in an output, which may be forwarded."""

import getpass
import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tailcast.arguments import several
from tailcast.sources.selector import as_source
from tailcast.sources.storage.addresses import is_url

PATH_OVERRIDES = ("positions",)  # Overrides whose value names a file.
_USER_PLACEHOLDER = "$USER"
_SEPARATOR = r"[/\\]+(?:\.[/\\]+)*"  # Also matches "//" and "/./".


def make_source_redactor(*inputs: Any) -> Callable[[str], str]:
    """Return `make_path_redactor` of the files in `inputs`: each a source, a list or None."""
    paths = []
    for source in (as_source(item) for value in inputs for item in several(value)):
        paths += [os.fspath(p) for p in several(source.data) if isinstance(p, str | os.PathLike)]
        paths += [value for key, value in source.overrides.items() if key in PATH_OVERRIDES]
    return make_path_redactor(paths)


def make_path_redactor(typed_paths: Iterable[str]) -> Callable[[str], str]:
    """Return a function that shortens local `typed_paths` to file names within a text.

    Paths that were typed below the working directory are kept. Where two inputs have the same
    file name, so are the trailing directories that distinguish them.
    """
    directories_by_name, private_parts = defaultdict(set), {"~", "..", _get_user_name()}
    for text in typed_paths:
        if is_url(text.removeprefix("file://")):
            continue
        for path in (Path(text.removeprefix("file://")), expand_path(text)):
            if path.is_absolute() or not private_parts.isdisjoint(path.parts[:-1]):
                directory, name = _split_at_pattern(path)
                directories_by_name[name].add(directory)
    replacements = {}
    for directories in sorted(directories_by_name.values(), key=len):
        depth = _count_distinguishing_parts({expand_path(str(path)) for path in directories})
        for directory in (path for path in directories if path.name):
            parts = directory.relative_to(directory.anchor).parts
            suffix = mask_user_name(Path(*parts[max(len(parts) - depth, 0) :]))
            replacements[directory] = f"{suffix.as_posix()}/" if depth else ""
    if not replacements:
        return str
    longest_first = sorted((path.as_posix() for path in replacements), key=len, reverse=True)
    prefixes = "|".join(re.escape(text).replace("/", _SEPARATOR) for text in longest_first)
    pattern = re.compile(rf"(?<![\w.:/~-])(?:file://|\./)?({prefixes}){_SEPARATOR}")
    return lambda text: pattern.sub(lambda match: replacements.get(Path(match[1]), ""), text)


def map_strings(value: Any, function: Callable[[str], str]) -> Any:
    """Return JSON-like `value` with `function` applied to each string but the keys."""
    if isinstance(value, dict):
        return {key: map_strings(item, function) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, function) for item in value]
    return function(value) if isinstance(value, str) else value


def expand_path(text: str) -> Path:
    """Return a typed or stored local path with "~" and "$USER" filled in."""
    path = Path(os.path.expanduser(text.removeprefix("file://")))  # noqa: PTH111 (never raises)
    return Path(*(_get_user_name() if part == _USER_PLACEHOLDER else part for part in path.parts))


def mask_user_name(path: Path) -> Path:
    """Return `path` with "$USER" for each component that equals the user's name."""
    return Path(*(_USER_PLACEHOLDER if part == _get_user_name() else part for part in path.parts))


def _split_at_pattern(path: Path) -> tuple[Path, Path]:
    """Return the innermost parent of `path` that is not a glob pattern, and the rest of it."""
    literal_parents = (p for p in path.parents if not glob.has_magic(str(p)) or os.path.lexists(p))
    directory = next(literal_parents, path)
    return directory, path.relative_to(directory)


def _count_distinguishing_parts(directories: set[Path]) -> int:
    """Return how many trailing components make `directories` distinct."""
    depth = 0
    while len({path.parts[::-1][:depth] for path in directories}) < len(directories):
        depth += 1
    return depth


def _get_user_name() -> str:
    with suppress(OSError, KeyError):  # A container's user ID may have no name.
        return getpass.getuser()
    return _USER_PLACEHOLDER
