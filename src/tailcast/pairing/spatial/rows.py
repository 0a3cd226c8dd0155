"""Weights for grids made of rows of latitude: regular, Gaussian and reduced Gaussian."""

from dataclasses import dataclass

import numpy as np

from tailcast.weather.space import Cells, Grid, cell_edges, unwrapped

SLIVER = 1e-3  # A smaller share of a cell is rounding in the coordinates, not overlap.

# Three arrays of one length: a target point, a source point, and the weight between them.
Links = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Rows:
    """From south to north, and each row from west to east."""

    latitudes: np.ndarray
    longitudes: list[np.ndarray]
    points: list[np.ndarray]

    @property
    def edges(self) -> np.ndarray:
        edges = _edges(self.latitudes).clip(-90, 90)
        # Gaussian rows stop three quarters of a step short of the pole that their cells reach.
        for end, inner in ((0, 1), (-1, -2)):
            if 90 - abs(edges[end]) < abs(edges[end] - edges[inner]) / 2:
                edges[end] = 90 * np.sign(edges[end])
        return edges

    def boxes(self) -> np.ndarray:
        """Each point's (south, north, west, east)."""
        boxes, edges = np.empty((sum(row.size for row in self.points), 4)), self.edges
        for row, points in enumerate(self.points):
            boxes[points, :2] = edges[row : row + 2]
            boxes[points, 2:] = cell_edges(self.longitudes[row]).T
        return boxes


def rows_of(space: Grid | Cells) -> Rows | None:
    if isinstance(space, Grid):
        longitudes = unwrapped(space.longitudes)
        north, east = np.argsort(space.latitudes), np.argsort(longitudes)
        points = space.unflatten(np.arange(space.size))[np.ix_(north, east)]
        return Rows(
            space.latitudes[north].astype(float), [longitudes[east]] * north.size, [*points]
        )
    if space.kind != "reduced Gaussian":
        return None
    order = np.argsort(space.lat, kind="stable")
    latitudes, starts = np.unique(space.lat[order], return_index=True)
    rows = [(row, unwrapped(space.lon[row])) for row in np.split(order, starts[1:])]
    return Rows(
        latitudes, [np.sort(lon) for _, lon in rows], [row[np.argsort(lon)] for row, lon in rows]
    )


def shares(source: Rows, target: Rows) -> Links:
    """The share of each target cell's area that each source cell covers."""
    edges, links = target.edges, []
    bands = np.diff(np.sin(np.radians(edges)))
    across: dict[tuple[int, int], Links] = {}  # The rows of a regular grid are all alike.
    for row, other, south, height in zip(*_overlaps(edges, source.edges), strict=True):
        ours, theirs = target.longitudes[row], source.longitudes[other]
        if (key := (id(ours), id(theirs))) not in across:
            columns = _edges(ours)
            cell, part, _, width = _overlaps(columns, _edges(theirs))
            across[key] = cell, part, width / np.diff(columns)[cell]
        cell, part, share = across[key]
        band = (np.sin(np.radians(south + height)) - np.sin(np.radians(south))) / bands[row]
        links.append((target.points[row][cell], source.points[other][part], share * band))
    return joined(links)


def bilinear(source: Rows, lat: np.ndarray, lon: np.ndarray) -> Links:
    """Linear along the row on either side of each position, then linear between the two."""
    position, row, weight = _between(source.latitudes, lat)
    order = np.argsort(row, kind="stable")
    rows, starts = np.unique(row[order], return_index=True)
    links = []
    for one, some in zip(rows, np.split(order, starts[1:]), strict=False):
        longitudes, points = source.longitudes[one], source.points[one]
        steps = np.diff(longitudes)
        if steps.size and 360 - np.ptp(longitudes) < 1.5 * steps.max():
            longitudes = np.append(longitudes, longitudes[0] + 360)
        middle = (longitudes[0] + longitudes[-1]) / 2
        turned = lon[position[some]] - 360 * np.round((lon[position[some]] - middle) / 360)
        which, column, share = _between(longitudes, turned)
        link = some[which]
        links.append((position[link], points[column % points.size], weight[link] * share))
    position, point, weight = joined(links)
    whole = np.bincount(position, weight)[position] > 1 - 1e-9  # Else one row stops short of it.
    return position[whole], point[whole], weight[whole]


def joined(links: list[Links]) -> Links:
    empty = np.zeros(0, int), np.zeros(0, int), np.zeros(0)
    targets, sources, weights = map(np.concatenate, zip(empty, *links, strict=True))
    return targets, sources, weights


def _edges(centres: np.ndarray) -> np.ndarray:
    lower, upper = cell_edges(centres)
    return np.append(lower, upper[-1])


def _overlaps(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """Cut a circle at two sets of rising edges: each piece's cell in both, start and width."""
    cuts = np.unique(np.concatenate([first, second]) % 360)
    widths = np.diff(cuts, append=cuts[0] + 360)
    cells, sizes = [], []
    for edges in (first, second):
        cells.append(np.searchsorted(edges, (cuts + widths / 2 - edges[0]) % 360 + edges[0]) - 1)
        sizes.append(np.diff(edges, append=np.nan)[cells[-1]])  # NaN beyond the last edge.
    real = widths > SLIVER * np.minimum(*sizes)
    return cells[0][real], cells[1][real], cuts[real], widths[real]


def _between(axis: np.ndarray, values: np.ndarray) -> Links:
    """Each value's neighbours on a rising axis, with linear weights; none if it lies beyond."""
    slack = 3e-5  # Degrees: float32's rounding, so that a point on a line needs no other line.
    inside = np.flatnonzero((values >= axis[0] - slack) & (values <= axis[-1] + slack))
    below = np.searchsorted(axis, values[inside] + slack, side="right").clip(1) - 1
    past = values[inside] - axis[below]
    off = (past > slack) & (below < axis.size - 1)
    share = np.where(off, past / np.diff(axis, append=np.inf)[below], 0)
    return joined([(inside, below, 1 - share), (inside[off], below[off] + 1, share[off])])
