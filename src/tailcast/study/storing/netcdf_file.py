"""Write results.nc. `Dataset.to_netcdf` would import dask, which can outlast a small study."""

from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from tailcast.outputs import translate_netcdf_errors

_NOT_A_TIME = np.iinfo(np.int64).min


def write_arrays(arrays: xr.Dataset, path: Path) -> None:
    with translate_netcdf_errors(path):
        _write(arrays, path)


def _write(arrays: xr.Dataset, path: Path) -> None:
    labels = {str(n): set(c.dims) for n, c in arrays.coords.items() if n not in arrays.dims}
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts(arrays.attrs | _naming(list(labels)))
        for dim, size in arrays.sizes.items():
            file.createDimension(str(dim), size)
        contents = []
        for name, variable in arrays.variables.items():
            values, attrs, options = _encoded(variable.values)
            kind = str if values.dtype == object else values.dtype
            stored = file.createVariable(str(name), kind, tuple(map(str, variable.dims)), **options)
            if name in arrays.data_vars:
                attrs |= _naming([n for n, dims in labels.items() if dims <= set(variable.dims)])
            stored.setncatts(variable.attrs | attrs)
            stored.set_auto_maskandscale(False)
            contents.append((stored, values))
        # Only now, because the library writes all its metadata again after each new variable.
        for stored, values in contents:
            stored[...] = values


def _naming(coordinates: list[str]) -> dict[str, str]:
    return {"coordinates": " ".join(coordinates)} if coordinates else {}


def _encoded(values: np.ndarray) -> tuple[np.ndarray, dict[str, Any], dict[str, Any]]:
    """The values as CF stores them, the attributes that say so, and how to create them."""
    kind = values.dtype.kind
    if kind in "UO":
        return values.astype(object), {}, {}
    options: dict[str, Any] = {"zlib": values.size > 1000, "complevel": 1}
    if kind == "M":
        seconds = values.astype("datetime64[s]").view(np.int64)
        attrs = {"units": "seconds since 1970-01-01", "calendar": "proleptic_gregorian"}
        return seconds, attrs, options | {"fill_value": _NOT_A_TIME}
    if kind == "b":
        return values.view(np.int8), {"dtype": "bool"}, options
    return values, {}, options | ({"fill_value": np.nan} if kind == "f" else {})
