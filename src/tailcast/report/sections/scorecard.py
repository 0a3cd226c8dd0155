"""Models by variable and lead, against the reference."""

import numpy as np

from tailcast.report.findings.evidence import TOO_SMALL, Finding
from tailcast.report.packing import rounded
from tailcast.report.room import score_bits
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject, View
from tailcast.report.words import agree, named

_USUAL = ("crps", "rmse", "mae", "twcrps", "brier")


def build(subject: Subject) -> Content | None:
    metrics = dict.fromkeys([subject.average_metric, subject.tail_metric, *_USUAL])
    cards = {name: _card(subject, name) for name in metrics if name and name in subject.scores}
    data = {"cards": cards, "reference": subject.reference}
    return Content(_finding, data) if cards else None


def _card(subject: Subject, metric: str) -> dict | None:
    """The gain as a share of the reference's score, the difference, its interval and the mark."""
    gaps = subject.differences.get((metric, subject.reference or ""))
    if gaps is None or subject.reference is None:
        return None
    scores = subject.scores[metric]
    events = [scores.events.index(event) for event in gaps.events]
    theirs = scores.numbers[0, events][:, [subject.models.index(subject.reference)]]
    value, low, high, _, _, clear = gaps.numbers
    better = -value if subject.metric(metric)["better"] == "lower" else value
    with np.errstate(divide="ignore", invalid="ignore"):
        gain = np.where(value == 0, 0, better / np.abs(theirs))
    parts = np.stack([gain, value, low, high, clear])
    return {"events": gaps.events, "at": rounded(parts, score_bits(subject))}


def _finding(view: View) -> Finding:
    subject, metric, reference = view.subject, view.subject.average_metric, view.subject.reference
    gaps = subject.differences.get((metric or "", reference or ""))
    if not (gaps and metric and reference):
        return Finding("The scores at each lead")
    value, low, _, _, _, clear = gaps.numbers[:, 0, :, view.region]
    if np.isnan(low).all():
        return Finding(f"{TOO_SMALL.capitalize()} who beats {named(reference)}")
    better = (value < 0) == (subject.metric(metric)["better"] == "lower")
    wins = (clear == 1) & better
    title = subject.metric(metric)["title"]
    winners = [model for model, own in zip(subject.models, wins, strict=True) if own.any()]
    if not winners:
        return Finding(f"No model clearly beats {named(reference)} on {title} at any lead")
    always = (wins | np.isnan(value)).all(axis=1)
    steady = [model for model in winners if always[subject.models.index(model)]]
    models, when = (steady, "every lead scored") if steady else (winners, "some leads")
    when = f" at {when}" if subject.leads.size > 2 else ""
    verb = agree(models, "beats", "beat")
    return Finding(f"{named(*models)} {verb} {named(reference)} on {title}{when}")


SECTION = Section(
    "scorecard",
    "Scorecard",
    build,
    follows=("region",),
    reading="Each cell is how much better (▲) or worse (▼) a model is than the reference, whose "
    "own score heads each block. A grey cell could be noise.",
    note="Differences are paired: every model is resampled on the same blocks of starts. A cell "
    "is marked when its 95% interval excludes zero and its permutation test passes with the false "
    "discovery rate held at 5% (Benjamini and Hochberg) over every variable, lead and event of "
    "that score in the region. Each block has its own sample, so models are never compared across "
    "blocks.",
    missing="Score CRPS, RMSE or MAE to compare the models.",
)
