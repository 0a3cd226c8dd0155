"""The short ranked summary that commands print."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tailcast.pairing.variables import UNNAMED
from tailcast.report import headlines
from tailcast.report.arranging import subjects_of
from tailcast.report.findings.quantiles import level_of
from tailcast.report.findings.ranking import average_ranking, in_the_tail
from tailcast.report.findings.verdict import recorded, verdict
from tailcast.report.omissions import get_inferences, omissions
from tailcast.report.subject import Subject, View
from tailcast.report.words import (
    lead_title,
    leads_text,
    number,
    sample_text,
    span,
    split_names,
    units_text,
    variable_title,
)
from tailcast.study.results import Results
from tailcast.wording import counted

Block = tuple[str, str, pd.DataFrame, list[str]]  # A title, the sample, a table and findings.

SIMULATED = "Simulated data: these results are not about real weather or real models."
INFERENCES_TITLE = "How the inputs were interpreted"
_WIDEST = 100
_ROOM_FOR_NAMES = 18
_MOST_ROWS = 24
_MOST_REASONS = 2
_SHORT_TITLES = {
    "spread_skill": "Spread\n/ error",
    "twcrps": "twCRPS",
    "brier": "Brier",
    "occurrence_ratio": "Observed\n/ forecast",
    "quantile_score": "Quantile\nscore",
}
_NAME_IT = "For units and both tails, name the variable after the path: #variable=t2m,units=degC"


def print_summary(results: Results) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    console.width = min(console.width, _WIDEST)
    if results.receipt.get("simulated"):
        console.print(Text(SIMULATED, "bold yellow"), end="\n\n")
    for title, detail, table, findings in blocks(results):
        if title:
            console.print(Text.assemble((_plain(title), "bold"), f"  {_plain(detail)}".rstrip()))
        if len(table):
            console.print(_rich_table(_narrowed(table, console.width)))
        _print_list(console, findings)
        console.print()
    if inferences := get_inferences(results):
        console.print(Text(INFERENCES_TITLE, "bold"), end="")
        _print_list(console, inferences)
        console.print()
    console.print(Text(_plain(left_out(results)), "dim"))
    if results.receipt["kind"] == "verify" and (results.scores.variable == UNNAMED).any():
        console.print(Text(_NAME_IT, "dim"))


def blocks(results: Results) -> list[Block]:
    """One for each thing to be summarised."""
    kind = results.receipt["kind"]
    if kind == "extremes":
        return [_fit_block(subject) for subject in subjects_of(results)]
    if kind == "cyclones":
        return [_cyclone_block(results)]
    if kind != "verify":
        return _desk_blocks(results)
    return [
        (subject.title, _sample(view), ranked_table(view), sentences(view))
        for subject in subjects_of(results)
        for view in _views(subject)
    ]


def _desk_blocks(results: Results) -> list[Block]:
    """A table for each score of each instrument, which leaves room for the names."""
    found: list[Block] = []
    by_score = headlines.desk_scores(results).groupby(["metric", "variable"], sort=False)
    for (_, variable), rows in by_score:
        table = compact_table(rows, results.receipt).rename(columns={"Of": "Strategy"})
        score, units = table.pop("Score").iloc[0], table.pop("Units").iloc[0]
        each = "for each period" if rows.metric.iloc[0] == "imbalance_cost" else "in all"
        title = score if variable == "wind_power" else f"{score} in {variable}"
        found.append((title, f"({units} {each})".replace("( ", "("), table, []))
    return [*found[:-1], (*found[-1][:3], results.receipt.get("findings", []))]


def _cyclone_block(results: Results) -> Block:
    receipt, scores = results.receipt, headlines.cyclone_scores(results, _MOST_ROWS)
    sample = receipt["sample"]
    parts = [
        f"{receipt['protocol']['name']} protocol",
        *(counted(sample[f"{noun}s"], noun) for noun in ("storm", "issue")),
        sample_text(sample),
        "all leads" + f"; the first {_MOST_ROWS} errors" * (len(scores) > _MOST_ROWS),
    ]
    said = receipt["findings"] + headlines.cyclone_remarks(results)
    return "Cyclones", f"({', '.join(parts)})", compact_table(scores, receipt), said


def _fit_block(subject: Subject) -> Block:
    scores = subject.results.scores
    table = compact_table(scores[scores.variable == subject.variable], subject.results.receipt)
    several = subject.required("map_xi")[0].size > 1
    return subject.title, "(mean over the points)" * several, table, list(recorded(subject))


def _views(subject: Subject) -> list[View]:
    """The shared leads; if there are none, the first lead of each set of models."""
    view = subject.overall()
    if subject.shared_hours or subject.leads.size == 1:
        return [view]
    firsts = np.unique(subject.offered, axis=1, return_index=True)[1]
    return [replace(view, lead=int(lead)) for lead in sorted(firsts)]


def _sample(view: View) -> str:
    subject = view.subject
    hours = subject.leads[:-1].tolist()
    shown = subject.shared_hours or hours[view.lead : view.lead + 1]
    leads = leads_text(shown, every=shown == hours)
    if shown != hours:
        leads += " only: no other is shared" if subject.shared_hours else ": no lead is shared"
    about = subject.about | {"period": ()}
    parts = [units_text(subject.about.get("units")), sample_text(about), leads]
    return f"({', '.join(filter(None, parts))})"


def sentences(view: View) -> list[str]:
    """The verdict, and what differs in the other tail."""
    subject = view.subject
    views = [replace(view, event=event) for event in subject.headline_events] or [view]
    said = list(dict.fromkeys(line for own in views for line in verdict(own).sentences))
    tails = {line for own in views for line in in_the_tail(own)}
    if not said:
        return ["None of the chosen metrics ranks the models. The report draws them."]
    return sorted(said, key=lambda line: line != said[0] and line not in tails)


def ranked_table(view: View) -> pd.DataFrame:
    """Text, best model first. A rank with = cannot be told from the best."""
    subject, ranking = view.subject, average_ranking(view)
    models = [score.model for score in ranking.order] if ranking else subject.models
    table = pd.DataFrame({"Model": models}, index=models)
    if ranking and ranking.gaps:
        level = ranking.level if ranking.tested and not ranking.winner else []
        table.insert(0, "", ["1=" if m in level else f"{n}" for n, m in enumerate(models, 1)])
    wanted = [(name, "") for name in (subject.average_metric, "rmse", "bias", "spread_skill")]
    wanted += [(subject.tail_metric, view.event), ("occurrence_ratio", view.event)]
    if "few quantiles" in subject.about.get("forms", {}).values():
        cube = subject.scores.get("quantile_score")
        levels = sorted(cube.events, key=level_of) if cube else []
        wanted += [("quantile_score", level) for level in levels[:1] + levels[-1:]]
    for metric, event in dict.fromkeys(wanted):
        if metric and (scores := view.scores(metric, event)):
            title = _SHORT_TITLES.get(metric, subject.metric(metric)["title"])
            digits = 2 if metric == "bias" else 3
            cells = {s.model: number(s.value, digits, signed=metric == "bias") for s in scores}
            table[f"{title}\n{event}".strip()] = pd.Series(cells)
    return table.fillna("–") if set(table) - {"Model"} else pd.DataFrame()


def compact_table(rows: pd.DataFrame, receipt: dict[str, Any]) -> pd.DataFrame:
    """Text: the first scores over the whole area and all leads, where there are such."""
    for overall in (rows.region == "all", rows.lead_hours.isna()):
        if overall[rows.index].any():
            rows = rows[overall[rows.index]]
    rows = rows.head(_MOST_ROWS)
    known = receipt.get("metrics", {})
    keys = {
        "Variable": [variable_title(name, receipt) for name in rows.variable],
        "Model": rows.model,
        "Region": rows.region,
        "Lead": rows.lead_hours.map(lead_title),
        "Score": rows.metric.map(lambda name: known.get(name, {}).get("title", name)),
        "Of": rows.event,
    }
    table = pd.DataFrame({k: v for k, v in keys.items() if len(set(v)) > 1 or k == "Score"})
    table["Value"] = [
        f"{row.value:,.0f}" if row.metric == "peaks" else number(row.value, 4)
        for row in rows.itertuples()
    ]
    if rows.low.notna().any():
        table["95% interval"] = [
            span(low, high, 3) if pd.notna(low) else "–"
            for low, high in zip(rows.low, rows.high, strict=True)
        ]
    table["Units"] = rows.units.map(units_text)
    return table


def left_out(results: Results) -> str:
    found = omissions(results)
    lost = found[found.status == "left out"].sort_values("pairs", ascending=False, kind="stable")
    kind, nothing = results.receipt["kind"], "Nothing else" if len(lost) else "Nothing"
    if kind == "cyclones":  # Its remarks have told of whole issues.
        lost = lost[lost.pairs > 0]
    reasons = [
        f"{row.reason.rstrip('.')} ({_extent(row, kind)})".removesuffix(" ()")
        for row in lost.head(_MOST_REASONS).itertuples()
    ]
    text = (
        f"Left out: {'; '.join(reasons)}." if reasons else f"{nothing} was left out of the sample."
    )
    if len(lost) > len(reasons):
        text += " coverage.csv has the full account."
    elif (found.status == "not available").any():
        text += " coverage.csv explains any absent scores."
    return text


def _extent(row: Any, kind: str) -> str:
    count, noun = (row.pairs, "pair") if row.pairs else (row.starts, "start")
    if kind == "wind-power":
        count, noun = row.starts, "period"
    elif kind == "degree-days":
        noun = "decision"
    return "; ".join(filter(None, [counted(count, noun) if count else "", row.where]))


def _narrowed(frame: pd.DataFrame, width: int) -> pd.DataFrame:
    """Without the least telling columns, where they would leave the names no room."""

    def needed(title: str) -> int:
        longest = max(map(len, [*title.splitlines(), *frame[title]]))
        return min(longest, _ROOM_FOR_NAMES) + 2

    for title in ("Bias", _SHORT_TITLES["spread_skill"], "RMSE"):
        if title in frame.columns[3:] and sum(map(needed, frame)) > width:
            frame = frame.drop(columns=title)
    return frame


def _rich_table(frame: pd.DataFrame) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, header_style="dim")
    words = ("", "Model", "Variable", "Region", "Score", "Of", "Strategy", "Units")
    for title in frame:
        if title in words:
            table.add_column(title, overflow="fold")
        else:
            table.add_column(title, justify="right", no_wrap=True)
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(_plain(cell)) for cell in row))
    return table


def _print_list(console: Console, lines: list[str]) -> None:
    """Wrapped here: a table would pad each line with spaces."""
    console.print()
    for line in lines:
        parts = enumerate(split_names(line))
        text = Text.assemble(*((_plain(part), "bold" if n % 2 else "") for n, part in parts))
        for number_in_line, wrapped in enumerate(text.wrap(console, console.width - 3)):
            wrapped.rstrip()
            console.print(Text("   " if number_in_line else " - ") + wrapped)


def _plain(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\xa0]", " ", text)
