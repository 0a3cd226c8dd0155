"""Errors of position: their size, along and across the track, and against the spread."""

import numpy as np

from tailcast.cyclones.geometry import bearing, great_circle_km
from tailcast.cyclones.ledger import Sums, add_up
from tailcast.cyclones.measures.pairs import common_mask, error_statistics, spread_statistics
from tailcast.cyclones.sample import Sample
from tailcast.pairing.coverage import Entry


def track_errors(sample: Sample, account: list[Entry]) -> dict[str, np.ndarray]:
    """Each model's (case, scored lead) error in km, on the common mask; {} if there is none."""
    means = {name: model.means for name, model in sample.models.items() if "lat" in model.values}
    account += [
        Entry(
            "not available",
            f"{name} does not forecast it.",
            "track",
            name,
            code="variable_not_forecast",
        )
        for name in sample.models
        if name not in means
    ]
    lat, lon = sample.truth["lat"], sample.truth["lon"]
    if not means:
        return {}
    if np.isnan(lat[:, 1:]).all():
        account.append(Entry("not available", "The best track does not have it.", "track"))
        return {}
    errors = {n: great_circle_km(lat, lon, m["lat"], m["lon"])[:, 1:] for n, m in means.items()}
    common = common_mask(sample, "track", lat[:, 1:], errors, account)
    return {n: np.where(common, e, np.nan) for n, e in errors.items()} if common.any() else {}


def score_tracks(sample: Sample, errors: dict[str, np.ndarray], baseline: str | None) -> list[Sums]:
    truth, split, spreads = sample.truth, {}, {}
    for name, error in errors.items():
        model = sample.models[name]
        towards = bearing(truth["lat"], truth["lon"], model.means["lat"], model.means["lon"])
        angle = (towards - truth["heading"])[:, 1:]
        parts = {"along": error * np.cos(angle), "across": error * np.sin(angle)}
        split[name] = parts | {f"absolute_{key}": np.abs(part) for key, part in parts.items()}
        if model.size > 1:
            spreads[name] = spread_statistics(model.scatter[:, 1:], error)
    blocks = error_statistics(errors, baseline), split, spreads
    return [sums for block in blocks for sums in add_up(sample, block, "track", "km")]
