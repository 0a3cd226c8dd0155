"""A forecast in the making: kept apart from its output, for one process, and able to resume.

It is always Zarr, whose chunks are separate files that a kill cannot spoil for one another.
NetCDF is copied from it at the end.
"""

import json
import math
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tailcast.errors import InputError
from tailcast.models.running.tiles import Tiling
from tailcast.outputs import SCRATCH_PREFIX, require_new, staged, unwritable, work_folder
from tailcast.sources.writing.writer import Layout, Like, Writer, array_writer, require_room

_VERSION = 1


@contextmanager
def claimed(output: Path) -> Iterator["Draft"]:
    """The draft of `output`. It outlives an interruption if it holds any finished work."""
    # An empty folder that is to be filled may be the only place that can be written to.
    inside = output / f"{SCRATCH_PREFIX}unfinished"
    folder = inside if output.is_dir() else output.with_name(f"{output.name}.unfinished")
    require_new(folder)
    try:
        with work_folder(folder) as work:  # Hidden, so no reader takes it for a forecast.
            draft = Draft(output, folder, work / "draft")
            try:
                require_new(output)  # Another process may have just finished it.
                yield draft
            finally:
                if not draft.done:
                    draft.discard()
    except OSError as error:
        raise unwritable(output, error) from error
    finally:
        with suppress(OSError):
            folder.rmdir()


class Draft:
    def __init__(self, output: Path, folder: Path, home: Path) -> None:
        self.output, self.folder = output, folder
        self.done = 0  # Tiles, which are made in order.
        self.share = 0.0
        self.tiling: Tiling | None = None
        self._request: Mapping[str, Any] = {}
        self._store, self._progress = home / "values.zarr", home / "progress.json"
        if self._progress.exists() and self._store.exists():
            self._recall()

    def _recall(self) -> None:
        try:
            saved = json.loads(self._progress.read_bytes())
            if saved["version"] != _VERSION:
                raise ValueError
            self.done, self.share, self._request = saved["done"], saved["share"], saved["request"]
            self.tiling = Tiling(**saved["tiling"])
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.folder} is damaged, or is from another version of tailcast. Remove it to "
                "start again."
            ) from None

    def require_room(self, layout: Layout, variables: int) -> None:
        copies = 1 - self.share + (self.output.suffix.lower() == ".nc")
        require_room(self.output, 4 * math.prod(layout.shape) * variables * copies)

    def require_same(self, request: Mapping[str, Any]) -> None:
        """Refuse to mix two forecasts. `request` is all that decides the values, as plain JSON."""
        changed = [what for what, value in request.items() if self._request.get(what) != value]
        if self.done and changed:
            raise InputError(
                f"{self.folder} holds part of a forecast that differs in its {changed[0]}. Run "
                "the first command on the same files to finish it, or remove it to start again."
            )
        self._request = request

    def record(self, done: int, total: int) -> None:
        assert self.tiling is not None
        saved = {
            "version": _VERSION,
            "done": done,
            "share": done / total,
            "request": self._request,
            "tiling": asdict(self.tiling),
        }
        (fresh := self._progress.with_suffix(".new")).write_text(json.dumps(saved, indent=1))
        fresh.replace(self._progress)
        self.done, self.share = done, done / total

    @contextmanager
    def writer(
        self, layout: Layout, like: Mapping[str, Like], attributes: Mapping[str, str]
    ) -> Iterator[Writer]:
        """When the block succeeds, the draft becomes the output."""
        assert self.tiling is not None
        layout, finished = replace(layout, chunking=self.tiling.chunking), self._store
        if not self.done:
            self.discard()
            self._store.parent.mkdir()
        for stump in self._store.glob("*/*.partial"):  # Zarr's, of a chunk that a kill cut short.
            stump.unlink()
        with array_writer(self._store, layout, like, attributes) as writer:
            yield writer
        if self.output.suffix.lower() == ".nc":
            finished = self._store.with_suffix(".nc")
            with array_writer(finished, layout, like, attributes) as netcdf:
                for block in layout.blocks():
                    netcdf.copy(writer, block)
        require_new(self.output)
        with staged(self.output) as target:
            finished.rename(target)
        self.done = 0

    def discard(self) -> None:
        self._progress.unlink(missing_ok=True)  # First, as it vouches for the rest.
        shutil.rmtree(self._store.parent, ignore_errors=True)
