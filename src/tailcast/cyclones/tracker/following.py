"""Carry tracks from one map to the next, and decide when each ends."""

from enum import IntEnum

import numpy as np

from tailcast.cyclones.geometry import EARTH_KM
from tailcast.cyclones.reading.columns import RADII, THRESHOLDS
from tailcast.cyclones.tracker import kernels
from tailcast.cyclones.tracker.maps import Maps
from tailcast.cyclones.tracker.mesh import mesh_of
from tailcast.sources import Field
from tailcast.weather.times import HOUR

WINDS = ("wind_kt", "rmw_km", *(f"{name}_km" for name in RADII))
LONGEST_GAP_HOURS = 24
_SEARCH_KM = 250  # The search around the first guess, before it grows with the time step:
_STRAY_KM_PER_HOUR, _UNKNOWN_KM_PER_HOUR = 25, 50  # if the storm's motion is known, and if not.
_WIDEST_SEARCH_KM = 1200
_START_ERROR_KM = 100  # How far a model's storm may lie from the position that it starts at.
_NEIGHBOURS_KM = 400  # Lows this far beyond the search are noted, to be known at the next step.
_KM_PER_HPA = 20  # What a difference in pressure counts for, when lows are matched.
_MOTION_HOURS = 6  # Over shorter steps, motion is smoothed.


class End(IntEnum):
    """Why a track ends. The table holds the names, in lower case."""

    DATA_ENDED = 0  # Also the state of a track that is still going.
    NOT_FOUND = 1
    DISSIPATED = 2
    MERGED = 3
    LEFT_GRID = 4
    MISSING_DATA = 5
    AMBIGUOUS = 6


class Tracker:
    """Finds lows and their winds in one source."""

    def __init__(self, pressure: Field, wind: Field | None) -> None:
        self.mesh = mesh_of(pressure.space)  # type: ignore[arg-type]
        self._disc = kernels.new_disc(self.mesh)
        self._pressure = Maps(pressure, self.mesh, "hPa")
        self._wind = Maps(wind, self.mesh, "knot") if wind else None

    def lows(
        self,
        start: np.datetime64,
        time: np.datetime64,
        members: np.ndarray,
        centres: np.ndarray,
        radii: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        km = radii.max() + kernels.surroundings_km(self.mesh)
        band = self._pressure.around(start, time, centres, km)
        return kernels.find_lows(
            self.mesh, band.values, band.first, members, centres, radii, self._disc
        )

    def winds(
        self, start: np.datetime64, time: np.datetime64, members: np.ndarray, centres: np.ndarray
    ) -> np.ndarray:
        if self._wind is None:
            return np.empty((members.size, 0))
        km = max(kernels.GALES_KM, 3.1 * self.mesh.spacing_km)
        band = self._wind.around(start, time, centres, km)
        thresholds = np.array(THRESHOLDS, float)
        return kernels.measure_winds(
            self.mesh, band.values, band.first, members, centres, thresholds, self._disc
        )


class Tracks:
    """Tracks that advance together through one run's maps, each from its own time and position."""

    def __init__(
        self, tracker: Tracker, start: np.datetime64, members: np.ndarray, centres: np.ndarray
    ) -> None:
        self._tracker, self._start, self._members = tracker, start, members
        self._centres = centres.copy()
        self._seen = np.full(members.size, start)  # When each was at its centre.
        self._motion = np.zeros_like(centres)  # Per hour.
        self._moved = np.zeros(members.size, bool)
        self._guided = np.zeros(members.size, bool)  # Whether its motion was given.
        self._pressure = np.full(members.size, np.nan)
        self._others = np.full((members.size, kernels.MOST_LOWS, 4), np.nan)  # Lows seen nearby.
        self.going = np.zeros(members.size, bool)
        self.ends = np.full(members.size, End.DATA_ENDED)
        self.fixes: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []  # Track, time, values.

    def found(self, which: np.ndarray) -> np.ndarray:
        return ~np.isnan(self._pressure[which])

    def set_out(self, motion: np.ndarray, storms: np.ndarray) -> None:
        """With no map at the start, take each track's motion and all storms' positions as given."""
        self._motion, self._guided = np.nan_to_num(motion), ~np.isnan(motion).any(axis=1)
        km = _km(storms - self._centres[:, None])
        km[km <= _SEARCH_KM] = np.nan  # Itself, perhaps under another id.
        nearest = km.argsort(axis=1)[:, : kernels.MOST_LOWS]
        absent = np.isnan(np.take_along_axis(km, nearest, 1))[..., None]
        self._others[:, : nearest.shape[1], :3] = np.where(absent, np.nan, storms[nearest])

    def begin(self, which: np.ndarray, time: np.datetime64) -> None:
        self.going[which], self._seen[which] = True, time

    def expire(self, time: np.datetime64) -> None:
        """End the tracks whose last fix is too old to go on from."""
        live = np.flatnonzero(self.going)
        lost = live[time - self._seen[live] > LONGEST_GAP_HOURS * HOUR]
        self.going[lost], self.ends[lost] = False, End.MISSING_DATA

    def advance(self, time: np.datetime64) -> None:
        live = np.flatnonzero(self.going)
        hours = (time - self._seen[live]) / HOUR
        shift = self._motion[live] * hours[:, None]
        guesses = self._centres[live] + shift
        guesses /= np.linalg.norm(guesses, axis=1, keepdims=True)
        speed = np.where(self._moved[live], _STRAY_KM_PER_HOUR, _UNKNOWN_KM_PER_HOUR)
        reach = np.minimum(_SEARCH_KM + speed * hours, _WIDEST_SEARCH_KM)
        reach += self._tracker.mesh.spacing_km / 2
        lows, blind = self._tracker.lows(
            self._start, time, self._members[live], guesses, reach + _NEIGHBOURS_KM
        )

        distances = _km(lows[..., :3] - guesses[:, None])
        near = distances <= reach[:, None]
        rise = np.nan_to_num(lows[..., 3] - self._pressure[live, None])
        own = distances + _KM_PER_HPA * np.abs(rise)
        ours = near & ~(_cost_as_another(lows, self._others[live], shift) < own)
        # Deepening is not held against a low, or a storm could lose out to a ripple beside it.
        best = np.where(ours, distances + _KM_PER_HPA * np.maximum(rise, 0), np.inf).argmin(axis=1)

        # With no earlier fix and no motion, the nearest low may be the next storm along.
        unguided = (hours > 0) & ~self.found(live) & ~self._guided[live]
        reachable = distances <= (_START_ERROR_KM + _STRAY_KM_PER_HOUR * hours)[:, None]
        ambiguous = unguided & (reachable.sum(axis=1) > 1)

        if not (hit := ours.any(axis=1) & ~ambiguous).all():
            self._miss(live[~hit], (blind <= reach[:, None])[~hit], near[~hit])
            self.ends[live[ambiguous]], self.going[live[ambiguous]] = End.AMBIGUOUS, False
        if hit.any():
            self._fix(live[hit], time, hours[hit], lows[hit], best[hit])

    def _miss(self, which: np.ndarray, blind: np.ndarray, near: np.ndarray) -> None:
        (missing, at_edge), beside_another = blind.T, near.any(axis=1)
        found = self.found(which)
        self.ends[which] = np.select(
            [missing, beside_another & found, at_edge & ~beside_another, found],
            [End.MISSING_DATA, End.MERGED, End.LEFT_GRID, End.DISSIPATED],
            End.NOT_FOUND,
        )
        self.going[which] = missing  # The storm may still be there, so look again.

    def _fix(
        self,
        which: np.ndarray,
        time: np.datetime64,
        hours: np.ndarray,
        lows: np.ndarray,
        best: np.ndarray,
    ) -> None:
        chosen = lows[np.arange(which.size), best]
        lows[np.arange(which.size), best] = np.nan
        centres = np.ascontiguousarray(chosen[:, :3])
        surprise = centres - self._centres[which] - self._motion[which] * hours[:, None]
        self._motion[which] += surprise * ((hours > 0) / np.maximum(hours, _MOTION_HOURS))[:, None]
        self._moved[which] |= hours > 0
        self._centres[which], self._pressure[which] = centres, chosen[:, 3]
        self._seen[which], self._others[which], self.ends[which] = time, lows, End.DATA_ENDED
        winds = self._tracker.winds(self._start, time, self._members[which], centres)
        self.fixes.append((which, np.full(which.size, time), np.hstack([chosen, winds])))


def _cost_as_another(lows: np.ndarray, others: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """How well each low matches one that stood apart from the storm at its last fix, in km."""
    if not (used := ~np.isnan(others[..., 0]).all(axis=0)).any():
        return np.full(lows.shape[:2], np.nan)
    change = lows[:, :, None] - others[:, None, used]
    depth = np.abs(np.nan_to_num(change[..., 3]))
    costs = _km(change[..., :3] - shift[:, None, None]) + _KM_PER_HPA * depth
    return np.fmin.reduce(costs, axis=2)


def _km(chords: np.ndarray) -> np.ndarray:
    return EARTH_KM * np.sqrt(np.einsum("...i,...i", chords, chords))
