"""A simulated truth, its history, and three forecasts whose scores are known by construction.

The truth is a function of a standard normal state z. A forecast sees only the signal
s = r z + sqrt(1 - r^2) e, with r falling as the lead grows. Given s, z is normal with mean r s and
variance 1 - r^2, so draws from that, put through the same function, are exchangeable with the
truth at each lead.

- "calibrated" is such draws: spread-skill 1, flat ranks, occurrence ratio 1 and reach 0.
- "overconfident" pulls other draws towards their expected value, leaving `SPREAD_FACTOR` of the
  spread. That is its spread-skill, to within 0.5%, for temperature and pressure. Its gales also
  level off below 22 m/s, which thins the wind's tail and takes a little more of its spread.
- "blurred" is the mean of all the draws, smoothed: a low RMSE and the weakest extremes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from tailcast.demo.atmosphere import (
    MEMORY_HOURS,
    PREDICTABLE_HOURS,
    STATE_SIZE,
    UNITS,
    Atmosphere,
    evolve,
)
from tailcast.errors import InputError
from tailcast.weather.times import HOUR, parse_duration

SPREAD_FACTOR = 0.6
FIRST_START = np.datetime64("2021-01-01T12", "s")

_GALE, _GALE_HEADROOM = 22, 10  # m/s aloft.
_BLUR_KM = 50
_FEWEST_DRAWS = 16  # For each ensemble, so that the expected value is good however few are kept.
_BLOCK_VALUES = 100_000  # Few enough to stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class World:
    """Simulated weather and forecasts, labelled as such.

    Attributes:
        truth: (time, lat, lon), from the first start to the last valid time.
        history: The same series, up to just before the first start.
        forecasts: By name, as (init, lead, member, lat, lon). "blurred" has no members.
    """

    truth: xr.Dataset
    history: xr.Dataset
    forecasts: dict[str, xr.Dataset]


def simulate(
    *,
    seed: int = 0,
    starts: int = 730,
    members: int = 16,
    leads: Sequence[str] = ("24h", "72h", "120h"),
    every: str = "24h",
    step_degrees: float = 1.0,
    history_years: int = 30,
) -> World:
    """Simulate wind, temperature and pressure over north-west Europe, and three forecasts of them.

    The result takes 12 bytes for each point of each map: 0.6 GB with the defaults.

    Args:
        seed: The same seed and settings give the same world.
        starts: How many runs each model makes, from 1 January 2021.
        members: The size of the two ensembles.
        leads: The leads of each run.
        every: The time between starts.
        step_degrees: The grid's spacing.
        history_years: How much truth lies before the first start.

    Returns:
        The world. Its truth and history have the longest step that meets every valid time.

    Examples:
        >>> from tailcast.demo import simulate
        >>> world = simulate(starts=3, members=2, step_degrees=6, history_years=0)
        >>> list(world.forecasts)
        ['calibrated', 'overconfident', 'blurred']
    """
    lead = np.unique([parse_duration(text) for text in leads])
    gap = parse_duration(every)
    if min(starts, members, lead.size, step_degrees, gap / HOUR) <= 0 or history_years < 0:
        raise InputError("A world needs starts, members, leads and steps that are above zero.")
    step = np.timedelta64(np.gcd.reduce(np.append(lead, gap).astype(int)), "s")
    init = FIRST_START + gap * np.arange(starts)
    past = round(history_years * 365.25) * 24 * HOUR // step
    times = np.arange(FIRST_START - past * step, init[-1] + lead[-1] + step, step)

    atmosphere = Atmosphere(step_degrees)
    nature, forecaster = np.random.default_rng(seed).spawn(2)
    states = evolve(_hours(times), nature)
    series = _observe(atmosphere, states, _hours(times))
    valid = np.searchsorted(times, init[:, None] + lead)
    models = _forecast(
        atmosphere, states[valid], _hours(times)[valid], lead / HOUR, members, forecaster
    )
    axes = {"init": init, "lead": lead, "member": np.arange(members)}
    return World(
        _dataset("truth", series[:, past:], {"time": times[past:]}, atmosphere),
        _dataset("history", series[:, :past], {"time": times[:past]}, atmosphere),
        {name: _dataset(f"{name} forecast", v, axes, atmosphere) for name, v in models.items()},
    )


def _observe(atmosphere: Atmosphere, states: np.ndarray, hours: np.ndarray) -> np.ndarray:
    series = _maps(atmosphere, hours.size)
    for block in _blocks(hours.size, series[0, 0].size):
        aloft = atmosphere.aloft(states[block], hours[block])
        series[:, block] = atmosphere.at_surface(aloft, hours[block])
    return series


def _forecast(
    atmosphere: Atmosphere,
    states: np.ndarray,
    hours: np.ndarray,
    lead_hours: np.ndarray,
    members: int,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Each model's maps, given the true (init, lead, number) states at their valid `hours`."""
    calibrated, overconfident = (_maps(atmosphere, *hours.shape, members) for _ in range(2))
    blurred = _maps(atmosphere, *hours.shape)
    r = np.exp(-(((lead_hours[:, None, None] + 12) / PREDICTABLE_HOURS) ** 1.5)).astype(np.float32)
    doubt = np.sqrt(1 - r**2)
    signal = r * states[:, :, None] + doubt * _noise(rng, len(states), lead_hours, 1)
    draws = max(members, _FEWEST_DRAWS)
    for block in _blocks(len(states), 2 * draws * blurred[0, 0].size):
        drawn = r * signal[block] + doubt * _noise(rng, len(signal[block]), lead_hours, 2 * draws)
        when = hours[block, :, None]
        aloft = atmosphere.aloft(drawn.reshape(-1, STATE_SIZE), np.repeat(when, 2 * draws))
        aloft = aloft.reshape(3, *drawn.shape[:3], *aloft.shape[-2:])
        honest, others = np.split(aloft, 2, axis=3)
        expected = honest.mean(axis=3, keepdims=True)
        narrow = SPREAD_FACTOR * others[:, :, :, :members] + (1 - SPREAD_FACTOR) * expected
        excess = np.maximum(narrow[0] - _GALE, 0)
        narrow[0] += _GALE_HEADROOM * np.tanh(excess / _GALE_HEADROOM) - excess
        smooth = atmosphere.blur((expected[:, :, :, 0] + others.mean(axis=3)) / 2, _BLUR_KM)
        calibrated[:, block] = atmosphere.at_surface(honest[:, :, :, :members], when)
        overconfident[:, block] = atmosphere.at_surface(narrow, when)
        blurred[:, block] = atmosphere.at_surface(smooth, hours[block])
    return {"calibrated": calibrated, "overconfident": overconfident, "blurred": blurred}


def _noise(rng: np.random.Generator, starts: int, lead_hours: np.ndarray, draws: int) -> np.ndarray:
    """Standard normal (start, lead, draw, number), persisting from one lead to the next."""
    noise = rng.standard_normal((starts, lead_hours.size, draws, STATE_SIZE), np.float32)
    for i, gap in enumerate(np.diff(lead_hours)):
        kept = np.exp(-gap / MEMORY_HOURS).astype(np.float32)
        noise[:, i + 1] = kept * noise[:, i] + np.sqrt(1 - kept**2) * noise[:, i + 1]
    return noise


def _hours(times: np.ndarray) -> np.ndarray:
    return (times - np.datetime64(0, "s")) / HOUR


def _maps(atmosphere: Atmosphere, *shape: int) -> np.ndarray:
    return np.empty((len(UNITS), *shape, atmosphere.lat.size, atmosphere.lon.size), np.float32)


def _blocks(count: int, values_each: int) -> Iterator[slice]:
    size = max(1, _BLOCK_VALUES // values_each)
    return (slice(first, first + size) for first in range(0, count, size))


def _dataset(
    what: str, values: np.ndarray, axes: dict[str, np.ndarray], atmosphere: Atmosphere
) -> xr.Dataset:
    """Label (variable, ..., lat, lon) values with as many of `axes` as they have."""
    coords = dict(list(axes.items())[: values.ndim - 3]) | {
        "lat": ("lat", atmosphere.lat, {"units": "degrees_north"}),
        "lon": ("lon", atmosphere.lon, {"units": "degrees_east"}),
    }
    variables = {
        name: (tuple(coords), maps, {"units": units})
        for (name, units), maps in zip(UNITS.items(), values, strict=True)
    }
    title = f"Simulated {what} from tailcast's demo world: not real weather"
    return xr.Dataset(variables, coords, {"simulated": "true", "title": title})
