"""The results of a study of 6 variables and 10 regions, with maps on a fine grid.

Scoring that grid would take hours. So one variable is verified on a coarse grid, its maps are
replaced by noisy ones of the full size, and the result is repeated six times. Every variable has
two tails and records, which is the most that a default study holds.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

import tailcast
from benchmarks.inputs.grids import place

VARIABLE = "2m_temperature"
VARIABLES = [VARIABLE, *(f"temperature_{level}" for level in (300, 500, 700, 850, 925))]


def coarse_study(starts: int, leads: int, models: int) -> "tailcast.Results":
    rng = np.random.default_rng(0)
    grid = {"lat": np.linspace(-80, 80, 9), "lon": np.arange(6) * 60.0}
    times = pd.date_range("2012-01-01", "2021-10-01", freq="6h")
    values = rng.normal(285, 5, (times.size, 9, 6)).astype("float32")
    truth = xr.DataArray(values, {"time": times} | grid, name=VARIABLE, attrs={"units": "K"})
    init = xr.DataArray(pd.date_range("2020-01-01", periods=starts), dims="init")
    lead = xr.DataArray(pd.timedelta_range("6h", periods=leads, freq="6h"), dims="lead")
    valid = truth.sel(time=init + lead).drop_vars("time").assign_coords(init=init, lead=lead)
    forecasts = {}
    for model in range(models):
        members = valid.expand_dims(member=4, axis=2)
        noise = rng.standard_normal(members.shape, "float32") + rng.normal(
            size=(starts, leads, 1, 9, 6)
        )
        forecasts[f"model {model + 1}"] = members.copy(
            data=members.values + (2 + model / 5) * noise
        )
    return tailcast.verify(
        forecasts,
        truth.sel(time=slice("2020", None)),
        history=truth.sel(time=slice(None, "2019")),
        regions=[f"band{n + 1}={lat - 1},{lat + 1},0,359" for n, lat in enumerate(grid["lat"])],
        resamples=200,
    )


def enlarged(results: "tailcast.Results", rows: int) -> "tailcast.Results":
    from tailcast.study.results import array_suffix

    rng = np.random.default_rng(1)
    own = results.arrays_of(VARIABLE)
    axes = dict(zip(("lat", "lon"), place(rows).values(), strict=True))
    axes |= {f"field_{axis}": values[::6] for axis, values in axes.items()}
    arrays = {name: own.variables[name] for name in own.variables}
    for name, array in arrays.items():
        if name in axes:
            arrays[name] = xr.Variable(name, axes[name])
        elif axes.keys() & set(array.dims):
            shape = [axes[dim].size if dim in axes else size for dim, size in array.sizes.items()]
            noise = rng.standard_normal(shape, "float32") * np.float32(array.std())
            arrays[name] = xr.Variable(array.dims, noise + np.float32(array.mean()))
    everything = {
        name + suffix: xr.Variable([dim + suffix for dim in array.dims], array.data)
        for suffix in (array_suffix(variable, "") for variable in VARIABLES)
        for name, array in arrays.items()
    }
    curves = results.arrays[[name for name in results.arrays if "__" not in name]]
    curves = curves.isel(variable=[0] * len(VARIABLES)).assign_coords(variable=VARIABLES)

    def repeated(table: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([table.assign(variable=name) for name in VARIABLES], ignore_index=True)

    about = [results.receipt["comparisons"][0] | {"variable": name} for name in VARIABLES]
    return replace(
        results,
        scores=repeated(results.scores),
        differences=repeated(results.differences),
        tables={name: repeated(table) for name, table in results.tables.items()},
        arrays=curves.assign(everything),
        receipt=results.receipt | {"comparisons": about, "simulated": True},
    )
