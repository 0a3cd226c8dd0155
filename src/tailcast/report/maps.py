"""Values on the globe, prepared for web/map.js."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcast.report.room import map_points
from tailcast.report.subject import Subject
from tailcast.weather.land import coastlines

_MOST_MARKERS = 3000
_NARROWEST = 6  # Degrees shown around a few stations, so that a coast is in sight.
_SHADES = 512


@dataclass(frozen=True, eq=False)
class Places:
    """A grid or points, in drawing order and thinned to fit the page."""

    regular: bool
    kept: np.ndarray  # Indices into the flattened places: (row, column), or (point).
    lat: np.ndarray
    lon: np.ndarray  # Without a jump.
    thinned: bool

    @classmethod
    def of(
        cls, subject: Subject, prefix: str = "", near: tuple[float, float, float] | None = None
    ) -> "Places | None":
        """Those on the axes PREFIXlat and PREFIXlon; with `near`, within (lat, lon, degrees)."""
        lat, lon = subject.array(f"{prefix}lat"), subject.array(f"{prefix}lon")
        if lat is None or lon is None:
            return None
        rows, columns = np.isfinite(lat), np.isfinite(lon)
        if near:
            rows &= np.abs(lat - near[0]) <= near[2]
            reach = near[2] / max(math.cos(math.radians(near[0])), 0.3)
            columns &= np.abs((lon - near[1] + 180) % 360 - 180) <= reach
        room = map_points(subject)
        if subject.axes(f"{prefix}lat") == subject.axes(f"{prefix}lon"):
            return _points(lat, lon, np.flatnonzero(rows & columns), min(room, _MOST_MARKERS))
        return _grid(lat, lon, np.flatnonzero(rows), np.flatnonzero(columns), room)

    def take(self, values: np.ndarray) -> np.ndarray:
        """From (..., places) to (..., kept places), flat."""
        flat = values.reshape(*values.shape[: values.ndim - (2 if self.regular else 1)], -1)
        return flat[..., self.kept.ravel()]

    def layer(
        self, values: np.ndarray, *, centred: bool = False, trim: float = 1
    ) -> dict[str, Any]:
        """The values, and a colour range that `trim` per cent at each end cannot stretch."""
        values = self.take(values)
        known = values[np.isfinite(values)]
        low, high = np.percentile(known, [trim, 100 - trim]).tolist() if known.size else (0, 1)
        if centred:
            low, high = -max(-low, high), max(-low, high)
        if high <= low:
            low, high = low - 1, high + 1
        if self.thinned:  # A large study: keep no more detail than colours can show.
            step = 2.0 ** math.floor(math.log2((high - low) / _SHADES))
            values = np.round(values / step) * step
        return {"at": values, "range": [low, high], "centred": centred}

    def describe(self) -> dict[str, Any]:
        south, north = self._edges(self.lat, _NARROWEST)
        square = (north - south) / max(math.cos(math.radians((south + north) / 2)), 0.25)
        box = [max(south, -90), min(north, 90), *self._edges(self.lon, square)]
        return {
            "regular": self.regular,
            "thinned": self.thinned,
            "lat": self.lat.round(4).tolist(),
            "lon": self.lon.round(4).tolist(),
            "box": box,
            "coast": np.array(coastlines(*box, max_points=1500)),
        }

    def _edges(self, centres: np.ndarray, least: float) -> tuple[float, float]:
        size = float(np.ptp(centres))
        if self.regular and centres.size > 1:
            margin = size / (centres.size - 1) / 2
        else:
            margin = min(max((least - size) / 2, size / 15, 1.5), (360 - size) / 2)
        return float(centres.min()) - margin, float(centres.max()) + margin


def _points(lat: np.ndarray, lon: np.ndarray, points: np.ndarray, room: int) -> Places | None:
    if not points.size:
        return None
    kept = points[:: math.ceil(points.size / room)]
    return Places(False, kept, lat[kept], _unwrapped(lon[kept]), kept.size < points.size)


def _grid(
    lat: np.ndarray, lon: np.ndarray, rows: np.ndarray, columns: np.ndarray, room: int
) -> Places | None:
    if not (rows.size and columns.size):
        return None
    step = math.ceil(math.sqrt(rows.size * columns.size / room))
    east = _unwrapped(lon[columns])
    rows, order = rows[np.argsort(lat[rows])][::step], np.argsort(east)[::step]
    kept = rows[:, None] * lon.size + columns[order]
    return Places(True, kept, lat[rows], east[order], step > 1)


def _unwrapped(lon: np.ndarray) -> np.ndarray:
    """Cut the circle at its widest gap; at the date line if the places go all the way round."""
    wrapped = (lon.astype(float) + 180) % 360 - 180
    ordered = np.unique(wrapped)
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    west = ordered[gaps.argmax()] if gaps.max() > 30 else -180
    return np.where(wrapped < west, wrapped + 360, wrapped)
