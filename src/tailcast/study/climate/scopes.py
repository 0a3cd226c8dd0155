"""Decide which events and tails a comparison is scored on, and say why any is left out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing import Entry
from tailcast.scores.metric import Per
from tailcast.study.climate.climatology import Monthly, normals, rain_categories
from tailcast.study.climate.rounding import coarse_steps, may_be_rounded, sampled
from tailcast.study.climate.series import Mapper, Series
from tailcast.study.climate.thresholds import (
    ENOUGH_BEYOND,
    TAIL_RATE,
    Climate,
    Layer,
    Scope,
    fixed_scope,
)
from tailcast.study.plan.areas import Areas
from tailcast.study.plan.inputs import Comparison
from tailcast.study.settings import Study
from tailcast.study.work.journal import Journal
from tailcast.weather.directions import is_direction
from tailcast.weather.events import Event, parse_event
from tailcast.weather.times import period_text, time_text
from tailcast.weather.units import conversion
from tailcast.weather.variables import describe

_DRY_MM = 0.2  # SEEPS counts this much, or less, as dry.


@dataclass(frozen=True)
class Scopes:
    scopes: list[Scope]
    entries: list[Entry]
    steps: np.ndarray | None  # Where the truth is coarsely rounded.


def unsuited_events(study: Study, comparison: Comparison) -> dict[Event, str]:
    """The events that cannot apply to this variable, with the reason."""
    truth, reasons = comparison.pairing.truth, {}
    for event in study.events_of(truth.variable):
        if is_direction(truth.variable, truth.units):
            reasons[event] = "a direction cannot exceed a threshold"
        elif event.kind == "record" and not comparison.history:
            reasons[event] = "records need past values; give them with --history"
        elif event.kind == "fixed":
            try:
                fixed_scope(event, truth.units, 0, truth.dtype)
            except InputError as error:
                reasons[event] = str(error)
    return reasons


def make_scopes(
    study: Study, comparison: Comparison, areas: Areas, each: Mapper, journal: Journal
) -> Scopes:
    truth, entries = comparison.pairing.truth, list[Entry]()
    kinds = {metric.per for metric in study.metrics}
    events = _asked_events(study, comparison, kinds, entries)
    made = {
        e: fixed_scope(e, truth.units, truth.space.size, truth.dtype)
        for e in events
        if e.kind == "fixed"
    }
    use_defaults = "event" in kinds and not study.events_of(truth.variable)
    climatologies = _climatologies(comparison, kinds, entries)
    if not (use_defaults or "tail" in kinds or climatologies or len(made) < len(events)):
        return Scopes(list(made.values()), entries, None)

    entries += _source_notes(comparison)
    with Series(comparison.past, journal, each) as series:
        steps = (
            coarse_steps(series, comparison.pairing) if may_be_rounded(comparison.past) else None
        )
        entries += _rounding_note(steps)
        climate = Climate(series, areas, events, in_sample=not comparison.history, steps=steps)
        made |= {event: climate.event_scope(event) for event in events if event not in made}
        thin = _thin_events(climate, events)
        entries += thin.values()
        made |= {event: replace(made[event], biased=climate.in_sample) for event in thin}
        if use_defaults:
            defaults = _default_events(climate, truth.variable, entries)
            made, events = made | defaults, [*defaults, *events]
        scopes = [made[event] for event in events]
        if "tail" in kinds:
            scopes += _tails(climate, truth.variable, events, entries)
        scopes += [Scope(per, "", 0, (Layer(fit(series)),)) for per, fit in climatologies.items()]
    if comparison.history and steps is not None:  # The scored truth may be finer than its past.
        scored = sampled([(truth, comparison.pairing.schedule.valid_times)])
        with Series(scored, journal, each) as series:
            steps = coarse_steps(series, comparison.pairing)
    return Scopes(scopes, entries, steps)


def _asked_events(
    study: Study, comparison: Comparison, kinds: set[Per], entries: list[Entry]
) -> list[Event]:
    """Those named that suit the variable, and its records wherever a history gives them."""
    variable, unsuited = comparison.pairing.truth.variable, unsuited_events(study, comparison)
    entries += [
        Entry("not available", f"The event {e.label}: {why}.") for e, why in unsuited.items()
    ]
    events = [
        event
        for event in study.events_of(variable)
        if event not in unsuited and kinds & {"event", event.kind}
    ]
    if "record" in kinds and not comparison.history:
        entries.append(
            Entry("not available", "Records need past values. Give them with --history.")
        )
    elif "record" in kinds and not any(event.kind == "record" for event in events):
        events += [
            parse_event(f"{'>' if tail == 'upper' else '<'}record")
            for tail in describe(variable).tails
        ]
    if "record" in kinds and comparison.history:
        rate = f"{study.record_rate:g}" if study.record_rate else "that of the sample (base_rate)"
        reason = (
            "A record beats the history for its point and calendar month. "
            f"The rate that record_skill is measured against is {rate}."
        )
        entries.append(Entry("note", reason))
    return events


def _climatologies(
    comparison: Comparison, kinds: set[Per], entries: list[Entry]
) -> dict[Per, Callable[[Series], Any]]:
    truth, valid = comparison.pairing.truth, comparison.pairing.schedule.valid_times
    fits: dict[Per, Callable[[Series], Any]] = {}
    if "normal" in kinds and comparison.history:
        fits["normal"] = lambda series: normals(series, valid)
    elif "normal" in kinds:
        entries.append(
            Entry("not available", "ACC needs a climatology. Give past values with --history.")
        )
    if "rain" in kinds and truth.variable == "total_precipitation" and truth.units:
        dry = float(conversion("mm", truth.units)(np.array(_DRY_MM)))
        fits["rain"] = lambda series: Monthly(rain_categories(series, dry))
    elif "rain" in kinds:
        entries.append(
            Entry(
                "not available",
                "SEEPS needs total_precipitation with stated units, as in #variable=tp,units=mm.",
            )
        )
    return fits


def _source_notes(comparison: Comparison) -> list[Entry]:
    """Where percentiles come from. Histories that overlap are refused."""
    if not comparison.history:
        return [Entry("note", "Percentiles come from the truth at the scored times.")]
    starts, notes = comparison.pairing.schedule.starts, []
    taken = starts[:0]
    for past, times in comparison.past:
        if times.size < past.times.size:
            first = time_text(starts[0])
            notes.append(f"The history in {past.origin} is cut at the first start, {first}.")
        if taken.size and (twice := np.intersect1d(times, taken)).size:
            raise InputError(
                f"The history in {past.origin} repeats {period_text(twice)} from another. Give "
                "each period once."
            )
        taken = np.append(taken, times)
    notes.append(f"Percentiles come from the history, {period_text(taken)}.")
    return [Entry("note", note) for note in notes]


def _rounding_note(steps: np.ndarray | None) -> list[Entry]:
    if steps is None:
        return []
    reason = (
        f"At {np.count_nonzero(steps):,} of {steps.size:,} points the truth is rounded to about "
        f"{np.median(steps[steps > 0]):.2g}, more coarsely than the forecasts, so percentiles "
        "lie midway between two possible readings, and tails are judged on members rounded alike."
    )
    return [Entry("note", reason, code="truth_rounded")]


def _default_events(climate: Climate, variable: str, entries: list[Entry]) -> dict[Event, Scope]:
    events, dropped = climate.default_events(describe(variable).tails)
    remedy = "Give a longer --history, or name an event with --event."
    if dropped:
        reason = f"Fewer than {ENOUGH_BEYOND} values lie beyond {', '.join(dropped)}. {remedy}"
        entries.append(Entry("not available", reason))
    if pooled := [event.label for event in events if event.kind == "regional"]:
        reason = (
            f"{', '.join(pooled)}: pooled over each region, because fewer than {ENOUGH_BEYOND} "
            "values lie beyond a point's own percentile. A longer --history gives local ones."
        )
        entries.append(Entry("note", reason))
    scopes = {}
    for event in events:
        thin = climate.thin_regions(event.rate) if event.kind == "regional" else []
        scopes[event] = climate.event_scope(event, without=thin)
        if thin:
            reason = f"{_too_few(event, thin)}. {remedy}"
            entries.append(Entry("not available", reason))
    return scopes


def _thin_events(climate: Climate, events: list[Event]) -> dict[Event, Entry]:
    harm = "is noisy and biases its scores" if climate.in_sample else "is noisy"
    entries = {}
    for event in events:
        thin = climate.thin_regions(event.rate) if event.kind == "regional" else []
        if thin or (event.kind == "local" and not climate.supports_local(event.rate)):
            reason = f"{_too_few(event, thin)}, so that threshold {harm}. Give a longer --history."
            entries[event] = Entry("note", reason)
    return entries


def _too_few(event: Event, regions: list[str]) -> str:
    where = f" in {', '.join(regions)}" if regions else ""
    return f"Fewer than {ENOUGH_BEYOND} values lie beyond {event.label}{where}"


def _tails(
    climate: Climate, variable: str, events: list[Event], entries: list[Entry]
) -> list[Scope]:
    """The variable's usual tails, and any other that an event looks at."""
    wanted = dict.fromkeys([*describe(variable).tails, *(event.tail for event in events)])
    scopes = [scope for tail in wanted if (scope := climate.tail_scope(tail))]
    if not climate.supports_local(TAIL_RATE) and (thin := climate.thin_regions(TAIL_RATE)):
        reason = (
            f"No bias by rarity in {', '.join(thin)}: it needs {10 * ENOUGH_BEYOND} values of "
            "the truth or its --history."
        )
        entries.append(Entry("not available", reason))
    return scopes
