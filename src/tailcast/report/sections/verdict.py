"""The opening: who is best, and what is wrong."""

from tailcast.report.findings.evidence import Finding
from tailcast.report.findings.verdict import recorded, verdict
from tailcast.report.section import Content, Section
from tailcast.report.sections import cyclones, desks, fit
from tailcast.report.subject import Subject


def build(subject: Subject) -> Content:
    if subject.kind == "verify":
        return Content(verdict, {"average": subject.average_metric, "tail": subject.tail_metric})
    if "desk" in subject.results.receipt:
        return desks.opening(subject)
    if subject.kind == "cyclones":
        return cyclones.opening(subject)
    said = recorded(subject)
    return Content(lambda view: Finding(fit.return_levels(view, 100, subject.title), said))


SECTION = Section(
    "verdict",
    "Verdict",
    build,
    follows=("region", "lead", "event"),
    kinds=("verify", "extremes", "backtest", "cyclones"),
)
