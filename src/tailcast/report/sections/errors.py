"""Where on the grid each model goes wrong."""

import numpy as np

from tailcast.report.findings.evidence import Finding
from tailcast.report.maps import Places
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject, View
from tailcast.report.words import amount, place_text

_TITLES = {"rmse": "RMSE", "bias": "Bias", "crps": "CRPS"}


def error_maps(subject: Subject, places: Places) -> list[dict]:
    return [
        {"id": name, "title": title}
        | places.layer(subject.by_model(f"map_{name}"), centred=name == "bias")
        for name, title in _TITLES.items()
    ]


def build(subject: Subject) -> Content | None:
    if subject.array("map_rmse") is None or subject.array("series_truth") is not None:
        return None  # The stations' section maps their errors.
    if (places := Places.of(subject)) is None:
        return None
    leads = subject.leads_along("map_lead")
    maps = error_maps(subject, places)

    def finding(view: View) -> Finding:
        errors = maps[0]["at"][:, leads.index(view.lead)]
        if np.isnan(errors).all():
            return Finding("Errors by place")
        point = int(np.nansum(errors, axis=0).argmax())
        row, column = divmod(point, places.lon.size) if places.regular else (point, point)
        there, units = errors[:, point], subject.about.get("units", "")
        sizes = dict.fromkeys(amount(float(end(there)), units) for end in (np.nanmin, np.nanmax))
        return Finding(
            f"Errors are largest near {place_text(places.lat[row], places.lon[column])}",
            (f"The RMSE there is {' to '.join(sizes)}{', by model' * (len(sizes) > 1)}.",),
        )

    return Content(finding, {"places": places.describe(), "leads": leads, "maps": maps}, leads)


SECTION = Section(
    "errors",
    "Error maps",
    build,
    follows=("lead",),
    reading="All maps share one colour scale. Errors are usually largest where the weather varies "
    "most.",
    note="Each point is scored over the starts at which the truth and every model have a value. "
    "The maps describe this sample, and single points have no intervals.",
)
