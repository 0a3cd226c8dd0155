"""Open what a study names, and pair it: one comparison for each group and variable."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing import Entry, Options, Pairing, align, as_truth, match_variables, pair
from tailcast.pairing.coverage import get_source_notes
from tailcast.pairing.spatial.points import index_in
from tailcast.pairing.temporal.schedule import NoSharedTimes
from tailcast.pairing.temporal.windows import is_amount
from tailcast.pairing.variables import named
from tailcast.sources import Field, Source, as_source, land_mask, open_fields
from tailcast.sources.opening import inputs, orography
from tailcast.sources.selector import origin_of
from tailcast.sources.time_support import get_availability_delay
from tailcast.study.settings import Study
from tailcast.weather.land import is_land
from tailcast.weather.space import Space
from tailcast.weather.variables import canonical_name


@dataclass(frozen=True, eq=False)
class Comparison:
    group: str  # "" in a study without groups.
    pairing: Pairing
    history: tuple[Field, ...]  # On the pairing's points, in its units.
    reference: str | None  # None if the reference lacks this variable.
    land: Callable[[], np.ndarray]  # Which points are. It is looked up once, and only if asked.

    @property
    def past(self) -> list[tuple[Field, np.ndarray]]:
        """What sets the thresholds: the history before the first start, else the scored truth."""
        schedule, past = self.pairing.schedule, []
        for field in self.history:
            delay = get_availability_delay(field) * schedule.lead_known
            is_known = field.times + max(delay, np.timedelta64(1, "s")) <= schedule.starts[0]
            past.append((field, field.times[is_known]))
        return past or [(self.pairing.truth, schedule.valid_times)]


def name_sources(study: Study) -> Study:
    """The study with a name for each forecast, and a truth, which a lone table supplies itself."""
    forecasts, truth = study.forecasts, study.truth
    if not isinstance(forecasts, dict):
        source = as_source(forecasts)
        if not truth and not source.selector and (models := _table_models(source)):
            truth = {"": source}
            forecasts = {name: replace(source, selector=pick) for name, pick in models.items()}
        else:
            forecasts = {default_name(source): source}
    if not forecasts or not all(isinstance(name, str) and name.strip() for name in forecasts):
        raise InputError("Name each forecast, as in mine=forecast.zarr.")
    if any(
        isinstance(data, str) and not data.strip()
        for data in (*forecasts.values(), *truth.values())
    ):
        raise InputError("A path is empty. Give a file for each forecast and for the truth.")
    if not truth:
        raise InputError("There is nothing to verify against. Give the observations with --truth.")
    return study.model_copy(update={"forecasts": forecasts, "truth": truth})


def default_name(source: Source) -> str:
    if not isinstance(source.data, str | os.PathLike):
        return "forecast"
    plain = [name for name in source.selector if name.isidentifier()]
    stem = Path(origin_of(source)).name.split(".")[0].strip("*_-?")
    return plain[0] if plain else stem or "forecast"


def _table_models(source: Source) -> Mapping[str, tuple[str, ...]]:
    files, objects = inputs(source)
    tables = [file.path for file in files if file.format == "table"]
    if not tables and not hasattr(source.data, "columns"):
        return {}
    from tailcast.sources.tables import find_models

    return find_models(tables or objects[0], source, origin_of(source))


def compare(study: Study) -> tuple[list[Comparison], list[Entry]]:
    groups = _groups(study)
    wanted = study.variables or (() if "" in study.truth else tuple(study.truth))
    forecasts = {
        name: _open(source, "forecast", wanted) for name, source in study.forecasts.items()
    }
    truth = _open_truth(study.truth, wanted)
    history = [open_fields(source, "truth") for source in study.history]

    comparisons, entries = [], []
    for group, models in groups.items():
        matched, unmatched = match_variables(truth, {m: forecasts[m] for m in models}, wanted)
        reference = study.reference if study.reference in models else models[0]
        found, failures = [], []
        amounts = [name for name, (field, _) in matched.items() if is_amount(field)]
        for variable, (observed, predicted) in matched.items():
            ground = partial(_ground, study, variable)
            options = _options(study)
            if amounts and variable not in amounts:  # Beside amounts, `window` refers to those.
                options = replace(options, window=None)
            try:
                pairing = pair(observed, predicted, options, orography=ground)
            except NoSharedTimes as failure:
                failures.append(failure)
                unmatched.append(Entry("left out", str(failure), variable))
                continue
            if amounts:  # Even if they are left out, which is then reported.
                applicable = pairing.applicable_options | {"window"}
                pairing = replace(pairing, applicable_options=applicable)
            past = _history_of(study, history, pairing, list(matched))
            unmatched += [entry for field in past for entry in get_source_notes(field, variable)]
            land = cache(partial(_land, study, pairing.space))
            own = reference if reference in predicted else None
            found.append(Comparison(group, pairing, past, own, land))
            unmatched += pairing.entries
        if failures and (not found or study.variables):
            raise failures[0]
        comparisons += found
        entries += [replace(entry, group=group) for entry in unmatched]
    if history and not any(comparison.history for comparison in comparisons):
        raise InputError(
            f"The history has none of the variables being scored, only {', '.join(history[0])}. "
            "Give past values of the truth with --history."
        )
    return comparisons, entries


def _ground(study: Study, variable: str, model: str) -> tuple[Space, np.ndarray] | None:
    truth = study.truth.get(variable, study.truth.get(""))
    return orography(study.forecasts[model] if model else truth)


def _options(study: Study) -> Options:
    return Options(
        leads=study.leads,
        period=(study.start, study.end),
        regrid=study.regrid,
        to_stations=study.to_stations,
        height_correction=study.height_correction,
        window=study.window,
    )


def _groups(study: Study) -> dict[str, tuple[str, ...]]:
    models = list(study.forecasts)
    groups = study.groups or {"": tuple(models)}
    if "" in study.groups:
        raise InputError("A group needs a name. Give it one.")
    grouped = [name for members in groups.values() for name in members]
    for name in [*grouped, *filter(None, [study.reference])]:
        if name not in models:
            raise InputError(f"There is no model '{name}'. Choose from {', '.join(models)}.")
    if idle := [name for name in models if name not in grouped]:
        raise InputError(f"The model '{idle[0]}' is in no group. Add it to one, or remove it.")
    if empty := [group for group, members in groups.items() if not members]:
        raise InputError(f"The group '{empty[0]}' has no models. Add some, or remove it.")
    return {group: tuple(dict.fromkeys(members)) for group, members in groups.items()}


def _open(source: Any, role: Any, wanted: Sequence[str]) -> Mapping[str, Field]:
    fields = open_fields(source, role)
    for name in map(canonical_name, wanted):
        if name in fields.refused:
            raise InputError(fields.refused[name])
    return fields


def _open_truth(sources: Mapping[str, Any], wanted: Sequence[str]) -> dict[str, Field]:
    truth = dict(_open(sources[""], "truth", wanted)) if "" in sources else {}
    for variable, source in sources.items():
        if not variable:
            continue
        fields = named(_open(source, "truth", [variable]), [variable])
        if variable not in fields:
            raise InputError(
                f"{origin_of(as_source(source))} has no {variable}, only {', '.join(fields)}. "
                f"Give another truth for it, or rename one with #NAME,variable={variable}."
            )
        truth[variable] = fields[variable]
    return truth


def _history_of(
    study: Study, history: Sequence[Mapping[str, Field]], pairing: Pairing, variables: list[str]
) -> tuple[Field, ...]:
    fields = [named(source, variables).get(pairing.truth.variable) for source in history]
    past = tuple(align(as_truth(f), pairing.truth, _options(study)) for f in fields if f)
    if past and min(field.times[0] for field in past) >= np.min(pairing.schedule.starts):
        raise InputError(
            f"The history in {past[0].origin} has nothing before the first forecast. Give earlier "
            "years with --history, or leave it out."
        )
    return past


def _land(study: Study, space: Space) -> np.ndarray:
    """Which points are land: by a mask in the truth or a forecast, else by Natural Earth."""
    for source in [*study.truth.values(), *study.forecasts.values()]:
        if (
            (found := land_mask(source))
            and (index := index_in(space, found[0])) is not None
            and (index >= 0).all()
        ):
            return found[1][index]
    return is_land(space.lat, space.lon)
