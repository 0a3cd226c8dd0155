"""Sentences that the intervals support. Nothing ranks models across variables."""

from typing import Any

import pandas as pd

from tailcast.cyclones.inference import FEWEST_STORMS
from tailcast.cyclones.measures import cones, intensification
from tailcast.cyclones.presenting import CONE_TITLES, worst_miss
from tailcast.cyclones.sample import VARIABLES
from tailcast.study.estimation.inference import discoveries
from tailcast.wording import counted

TITLES = {"track": "track"} | {variable.name: variable.title for variable in VARIABLES}


def findings(
    scores: pd.DataFrame, differences: pd.DataFrame, windows: pd.DataFrame | None
) -> list[str]:
    scores, differences = (rows[rows.lead_hours.isna()] for rows in (scores, differences))
    said = _comparisons(differences[differences.metric == "mae"])
    if (storms := scores.storms.max()) < FEWEST_STORMS:
        said.append(
            f"With {counted(storms, 'storm')} there are no intervals: these figures describe the "
            "sample, and show no model to be better in general."
        )
    if windows is not None:
        said += [
            _intensification(model, own) for model, own in windows.groupby("model", sort=False)
        ]
    said += [_cone(row) for row in scores[scores.metric == "cone_coverage"].itertuples()]
    narrow = scores[(scores.metric == "spread_skill") & (scores.high < 1)]
    for model, own in narrow.groupby("model", sort=False):
        parts = ", ".join(f"{row.value:.2f} for {TITLES[row.variable]}" for row in own.itertuples())
        said.append(f"{model} is overconfident: its ratio of spread to error is {parts}.")
    return said


def _comparisons(rows: pd.DataFrame) -> list[str]:
    rows = rows[rows.low.notna()]
    clear = discoveries(rows.p_value.to_numpy(float)) & (rows.low * rows.high > 0)
    said = []
    for row in rows[clear].itertuples():
        low, high = sorted((abs(row.low), abs(row.high)))
        said.append(
            f"{row.model}'s {TITLES[row.variable]} error is {abs(row.value):.1f} {row.units} "
            f"{'lower' if row.value < 0 else 'higher'} than {row.reference}'s (95% interval "
            f"{low:.1f} to {high:.1f}, {counted(row.storms, 'storm')})."
        )
    for (model, reference), own in rows[~clear].groupby(["model", "reference"], sort=False):
        titles = " or ".join(TITLES[variable] for variable in own.variable)
        said.append(f"These storms do not tell {model} from {reference} on {titles} error.")
    return said


def _intensification(model: str, windows: pd.DataFrame) -> str:
    hits, misses, false = ((windows.outcome == o).sum() for o in ("hit", "miss", "false alarm"))
    text = (
        f"{model} forecast rapid intensification ({intensification.KNOTS} kt in "
        f"{intensification.HOURS} h) in {hits} of the {counted(hits + misses, 'window')} "
        f"that had it, with {counted(false, 'false alarm')}."
    )
    if not misses:
        return text
    worst = worst_miss(windows[windows.outcome == "miss"])
    return (
        f"{text} Its worst miss was {worst.title}: {worst.observed_change_kt:+.0f} kt by "
        f"{worst.end:%Y-%m-%d %H:%M} UTC, against {worst.forecast_change_kt:+.0f} kt forecast."
    )


def _cone(row: Any) -> str:
    interval = f" (95% interval {row.low:.0%} to {row.high:.0%})" if pd.notna(row.low) else ""
    fault = "narrow" if row.high < cones.SHARE else "wide" if row.low > cones.SHARE else ""
    verdict = fault and f": it is too {fault}"
    return (
        f"{row.model}'s {CONE_TITLES[row.event]} held {row.value:.0%} of "
        f"{counted(row.n, 'position')}{interval}, against the {cones.SHARE:.0%} intended{verdict}."
    )
