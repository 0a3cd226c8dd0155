"""Read some cells of a comparison, add them up plainly, and hold that against the ledger."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tailcast.auditing.deep.limits import limits_of
from tailcast.auditing.maps import region_named, weights_of
from tailcast.auditing.plain.cells import Key, Slab, add_up
from tailcast.auditing.plain.climate import months_of
from tailcast.auditing.plain.statistics import STATISTICS
from tailcast.sources import Field
from tailcast.study.ledger import Ledger
from tailcast.study.plan.forms import WITH_MEMBERS
from tailcast.study.plan.inputs import Comparison
from tailcast.study.results import Results
from tailcast.weather.times import time_text

_READ_VALUES = 2**26  # A map of 50 members at 0.25 degrees is read, and so decoded, once.
_SLAB_VALUES = 2**18
_WIDEST_TERM = 32  # Bins, other than one for each member or region.
_ROUNDING = {4: 1e-6, 8: 1e-11}  # Of the size of a sum's terms, by the bytes in a value.
_SEASONS = np.array(["DJF", "MAM", "JJA", "SON"])


def is_stated(ledger: Ledger, model: str) -> bool:
    """Whether the forecast states a distribution. Only its centre's errors are recomputed."""
    return ledger.forms.get(model, "single") not in WITH_MEMBERS


class Recount:
    """A second ledger, if there is one, has each region again by season or hour."""

    def __init__(
        self, comparison: Comparison, ledgers: list[Ledger], results: Results, *, circular: bool
    ) -> None:
        self._circular = circular
        self._pairing = pairing = comparison.pairing
        self._ledgers, self._ledger = ledgers, ledgers[0]
        regions = [region_named(name, results.receipt) for name in self._ledger.regions]
        land = comparison.land() if any(region.land_only for region in regions) else None
        self._inside = np.array([region.contains(pairing.space, land) for region in regions])
        self._weights = weights_of(pairing.space)
        self._names = [name for ledger in ledgers for name in ledger.regions]
        self._parts = [name.rpartition("/")[2] for name in self._names[:: len(regions)]][1:]

        notes = results.coverage
        notes = notes[notes.variable == self._ledger.variable]
        notes = notes[notes.group == self._ledger.group] if "group" in notes else notes
        rounded = bool((notes.code == "truth_rounded").any())
        self._limits = [
            replace(own, regions=np.tile(own.regions, 1 + len(self._parts)))
            for own in limits_of(self._ledger, comparison, self._inside, rounded=rounded)
        ]
        self._wanted = _recomputable(self._ledger, {own.scope for own in self._limits})
        self.compared: set[Key] = set()

    def at_lead(self, cells: np.ndarray, lead: int) -> Iterator[str]:
        """What disagrees among those (case, lead) `cells` that are at this lead."""
        cases = cells[cells[:, 1] == lead, 0]
        rounding = _ROUNDING[self._pairing.truth.dtype.itemsize]
        for (model, scope, statistic, name), (sums, sizes) in self._totals(cases, lead).items():
            name, _, column = name.partition(":")
            self.compared.add((model, scope, statistic, name))
            key = scope, statistic, name
            held = np.hstack([own.sums[model][key][cases, lead] for own in self._ledgers])
            held = (held[..., int(column)] if column else held).reshape(sums.shape)
            slack = 0.5 if name == "count" else rounding * sizes
            if (wrong := ~np.isclose(held, sums, 0, slack, equal_nan=True)).any():
                at = tuple(np.argwhere(wrong)[0])
                region, what = self._names[at[1]], " ".join(dict.fromkeys(key)).strip()
                yield (
                    f"for {model} {self._cell(cases[at[0]], lead)} in the region {region}, the "
                    f"ledger's {what} is {held[at]:.9g}, but the raw inputs give {sums[at]:.9g}"
                )

    def _cell(self, case: int, lead: int) -> str:
        first = time_text(self._ledger.starts[case * self._ledger.case_length])
        hours = self._ledger.lead_hours[lead]
        return f"from {first}" + ("" if np.isnan(hours) else f" at {hours:g} h")

    def _totals(self, cases: np.ndarray, lead: int) -> dict[Key, np.ndarray]:
        """The sums, then their terms' sizes. Where there are no pairs, there are still counts."""
        fair = {model: form != "even quantiles" for model, form in self._ledger.forms.items()}
        totals = {
            (*key, statistic, "count"): np.zeros((2, cases.size, len(self._names), 1))
            for key, statistics in self._wanted.items()
            for statistic in statistics
        }
        for starts, points in self._reads(cases, lead):
            for slab in self._slabs(starts, np.array([lead]), points):
                for key, at, sums, sizes in add_up(slab, fair, self._limits, self._wanted):
                    held = totals.setdefault(key, np.zeros((2, cases.size, *sums.shape[1:])))
                    held[:, np.searchsorted(cases, at)] += np.broadcast_arrays(sums, sizes)
        return totals

    def _reads(self, cases: np.ndarray, lead: int) -> Iterator[tuple[np.ndarray, slice]]:
        starts = np.flatnonzero(self._pairing.schedule.sample[:, lead])
        starts = starts[np.isin(starts // self._ledger.case_length, cases)]
        members, size = sum(f.members for f in self._fields(lead).values()), self._weights.size
        width = min(size, max(1, _READ_VALUES // max(members, 1)))
        rows = max(1, _SLAB_VALUES // max(members, 1) // width)
        for first in range(0, starts.size, rows):
            for point in range(0, size, width):
                yield starts[first : first + rows], slice(point, min(point + width, size))

    def _fields(self, lead: int) -> dict[str, Field]:
        offered = self._ledger.offered
        return {m: field for m, field in self._pairing.forecasts.items() if offered[m][lead]}

    def _slabs(self, starts: np.ndarray, lead: np.ndarray, points: slice) -> Iterator[Slab]:
        pairing, fields = self._pairing, self._fields(lead[0])
        valid = pairing.schedule.valid(starts, lead)[:, 0]
        truth = np.array(pairing.read_truth(starts, lead, points)[:, 0])
        blocks = {model: pairing.read(model, starts, lead, points)[:, 0] for model in fields}
        widest = max(_WIDEST_TERM, len(self._names), *(f.members for f in fields.values()))
        step = max(1, _SLAB_VALUES // widest)
        for first in range(0, truth.size, step):
            row, column = np.divmod(np.arange(first, min(first + step, truth.size)), truth.shape[1])
            members = {m: block[row, :, column].T.astype(float, "C") for m, block in blocks.items()}
            members |= {
                m: _centre(fields[m], x) for m, x in members.items() if is_stated(self._ledger, m)
            }
            point = column + points.start
            yield Slab(
                truth=truth[row, column].astype(float),
                members=members,
                valid=valid[row],
                points=point,
                cases=starts[row] // self._ledger.case_length,
                inside=self._regions(valid[row], point),
                weights=self._weights[point],
                circular=self._circular,
            )

    def _regions(self, valid: np.ndarray, points: np.ndarray) -> np.ndarray:
        inside = self._inside[:, points]
        seasons = _SEASONS[(months_of(valid) + 1) % 12 // 3]
        hours = valid.astype("datetime64[h]").astype(int) % 24
        during = (seasons == p if p in _SEASONS else hours == int(p[:2]) for p in self._parts)
        return np.vstack([inside, *(inside & mask for mask in during)])


def _recomputable(ledger: Ledger, scopes: set[str]) -> dict[tuple[str, str], list[str]]:
    """By model and scope, the statistics that have a plain formula."""
    wanted = defaultdict(list)
    for model, sums in ledger.sums.items():
        known = ["errors"] if is_stated(ledger, model) else STATISTICS
        for scope, statistic in dict.fromkeys(key[:2] for key in sums):
            if scope in scopes and statistic in known:
                wanted[model, scope].append(statistic)
    return wanted


def _centre(field: Field, values: np.ndarray) -> np.ndarray:
    """A stated distribution's mean or median, as one member; missing if any part of it is."""
    weights = np.eye(len(values))
    if not field.gaussian:
        weights = np.array([[np.interp(0.5, field.quantiles or (), row) for row in weights]])
    return (weights[0][:, None] * values).sum(axis=0, keepdims=True)
