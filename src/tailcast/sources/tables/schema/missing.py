"""Detect numbers that stand for a missing value, such as -9999."""

import numpy as np

from tailcast.sources.tables.table import Request
from tailcast.weather.variables import describe
from tailcast.wording import counted

_NINES = (99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999)
_SIGNED_CODES = (*_NINES, 6999, 7999, 32767)  # Campbell Scientific loggers write 6999 and 7999.
_NEGATIVE_CODES = (777, 888, 998, 5555, 6666, 7777, 8888, 9990, 9998, 32768)
_CODES = np.array([*_SIGNED_CODES, *(-code for code in _SIGNED_CODES + _NEGATIVE_CODES)])
_FILL_VALUE = 9.9e19  # NetCDF's and GRIB's fill values are all beyond this.
_MIN_GAP = 10  # Between a negative code and the nearest real value.


def mask_missing_codes(values: np.ndarray, variable: str, request: Request) -> list[str]:
    """Set missing-value codes to NaN and trace codes to 0, in place, and return notes on both.

    Raises:
        InputError: If a value may be either a code or real, and no override says which.
    """
    notes = []
    for key, replacement, meaning in (("trace", 0, "a trace of 0"), ("missing", np.nan, "missing")):
        codes = request.get_codes(key)[0]
        if key == "missing" and not codes and request.overrides.get(key, "").lower() != "none":
            codes = _detect_codes(values, variable, request)
        for code in codes:
            # In single precision, as -999.9 is when it comes from a float32 column.
            if count := int((is_code := (values == code) | (values == np.float32(code))).sum()):
                values[is_code] = replacement
                notes.append(f"Read {code:g} as {meaning}, in {counted(count, 'cell')}.")
    return notes


def _is_usual_code(values: np.ndarray) -> np.ndarray:
    clipped = np.clip(values, -_FILL_VALUE, _FILL_VALUE)
    return np.isin(clipped.astype("f4"), _CODES.astype("f4")) | (np.abs(clipped) == _FILL_VALUE)


def _detect_codes(values: np.ndarray, variable: str, request: Request) -> list[float]:
    """Return the usual codes that lie far from every other value: 999.9 hPa is a real pressure."""
    extremes = np.array([np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)])
    is_negative_rain = extremes[0] < 0 and variable == "total_precipitation"
    if not (_is_usual_code(extremes).any() or is_negative_rain):
        return []
    is_code = _is_usual_code(values)
    if is_negative_rain:  # Regression and packing leave many distinct negatives; codes are few.
        negatives = np.unique(values[(values < 0) & ~is_code])
        if negatives.size <= 3 and (negatives % 1 == 0).all():
            is_code |= values < 0
    others = values[~is_code & ~np.isnan(values)]
    low, high = (others.min(), others.max()) if others.size else (0, 0)
    is_known, codes = bool(describe(variable).plausible and others.size), []
    for code in np.unique(values[is_code]).tolist():
        gap, is_certain = max(low - code, code - high), code <= -999 or abs(code) >= _FILL_VALUE
        is_impossible = code < 0 <= low and (is_certain or is_negative_rain)
        is_far = is_impossible or gap > max(high - low, abs(code) / 2)
        is_outside = code < 0 and gap > _MIN_GAP
        is_isolated = is_outside and gap > (high - low) / 5
        if not (is_far or is_isolated or (is_outside and (values == code).sum() > 2)):
            continue
        # -1 is a trace of rain for some providers, and 99 can be a real value.
        is_evident = is_known and (is_far or is_isolated) and not -2 < code < 100
        if not ((is_certain and is_far) or is_evident):
            key = "trace" if code == -1 else "missing"
            as_code, as_real = (
                request.format_override(**{key: f"{code:g}"}),
                request.format_override(missing="none"),
            )
            raise request.build_error(
                f"{code:g} lies far from its other values, and may stand for a missing one. "
                f"Write {as_code} or {as_real}" + (", or missing=-1" if code == -1 else "")
            )
        codes.append(code)
    return codes
