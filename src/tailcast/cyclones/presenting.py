"""How storms and cones are named and ordered, in findings and on the page alike."""

import pandas as pd

CONE_TITLES = {
    "ensemble": "ensemble cone",
    "past errors": "cone from past errors",
    "given radii": "cone of the given radii",
}


def storm_title(name: str, storm: str) -> str:
    return storm if name in ("", "UNNAMED", "NOT_NAMED") else name.title()


def strongest_first(cases: pd.DataFrame, tracks: pd.DataFrame) -> pd.DataFrame:
    """Rows of storm and init, by the peak of each storm's best track."""
    peaks = tracks.groupby("storm").agg(wind=("USA_WIND", "max"), pressure=("USA_PRES", "min"))
    return cases.join(peaks, on="storm").sort_values(
        ["wind", "pressure", "storm", "init"], ascending=[False, True, True, True]
    )


def worst_miss(missed: pd.DataFrame) -> pd.Series:
    """The missed rapid intensification that was most underdone, with its `title` and `end`."""
    worst = missed.loc[(missed.observed_change_kt - missed.forecast_change_kt).idxmax()].copy()
    worst["title"] = storm_title(worst["name"], worst.storm)
    worst["end"] = worst.init_time + pd.Timedelta(hours=worst.lead_hours)
    return worst
