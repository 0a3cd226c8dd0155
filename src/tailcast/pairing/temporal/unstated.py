"""Rain that states no window: read it as one step's amount, if the values bear that out."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing.fields import in_units
from tailcast.pairing.temporal.dating import FEWEST_WET, misdating, observed_leads, sample
from tailcast.sources.assembly.amounts import is_rate
from tailcast.sources.field import Field


def step_of(field: Field) -> np.timedelta64 | None:
    axis = field.times if field.leads is None else field.leads
    return np.diff(axis).min() if axis.size > 1 else None


def with_steps(fields: Mapping[str, Field]) -> dict[str, Field]:
    """The fields, with their steps standing in for unstated windows. Empty if one cannot be."""
    truth, result = fields[""], dict(fields)
    usual = step_of(truth) if truth.windows is None else truth.windows[0]
    for name, field in fields.items():
        if field.windows is not None:
            continue
        step = step_of(field) or (usual if name else None)
        # A rate has the same mean over any window, and a flux may be that of an instant.
        if not step or is_rate(field.units) or field.variable != "total_precipitation":
            return {}
        windows = np.array([step])
        if field.leads is not None:
            windows = np.append(np.diff(field.leads)[:1], np.diff(field.leads))
            windows = windows if windows.size else np.array([step])
        result[name] = replace(field, windows=windows)
    return result


def objection(forecast: Field, truth: Field, window: np.timedelta64) -> str:
    """Why the two may not be amounts over one and the same `window`; "" if they plainly are."""
    if forecast.quantiles and not forecast.ranked:
        return "quantiles have no mean to tell it by"
    try:
        forecast = in_units(forecast, truth.units)
    except InputError:
        return "their units differ in kind"
    if not (seen := observed_leads(forecast, truth)):
        return "they share no times"
    # Totals that grow or restart show at the second lead and the last.
    for lead in dict.fromkeys([*seen[:2], *seen[-1:]]):
        predicted, observed = sample(forecast, truth, lead, window)
        if doubt := _unequal_means(predicted, observed[1]):
            return doubt
    return sign.text if (sign := misdating(forecast, truth, window)) else ""


def _unequal_means(predicted: np.ndarray, observed: np.ndarray) -> str:
    both = np.isfinite(predicted + observed)
    ours, theirs = predicted[both], observed[both]
    if min((ours > 0).sum(), (theirs > 0).sum()) < FEWEST_WET:
        return "there is too little rain to tell"
    if not 0.5**0.5 < ours.mean() / theirs.mean() < 2**0.5:
        return f"the forecast averages {ours.mean():.3g} against {theirs.mean():.3g} observed"
    # Half and twice the window must each be three standard errors away.
    for gap in (2 * theirs - ours, 2 * ours - theirs):
        if gap.mean() < 3 * gap.std() / gap.size**0.5:
            return "there is too little rain to tell"
    return ""
