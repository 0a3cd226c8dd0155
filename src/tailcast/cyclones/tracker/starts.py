"""Where and when tracks begin: all that the tracker learns from a best track."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tailcast.cyclones.geometry import wrapped
from tailcast.cyclones.reading.best_tracks import is_spur, read_best_tracks
from tailcast.errors import InputError
from tailcast.sources import Field, as_source
from tailcast.sources.selector import origin_of
from tailcast.weather.space import unit_vectors
from tailcast.weather.times import HOUR, TIME, parse_moment, period_text, positions, time_text

_MOTION_HOURS = 6
MOTION = ["dx", "dy", "dz"]  # The change of a position's unit vector per hour; NaN if unknown.
Point = str | Sequence[Any]  # "TIME,LAT,LON", or those three.


def from_best_track(best_track: Any, field: Field) -> pd.DataFrame:
    """Storm, time, lat, lon and past MOTION of every position at one of the field's times."""
    tracks = read_best_tracks(best_track)
    placed = tracks.loc[~is_spur(tracks), ["storm", "time", "lat", "lon"]].dropna()
    placed = placed.drop_duplicates(["storm", "time"])
    origin, times = origin_of(as_source(best_track)), placed.time.to_numpy(TIME)
    if placed.empty:
        raise InputError(f"{origin} has no positions. Give a best track with lat and lon.")
    if not (matched := positions(times, field.times) >= 0).any():
        raise InputError(
            f"{origin} ({period_text(times)}) has no position at {_times_text(field)}. Give a best "
            "track that has, or a position with --from TIME,LAT,LON."
        )
    earlier = placed.assign(time=placed.time + _MOTION_HOURS * HOUR)
    starts = placed[matched].merge(earlier, "left", ["storm", "time"], suffixes=("", "0"))
    moved = unit_vectors(starts.lat, starts.lon) - unit_vectors(starts.lat0, starts.lon0)
    starts[MOTION] = moved / _MOTION_HOURS
    return starts


def from_points(points: Sequence[Point], field: Field) -> pd.DataFrame:
    """As `from_best_track`. A storm is named after its start, such as 2019100900_19.8N_140.2E."""
    rows = []
    for time, lat, lon in map(_parse, points):
        if time not in field.times:
            nearest = field.times[np.abs(field.times - time).argmin()]
            raise InputError(
                f"{time_text(time)} is not {_times_text(field)}. The nearest is "
                f"{time_text(nearest).replace(' ', 'T')}: give the storm's position then."
            )
        place = f"{abs(lat):g}{'NS'[lat < 0]}_{abs(lon):g}{'EW'[lon < 0]}"
        rows.append((f"{time.item():%Y%m%d%H}_{place}", time, lat, lon))
    starts = pd.DataFrame(rows, columns=["storm", "time", "lat", "lon"]).drop_duplicates("storm")
    return starts.assign(**dict.fromkeys(MOTION, np.nan))


def _parse(point: Point) -> tuple[np.datetime64, float, float]:
    try:
        time, lat, lon = point.split(",") if isinstance(point, str) else list(point)
        north, east = _degrees(lat, "N", "S"), _degrees(lon, "E", "W")
    except (TypeError, ValueError):
        north = east = np.nan
    if not (abs(north) <= 90 and abs(east) <= 360):
        raise InputError(
            f"'{point}' is not a time, a latitude and a longitude. Write it as "
            "2019-10-09T00:00,19.8,140.4 or 2026-01-18T06:00,17.5S,157.5E."
        )
    return parse_moment(time), north, float(wrapped(np.asarray(east)))


def _degrees(value: Any, positive: str, negative: str) -> float:
    text = str(value).strip().upper()
    if text.endswith((positive, negative)) and not text.startswith("-"):
        return float(text[:-1]) * (-1 if text.endswith(negative) else 1)
    return float(text)


def _times_text(field: Field) -> str:
    kind = "time" if field.leads is None else "start"
    return f"a {kind} of {field.origin} ({period_text(field.times)})"
