"""Quantiles, such as P10, P50 and P90: how honest and how sharp they are."""

from tailcast.report.findings.quantiles import METRIC, furthest, level_of
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject


def build(subject: Subject) -> Content | None:
    if METRIC not in subject.scores:
        return None
    return Content(furthest, {"levels": sorted(subject.scores[METRIC].events, key=level_of)})


SECTION = Section(
    "quantiles",
    "Quantiles",
    build,
    reading="One observation in ten should fall below a P10, and nine in ten below a P90. A line "
    "flatter than the diagonal means that the range is too narrow. A lower quantile score is "
    "better.",
    note="The quantile score is the pinball loss. An observation equal to the quantile counts as "
    "half below it, so many ties, such as dry days or zero output, move even a perfect forecast "
    "off the diagonal. So does taking the outer quantiles of a small ensemble. Bands are 95% "
    "intervals.",
)
