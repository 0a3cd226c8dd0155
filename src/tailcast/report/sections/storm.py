"""A single storm: what happened, and what each model said."""

import math
from typing import Any

import numpy as np
import pandas as pd

from tailcast.report.findings.evidence import Finding
from tailcast.report.maps import Places
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject
from tailcast.report.words import amount, date_text, named, number, time_texts

_DEGREES_AROUND = 14
_MOST_SENTENCES = 3
_CAUTION = (
    "Even a perfect forecast usually falls short of a peak that was picked for being extreme."
)


def build(subject: Subject) -> Content | None:
    table = subject.table("storms")
    if subject.array("storm_truth") is None or not len(table):
        return None
    leads = subject.leads_along("storm_lead")
    numbers = subject.labels("storm")
    storms = [
        _storm(subject, numbers.index(storm), rows, leads) for storm, rows in table.groupby("storm")
    ]
    parts = [subject.by_model(f"storm_{part}") for part in ("mean", "lowest", "highest")]
    data = {
        "storms": storms,
        "leads": leads,
        "truth": subject.array("storm_truth"),
        "at": np.stack(parts),
    }
    return Content(lambda _: Finding(""), data, leads)


def _storm(subject: Subject, at: int, rows: pd.DataFrame, leads: list[int]) -> dict[str, Any]:
    peak = pd.Timestamp(rows.peak.iloc[0])
    times = peak + pd.to_timedelta(subject.labels("storm_hours"), unit="h")
    lat, lon, field = (subject.required(f"storm_{name}")[at] for name in ("lat", "lon", "map"))
    hit = np.isfinite(lat + lon)
    places = Places.of(subject, near=(lat[0], lon[0], _DEGREES_AROUND)) if hit[0] else None
    of_lead = np.searchsorted(subject.leads, rows.lead_hours.to_numpy(float))
    side = "high" if rows["tail"].iloc[0] == "upper" else "low"
    return {
        "id": str(at + 1),
        "index": at,
        "title": f"{date_text(peak)}, {side}",
        "times": time_texts(times.to_numpy()),
        "points": int(rows.points.iloc[0]),
        "hit": np.column_stack([lat, lon])[hit].tolist(),
        "map": places and {"places": places.describe(), "layer": places.layer(field, trim=0)},
        "words": [_words(subject, rows[of_lead == lead], peak) for lead in leads],
    }


def _words(subject: Subject, rows: pd.DataFrame, peak: pd.Timestamp) -> list[str]:
    """A description of one event: it has no interval, so it judges no model."""
    if not len(rows):
        return [f"No model has a forecast for the peak of {date_text(peak)} at this lead"]
    units, short = subject.about.get("units", ""), list(rows.model[rows.shortfall > 0])
    if len(short) == len(rows) > 1:
        who = "every model fell"
    else:
        who = f"{named(*short)} fell" if short else "no model fell"
    observed, size = abs(rows.observed.iloc[0]), rows.shortfall.abs().max()
    digits = 3 if not (size and observed) else min(max(int(math.log10(observed / size)) + 2, 3), 6)
    seen = amount(rows.observed.iloc[0], units, digits)
    side = "high" if rows["tail"].iloc[0] == "upper" else "low"
    heading = f"On {date_text(peak)}, {who} short of the observed {side} of {seen}"
    ranked = rows.sort_values("shortfall", key=np.abs)
    misses = [_miss(row, units) for row in ranked.itertuples()]
    if len(misses) > _MOST_SENTENCES:
        misses = [f"Closest: {misses[0]}", f"Furthest: {misses[-1]}"]
    return [heading, " ".join(misses), *[_CAUTION] * bool(short)]


def _miss(row: Any, units: str) -> str:
    size = amount(abs(row.shortfall), units, 2)
    if pd.notna(row.shortfall_percent):
        size += f" ({number(abs(row.shortfall_percent), 2)}%)"
    text = f"{named(row.model)} was {size} {'short' if row.shortfall > 0 else 'over'}"
    if row.members > 1:
        count = int(row.members_reaching)
        text += f"; {count or 'none'} of its {int(row.members)} members got there"
    return f"{text}."


SECTION = Section(
    "storm",
    "Storm",
    build,
    follows=("lead",),
    reading="The heavy line is what happened at the hardest-hit points, ringed on the map. Each "
    "coloured line joins a model's forecasts at one lead; shading is the range of its members.",
    note="The truth is averaged over the hardest-hit point and up to four more near it, on land "
    "where there is any. Forecasts are the ensemble mean over the same points. One event shows "
    "what a miss looks like, but proves nothing: the next section takes every extreme in the "
    "sample.",
    missing="Needs forecasts for a run of dates; name an event with --storm DATE.",
)
