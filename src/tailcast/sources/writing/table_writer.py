"""A station forecast as CSV or Parquet: a row per start, lead and station, a column per member."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tailcast.errors import InputError
from tailcast.outputs import FORMULA, NEEDS_ESCAPE
from tailcast.sources.field import RANKED_COLUMN, Field
from tailcast.sources.time_support import format_support_label
from tailcast.weather.space import Stations
from tailcast.weather.times import HOUR
from tailcast.weather.variables import describe

if TYPE_CHECKING:
    from tailcast.sources.writing.writer import Layout, Like

_BATCH_VALUES = 4_000_000


@contextmanager
def table_arrays(path: Path, layout: "Layout", like: Mapping[str, "Like"]) -> Iterator[Any]:
    """Arrays on disk, which become the table once they are filled. Empty rows are left out."""
    from pyarrow import csv, parquet

    for name, field in like.items():
        if field.windows is not None and np.unique(field.windows).size > 1:
            raise InputError(
                f"{path.name} cannot hold {name}, whose windows vary by lead. Write .zarr or .nc."
            )
    arrays = {
        name: _create_nan_array(path.with_name(f"{i}.values"), field.dtype, layout.shape)
        for i, (name, field) in enumerate(like.items())
    }
    yield arrays
    tables = _tables(arrays, layout, like, spreadsheet=(is_csv := path.suffix.lower() == ".csv"))
    first = next(tables)
    with (csv.CSVWriter if is_csv else parquet.ParquetWriter)(path, first.schema) as file:
        file.write_table(first)
        for table in tables:
            file.write_table(table)


def _create_nan_array(path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> np.memmap:
    """Write the file before mapping it: on a full disk, filling a mapping raises SIGBUS."""
    with path.open("wb") as file:
        for remaining_count in range(math.prod(shape), 0, -_BATCH_VALUES):
            file.write(np.full(min(remaining_count, _BATCH_VALUES), np.nan, dtype).data)
    return np.memmap(path, dtype, "r+", shape=shape)


def _tables(
    arrays: Mapping[str, np.ndarray],
    layout: "Layout",
    like: Mapping[str, "Like"],
    *,
    spreadsheet: bool,
) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow import compute

    count, stations = layout.members or 1, cast(Stations, layout.space)
    stem = RANKED_COLUMN if layout.ranked else "member"
    names = [f"{stem}{i + 1:02}" for i in range(count)] if layout.members else ["forecast"]
    # Parquet runs no formulas, but the table reader unescapes text in either format.
    escaped = NEEDS_ESCAPE if spreadsheet else f"^'+{FORMULA}"
    dtype = np.result_type(*(field.dtype for field in like.values()))
    step = max(1, _BATCH_VALUES // (layout.leads.size * count * stations.size))
    for name, array in arrays.items():
        cube = array.reshape(layout.starts.size, layout.leads.size, count, stations.size)
        for first in range(0, len(cube), step):
            values = cube[first : first + step].astype(dtype).transpose(2, 0, 1, 3)
            start, lead, station = rows = np.nonzero(~np.isnan(values).all(axis=0))
            columns = _places(stations, station) | _times(layout, first + start, lead)
            columns |= {key: np.full(start.size, text) for key, text in _labels(name, like).items()}
            for key, column in columns.items():
                if column.dtype.kind == "U":
                    columns[key] = compute.replace_substring_regex(column, escaped, r"'\0")
            members = (pa.array(member[rows], from_pandas=True) for member in values)
            yield pa.table(columns | dict(zip(names, members, strict=True)))


def _places(stations: Stations, index: np.ndarray) -> dict[str, np.ndarray]:
    texts = {"station_id": stations.ids, "station_name": stations.names}
    numbers = {"lat": stations.lat, "lon": stations.lon, "elevation": stations.elevation}
    columns = {k: v.astype(str) for k, v in texts.items() if v is not None and (v != "").any()}
    columns |= {k: v for k, v in numbers.items() if v is not None and not np.isnan(v).all()}
    return {key: values[index] for key, values in columns.items()}


def _times(layout: "Layout", start: np.ndarray, lead: np.ndarray) -> dict[str, np.ndarray]:
    starts, leads = layout.starts[start], layout.leads[lead]
    issue = {"init_time": starts, "lead_hours": leads / HOUR} if layout.lead_known else {}
    return issue | {"valid_time": starts + leads}


def _labels(name: str, like: Mapping[str, "Like"]) -> dict[str, str]:
    field, labels = like[name], {}
    if name:
        labels["variable"] = name + _format_window_suffix(name, field)
    supports = {key: _format_support(key, other) for key, other in like.items()}
    if any(supports.values()):
        labels["time_support"] = supports[name]
    if any(other.units for other in like.values()):
        labels["units"] = field.units or ""
    return labels | ({"type": "simulated"} if any(f.simulated for f in like.values()) else {})


def _format_window_suffix(name: str, field: "Like") -> str:
    """Return a suffix such as "_6h" for an amount whose window is whole hours, else ""."""
    if field.windows is None or not describe(name).has_window or field.windows[0] % HOUR:
        return ""
    return f"_{field.windows[0] // HOUR}h"


def _format_support(name: str, field: "Like") -> str:
    """Return the `time_support` cell; "" for an instant, or an amount whose name states it."""
    if not isinstance(field, Field) or _format_window_suffix(name, field):
        return ""
    return format_support_label(field)
