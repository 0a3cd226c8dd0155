"""Tail calibration: are rare probabilities right?"""

from tailcast.report.findings import faults
from tailcast.report.findings.evidence import Finding
from tailcast.report.room import curves, detail_leads
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject, View

_CURVES = (
    "severity_curve",
    "combined_curve",
    "severity_curve_published",
    "reliability",
    "reliability_probability",
    "reliability_if_calibrated",
)


def build(subject: Subject) -> Content | None:
    if "occurrence_ratio" not in subject.scores or not subject.events:
        return None
    return Content(_finding, curves(subject, _CURVES), detail_leads(subject))


def _finding(view: View) -> Finding:
    often, severe = faults.occurrence(view), faults.severity(view)
    heading = severe.heading if severe.faulted and not often.faulted else often.heading
    return Finding(heading, often.sentences + severe.sentences)


SECTION = Section(
    "calibration",
    "Calibration",
    build,
    follows=("region", "lead", "event"),
    reading="A ratio above 1 means that the event came more often than the model said. A severity "
    "curve below the diagonal means that, when it came, it was worse than the model said.",
    note="After Allen, Koh, Segers and Ziegel (2024). The occurrence ratio is events observed "
    "over probability forecast; it is unbounded, and marked ∞, where a model gave the event no "
    "chance. The severity curve is the distribution of the observed excess within the forecast's "
    "own tail. It is drawn in rank form, which a calibrated ensemble of any size passes; the "
    "published form fails even a perfect one. A model that never reaches the threshold gets a "
    "perfect severity curve, so the combined curve multiplies the two. Bands are 95% at each "
    "point.",
    missing="Needs an event: name one with --event, or give enough values for percentiles.",
)
