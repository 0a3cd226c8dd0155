"""Refuse values that cannot be what they claim: wrong units, or a code for "missing"."""

from functools import cache

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing.fields import from_one_source
from tailcast.sources.field import Field
from tailcast.weather.directions import get_degrees_per_unit, is_direction
from tailcast.weather.units import GRAVITY, Conversion, conversion
from tailcast.weather.variables import describe

_QUANTILES = np.linspace(0.1, 0.9, 9)
_TEMPERATURES = (("K", "degC"), ("degF", "degC"), ("K", "degF"))
_SPEEDS = (("km/h", "m/s"), ("knot", "m/s"), ("mile/h", "m/s"))
_ANY_QUANTITY = (("K", "degC"), ("K", "degF"), ("Pa", "hPa"))


@cache
def _limits(variable: str, units: str | None) -> tuple[float, float]:
    if degrees := get_degrees_per_unit(variable, units):
        return -360 / degrees, 720 / degrees  # Excludes codes such as 990 and 999.
    known = describe(variable)
    if known.plausible is None or known.units is None:
        return -1e30, 1e30  # Beyond these lie NetCDF's fill values and infinity.
    try:
        options = (units,) if units else known.usual_units
        ends = [conversion(known.units, option)(np.array(known.plausible)) for option in options]
    except InputError:
        return -1e30, 1e30
    # Without units, only what is absurd in all the usual ones can be refused.
    return float(np.min(ends)), float(np.max(ends))


def require_plausible(field: Field, smallest: float, largest: float) -> None:
    low, high = _limits(field.variable, field.units)
    if smallest < low or largest > high:
        value = f"{smallest if smallest < low else largest:g} {field.units or ''}".strip()
        raise InputError(
            f"{field.origin} holds {value}, which is implausible for {field.variable}. If the "
            "units are wrong, add the right ones to its path, as in #units=degC. If it means "
            "'missing', make it blank or NaN. If this is another quantity, such as an anomaly, "
            "name it with #variable=NAME."
        )


def require_comparable(
    forecast: Field, truth: Field, predicted: np.ndarray, observed: np.ndarray, *, stated: bool
) -> None:
    """Refuse a forecast that a change of units would bring far closer to the truth.

    `predicted` and `observed` are a sample of pairs. `stated` means both sources gave their units.
    """
    if not predicted.size or is_direction(truth.variable, truth.units):
        return
    thousandfold = _thousandfold(predicted, observed) or _thousandfold(observed, predicted)
    suspicion = "One is about a thousand times the other" if thousandfold else ""
    if not stated and not suspicion:
        suspicion = (
            _other_scale(predicted, observed, side_by_side=from_one_source([forecast, truth]))
            if describe(truth.variable).accumulated
            else _better_units(truth.variable, predicted, observed)
        )
    if suspicion:
        raise InputError(
            f"The units are implausible: {forecast.origin} averages {predicted.mean():.4g} where "
            f"{truth.origin} averages {observed.mean():.4g}. {suspicion}. "
            + _remedy(forecast, truth)
        )


def _remedy(forecast: Field, truth: Field) -> str:
    known = describe(truth.variable)
    other = [units for units in known.usual_units if units != truth.units]
    example = other[0] if other else "W/m2" if known.units == "J/m2" else known.units or "K"
    in_memory = forecast.held_in is not None or truth.held_in is not None
    where = ", or in a 'units' attribute or a column's name" * in_memory
    return f"State the units of each after its path, as in #units={example}{where}."


def _other_scale(predicted: np.ndarray, observed: np.ndarray, *, side_by_side: bool) -> str:
    """Tenths, inches or metres against mm, or W/m2 against J/m2.

    A few wet pairs cannot tell a poor forecast from another unit. So the user is asked as soon as
    the ratio is nearer to an inch's 25.4 than to 1, unless the columns of one table are compared.
    With 30 wet pairs, a ratio nearer to 10 than to 1 is enough.
    """
    small, large = sorted((predicted.clip(0), observed.clip(0)), key=np.mean)
    wet = min(np.count_nonzero(small), np.count_nonzero(large))
    factor, min_wet_count = (10, 3) if side_by_side else (25.4**0.5, 1)
    if wet >= 30:
        factor = 5 if side_by_side else 10**0.5
    if (
        wet < min_wet_count
        or large.mean() < factor * small.mean()
        or large.max() < factor * small.max()
    ):
        return ""
    return f"One is about {large.mean() / small.mean():,.0f} times the other"


def _thousandfold(large: np.ndarray, small: np.ndarray) -> bool:
    """Rain in mm against m. A few pairs, or a forecast that is mostly dry, can differ as much."""
    large, small = np.abs(large), np.abs(small)
    on_average = 300 * small.mean() < large.mean() < 3000 * small.mean()
    return large.size >= 30 and on_average and large.max() > 100 * small.max()


def _better_units(variable: str, predicted: np.ndarray, observed: np.ndarray) -> str:
    known = describe(variable).units
    suspects = {"K": _TEMPERATURES, "m/s": _SPEEDS, None: _ANY_QUANTITY + _TEMPERATURES[1:2]}
    options = [
        (f"The forecast looks like {a} and the truth like {b}", conversion(a, b))
        for pair in suspects.get(known, _ANY_QUANTITY)
        for a, b in (pair, pair[::-1])
    ]
    if known in ("m", "m2/s2", None):
        gravity = "One looks like geopotential and the other like height"
        options += [(gravity, Conversion(GRAVITY)), (gravity, Conversion(1 / GRAVITY))]
    # Distributions are compared, not pairs, so that a forecast without skill is judged alike.
    ours, theirs = np.quantile(predicted, _QUANTILES), np.quantile(observed, _QUANTILES)
    gaps = [np.abs(convert(ours) - theirs).mean() for _, convert in options]
    raw, scatter, size = np.abs(ours - theirs).mean(), np.ptp(theirs), np.abs(theirs).mean()
    best = int(np.argmin(gaps))
    suspicion, convert = options[best]
    # Any forecast comes close to a truth near zero when it is divided by enough.
    close = (
        max(scatter, 0.03 * raw, 0.05 * size)
        if convert.offset
        else np.clip(scatter, 0.05 * size, 0.3 * size)
    )
    return suspicion if gaps[best] < min(0.2 * raw, close) and raw > 0.5 * scatter else ""
