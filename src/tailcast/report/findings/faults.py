"""Where a model departs from a perfect forecast: extremes, rare probabilities and spread."""

import math
from collections import defaultdict

from tailcast.report.findings.evidence import (
    TOO_SMALL,
    Finding,
    departs,
    interval_text,
    ratio_departs,
)
from tailcast.report.subject import Score, View
from tailcast.report.words import agree, amount, named, number
from tailcast.scores.families.rarity import bin_labels

# A fault must be large enough to matter, as well as beyond noise.
_SHARE_OF_RMSE = 0.1
_OCCURRENCE_FACTOR = 1.2
_SPREAD_FACTOR = 1.1
_SEVERITY_BIAS = 0.03
_SHAPE_GAP = 0.02
_FEWEST_VALUES = 20


def tail_of(view: View) -> str | None:
    """The scored tail on the side of the view's event, else the first."""
    tails = view.subject.about.get("tails", [])
    side = "lower" if view.sign < 0 else "upper"
    return next((tail for tail in tails if tail.endswith(side)), next(iter(tails), None))


def extremes(view: View) -> Finding:
    """Only reach, or a gap from a calibrated ensemble, shows that extremes are under-predicted."""
    tail, asked = tail_of(view), "reach" in view.subject.results.receipt.get("metrics", ())
    if tail is None:
        return Finding("Bias by rarity", unsure=asked)
    sign = -1 if tail.endswith("lower") else 1
    side = "low" if sign < 0 else "high"
    sentences: dict[str, str] = {}
    sides: dict[Score, int] = {}
    judged = False
    for metric, at in (("bias_gap", view), ("reach", view.nearest("reach"))):
        errors = {score.model: score.value for score in at.scores("rmse")}
        for model, bins in _rarest_first(at, metric, tail).items():
            judged = True
            tolerance = _SHARE_OF_RMSE * errors.get(model, 0)
            fault = next((s for s in bins if departs(view.subject, s, 0, tolerance)), None)
            if fault and model not in sentences:
                sides[fault] = 1 if sign * fault.value > 0 else -1
                sentences[model] = _extreme_sentence(at, metric, fault, sign)
    if claims := _claims(sides, f"{{how}}-predict{{s}} {side} extremes", "under", "over"):
        return Finding(claims, tuple(sentences.values()), _faulted(sides))
    if judged:
        return Finding(f"No tested model clearly under-predicts {side} extremes")
    return Finding(
        f"There is too little evidence to say if {side} extremes are under-predicted", unsure=asked
    )


def _rarest_first(view: View, metric: str, tail: str) -> dict[str, list[Score]]:
    by_model = defaultdict(list)
    for label in reversed(bin_labels(tail)):
        for score in view.scores(metric, label):
            if score.has_interval and score.n >= _FEWEST_VALUES:
                by_model[score.model].append(score)
    return by_model


def _extreme_sentence(view: View, metric: str, score: Score, sign: int) -> str:
    short = sign * score.value < 0
    size = amount(abs(score.value), view.subject.scores[metric].units, 2)
    interval = interval_text(score, math.copysign(1, score.value))
    band, model = _band_text(score.event), named(score.model)
    if metric == "bias_gap":
        how = "further short" if short else "less short"
        return (
            f"On {band.format('observations')}, {model} falls {size} {how} than it would if "
            f"calibrated ({interval})."
        )
    hours = view.subject.leads[view.lead]
    when = "" if math.isnan(hours) else f" at {hours:g} h"
    how = "fall {} short of" if short else "go {} beyond"
    return (
        f"For {model}{when}, {band.format('values')} {how.format(size)} the truth's ({interval})."
    )


def _band_text(label: str) -> str:
    """As in "the highest 0.5% of {}"."""
    low, high = map(float, label.rpartition("P")[2].split("-"))
    if high == 100 or low == 0:
        return f"the {'highest' if low else 'lowest'} {high - low:g}% of {{}}"
    return f"{{}} between percentiles {low:g} and {high:g}"


def tail_shape(view: View) -> Finding:
    tails = view.subject.scores["xi_gap"].events
    side = "lower" if view.sign < 0 else "upper"
    tail = side if side in tails else tails[0]
    scores = view.scores("xi_gap", tail)
    sides = {score: departs(view.subject, score, 0, _SHAPE_GAP) for score in scores}
    sentences = tuple(
        f"The ξ of {named(score.model)} is {number(abs(score.value), 2)} "
        f"{'below' if side < 0 else 'above'} the truth's on average ({interval_text(score, side)})."
        for score, side in sides.items()
        if side
    )
    if claims := _claims(
        sides,
        f"show{{s}} too {{how}} {'a' if tail == 'lower' else 'an'} {tail} tail",
        "thin",
        "heavy",
    ):
        return Finding(claims, sentences, _faulted(sides))
    if any(score.has_interval for score in scores):
        return Finding(f"No model's {tail} tail is clearly too thin or too heavy")
    return Finding(f"{TOO_SMALL.capitalize()} whether the tails have the right shape")


def occurrence(view: View, event: str = "this event") -> Finding:
    scores = view.scores("occurrence_ratio", view.event)
    rate = next(iter(view.scores("base_rate", view.event)), None)
    enough = rate is None or (rate.value * rate.n >= _FEWEST_VALUES and rate.has_interval)
    enough &= not _biased(view)
    sides = {score: _occurrence_side(view, score) * enough for score in scores}
    sentences = tuple(
        _occurrence_sentence(view, score)
        for score, side in sides.items()
        if side or math.isinf(score.value)
    )
    claims = _claims(sides, "call{s} {how}", f"{event} too often", f"{event} too rarely")
    if claims:
        return Finding(claims, sentences, _faulted(sides))
    suspects = {
        score: int(score.low > _OCCURRENCE_FACTOR) - int(score.high < 1 / _OCCURRENCE_FACTOR)
        for score in scores
    }
    if enough and (
        hint := _claims(suspects, "may call {how}", f"{event} too often", f"{event} too rarely")
    ):
        figures = [_occurrence_sentence(view, score) for score, side in suspects.items() if side]
        return Finding(hint, (*figures, "That could be noise among so many checks."))
    if enough and any(score.has_interval for score in scores):
        return Finding(f"No model clearly calls {event} too rarely or too often", sentences)
    return Finding(
        f"{TOO_SMALL.capitalize()} whether rare probabilities are right",
        sentences,
        unsure=bool(scores),
    )


def _biased(view: View) -> bool:
    """A threshold set by a few of the scored values makes even a perfect forecast look wrong."""
    return view.event in view.subject.about.get("biased_events", ())


def _occurrence_side(view: View, score: Score) -> int:
    """A ratio has no interval when some resamples hold no forecast of the event at all."""
    if not score.has_interval:
        return int(score.value > _FEWEST_VALUES)
    return ratio_departs(view.subject, score, _OCCURRENCE_FACTOR)


def _occurrence_sentence(view: View, score: Score) -> str:
    model = named(score.model)
    if math.isinf(score.value):
        return (
            f"{model} never gave {view.values} any chance, yet they came: its ratio is unbounded."
        )
    interval = interval_text(score) if score.has_interval else "too few calls for an interval"
    return f"The event came {number(score.value, 2)} times as often as {model} said ({interval})."


def severity(view: View, event: str = "this event") -> Finding:
    scores = [s for s in view.scores("severity_bias", view.event) if s.n >= _FEWEST_VALUES]
    sides = {s: departs(view.subject, s, 0, _SEVERITY_BIAS) for s in scores if not _biased(view)}
    sentences = tuple(
        f"When it came, it was {'worse' if side < 0 else 'milder'} than {named(score.model)} "
        f"foresaw (severity bias {number(score.value, 2)}; {interval_text(score)})."
        for score, side in sides.items()
        if side
    )
    claims = _claims(sides, "make{s} {how}", f"{event} too mild", f"{event} too severe")
    return Finding(claims, sentences, _faulted(sides))


def dispersion(view: View) -> Finding:
    if not (scores := view.scores("spread_skill")):
        return Finding("Where the truth falls among the members")
    sides = {score: ratio_departs(view.subject, score, _SPREAD_FACTOR) for score in scores}
    sentences = tuple(
        f"The spread of {named(score.model)} is {number(score.value, 2)} times its error "
        f"({interval_text(score)})."
        for score, side in sides.items()
        if side
    )
    if claims := _claims(sides, "spread{s} too {how}", "little", "much"):
        return Finding(claims, sentences, _faulted(sides))
    if any(score.has_interval for score in scores):
        return Finding("No ensemble clearly spreads too little or too much")
    return Finding(f"{TOO_SMALL.capitalize()} whether the spread is right")


def _faulted(sides: dict[Score, int]) -> tuple[str, ...]:
    return tuple(score.model for score, side in sides.items() if side)


def _claims(sides: dict[Score, int], pattern: str, below: str, above: str) -> str:
    """As in "A and B spread too little; C spreads too much"."""
    return "; ".join(
        f"{named(*models)} {pattern.format(s=agree(models, 's', ''), how=how)}"
        for wanted, how in ((-1, below), (1, above))
        if (models := [score.model for score, side in sides.items() if side == wanted])
    )
