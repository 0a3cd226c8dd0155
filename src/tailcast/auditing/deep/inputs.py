"""Find a run's inputs again, from anywhere."""

import glob
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from tailcast.auditing.outcome import Audit
from tailcast.desks.wind.curves import GENERIC
from tailcast.errors import InputError
from tailcast.sources import Source, as_source
from tailcast.sources.redaction import PATH_OVERRIDES, expand_path
from tailcast.sources.storage.addresses import is_url
from tailcast.study.storing.receipt import labelled, locate_sources, truth_label


@dataclass(frozen=True)
class Inputs:
    sources: dict[str, Any]  # By the receipt's labels.
    # Whether each one's files have the SHA-256 sums that they had; None if they had none.
    intact: dict[str, bool | None]

    def of(self, role: str) -> dict[str, Any]:
        """The forecasts, truths or histories, by name."""
        parts = {label: label.partition(":") for label in self.sources}
        return {name: self.sources[own] for own, (kind, _, name) in parts.items() if kind == role}

    def conclude(self, wrong: list[str], found: Audit) -> None:
        """After everything was recomputed, so that other files with the same values do no harm."""
        found.mismatches += wrong
        if changed := [label for label, intact in self.intact.items() if intact is False]:
            names = ", ".join(label.removeprefix("forecast:") for label in changed)
            same = "" if wrong else ", but the values that were used agree"
            found.notes.append(f"The files of {names} have changed since the run{same}.")


def recorded_sources(receipt: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Early receipts have only each input as it was typed."""
    if "sources" in receipt:
        return receipt["sources"]
    typed = dict(receipt["inputs"])
    if receipt["kind"] == "verify":
        typed |= {truth_label(name): text for name, text in typed.pop("truth").items()}
    typed["best_track"] = receipt.get("best_track", {}).get("source")
    sources = {label: as_source(text) for label, text in labelled(**typed).items()}
    return {
        label: {"paths": [s.data], "selector": s.selector, "overrides": s.overrides, "sha256": []}
        for label, s in sources.items()
    }


def by_label(given: Mapping[str, Any], labels: set[str], *, strict: bool) -> dict[str, Any]:
    """A forecast may go by its name alone, and the first history by "history"."""
    found = {}
    for name, thing in given.items():
        spellings = name, name.replace("-", "_"), f"forecast:{name}", f"{name}:1"
        if label := next((own for own in spellings if own in labels), None):
            found[label] = thing
        elif strict:
            known = ", ".join(sorted(label.removeprefix("forecast:") for label in labels))
            raise InputError(f"The run has no input '{name}'. Choose from {known}.")
    return found


def find_inputs(
    receipt: dict[str, Any], folder: Path, given: Mapping[str, Any], data: Path | None
) -> Inputs:
    """As `given`, else in `data`, else where they were, else beside the results, else here."""
    recorded, sources = recorded_sources(receipt), {}
    homes = [Path(receipt.get("directory", folder)), folder.resolve().parent, Path.cwd()]
    for label, record in recorded.items():
        overrides = {
            key: next(_find_matches(value, homes, data), value) if key in PATH_OVERRIDES else value
            for key, value in record["overrides"].items()
        }
        how: dict[str, Any] = {"selector": tuple(record["selector"]), "overrides": overrides}
        if label in given:
            source = as_source(given[label])
            sources[label] = (
                source if source.selector or source.overrides else replace(source, **how)
            )
        elif label == "curve" and record["paths"] and record["paths"][0] in GENERIC:
            sources[label] = record["paths"][0]
        elif not record["paths"]:
            name = label.removeprefix("forecast:")
            raise InputError(
                f"The input '{name}' of {folder} was held in memory. Give it with "
                f"--input {name}=PATH, or in Python with inputs={{'{name}': data}}."
            )
        else:
            paths = [_find(path, label, homes, data) for path in record["paths"]]
            sources[label] = Source(paths if paths[1:] else paths[0], **how)
    now = locate_sources(sources)["sources"]
    intact = {
        label: sorted(record["sha256"]) == sorted(now[label]["sha256"])
        if record["sha256"]
        else None
        for label, record in recorded.items()
    }
    return Inputs(sources, intact)


def _find_matches(typed: str, homes: list[Path], data: Path | None) -> Iterator[str]:
    """Yield each existing path or matching pattern that `typed` may stand for, best first."""
    for home, rest in _places(typed, homes, data):
        pattern = str(Path(glob.escape(str(home))) / rest)
        if os.path.lexists(home / rest):
            yield str(home / rest)
        elif next(glob.iglob(pattern, recursive=True), None):  # noqa: PTH207
            yield pattern


def _find(typed: str, label: str, homes: list[Path], data: Path | None) -> str:
    typed = typed.removeprefix("file://")
    if match := next(_find_matches(typed, homes, data), None):
        return match
    if is_url(typed):
        return typed
    name = label.removeprefix("forecast:")
    expected_path = os.path.normpath(homes[0] / expand_path(typed))
    raise InputError(
        f"The input '{name}' is no longer at {expected_path}. Say where it is with "
        f"--input {name}=PATH, or give the folder that holds the inputs with --data."
    )


def _places(typed: str, homes: list[Path], data: Path | None) -> Iterator[tuple[Path, Path]]:
    path = expand_path(typed)
    if data is not None:  # Any number of its leading folders may have been left behind.
        parts = [part for part in path.parts if part not in (path.anchor, "..")]
        yield from ((data, Path(*parts[first:])) for first in range(len(parts)))
    if not is_url(typed):
        for home in homes:
            # Cancel leading "..", so that an input keeps the spelling that its identity has.
            levels = len(list(takewhile("..".__eq__, path.parts)))
            yield home.joinpath(*path.parts[:levels]).resolve(), Path(*path.parts[levels:])
