"""What findings and sections read: one variable's results, and a view of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailcast.report.words import event_text, lead_title, leads_text, variable_title
from tailcast.study.estimation.tabulate import lead_label
from tailcast.study.results import Results, array_suffix

_CHECKS_PER_TAIL = 16  # Seven bins of the gap and of reach, the shape, and the severity.


class Score(NamedTuple):
    model: str
    event: str
    value: float
    low: float
    high: float
    n: float
    p_value: float
    clear: float  # 1 where a difference stands, with the false discovery rate held.

    @property
    def has_interval(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)


@dataclass(frozen=True, eq=False)
class Cube:
    """One metric's rows of a table of scores or of differences."""

    events: list[str]
    units: str
    numbers: np.ndarray  # (a Score's numbers, event, model, region, lead); NaN if no row.


@dataclass(frozen=True, eq=False)
class Subject:
    """Models scored on one sample of one variable. Only they are ever ranked together."""

    results: Results
    group: str
    variable: str
    about: dict[str, Any]  # Its entry in the receipt's comparisons, if it has one.
    models: list[str]
    regions: list[str]
    leads: np.ndarray  # Hours, ascending; NaN comes last and stands for all leads together.
    scores: dict[str, Cube] = field(default_factory=dict)
    differences: dict[tuple[str, str], Cube] = field(default_factory=dict)  # By metric and rival.

    @property
    def kind(self) -> str:
        """The command that made it: both desks come from `backtest`."""
        return "backtest" if "desk" in self.results.receipt else self.results.receipt["kind"]

    @property
    def id(self) -> str:
        return self.variable + (f"/{self.group}" if self.group else "")

    @property
    def title(self) -> str:
        title = variable_title(self.variable, self.results.receipt)
        return title + (f" ({self.group})" if self.group else "")

    @cached_property
    def offered(self) -> np.ndarray:
        """Whether each model has each single lead, as (model, lead)."""
        for ledger in self.results.ledger if self.kind == "verify" else ():
            if (ledger["group"], ledger["variable"]) == (self.group, self.variable):
                at = pd.Index(ledger["lead_hours"]).get_indexer(self.leads[:-1])
                return ledger["offered"][:, at]
        return np.ones((len(self.models), self.leads.size - 1), bool)

    @property
    def shared_hours(self) -> list[float]:
        """The leads that scores over all leads cover: those that every model has."""
        return self.leads[:-1][self.offered.all(axis=0)].tolist()

    def lead_title(self, lead: int) -> str:
        if lead < self.leads.size - 1 or self.offered.all():
            return lead_title(self.leads[lead])
        return f"Shared leads ({leads_text(self.shared_hours, every=False) or 'none'})"

    @property
    def reference(self) -> str | None:
        return self.about.get("reference") or next((rival for _, rival in self.differences), None)

    def array(self, name: str) -> np.ndarray | None:
        """One of `Results.arrays_of`, bare: xarray's own indexing is slow to start."""
        found = self.results.arrays.variables.get(name + array_suffix(self.variable, self.group))
        return None if found is None else found.values

    def required(self, name: str) -> np.ndarray:
        return self.results.arrays.variables[name + array_suffix(self.variable, self.group)].values

    def axes(self, name: str) -> list[str]:
        suffix = array_suffix(self.variable, self.group)
        return [
            str(dim).removesuffix(suffix)
            for dim in self.results.arrays.variables[name + suffix].dims
        ]

    def labels(self, axis: str) -> list[Any]:
        return self.required(axis).tolist()

    def by_model(self, name: str) -> np.ndarray:
        """With its model axis first, in the order of `models`."""
        values = np.moveaxis(self.required(name), self.axes(name).index("model"), 0)
        return arranged(values, 0, self.labels("model"), self.models)

    def leads_along(self, axis: str) -> list[int]:
        """An axis of lead labels, as positions in `leads`; the last for one that it lacks."""
        known = {lead_label(hours): lead for lead, hours in enumerate(self.leads)}
        return [known.get(label, self.leads.size - 1) for label in self.labels(axis)]

    @cached_property
    def checks(self) -> int:
        """About how many ways the whole study could find fault with a model."""
        return max(
            len(self.models),
            sum(
                len(about["members"])
                * (len(about["events"]) + _CHECKS_PER_TAIL * len(about["tails"]) + 1)
                for about in self.results.receipt.get("comparisons", [])
                if "tails" in about
            ),
        )

    @cached_property
    def seen_in_training(self) -> list[str]:
        """The notes that a model is scored on times that it learnt from."""
        rows = self.results.coverage
        rows = rows[rows.code == "seen_in_training"]
        return [
            row.reason
            for row in rows.itertuples()
            if (row.variable, getattr(row, "group", "")) == (self.variable, self.group)
        ]

    @cached_property
    def events(self) -> list[str]:
        return [event for event in self.about.get("events", []) if not event.endswith("record")]

    @cached_property
    def headline_events(self) -> list[str]:
        """One for each tail: the first that the user named, else the rarest of the defaults."""
        named = any(self.results.receipt.get("settings", {}).get("events", {}).values())
        signs = dict.fromkeys(event[0] for event in self.events)
        return [[e for e in self.events if e[0] == sign][0 if named else -1] for sign in signs]

    @cached_property
    def average_metric(self) -> str | None:
        """What "on average" is judged by."""
        ensembles = any(members > 1 for members in self.about.get("members", {}).values())
        ensembles |= "gaussian" in self.about.get("forms", {}).values()
        usual = ("crps", "rmse", "mae") if ensembles else ("rmse", "mae", "crps")
        return self._first_ranked(usual, per_event=False)

    @cached_property
    def tail_metric(self) -> str | None:
        return self._first_ranked(("twcrps", "brier"), per_event=True)

    def _first_ranked(self, usual: Sequence[str], *, per_event: bool) -> str | None:
        scopes = set(self.events) if per_event else {""}
        ranked = [
            name
            for name in (*usual, *self.scores)
            if name in self.scores
            and self.metric(name)["better"] in ("lower", "higher")
            and scopes & set(self.scores[name].events)
        ]
        return max(ranked, key=self._models_with, default=None)

    def _models_with(self, metric: str) -> int:
        """A score that every model has comes first: a few quantiles have no CRPS."""
        return int((~np.isnan(self.scores[metric].numbers[0])).any(axis=(0, 2, 3)).sum())

    def metric(self, name: str) -> dict[str, Any]:
        """Its title, and which way is `better`."""
        known = self.results.receipt.get("metrics", {})
        return {"title": name, "better": None} | known.get(name, {})

    def table(self, name: str) -> pd.DataFrame:
        """This subject's rows of one of the results' other tables; empty if there is none."""
        table = self.results.tables.get(name, pd.DataFrame())
        for column, own in (("variable", self.variable), ("group", self.group)):
            if column in table:
                table = table[table[column].fillna("") == own]
        return table

    def overall(self) -> "View":
        """The whole area, all shared leads (else the first), and the headline event."""
        region = self.regions.index("all") if "all" in self.regions else 0
        lead = self.leads.size - 1 if self.shared_hours else 0
        return View(self, region, lead, next(iter(self.headline_events), ""))


@dataclass(frozen=True)
class View:
    """What the page's controls select."""

    subject: Subject
    region: int
    lead: int
    event: str

    @property
    def sign(self) -> int:
        return -1 if self.event.startswith("<") else 1

    @property
    def values(self) -> str:
        """The event, in words."""
        return f"values {event_text(self.event, self.subject.about.get('units'))}"

    def scores(self, metric: str, event: str = "") -> list[Score]:
        """One for each model that has it."""
        return self._read(self.subject.scores.get(metric), event)

    def difference(self, metric: str, event: str, model: str, rival: str) -> Score | None:
        """The model's score less its rival's, paired."""
        for one, other in ((model, rival), (rival, model)):
            for gap in self._read(self.subject.differences.get((metric, other)), event):
                if gap.model == one == model:
                    return gap
                if gap.model == one:
                    return gap._replace(model=model, value=-gap.value, low=-gap.high, high=-gap.low)
        return None

    def nearest(self, metric: str) -> "View":
        """At the closest lead that has the metric: costly ones run for chosen leads only."""
        cube = self.subject.scores.get(metric)
        if cube is None:
            return self
        scored = ~np.isnan(cube.numbers[0, :, :, self.region]).all(axis=(0, 1))
        return self.among(np.flatnonzero(scored))

    def among(self, leads: Sequence[int] | np.ndarray) -> "View":
        """At the closest of these leads; for all leads together, the first."""
        if self.lead in leads or not len(leads):
            return self
        hours = self.subject.leads
        distance = np.nan_to_num(np.abs(hours[leads] - hours[self.lead]), nan=np.inf)
        return replace(self, lead=int(leads[distance.argmin()]))

    def _read(self, cube: Cube | None, event: str) -> list[Score]:
        if cube is None or event not in cube.events:
            return []
        rows = cube.numbers[:, cube.events.index(event), :, self.region, self.lead].T.tolist()
        return [
            Score(model, event, *row)
            for model, row in zip(self.subject.models, rows, strict=True)
            if not math.isnan(row[0])
        ]


def arranged(values: np.ndarray, axis: int, labels: list[Any], wanted: list[Any]) -> np.ndarray:
    """The `wanted` labels along an axis, with NaN for any that it lacks."""
    if labels == wanted:
        return values
    at = np.array([labels.index(label) if label in labels else -1 for label in wanted], int)
    taken = values.take(at, axis)
    np.moveaxis(taken, axis, 0)[at < 0] = np.nan
    return taken
