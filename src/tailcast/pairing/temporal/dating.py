"""Tell from a sample of rain whether one source dates its sums by their start."""

from dataclasses import dataclass

import numpy as np

from tailcast.pairing.fields import read_at
from tailcast.sources.field import Field, spread_over
from tailcast.weather.times import HOUR, positions

FEWEST_WET = 30

_SAMPLE_VALUES = 2 * 10**7  # For each of three leads.
_SAMPLE_PAIRS = 10**5
# Of correlation. Neighbouring points share their rain, so many pairs alone prove little.
_PLAIN_GAIN = 0.1
_COPY = 0.99  # No real forecast of rain correlates so well with anything.


@dataclass(frozen=True)
class Misdating:
    text: str  # What was seen, and the remedy.
    is_plain: bool  # More than a forecast without skill would show by chance.


def misdating(forecast: Field, truth: Field, window: np.timedelta64) -> Misdating | None:
    """Whether the forecast's first lead clearly fits the truth a step earlier or later."""
    if not (seen := observed_leads(forecast, truth)):
        return None
    predicted, observed = sample(forecast, truth, seen[0], window)
    fits = np.array([_correlation(predicted, theirs) for theirs in observed])
    best, chance = int(fits.argmax()), max(np.isfinite(predicted + observed[1]).sum(), 1) ** -0.5
    if (gain := fits[best] - fits[1]) < 2 * chance or fits[best] < 4 * chance:
        return None
    if best == 0 and _is_persistence(forecast, truth, seen[-1], window):
        return None
    early, side = (forecast, "later") if best else (truth, "earlier")
    text = (
        f"{forecast.origin} best fits the truth one step {side} (a correlation of "
        f"{fits[best]:.2f} against {fits[1]:.2f}). If {early.origin} dates a period by its start, "
        f"add #shift={window / HOUR:g}h"
    )
    return Misdating(text, bool(gain >= _PLAIN_GAIN))


def _is_persistence(forecast: Field, truth: Field, lead: int, window: np.timedelta64) -> bool:
    """Whether the forecast repeats what had been observed at its start."""
    age = window if forecast.leads is None else forecast.leads[lead]
    predicted, observed = sample(forecast, truth, lead, age)
    return _correlation(predicted, observed[0]) > _COPY


def _correlation(predicted: np.ndarray, observed: np.ndarray) -> float:
    both = np.isfinite(predicted + observed)
    if both.sum() < FEWEST_WET or not (np.ptp(predicted[both]) and np.ptp(observed[both])):
        return 0
    return np.corrcoef(predicted[both], observed[both])[0, 1]


def _valid(forecast: Field, lead: int) -> np.ndarray:
    return forecast.times if forecast.leads is None else forecast.times + forecast.leads[lead]


def observed_leads(forecast: Field, truth: Field) -> list[int]:
    leads = range(1 if forecast.leads is None else forecast.leads.size)
    return [lead for lead in leads if positions(_valid(forecast, lead), truth.times).max() >= 0]


def sample(
    forecast: Field, truth: Field, lead: int, step: np.timedelta64
) -> tuple[np.ndarray, np.ndarray]:
    """Mean forecasts, and the truth a step before, at and a step after each valid time."""
    valid = _valid(forecast, lead)
    starts = np.flatnonzero(positions(valid, truth.times) >= 0)
    points = slice(0, size := truth.space.size)
    room = min(_SAMPLE_VALUES // (size * forecast.members), _SAMPLE_PAIRS // size)
    starts = starts[spread_over(starts.size, max(room, 3))]
    members = slice(1 if forecast.gaussian else None)
    predicted = np.concatenate(
        [
            forecast.read(some, np.array([lead]), points)[:, :, members].mean(axis=2).ravel()
            for some in np.array_split(starts, -(-starts.size // max(room, 1)))
        ]
    )
    times = valid[starts] + np.array([-1, 0, 1])[:, None] * step
    return predicted.astype(float), read_at(truth, times, points).reshape(3, -1).astype(float)
