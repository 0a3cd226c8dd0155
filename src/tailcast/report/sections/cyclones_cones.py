"""Does each cone of uncertainty hold the share of storms that it should?"""

from tailcast.cyclones.presenting import CONE_TITLES
from tailcast.report.findings.evidence import Finding, departs
from tailcast.report.section import Content, Section
from tailcast.report.sections.cyclones import study_of
from tailcast.report.subject import Score, Subject
from tailcast.report.words import named

_SHARE = 2 / 3


def build(subject: Subject) -> Content | None:
    view = subject.overall()
    scores = [score for kind in CONE_TITLES for score in view.scores("cone_coverage", kind)]
    if not scores:
        return None
    shares = " to ".join(
        dict.fromkeys(f"{end(score.value for score in scores):.0%}" for end in (min, max))
    )
    who = "The cones" if len(scores) > 1 else _name(scores[0])
    faults = tuple(
        f"{_name(score)} is too {'wide' if side > 0 else 'narrow'}: it held {score.value:.0%} "
        f"(95% interval {score.low:.0%} to {score.high:.0%})."
        for score in scores
        if (side := departs(subject, score, _SHARE))
    )
    finding = Finding(f"{who} held {shares} of positions, against the 67% intended", faults)
    cones = [{"id": kind, "title": title.capitalize()} for kind, title in CONE_TITLES.items()]
    return Content(lambda _: finding, study_of(subject) | {"cones": cones, "share": _SHARE})


def _name(score: Score) -> str:
    return f"{named(score.model)}'s {CONE_TITLES[score.event]}"


SECTION = Section(
    "cyclones_cones",
    "Cones",
    build,
    follows=(),
    kinds=("cyclones",),
    reading="A cone should hold the storm's centre two times in three, which is the level line. "
    "Below it the cone is too narrow, and above it too wide. Bands are 95% intervals.",
    note="A cone is a circle around the forecast position at each lead. Its radius takes in two "
    "thirds of the ensemble's members, or of the model's errors in earlier storms, or is given "
    "with --cone-radii. It is about the centre only: damaging wind reaches well beyond it.",
)
