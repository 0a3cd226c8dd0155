"""Upgrade results that were loaded from an earlier format version. Files are never rewritten."""

import re
from typing import Any

import pandas as pd

from tailcast.pairing.coverage import CoverageCode

# Patterns for the whole of `reason`, as version 1 worded it. They do not follow later rewording.
_VERSION_1_REASONS: dict[CoverageCode, tuple[str, ...]] = {
    "truth_missing": (
        r"The truth is missing\.",
        r"The truth does not cover the valid time\.",
        r"The best track has no value\.",
        r"A day of the month is missing from the truth, .*",
    ),
    "forecast_missing": (
        r".* has no value, so no model is scored there\.",
        r"No model has a value\.",
        r".* lacks the start\.",
        r"Not every model has a forecast for a day of the month .*",
        r".* has no forecast (at that lead|that was published before the gate closed)\.",
    ),
    "members_missing": (r"Some members of .* are missing; the rest are scored\.",),
    "price_missing": (r"A price is missing\.", r"The quote has no price\."),
    "threshold_missing": (r"From .* only: (the history|that point and month) .*",),
    "variable_not_forecast": (r".* does not forecast it\.",),
    "averaging_period_mismatch": (r".* averaging period, and is never converted\.",),
    "no_interval": (r"No interval: .*", r"A score that rests on only a few .* has no interval\."),
    "sample_too_small": (
        r"No (shape error|trend mismatch or tendency error|cone from past).*",
        r"Fewer than \d+ earlier years have the whole month, .*",
    ),
    "seen_in_training": (r".* was trained on .*, so its scores are not a fair test\..*",),
    "truth_rounded": (r"At \S+ of \S+ points the truth is rounded to .*",),
    "simulated": (r"Simulated data, not real weather: .*",),
}

# Version 1 refused a user's metric with one of these names, so any other name is a custom metric.
VERSION_1_METRICS = """
    crps crps_empirical crps_skill rmse rmse_skill vector_rmse mae bias spread spread_skill
    rank_histogram twcrps brier brier_skill occurrence_ratio base_rate severity_distance
    severity_bias severity_distance_published unreached_share severity_curve combined_curve
    severity_curve_published combined_curve_published value_at_0.01 value_at_0.05 value_at_0.2
    economic_value potential_value roc_area roc_hit_rate roc_false_alarm_rate reliability
    reliability_probability reliability_share reliability_if_calibrated hit_rate false_alarm_ratio
    sedi false_alarm_rate frequency_bias csi ets bias_by_observed bias_by_forecast
    bias_if_calibrated bias_gap acc seeps record_skill record_precision record_recall record_bias
    record_rmse quantile_score quantile_coverage fss energy_score variogram_score spectrum
    spectrum_of_mean spectrum_of_truth storm xi xi_truth xi_gap xi_gap_median return_level
    return_level_truth return_level_gap reach reach_of_mean timing records_broken error_maps
    station_mean_rmse station_skill snapshots
""".split()  # noqa: SIM905


def mark_custom_metrics(receipt: dict[str, Any]) -> dict[str, Any]:
    """Return a version 1 receipt with the `custom` flag that version 2 gives a study's metrics."""
    if receipt["kind"] != "verify":
        return receipt
    metrics = {
        name: record | {"custom": name not in VERSION_1_METRICS}
        for name, record in receipt["metrics"].items()
    }
    return receipt | {"metrics": metrics}


def add_coverage_codes(coverage: pd.DataFrame) -> pd.DataFrame:
    """Return a version 1 coverage table with the `code` column that version 2 introduced."""
    codes = coverage.reason.map({text: _infer_code(text) for text in coverage.reason.unique()})
    migrated = coverage.copy()
    migrated.insert(
        list(coverage).index("reason") + 1,
        "code",
        codes.astype(str).mask(coverage.status == "scored", "scored"),
    )
    return migrated


def _infer_code(reason: str) -> CoverageCode:
    for code, patterns in _VERSION_1_REASONS.items():
        if any(re.fullmatch(pattern, reason, re.DOTALL) for pattern in patterns):
            return code
    return "other"
