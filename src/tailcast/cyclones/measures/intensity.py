"""Errors of pressure, wind and radii: their size, the shape of their curves, and by category."""

from collections.abc import Mapping

import numpy as np

from tailcast.cyclones.ledger import Sums, add_up
from tailcast.cyclones.measures.pairs import common_mask, error_statistics, spread_statistics
from tailcast.cyclones.sample import Model, Sample, Variable, mean_of
from tailcast.pairing.coverage import CoverageCode, Entry
from tailcast.scores import crps

FEWEST_CURVE_POINTS = 6
_FLAT = 1e-6
# Saffir-Simpson, by the lowest 1-minute wind in knots.
CATEGORIES = {"depression": 0, "tropical storm": 34} | {
    f"category {number}": knots for number, knots in enumerate((64, 83, 96, 113, 137), 1)
}


def offering(sample: Sample, variable: Variable, account: list[Entry]) -> dict[str, Model]:
    """The models that can be scored on a variable. The others are noted."""
    models = {}
    for name, model in sample.models.items():
        if not any(quantity in model.values for quantity in variable.quantities):
            reason = f"{name} does not forecast it."
            code: CoverageCode = "variable_not_forecast"
        elif variable.wind_minutes and model.wind_minutes not in variable.wind_minutes:
            period = f"a {model.wind_minutes:g}-minute" if model.wind_minutes else "an unstated"
            reason = f"{name}'s wind has {period} averaging period, and is never converted."
            code = "averaging_period_mismatch"
        else:
            models[name] = model
            continue
        account.append(Entry("not available", reason, variable.name, name, code=code))
    if models and all(np.isnan(sample.truth[c][:, 1:]).all() for c in variable.columns):
        account.append(Entry("not available", "The best track does not have it.", variable.name))
        return {}
    return models


def score_variable(
    sample: Sample,
    variable: Variable,
    models: Mapping[str, Model],
    baseline: str | None,
    account: list[Entry],
) -> list[Sums]:
    def components(arrays: Mapping[str, np.ndarray], names: tuple[str, ...]) -> np.ndarray:
        absent = np.full(sample.excluded.shape, np.nan)
        return np.stack([arrays.get(name, absent)[:, 1:] for name in names], axis=-1)

    truth = components(sample.truth, variable.columns)
    means = {name: components(m.means, variable.quantities) for name, m in models.items()}
    common = common_mask(sample, variable.name, truth, means, account)
    truth[~common] = np.nan
    means = {name: np.where(common, mean, np.nan) for name, mean in means.items()}
    errors = {name: mean - truth for name, mean in means.items()}
    statistics = error_statistics(errors, baseline)
    spreads = {}
    is_intensity = variable.units != "km"
    for name, model in models.items():
        statistics[name]["error"] = errors[name]
        if is_intensity and any(other.size > 1 for other in models.values()):
            members = model.values[variable.quantities[0]][:, 1:]
            statistics[name]["crps"] = crps(members, truth[..., 0], member_axis=-1)
            if model.size > 1:
                spreads[name] = spread_statistics(members - means[name], errors[name][..., 0])

    about = variable.name, variable.units
    ledger = add_up(sample, statistics, *about) + add_up(sample, spreads, *about)
    if sample.protocol.daily and common.any():
        for title, curve in (("shape error", _shape), ("trend", _trend)):
            curves = {name: curve(mean, truth) for name, mean in means.items()}
            ledger += (sums := add_up(sample, curves, *about, by_lead=False))
            if not sums:
                account.append(
                    Entry("not available", _NO_CURVE[title], variable.name, code="sample_too_small")
                )
    if variable.name == "USA_WIND":
        ledger += _by_category(sample, means, truth)
    return ledger


_NO_CURVE = {
    "shape error": f"No shape error: it needs {FEWEST_CURVE_POINTS} leads and no flat curve.",
    "trend": "No trend mismatch or tendency error: they need common leads 6 h apart.",
}


def _shape(forecast: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    ours, theirs = (np.nan_to_num(x - mean_of(x, 1)[:, None]) for x in (forecast, truth))
    norms = np.linalg.norm([ours, theirs], axis=2)
    usable = ((~np.isnan(truth)).sum(axis=1) >= FEWEST_CURVE_POINTS) & (norms > _FLAT).all(axis=0)
    cosine = (ours * theirs).sum(axis=1) / np.where(usable, norms.prod(axis=0), np.nan)
    return {"shape_error": (1 - cosine.clip(-1, 1))[:, None] / 2}


def _trend(forecast: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    # Rounded, so that the last bit of an ensemble's mean is not taken for a change.
    ours, theirs = (np.diff(x, axis=1).round(10) for x in (forecast, truth))
    return {
        "trend_mismatch": np.abs(np.sign(ours) - np.sign(theirs)).clip(max=1),
        "tendency_error": np.abs(ours - theirs),
    }


def _by_category(sample: Sample, means: Mapping[str, np.ndarray], truth: np.ndarray) -> list[Sums]:
    """Filing by the observed category makes any forecast look weak, so both ways are given."""
    edges, ledger = list(CATEGORIES.values())[1:], []
    for number, category in enumerate(CATEGORIES):
        observed = np.digitize(truth, edges) == number
        blocks = [
            {
                n: {"error_if_observed": np.where(observed, m - truth, np.nan)}
                for n, m in means.items()
            }
        ]
        blocks += [
            {n: {"error_if_forecast": np.where(np.digitize(m, edges) == number, m - truth, np.nan)}}
            for n, m in means.items()
        ]
        for block in blocks:
            ledger += add_up(sample, block, "USA_WIND", "kt", event=category, by_lead=False)
    return ledger
