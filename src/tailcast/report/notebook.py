"""Results in a notebook: the summary as a table, and the page's figures one at a time."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

import pandas as pd

from tailcast.errors import InputError
from tailcast.report import summary
from tailcast.report.arranging import subjects_of
from tailcast.report.omissions import get_inferences
from tailcast.report.page import render
from tailcast.report.sections import SECTIONS
from tailcast.report.subject import Subject
from tailcast.study.results import Results
from tailcast.weather.times import HOUR, parse_duration
from tailcast.weather.variables import canonical_name

_FRAME_HEIGHT = 860


@dataclass(frozen=True, repr=False)
class Figure:
    """One section of the report, with its controls and downloads. A notebook displays it.

    Attributes:
        name: One of `Results.figures`.
        html: A whole page, which works offline.
    """

    name: str
    html: str

    @classmethod
    def of(
        cls,
        results: Results,
        name: str,
        *,
        variable: str | None = None,
        group: str | None = None,
        region: str | None = None,
        lead: str | None = None,
        event: str | None = None,
        models: Sequence[str] | None = None,
    ) -> "Figure":
        """The section `name`, with its controls at these settings."""
        _require("figure", name, figure_names(results))
        subjects = subjects_of(results)
        if variable is not None:
            variable = canonical_name(variable)
            _require("variable", variable, [subject.variable for subject in subjects])
            subjects = [subject for subject in subjects if subject.variable == variable]
        _require("group", group, [subject.group for subject in subjects])
        subject = next(own for own in subjects if group in (None, own.group))
        start = _setting(subject, region, lead, event, models)
        section = next(section for section in SECTIONS if section.name == name)
        return cls(name, render([results], section, start))

    def __repr__(self) -> str:
        return f"<Figure: {self.name}>"

    def _repr_html_(self) -> str:
        # ASCII, so that the scripts keep their hashes whatever the notebook's encoding.
        page = html.escape(self.html).encode("ascii", "xmlcharrefreplace").decode()
        return (
            f'<iframe title="{self.name}" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:{_FRAME_HEIGHT}px;border:0" '
            f'srcdoc="{page}"></iframe>'
        )


def figure_names(results: Results) -> list[str]:
    """The sections of the report that these results can fill."""
    subjects = subjects_of(results)
    return [
        section.name
        for section in SECTIONS[1:]
        if any(own.kind in section.kinds and section.build(own) for own in subjects)
    ]


def results_html(results: Results) -> str:
    """The ranked tables and findings that a command prints, as HTML."""
    parts = []
    if results.receipt.get("simulated"):
        parts.append(f"<p><strong>{summary.SIMULATED}</strong></p>")
    for title, detail, table, sentences in summary.blocks(results):
        parts.append(f"<p><strong>{html.escape(title)}</strong> {html.escape(detail)}</p>")
        flat = table.rename(columns=lambda column: column.replace("\n", " "))
        with pd.option_context("display.max_colwidth", None):
            parts.append(flat.to_html(index=False, border=0) if len(flat) else "")
        parts.append(f"<ul>{''.join(f'<li>{html.escape(line)}</li>' for line in sentences)}</ul>")
    if inferences := get_inferences(results):
        items = "".join(f"<li>{html.escape(line)}</li>" for line in inferences)
        parts.append(f"<p><strong>{summary.INFERENCES_TITLE}</strong></p><ul>{items}</ul>")
    return "".join([*parts, f"<p>{html.escape(summary.left_out(results))}</p>"])


def _setting(
    subject: Subject,
    region: str | None,
    lead: str | None,
    event: str | None,
    models: Sequence[str] | None,
) -> str:
    hours = None if lead is None else f"{parse_duration(lead) / HOUR:g}"
    _require("region", region, subject.regions)
    _require("lead", hours and f"{hours}h", [f"{h:g}h" for h in subject.leads[:-1]])
    _require("event", event, subject.events)
    for model in models or ():
        _require("model", model, subject.models)
    chosen = {"variable": subject.id, "region": region, "lead": hours, "event": event}
    hidden = [("hide", model) for model in subject.models if models and model not in models]
    return urlencode([*((key, value) for key, value in chosen.items() if value), *hidden])


def _require(what: str, wanted: str | None, known: Sequence[str]) -> None:
    if wanted is not None and wanted not in known:
        choices = ", ".join(dict.fromkeys(filter(None, known))) or "none"
        raise InputError(f"These results have no {what} '{wanted}'. They have: {choices}.")
