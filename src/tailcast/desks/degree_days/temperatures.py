"""The temperatures that each source holds, at the sites and in the index's degrees."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from tailcast.desks.clock import DAY, usual_step
from tailcast.desks.settings import DegreeDayDesk
from tailcast.desks.sites import at_sites, glimpse, on_sites
from tailcast.desks.time_support import interleave_extremes, label_by_local_day
from tailcast.errors import InputError
from tailcast.pairing import Entry, as_truth
from tailcast.pairing.coverage import get_source_notes, make_inference
from tailcast.pairing.fields import in_units, select_times, with_lead
from tailcast.pairing.variables import UNNAMED
from tailcast.sources import Field, Role, Source, as_source, open_fields
from tailcast.sources.opening import inputs
from tailcast.sources.tables import open_table
from tailcast.sources.time_support import STATISTIC_NOUNS, get_time_step
from tailcast.weather.space import Stations
from tailcast.weather.times import duration_text
from tailcast.weather.variables import canonical_name

_EXTREMES = [re.compile(r"(?i)max|^(mxt|mx2t|tx)"), re.compile(r"(?i)min(?!ute)|^(mnt|mn2t|tn)")]
_HOTTEST_USUAL = 40  # °C. Few places pass it one time in twenty.
_OTHER_EXTREME = re.compile(r"(?i)wind|gust|hum|pres|rh|dew")


@dataclass(frozen=True, eq=False)
class Weather:
    """The sources at the sites, in the index's degrees."""

    truth: Field
    history: list[Field]
    forecasts: dict[str, Field]
    basis: str  # What stands for a day's temperature in the truth.
    stated: bool  # Whether every source gave its units.
    assumed: str  # What the truth was taken to be in, if its values could be °C or °F.
    entries: list[Entry]
    overrun: np.timedelta64  # How long after local midnight an observed day's last interval ends.


def open_weather(desk: DegreeDayDesk) -> Weather:
    truth, paired, overrun = _open(desk.truth, "truth", desk)
    forecasts = [_dated(_open(s, "forecast", desk)[0], desk) for s in desk.forecasts.values()]
    (*forecasts, truth), entries = on_sites([*forecasts, truth], desk)
    sites = cast(Stations, truth.space)
    opened = [_open(source, "truth", desk) for source in desk.history]
    history = [at_sites(field, sites, entries) for field, _, _ in opened]
    entries += [entry for field in history for entry in get_source_notes(field)]
    if overrun := max([overrun, *(delay for _, _, delay in opened)]):
        note = (
            f"An observed day ends up to {duration_text(overrun)} after midnight in "
            f"{desk.timezone or 'UTC'}, so it is used that much later."
        )
        entries.append(make_inference(note))
    stated, guessed = all(f.units for f in (truth, *forecasts, *history)), not truth.units
    truth = _with_units(truth, None, entries)
    assumed = entries[-1].reason if guessed and truth.units == "degC" else ""
    units = "degF" if (desk.degrees or str(truth.units)).endswith("F") else "degC"
    forecasts, history = (
        [in_units(_with_units(field, truth, entries), units) for field in fields]
        for fields in (forecasts, history)
    )
    step, clock = usual_step(truth.times), str(truth.times[0])[11:16]
    basis = f"the mean of each day's highest and lowest value, {duration_text(step)} apart"
    if paired:
        basis = "the mean of each day's maximum and minimum"
    elif truth.statistic and step >= DAY:
        basis = f"the daily {STATISTIC_NOUNS[truth.statistic]}, not the mean of maximum and minimum"
    elif step >= DAY:
        basis = f"the one value a day, at {clock} UTC, not the mean of maximum and minimum"
    named = dict(zip(desk.forecasts, forecasts, strict=True))
    entries += [
        make_inference("One value stands for each day, where the truth has several.", model=model)
        for model, field in named.items()
        if step < DAY <= lead_step(cast(np.ndarray, field.leads))
    ]
    return Weather(in_units(truth, units), history, named, basis, stated, assumed, entries, overrun)


def _open(thing: Any, role: Role, desk: DegreeDayDesk) -> tuple[Field, bool, np.timedelta64]:
    """Return a source's temperature, whether it combines maxima and minima, and its overrun."""
    source = as_source(thing)
    if names := _extremes(source.selector or _station_columns(source, role, desk)):
        parts = [open_fields(replace(source, selector=(name,)), role) for name in names]
        chosen = [next(iter(fields.values())) for fields in parts]
    else:
        fields = open_fields(source, role)
        names = None if desk.variable else _extremes(fields)
        chosen = [fields[name] for name in names] if names else [_temperature(fields, desk)]
    if role == "truth":
        chosen = [as_truth(field) for field in chosen]
    labelled, overruns = zip(*(label_by_local_day(f, desk.timezone) for f in chosen), strict=True)
    return _midrange(*labelled) if names else labelled[0], bool(names), max(overruns)


def _station_columns(source: Source, role: Role, desk: DegreeDayDesk) -> list[str]:
    """Those of a table that holds only observations, such as MxT and MnT."""
    files, _ = inputs(source)
    if role != "truth" or desk.variable or [file.format for file in files] != ["table"]:
        return []
    columns = list(open_table(replace(source, data=files[0].location)).columns)
    return [] if re.search(r"(?i)obs|actual|measured|truth", " ".join(columns)) else columns


def _extremes(names: Any) -> list[str] | None:
    names = [name for name in names if not _OTHER_EXTREME.search(name)]
    found = [[name for name in names if pattern.search(name)] for pattern in _EXTREMES]
    return [own[0] for own in found] if all(len(own) == 1 for own in found) else None


def _temperature(fields: Mapping[str, Field], desk: DegreeDayDesk) -> Field:
    wanted = [canonical_name(desk.variable)] if desk.variable else ["2m_temperature", "temperature"]
    first = next(iter(fields.values()))
    for name in (*wanted, "", UNNAMED):
        if name in fields:
            return fields[name]
    if len(fields) == 1 and not desk.variable and re.match(r"(?i)t(?!otal)|.*temp", first.variable):
        return first
    raise InputError(
        f"{first.origin} has {', '.join(fields)}. Choose its temperature with --variable, or its "
        "maximum and minimum after a #, as in #tmax,tmin."
    )


def _midrange(highest: Field, lowest: Field) -> Field:
    lowest = in_units(lowest, highest.units)
    if (highest.members, highest.space.size) != (lowest.members, lowest.space.size):
        raise InputError(f"{highest.origin}: its maxima and minima differ in members or stations.")
    if not np.array_equal(np.asarray(highest.leads), np.asarray(lowest.leads)):
        raise InputError(f"{highest.origin}: its maxima and minima differ in their leads.")
    _, highest_index, lowest_index = np.intersect1d(
        highest.times, lowest.times, return_indices=True
    )
    highest, lowest = select_times(highest, highest_index), select_times(lowest, lowest_index)
    if highest.statistic == "max" and (get_time_step(highest) or DAY) < DAY:
        return interleave_extremes(highest, lowest)

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        return highest.read(times, leads, points) / 2 + lowest.read(times, leads, points) / 2

    return replace(highest, read=read)


def _dated(field: Field, desk: DegreeDayDesk) -> Field:
    if field.leads is not None:
        return field
    if desk.lead is None:
        raise InputError(
            f"{field.origin} does not say when each forecast was made. Give --lead, such as 24h."
        )
    return with_lead(field, desk.lead)


def _with_units(field: Field, truth: Field | None, entries: list[Entry]) -> Field:
    """Where none are stated: no place is often hotter than 50 °C, or colder than 150 K."""
    if field.units:
        return field
    warm = np.quantile(values, 0.95) if (values := glimpse(field)).size else 0
    like = truth.units if truth and truth.units != "K" else "degC"
    if truth is None and _HOTTEST_USUAL < warm <= 50:
        raise InputError(
            f"{field.origin} states no units, and often reaches {warm:.0f}: a desert in °C, or a "
            "winter in °F. Add #units=degC or #units=degF to its path."
        )
    units = "K" if warm > 150 else "degF" if warm > 50 else like
    entries.append(make_inference(f"{field.origin} states no units; taken as {units}."))
    return replace(field, units=units)


def lead_step(leads: np.ndarray) -> np.timedelta64:
    return np.diff(leads).max() if leads.size > 1 else DAY
