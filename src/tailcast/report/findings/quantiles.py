"""How often the truth fell below each quantile.

These describe, and blame no model: ties, such as dry days, move even a perfect forecast's shares.
"""

from tailcast.report.findings.evidence import Finding, interval_text
from tailcast.report.subject import Score, View
from tailcast.report.words import listed, named, percent

METRIC = "quantile_coverage"


def level_of(label: str) -> float:
    return float(label.removeprefix("P")) / 100


def furthest(view: View) -> Finding:
    """For each model, the quantile whose share is furthest from its level."""
    worst = sorted((max(own, key=_gap) for own in _shares(view).values()), key=_gap, reverse=True)
    if not worst:
        return Finding("No quantile was scored here")
    sentences = tuple(
        f"The largest gap for {named(s.model)} is at {s.event}, with {percent(s.value)} of "
        f"observations below it ({interval_text(s, 100)}) for an ideal of {s.event[1:]}%."
        for s in worst
    )
    first = worst[0]
    heading = f"{percent(first.value)} of observations fell below the {first.event} of "
    return Finding(heading + named(first.model), sentences)


def stated(view: View) -> tuple[str, ...]:
    """A sentence for each model that gives only a few quantiles."""
    forms = view.subject.about.get("forms", {})
    return tuple(
        f"For {named(model)}, {listed(percent(s.value) for s in own)} of observations fell below "
        f"its {listed(s.event for s in own)}."
        for model, own in _shares(view).items()
        if forms.get(model) == "few quantiles"
    )


def _shares(view: View) -> dict[str, list[Score]]:
    cube, by_model = view.subject.scores.get(METRIC), dict[str, list[Score]]()
    for label in sorted(cube.events if cube else (), key=level_of):
        for score in view.scores(METRIC, label):
            by_model.setdefault(score.model, []).append(score)
    return by_model


def _gap(score: Score) -> float:
    return abs(score.value - level_of(score.event))
