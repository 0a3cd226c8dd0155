"""The same studies as in `loops`, written with xarray, dask and the scores package, or pandas."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers.floors import data_frame
from benchmarks.peers.loops import VARIABLE, area_weights, case_scores, finished

_CHUNK_BYTES = 5e6  # dask is slow with chunks much smaller than this.


def _opened(path: Path) -> Any:
    import xarray as xr

    options: dict[str, Any] = {"decode_timedelta": True, "chunks": {}}
    if path.suffix == ".grib":  # A first reading is timed, so no index is left for the next.
        options |= {"chunks": {"step": 1}, "backend_kwargs": {"indexpath": ""}}
    if "*" in path.name:
        joined = {"concat_dim": "time", "coords": "minimal", "compat": "override"}
        paths = sorted(path.parent.glob(path.name))
        data = xr.open_mfdataset(paths, combine="nested", join="override", **joined, **options)
    elif path.suffix == ".nc":
        data = xr.open_dataset(path, **options | {"chunks": {"time": 1}})
    else:
        data = xr.open_dataset(path, **options)
    array = data["si10" if path.suffix == ".grib" else VARIABLE]
    return array if "station" in array.dims else array.reset_coords(drop=True)


def with_scores(forecast_path: str, truth_path: str, *, gaps: bool = False) -> list[np.ndarray]:
    import dask
    import scores

    forecast, truth = _opened(Path(forecast_path)), _opened(Path(truth_path)).load()
    if (count := round(_CHUNK_BYTES / forecast.data.blocks[0, 0].nbytes)) > 1:
        forecast = forecast.chunk(time=count * forecast.chunksizes["time"][0])
    weights = None
    if "station" in truth.dims:
        where = {"latitude": truth.latitude, "longitude": truth.longitude}
        forecast = forecast.interp(where, assume_sorted=True)
    else:
        weights = truth.latitude.copy(data=area_weights(truth.latitude.values))
    if "latitude" in truth.dims and truth.latitude.size < forecast.latitude.size:
        import xarray_regrid  # noqa: F401 (adds .regrid)

        target = truth.isel(time=0, drop=True).to_dataset()
        forecast = forecast.regrid.conservative(target, latitude_coord="latitude", skipna=False)
    truth = truth.sel(time=forecast.time + forecast.step).assign_coords(time=forecast.time)
    truth = truth.chunk({dim: forecast.chunksizes[dim] for dim in ("time", "step")})
    kept, plain = {"preserve_dims": ["step"], "weights": weights}, scores.continuous
    if "number" in forecast.dims:
        variance = forecast.var("number", ddof=1, skipna=gaps)
        variance = variance.where(truth.notnull()) if gaps else variance
        others = [dim for dim in variance.dims if dim != "step"]
        results = (
            scores.probability.crps_for_ensemble(forecast, truth, "number", method="fair", **kept),
            plain.rmse(forecast.mean("number", skipna=gaps), truth, **kept),
            (variance if weights is None else variance.weighted(weights)).mean(others) ** 0.5,
        )
    else:
        results = (f(forecast, truth, **kept) for f in (plain.mae, plain.rmse, plain.additive_bias))
    return [result.values for result in dask.compute(*results)]


def with_pandas(path: str, *, gaps: bool = False) -> np.ndarray:
    """Each row is scored as it stands: no key is checked, and no time is matched."""
    table = data_frame(path)
    names = list(table.filter(regex=r"^(m\d+|forecast)$"))
    if gaps:
        table = table[table.obs.notna() & table[names].notna().any(axis=1)]
    terms = case_scores(table[names].to_numpy(), table.obs.to_numpy(), gaps=gaps)
    lead = table.lead_h.to_numpy() // 24 - 1
    sums = np.stack([np.bincount(lead, term) for term in terms])
    return finished(sums / np.bincount(lead), len(names))
