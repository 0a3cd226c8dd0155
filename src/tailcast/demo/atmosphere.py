"""Made-up weather over north-west Europe, as a fixed function of standard normal numbers.

A state is a vector of such numbers: the amplitudes of waves in pressure, temperature and
gustiness, then the traits of the storms alive at that time. Wind follows the pressure gradient.
Distances are in km, times in hours since 1970 and pressure in hPa, until `at_surface`.
"""

from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter

from tailcast.weather.land import is_land

UNITS = {"10m_wind_speed": "m/s", "2m_temperature": "K", "mean_sea_level_pressure": "Pa"}
SOUTH, NORTH, WEST, EAST = 45, 63, -14, 16

_KM_NORTH, _KM_EAST = 111.2, 65.4  # Per degree, in the middle of the map.
_GEOSTROPHIC = 680  # m/s of wind for each hPa/km.

_WAVES = 32  # Amplitudes for each of the three fields.
_PRESSURE, _WARMTH, _GUSTS = (slice(i * _WAVES, (i + 1) * _WAVES) for i in range(3))
_STORMS, _TRAITS = 3, 5  # Alive at once; numbers for each.
_STORM_GAP = 61  # Not a whole number of days, so that no hour of the day is favoured.

_PARTS = [_WAVES, _WAVES, _WAVES, _STORMS * _TRAITS]
STATE_SIZE = sum(_PARTS)
# For each number in a state: how long it, or an error in it, persists, and how far ahead it shows.
MEMORY_HOURS = np.repeat([60.0, 72.0, 8.0, 500.0], _PARTS)
PREDICTABLE_HOURS = np.repeat([220.0, 200.0, 40.0, 170.0], _PARTS)


def evolve(hours: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The (time, number) states at evenly spaced `hours`. Each is standard normal."""
    states = np.empty((hours.size, STATE_SIZE), np.float32)
    waves = np.hstack([rng.standard_normal((hours.size, _WAVES)) for _ in range(3)])
    kept = np.exp(-np.diff(hours[:2]).sum() / MEMORY_HOURS[: _GUSTS.stop])
    waves[1:] *= np.sqrt(1 - kept**2)
    for before, now in pairwise(waves):  # Importing SciPy's filter would take far longer.
        now += kept * before
    states[:, : _GUSTS.stop] = waves
    storm = _storms_alive(hours)
    traits = rng.standard_normal((np.ptp(storm) + 1, _TRAITS))
    states[:, _GUSTS.stop :] = traits[storm - storm.min()].reshape(hours.size, -1)
    return states


def _storms_alive(hours: np.ndarray) -> np.ndarray:
    """The serial numbers of the storms nearest in time. Each keeps its column while it lives."""
    column = np.arange(_STORMS)
    return column + _STORMS * np.rint((hours[:, None] / _STORM_GAP - column) / _STORMS).astype(int)


class Atmosphere:
    def __init__(self, step_degrees: float) -> None:
        self.step_degrees = step_degrees
        self.lat = np.arange(SOUTH, NORTH + 1e-6, step_degrees, dtype=float)
        self.lon = np.arange(WEST, EAST + 1e-6, step_degrees, dtype=float)
        self._y = ((self.lat - (SOUTH + NORTH) / 2) * _KM_NORTH).astype(np.float32)
        self._x = ((self.lon - (WEST + EAST) / 2) * _KM_EAST).astype(np.float32)
        self._pressure = 6.5 * self._waves(8000, 1400, redness=0.9)
        self._warmth = self._waves(7000, 700, redness=0.6)[0]
        self._gusts = self._waves(1100, 300, redness=0)[0]
        within = np.linspace(-0.4, 0.4, 5) * step_degrees
        samples = is_land((self.lat[:, None] + within)[..., None, None], self.lon[:, None] + within)
        self._land = samples.mean(axis=(1, 3), dtype=np.float32)

    def aloft(self, states: np.ndarray, hours: np.ndarray) -> np.ndarray:
        """Wind, warmth and pressure before the ground acts on them: (3, case, lat, lon)."""
        shape = (len(states), self.lat.size, self.lon.size)
        fields = (states[:, _PRESSURE] @ self._pressure).reshape(3, *shape)
        fields += self._storms(states[:, _GUSTS.stop :], hours)
        pressure, south_wind, west_wind = fields
        west_wind += 4
        pressure -= self._y[:, None] * (4 / _GEOSTROPHIC)
        gusts = (states[:, _GUSTS] @ self._gusts).reshape(shape)
        # Squalls: mostly a ripple, now and then half as strong again. They thicken the tail.
        wind = np.sqrt(south_wind**2 + west_wind**2 + 9) * (0.9 + 0.085 * np.exp(0.65 * gusts))
        warmth = (states[:, _WARMTH] @ self._warmth).reshape(shape) + 0.07 * south_wind
        return np.array([wind, warmth, pressure])

    def blur(self, aloft: np.ndarray, km: float) -> np.ndarray:
        cells = km / self.step_degrees / np.array([_KM_NORTH, _KM_EAST])
        return gaussian_filter(aloft, cells, mode="nearest", axes=(-2, -1))

    def at_surface(self, aloft: np.ndarray, hours: np.ndarray) -> list[np.ndarray]:
        """The variables of `UNITS`. Linear, so it keeps means and ratios of spread.

        `aloft` is (3, ..., lat, lon), and `hours` broadcasts against its middle axes.
        """
        wind, warmth, pressure = aloft
        land, hours = self._land, hours[..., None, None]
        winter = _winter(hours)
        afternoon = np.cos(2 * np.pi * (hours - 14) / 24).astype(np.float32)
        normal = 283.5 - self._y[:, None] / 250 - winter * (4 + 4 * land + self._x / 800)
        normal += afternoon * (0.3 + land * (3 - 1.2 * winter))
        return [
            wind * (0.68 - 0.3 * land),
            warmth * (1.2 + 1.3 * land) + normal,
            pressure * 100 + 101_700,
        ]

    def _waves(self, longest: float, shortest: float, *, redness: float) -> np.ndarray:
        """Plane waves of variance 1 in all, then their winds: (3, wave, point)."""
        count = _WAVES // 2
        length = np.geomspace(longest, shortest, count)[:, None, None]
        heading = np.pi * (3 - np.sqrt(5)) * np.arange(count)[:, None, None]  # The golden angle.
        kx, ky = 2 * np.pi / length * np.array([np.cos(heading), np.sin(heading)])
        amplitude = length**redness / np.linalg.norm(length**redness)
        wave = amplitude * np.exp(1j * (kx * self._x + ky * self._y[:, None]))
        fields = np.array([wave, 1j * kx * _GEOSTROPHIC * wave, -1j * ky * _GEOSTROPHIC * wave])
        pairs = np.concatenate([fields.real, fields.imag], axis=1)
        return pairs.reshape(3, _WAVES, -1).astype(np.float32)

    def _storms(self, traits: np.ndarray, hours: np.ndarray) -> np.ndarray:
        """Pressure, south wind and west wind of Gaussian lows that cross from the south-west."""
        strength, size, delay, track, heading = traits.reshape(-1, _STORMS, _TRAITS).T
        age = (hours - _STORM_GAP * _storms_alive(hours).T).astype(np.float32)
        life = np.cos(np.pi * age / (_STORMS * _STORM_GAP)) ** 2
        depth = life * (17 + 4 * _winter(hours)) * np.exp(0.33 * strength)
        radius = (430 * np.exp(0.13 * size + 0.08 * strength)).T[..., None]
        east = 36 * (age - 13 * delay)
        north = 250 + 380 * track + east * (0.3 + 0.2 * heading)
        dx, dy = (self._x - east.T[..., None]) / radius, (self._y - north.T[..., None]) / radius
        # The floor keeps far-off storms out of the slow, subnormal floats.
        across, up = (np.exp(-np.minimum(d**2, 60) / 2) for d in (dx, dy))
        up *= -depth.T[..., None]
        slope = _GEOSTROPHIC / radius
        rows = np.array([up, up, up * dy * slope]).swapaxes(-1, -2)
        return rows @ np.array([across, -across * dx * slope, across])


def _winter(hours: np.ndarray) -> np.ndarray:
    """1 in late January, -1 in late July."""
    return np.cos(2 * np.pi * (hours / 24 - 24) / 365.2425).astype(np.float32)
