"""How cyclone errors grow with the lead."""

from tailcast.report.findings.evidence import Finding
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject, View
from tailcast.report.words import amount, number


def build(subject: Subject) -> Content | None:
    return Content(_finding) if "mae" in subject.scores else None


def _finding(view: View) -> Finding:
    """A description of the first and last leads: it compares no models."""
    subject, ends = view.subject, []
    for lead in sorted({0, max(subject.leads.size - 2, 0)}):
        errors = [score.value for score in View(subject, 0, lead, "").scores("mae")]
        if errors:
            least, most = number(min(errors), 2), number(max(errors), 2)
            size = amount(max(errors), subject.scores["mae"].units, 2)
            ends.append(f"{f'{least} to ' * (least != most)}{size} at {subject.leads[lead]:g} h")
    return Finding(f"{subject.title} error is {', and '.join(ends)}")


SECTION = Section(
    "cyclones_lead",
    "Cyclone errors",
    build,
    follows=(),
    kinds=("cyclones",),
    reading="Bands are 95% intervals, drawn where a lead has five storms or more. Errors are "
    "forecast minus best track, so a storm forecast too weak has too high a pressure and too low "
    "a wind.",
    note="Fewer storms last to the longer leads, so the sample changes along each line. Along and "
    "across track are positive ahead of, and to the right of, the best track's motion. Bands can "
    "overlap where one model is still clearly better, because all face the same storms; the "
    "scorecard above allows for that.",
)
