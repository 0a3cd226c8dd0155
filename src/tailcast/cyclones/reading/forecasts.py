"""Forecast tracks: ATCF a-decks, Weather Lab CSV and plain tables."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tailcast.cyclones.reading import columns
from tailcast.cyclones.reading.atcf import get_declared_wind_minutes, one_row_each, read_deck
from tailcast.cyclones.reading.files import locate
from tailcast.errors import InputError
from tailcast.sources import Source, as_source
from tailcast.sources.selector import origin_of
from tailcast.sources.tables import Table, find_keys, open_table, read_row_times
from tailcast.weather.times import HOUR
from tailcast.wording import listing

VALUES = ("lat", "lon", *columns.QUANTITIES)
Decks = dict[tuple[Path, ...], pd.DataFrame]  # Parsed once, however many aids are taken.

_NAMED_ENSEMBLES = {"GEFS": ("AC00", "AP[0-9][0-9]")}
_NOT_FORECASTS = ("CARQ", "WRNG", "BEST")
# RI25 to RI45 are aids for different thresholds of rapid intensification, not members.
_NUMBERED = re.compile(r"(?!RI)([A-Z]{2})\d\d|([A-Z])\d{3}")
_FEWEST_NUMBERED = 4  # Fewer are aids that merely end in digits, such as H360 and H362.
_MEMBERS = ("member", "sample", "ensemble_member", "member_id", "realization", "ensemble")
_SUMMARIES = {"-1", "-1.0", "mean", "ensemble_mean", "ensmean"}
# Far wider than any weather: a bad forecast is scored, but a fill value or a wrong unit is not.
_POSSIBLE = {"pressure": (500, 1500), "wind": (-1000, 1000)}
_POSSIBLE_KM = (-20_000, 20_000)


@dataclass(frozen=True, eq=False)
class Forecast:
    """`rows` has storm, init, lead_hours, member, then any of VALUES in hPa, knots and km."""

    origin: str
    rows: pd.DataFrame
    wind_minutes: float | None
    knots_assumed: bool = False
    simulated: bool = False
    numbered: bool = False  # Its ids are made from storm numbers, which may be another agency's.
    fixes: pd.DataFrame | None = None  # A deck's positions at issue time, for aids with no track.
    names: dict[str, str] = field(default_factory=dict)  # By id, for best tracks without any.
    notes: list[str] = field(default_factory=list)


def read_forecast(thing: Any, name: str = "", decks: Decks | None = None) -> Forecast:
    """`name` picks the aid or model of that name where the source has no selector."""
    source = as_source(thing)
    layout, files = locate(source)
    if layout == "NetCDF":
        raise InputError(
            f"{origin_of(source)} is NetCDF, but forecast tracks are a-decks or tables. To find "
            "the storms in a gridded forecast, run tailcast track first."
        )
    if layout == "HURDAT2":
        raise InputError(
            f"{origin_of(source)} is HURDAT2, a best track. Give an a-deck or a table."
        )
    if layout == "table":
        return _from_table(open_table(source), name)
    decks = {} if decks is None else decks
    if tuple(files) not in decks:
        decks[tuple(files)] = read_deck(files)
    return _from_deck(decks[tuple(files)], source, name)


def read_cohort(thing: Any) -> pd.DataFrame:
    """The planned issues: storm and init."""
    table = open_table(thing)
    columns.reject_unused_overrides(table, ("init", "time"))
    clocks = find_keys(table).time_columns
    if not (names := clocks.get("init") or clocks.get("time")):
        raise table.request.build_error("a cohort needs the columns storm_id and init_time.")
    init = columns.read_times(table, names, [])
    storms = np.asarray(columns.read_storms(table, init))
    return pd.DataFrame({"storm": storms, "init": init}).drop_duplicates()


def _from_deck(deck: pd.DataFrame, source: Source, name: str) -> Forecast:
    aids = _choose_aids(sorted(deck.aid.unique()), source, name)
    rows = one_row_each(deck[deck.aid.isin(aids)]).rename(columns={"time": "init", "aid": "member"})
    radii, rows = list(columns.RADII), _with_zero_radii(rows)
    if (rows.wind > columns.THRESHOLDS[0]).any() and not (rows[radii] > 0).any(axis=None):
        rows = rows.drop(columns=radii)  # The aid gives none, so even its zeros are filler.
    starts = deck[(deck.lead_hours == 0) & deck.lat.notna()]
    fixes = starts.groupby(["storm", "time"], observed=True).head(1)  # Decks put CARQ first.
    return Forecast(
        origin_of(source),
        rows,
        get_declared_wind_minutes(source) or 1,
        fixes=fixes.rename(columns={"time": "init"})[["storm", "init", "lead_hours", "lat", "lon"]],
        names=_names(deck.storm.array, deck.name.array),
        notes=[f"Its members are the aids {listing(aids, 60)}."] if aids[1:] else [],
    )


def _with_zero_radii(rows: pd.DataFrame) -> pd.DataFrame:
    """A deck has no line for a threshold that the wind is below. That forecasts a radius of zero,
    as far out as the aid gives such radii at all."""
    for threshold in columns.THRESHOLDS:
        names = [f"r{threshold}_{quadrant}" for quadrant in columns.QUADRANTS]
        given = rows.lead_hours <= rows.lead_hours[(rows[names] > 0).any(axis=1)].max()
        rows.loc[given & (rows.wind < threshold) & rows[names].isna().all(axis=1), names] = 0.0
    return rows


def _names(storms: pd.Categorical, names: pd.Categorical) -> dict[str, str]:
    """The last name that each storm goes by: it starts as INVEST, or as a number."""
    pairs = pd.DataFrame({"storm": storms, "name": names})[names != ""]
    return dict(pairs.drop_duplicates("storm", keep="last").itertuples(index=False))


def _choose_aids(aids: list[str], source: Source, name: str) -> list[str]:
    ensembles = _ensembles(aids)
    members = {aid for own in ensembles.values() for aid in own}
    choices = [*ensembles, *(a for a in aids if a not in members and a not in _NOT_FORECASTS)]
    patterns = [pattern.upper() for pattern in source.selector]
    if not patterns and (name.upper() in (*aids, *_NAMED_ENSEMBLES) or len(choices) == 1):
        patterns = choices if len(choices) == 1 else [name.upper()]
    origin, chosen = origin_of(source), []
    if not choices:
        raise InputError(f"{origin} holds no forecasts. Give an a-deck, not a b-deck.")
    for pattern in patterns or [""]:
        found = _matches(aids, _NAMED_ENSEMBLES.get(pattern, (pattern,)))
        if not found:
            cause = f"has no aid {pattern}" if pattern else "holds several aids"
            example = "OFCL" if "OFCL" in aids else choices[0]
            raise InputError(
                f"{origin} {cause}. Pick one, as in '{origin}#{example}'. "
                f"It has: {listing(choices, 150)}."
            )
        chosen += (
            found if pattern in _NAMED_ENSEMBLES else _narrow_to_one_model(found, origin, pattern)
        )
    return list(dict.fromkeys(chosen))


def _narrow_to_one_model(aids: list[str], origin: str, pattern: str) -> list[str]:
    """Return the numbered members among the `aids` that `pattern` matched, or the only aid.

    EE* means EE01 and its siblings, not their mean EEMN; AP* does not mean APSU, another model.
    """
    families = _ensembles(aids, min_size=1)
    if len(aids) == 1:
        return aids
    if len(families) == 1 and len(members := next(iter(families.values()))) > 1:
        return members
    numbered = {aid for members in families.values() for aid in members}
    choices = [*families, *(aid for aid in aids if aid not in numbered)]
    raise InputError(
        f"{origin}: {pattern} matches {listing(choices)}, which may be different models. Pick one, "
        f"or list the members of one ensemble, as in '{origin}#{','.join(choices[:2])}'."
    )


def _ensembles(aids: list[str], min_size: int = _FEWEST_NUMBERED) -> dict[str, list[str]]:
    families = defaultdict(list)
    for aid in aids:
        if match := _NUMBERED.fullmatch(aid):
            families[f"{match[1] or match[2] + '[0-9]'}*"].append(aid)
    return {pattern: own for pattern, own in families.items() if len(own) >= min_size}


def _matches(labels: Sequence[str], patterns: Sequence[str]) -> list[str]:
    return [x for x in labels if any(fnmatchcase(x.upper(), p.upper()) for p in patterns)]


def _from_table(table: Table, name: str) -> Forecast:
    columns.reject_unused_overrides(table, columns.FORECAST_OVERRIDES)
    keys, timing = find_keys(table), read_row_times(table)
    if timing.lead is None:
        raise table.request.build_error(
            "it has no issue times. A forecast needs init_time, with lead_hours or valid_time."
        )
    init = timing.valid - timing.lead
    if (blank := np.isnat(init)).any():
        where = table.where(int(blank.argmax()))
        raise table.request.build_error(
            f"{where} lacks a time or a lead. Fill it in, or remove the row."
        )
    found = columns.read_quantities(table, list(table.columns))
    if not (values := columns.read_positions(table) | found.values):
        raise table.request.build_error(
            f"none of {listing(table.columns)} is a position, pressure, wind or radius. Name "
            "them lat, lon, pressure_hpa and wind_kt."
        )
    column = keys.keys["member"] if "member" in table.request.overrides else table.find(*_MEMBERS)
    members = (
        columns.labels(table, column) if column else pd.Categorical([""])[np.zeros(len(table), int)]
    )
    rows = pd.DataFrame(
        {"storm": columns.read_storms(table, init), "init": init, "lead_hours": timing.lead / HOUR}
        | {"member": members, **values},
        copy=False,
    )
    notes, title = list(timing.notes), table.find(*columns.NAMES)
    names = _names(rows.storm.array, columns.labels(table, title)) if title else {}
    rows = _chosen_rows(
        table, rows, keys.keys.get("model") or table.find("aid", "tech"), name, notes
    )
    _require_possible(table, found)
    wind = found.columns.get("wind")
    return Forecast(
        table.request.origin,
        _without_repeats(table, rows),
        columns.wind_minutes(table, wind, rows.index) if wind else None,
        found.knots_assumed,
        columns.is_simulated(table),
        numbered=columns.basin_and_number(table) is not None,
        names=names,
        notes=notes,
    )


def _require_possible(table: Table, found: columns.Quantities) -> None:
    for name, values in found.values.items():
        low, high = _POSSIBLE.get(name, _POSSIBLE_KM)
        if (beyond := (values < low) | (values > high)).any():
            remedy = "is impossible. Check the column's unit, and leave missing values blank."
            raise table.build_cell_error(found.columns[name], beyond, remedy)


def _chosen_rows(
    table: Table, rows: pd.DataFrame, model_column: str | None, name: str, notes: list[str]
) -> pd.DataFrame:
    """A selector names models, members or columns."""
    request = table.request
    models = list(table.get_names(model_column)[1]) if model_column else []
    members = list(rows.member.cat.categories)
    for pattern in request.selector:
        if not _matches([*models, *members, *table.columns], [pattern]):
            raise request.build_error(
                f"'{pattern}' names no model, member or column. Check its spelling."
            )
    if model_column and models[1:]:
        chosen = _matches(models, request.selector) or _matches(models, [name])
        if len(chosen) != 1:
            raise request.build_error(
                f"it holds the models {listing(models)}. Pick one, as in "
                f"{request.format_selector((models[0],))}"
            )
        rows = rows[columns.labels(table, model_column) == chosen[0]]
    if picked := _matches(members, request.selector):
        return rows[rows.member.isin(picked)]
    summary = rows.member.isin([member for member in members if member.lower() in _SUMMARIES])
    if summary.any() and not summary.all():
        notes.append("Its rows of the ensemble mean are not counted as a member.")
        return rows[~summary]
    return rows


def _without_repeats(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    keys = ["storm", "init", "lead_hours", "member"]
    if not rows.duplicated(keys).any():
        return rows
    rows = rows.drop_duplicates()
    if (clash := rows.duplicated(keys)).any():
        later = clash.idxmax()
        earlier = (rows[keys] == rows.loc[later, keys]).all(axis=1).idxmax()
        raise table.request.build_error(
            f"{table.where(earlier)} and {table.where(later)} give different forecasts for one "
            "storm, issue, lead and member. Remove one, or add a column named member."
        )
    return rows
