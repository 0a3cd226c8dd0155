"""Distances, directions and means on a sphere. Positions are in degrees, in any convention."""

import numpy as np
from numpy.typing import ArrayLike

EARTH_KM = 6371.0
KM_PER_NMI = 1.852


def great_circle_km(
    lat: ArrayLike, lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike
) -> np.ndarray:
    """The haversine distance in km, on a sphere of 6,371 km.

    Positions are in degrees, with longitudes in any convention. They broadcast, and NaN gives NaN.

    Examples:
        >>> from tailcast.cyclones import great_circle_km
        >>> round(float(great_circle_km(0, 179.5, 0, -179.5)), 1)
        111.2
    """
    start, end, turn = np.radians(lat), np.radians(to_lat), np.radians(np.subtract(to_lon, lon))
    half = np.sin((end - start) / 2) ** 2 + np.cos(start) * np.cos(end) * np.sin(turn / 2) ** 2
    return 2 * EARTH_KM * np.arcsin(np.sqrt(np.minimum(half, 1)))


def bearing(lat: ArrayLike, lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike) -> np.ndarray:
    """The direction in which the great circle sets out, in radians clockwise from north."""
    start, end, turn = np.radians(lat), np.radians(to_lat), np.radians(np.subtract(to_lon, lon))
    north = np.cos(start) * np.sin(end) - np.sin(start) * np.cos(end) * np.cos(turn)
    return np.arctan2(np.sin(turn) * np.cos(end), north)


def wrapped(lon: np.ndarray) -> np.ndarray:
    """Longitudes from -180 to 180."""
    return np.where(np.abs(lon) > 180, (lon + 180) % 360 - 180, lon)


def position_of(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where (..., 3) vectors point. A sum of unit vectors gives their mean position."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    lat, lon = np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))
    nowhere = ~vectors.any(axis=-1)
    return np.where(nowhere, np.nan, lat), np.where(nowhere, np.nan, lon)
