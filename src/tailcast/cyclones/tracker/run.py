"""From a source and starting points to a table of tracks."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tailcast.cyclones.geometry import position_of
from tailcast.cyclones.tracker.following import LONGEST_GAP_HOURS, WINDS, End, Tracker, Tracks
from tailcast.cyclones.tracker.maps import pressure_and_wind
from tailcast.cyclones.tracker.starts import MOTION, Point, from_best_track, from_points
from tailcast.errors import InputError
from tailcast.outputs import NEEDS_ESCAPE, require_new, staged
from tailcast.sources import Field, open_fields
from tailcast.sources.formats.netcdf import kept_open
from tailcast.sources.opening import require_outside_inputs
from tailcast.weather.space import unit_vectors
from tailcast.weather.times import HOUR, TIME
from tailcast.wording import listing

_ENDS = np.array([end.name.lower() for end in End], object)
_DECIMALS = {"lat": 3, "lon": 3, "pressure_hpa": 2} | dict.fromkeys(WINDS, 1)


@kept_open()
def track(
    source: Any,
    *,
    best_track: Any = None,
    start: Point | list[Point] | None = None,
    output: str | os.PathLike | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> pd.DataFrame:
    """Follow storms through a gridded forecast or analysis. The twin of `tailcast track`.

    A forecast is tracked from each of its starts, in each member. In an analysis, a storm's track
    begins at any of its positions at which it has none going.

    Args:
        source: Mean sea level pressure and, for winds and radii, 10 m wind: a path or xarray data.
        best_track: Begin at these storms' positions. See `cyclones.read_best_tracks`.
        start: Or begin at "TIME,LAT,LON", a tuple of those three, or a list of either.
        output: A new CSV file for the table.
        progress: Called with what is being done and the share done.

    Returns:
        The table that `cyclones.verify` takes. The last row of each track says in `end` why it
        ends, and `attrs["notes"]` says what was assumed or left out.

    Examples:
        >>> import numpy as np, xarray as xr, tailcast
        >>> maps = xr.Dataset(coords={"lat": np.arange(30.0), "lon": np.arange(125.0, 155)})
        >>> maps["msl"] = 1010 - 40 * np.exp(-((maps.lat - 15) ** 2 + (maps.lon - 140) ** 2) / 8)
        >>> maps = maps.expand_dims(time=[np.datetime64("2024-09-01", "ns")])
        >>> tracks = tailcast.track(maps, start="2024-09-01,16,141")
        >>> tracks[["lat", "lon", "pressure_hpa"]].round(1).values.tolist()
        [[15.0, 140.0, 970.0]]
    """
    if (best_track is None) == (start is None or start == []):
        raise InputError(
            "Say where tracks begin, with either --best-track PATH or --from TIME,LAT,LON."
        )
    path = None if output is None else Path(output).expanduser()
    if path:
        _require_new_csv(path)
        require_outside_inputs(path, [source, best_track])
    notes: list[str] = []
    pressure, wind = pressure_and_wind(open_fields(source), notes)
    _require_short_steps(pressure)
    if best_track is None:
        starts = from_points(_as_list(start), pressure)
    else:
        starts = from_best_track(best_track, pressure)

    on_progress = partial(progress, "Tracking") if progress else lambda share: None
    table = _follow_all(Tracker(pressure, wind), pressure, starts, on_progress)
    table = _without_empty_storms(table, pressure, notes)
    if pressure.members == 1:
        del table["member"]
    if pressure.simulated:
        table["simulated"] = True
    table.attrs["notes"] = list(dict.fromkeys([*pressure.notes, *notes]))
    if path:
        _write(table, path)
    return table


def _as_list(start: Any) -> Sequence[Point]:
    several = isinstance(start, list) and all(
        isinstance(point, list | tuple) or "," in str(point) for point in start
    )
    return start if several else [start]


def _require_new_csv(path: Path) -> None:
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise InputError(f"Tracks are written as a CSV file, not as {path}. Try -o tracks.csv.")
    require_new(path)


def _require_short_steps(field: Field) -> None:
    if field.leads is not None and not (field.leads >= 0 * HOUR).any():
        raise InputError(f"{field.origin} has only negative leads. Give a forecast.")
    axis = field.times if field.leads is None else np.union1d(field.leads, [0 * HOUR])
    steps = np.diff(axis) if field.leads is None else np.diff(axis[axis >= 0 * HOUR])[:1]
    if steps.size and (shortest := steps.min() / HOUR) > LONGEST_GAP_HOURS:
        raise InputError(
            f"{field.origin} goes {shortest:g} h without a map, too long to follow a storm. "
            f"Give a map at least every {LONGEST_GAP_HOURS} h, from the start on."
        )


def _follow_all(
    tracker: Tracker, field: Field, starts: pd.DataFrame, on_progress: Callable[[float], None]
) -> pd.DataFrame:
    if field.leads is None:
        return _follow(tracker, field, starts, field.times, on_progress)
    runs, tables = starts.groupby("time"), []
    for i, (_, seeds) in enumerate(runs):
        times = seeds.time.to_numpy(TIME)[0] + field.leads[field.leads >= 0 * HOUR]
        tables.append(
            _follow(tracker, field, seeds, times, lambda s, i=i: on_progress((i + s) / len(runs)))
        )
    return pd.concat(tables, ignore_index=True)


def _follow(
    tracker: Tracker,
    field: Field,
    starts: pd.DataFrame,
    times: np.ndarray,
    on_progress: Callable[..., None],
) -> pd.DataFrame:
    """One run, or the whole of an analysis. A start is passed over while its storm has a track."""
    seed, members = np.divmod(np.arange(len(starts) * field.members), field.members)
    storm, names = pd.factorize(starts.storm)
    storm, begins = storm[seed], starts.time.to_numpy(TIME)[seed]
    centres = unit_vectors(starts.lat.to_numpy(), starts.lon.to_numpy())[seed]
    tracks = Tracks(tracker, begins.min(), members, centres)
    if times[0] > begins.max():  # A forecast without lead 0.
        tracks.set_out(starts[MOTION].to_numpy()[seed], centres[:: field.members])
    series = storm * field.members + members
    current = np.full(names.size * field.members, -1)  # Each series' latest track.
    waiting = dict(sorted(pd.Series(begins).groupby(begins).indices.items()))
    for i, time in enumerate(times):
        tracks.expire(time)
        while waiting and (due := next(iter(waiting))) <= time:
            new = waiting.pop(due)
            old = current[series[new]]
            fresh = (old < 0) | ~(tracks.going[old] & tracks.found(old))
            tracks.going[old[fresh & (old >= 0)]] = False
            current[series[new[fresh]]] = new[fresh]
            tracks.begin(new[fresh], begins[new[0]])
        if tracks.going.any():
            tracks.advance(time)
            on_progress((i + 1) / times.size)

    # A storm that was never found keeps one blank row, so that the table says why.
    blank = np.delete(current, series[tracks.found(np.arange(series.size))])
    labels = {"storm_id": names.to_numpy()[storm], "member": members}
    return _table(tracks, blank, begins, series, labels)


def _table(
    tracks: Tracks,
    blank: np.ndarray,
    begins: np.ndarray,
    series: np.ndarray,
    labels: dict[str, np.ndarray],
) -> pd.DataFrame:
    width = max((values.shape[1] for *_, values in tracks.fixes), default=4)
    fixes = [*tracks.fixes, (blank, begins[blank], np.full((blank.size, width), np.nan))]
    which, valid, values = map(np.concatenate, zip(*fixes, strict=True))
    order = np.argsort(series[which], kind="stable")
    which, valid, values = which[order], valid[order], values[order]
    lat, lon = position_of(values[:, :3])
    measured = dict(zip(_DECIMALS, (lat, lon, *values[:, 3:].T), strict=False))
    return pd.DataFrame(
        {
            "storm_id": labels["storm_id"][which],
            "init_time": begins[which],
            "lead_hours": (valid - begins[which]) / HOUR,
            "valid_time": valid,
            "member": labels["member"][which],
            "end": np.where(np.diff(which, append=-1) != 0, _ENDS[tracks.ends[which]], ""),
        }
        | {name: column.round(_DECIMALS[name]) for name, column in measured.items()}
    )


def _without_empty_storms(table: pd.DataFrame, field: Field, notes: list[str]) -> pd.DataFrame:
    """Leave out storms that never came near a regional grid, and refuse a table with no fix."""
    if ambiguous := table.storm_id[table.end == "ambiguous"].unique().tolist():
        cause = (
            f"{field.origin} has no map at the start of {listing(ambiguous, 5)}, and then several "
            "lows that could be it. Include lead 0, or give a best track that begins 6 h earlier."
        )
        if table.lat.isna().all():
            raise InputError(cause)
        notes.append(cause)
    if table.lat.isna().all():
        causes = {
            "not_found": "has no closed low near",
            "left_grid": "does not cover the surroundings of",
            "missing_data": "has missing values around",
        }
        first = table.iloc[0]
        raise InputError(
            f"No storm was found: {field.origin} {causes[first.end]} the start of "
            f"{first.storm_id}{' and others' * (table.storm_id.nunique() > 1)}. Check the time, "
            "and that latitude comes before longitude, with south and west negative."
        )
    outside = (table.lat.isna() & (table.end == "left_grid")).groupby(table.storm_id).all()
    if storms := outside.index[outside].tolist():
        notes.append(f"Left out, as they start off the grid or at its edge: {listing(storms, 5)}.")
        table = table[~table.storm_id.isin(storms)]
    table = table.sort_values("storm_id", kind="stable", ignore_index=True)
    return table[[*table.columns.drop("end"), "end"]]


def _write(table: pd.DataFrame, path: Path) -> None:
    # A storm's id comes from the user's file, and must not run as a spreadsheet formula.
    ids = table.storm_id.str.replace(f"({NEEDS_ESCAPE})", r"'\1", regex=True)
    with staged(path) as draft:
        table.assign(storm_id=ids).to_csv(
            draft, index=False, date_format="%Y-%m-%d %H:%M", float_format="%.10g"
        )
        require_new(path)  # It may have appeared while we worked.
