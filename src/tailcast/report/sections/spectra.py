"""Zonal power spectra, which show blurring."""

import numpy as np

from tailcast.report.findings.evidence import Finding
from tailcast.report.room import curves, detail_leads
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject, View
from tailcast.report.words import named, percent

_MOST_WAVES = 60


def build(subject: Subject) -> Content | None:
    data = curves(subject, ("spectrum", "spectrum_of_truth"))
    if len(data) < 2:
        return None
    leads = detail_leads(subject)
    own, truth = (curve["at"][0, 0] for curve in data.values())
    waves = int(np.isfinite(truth).sum(axis=-1).max())
    with np.errstate(divide="ignore", invalid="ignore"):
        kept = own[..., waves // 2 : waves].sum(-1) / truth[..., waves // 2 : waves].sum(-1)
        whole = own[..., :waves].sum(-1) / truth[..., :waves].sum(-1)
        data["share"] = data["spectrum"] | {"at": (own / truth)[None, None]}
    shown = np.unique(np.geomspace(1, waves, _MOST_WAVES).round().astype(int)) - 1
    for curve in data.values():
        curve.update(at=curve["at"][..., shown], x=[curve["x"][wave] for wave in shown])

    def finding(view: View) -> Finding:
        shares, overall = (a[:, view.region, leads.index(view.lead)] for a in (kept, whole))
        if not np.isfinite(shares).any():
            return Finding("Spectra need a region made of whole rows of the grid")
        model = int(np.nanargmin(shares))
        return Finding(
            f"In the shortest waves, {named(subject.models[model])} has "
            f"{percent(float(shares[model]))} of the truth's variance"
            + (", the least of any model" if np.isfinite(shares).sum() > 1 else ""),
            (f"Over all waves, it has {percent(float(overall[model]))}.",),
        )

    return Content(finding, data, leads)


SECTION = Section(
    "spectra",
    "Spectra",
    build,
    reading="Features get smaller to the right. A line that drops below the truth's, and so below "
    "a ratio of 1, is a blurred forecast: good for RMSE, bad for extremes.",
    note="The variance of single members along rows of the grid, by the number of waves in a row. "
    "The heading takes the shorter half of the waves; it describes this sample and has no "
    "interval.",
    missing="On a grid, add --metric default --metric spectrum --metric spectrum_of_truth to see "
    "blur.",
)
