"""Where a desk trades, and every source brought there as possible outcomes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import cast

import numpy as np

from tailcast.desks.settings import Desk
from tailcast.errors import InputError
from tailcast.pairing import Entry, Options
from tailcast.pairing.coverage import get_source_notes, make_inference
from tailcast.pairing.fields import on_points
from tailcast.pairing.spatial.places import on_common_points
from tailcast.pairing.spatial.points import extent, index_in
from tailcast.pairing.spatial.regridding import regridded
from tailcast.sources import Field
from tailcast.sources.tables import Table, open_table
from tailcast.sources.tables.headers import KEYS
from tailcast.sources.tables.schema.stations import read_degrees
from tailcast.study.plan.forms import form_of
from tailcast.weather.space import Stations

MOST_GRID_POINTS = 16  # A grid this small was cut out for its sites.
MOST_VALUES = 2**28  # Of one forecast at the sites.
_LEVELS = (np.arange(50) + 0.5) / 50
_POSITION = re.compile(r"(?:(.+)=)?\s*(-?\d+(?:\.\d*)?)\s*,\s*(-?\d+(?:\.\d*)?)\s*")


def on_sites(fields: Sequence[Field], desk: Desk) -> tuple[list[Field], list[Entry]]:
    """The fields, whose last is the truth, at the chosen sites or else at all that they share."""
    with_origin = len({field.origin for field in fields}) > 1
    entries = [entry for f in fields for entry in get_source_notes(f, with_origin=with_origin)]
    fields = [_as_outcomes(field, entries) for field in fields]
    sites = _chosen(desk)
    if sites is None and any(isinstance(field.space, Stations) for field in fields):
        method = "nearest" if any(field.quantiles for field in fields) else "bilinear"
        placed, more = on_common_points(fields, Options(to_stations=method))
        entries += more
    else:
        sites = _located(sites, fields) if sites else _grid_points(fields[-1])
        placed = [at_sites(field, sites, entries) for field in fields]
    return placed, entries


def at_sites(field: Field, sites: Stations, entries: list[Entry]) -> Field:
    if isinstance(field.space, Stations):
        index = cast(np.ndarray, index_in(sites, field.space))
        view, found = on_points(field, sites, index), index >= 0
    elif field.space.size == sites.size == 1:
        entries.append(make_inference(f"{field.origin} has one point, which is used as it is."))
        return replace(field, space=sites)
    elif (unplaced := np.isnan(sites.lat + sites.lon)).any():
        name = sites.ids[unplaced][0]
        raise InputError(
            f"{field.origin} is a grid, so the site needs a position: --site {name}=LAT,LON."
        )
    else:
        method = "nearest" if field.quantiles else "bilinear"  # Quantiles cannot be averaged.
        view, found = regridded(field, sites, method)
        entries.append(make_inference(f"{field.origin} was brought to the sites: {method}."))
    if not found.all():
        raise InputError(
            f"The site '{sites.ids[~found][0]}' is not in {field.origin}, which has "
            f"{extent(field.space)}. Choose another with --site."
        )
    return view


def require_size(field: Field, forecasts: int) -> None:
    if forecasts * field.members * field.space.size > MOST_VALUES:
        raise InputError(
            f"{field.origin} has over {MOST_VALUES:,} values at {field.space}, more than a desk "
            "holds. Choose fewer with --site."
        )


def _chosen(desk: Desk) -> Stations | None:
    if desk.site_table is not None and desk.sites:
        raise InputError("Give either --site or --site-table.")
    if desk.site_table is not None:
        sites = _from_table(open_table(desk.site_table))
    elif desk.sites:
        sites = Stations(*map(np.array, zip(*map(_from_text, desk.sites), strict=True)))
    else:
        return None
    names, counts = np.unique(sites.ids, return_counts=True)
    if counts.max() > 1:
        raise InputError(f"The site '{names[counts.argmax()]}' is given twice. Remove one.")
    if (wrong := np.abs(sites.lat) > 90).any():
        raise InputError(f"The site '{sites.ids[wrong][0]}' is beyond the pole. Give LAT,LON.")
    return sites


def _from_text(text: str) -> tuple[str, float, float]:
    if match := _POSITION.fullmatch(text):
        return (match[1] or text).strip(), float(match[2]), float(match[3])
    return text.removeprefix("station:").strip(), np.nan, np.nan


def _from_table(table: Table) -> Stations:
    if not (name := table.find(*KEYS["station"])):
        raise table.request.build_error("no column names the sites. Add one headed 'site'.")
    columns = (table.find(*KEYS[key]) for key in ("lat", "lon"))
    lat, lon = (read_degrees(table, c) if c else np.full(len(table), np.nan) for c in columns)
    codes, ids = table.get_names(name, match_case=True)
    if (is_blank := ids[codes] == "").any():
        raise table.build_cell_error(name, is_blank, "is blank. Name that row's site.")
    return Stations(ids[codes], lat, lon)


def _located(sites: Stations, fields: Sequence[Field]) -> Stations:
    """A site given by its id takes its position from any source that has one."""
    for space in (f.space for f in fields if isinstance(f.space, Stations)):
        index = cast(np.ndarray, index_in(sites, space))
        takes = (index >= 0) & np.isnan(sites.lat + sites.lon)
        lat = np.where(takes, space.lat[index], sites.lat)
        sites = Stations(sites.ids, lat, np.where(takes, space.lon[index], sites.lon))
    return sites


def _grid_points(truth: Field) -> Stations:
    space = truth.space
    if space.size > MOST_GRID_POINTS:
        middle = f"{np.median(space.lat):g},{np.median(space.lon):g}"
        raise InputError(
            f"{truth.origin} is a {space}. Say where to trade, as in --site {middle}, or give "
            "--site-table."
        )
    ids = [f"{lat:g},{lon:g}" for lat, lon in zip(space.lat, space.lon, strict=True)]
    return Stations(np.array(ids), space.lat, space.lon)


def _as_outcomes(field: Field, entries: list[Entry]) -> Field:
    """A normal distribution, or a few quantiles, as evenly spaced quantiles."""
    form = form_of(field)
    if form == "gaussian":
        weights = np.array([[1, NormalDist().inv_cdf(level)] for level in _LEVELS])
    elif form == "few quantiles":
        corners = np.eye(field.members)
        weights = np.stack([np.interp(_LEVELS, field.quantiles or (), c) for c in corners], 1)
    else:
        return field
    ends = "" if field.gaussian else ", none beyond its outermost"
    note = (
        f"{field.origin} was read as {_LEVELS.size} quantiles{ends}, in step across sites and days."
    )
    entries.append(make_inference(note))

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        return (weights @ field.read(times, leads, points)).astype(field.dtype)

    return replace(field, members=_LEVELS.size, read=read, gaussian=False, quantiles=tuple(_LEVELS))


def glimpse(field: Field) -> np.ndarray:
    """Some values from across the period, to tell what the field holds."""
    times = np.unique(np.linspace(0, field.times.size - 1, 500).astype(int))
    lead = np.array([0 if field.leads is None else field.leads.size // 2])
    values = field.read(times, lead, slice(0, field.space.size))
    return values[~np.isnan(values)]
