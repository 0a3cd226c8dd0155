"""What the summary of a backtest or a cyclone study picks from its many scores and notes."""

import pandas as pd

from tailcast.study.results import Results
from tailcast.wording import counted

_CYCLONE_METRICS = ("mae", "skill", "crps", "similarity")
_MOST_REMARKS = 12


def desk_scores(results: Results) -> pd.DataFrame:
    """Costs and profits. The strategies that use no forecast come last, once and with no model."""
    from tailcast.desks.scoring import WITHOUT_FORECAST

    scores = results.scores[results.scores.metric.isin(["imbalance_cost", "profit"])]
    shared = scores.event.isin(WITHOUT_FORECAST)
    variable = scores.variable.str.removeprefix("degree_day_")
    named = scores.assign(variable=variable, model=scores.model.mask(shared, ""))
    if scores.model.nunique() == 1:
        return named.assign(model="")
    return named[~shared | (scores.model == scores.model.iloc[-1])]


def cyclone_scores(results: Results, room: int) -> pd.DataFrame:
    """The main scores over all leads; only the errors, if there is no room for more."""
    scores = results.scores
    main = scores[scores.lead_hours.isna() & scores.metric.isin(_CYCLONE_METRICS)]
    return main if len(main) <= room else main[main.metric == "mae"]


def cyclone_remarks(results: Results) -> list[str]:
    """The issues left out, the variables that are not available, and what was assumed."""
    rows = results.coverage[results.coverage.lead_hours.isna()]
    remarks = [
        f"{counted(int(row.starts), 'issue')} left out: {row.reason}"
        for row in rows[rows.status == "left out"].itertuples()
    ]
    is_small_sample = rows.code.isin(["no_interval", "sample_too_small"])
    lacking = rows[(rows.status == "not available") & ~is_small_sample]
    by_model = lacking[lacking.code == "variable_not_forecast"].groupby("variable")
    nobody = by_model.size().loc[lambda models: models == len(results.receipt["sample"]["members"])]
    reasons = lacking.reason.mask(lacking.variable.isin(nobody.index), "No model forecasts it.")
    remarks += [
        f"{', '.join(own.variable.unique())} not available: {reason}"
        for reason, own in lacking.groupby(reasons, sort=False)
    ]
    remarks += list(rows.reason[rows.status == "note"].unique())
    more = len(remarks) - _MOST_REMARKS
    return remarks[:_MOST_REMARKS] + [f"coverage.csv has {more} more."] * (more > 0)
