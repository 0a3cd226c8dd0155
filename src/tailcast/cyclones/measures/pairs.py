"""What every variable shares: its common mask, and the statistics of plain errors."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tailcast.cyclones.sample import Sample
from tailcast.pairing.coverage import Entry


def common_mask(
    sample: Sample,
    variable: str,
    truth: np.ndarray,
    forecasts: Mapping[str, np.ndarray],
    account: list[Entry],
) -> np.ndarray:
    """Where the truth and every forecast have a value, over the scored leads."""
    observed = ~np.isnan(np.atleast_3d(truth))
    lacking = {name: observed & np.isnan(np.atleast_3d(own)) for name, own in forecasts.items()}
    common = observed & ~np.any(list(lacking.values()), axis=0)
    excluded = np.broadcast_to(sample.excluded[:, 1:, None], observed.shape)
    scored = "The best track and every model have a value."
    not_tropical = "The system is not tropical or subtropical at the valid time."
    masks = {
        Entry("scored", scored, code="scored"): common,
        Entry("left out", not_tropical): excluded,
        Entry("left out", "The best track has no value.", code="truth_missing"): ~observed
        & ~excluded,
    }
    for name, gaps in lacking.items():
        reason = f"{name} has no value, so no model is scored there."
        masks[Entry("left out", reason, model=name, code="forecast_missing")] = gaps
    for entry, cells in masks.items():
        counts = zip(
            sample.leads[1:], cells.any(axis=2).sum(axis=0), cells.sum(axis=(0, 2)), strict=True
        )
        account += [
            replace(
                entry,
                variable=variable,
                lead_hours=float(lead),
                starts=int(starts),
                pairs=int(pairs),
            )
            for lead, starts, pairs in counts
            if pairs
        ]
    if not common.any():
        reason = "The best track and every model never have a value at once."
        account.append(Entry("not available", reason, variable))
    return common.reshape(truth.shape)


def error_statistics(
    errors: Mapping[str, np.ndarray], baseline: str | None
) -> dict[str, dict[str, np.ndarray]]:
    against = (
        {"baseline_error": np.abs(errors[baseline])} if baseline in errors and baseline else {}
    )
    return {
        name: {"absolute_error": np.abs(error), "squared_error": error**2} | against
        for name, error in errors.items()
    }


def spread_statistics(deviations: np.ndarray, error: np.ndarray) -> dict[str, np.ndarray]:
    """From each member's distance to the mean, and the mean's error. NaN under two members."""
    size = (~np.isnan(deviations)).sum(axis=-1).astype(float)
    size[size < 2] = np.nan
    variance = np.nansum(deviations**2, axis=-1) / (size - 1)
    return {"variance": variance, "debiased_squared_error": error**2 - variance / size}
