"""What a page needs to draw any storm and issue: tracks, cones and unshifted timelines."""

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.cyclones.measures.cones import Cones
from tailcast.cyclones.measures.strikes import strike_probability
from tailcast.cyclones.presenting import strongest_first
from tailcast.cyclones.sample import Sample

MOST_MEMBER_POINTS = 300_000  # Models x cases x leads x members.
_FAINTEST_STRIKE = 0.05
_SHOWN = {"lat": "degrees_north", "lon": "degrees_east", "pressure": "hPa", "wind": "kt"}
_BEST = [
    "storm",
    "name",
    "time",
    "lat",
    "lon",
    "status",
    "USA_PRES",
    "TOKYO_PRES",
    "USA_WIND",
    "TOKYO_WIND",
]


def best_track_table(tracks: pd.DataFrame) -> pd.DataFrame:
    return tracks[_BEST].reset_index(drop=True)


def exhibits(sample: Sample, cones: Cones, tracks: pd.DataFrame) -> xr.Dataset:
    cases, shape = sample.cases, sample.excluded.shape
    dataset = xr.Dataset(
        coords={
            "model": list(sample.models),
            "lead_hours": (
                "lead_hours",
                sample.leads,
                {"standard_name": "forecast_period", "units": "h"},
            ),
            "storm": ("case", cases.storm.to_numpy(str)),
            "storm_name": ("case", cases.name.to_numpy(str)),
            "init_time": (
                "case",
                cases.init.to_numpy(),
                {"standard_name": "forecast_reference_time"},
            ),
        }
    )
    dims, absent = ("model", "case", "lead_hours"), np.full(shape, np.nan)
    for name, units in _SHOWN.items():
        means = [model.means.get(name, absent) for model in sample.models.values()]
        dataset[f"forecast_{name}"] = dims, np.array(means, np.float32), {"units": units}
    for kind, own in cones.items():
        if own:
            radii = np.full((len(sample.models), *shape), np.nan, np.float32)
            radii[..., 1:] = [own.get(model, absent[:, 1:]) for model in sample.models]
            dataset[f"cone_{kind.replace(' ', '_')}"] = dims, radii, {"units": "km"}
    return dataset.merge(_members(sample, tracks))


def _members(sample: Sample, tracks: pd.DataFrame) -> xr.Dataset:
    """Every case if they fit; otherwise those of the strongest storms."""
    ensembles = {name: model for name, model in sample.models.items() if model.size > 1}
    if not ensembles:
        return xr.Dataset()
    size = max(model.size for model in ensembles.values())
    room = max(1, MOST_MEMBER_POINTS // (len(ensembles) * sample.leads.size * size))
    chosen = np.sort(strongest_first(sample.cases, tracks).index[:room])
    dataset = xr.Dataset(coords={"ensemble": list(ensembles), "member_case": chosen})
    for name, units in _SHOWN.items():
        values = np.full((len(ensembles), chosen.size, sample.leads.size, size), np.nan, np.float32)
        for part, model in zip(values, ensembles.values(), strict=True):
            if name in model.values:
                part[..., : model.size] = model.values[name][chosen]
        dims = "ensemble", "member_case", "lead_hours", "member"
        dataset[f"member_{name}"] = dims, values, {"units": units}
    return dataset.merge(_strike_maps(dataset))


def _strike_maps(members: xr.Dataset) -> xr.Dataset:
    lat, lon = (members[name].to_numpy().astype(float) for name in ("member_lat", "member_lon"))
    cases = members.member_case.to_numpy()
    maps = [np.empty((5, 0))]
    for ensemble, case in np.argwhere(~np.isnan(lat).all(axis=(2, 3))):
        points = strike_probability(lat[ensemble, case], lon[ensemble, case])
        points = points[:, points[2] >= _FAINTEST_STRIKE]
        maps.append(np.vstack([np.tile([[ensemble], [cases[case]]], points.shape[1]), points]))
    kinds = {"ensemble": "i4", "case": "i4", "lat": "f4", "lon": "f4", "probability": "f4"}
    return xr.Dataset(
        {
            f"strike_{name}": (
                "strike_point",
                values.astype(kind),
                {"units": _SHOWN.get(name, "1")},
            )
            for (name, kind), values in zip(kinds.items(), np.hstack(maps), strict=True)
        }
    )
