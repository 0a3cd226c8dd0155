"""The same forecasts, priced on a trading desk."""

from typing import Any

from tailcast.report.findings.evidence import TOO_SMALL, Finding, interval_text
from tailcast.report.section import Content, Section
from tailcast.report.subject import Score, Subject, View
from tailcast.report.words import amount, named, number, time_texts, units_text

# The receipt's findings test up to this many differences for each model. Bonferroni's bound over
# them all means that a heading never calls a difference that they leave open.
_TESTS_PER_MODEL = 5


def build(subject: Subject) -> Content | None:
    desk = subject.results.receipt.get("desk")
    if desk is None:
        return None
    totals = {
        name: subject.by_model(f"cumulative_{name}")
        for name in ("gain", "cost", "profit")
        if subject.array(f"cumulative_{name}") is not None
    }
    data = {
        "strategies": subject.labels("strategy"),
        "times": time_texts(subject.required("time")),
        "totals": totals,
        "currency": desk["currency"],
        "volume": units_text(desk.get("volume_units")),
        "terms": desk["remarks"],
    }
    return Content(_finding, data)


def opening(subject: Subject) -> Content:
    """The verdict of a page that has only desks."""
    return Content(lambda view: Finding(_headline(view), _verdicts(view) or _shares(view)))


def _finding(view: View) -> Finding:
    """With several models, each one's strategies would be too much to read: see the table."""
    several = len(view.subject.models) > 1
    said = [text for text in _verdicts(view) if not (several and text.startswith("With "))]
    return Finding(_headline(view), (*_gain(view), *(said or _shares(view))))


def _verdicts(view: View) -> tuple[str, ...]:
    """The receipt's findings, which are about its first variable at all sites together."""
    subject, receipt = view.subject, view.subject.results.receipt
    desk: dict[str, Any] = receipt["desk"]
    if subject.variable != desk["variables"][0] or subject.regions[view.region] != "all":
        return ()
    texts = [text for text in receipt["findings"] if text not in desk["remarks"]]
    for model in subject.models:
        texts = [text.replace(f"'{model}'", named(model)) for text in texts]
    return tuple(texts)


def _ranked(view: View, metric: str) -> list[Score]:
    return sorted(view.scores(metric, "calibrated"), key=lambda score: -score.value)


def _headline(view: View) -> str:
    gains, shares = _ranked(view, "gain"), _ranked(view, "gain_share")
    if not (gains and gains[0].has_interval):
        return f"{TOO_SMALL.capitalize()} what a forecast is worth"
    best, *others = gains
    simulated = view.subject.results.receipt["desk"].get("counterparty") == "past years"
    start = "Against a simulated market and after calibration" if simulated else "After calibration"
    if not (shares and any(gain.low > 0 for gain in gains)):
        who = "no model clearly beats" if others else f"{named(best.model)} does not clearly beat"
        return f"{start}, {who} climatology"
    most, least = (_percent(shares[at].value) for at in (0, -1))
    kept = f"{named(best.model)} keeps {most}"
    if others and all(_beats(view, best.model, other.model) for other in others):
        kept = f"{named(best.model)} earns most, and keeps {most}"
    elif others:
        kept = f"the models keep {' to '.join(dict.fromkeys([least, most]))}"
    return f"{start}, {kept} of what perfect foresight gains"


def _beats(view: View, model: str, rival: str) -> bool:
    gap = view.difference("gain", "calibrated", model, rival)
    level = 0.05 / (_TESTS_PER_MODEL * len(view.subject.models))
    return gap is not None and gap.low > 0 and gap.p_value <= level


def _gain(view: View) -> tuple[str, ...]:
    currency, gains = view.subject.results.receipt["desk"]["currency"], _ranked(view, "gain")
    if len(gains) > 1:
        ends = f"{number(gains[-1].value)} to {amount(gains[0].value, currency)}"
        return (f"The calibrated strategies gained {ends} over climatology.",)
    return tuple(
        f"With {named(gain.model)}, the calibrated strategy ended "
        f"{amount(abs(gain.value), currency)} {'behind' if gain.value < 0 else 'ahead of'} "
        f"climatology ({interval_text(gain, -1 if gain.value < 0 else 1)})."
        for gain in gains
    )


def _shares(view: View) -> tuple[str, ...]:
    raw = {score.model: score.value for score in view.scores("gain_share", "mean")}
    return tuple(
        f"{named(score.model)} kept {_percent(raw[score.model])} of the perfect gain with its raw "
        f"mean, and {_percent(score.value)} after calibration."
        for score in _ranked(view, "gain_share")
        if score.model in raw
    )


def _percent(share: float) -> str:
    return f"{round(100 * share):,}%".replace("-", "−")


SECTION = Section(
    "desks",
    "Desks",
    build,
    follows=("region",),
    kinds=("backtest",),
    reading="Each line is a running total; one site of several shows only where it ended. "
    "Climatology trades without a forecast, and perfect foresight knows the outcome: a forecast's "
    "worth is how much of the gap between them it closes. Small figures are 95% intervals.",
    note="Each decision uses only what was known at the time, and every model and strategy is "
    "settled on the same periods. Mean and quantile trade on the raw members; calibrated first "
    "corrects them with earlier outcomes. Intervals resample blocks of days. They can overlap "
    "where one strategy is still clearly better, because all face the same weather; the sentences "
    "use paired differences. Cost is the revenue lost against bidding the actual output, for each "
    "period and site. Expected shortfall is the mean loss in the worst 5% of periods. "
    "Drawdown is the largest fall from a peak, and has no interval. Extreme weather is the 1% of "
    "periods with the strongest wind or highest output, or the most unusual temperature. Lines "
    "keep up to 1,000 times.",
    missing="Run tailcast backtest, then join its folder to this one with tailcast report.",
)
