"""Tropical cyclones: every model and quantity, with no combined rank."""

import numpy as np
import pandas as pd

from tailcast.report.findings.evidence import Finding
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject, View
from tailcast.report.words import agree, amount, listed, named, number, units_text
from tailcast.study.estimation.inference import discoveries

_KEYS = ["metric", "variable", "model", "lead_hours"]
_MOST_NAMED = 3  # Quantities in a heading.


def build(subject: Subject) -> Content | None:
    if not leads_its_study(subject):
        return None
    receipt, scores = subject.results.receipt, subject.results.scores
    scores, gaps = scores[scores.event.fillna("") == ""], judged_differences(subject)
    metrics = [name for name in receipt["metrics"] if name in set(scores.metric)]
    variables = list(receipt["variables"])
    leads = np.unique(scores.lead_hours.to_numpy(float))
    grid = pd.MultiIndex.from_product([metrics, variables, subject.models, leads])
    parts = [
        *scores.set_index(_KEYS)[["value", "low", "high", "storms"]]
        .reindex(grid)
        .to_numpy(float)
        .T,
        gaps.set_index(_KEYS).side.reindex(grid).to_numpy(float),
    ]
    units = scores.groupby(["metric", "variable"]).units.first().map(units_text)
    data = study_of(subject) | {
        "metrics": [
            {"id": name, **subject.metric(name), "units": units[name].to_dict()} for name in metrics
        ],
        "variables": [{"id": name, "title": title} for name, title in receipt["variables"].items()],
        "leads": ["all" if np.isnan(hours) else f"{hours:g}" for hours in leads],
        "at": np.reshape(parts, (len(parts), len(metrics), len(variables), -1, leads.size)),
        "reference": receipt["settings"]["reference"],
        "protocol": "Protocol {name}. {description}".format(**receipt["protocol"]),
    }
    errors = scores[scores.metric == "mae"]
    return Content(lambda view: _finding(view, errors, gaps), data)


def opening(subject: Subject) -> Content:
    """The verdict of a page that has only cyclones."""
    receipt = subject.results.receipt
    heading = _comparison(subject, judged_differences(subject), np.nan)
    if heading is None and len(subject.models) > 1:
        heading = "This sample describes the models, but cannot rank them"
    elif heading is None:
        row = next(_errors_at(subject.results.scores, np.nan).itertuples())
        title, size = receipt["variables"][row.variable], amount(row.value, row.units)
        heading = f"{named(row.model)} has a mean {title} error of {size}"
    finding = Finding(heading, tuple(receipt["findings"]))
    return Content(lambda _: finding, {"context": context_of(subject)})


def leads_its_study(subject: Subject) -> bool:
    """What belongs to the whole study is kept once, with its first quantity."""
    return subject.variable == subject.results.scores.variable.iloc[0]


def context_of(subject: Subject) -> str:
    return "Tropical cyclones" + " (simulated)" * bool(subject.results.receipt.get("simulated"))


def study_of(subject: Subject) -> dict[str, str]:
    """How a figure of the whole study is labelled, and told from those of other folders."""
    sample = subject.about["space"]
    return {
        "study": f"{', '.join(subject.models)}: {sample}",
        "context": f"{context_of(subject)} · {sample}",
    }


def judged_differences(subject: Subject) -> pd.DataFrame:
    """With `side`: the sign of each that stands. A score at one lead is one family of tests."""
    gaps = subject.results.differences
    gaps = gaps[(gaps.event.fillna("") == "") & gaps.low.notna()]
    p_values, clear = gaps.p_value.to_numpy(float), np.zeros(len(gaps), bool)
    for family in gaps.groupby([gaps.metric, gaps.lead_hours.fillna(-1)]).indices.values():
        clear[family] = discoveries(p_values[family])
    return gaps.assign(side=np.sign(gaps.value) * (clear & (gaps.low * gaps.high > 0)))


def _errors_at(table: pd.DataFrame, hours: float) -> pd.DataFrame:
    at = table.lead_hours.isna() if np.isnan(hours) else table.lead_hours == hours
    return table[at & (table.metric == "mae")]


def _finding(view: View, errors: pd.DataFrame, gaps: pd.DataFrame) -> Finding:
    subject, hours = view.subject, view.subject.leads[view.lead]
    sizes = _sizes(subject, _errors_at(errors, hours))
    heading = _comparison(subject, gaps, hours)
    return Finding(heading, (f"{sizes}.",)) if heading else Finding(sizes)


def _comparison(subject: Subject, gaps: pd.DataFrame, hours: float) -> str | None:
    """Each quantity is judged apart. None where nothing can be compared."""
    gaps = _errors_at(gaps, hours)
    if not len(gaps):
        return None
    titles, reference = subject.results.receipt["variables"], named(gaps.reference.iloc[0])
    clear = gaps[gaps.side != 0]
    if not len(clear):
        return f"These storms do not tell {named(*gaps.model.unique())} from {reference}"
    claims: dict[str, list[str]] = {}
    for model, own in clear.groupby("model", sort=False):
        sides = [
            f"{word} {_quantities([titles[name] for name in own.variable[own.side == side]])}"
            for side, word in ((-1, "smaller errors in"), (1, "larger errors in"))
            if (own.side == side).any()
        ]
        claims.setdefault(", but ".join(sides), []).append(model)
    said = [
        f"{named(*models)} {agree(models, 'has', 'have')} {claim}"
        for claim, models in claims.items()
    ]
    if len(said) > 2:
        return f"{clear.model.nunique()} models clearly differ from {reference} in some quantity"
    return f"Against {reference}, {'; '.join(said)}"


def _quantities(titles: list[str]) -> str:
    return listed(titles) if len(titles) <= _MOST_NAMED else f"{len(titles)} quantities"


def _sizes(subject: Subject, errors: pd.DataFrame) -> str:
    """How large the first few quantities' errors are, which ranks nothing."""
    rows, parts = list(errors.itertuples()), []
    for variable, title in subject.results.receipt["variables"].items():
        if own := [row for row in rows if row.variable == variable]:
            ends = sorted(row.value for row in own)
            size = " to ".join(dict.fromkeys(number(ends[at]) for at in (0, -1)))
            parts.append(f"{size}\u00a0{own[0].units} in {title}")
    if not parts:
        return "No errors were scored at this lead"
    return f"Forecasts are off on average by {listed(parts[:_MOST_NAMED])}"


SECTION = Section(
    "cyclones",
    "Cyclones",
    build,
    follows=("lead",),
    kinds=("cyclones",),
    reading="Read along a row: each quantity has its own sample, so there is no combined rank. "
    "Small figures are 95% intervals. A shaded cell differs from the reference beyond noise.",
    note="A pair counts only where the best track and every model that offers the quantity have a "
    "value. An ensemble is scored by its mean. Intervals resample whole storms, and need five. A "
    "cell is marked when its paired interval excludes zero and its permutation test passes with "
    "the false discovery rate held at 5% over the table. A 10-minute wind is never scored against "
    "a 1-minute one. The heading always judges the mean absolute error.",
    missing="Run tailcast cyclones, then join its folder to this one with tailcast report.",
)
