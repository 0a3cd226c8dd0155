"""Plan a study: open and pair its data, and refuse what cannot work, before anything is scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing import Entry
from tailcast.scores.families import quantiles
from tailcast.sources.tracing import Piece
from tailcast.study import catalogue
from tailcast.study.climate.scopes import unsuited_events
from tailcast.study.plan.applicability import require_applicable_settings
from tailcast.study.plan.areas import Areas, make_areas
from tailcast.study.plan.blocks import Block, pieces_in, plan_blocks
from tailcast.study.plan.forms import form_of
from tailcast.study.plan.inputs import Comparison, compare, name_sources
from tailcast.study.settings import Study
from tailcast.study.storing.receipt import readings
from tailcast.weather.times import period_text

# A study within both limits takes about a second, which is too little to keep its work for.
QUICK_WORK = 2**25  # In the unit of `Plan.size`.
_QUICK_BYTES = 2**25  # To decode.


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study  # With its sources named, and its metrics fitted to the models.
    comparisons: list[Comparison]
    areas: list[Areas]  # For each comparison.
    entries: list[Entry]
    built_in: bool  # No metric is the user's own.

    @cached_property
    def _blocks(self) -> dict[tuple[int, int], list[Block]]:
        """Those that have been cut, for the budget and then for the work."""
        return {}

    def blocks(self, number: int, values: int) -> list[Block]:
        if (key := (number, values)) not in self._blocks:
            whole_maps = any(metric.spatial for metric in self.study.summed_metrics)
            pairing = self.comparisons[number].pairing
            self._blocks[key] = plan_blocks(pairing, whole_maps=whole_maps, values=values)
        return self._blocks[key]

    def size(self, number: int) -> int:
        """A comparison's share of the work, in no particular unit."""
        pairing = self.comparisons[number].pairing
        members = sum(field.members + 8 for field in pairing.forecasts.values())
        return max(1, int(pairing.schedule.sample.sum())) * pairing.space.size * members

    def stored_pieces(self, comparison: Comparison) -> Iterator[tuple[str, Piece]]:
        """All that a comparison reads, each with its input's label."""
        for label, (field, times, leads) in readings(self.study, comparison):
            for piece in pieces_in(field.trace(times, leads, slice(0, field.space.size))):
                yield label, piece

    @property
    def is_quick(self) -> bool:
        if sum(map(self.size, range(len(self.comparisons)))) > QUICK_WORK:
            return False
        pieces = [piece for each in self.comparisons for _, piece in self.stored_pieces(each)]
        decoded = sum(piece.chunks * piece.chunk_bytes for piece in pieces)
        return decoded <= _QUICK_BYTES and not any(piece.prefetch for piece in pieces)


def make_plan(study: Study) -> Plan:
    study = name_sources(study)
    if study.gate and len(study.forecasts) < 2:
        raise InputError("A gate compares models with the reference. Give a second forecast.")
    built_in = all(metric.name in catalogue.METRICS for metric in study.metrics)
    comparisons, entries = compare(study)
    require_applicable_settings(study, comparisons)
    study = _with_stated_levels(study, comparisons)
    _require_suited_events(study, comparisons)
    _require_scored_storms(study, comparisons)
    return Plan(study, comparisons, _areas(study, comparisons, entries), entries, built_in)


def _with_stated_levels(study: Study, comparisons: list[Comparison]) -> Study:
    """Where a model gives only some quantiles, every model is scored at those, by default too."""
    fields = [field for each in comparisons for field in each.pairing.forecasts.values()]
    stated = {q for f in fields if form_of(f) == "few quantiles" for q in f.quantiles or ()}
    if not stated:
        return study
    at_levels = {metric.name: metric for metric in quantiles.metrics_at(tuple(sorted(stated)))}
    metrics = [at_levels.get(metric.name, metric) for metric in study.metrics]
    if "metrics" not in study.model_fields_set:
        metrics += at_levels.values()
    return study.model_copy(update={"metrics": tuple(metrics)})


def _require_suited_events(study: Study, comparisons: list[Comparison]) -> None:
    variables = [comparison.pairing.truth.variable for comparison in comparisons]
    if stray := set(study.events) - {"", *variables}:
        raise InputError(f"There are events for {min(stray)}, not one of {', '.join(variables)}.")
    refusals = [unsuited_events(study, comparison) for comparison in comparisons]
    suited = {
        event
        for variable, refused in zip(variables, refusals, strict=True)
        for event in study.events_of(variable)
        if event not in refused
    }
    for variable, refused in zip(variables, refusals, strict=True):
        for event in refused.keys() - suited:
            raise InputError(f"The event {event.label} does not suit {variable}: {refused[event]}.")


def _require_scored_storms(study: Study, comparisons: list[Comparison]) -> None:
    variables = [comparison.pairing.truth.variable for comparison in comparisons]
    if stray := set(study.storms) - {"", *variables}:
        raise InputError(f"There is a storm for {min(stray)}, not one of {', '.join(variables)}.")
    periods = [comparison.pairing.schedule.valid_times[[0, -1]] for comparison in comparisons]
    for storm in (storm for dates in study.storms.values() for storm in dates):
        day = storm.astype("datetime64[D]")
        if not any(first.astype(day.dtype) <= day <= last for first, last in periods):
            raise InputError(
                f"The storm on {day} lies outside the scored period, "
                f"{period_text(np.concatenate(periods))}. Give --storm a date inside it."
            )


def _areas(study: Study, comparisons: list[Comparison], entries: list[Entry]) -> list[Areas]:
    found = []
    for comparison in comparisons:
        pairing = comparison.pairing
        areas, empty = make_areas(pairing.space, study.regions, comparison.land)
        found.append(areas)
        entries += [
            Entry(
                "not available",
                f"The region {region.name} holds no point.",
                pairing.truth.variable,
                group=comparison.group,
            )
            for region in empty
        ]
    for region in study.regions:
        if not any(region.name in areas.names for areas in found):
            raise InputError(
                f"The region {region.name} holds no point that the data share. "
                "Check its edges or the station's id, or leave it out."
            )
    return found
