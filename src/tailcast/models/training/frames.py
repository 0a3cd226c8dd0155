"""The one pass over the training data, which decodes, orients, surveys and shelves each map."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tailcast.models.maps import on_grid
from tailcast.models.training.shelf import Shelf
from tailcast.pairing.fields import batches
from tailcast.sources import Field
from tailcast.sources.formats.netcdf import kept_open
from tailcast.weather.space import Grid
from tailcast.weather.times import positions

BLOCK_VALUES = 2**23  # The most that are handled at once, unless a chunk or a frame is larger.

# What is kept of each map. `pattern` is a checksum of where it has no value.
SURVEY = np.dtype(
    [("missing", "i8"), ("pattern", "u4"), ("least", "f4"), ("most", "f4"), ("checksum", "u4")]
)
_NO_LEAD = np.zeros(1, int)


@dataclass(frozen=True, eq=False)
class Frames:
    times: np.ndarray
    rows: np.ndarray  # Where each time's (channel, point) values are on the shelf.
    survey: np.ndarray  # (time, channel)
    shelf: Shelf

    def take(self, index: np.ndarray | slice) -> "Frames":
        return Frames(self.times[index], self.rows[index], self.survey[index], self.shelf)


def read_frames(
    fields: Sequence[Field],
    grid: Grid,
    times: np.ndarray,
    *,
    memory: int,
    scratch: Path | None,
    go_on: Callable[[float], bool],
) -> Frames:
    """From the latest of `times` backwards, for as long as `go_on`, told the share done, agrees."""
    shelf = Shelf(times.size, len(fields) * grid.size, memory=memory, scratch=scratch)
    survey = np.zeros((times.size, len(fields)), SURVEY)
    frames = Frames(times, np.arange(times.size)[::-1], survey, shelf)
    room = max(1, BLOCK_VALUES // shelf.width)
    coarsest = max(fields, key=lambda field: field.chunks.times)
    with kept_open():
        for block in batches(positions(times, coarsest.times), coarsest.chunks.times, room)[::-1]:
            for channel, field in enumerate(fields):
                done = block.start
                for maps in _maps(field, grid, times[block], scratch):
                    part = slice(done, done := done + len(maps))
                    survey[part, channel] = _surveyed(maps)
                    shelf.put(frames.rows[part], channel * grid.size, maps)
            if block.start and not go_on(1 - block.start / times.size):
                return frames.take(slice(block.start, None))
    return frames


def _maps(
    field: Field, grid: Grid, times: np.ndarray, scratch: Path | None
) -> Iterator[np.ndarray]:
    """New (time, point) arrays, which together hold `times`."""
    index = positions(times, field.times)
    if field.chunks.points and index.size * field.space.size > BLOCK_VALUES:
        field, index = _spooled(field, index, field.chunks.points, scratch), np.arange(index.size)
    oriented, room = on_grid(field, grid), max(1, BLOCK_VALUES // grid.size)
    for first in range(0, index.size, room):
        values = oriented.read(index[first : first + room], _NO_LEAD, slice(0, grid.size))
        yield np.array(values[:, 0, 0], np.float32, order="C")


def _spooled(field: Field, index: np.ndarray, band: int, scratch: Path | None) -> Field:
    """Chunks that hold long series of few points are each decoded once, through a file."""
    size = field.space.size
    spool = Shelf(index.size, size, memory=0, scratch=scratch)
    band *= max(1, BLOCK_VALUES // (band * index.size))
    for first in range(0, size, band):
        values = field.read(index, _NO_LEAD, slice(first, min(first + band, size)))
        spool.put(np.arange(index.size), first, values[:, 0, 0])
    return replace(
        field,
        times=field.times[index],
        read=lambda times, leads, points: spool.get(times)[:, None, None, points],
    )


def _surveyed(maps: np.ndarray) -> np.ndarray:
    """This also makes infinities NaN, in place."""
    survey = np.zeros(len(maps), SURVEY)
    least, most = maps.min(axis=1), maps.max(axis=1)
    for time in np.flatnonzero(~(np.isfinite(least) & np.isfinite(most))):
        missing = ~np.isfinite(maps[time])
        maps[time, missing] = np.nan
        survey["missing"][time] = np.count_nonzero(missing)
        survey["pattern"][time] = zlib.crc32(np.packbits(missing).data)
        least[time], most[time] = np.fmin.reduce(maps[time]), np.fmax.reduce(maps[time])
    survey["least"], survey["most"] = least, most
    survey["checksum"] = [zlib.crc32(values.data) for values in maps]
    return survey
