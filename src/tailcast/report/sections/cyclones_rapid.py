"""The tail of intensity: storms that strengthen fast."""

import pandas as pd

from tailcast.cyclones.presenting import worst_miss
from tailcast.report.findings.evidence import Finding
from tailcast.report.section import Content, Section
from tailcast.report.sections.cyclones import study_of
from tailcast.report.subject import Subject
from tailcast.report.words import date_text, named, number
from tailcast.wording import counted

_EVENT = "rapid intensification"


def build(subject: Subject) -> Content | None:
    view = subject.overall()
    hits, misses = view.scores("hits", _EVENT), view.scores("misses", _EVENT)
    if not hits:
        return None
    windows, counts = int(hits[0].value + misses[0].value), [int(hit.value) for hit in hits]
    if not windows:
        heading = "No storm intensified rapidly in these forecasts' windows"
    else:
        who = named(hits[0].model) if len(hits) == 1 else "The models"
        caught = " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
        heading = (
            f"{who} warned of rapid intensification in {caught if any(counts) else 'none'} of "
            f"the {counted(windows, 'window')} that had it"
        )
    table = subject.table("rapid_intensification")
    missed = table[table.outcome == "miss"] if len(table) else table
    worst = [
        _worst(missed[missed.model == model]) if len(missed) else "" for model in subject.models
    ]
    return Content(lambda _: Finding(heading), study_of(subject) | {"worst": worst})


def _worst(missed: pd.DataFrame) -> str:
    if not len(missed):
        return ""
    row = worst_miss(missed)
    seen, said = (
        number(round(change), 1, signed=True)
        for change in (row.observed_change_kt, row.forecast_change_kt)
    )
    return f"{row.title}, {date_text(row.end)}: {seen} kt, against {said} kt forecast"


SECTION = Section(
    "cyclones_rapid",
    "Intensification",
    build,
    follows=(),
    kinds=("cyclones",),
    reading="Rapid intensification is a rise of 30 kt or more in 24 hours. A useful model warns "
    "of many such rises with few false alarms. Whiskers are 95% intervals.",
    note="The rise is measured from the forecast's own first wind. An ensemble warns when at "
    "least half its members do; the Brier score uses the share that do. Windows overlap, so one "
    "episode counts several times. Read the two biases by category together: filed by what was "
    "observed, any imperfect forecast looks too weak in strong storms.",
)
