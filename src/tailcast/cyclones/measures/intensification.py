"""Rapid intensification: a rise of 30 kt or more in the 24 h that end at a lead."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tailcast.cyclones.ledger import Sums, add_up
from tailcast.cyclones.sample import Model, Sample, mean_of
from tailcast.weather.times import positions

EVENT = "rapid intensification"
KNOTS, HOURS = 30, 24
WARNING_PROBABILITY = 0.5
_ROUNDING = 1e-6


def score_intensification(
    sample: Sample, models: Mapping[str, Model]
) -> tuple[list[Sums], pd.DataFrame]:
    """The sums, and a row for each window in which it happened or was forecast."""
    start = positions(sample.leads[1:] - HOURS, sample.leads)

    def change(wind: np.ndarray) -> np.ndarray:
        rise = wind[:, 1:] - wind[:, start]
        rise[:, start < 0] = np.nan
        return rise

    truth = sample.truth["USA_WIND"]
    observed = change(truth)
    rises = {}
    for name, model in models.items():
        wind = model.values["wind"].copy()
        wind[:, 0] = np.where(np.isnan(wind[:, 0]), truth[:, :1], wind[:, 0])
        rises[name] = change(wind)
    means = {name: mean_of(rise) for name, rise in rises.items()}
    common = ~np.isnan([observed, *means.values()]).any(axis=0)
    happened = observed >= KNOTS - _ROUNDING

    statistics, tables = {}, []
    for name, rise in rises.items():
        size = (~np.isnan(rise)).sum(axis=-1)
        chance = (rise >= KNOTS - _ROUNDING).sum(axis=-1) / np.where(common, size, np.nan)
        warned = chance >= WARNING_PROBABILITY
        outcomes = {
            "hit": happened & warned,
            "miss": happened & ~warned,
            "false_alarm": ~happened & warned,
        }
        fair = (chance - happened) ** 2 - chance * (1 - chance) / np.maximum(size - 1, 1)
        statistics[name] = outcomes | {"brier": fair}
        case, lead = at = np.nonzero(common & (happened | warned))
        rows = sample.cases.iloc[case][["storm", "name", "init"]].assign(
            model=name,
            lead_hours=sample.leads[1:][lead],
            observed_change_kt=observed[at],
            forecast_change_kt=means[name][at],
            probability=chance[at],
            outcome=np.select(
                [outcomes["hit"][at], outcomes["miss"][at]], ["hit", "miss"], "false alarm"
            ),
        )
        tables.append(rows.rename(columns={"init": "init_time"}))
    sums = add_up(sample, statistics, "USA_WIND", "kt", event=EVENT, pooled=True)
    return sums, pd.concat(tables, ignore_index=True)
