"""CF's `valid_range`, `valid_min` and `valid_max`: values outside them are missing."""

from dataclasses import dataclass, field

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.arrays import Array

# Flags take few distinct values. More than this, in a large part of the data, are measurements.
_MAX_DISTINCT_FLAGS = 50
_MAX_FLAG_FRACTION = 0.1


@dataclass(frozen=True)
class ValidRange:
    """The smallest and the largest valid value of one array."""

    low: float
    high: float
    is_packed: bool  # The limits apply to the stored numbers, before scale and offset.
    subject: str = field(repr=False)  # The file and the variable, for messages.

    def mask(self, stored: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return `values`, which are `stored` unpacked, with NaN outside the range.

        Raises:
            InputError: If the range excludes ordinary data, as after a change of units.
        """
        compared = stored if self.is_packed else values
        is_invalid = (compared < self.low) | (compared > self.high)
        if not is_invalid.any():
            return values
        invalid = values[is_invalid & ~np.isnan(values)]
        is_common = invalid.size > _MAX_FLAG_FRACTION * values.size
        if is_common and np.unique(invalid[:10_000]).size > _MAX_DISTINCT_FLAGS:
            raise InputError(
                f"{self.subject} has many different values outside its valid range, {self.low:g} "
                f"to {self.high:g}, which may be in other units. Correct the attribute, or add "
                "#missing=none to ignore it."
            )
        return np.where(is_invalid, np.nan, values)


def parse_valid_range(array: Array, origin: str) -> ValidRange | None:
    """Return the valid range that the attributes of `array` declare, if any."""
    attrs, subject = array.attrs, f"{origin}: '{array.name}'"
    if not attrs.keys() & {"valid_range", "valid_min", "valid_max"}:
        return None
    try:
        both = np.ravel(attrs.get("valid_range", [-np.inf, np.inf]))
        limits = [
            np.ravel(attrs.get(key, default))[0]
            for key, default in (("valid_min", both[0]), ("valid_max", both[-1]))
        ]
        low, high = map(float, limits)
    except (ValueError, TypeError, IndexError):  # Text, such as "none".
        return None
    is_integer = all(np.asarray(x).dtype.kind in "iu" for x in limits if np.isfinite(float(x)))
    if array.is_unsigned and high < 0:
        high += 2 ** (8 * array.dtype.itemsize)
    if not low < high:
        return None
    # Float limits on packed integers are in unpacked units, as in NCEP's reanalyses.
    if array.is_packed:
        return ValidRange(low, high, is_integer or array.dtype.kind == "f", subject)
    if attrs.keys() & {"stored_scale_factor", "stored_add_offset"}:  # Unpacked by xarray.
        if is_integer or array.text("stored_dtype").startswith("float"):
            margin = 0.5 * is_integer
            packed = np.array([low - margin, high + margin])
            ends = packed * attrs.get("stored_scale_factor", 1) + attrs.get("stored_add_offset", 0)
            low, high = sorted(ends.tolist())
    elif (
        array.dtype.kind == "f" and is_integer and -32_768 <= low < -32_000 < 32_000 < high < 2**15
    ):
        return None  # The range of int16, left from before the values were unpacked.
    return ValidRange(low, high, False, subject)
