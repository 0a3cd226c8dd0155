"""Bias by rarity, and its two parts: reach and timing."""

from dataclasses import replace

from tailcast.report.findings import faults
from tailcast.report.room import detail_leads
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject
from tailcast.scores.families.rarity import bin_labels

_METRICS = {"bias_by_observed", "bias_by_forecast", "bias_gap", "reach"}


def build(subject: Subject) -> Content | None:
    if not (_METRICS & subject.scores.keys() and subject.about.get("tails")):
        return None
    view = subject.overall()
    tails = {e: faults.tail_of(replace(view, event=e)) for e in subject.events or [""]}
    leads = range(subject.leads.size)
    data = {
        "bins": {event: bin_labels(tail or "") for event, tail in tails.items()},
        "reachLeads": [replace(view, lead=lead).nearest("reach").lead for lead in leads],
    }
    return Content(faults.extremes, data, detail_leads(subject))


SECTION = Section(
    "extremes",
    "All extremes",
    build,
    follows=("region", "lead", "event"),
    reading="Events grow rarer to the right. Even a perfect ensemble falls short of what was "
    "observed (dotted), so judge a model by its distance from its own dotted line, or by its "
    "reach.",
    note="Each forecast is filed by the percentile that the observation, or the forecast, reached "
    "at that place, and the error of the ensemble mean is averaged in each band. Picking the most "
    "extreme observations picks those that outran their forecast, so that panel alone proves "
    "nothing. The dotted line lets each member play the truth. Reach compares the model's own "
    "most extreme values with the truth's, whenever they came; timing is the rest. A model is "
    "faulted only if the gap exceeds a tenth of its RMSE and survives an allowance for every "
    "check in the study.",
    missing="Needs enough values for percentiles: a longer period, more places, or --history.",
)
