"""Fields as a lazy xarray Dataset in our names and axes."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from tailcast.sources.assembly.matching import same_space
from tailcast.sources.assembly.parts import GAUSSIAN_MEMBERS
from tailcast.sources.chunking import take
from tailcast.sources.field import RANKED_ATTRIBUTE, Field
from tailcast.sources.gridded.coordinates import place_labels
from tailcast.sources.gridded.names import UNNAMED
from tailcast.sources.time_support import get_support_attributes
from tailcast.weather.space import Grid, Space


def to_dataset(fields: dict[str, Field]) -> xr.Dataset:
    """Variables whose axes differ from the first one's get axes of their own: lead_2, lat_2."""
    axes = _Axes()
    variables = {name or UNNAMED: axes.variable(field) for name, field in fields.items()}
    notes = dict.fromkeys(note for field in fields.values() for note in field.notes)
    attrs = {"notes": " ".join(notes)} if notes else {}
    if any(field.simulated for field in fields.values()):
        attrs["simulated"] = "true"
    return xr.Dataset(variables, axes.coordinates, attrs)


class _Axes:
    def __init__(self) -> None:
        self.coordinates: dict[str, Any] = {}
        self.spaces: list[Space] = []

    def variable(self, field: Field) -> xr.Variable:
        stated = {"units": field.units} if field.units else {}
        stated |= get_support_attributes(field.statistic, field.day_boundary)
        if field.leads is None:
            dims = [self._axis("time", field.times, standard_name="time")]
        else:
            init = self._axis("init", field.times, standard_name="forecast_reference_time")
            dims = [init, self._axis("lead", field.leads, standard_name="forecast_period")]
        if field.windows is not None:
            stated["window"] = f"{field.variable}_window"
            windows = field.windows if dims[1:] else field.windows[0]
            self.coordinates[stated["window"]] = dims[1:], windows
        if field.ranked:
            dims.append(self._axis("member", np.arange(field.members), **RANKED_ATTRIBUTE))
        elif field.quantiles:
            dims.append(self._axis("quantile", np.array(field.quantiles)))
        elif field.members > 1:
            labels = np.array(GAUSSIAN_MEMBERS) if field.gaussian else np.arange(field.members)
            dims.append(self._axis("member", labels, standard_name="realization"))
        data = indexing.LazilyIndexedArray(_Lazy(field))
        chunks = {dims[0]: field.chunks.times} | (
            {} if field.leads is None else {dims[1]: field.chunks.leads}
        )
        dims += self._space(field.space)
        whole = dict(zip(dims, data.shape, strict=True))
        return xr.Variable(dims, data, stated, {"preferred_chunks": whole | chunks})

    def _axis(self, stem: str, values: np.ndarray, **attrs: str) -> str:
        name, count = stem, 1
        while name in self.coordinates and not np.array_equal(self.coordinates[name][1], values):
            name = f"{stem}_{(count := count + 1)}"
        self.coordinates[name] = name, values, attrs
        return name

    def _space(self, space: Space) -> list[str]:
        if not any(same_space(space, known) for known in self.spaces):
            self.spaces.append(space)
        number = next(i for i, known in enumerate(self.spaces) if same_space(space, known))
        suffix = f"_{number + 1}" if number else ""
        on_grid = isinstance(space, Grid)
        for name, label in place_labels(space).items():
            self.coordinates[name + suffix] = (name if on_grid else "point") + suffix, *label
        return [dim + suffix for dim in (("lat", "lon") if on_grid else ("point",))]


class _Lazy(xr.backends.BackendArray):
    def __init__(self, field: Field) -> None:
        self.field, self.dtype, space = field, field.dtype, field.space
        self.kept = [True, field.leads is not None, field.members > 1 or bool(field.quantiles)]
        leads = 1 if field.leads is None else field.leads.size
        cases = np.array([field.times.size, leads, field.members])[self.kept]
        points = (
            (space.latitudes.size, space.longitudes.size)
            if isinstance(space, Grid)
            else (space.size,)
        )
        self.shape = (*cases.tolist(), *points)

    def __deepcopy__(self, memo: dict) -> "_Lazy":
        return self  # It never changes.

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        wanted = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        shape = [index.size for index in wanted if np.ndim(index)]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        given = iter(np.atleast_1d(index) for index in wanted)
        times, leads, members = (next(given) if kept else np.zeros(1, int) for kept in self.kept)
        space, points = self.field.space, np.arange(self.field.space.size)
        points = space.unflatten(points) if isinstance(space, Grid) else points
        points = points[np.ix_(*given)].ravel()
        span = slice(int(points.min()), int(points.max()) + 1)
        steps, lead_at = np.unique(leads, return_inverse=True)
        out = np.empty((times.size, leads.size, members.size, points.size), self.dtype)
        # A few starts at a time, so that one point's series never holds every map.
        batch = max(2**24 // (steps.size * self.field.members * (span.stop - span.start)), 1)
        for start in range(0, times.size, batch):
            starts, time_at = np.unique(times[start : start + batch], return_inverse=True)
            values = take(
                self.field.read(starts, steps, span),
                [time_at, lead_at, members, points - span.start],
            )
            out[start : start + batch] = values
        return out.reshape(shape)
