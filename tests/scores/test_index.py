"""The manual's metric index against the code's catalogues."""

import re
from pathlib import Path

import pytest

from tailcast.cyclones import metrics as cyclones
from tailcast.desks.scoring import SCORES
from tailcast.study.catalogue import METRICS
from tailcast.study.extremes.tables import TITLES

PAGE = (Path(__file__).parents[2] / "docs/metrics.md").read_text(encoding="utf-8")
CATALOGUES = {
    "verify": set(METRICS),
    "extremes": set(TITLES),
    "backtest": {name for scores in SCORES.values() for name in scores},
    "cyclones": {metric.name for metric in cyclones.METRICS},
}


def entries(heading):
    """Each name's marks, formula, units, best value and source."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [re.split(r"(?<!\\)\|", row)[1:-1] for row in re.findall(r"^\| `.*", section, re.M)]
    return {
        name: [marks, *(cell.strip() for cell in cells)]
        for names, *cells in rows
        for name, marks in re.findall(r"`(.+?)`([^, ]*)", names)
    }


@pytest.mark.parametrize("command", CATALOGUES)
def test_the_index_lists_what_each_command_can_write(command):
    assert set(entries(command)) == CATALOGUES[command]


def test_directions_units_and_marks_are_those_of_the_code():
    for name, (marks, _, units, best, _) in entries("verify").items():
        metric = METRICS[name]
        assert best == ("" if metric.better is None else str(metric.better)), name
        assert (units == "y") == (metric.units == "{units}"), name
        assert ("*" not in marks) == metric.default, name
        assert "†" in marks or not metric.axis, name


def test_every_source_is_listed():
    listed = PAGE.split("\n## Sources\n")[1]
    for author, year in re.findall(r"([A-Z]\w+)(?: et al\.| and \w+)? \((\d{4})\)", PAGE):
        assert re.search(rf"^- .*{author}.*\({year}\)", listed, re.M), (author, year)
