"""Assemble the page from results."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from tailcast.arguments import several
from tailcast.errors import InputError
from tailcast.outputs import staged
from tailcast.report import packing, words
from tailcast.report.arranging import subjects_of
from tailcast.report.omissions import omissions
from tailcast.report.room import detail_leads, score_bits
from tailcast.report.section import Content, Section
from tailcast.report.sections import SECTIONS
from tailcast.report.subject import Subject, View, arranged
from tailcast.scores.families import rarity
from tailcast.study.results import PAGE, PAGE_MARK, Results, is_our_page, load_results, redact_paths

ResultsOrFolder = Results | str | os.PathLike

# Drawn one lead at a time, so a large study keeps only their detail leads.
_BINNED = {*(metric.name for metric in rarity.METRICS), "record_bias"}
_MOST_SENTENCES = 4  # Under a section's heading. With many models, the figure says the rest.


def write_report(
    results: ResultsOrFolder | Sequence[ResultsOrFolder], page: str | os.PathLike | None = None
) -> Path:
    """Write the report: one HTML file that works offline. The twin of `tailcast report`.

    Args:
        results: Results, a results folder, or several of either for one page.
        page: The file to write, which may replace only an earlier report. By default it is
            report.html, inside a lone folder or else in the working directory.

    Returns:
        The page's path.

    Examples:
        >>> import pandas as pd, tailcast
        >>> days = pd.date_range("2024-01-01", periods=3)
        >>> table = pd.DataFrame({"time": days, "obs": [1, 2, 3], "forecast": [2, 2, 4]})
        >>> tailcast.report.write_report(tailcast.verify(table, metrics="mae"), "page.html").name
        'page.html'
    """
    named = several(results)
    folders = {Path(f).expanduser().resolve(): f for f in named if not isinstance(f, Results)}
    loaded = {path: load_results(folder) for path, folder in folders.items()}
    within = {path / name for path, own in loaded.items() for name in own.parts}
    studies = [own for own in named if isinstance(own, Results)]
    home = Path(named[0]) if len(folders) == 1 and not studies else Path()
    studies += [own for path, own in loaded.items() if path not in within]
    page = Path(page or home / PAGE).expanduser()
    if os.path.lexists(page) and not is_our_page(page):
        raise InputError(
            f"{page} exists and is not a tailcast report. Choose another page with -o."
        )
    text = render([part for own in studies for part in (own, *own.parts.values())])
    with staged(page) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
    return page


def render(results: Sequence[Results], only: Section | None = None, start: str = "") -> str:
    """The page, or `only` one section of it, with the controls at `start` (as in a URL)."""
    packer = ThreadPoolExecutor(1)
    packing_plotly = packer.submit(packing.plotly_script)  # Meanwhile: zlib releases the GIL.
    packer.shutdown(wait=False)
    results = [redact_paths(own) for own in results]
    sections = (only,) if only else SECTIONS
    subjects = [subject for own in results for subject in subjects_of(own)]
    subjects.sort(key=lambda subject: subject.kind != "verify")
    if not subjects:
        raise InputError("These results hold no scores, so there is nothing to report.")
    described = [_describe(subject, sections) for subject in subjects]
    _tell_apart(described, subjects, results)
    data = {
        "subjects": described,
        "models": list(dict.fromkeys(model for subject in subjects for model in subject.models)),
        "sections": [{"name": s.name, "follows": s.follows, "kinds": s.kinds} for s in sections],
        "start": start,
    }
    script = packing.page_script(tuple(section.name for section in sections))
    plotly, plotly_hash = packing_plotly.result()
    return _template().render(
        mark=PAGE_MARK,
        hashes=f"{packing.script_hash(script.encode())} {plotly_hash}",
        script=script,
        plotly=plotly,
        packed=packing.pack(data),
        sections=sections,
        alone=only is not None,
        opening=_opening(subjects[0]),
        style=(packing.WEB / "page.css").read_text(encoding="utf-8"),
        studies=[(own, omissions(own)) for own in results],
        simulated=[bool(own.receipt.get("simulated")) for own in results],
        words=words,
    )


@cache
def _template() -> jinja2.Template:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(packing.WEB),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("page.html")


def _opening(subject: Subject) -> Any:
    """The verdict as plain HTML, for previews that run no script."""
    content = SECTIONS[0].build(subject)
    return content and content.finding(subject.overall())


def _describe(subject: Subject, sections: Sequence[Section]) -> dict[str, Any]:
    units, view = subject.about.get("units"), subject.overall()
    contents = {s: s.build(subject) for s in sections if subject.kind in s.kinds}
    return {
        "id": subject.id,
        "title": subject.title,
        "kind": subject.kind,
        "simulated": bool(subject.results.receipt.get("simulated")),
        "units": words.units_text(units),
        "sample": words.sample_text(subject.about),
        "models": subject.models,
        "members": [subject.about.get("members", {}).get(model, 1) for model in subject.models],
        "regions": [{"id": name, "title": words.region_title(name)} for name in subject.regions],
        "leads": [
            {"id": "all" if np.isnan(hours) else f"{hours:g}", "title": subject.lead_title(lead)}
            for lead, hours in enumerate(subject.leads)
        ],
        "events": [{"id": e, "title": words.event_text(e, units)} for e in subject.events],
        "start": {"region": subject.regions[view.region], "lead": view.lead, "event": view.event},
        "scores": {name: _scores(subject, name) for name in subject.scores},
        "sections": {
            section.name: _with_findings(subject, section, content)
            for section, content in contents.items()
            if content
        },
    }


def _scores(subject: Subject, name: str) -> dict[str, Any]:
    cube, about = subject.scores[name], subject.metric(name)
    events = cube.events
    if about.get("per") == "event" and subject.events:  # Records have scores of their own.
        events = [event for event in events if not event.endswith("record")]
    numbers = packing.rounded(
        arranged(cube.numbers[:3], 1, cube.events, events), score_bits(subject)
    )
    binned = name in _BINNED
    if binned:
        numbers[..., np.setdiff1d(range(subject.leads.size), detail_leads(subject))] = np.nan
    return about | {
        "binned": binned,
        "events": events,
        "units": words.units_text(cube.units),
        "at": numbers,
    }


def _with_findings(subject: Subject, section: Section, content: Content) -> dict[str, Any]:
    """Every finding that the controls can call for, so that the script needs no statistics."""
    overall = subject.overall()
    leads = range(subject.leads.size)
    shown = [View(subject, 0, lead, "").among(content.leads or leads).lead for lead in leads]
    settings = product(
        range(len(subject.regions)) if "region" in section.follows else [overall.region],
        sorted(set(shown)) if "lead" in section.follows else [shown[-1]],
        (content.events or subject.events if "event" in section.follows else []) or [overall.event],
    )
    findings = {}
    for region, lead, event in settings:
        setting = {"region": region, "lead": lead, "event": event}
        finding = content.finding(View(subject, region, lead, event))
        key = "|".join(str(setting[control]) for control in section.follows)
        findings[key] = [
            finding.heading,
            *finding.sentences[: None if section is SECTIONS[0] else _MOST_SENTENCES],
        ]
    return {"data": content.data, "leads": shown, "findings": findings}


def _tell_apart(
    described: list[dict[str, Any]], subjects: list[Subject], results: Sequence[Results]
) -> None:
    """Where joined studies share a variable, number them as the receipts are numbered."""
    uses = Counter(own["id"] for own in described)
    for own, subject in zip(described, subjects, strict=True):
        if uses[own["id"]] > 1:
            number = list(results).index(subject.results) + 1
            own["id"] += f"/{number}"
            own["title"] += f", study {number}"
