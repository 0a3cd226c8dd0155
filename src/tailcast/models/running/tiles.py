"""Cut a forecast's runs into tiles, which are run and then written as whole chunks."""

from dataclasses import dataclass
from itertools import product

from tailcast.sources.writing.writer import Layout, spans
from tailcast.weather.space import Grid

_FEWEST_VALUES = 2**16  # In a chunk. Smaller ones cost more to open than to read.
_USUAL_VALUES = 2**20  # For all members of a chunk's starts and leads, which are read together.
_MOST_VALUES = 2**25  # Read together, or waiting to be written.


@dataclass(frozen=True)
class Tiling:
    """A tile is all leads of some starts and members: the work that a kill can lose."""

    starts: int
    members: int
    batch: int
    chunk_starts: int  # Divides `starts`.
    chunk_leads: int
    chunk_rows: int

    @classmethod
    def plan(cls, layout: Layout, batch: int, variables: int) -> "Tiling":
        """Tiles of one `batch` of runs, or of several where one would make tiny chunks."""
        assert isinstance(layout.space, Grid)
        points, leads, everyone = layout.space.size, layout.leads.size, layout.members or 1
        runs = batch * max(1, _FEWEST_VALUES // (batch * leads * points))
        members = _even_share(everyone, runs)
        starts = _even_share(layout.starts.size, max(1, runs // everyone))
        chunk_starts = _even_share(starts, max(1, _USUAL_VALUES // (everyone * points)))
        starts -= starts % chunk_starts
        most_leads = min(
            _USUAL_VALUES // (chunk_starts * everyone * points),
            _MOST_VALUES // (starts * members * variables * points),
        )
        width = layout.space.longitudes.size
        most_rows = min(_MOST_VALUES // everyone, 4 * _USUAL_VALUES // members) // width
        rows = _even_share(layout.space.latitudes.size, max(1, most_rows))
        depth = _even_share(leads, max(1, most_leads))
        return cls(starts, members, _even_share(starts * members, batch), chunk_starts, depth, rows)

    @property
    def chunking(self) -> tuple[int, int, int, int]:
        return self.chunk_starts, self.chunk_leads, self.members, self.chunk_rows

    def tiles(self, layout: Layout) -> list[tuple[slice, slice]]:
        """The starts and members of each."""
        starts = spans(layout.starts.size, self.starts)
        return list(product(starts, spans(layout.members or 1, self.members)))


def _even_share(count: int, most: int) -> int:
    """The size, at most `most`, that cuts `count` into the fewest and most even parts."""
    return -(-count // -(-count // most))
