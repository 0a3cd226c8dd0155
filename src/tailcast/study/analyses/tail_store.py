"""Each point's own series at one lead: the truth, and some members and the mean of each model.

Every value has a fixed place in a temporary file, so blocks may come in any order, and memory does
not grow with the period. Fixed rules on members and points bound the file.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np

from tailcast.pairing import Entry
from tailcast.sources.field import as_slice
from tailcast.sources.tracing import digest
from tailcast.study import analysis
from tailcast.study.analysis import Context, Seen, Slab
from tailcast.study.plan.forms import WITH_MEMBERS
from tailcast.study.spill import Spill
from tailcast.weather.space import Grid, Space
from tailcast.weather.times import positions

_MEMBER_VALUES = 2**22  # An ensemble keeps as many members as fit in this,
_FEWEST_MEMBERS, _MOST_MEMBERS = 4, 16  # within these limits.
_MOST_VALUES = 2**29  # 2 GiB, for all leads together.
MOST_POINTS = 2**17
TILE_VALUES = 2**22

TRUTH = 0  # The truth's series.


@dataclass(frozen=True, eq=False)
class Places:
    """The points that are kept. Each stands for a patch of points that are in the same regions."""

    points: np.ndarray  # Increasing.
    weights: np.ndarray  # Of each one's patch.
    zones: np.ndarray
    owners: np.ndarray  # For every point, the place that stands for it.


def thinned(space: Space, zones: np.ndarray, most: int) -> Places:
    """The central point of the smallest square patches that leave about `most` places."""
    index, weights = np.arange(space.size), space.weights / space.weights.mean()
    if space.size <= most:
        return Places(index, weights, zones, index)
    side = next(side for side in count(1) if space.size <= most * side**2)
    row, column, off_centre = index // side**2, 0 * index, 0 * index
    if isinstance(space, Grid):
        rows, columns = np.indices((space.latitudes.size, space.longitudes.size), sparse=True)
        row, column = space.flatten(rows // side), space.flatten(columns // side)
        off_centre = space.flatten(abs(rows % side - side // 2) + abs(columns % side - side // 2))
    patch = np.unique((row * space.size + column) * (zones.max() + 1) + zones, False, True)[1]
    order = np.lexsort((off_centre, patch))
    central = order[np.diff(patch[order], prepend=-1) > 0]
    points = np.sort(central)
    owners = np.searchsorted(points, central[patch])
    return Places(points, np.bincount(owners, weights), zones[points], owners)


def most_members(points: int, starts: int) -> int:
    # Rounded down, so that the choice of members seldom changes as starts are appended.
    room = _MEMBER_VALUES // (points << starts.bit_length() - 1)
    return min(max(room, _FEWEST_MEMBERS), _MOST_MEMBERS)


class Store:
    def __init__(self, context: Context, lead: int) -> None:
        ledger, pairing = context.ledger, context.pairing
        self.lead, self.hours = lead, float(ledger.lead_hours[lead])
        self.starts = np.flatnonzero(pairing.schedule.sample[:, lead])
        self.members: dict[str, range] = {}  # Each model's series,
        self.means: dict[str, int] = {}  # and that of an ensemble's mean.
        self.entries: list[Entry] = []
        self._picks: dict[str, np.ndarray] = {}
        self._series = 1
        room = most_members(pairing.space.size, self.starts.size)
        for model, form in ledger.forms.items():
            if ledger.offered[model][lead] and form in WITH_MEMBERS:
                self._admit(context, model, room)

        length = self._series * self.starts.size
        most = min(MOST_POINTS, max(1, _MOST_VALUES // context.chosen_leads.size // length))
        self.places = thinned(pairing.space, context.areas.zones, most)
        size, width = self.places.points.size, max(1, TILE_VALUES // length)
        if size < pairing.space.size:
            self._note(
                f"Tail fits and reach use {size:,} of {pairing.space.size:,} points, evenly spread "
                "and each weighted by the area around it."
            )
        self.spill = Spill((self.starts.size, size, self._series), np.dtype(np.float32), width)
        self.needs = digest([int(lead), room, self.places.points])  # See `Analysis.needs`.

    def _admit(self, context: Context, model: str, most: int) -> None:
        size, starts = context.ledger.members[model], context.ledger.starts.size
        kept, first = min(size, most), np.zeros((starts, 1), int)
        if kept < size or context.ledger.forms[model] == "even quantiles":
            # Drawn for each start, because members may be sorted, or begin with a control.
            first = np.random.default_rng(0).integers(size, size=first.shape)
            drawn = f"{kept} of the {size} members of {model}, drawn anew for each start"
            self._note(f"Tail fits and reach use {drawn}.", model)
        self._picks[model] = (first + np.arange(kept) * size // kept) % size
        self.members[model] = range(self._series, self._series + kept)
        if size > 1:
            self.means[model] = self._series + kept
        self._series += kept + (size > 1)

    def _note(self, reason: str, model: str = "") -> None:
        self.entries.append(Entry("note", reason, model=model, lead_hours=self.hours))

    def takes(self, slab: Slab) -> bool:
        return self.lead in slab.leads and bool(self._places_in(slab))

    def holds(self, owner: str) -> bool:
        return owner == analysis.TRUTH or owner in self.members

    def _places_in(self, slab: Slab) -> range:
        return range(*np.searchsorted(self.places.points, [slab.points.start, slab.points.stop]))

    def extract(self, seen: Seen, owner: str) -> np.ndarray:
        """The owner's series, as (series, start, place), with NaN outside the common sample."""
        lead, places = int(np.searchsorted(seen.leads, self.lead)), self._places_in(seen)
        points = as_slice(self.places.points[places.start : places.stop] - seen.points.start)
        common = seen.common[:, lead][:, points]
        if owner == analysis.TRUTH:
            series = [seen.truth[:, lead, points]]
        else:
            members, series = seen.readings[owner][:, lead][:, :, points], []
            for pick in self._picks[owner][seen.starts].T:
                series.append(picked := members[np.arange(seen.starts.size), pick])
                if (absent := np.isnan(picked) & common).any():
                    picked[absent] = _next_present(members, pick, absent)
            if owner in self.means:
                series.append(seen.pairs[owner].mean.reshape(seen.shape)[:, lead, points])
        values = np.array(series, np.float32)
        if not common.all():
            values[:, ~common] = np.nan
        return values

    def write(self, slab: Slab, extracts: list[np.ndarray]) -> None:
        """The truth's extract, then each model's in turn."""
        rows, places = positions(slab.starts, self.starts), self._places_in(slab)
        values = np.stack([series[rows >= 0] for own in extracts for series in own], axis=-1)
        self.spill.write(rows[rows >= 0], places.start, values)

    def series(self, tile: slice) -> np.ndarray:
        """One of the spill's tiles, as a new (series, place, start) array."""
        return np.ascontiguousarray(self.spill.read(tile).T)


def _next_present(members: np.ndarray, pick: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """Where the picked member is missing, the next that is not, so that samples stay equal."""
    start, point = np.nonzero(absent)
    order = (pick[start, None] + np.arange(members.shape[1])) % members.shape[1]
    others = members[start[:, None], order, point[:, None]]
    return others[np.arange(start.size), np.isnan(others).argmin(axis=1)]
