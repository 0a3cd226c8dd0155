"""Take chosen forecasts at chosen points from the blocks that go by."""

from dataclasses import dataclass

import numpy as np

from tailcast.scores.metric import Form, Measure
from tailcast.study.analysis import Context, Slab
from tailcast.study.estimation.tabulate import lead_label

NO_CHOSEN_LEAD = "none of the leads given with --tail-lead is scored."
_OF_MEMBERS = {"mean": "Members' mean", "lowest": "Lowest member", "highest": "Highest member"}


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Where a block holds what is wanted. A row is one start and lead."""

    starts: np.ndarray  # For each row, as indices into the schedule, like `leads`.
    leads: np.ndarray
    places: np.ndarray  # Indices into the wanted points.
    index: tuple[np.ndarray, np.ndarray, np.ndarray]  # Into the block's (start, lead, point).
    shape: tuple[int, ...]

    @property
    def needs(self) -> tuple[np.ndarray, ...]:
        """See `Analysis.needs`."""
        return self.index

    def take(self, values: np.ndarray) -> np.ndarray:
        """(row, place), from one value per pair, flattened or not."""
        return values.reshape(self.shape)[self.index]

    def take_members(self, members: np.ndarray) -> np.ndarray:
        """(row, place, member)."""
        return np.moveaxis(members, 2, 3)[self.index]


def excerpt(slab: Slab, wanted: np.ndarray, points: np.ndarray) -> Excerpt | None:
    """`wanted` marks the schedule's (start, lead). None if the block has nothing of it."""
    rows, columns = np.nonzero(wanted[slab.starts[:, None], slab.leads])
    if not rows.size:
        return None
    places = np.flatnonzero((points >= slab.points.start) & (points < slab.points.stop))
    if not places.size:
        return None
    index = rows[:, None], columns[:, None], points[places] - slab.points.start
    return Excerpt(slab.starts[rows], slab.leads[columns], places, index, slab.shape)


def scored_at(context: Context, leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each (start, lead): its valid time, and whether it is scored and one of `leads`."""
    schedule = context.pairing.schedule
    among = np.isin(np.arange(schedule.leads.size), leads)
    return schedule.starts[:, None] + schedule.leads, schedule.sample & among


def lead_labels(context: Context, leads: np.ndarray) -> list[str]:
    return [lead_label(hours) for hours in context.ledger.lead_hours[leads]]


def exhibit(name: str, title: str) -> Measure:
    """What is shown rather than scored, and so suits every form of forecast."""
    forms: tuple[Form, ...] = "gaussian", "few quantiles"
    return Measure(name, title=title, better=None, intervals=False, also=forms)


def mean_and_range(
    context: Context, stem: str, dims: tuple[str, ...], values: np.ndarray
) -> dict[str, tuple]:
    """Three arrays for a Dataset, from the members' mean, lowest and highest along a first axis."""
    return {
        f"{stem}_{name}": (dims, own, described(context, title))
        for (name, title), own in zip(_OF_MEMBERS.items(), values, strict=True)
    }


def described(context: Context, title: str) -> dict[str, str]:
    """The attributes of an array in the variable's units."""
    units = context.ledger.units
    return {"long_name": title} | ({"units": units} if units else {})
