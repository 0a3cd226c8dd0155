"""Cones of uncertainty: a circle at each lead that should hold the storm two times in three."""

from typing import Any

import numpy as np
import pandas as pd

from tailcast.cyclones.geometry import great_circle_km, position_of
from tailcast.cyclones.ledger import Sums, add_up
from tailcast.cyclones.reading import columns
from tailcast.cyclones.sample import Sample
from tailcast.errors import InputError
from tailcast.sources.tables import open_table
from tailcast.weather.space import unit_vectors

SHARE = 2 / 3
FEWEST_ERRORS = 20
FEWEST_MEMBERS = 3
Cones = dict[str, dict[str, np.ndarray]]  # By kind, then model: (case, scored lead) radii in km.

_BASINS = {"NA": "AL"}  # IBTrACS's name, and ATCF's.


def ensemble_cone(tracks: pd.DataFrame) -> pd.DataFrame:
    """An ensemble's cone of uncertainty, which should hold the storm two times in three.

    Args:
        tracks: The table that `tailcast.track` gives for an ensemble. No best track is needed.

    Returns:
        For each storm, start and lead: the `members` that still have the storm, their mean `lat`
        and `lon`, and `radius_km` around it, which is NaN under three members.

    Examples:
        >>> import pandas as pd
        >>> from tailcast.cyclones import ensemble_cone
        >>> issue = {"storm_id": "A", "init_time": "2024-09-01", "lead_hours": 24, "lon": 140}
        >>> tracks = pd.DataFrame(issue | {"member": [0, 1, 2], "lat": [14, 15, 16]})
        >>> ensemble_cone(tracks).radius_km.round().tolist()
        [111.0]
    """
    keys = ["storm_id", "init_time", "lead_hours"]
    if not {*keys, "member", "lat", "lon"} <= set(getattr(tracks, "columns", ())):
        raise InputError("A cone needs the DataFrame that `track` gives for an ensemble.")
    places = tracks.dropna(subset="lat").pivot(index=keys, columns="member", values=["lat", "lon"])
    lat, lon = (places[name].to_numpy(float) for name in ("lat", "lon"))
    mean_lat, mean_lon = position_of(np.nansum(unit_vectors(lat, lon), axis=1))
    scatter = great_circle_km(mean_lat[:, None], mean_lon[:, None], lat, lon)
    return places.index.to_frame(index=False).assign(
        members=(~np.isnan(lat)).sum(axis=1),
        lat=mean_lat,
        lon=mean_lon,
        radius_km=holding_radius(scatter, FEWEST_MEMBERS),
    )


def read_cone_radii(thing: Any) -> pd.DataFrame:
    """lead_hours and radius_km, with any of model, basin and year."""
    table = open_table(thing)
    columns.reject_unused_overrides(table, ())
    lead = table.find("lead_hours", "lead_h")
    units_by_header = columns.find_columns(table, list(table.columns), "radius")
    if not (lead and units_by_header):
        raise table.request.build_error("cone radii need lead_hours, and radius_km or radius_nmi.")
    radius = min(units_by_header, key=lambda header: units_by_header[header] != "km")
    found = {
        "lead_hours": table.numbers(lead),
        "radius_km": columns.measure(table, radius, "radius", units_by_header[radius]),
    }
    found |= {
        key: table.get_texts(c) for key in ("model", "basin", "year") if (c := table.find(key))
    }
    radii = pd.DataFrame(found).replace({"basin": _BASINS}).dropna()
    if (twice := radii.drop(columns="radius_km").duplicated()).any():
        where = table.where(twice.idxmax())
        raise table.request.build_error(f"{where} gives a second radius for its lead. Remove one.")
    return radii.sort_values("lead_hours")


def draw_cones(sample: Sample, errors: dict[str, np.ndarray], given: pd.DataFrame | None) -> Cones:
    models = {name: sample.models[name] for name in errors}
    cones = {
        "ensemble": {
            name: holding_radius(model.scatter[:, 1:], FEWEST_MEMBERS)
            for name, model in models.items()
            if model.size > 1
        },
        "past errors": {name: _from_past(sample, error) for name, error in errors.items()},
        "given radii": {}
        if given is None
        else {name: _from_table(sample, given, name) for name in errors},
    }
    return {
        kind: {name: radii for name, radii in own.items() if not np.isnan(radii).all()}
        for kind, own in cones.items()
    }


def score_cones(sample: Sample, errors: dict[str, np.ndarray], cones: Cones) -> list[Sums]:
    ledger = []
    for kind, own in cones.items():
        statistics = {
            name: {"inside": np.heaviside(radii - errors[name], 1), "radius": radii}
            for name, radii in own.items()
        }
        ledger += add_up(sample, statistics, "track", "km", event=kind, pooled=True)
    return ledger


def radii_table(sample: Sample, errors: dict[str, np.ndarray]) -> pd.DataFrame:
    """The cone that this sample's errors give, for use on later storms."""
    tables = [
        pd.DataFrame(
            {"model": name, "lead_hours": sample.leads[1:]}
            | {
                "radius_km": holding_radius(error.T, FEWEST_ERRORS),
                "n": (~np.isnan(error)).sum(axis=0),
            }
        )
        for name, error in errors.items()
    ]
    return pd.concat(tables).dropna().reset_index(drop=True)


def holding_radius(distances: np.ndarray, fewest: int) -> np.ndarray:
    """The radius that the next distance falls within two times in three, along the last axis.

    That is the value of rank 2/3 (n + 1): the usual quantile would be too small for small n.
    """
    ordered, size = np.sort(distances), (~np.isnan(distances)).sum(axis=-1, keepdims=True)
    rank = np.clip(SHARE * (size + 1) - 1, 0, np.maximum(size - 1, 0))
    low, high = (np.take_along_axis(ordered, f(rank).astype(int), -1) for f in (np.floor, np.ceil))
    return np.where(size >= fewest, low + (high - low) * (rank % 1), np.nan)[..., 0]


def _from_past(sample: Sample, errors: np.ndarray) -> np.ndarray:
    """Only errors known before a storm's first issue shape its cone."""
    firsts = sample.cases.init.to_numpy()[sample.storm_starts]
    known_at, errors = sample.valid[:, 1:].T.copy(), errors.T.copy()
    radii = [
        holding_radius(np.where(known_at < first, errors, np.nan), FEWEST_ERRORS)
        for first in firsts
    ]
    return np.repeat(radii, np.diff(sample.storm_starts, append=len(sample.cases)), axis=0)


def _from_table(sample: Sample, given: pd.DataFrame, model: str) -> np.ndarray:
    """Interpolated between the table's leads, and never beyond them."""
    cases = sample.cases
    keys = pd.DataFrame(
        {
            "model": model,
            "basin": cases.basin.replace(_BASINS),
            "year": cases.init.dt.year.astype(str),
        }
    )
    radii = np.full((len(cases), sample.leads.size - 1), np.nan)
    for _, own in keys.groupby(list(keys)):
        rows = given
        for key in keys.columns.intersection(given.columns):
            rows = rows[rows[key] == own[key].iloc[0]]
        if len(rows):
            radii[own.index] = np.interp(
                sample.leads[1:], rows.lead_hours, rows.radius_km, np.nan, np.nan
            )
    return radii
