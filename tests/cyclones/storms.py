"""Small simulated storms, and a way to pick one score."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-08-01")


def best_track(
    storm="A", *, start=START, steps=40, lat=15.0, lon=140.0, north=0.0, east=-0.5, **columns
):
    step = np.arange(steps)
    values = {"USA_PRES": 1000.0 - step, "USA_WIND": 40.0 + step, "USA_STATUS": "TS"} | columns
    times = start + pd.to_timedelta(6 * step, unit="h")
    place = {"LAT": lat + north * step, "LON": lon + east * step}
    return pd.DataFrame({"SID": storm, "ISO_TIME": times} | place | values)


def perfect(track, *, issues=(0,), leads=21):
    """A forecast table that repeats one storm's best track, from the given rows."""
    names = {
        "SID": "storm_id",
        "LAT": "lat",
        "LON": "lon",
        "USA_PRES": "pressure_hpa",
        "USA_WIND": "wind_kt",
    }
    parts = []
    for issue in issues:
        rows = track.iloc[issue : issue + leads]
        hours = 6 * np.arange(len(rows))
        parts.append(rows[list(names)].assign(init_time=rows.ISO_TIME.iloc[0], lead_hours=hours))
    return pd.concat(parts, ignore_index=True).rename(columns=names)


def pick(table, variable, metric, *, model=None, lead=None, event=""):
    rows = table[(table.variable == variable) & (table.metric == metric) & (table.event == event)]
    rows = rows[rows.lead_hours.isna() if lead is None else rows.lead_hours == lead]
    (row,) = (rows if model is None else rows[rows.model == model]).itertuples()
    return row


def reasons(results, status):
    return results.coverage[results.coverage.status == status].set_index("reason")
