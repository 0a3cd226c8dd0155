"""Keep absolute paths and the user's name out of results, which get forwarded.

In memory, a receipt's paths are as typed and start from its `directory`. On disk, `directory` is
"." and they start from the results directory.
"""

import glob
import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from tailcast.sources.redaction import (
    PATH_OVERRIDES,
    expand_path,
    make_path_redactor,
    mask_user_name,
)
from tailcast.sources.storage.addresses import is_url


def relativise_sources(receipt: dict[str, Any], results_directory: Path) -> dict[str, Any]:
    """Return the `directory` and `sources` to store for `receipt` in `results_directory`."""
    if "sources" not in receipt:
        return {}
    base_directory, results_directory = Path(receipt["directory"]), results_directory.resolve()

    @cache  # A source may list thousands of files in one directory.
    def relativise_directory(directory: Path) -> Path:
        return mask_user_name(_find_relative_directory(directory, results_directory))

    def relativise(text: str) -> str:
        if is_url(text.removeprefix("file://")):
            return text
        path = expand_path(text)
        if not path.is_absolute() and not _exists(base_directory, path):
            return text  # A built-in name, or a stored path whose file is elsewhere.
        path = (base_directory / path).absolute()
        return (relativise_directory(path.parent) / path.name).as_posix()

    sources = {
        label: record
        | {
            "paths": [relativise(path) for path in record["paths"]],
            "overrides": {
                key: relativise(value) if key in PATH_OVERRIDES else value
                for key, value in record["overrides"].items()
            },
        }
        for label, record in receipt["sources"].items()
    }
    return {"directory": ".", "sources": sources}


def make_receipt_redactor(receipt: dict[str, Any]) -> Callable[[str], str]:
    """Return `make_path_redactor` of the receipt's input paths."""
    return make_path_redactor(_list_typed_paths(receipt))


def _list_typed_paths(receipt: dict[str, Any]) -> list[str]:
    paths: list[str] = []
    for record in receipt.get("sources", {}).values():
        paths += record["paths"]
        paths += [value for key, value in record["overrides"].items() if key in PATH_OVERRIDES]
    if "sources" not in receipt:  # Version 1 extremes have only "PATH#SELECTOR".
        data = receipt.get("inputs", {}).get("data", "")
        paths.append(data.partition("#")[0])
    return paths


def _find_relative_directory(directory: Path, results_directory: Path) -> Path:
    """Return absolute `directory` relative to `results_directory`, if they share a parent.

    A route through the root or /home would spell out the absolute path. The directory is then
    given from the working directory or "~" if it is inside either, as the audit looks there too.
    """
    spellings = list(_list_spellings(directory))
    home = expand_path("~").resolve()

    def is_top_level(path: Path) -> bool:
        return path == path.parent or path in home.parents

    for levels, parent in enumerate((results_directory, *results_directory.parents)):
        inside = [path for path in spellings if path.is_relative_to(parent)]
        if inside and (levels == 0 or not is_top_level(parent)):
            return Path(*[".."] * levels, inside[0].relative_to(parent))
    for prefix, parent in ((".", Path.cwd()), ("~", home)):
        inside = [path for path in spellings if path.is_relative_to(parent)]
        if inside and not is_top_level(parent):
            return prefix / inside[0].relative_to(parent)
    if spellings[0].anchor != results_directory.anchor:  # Another Windows drive.
        return Path()
    return spellings[0].relative_to(results_directory, walk_up=True)


def _list_spellings(directory: Path) -> Iterator[Path]:
    """Yield `directory` without "..", with ever more of its symbolic links resolved."""
    for parent in (*reversed(directory.parents), directory):
        if ".." not in (rest := directory.relative_to(parent)).parts:
            yield parent.resolve() / rest


def _exists(directory: Path, path: Path) -> bool:
    matches = glob.iglob(str(path), root_dir=directory, recursive=True)  # noqa: PTH207
    return os.path.lexists(directory / path) or any(matches)
