"""Stations on a map, and a chosen station's time series."""

from typing import Any

import numpy as np

from tailcast.report.findings.evidence import Finding
from tailcast.report.maps import Places
from tailcast.report.section import Content, Section
from tailcast.report.sections.errors import error_maps
from tailcast.report.subject import Subject
from tailcast.report.words import amount, listed, named, time_texts

_MOST_NAMED = 4


def build(subject: Subject) -> Content | None:
    truth = subject.array("series_truth")
    if truth is None:
        return None
    leads = subject.leads_along("series_lead")
    table = subject.table("stations")
    names = dict(zip(table.station, table.name, strict=True)) if len(table) else {}
    lower = subject.overall().sign < 0
    peaks = np.nan_to_num(-truth if lower else truth, nan=-np.inf).argmax(axis=0).tolist()
    stations = [
        {"id": id_, "title": _title(id_, names.get(id_)), "peak": peak}
        for id_, peak in zip(subject.labels("series_station"), peaks, strict=True)
    ]
    parts = [subject.by_model(f"series_{part}") for part in ("mean", "lowest", "highest")]
    data: dict[str, Any] = {
        "leads": leads,
        "stations": stations,
        "times": time_texts(subject.required("series_time")),
        "truth": truth,
        "at": np.stack(parts),
    }
    if subject.array("map_rmse") is not None:
        data["words"] = [_words(subject, stations, lead) for lead in leads]
        if places := Places.of(subject):
            data["places"] = places.describe() | {
                "ids": subject.required("station")[places.kept].tolist()
            }
            data["map"] = error_maps(subject, places)[0] | {
                "leads": subject.leads_along("map_lead")
            }
    return Content(lambda _: Finding("Forecasts and observations, day by day"), data, leads)


def _title(id_: str, name: Any) -> str:
    if isinstance(name, str) and name and name != id_:
        return f"{name.replace('_', ' ')} ({id_})"
    return f"Station {id_}" if id_ else "The one station"


def _words(subject: Subject, stations: list[dict], lead: int) -> list[list[str]]:
    """For each station. These describe the sample: a station's score has no interval."""
    errors = subject.by_model("map_rmse")[:, subject.leads_along("map_lead").index(lead)]
    columns = dict(zip(subject.labels("station"), errors.T.tolist(), strict=True))
    units, said = subject.about.get("units", ""), []
    for station in stations:
        own = zip(columns[station["id"]], subject.models, strict=True)
        ranked = sorted((error, model) for error, model in own if not np.isnan(error))
        if not ranked:
            said.append([f"{station['title']}: nothing was scored at this lead"])
            continue
        lowest = "lowest " if len(ranked) > 1 else ""
        said.append([f"{station['title']}: the {lowest}RMSE is {amount(ranked[0][0], units)}"])
        if len(ranked) > 1:
            each = (f"{amount(e, units)} for {named(model)}" for e, model in ranked[:_MOST_NAMED])
            said[-1].append(f"It is {listed(each)}. One station's ranking may be noise.")
    return said


SECTION = Section(
    "stations",
    "Stations",
    build,
    follows=("lead",),
    reading="The heavy line is what was observed, and shading is the range of the members. Pick a "
    "station from the list or on the map. The period opens at its most extreme observation.",
    note="Gridded forecasts are interpolated to the stations. A station on a coast or a hill can "
    "differ from its grid cell in ways that no forecast of the cell can capture. With many "
    "stations, only some keep their series: name one with --region station:ID.",
    missing="Give station observations as the truth, to see them on a map and one by one.",
)
