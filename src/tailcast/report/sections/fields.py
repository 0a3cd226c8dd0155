"""Each model's map beside the truth's."""

import numpy as np
import pandas as pd

from tailcast.report.findings.evidence import Finding
from tailcast.report.maps import Places
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject
from tailcast.report.words import date_text


def build(subject: Subject) -> Content | None:
    truth, places = subject.array("field_truth"), Places.of(subject, "field_")
    if truth is None or places is None:
        return None
    time = pd.Timestamp(subject.required("field_time")[()])
    ensembles = any(members > 1 for members in subject.about["members"].values())
    forms = ("member", "mean") if ensembles else ("member",)
    leads = subject.leads_along("field_lead")
    data = {
        "places": places.describe(),
        "leads": leads,
        "truth": places.layer(truth, trim=0.1),
        "forecasts": places.layer(np.stack([subject.by_model(f"field_{f}") for f in forms]))["at"],
    }
    heading = f"What each model drew for {date_text(time)}, {time:%H:%M} UTC"
    return Content(lambda _: Finding(heading), data, leads)


SECTION = Section(
    "fields",
    "Fields",
    build,
    follows=("lead",),
    reading="All maps share the truth's colour scale. Choose a longer lead above to watch "
    "features drift, fade or blur.",
    note="The time is the peak of the strongest storm, else the first that was scored. A large "
    "grid keeps every few rows and columns; nothing is averaged, because that would hide which "
    "model blurs.",
    missing="Verify on a grid to see each model's map beside the truth.",
)
