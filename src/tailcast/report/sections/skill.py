"""Any score by lead, the user's own included."""

from tailcast.report.findings.ranking import on_average
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject


def build(subject: Subject) -> Content | None:
    first = subject.average_metric or next(iter(subject.scores), None)
    return Content(on_average, {"first": first}) if first else None


SECTION = Section(
    "skill",
    "Skill",
    build,
    reading="Bands are 95% intervals. They can overlap where one model is still clearly better, "
    "because all models share the same easy and hard days; the scorecard allows for that.",
    note="Scores pool weighted sums over places and starts; grids are weighted by area. CRPS is "
    "the fair form, which does not favour large ensembles, and equals the absolute error for a "
    "single forecast. RMSE, MAE and bias use the ensemble mean. The heading always judges the "
    "main score.",
)
