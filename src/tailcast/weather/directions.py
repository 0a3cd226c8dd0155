"""Directions: recognising them, and arithmetic on the circle in degrees."""

import re
from functools import cache

import numpy as np

from tailcast.weather.variables import describe

DEGREES = "degree"
# The ambiguous short names also denote degree days or direct radiation, so they need angular units.
_NAME = re.compile(
    r"direction(?!al)|(^|_)(w(i?nd)?_?dir|drct|mwd|wd(\d+m?)?|\d+wdir|wdir\d+m?)(_|$)"
)
_NOT_AN_ANGLE = re.compile(r"temp|(^|_)(t|tmax|tmin|tavg|t2m?|lat\w*|zenith|elevation|spread)(_|$)")
_DEGREE_UNITS = re.compile(r"(arc_?)?(deg|degrees?|°)([ _]?(true|t|\(true\)|from north))?")
_NAMED_DIRECTION_UNITS = re.compile(r"|(?!.*(/|-1)).*(deg|°|grad).*")  # But no rate of turning.
_RADIAN_UNITS = re.compile(r"rad(ians?)?")
_HALF_TURN_TOLERANCE = 1e-6  # So that rounding cannot decide the sign of an exact reversal.
_MIN_RESULTANT = 1e-6


@cache
def get_degrees_per_unit(variable: str, units: str | None) -> float | None:
    """Return the factor that converts a direction to degrees, or None for any other variable."""
    name, unit = re.sub(r"\W+", "_", variable.lower()), (units or "").lower().strip()
    is_named = bool(_NAME.search(name))
    if not is_named and (describe(variable).aliases or _NOT_AN_ANGLE.search(name)):
        return None
    if _DEGREE_UNITS.fullmatch(unit) or (is_named and _NAMED_DIRECTION_UNITS.fullmatch(unit)):
        return 1.0
    return float(np.degrees(1)) if _RADIAN_UNITS.fullmatch(unit) else None


def is_direction(variable: str, units: str | None) -> bool:
    """Return whether the name or the units show that `variable` is an angle on the circle."""
    return get_degrees_per_unit(variable, units) is not None


def wrap_difference(degrees: np.ndarray) -> np.ndarray:
    """Return the equivalent angle in [-180, 180)."""
    return degrees - 360 * np.floor((degrees + (180 + _HALF_TURN_TOLERANCE)) / 360)


def compute_circular_mean(degrees: np.ndarray) -> np.ndarray:
    """Return the direction of the mean unit vector along axis 0, ignoring NaN.

    Where the vectors cancel, the smallest of the directions in [0, 360) is returned.
    """
    radians = np.radians(degrees)
    sine, cosine = np.nansum(np.sin(radians), axis=0), np.nansum(np.cos(radians), axis=0)
    is_defined = np.hypot(sine, cosine) > _MIN_RESULTANT
    return np.where(is_defined, np.degrees(np.arctan2(sine, cosine)), np.fmin.reduce(degrees % 360))
