"""Numbers that stand for missing data in a grid whose attributes do not declare them."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.field import Field
from tailcast.weather.space import Stations
from tailcast.weather.variables import describe

_NINES = np.array([99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999], np.float32)
_NEGATIVE_CODES = np.array([*-_NINES, -8888, -32767, -32768, -999_999], np.float32)
_POSITIVE_CODES = _NINES[3:]
_RAIN = "total_precipitation"
_NON_NEGATIVE_NAME = re.compile(rf"{_RAIN}$|(?!.*(anom|bias|diff|err)).*wind_(speed|gust)")
_SAMPLE_SIZE = 4096  # Values checked in each read of model output.
_MIN_POINTS_PER_MAP = 64


def apply_missing_codes(
    field: Field, codes: tuple[float, ...], override: str | None, variables: Collection[str]
) -> Field:
    """Return `field` with missing-value codes read as NaN.

    Args:
        field: As stored, before any sum or change of units.
        codes: Those that its provider documents.
        override: The value of `missing=`, which replaces them.
        variables: All those of its source, which share `override`.

    Unless `override` is "none", reading raises an `InputError` where it meets any other evident
    code. The values are not scanned on opening, and a code that was masked later could not be
    reported in a note.
    """
    if override is not None:
        if override.lower() == "none":
            return field
        codes = _parse_codes(override, field.origin)
    applicable = codes
    # A -3 that marks missing rain is an ordinary temperature or wind component.
    is_signed = describe(field.variable).aliases and not _NON_NEGATIVE_NAME.match(field.variable)
    if is_signed and any(map(_NON_NEGATIVE_NAME.match, variables)):
        applicable = tuple(code for code in codes if not -99 < code < 0)
    if applicable != codes:
        note = (
            f"missing={override} does not mask ordinary negative values of {field.variable}; "
            "select that variable alone to mask them."
        )
        field = replace(field, notes=(*field.notes, note))
    return _guard_against_codes(_mask_codes(field, applicable) if applicable else field, codes)


def _parse_codes(text: str, origin: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split("/")))
    except ValueError:
        raise InputError(
            f"{origin}: missing={text} is not understood. Give a number, several as -1/-3, or none."
        ) from None


def _mask_codes(field: Field, codes: tuple[float, ...]) -> Field:
    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        values = field.read(times, leads, points)
        # In single precision, since unpacking leaves -99.9 a little off.
        is_code = np.isin(values.astype(np.float32, copy=False), np.array(codes, np.float32))
        return np.where(is_code, np.nan, values) if is_code.any() else values

    listed = " or ".join(f"{code:g}" for code in codes)
    note = f"A value of {listed} in {field.variable or field.origin} is read as missing."
    return replace(field, read=field.derived(read, codes), notes=(*field.notes, note))


def _guard_against_codes(field: Field, declared_codes: tuple[float, ...]) -> Field:
    variable, is_rain = describe(field.variable), field.variable == _RAIN
    if field.units in ("K", "Pa", "hPa", "m") and variable.plausible:
        return field  # Any code is far outside the plausible range, which pairing checks.
    if field.members > 1 and not is_rain:
        return field  # Ensembles come from models; those of rain may come from radar.
    # Observations can hold a lone code. Models mask whole areas, which a sample finds.
    is_observed = field.leads is None and (
        is_rain or not variable.aliases or isinstance(field.space, Stations)
    )

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        values = field.read(times, leads, points)
        step = min(values.size // _SAMPLE_SIZE, values.shape[-1] // _MIN_POINTS_PER_MAP) | 1
        sample = values if is_observed else values[..., ::step]
        is_suspect = values.size and _find_codes(sample, field.variable)
        if is_suspect and (codes := _find_codes(values, field.variable)):
            listed = "/".join(f"{code:g}" for code in (*declared_codes, *codes))
            raise InputError(
                f"{field.origin}: {field.variable} holds {codes[0]:g}, which looks like a code for "
                f"missing data. Add #missing={listed}, or #missing=none if it is a real value."
            )
        return values

    return replace(field, read=replace(field.read, read=read))  # type: ignore[type-var]


def _find_codes(values: np.ndarray, variable: str) -> list[float]:
    """Return the most extreme of `values`, if they are usual codes and far from the rest."""
    smallest = np.float32(np.fmin.reduce(values, axis=None))
    if smallest <= -1 and _NON_NEGATIVE_NAME.match(variable):
        # A model's negative rain is continuous; MRMS, for one, uses -1 and -3.
        negatives = values[values < -0.1].astype(np.float32)
        if ((negatives == negatives.round()) | np.isin(negatives, _NEGATIVE_CODES)).all():
            return np.unique(negatives)[:5].tolist()
    elif smallest <= -99 and smallest in _NEGATIVE_CODES:
        others = values[values > 0.999 * smallest]
        if not (others < 0.7 * smallest).any():
            return [float(smallest)]
    if variable == _RAIN and (largest := np.float32(np.fmax.reduce(values, axis=None))) >= 999:
        others = values[values < 0.999 * largest]
        if largest in _POSITIVE_CODES and not (others > 0.5 * largest).any():
            return [float(largest)]
    return []
