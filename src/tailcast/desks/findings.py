"""Close a desk's books: its results, and what the intervals allow us to say of them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.desks.book import Book, cumulative, ledger_of
from tailcast.desks.scoring import SCORES, score_tables
from tailcast.desks.settings import Desk
from tailcast.pairing import Entry
from tailcast.sources import Field
from tailcast.study.estimation.accounting import coverage_table
from tailcast.study.estimation.inference import FEWEST_CASES, discoveries
from tailcast.study.results import Results, array_suffix
from tailcast.study.storing.receipt import describe_reading, new_receipt
from tailcast.weather.times import time_text

_MOST_MODELS = 3  # Whose strategies are compared in words.
_OTHER, _LEVEL = "<other>", "cannot be told from"
# Each is a strategy and the one that it is held against.
_CONTESTS = {
    "wind-power": [("quantile", "mean"), ("calibrated", "mean"), ("calibrated", "quantile")],
    "degree-days": [("mean", "climatology"), ("calibrated", "mean")],
}


def close_books(
    desk: Desk,
    books: Sequence[Book],
    fields: Mapping[str, Field],
    *,
    entries: list[Entry],
    tables: dict[str, pd.DataFrame],
    terms: dict[str, Any],
    remarks: list[str],
    series: xr.Dataset | None = None,
) -> Results:
    """`terms` go into the receipt, `remarks` after the findings, `series` with the first book."""
    kind, ledgers = books[0].desk, [ledger_of(book) for book in books]
    scored = score_tables(ledgers, reference=desk.reference, resamples=desk.resamples)
    if simulated := ", ".join(dict.fromkeys(f.origin for f in fields.values() if f.simulated)):
        entries.append(
            Entry("note", f"Simulated data, not real weather: {simulated}.", code="simulated")
        )
    if any(ledger["days"].size < FEWEST_CASES for ledger in ledgers):
        few = f"No interval: there are fewer than {FEWEST_CASES} days to resample."
        entries.append(Entry("not available", few, code="no_interval"))
    lead = None if desk.lead is None else desk.lead_hours
    variable = books[0].variable if len(books) == 1 else ""
    entries = [replace(e, variable=e.variable or variable, lead_hours=lead) for e in entries]

    parts = [cumulative(book) for book in books]
    parts[0] = parts[0].merge(xr.Dataset() if series is None else series)
    arrays = [
        part.rename({name: f"{name}{array_suffix(book.variable, '')}" for name in part.variables})
        for book, part in zip(books, parts, strict=True)
    ]
    findings = list(_findings(books[0], scored))
    described = desk.described()
    receipt = new_receipt(
        kind,
        simulated=bool(simulated),
        **described,
        read={
            label: describe_reading(_whole(field), described["sources"][label])
            for label, field in fields.items()
        },
        metrics={name: {"title": s.title, "better": s.better} for name, s in SCORES[kind].items()},
        desk={
            "variables": [book.variable for book in books],
            "models": books[0].models,
            "strategies": books[0].strategies,
            "sites": books[0].sites,
            "currency": books[0].currency,
            "period": [time_text(books[0].times[0]), time_text(books[0].times[-1])],
            **terms,
            "remarks": remarks,
        },
        findings=findings + remarks,
    )
    scores, differences = scored.pop("scores"), scored.pop("differences")
    coverage = coverage_table(entries)
    return Results(
        scores, differences, coverage, receipt, xr.merge(arrays), scored | tables, ledgers
    )


def _whole(field: Field) -> tuple[Field, np.ndarray, np.ndarray]:
    leads = 1 if field.leads is None else field.leads.size
    return field, np.arange(field.times.size), np.arange(leads)


def _findings(book: Book, tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    """Which model, then which strategy, then how much of what could be gained."""
    if tables["scores"].low.isna().all():
        yield f"With fewer than {FEWEST_CASES} days there are no intervals, so nothing is compared."
        return
    scores, models, strategies = (
        table[(table.variable == book.variable) & (table.region == "all")]
        for table in (tables["scores"], tables["differences"], tables["strategy_differences"])
    )
    metric, is_wind = next(iter(SCORES[book.desk])), book.desk == "wind-power"
    stages = ["quantile" if is_wind else "mean", "calibrated"]
    models = models[(models.metric == metric) & models.event.isin(stages)]
    strategies = _contests(strategies[strategies.metric == metric], book.desk)
    rows = [*models.itertuples(), *strategies.itertuples()]
    stands = discoveries(np.array([row.p_value for row in rows], float))
    judged = [(row, _verdict(row, book, sure)) for row, sure in zip(rows, stands, strict=True)]

    where = "" if is_wind else f" in {book.variable.removeprefix('degree_day_')}"
    against: dict[str, list[str]] = defaultdict(list)  # Models by what is said of them.
    for model in models.model.unique():
        before, after = (
            verdict.replace(_OTHER, f"'{row.reference}'")
            for row, verdict in judged[: len(models)]
            if row.model == model
        )
        against[f"{before}{where}; afterwards it {after}"].append(model)
    for text, names in sorted(against.items(), key=lambda item: item[0].count(_LEVEL)):
        yield f"Before calibration, {_each(names)} {text}."
    within: dict[str, list[str]] = defaultdict(list)
    for model in book.models:
        said = [
            f"the {row.event} {'bid' if is_wind else 'strategy'} "
            + verdict.replace(_OTHER, f"the {row.reference} one")
            for row, verdict in judged[len(models) :]
            if row.model == model
        ]
        if said:
            within["; ".join(said)].append(model)
    shown = list(within.items())[:_MOST_MODELS]
    yield from (f"With {_each(names)}{where}, {text}." for text, names in shown)
    if len(within) > len(shown):
        yield "strategy_differences.csv compares the other models' strategies."
    yield from _shares(book, scores)


def _each(models: list[str]) -> str:
    *others, last = (f"'{model}'" for model in models)
    return f"each of {', '.join(others)} and {last}" if others else last


def _contests(strategies: pd.DataFrame, desk: str) -> pd.DataFrame:
    contests = pd.MultiIndex.from_frame(strategies[["event", "reference"]])
    strategies = strategies[contests.isin(_CONTESTS[desk])]
    # Without members, the quantile is the mean under another name.
    alike = strategies.model[(strategies.event == "quantile") & (strategies.value == 0)]
    mentions = (strategies.event == "quantile") | (strategies.reference == "quantile")
    return strategies[~(strategies.model.isin(alike) & mentions)]


def _shares(book: Book, scores: pd.DataFrame) -> Iterator[str]:
    own = scores[(scores.event == "calibrated") & (scores.model == book.models[0])]
    share = own.set_index("metric").value
    if book.times.size >= 100 and share.notna().all():
        yield (
            f"After calibration, '{book.models[0]}' kept {share.gain_share:.0%} of what "
            f"perfect foresight gains over climatology. Of its losses, "
            f"{share.worst_loss_share:.1%} fell in its worst 1% of periods and "
            f"{share.extreme_loss_share:.1%} in the 1% with the most extreme weather."
        )


def _verdict(row: Any, book: Book, stands: bool) -> str:
    """What a difference shows, with `_OTHER` for what it is taken from."""
    if np.isnan(row.low):
        return f"has too few days to be compared with {_OTHER}"
    if not stands or row.low <= 0 <= row.high:
        return f"{_LEVEL} {_OTHER}"
    verb, each = ("costs", " a period") if book.desk == "wind-power" else ("earns", "")
    low, high = sorted(map(abs, (row.low, row.high)))
    amount = f"{_number(abs(row.value))} {book.currency}".strip()
    side = "more" if row.value > 0 else "less"
    return f"{verb} {amount}{each} {side} than {_OTHER} ({_number(low)} to {_number(high)})"


def _number(value: float) -> str:
    size = math.floor(math.log10(value))
    return f"{round(value, 2 - size):,.{max(0, 1 - size)}f}"
