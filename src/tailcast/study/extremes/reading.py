"""Open one data set as series in time: a grid, stations, or a table with no times at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing import Entry, as_truth
from tailcast.scores.pareto.peaks import YEAR_DAYS, days_of
from tailcast.sources import Field, Source, open_fields
from tailcast.sources.opening import inputs
from tailcast.sources.selector import origin_of
from tailcast.weather.directions import is_direction
from tailcast.weather.variables import canonical_name, describe


@dataclass(frozen=True, eq=False)
class Sampled:
    """One variable. Without dates, the field's times only number its rows."""

    field: Field
    dated: bool
    days: np.ndarray  # Since the first value. Rows at no known rate stand two days apart.
    per_year: float | None  # As the user states it.

    @property
    def timed(self) -> bool:
        """Whether `days` are real days."""
        return self.dated or self.per_year is not None


def open_series(
    source: Source, variables: Sequence[str], per_year: float | None
) -> tuple[list[Sampled], list[Entry]]:
    undated = _undated_columns(source)
    fields = undated or open_fields(source, "truth")
    requested, entries = [canonical_name(name) for name in variables], []
    if list(fields) == [""]:
        name = requested[0] if requested else "value"
        fields = {name: replace(fields[""], variable=name)}
    if not requested:
        parts = {part: name for name in fields for part in describe(name).components or ()}
        requested = [name for name in fields if name not in parts or source.selector]
        entries = [
            Entry(
                "note", f"Only {parts[name]} is fitted; --variable adds a component.", parts[name]
            )
            for name in fields
            if name not in requested
        ]
        directions = [name for name in requested if is_direction(name, fields[name].units)]
        if len(directions) < len(requested):
            entries += [Entry("not available", "A direction has no tails.", n) for n in directions]
            requested = [name for name in requested if name not in directions]
    found = []
    for name in dict.fromkeys(requested):
        try:
            field = fields[name]
        except KeyError:
            raise InputError(
                f"{origin_of(source)} has no {name}. Choose --variable from {', '.join(fields)}."
            ) from None
        found.append(_sampled(field, per_year, dated=not undated))
    return found, entries


def _sampled(field: Field, per_year: float | None, *, dated: bool) -> Sampled:
    if field.members > 1:
        raise InputError(
            f"{field.origin} has {field.members} members, but a tail is fitted to one series. "
            "Give one member, or compare the ensemble with the truth in tailcast verify."
        )
    if is_direction(field.variable, field.units):
        raise InputError(
            f"{field.origin}: {field.variable} is a direction, which has no tails to fit. Choose "
            "another --variable."
        )
    field = as_truth(field)
    if dated:
        return Sampled(field, dated, days_of(field.times), per_year)
    per_day = per_year / YEAR_DAYS if per_year else 0.5
    if abs(per_day - round(per_day)) < 0.02 * per_day:  # A year may have 360 to 366 days.
        per_day = round(per_day)
    days = np.arange(field.times.size) / per_day
    return Sampled(field, dated, days, per_year)


def _undated_columns(source: Source) -> dict[str, Field]:
    """Empty unless the source is a table that says neither when nor where."""
    files, objects = inputs(source)
    tables = [file.path for file in files if file.format == "table"]
    if not (tables and len(tables) == len(files) + len(objects)) and not hasattr(
        source.data, "columns"
    ):
        return {}
    from tailcast.sources.tables import open_table, read_undated_fields

    return read_undated_fields(open_table(source))
