"""One storm and issue: tracks, members and cones, beside the intensity as it was forecast."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.cyclones.presenting import CONE_TITLES, storm_title, strongest_first
from tailcast.report.findings.evidence import Finding
from tailcast.report.section import Content, Section
from tailcast.report.sections.cyclones import leads_its_study, study_of
from tailcast.report.subject import Subject, arranged
from tailcast.report.words import time_texts
from tailcast.weather.land import coastlines
from tailcast.weather.times import HOUR

MOST_POINTS = 100_000  # Of forecasts (models x issues x leads), and again of members' tracks.
_COAST_POINTS = 40_000
_BEFORE_PEAK = 24  # Hours. A storm opens at its last issue this long before its peak.
# In the order that a heading prefers them, with the sign that means stronger.
_INTENSITIES = {
    "USA_WIND": ("wind", "kt", 1),
    "TOKYO_WIND": ("wind", "kt", 1),
    "USA_PRES": ("pressure", "hPa", -1),
    "TOKYO_PRES": ("pressure", "hPa", -1),
}


def build(subject: Subject) -> Content | None:
    if not leads_its_study(subject):
        return None
    arrays, best = subject.results.arrays, subject.results.tables["best_tracks"]
    best = best.sort_values(["storm", "time"])
    labels = {"storm": "storm", "storm_name": "storm_name", "init": "init_time"}
    cases = pd.DataFrame({key: arrays.variables[name].values for key, name in labels.items()})
    cases = strongest_first(cases, best)  # Still indexed by their place along `case`.
    total, leads = len(cases), arrays.variables["lead_hours"].values
    cases = cases[: max(MOST_POINTS // (len(subject.models) * leads.size), 1)]
    best = best[best.storm.isin(cases.storm)]

    def by_model(name: str) -> np.ndarray:
        values = arrays.variables[name].values[:, cases.index]
        return arranged(values, 0, arrays.variables["model"].values.tolist(), subject.models)

    forecasts = {name: by_model(f"forecast_{name}") for name in ("lat", "lon", "wind", "pressure")}
    scored = subject.results.scores.groupby("variable").model.unique()
    intensities = [
        {"id": name, "title": title, "of": of, "units": units, "sign": sign}
        | {"models": scored[name].tolist()}
        for name, (of, units, sign) in _INTENSITIES.items()
        if (title := subject.results.receipt["variables"].get(name))
    ]
    mapped = np.isfinite(forecasts["lat"]).any()
    if not (mapped or intensities):
        return None
    data = study_of(subject) | {
        "leads": leads.tolist(),
        "storms": list(_storms(cases, best, intensities, float(leads[-1]))),
        "total": total,
        "intensities": intensities,
        "best": {name: best[name].to_numpy(float) for name in ("lat", "lon", *_INTENSITIES)},
        "hours": _hours(best.time - best.groupby("storm").time.transform("first")),
        "forecasts": forecasts,
        "cones": [
            {"id": kind, "title": title, "at": by_model(name)}
            for kind, title in CONE_TITLES.items()
            if (name := f"cone_{kind.replace(' ', '_')}") in arrays
        ],
        "members": _members(arrays, cases.index) if "member_lat" in arrays else None,
        "coast": _coast() if mapped else None,
    }
    return Content(lambda _: Finding(""), data)


def _hours(spans: pd.Series) -> np.ndarray:
    return spans.to_numpy() / HOUR


def _storms(
    cases: pd.DataFrame, best: pd.DataFrame, intensities: list[dict[str, Any]], reach: float
) -> Iterator[dict[str, Any]]:
    """Each storm's rows of the best track, and its issues with the peak that followed each."""
    rows_of, times = best.groupby("storm").indices, best.time.to_numpy()
    inits, names = cases.init.to_numpy(), cases.storm_name.to_numpy()
    texts, sign = time_texts(inits), intensities[0]["sign"] if intensities else 1
    strength = sign * best[intensities[0]["id"] if intensities else "USA_WIND"].to_numpy(float)
    for storm, own in cases.groupby("storm", sort=False).indices.items():
        rows = rows_of[storm]
        ahead = (times[rows] - inits[own, None]) / HOUR
        within = np.where((ahead >= 0) & (ahead <= reach), strength[rows], np.nan)
        peaks = sign * np.fmax.reduce(within, axis=1)
        early = ahead[:, np.nan_to_num(strength[rows], nan=-np.inf).argmax()] >= _BEFORE_PEAK
        yield {
            "id": storm,
            "name": storm_title(names[own[0]], storm),
            "rows": [rows[0], rows[-1] + 1],
            "usual": texts[own[max(early.sum() - 1, 0)]],
            "issues": [
                {"id": texts[at], "at": at, "age": -start, "peak": None if np.isnan(peak) else peak}
                for at, start, peak in zip(own.tolist(), ahead[:, 0], peaks.tolist(), strict=True)
            ],
        }


def _members(arrays: xr.Dataset, cases: pd.Index) -> dict[str, Any]:
    """Tracks and the range of intensities, for as many of the first issues as fit."""
    found = pd.Index(arrays.variables["member_case"].values).get_indexer(cases)
    room = max(MOST_POINTS // arrays.variables["member_lat"].values[:, 0].size, 1)
    kept = np.flatnonzero(found >= 0)[:room]
    members: dict[str, Any] = {
        "models": arrays.variables["ensemble"].values.tolist(),
        "issues": kept.tolist(),
    }
    for name in ("lat", "lon", "wind", "pressure"):
        values = arrays.variables[f"member_{name}"].values[:, found[kept]]
        if name in ("lat", "lon"):  # To 3 km, which packs to half the size.
            members[name] = np.round(values.swapaxes(2, 3) * 32) / 32
        else:
            members[name] = np.stack([end.reduce(values, axis=-1) for end in (np.fmin, np.fmax)])
    return members


def _coast() -> np.ndarray:
    """One for every storm: the script cuts out its part."""
    return np.round(np.array(coastlines(-60, 72, -180, 180, max_points=_COAST_POINTS)) * 32) / 32


SECTION = Section(
    "cyclones_storm",
    "Tracks",
    build,
    follows=(),
    kinds=("cyclones",),
    reading="The heavy line is the best track. On the map it is dotted before and after the "
    "forecast, marks are a day apart, thin lines are members and the shaded shape is the cone. On "
    "the timelines, shading is the range of the members. Nothing is shifted to match the best "
    "track at the start.",
    note="An ensemble's line is the mean of the members that still have the storm, so it can jump "
    "as they drop out. The best track has more times than a forecast, and may peak between two "
    "leads. One issue shows what a miss looks like, but ranks no model. The page takes storms "
    f"strongest first, and keeps their issues up to {MOST_POINTS:,} forecast points, and their "
    "members up to as many again; results.nc has every issue.",
)
