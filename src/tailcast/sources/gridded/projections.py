"""Latitudes and longitudes of grids that give only projected coordinates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tailcast.errors import InputError


def unproject_grid(
    x: np.ndarray, y: np.ndarray, grid_mapping: Mapping[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the latitude and longitude, as (y, x) arrays, of a grid with a CF grid mapping.

    `x` and `y` are in metres, or in degrees for a rotated pole.
    """
    import pyproj

    try:
        crs = pyproj.CRS.from_cf(dict(grid_mapping))
        geographic = crs.source_crs or crs.geodetic_crs
        transformer = pyproj.Transformer.from_crs(crs, geographic, always_xy=True)
        lon, lat = transformer.transform(*np.meshgrid(x, y))
    except (pyproj.exceptions.ProjError, KeyError, ValueError, TypeError) as error:
        raise InputError(
            f"its grid mapping cannot be used ({error}). Add latitude and longitude arrays"
        ) from None
    return lat, lon
