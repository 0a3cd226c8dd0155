"""Choose where a comparison is made, and bring every source there."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing.coverage import Entry, make_inference
from tailcast.pairing.fields import on_points
from tailcast.pairing.options import Options
from tailcast.pairing.spatial.points import FAR_KM, extent, index_in, misplaced
from tailcast.pairing.spatial.regridding import cell_sizes, has_area, regridded
from tailcast.sources.field import Field
from tailcast.weather.space import Cells, Grid, Space, Stations, unwrapped

_HOW = {
    "conservative": "regridded conservatively",
    "bilinear": "interpolated bilinearly",
    "nearest": "taken at the nearest point",
}


def on_common_points(fields: Sequence[Field], options: Options) -> tuple[list[Field], list[Entry]]:
    """The fields at the stations, if any has stations, or else on the coarsest grid.

    The truth comes last. Put the largest field first: where points are only to be shuffled, it
    keeps its order.
    """
    entries: list[Entry] = []
    fields = [_without_repeated_meridian(field, entries) for field in fields]
    if any(isinstance(field.space, Stations) for field in fields):
        fields = [_point_as_station(field, entries) for field in fields]
        target: Space = _shared_stations(fields, entries)
    else:
        target = _coarsest([cast(Grid | Cells, field.space) for field in fields])
    views, indices = zip(*(_moved(f, target, options, entries) for f in fields), strict=True)
    shared = np.min(indices, axis=0) >= 0
    if not shared.any():
        raise _no_shared_place(fields)
    if not isinstance(target, Stations):
        entries += _points_left_out(fields, views, target, int(shared.sum()))
    space, kept = _subset(target, shared)
    chosen = [np.where(shared, index, -1)[kept] for index in indices]
    return [on_points(v, space, i) for v, i in zip(views, chosen, strict=True)], entries


def onto(field: Field, like: Field, options: Options) -> Field:
    """`field` on the points of `like`; missing where it has none."""
    entries: list[Entry] = []
    field = _without_repeated_meridian(field, entries)
    ours, theirs = field.space, like.space
    if isinstance(ours, Stations) and not isinstance(theirs, Stations):
        raise InputError(
            f"{field.origin} has stations, but {like.origin} is compared on a {theirs}. Give it "
            "on a grid."
        )
    if has_area(theirs) and not isinstance(theirs, Stations) and index_in(theirs, ours) is None:
        sizes = cell_sizes([cast(Grid | Cells, ours), theirs])
        if sizes[0] > 1.25 * sizes[1]:
            raise InputError(
                f"{field.origin} is on a coarser grid ({ours}) than the comparison ({theirs}), so "
                f"its extremes are too mild. Give it on the grid of {like.origin}."
            )
    view, index = _moved(field, theirs, options, entries)
    if isinstance(ours, Stations) and isinstance(theirs, Stations):
        index = _without_misplaced(index, like, field, entries)
    if (index < 0).all():
        raise InputError(f"{field.origin} has none of the places in {like.origin}.")
    notes = (*field.notes, *(entry.reason for entry in entries))
    if absent := (index < 0).sum():
        notes += (
            f"{field.origin} lacks {absent:,} of the {index.size:,} points in {like.origin}.",
        )
    return replace(on_points(view, theirs, index), notes=notes)


def _moved(
    field: Field, target: Space, options: Options, entries: list[Entry]
) -> tuple[Field, np.ndarray]:
    """A view of the field, and where each target point lies in it, or -1."""
    if (index := index_in(target, field.space)) is not None:
        return field, index
    method = options.to_stations if isinstance(target, Stations) else options.regrid
    if method == "conservative" and not (has_area(target) and has_area(field.space)):
        method = "bilinear"
    view, covered = regridded(field, target, method)
    where = "the stations" if isinstance(target, Stations) else f"the coarsest grid, a {target}"
    entries.append(
        make_inference(f"{field.origin} was {_HOW[method]}, from its {field.space} to {where}.")
    )
    if isinstance(target, Stations):
        unknown = np.isnan(target.lat + target.lon)
        entries += stations_left_out(target, unknown, "no position is known")
        entries += stations_left_out(target, ~covered & ~unknown, f"outside {field.origin}'s grid")
    return view, np.where(covered, np.arange(target.size), -1)


def stations_left_out(stations: Stations, which: np.ndarray, why: str) -> list[Entry]:
    ids = [name or "unnamed" for name in stations.ids[which]]
    named = ", ".join(ids[:3]) + (", ..." if ids[3:] else "")
    reason = f"{len(ids):,} of {stations} ({named}): {why}."
    return [Entry("left out", reason)] if ids else []


def _coarsest(spaces: list[Grid | Cells]) -> Grid | Cells:
    if all(index_in(spaces[0], space) is not None for space in spaces[1:]):
        return spaces[0]
    sizes = cell_sizes(spaces)
    # Of equals, the truth's grid is kept.
    chosen = spaces[np.flatnonzero(sizes >= 0.98 * sizes.max())[-1]]
    # A single point matches any grid that holds it.
    return next(
        s for s in spaces if has_area(s) == has_area(chosen) and index_in(s, chosen) is not None
    )


def _shared_stations(fields: Sequence[Field], entries: list[Entry]) -> Stations:
    """The stations that all lists have, each described by the truth where it can."""
    listed = [field for field in fields if isinstance(field.space, Stations)]
    lists = [cast(Stations, field.space) for field in listed]
    indices = [cast(np.ndarray, index_in(lists[0], stations)) for stations in lists]
    shared = np.flatnonzero(np.min(indices, axis=0) >= 0)
    if not shared.size:
        raise _no_shared_place(fields)
    entries += [
        Entry(
            "left out",
            f"{field.space.size - shared.size:,} of the {field.space.size:,} stations in "
            f"{field.origin} are not in all the other data.",
        )
        for field in listed
        if field.space.size > shared.size
    ]
    lists = [stations.take(index[shared]) for stations, index in zip(lists, indices, strict=True)]
    merged = lists[0]
    for other in lists[1:]:
        merged = _described_by(merged, other)
    index, truth = np.arange(merged.size), replace(listed[-1], space=merged)
    for field, stations in zip(listed[:-1], lists, strict=False):
        index = _without_misplaced(index, truth, replace(field, space=stations), entries)
    return merged.take(np.flatnonzero(index >= 0))


def _described_by(stations: Stations, better: Stations) -> Stations:
    """Often only the observations say where the stations are, or how high."""

    def merged(name: str) -> np.ndarray | None:
        ours, theirs = getattr(stations, name), getattr(better, name)
        if ours is None or theirs is None:
            return ours if theirs is None else theirs
        return np.where(
            np.isnan(theirs) if theirs.dtype.kind == "f" else theirs == "", ours, theirs
        )

    return replace(stations, **{key: merged(key) for key in vars(stations)})  # type: ignore[arg-type]


def _without_misplaced(
    index: np.ndarray, like: Field, field: Field, entries: list[Entry]
) -> np.ndarray:
    ours, theirs = cast(Stations, like.space), cast(Stations, field.space)
    wrong = misplaced(ours, theirs, index)
    if 2 * wrong.sum() > (index >= 0).sum():
        one, other = wrong.argmax(), index[wrong.argmax()]
        raise InputError(
            f"{field.origin} and {like.origin} disagree on where most stations are: "
            f"{ours.ids[one] or 'one'} is at {theirs.lat[other]:g}, {theirs.lon[other]:g} in the "
            f"first and {ours.lat[one]:g}, {ours.lon[one]:g} in the second. Check the ids, and "
            "that latitude and longitude are not swapped."
        )
    why = f"{field.origin} puts that id over {FAR_KM} km away, or at another station"
    entries += stations_left_out(ours, wrong, why)
    return np.where(wrong, -1, index)


def _point_as_station(field: Field, entries: list[Entry]) -> Field:
    """A grid of one point was cut out for one station."""
    space = field.space
    if isinstance(space, Stations) or space.size > 1:
        return field
    note = f"{field.origin} has one point, at {space.lat[0]:g}, {space.lon[0]:g}, used as it is."
    entries.append(make_inference(note))
    return replace(field, space=Stations(np.array([""]), space.lat, space.lon))


def _without_repeated_meridian(field: Field, entries: list[Entry]) -> Field:
    """Files made for plotting hold both 0 and 360, or -180 and 180."""
    grid = field.space
    if not isinstance(grid, Grid) or np.ptp(grid.longitudes) < 360 - 1e-3:
        return field
    columns = grid.longitudes < grid.longitudes.min() + 360 - 1e-3
    entries.append(make_inference(f"{field.origin} repeats a meridian, which is counted once."))
    once = replace(grid, longitudes=grid.longitudes[columns])
    return on_points(field, once, np.flatnonzero(grid.flatten(columns)))


def _points_left_out(
    fields: Sequence[Field], views: Sequence[Field], target: Space, kept: int
) -> list[Entry]:
    """Points are counted in the sources on the chosen grid; a finer one's lie in those cells."""
    return [
        Entry(
            "left out",
            f"{field.space.size - kept:,} of the {field.space.size:,} points in {field.origin} "
            "are not wholly within all the other data.",
        )
        if view is field
        else Entry("left out", f"The part of {field.origin} that lies beyond the other data.")
        for field, view in zip(fields, views, strict=True)
        if (field.space.size > kept if view is field else _reaches_beyond(field.space, target))
    ]


def _reaches_beyond(space: Space, target: Space) -> bool:
    """Whether some of a grid's points lie more than a cell outside the target's bounds."""
    ours, theirs = (
        (s.latitudes, s.longitudes) if isinstance(s, Grid) else (s.lat, s.lon)
        for s in (space, target)
    )
    cell = np.sqrt(np.ptp(theirs[0]) * np.ptp(unwrapped(theirs[1])) / target.size)
    for axis, span in zip(ours, map(unwrapped, theirs), strict=True):
        if ((axis - span.min() + 2 * cell) % 360 > np.ptp(span) + 4 * cell).any():
            return True
    return False


def _subset(space: Space, shared: np.ndarray) -> tuple[Space, np.ndarray]:
    """The least of a space that holds the shared points and keeps its form, and its points."""
    if shared.all():
        return space, np.arange(space.size)
    if isinstance(space, Stations):
        return space.take(kept := np.flatnonzero(shared)), kept
    if isinstance(space, Grid):
        inside = space.unflatten(shared)
        rows = _spanned(space.latitudes, inside.max(axis=1))
        columns = _spanned(space.longitudes, inside.max(axis=0))
        grid = Grid(space.latitudes[rows], space.longitudes[columns], space.lon_first)
        return grid, np.flatnonzero(space.flatten(rows[:, None] & columns))
    shape = None
    if space.shape:
        inside = shared.reshape(space.shape)
        rows, columns = (
            np.maximum.accumulate(used) & np.maximum.accumulate(used[::-1])[::-1]
            for used in (inside.max(axis=1), inside.max(axis=0))
        )
        shared, shape = (rows[:, None] & columns).ravel(), (int(rows.sum()), int(columns.sum()))
    kept = np.flatnonzero(shared)
    return Cells(space.lat[kept], space.lon[kept], space.weights[kept], shape, space.kind), kept


def _spanned(degrees: np.ndarray, used: np.ndarray) -> np.ndarray:
    """With the unused ones between, for a gap would swell the cells beside it."""
    span = unwrapped(degrees[used])
    return used | ((degrees - span.min()) % 360 <= np.ptp(span))


def _no_shared_place(fields: Sequence[Field]) -> InputError:
    lists = [field for field in fields if isinstance(field.space, Stations)]
    if 0 < len(lists) < len(fields) and all(np.isnan(f.space.lat).all() for f in lists):
        return InputError(
            f"{lists[-1].origin} does not say where its stations are, so a grid cannot be compared "
            "with it. Give it latitude and longitude columns, or name them with "
            "#lat=NAME,lon=NAME. In a backtest, --site LAT,LON does too."
        )
    places = "; ".join(f"{field.origin} has {extent(field.space)}" for field in fields)
    cell = "" if lists else ", and that all cover a whole cell of the coarsest grid"
    return InputError(f"The data share no place: {places}. Check that they belong together{cell}.")
