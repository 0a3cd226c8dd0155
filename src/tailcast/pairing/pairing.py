"""Bring one variable's forecasts and truth to the same points, window, units and times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing.coverage import Entry, get_source_notes, make_inference
from tailcast.pairing.fields import (
    READ_VALUES,
    at_leads,
    convert_to_degrees,
    distinct,
    in_units,
    owned_by,
    read_at,
    trace_at,
    with_lead,
)
from tailcast.pairing.options import Options
from tailcast.pairing.plausibility import require_comparable, require_plausible
from tailcast.pairing.spatial.heights import Orography, at_station_height
from tailcast.pairing.spatial.places import on_common_points, onto
from tailcast.pairing.temporal.aggregation import Clipped
from tailcast.pairing.temporal.schedule import Schedule, make_schedule, seen_in_training
from tailcast.pairing.temporal.support import align_time_support, match_time_support
from tailcast.pairing.temporal.truth import as_truth
from tailcast.pairing.variables import require_one_pressure_level
from tailcast.sources.decoded import peeking, read_repeatedly
from tailcast.sources.field import Field, spread_over
from tailcast.sources.scratch import turn_to
from tailcast.sources.tracing import Piece, digest
from tailcast.weather.directions import is_direction
from tailcast.weather.space import Space, Stations
from tailcast.weather.times import duration_text, positions

_PROBE_PAIRS = 2000  # Enough to tell kelvin from Celsius,
_PROBE_READS = 12  # from a few reads spread over the period.
_PROBE_ENOUGH = 5 * _PROBE_PAIRS
_PROBE_AHEAD_BYTES = 2**25  # Remote chunks that are asked for together, not one after another.


@dataclass(frozen=True, eq=False)
class Pairing:
    """Fields that share their units, precision and points, and the times that they share."""

    truth: Field
    forecasts: dict[str, Field]
    schedule: Schedule
    entries: tuple[Entry, ...]
    clipped: Mapping[str, Clipped]
    applicable_options: frozenset[str] = (
        frozenset()
    )  # Those of `Options` that these inputs can use.

    @property
    def space(self) -> Space:
        return self.truth.space

    def found_while_reading(self) -> list[Entry]:
        """What coverage can say only once the values have been read."""
        reason = "{:,} amounts were slightly negative, as packed totals can be, and were set to 0."
        counts = {model: clipped.count for model, clipped in self.clipped.items()}
        return [make_inference(reason.format(n), model=model) for model, n in counts.items() if n]

    def read_truth(self, starts: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        """(start, lead, point), at indices into the schedule."""
        turn_to(self.schedule)
        with read_repeatedly(self.schedule.most_at_one_time):
            return read_at(self.truth, self.schedule.valid(starts, leads), points)[:, :, 0]

    def read(self, model: str, starts: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        """(start, lead, member, point), at indices into the schedule that the model has."""
        turn_to(self.schedule)
        return self.forecasts[model].read(*self.indices_in(model, starts, leads), points)

    def identify_truth(self, starts: np.ndarray, leads: np.ndarray) -> str:
        """As `Field.identify`, for what `read_truth` returns."""
        valid = self.schedule.valid(starts, leads)
        index = positions(valid, self.truth.times)
        return digest([valid, self.truth.identify(distinct(index[index >= 0]), np.zeros(1, int))])

    def identify(self, model: str, starts: np.ndarray, leads: np.ndarray) -> str:
        """As `Field.identify`, for what `read` returns."""
        return self.forecasts[model].identify(*self.indices_in(model, starts, leads))

    def trace(
        self, model: str | None, starts: np.ndarray, leads: np.ndarray, points: slice
    ) -> list[Any]:
        """What reading a model, or for None the truth, would draw on."""
        if model is None:
            with read_repeatedly(self.schedule.most_at_one_time):
                return list(trace_at(self.truth, self.schedule.valid(starts, leads), points))
        return list(self.forecasts[model].trace(*self.indices_in(model, starts, leads), points))

    def indices_in(
        self, model: str, starts: np.ndarray, leads: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A model's own times and leads, for indices into the schedule."""
        field = self.forecasts[model]
        assert field.leads is not None
        times = positions(self.schedule.starts[starts], field.times)
        return times, positions(self.schedule.leads[leads], field.leads)


def pair(
    truth: Field,
    forecasts: Mapping[str, Field],
    options: Options | None = None,
    *,
    orography: Orography = lambda name: None,
) -> Pairing:
    options = options or Options()
    truth = as_truth(owned_by(truth, "the truth"))
    by_size = sorted(forecasts, key=lambda name: -forecasts[name].members)
    given = {name: owned_by(forecasts[name], name) for name in by_size}
    given[""] = truth
    require_one_pressure_level(given.values())
    if any(is_direction(field.variable, field.units) for field in given.values()):
        given = {name: convert_to_degrees(field) for name, field in given.items()}
    placed, entries = on_common_points(list(given.values()), options)
    fields = dict(zip(given, placed, strict=True))
    fields, clipped = align_time_support({n: fields[n] for n in ("", *forecasts)}, options, entries)
    fields = _in_common_units(fields, entries)
    gridded = {n: f for n, f in fields.items() if not isinstance(given[n].space, Stations)}
    corrected = {}
    if options.height_correction:
        fields |= (corrected := at_station_height(gridded, orography, options, entries))
    at_stations = isinstance(fields[""].space, Stations)
    is_applicable = {
        "window": any(f.windows is not None or f.statistic for f in (*fields.values(), *placed)),
        "regrid": not at_stations,
        "to_stations": at_stations and gridded,
        "height_correction": corrected,
    }
    truth = fields.pop("")
    lead_known = len(options.leads) == 1 or any(f.leads is not None for f in fields.values())
    fields = _all_with_leads(fields, options.leads, entries)

    schedule, gaps = make_schedule(
        truth, fields, options.leads, options.period, lead_known=lead_known
    )
    with_origin = len({field.origin for field in given.values()}) > 1
    by_model = {n: get_source_notes(given[n], with_origin=with_origin) for n in ("", *fields)}
    notes = [
        replace(entry, model="" if entry in by_model[""] else name)
        for name, source_notes in by_model.items()
        for entry in source_notes
    ]
    for name, field in fields.items():
        gaps += seen_in_training(name, field, schedule) if field.trained_on else []
    labelled = (replace(entry, variable=truth.variable) for entry in (*gaps, *notes, *entries))
    applicable = frozenset(name for name, applies in is_applicable.items() if applies)
    pairing = Pairing(truth, fields, schedule, tuple(dict.fromkeys(labelled)), clipped, applicable)
    for name in fields:
        with peeking():
            _probe(pairing, name, stated=bool(given[name].units and given[""].units))
        turn_to(None)
    return pairing


def align(field: Field, like: Field, options: Options | None = None) -> Field:
    """`field` on the points of `like`, over its window and in its units; else missing."""
    field = owned_by(field, "the history")
    require_one_pressure_level([field, like])
    field = convert_to_degrees(field) if is_direction(like.variable, like.units) else field
    placed = onto(field, like, options or Options())
    aligned = in_units(match_time_support(placed, like), like.units, like.dtype)
    if field.leads is None and like.leads is None:
        ours, theirs = _glimpse(aligned), _glimpse(like)
        if ours.size and theirs.size:
            require_comparable(aligned, like, ours, theirs, stated=bool(field.units and like.units))
    return aligned


def _glimpse(field: Field) -> np.ndarray:
    times = field.times[spread_over(field.times.size, max(3, _PROBE_PAIRS // field.space.size))]
    values = read_at(field, times, slice(0, field.space.size))
    return values[~np.isnan(values)]


def _all_with_leads(
    forecasts: Mapping[str, Field], wanted: Sequence[np.timedelta64], entries: list[Entry]
) -> dict[str, Field]:
    dated = [(f.times, f.leads) for f in forecasts.values() if f.leads is not None]
    result = dict(forecasts)
    for name, field in forecasts.items():
        if field.leads is not None:
            continue
        if dated:
            starts, leads = (distinct(np.concatenate(axis)) for axis in zip(*dated, strict=True))
            result[name] = at_leads(field, starts, leads)
            note = f"{name} has no lead, so the same values stand at every lead."
            entries.append(make_inference(note, model=name))
        elif len(wanted) == 1:
            result[name] = with_lead(field, wanted[0])
            note = f"{name} has no lead; it is taken to be {duration_text(wanted[0])}."
            entries.append(make_inference(note, model=name))
        elif wanted:
            raise InputError(
                f"{field.origin} has no leads to choose from. Give one --lead, or none."
            )
        else:
            result[name] = with_lead(field, np.timedelta64(0, "s"))
    return result


def _in_common_units(fields: dict[str, Field], entries: list[Entry]) -> dict[str, Field]:
    """In the units of the first field, the truth, and at the precision of the least precise.

    A float32 15.1 is above a float64 15.1, so mixed precisions would break ties at thresholds.
    """
    units = next((field.units for field in fields.values() if field.units), None)
    dtype = min((field.dtype for field in fields.values()), key=lambda dtype: dtype.itemsize)
    for field in fields.values():
        if field.units != units:
            action = (
                f"was converted from {field.units} to"
                if field.units
                else "states no units; taken as"
            )
            entries.append(make_inference(f"{field.origin} {action} {units}."))
    return {name: in_units(field, units, dtype) for name, field in fields.items()}


def _probe_reads(pairing: Pairing, model: str) -> list[tuple[np.ndarray, np.ndarray, slice]]:
    """A few starts, spread over the period, at the lead that has the most."""
    field, schedule, points = pairing.forecasts[model], pairing.schedule, pairing.space.size
    usable = schedule.sample & schedule.offered[model]
    if not usable.any():
        return []
    lead = usable.sum(axis=0).argmax(keepdims=True)
    starts = np.flatnonzero(usable[:, lead[0]])
    # One map of a store in small tiles can mean decoding every lead, so those give a band each.
    is_deep = field.chunks.times * field.chunks.leads * field.members * points > READ_VALUES
    width = (is_deep and field.chunks.points) or points
    bands, size = range(0, points, width), max(1, _PROBE_PAIRS // points // _PROBE_READS)
    reads = []
    for number, first in enumerate(spread_over(starts.size, _PROBE_READS)):
        band = bands[(len(bands) // 2 + number * max(1, len(bands) // 5)) % len(bands)]
        reads.append((starts[first : first + size], lead, slice(band, min(band + width, points))))
    return reads


def _download_ahead(
    pairing: Pairing, model: str, reads: list[tuple[np.ndarray, np.ndarray, slice]]
) -> None:
    """Begin the reads that will be needed even if no value is missing."""
    pairs = size = 0
    for starts, lead, points in reads:
        facts = (
            fact for name in (model, None) for fact in pairing.trace(name, starts, lead, points)
        )
        remote = [fact for fact in facts if isinstance(fact, Piece) and fact.prefetch]
        size += sum(piece.chunks * piece.chunk_bytes for piece in remote)
        if not remote or size > _PROBE_AHEAD_BYTES or pairs >= _PROBE_ENOUGH:
            return
        for prefetch in filter(None, (piece.prefetch for piece in remote)):
            prefetch(True, False)
        pairs += starts.size * (points.stop - points.start)


def _probe(pairing: Pairing, model: str, *, stated: bool) -> None:
    """Check the units on a few pairs, before hours are spent on the rest."""
    field, reads = pairing.forecasts[model], _probe_reads(pairing, model)
    _download_ahead(pairing, model, reads)
    member = 0 if field.gaussian else field.members // 2
    predicted, observed = np.empty(0), np.empty(0)
    for some, lead, points in reads:
        ours = pairing.read(model, some, lead, points)[:, :, member]
        theirs = pairing.read_truth(some, lead, points)
        both = ~np.isnan(ours) & ~np.isnan(theirs)
        predicted, observed = np.append(predicted, ours[both]), np.append(observed, theirs[both])
        if predicted.size >= _PROBE_ENOUGH:
            break
    if np.isfinite(predicted).all() and np.isfinite(observed).all():
        require_comparable(field, pairing.truth, predicted, observed, stated=stated)
    for source, values in ((pairing.truth, observed), (field, predicted)):
        require_plausible(source, values.min(initial=np.inf), values.max(initial=-np.inf))
