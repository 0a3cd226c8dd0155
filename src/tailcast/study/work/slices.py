"""Scores by season and by hour: each region again, for the forecasts valid in a part of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tailcast.study.climate.climatology import hour_of, month_of
from tailcast.study.ledger import Ledger

_SEASONS = ("DJF", "MAM", "JJA", "SON")


@dataclass(frozen=True, eq=False)
class Slices:
    masks: np.ndarray  # (start, lead, slice)
    ledger: Ledger  # Its regions are "all/DJF", "europe/DJF", ..., "all/12Z", ...


def make_slices(by: Sequence[str], valid: np.ndarray, ledger: Ledger) -> Slices | None:
    masks: dict[str, np.ndarray] = {}
    if "season" in by:
        season = (month_of(valid) + 1) % 12 // 3
        masks |= {_SEASONS[number]: season == number for number in np.unique(season)}
    if "hour" in by:
        masks |= {f"{hour:02}Z": hour_of(valid) == hour for hour in np.unique(hour_of(valid))}
    if not masks:
        return None
    regions = tuple(f"{region}/{name}" for name in masks for region in ledger.regions)
    return Slices(
        np.stack(list(masks.values()), axis=-1), replace(ledger, regions=regions, sums={})
    )
