"""Does each ensemble know how wrong it will be?"""

from tailcast.report.findings.faults import dispersion
from tailcast.report.room import curves, detail_leads
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject


def build(subject: Subject) -> Content | None:
    data = curves(subject, ["rank_histogram"])
    if data or "spread_skill" in subject.scores:
        return Content(dispersion, data, detail_leads(subject))
    return None


SECTION = Section(
    "spread",
    "Spread",
    build,
    reading="A trustworthy ensemble has a ratio of 1 and flat ranks. A U shape means that the "
    "truth falls outside the members too often; a slope means a bias.",
    note="The spread-skill ratio is corrected for the number of members. The rank histogram "
    "counts where the truth falls among the sorted members, with ties shared out; 1 is what "
    "chance gives. Errors in the observations, and stations that a grid cannot resolve, also make "
    "an ensemble look too narrow.",
    missing="Needs an ensemble: a forecast with two or more members.",
)
