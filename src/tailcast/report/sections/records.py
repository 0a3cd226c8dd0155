"""Record-breaking events: did the models see them coming?"""

import pandas as pd

from tailcast.report.findings.evidence import TOO_SMALL, Finding, departs, interval_text
from tailcast.report.findings.ranking import comparison, rank
from tailcast.report.room import detail_leads
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject, View
from tailcast.report.words import agree, amount, date_text, named, number, place_text


def build(subject: Subject) -> Content | None:
    if "record_skill" not in subject.scores:
        return None
    events = subject.scores["record_skill"].events
    widest = {event: _widest(subject, event) for event in events}

    def finding(view: View) -> Finding:
        skill = _skill(view)
        return Finding(skill.heading, skill.sentences + widest[view.event])

    return Content(finding, {"events": events}, detail_leads(subject), events)


def _skill(view: View) -> Finding:
    scores = sorted(view.scores("record_skill", view.event), key=lambda score: -score.value)
    records = f"record {'lows' if view.sign < 0 else 'highs'}"
    if not scores:
        return Finding(f"No {records} were set here")
    if not any(score.has_interval for score in scores):
        return Finding(f"{TOO_SMALL.capitalize()} who can call {records}")
    best = scores[0]
    sentences = [
        f"The highest record skill is that of {named(best.model)}: {number(best.value, 2)} "
        f"({interval_text(best)})."
    ]
    if able := [score.model for score in scores if departs(view.subject, score, 0) > 0]:
        if (ranking := rank(view, "brier", view.event)) and ranking.winner:
            sentences.append(comparison(ranking, f"At calling {records}"))
        heading = f"{named(*able)} {agree(able, 'calls', 'call')} {records} better than"
    else:
        heading = f"No model clearly calls {records} better than"
    return Finding(f"{heading} their long-run rate does", tuple(sentences))


def _widest(subject: Subject, event: str) -> tuple[str, ...]:
    table = subject.table("records")
    if not len(table) or not len(rows := table[table.event == event]):
        return ()
    row, units = rows.loc[rows.margin.idxmax()], subject.about.get("units", "")
    place = f"station {row.station}" if row.station else place_text(row.lat, row.lon)
    return (
        f"The widest margin anywhere in the sample came on {date_text(pd.Timestamp(row.time))}"
        f"{place and f' at {place}'}: {amount(row.value, units, 4)}, "
        f"{amount(row.margin, units, 2)} beyond the old record.",
    )


SECTION = Section(
    "records",
    "Records",
    build,
    follows=("region", "lead", "event"),
    reading="Skill of 0 is no better than always quoting how often records fall, and 1 is "
    "perfect. Any forecast falls short of a record on average, so compare the models' errors with "
    "each other.",
    note="A record is the history's most extreme value at that point in that calendar month. "
    "Skill is 1 less the fair Brier score over that of the long-run rate, which is the rate in "
    "this sample unless the receipt gives another. The size of a record is its margin in local "
    "standard deviations. Whiskers and bands are 95% intervals.",
    missing="Give past years of the truth with --history, to see whether the models call records.",
)
