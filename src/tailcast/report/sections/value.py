"""What acting on each forecast is worth."""

import math

from tailcast.report.findings.evidence import TOO_SMALL, Finding, departs, interval_text
from tailcast.report.room import curves, detail_leads
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject, View
from tailcast.report.words import listed, named, percent

_CURVES = ("economic_value", "potential_value", "roc_hit_rate", "roc_false_alarm_rate")
_COST_LOSS = (0.01, 0.05, 0.2)


def build(subject: Subject) -> Content | None:
    data = curves(subject, _CURVES) if subject.events else {}
    return Content(_finding, data, detail_leads(subject)) if "economic_value" in data else None


def _finding(view: View) -> Finding:
    """For the cost-loss ratio nearest to the event's rate, where a forecast is worth most."""
    rate = next((score.value for score in view.scores("base_rate", view.event)), 0) or 0.05
    ratio = min(_COST_LOSS, key=lambda ratio: abs(math.log(ratio / rate)))
    scores = sorted(view.scores(f"value_at_{ratio}", view.event), key=lambda score: -score.value)
    if not any(score.has_interval for score in scores):
        return Finding(f"{TOO_SMALL.capitalize()} what these forecasts are worth")
    best, user = scores[0], f"a user whose protection costs {ratio:.0%} of the loss"
    each = (
        f"{percent(s.value)} with {named(s.model)} ({interval_text(s, 100)})" for s in scores[:3]
    )
    sentence = f"For {user}, the share of a perfect forecast's saving is {listed(each)}."
    if departs(view.subject, best, 0) <= 0:
        many = " That could be noise among so many checks." if best.low > 0 else ""
        return Finding("Even the best forecast here may be worth nothing", (sentence + many,))
    heading = f"Acting on {named(best.model)} saved {percent(best.value)} of what foresight would"
    return Finding(heading, (sentence,))


SECTION = Section(
    "value",
    "Value",
    build,
    follows=("region", "lead", "event"),
    reading="Find your own cost of protection, as a share of the loss that it prevents. 1 is "
    "perfect knowledge; at 0 or below, you do as well by always or never protecting.",
    note="Relative economic value (Richardson, 2000). At face value, the user acts when the "
    "forecast probability exceeds the cost-loss ratio. Potential value picks the best trigger on "
    "the sample that scores it, so it is optimistic: even a forecast without skill gets some. The "
    "axis stops just below zero; hover or download for lower values.",
    missing="Needs an event that occurred in the sample: name one with --event.",
)
