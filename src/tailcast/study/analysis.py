"""The contract between a running study and an analysis that watches its blocks go by."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.pairing import Entry, Pairing
from tailcast.scores.pair import Pair
from tailcast.study.climate.series import Mapper
from tailcast.study.climate.thresholds import Scope
from tailcast.study.estimation.estimates import Estimate, shared_leads
from tailcast.study.estimation.tabulate import on_map
from tailcast.study.ledger import Ledger
from tailcast.study.plan.areas import Areas
from tailcast.study.work.journal import Journal
from tailcast.weather.times import HOUR

if TYPE_CHECKING:
    from tailcast.study.settings import Study

TRUTH = ""  # Stands for the truth among the names of models.
Kept = dict[str, np.ndarray]

_USUAL_LEAD = 24 * HOUR


@dataclass(frozen=True, eq=False)
class Context:
    study: "Study"
    pairing: Pairing
    areas: Areas
    scopes: list[Scope]
    ledger: Ledger  # Full by the time that an analysis finishes.
    each: Mapper  # Maps a function over items on the study's threads, in order.
    land: Callable[[], np.ndarray]
    steps: np.ndarray | None = None  # See `rounding`.
    # What analyses found in the truth before any block. A cluster's workers are given it.
    known: dict[str, Any] = field(default_factory=dict)
    journal: Journal = field(default_factory=Journal)

    def wants(self, name: str) -> bool:
        return any(metric.name == name for metric in self.study.metrics)

    @cached_property
    def chosen_leads(self) -> np.ndarray:
        """Indices of the study's `tail_leads`; by default, of the shared lead nearest to 24 h."""
        leads = self.pairing.schedule.leads
        if self.study.tail_leads:
            return np.flatnonzero(np.isin(leads, np.array(self.study.tail_leads)))
        distance = np.abs(leads - _USUAL_LEAD)
        return np.lexsort((-np.arange(leads.size), distance, ~shared_leads(self.ledger)))[:1]

    def on_map(self, values: np.ndarray, axes: dict[str, Any], **attrs: str) -> xr.DataArray:
        return on_map(self.pairing.space, values, axes, **attrs)


@dataclass(frozen=True, eq=False)
class Slab:
    """A block, or part of one."""

    starts: np.ndarray  # Indices into the schedule, like `leads`.
    leads: np.ndarray
    points: slice

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.starts.size, self.leads.size, self.points.stop - self.points.start


@dataclass(frozen=True, eq=False)
class Seen(Slab):
    """A slab's values. Its arrays are reused, so copy what must outlive the call."""

    truth: np.ndarray  # (start, lead, point)
    common: np.ndarray  # (start, lead, point): the truth and every model have a value.
    members: dict[str, np.ndarray]  # (start, lead, member, point) as stored, for the models read.
    pairs: dict[str, Pair]  # The same, sorted and flattened.
    readings: dict[str, np.ndarray]  # The members again, rounded if the truth coarsely is.


@dataclass(eq=False)
class Outcome:
    estimates: list[Estimate] = field(default_factory=list)  # Rows for scores.csv.
    arrays: xr.Dataset = field(default_factory=xr.Dataset)  # For `Results.arrays_of`.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # The variable is added.
    entries: list[Entry] = field(default_factory=list)  # Rows for coverage.csv.


class Analysis(Protocol):
    def needs(self, block: Slab) -> Any:
        """All that `watch` depends on here, besides the data and the scopes; None to skip it.

        While this stays the same, what an earlier run kept is used. So it should not change when
        starts are appended or models join.
        """

    def watch(self, seen: Seen, owner: str) -> Kept:
        """What to keep of one model, or of TRUTH. Called on any thread or machine, in any order."""

    def add(self, slab: Slab, kept: dict[str, Kept]) -> None:
        """By owner, and read-only. Called on one thread, in one order for any number of workers."""

    def finish(self) -> Outcome: ...
