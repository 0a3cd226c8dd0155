"""Readers: whatever people have on disk or in memory, as fields in our names and axes."""

from typing import TYPE_CHECKING, Any

from tailcast.sources.field import Chunks, Field
from tailcast.sources.inspection import Inspection, inspect
from tailcast.sources.opening import Fields, land_mask, open_fields
from tailcast.sources.selector import as_source
from tailcast.sources.source import Role, Source

if TYPE_CHECKING:
    import xarray

__all__ = [
    "Chunks",
    "Field",
    "Fields",
    "Inspection",
    "Role",
    "Source",
    "as_source",
    "inspect",
    "land_mask",
    "open",
    "open_fields",
]


def open(path: Any) -> "xarray.Dataset":
    """Read any source as a lazy xarray Dataset, in tailcast's names and axes.

    Args:
        path: `"PATH#SELECTOR"`, a list of paths, a `Source`, an xarray object or a DataFrame.

    Returns:
        Variables on (`init`, `lead`) or `time`; then `member`, if there are several; then (`lat`,
        `lon`) or `point`. A variable whose axes differ from the first one's gets its own, such as
        `lead_2`. The attribute `notes` says what was inferred or left out.

    Examples:
        >>> import numpy as np, tailcast, xarray as xr
        >>> times = np.array(["2024-01-01", "2024-01-02"], "datetime64[s]")
        >>> axes = {"valid_time": times, "latitude": [51.0, 50.0], "longitude": [0.0, 1.0]}
        >>> xr.DataArray(np.full((2, 2, 2), 280.0), axes, name="t2m").to_netcdf("tiny.nc")
        >>> tailcast.open("tiny.nc")["2m_temperature"].dims
        ('time', 'lat', 'lon')
    """
    from tailcast.sources.dataset import to_dataset

    return to_dataset(open_fields(path))
