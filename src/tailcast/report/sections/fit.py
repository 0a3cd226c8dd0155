"""The tail of one data set, as `tailcast extremes` fits it."""

from typing import Any

import numpy as np

from tailcast.report.findings.evidence import Finding
from tailcast.report.maps import Places
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject, View
from tailcast.report.words import amount

_CURVE = ("threshold", "xi", "xi_low", "xi_high", "mean_excess")


def build(subject: Subject) -> Content | None:
    if subject.array("map_xi") is None:
        return None
    places = Places.of(subject)
    if places and places.kept.size == 1:
        places = None
    tails = [_tail(subject, places, at, tail) for at, tail in enumerate(subject.labels("tail"))]
    years = subject.labels("return_years")
    data = {"tails": tails, "years": years, "places": places and places.describe()}
    return Content(lambda view: Finding(return_levels(view, 10)), data)


def return_levels(view: View, years: int, otherwise: str = "How far the tail goes") -> str:
    subject, said = view.subject, []
    for tail, side in (("upper", "high"), ("lower", "low")):
        for level in view.scores("return_level", f"{tail} {years}-year"):
            size = amount(level.value, subject.scores["return_level"].units, 4)
            said.append(f"{years}-year {side} is {size}")
    if not said:
        return otherwise
    mean = subject.regions[view.region] == "all" and subject.required("map_xi")[0].size > 1
    return f"{'Averaged over the points, the' if mean else 'The'} {', and the '.join(said)}"


def _tail(subject: Subject, places: Places | None, at: int, tail: str) -> dict[str, Any]:
    found: dict[str, Any] = {"id": tail, "title": tail.capitalize()}
    if len(table := subject.table("thresholds")) and len(rows := table[table["tail"] == tail]):
        rows = rows[rows.region == rows.region.iloc[0]]
        found["where"] = rows.region.iloc[0]
        found["thresholds"] = {name: rows[name].to_numpy(float) for name in _CURVE}
    if places:
        found["xi"] = places.layer(subject.required("map_xi")[at], centred=True, trim=2)
        levels = zip(
            subject.labels("return_years"), subject.required("map_return_level")[at], strict=True
        )
        found["levels"] = [
            {"id": str(years), "title": f"{years}-year level"} | places.layer(values, trim=2)
            for years, values in levels
            if np.isfinite(values).any()
        ]
    return found


SECTION = Section(
    "fit",
    "Return levels",
    build,
    follows=("region",),
    kinds=("extremes",),
    reading="A 10-year level is passed once in ten years on average. Trust the fit where ξ stays "
    "level as the threshold moves further into the tail.",
    note="A generalised Pareto distribution is fitted by maximum likelihood to the peaks beyond a "
    "threshold. Return levels assume that the climate does not change. Bands are 95% intervals.",
)
