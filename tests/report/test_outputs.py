"""The summary, the command, the notebook and the page as a file."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from report.studies import MARKUP, study, world
from typer.testing import CliRunner

import tailcast
from tailcast.cli import app
from tailcast.errors import InputError
from tailcast.report import write_report
from tailcast.report.maps import _unwrapped
from tailcast.report.packing import FULL_BITS, rounded
from tailcast.report.summary import blocks, print_summary
from tailcast.study.results import is_our_page


@pytest.fixture(scope="module")
def results():
    return study({"worse": {"error": 3}, "[bold]better\x1b[2J": {}, MARKUP: {"error": 6}})


def test_the_summary_ranks_models_within_80_columns(results, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    print_summary(results)
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text and "Simulated" not in text
    first = next(line for line in text.splitlines() if line.startswith(" 1 "))
    scores = results.scores.query("metric == 'crps' and region == 'all' and lead_hours.isna()")
    assert "[bold]better" in first and f"{scores.value.min():.2f}" in first


@pytest.mark.parametrize(
    ("leads", "expected"),
    [
        ([0], [("24 h: no lead is shared", ["ens"]), ("48 h: no lead is shared", ["det"])]),
        ([0, 1], [("48 h only: no other is shared", ["ens", "det"])]),
    ],
)
def test_the_summary_names_the_leads_behind_its_numbers(leads, expected):
    truth, forecast = world(starts=40)
    models = {"ens": forecast().isel(lead=leads), "det": forecast(size=1).isel(lead=[1])}
    results = tailcast.verify(models, truth, metrics=["crps"], resamples=200)
    found = [(detail, table) for _, detail, table, _ in blocks(results)]
    assert [(d.rpartition(", ")[2][:-1], list(t.Model)) for d, t in found] == expected
    for detail, table in found:
        hours = float(detail.rpartition(", ")[2][:2])
        scores = results.scores.query(f"region == 'all' and lead_hours == {hours}")
        np.testing.assert_allclose(table.CRPS.astype(float), sorted(scores.value), atol=0.005)


def test_the_summary_keeps_the_names_in_a_narrow_terminal(results, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "66")
    print_summary(results)
    assert re.search(r"^ 2 +worse ", capsys.readouterr().out, re.MULTILINE)


def test_fitted_tails_are_summarised_by_variable(capsys):
    print_summary(tailcast.extremes(world(starts=3000, stations=1)[0], tail="upper"))
    text = capsys.readouterr().out
    assert text.startswith("2 m temperature\n") and " - Upper tail: " in text
    assert re.search(r"Peaks +upper +\d+ ", text)


@pytest.mark.slow
def test_a_page_replaces_only_a_page(results, tmp_path):
    page = write_report([results], tmp_path / "page.html")
    assert is_our_page(write_report([results], page))
    page.write_text("<html>My own notes")
    for target in (page, tmp_path):
        with pytest.raises(InputError, match="is not a tailcast report"):
            write_report([results], target)
    assert page.read_text() == "<html>My own notes"
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]


@pytest.mark.slow
def test_the_command_rebuilds_and_joins(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        results.save(name)
    (tmp_path / "a/report.html").unlink()
    assert CliRunner().invoke(app, ["report", "a"]).exit_code == 0
    assert "Study 2" not in (tmp_path / "a/report.html").read_text()
    assert CliRunner().invoke(app, ["report", "a", "b"]).exit_code == 0
    assert "Study 2" in (tmp_path / "report.html").read_text()
    assert isinstance(CliRunner().invoke(app, ["report", "."]).exception, InputError)


@pytest.mark.slow
def test_the_command_includes_each_part_once(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replace(results, parts={"part": results}).save("run")
    for folders in (["run"], ["run/part", "run"]):
        assert CliRunner().invoke(app, ["report", *folders, "-o", "page.html"]).exit_code == 0
        assert (tmp_path / "page.html").read_text().count('<h3 class="study">') == 2


@pytest.mark.slow
def test_writing_a_page_does_not_import_plotly(results, tmp_path):
    folder = results.save(tmp_path / "run")
    code = (
        "import sys, tailcast; tailcast.load_results(sys.argv[1]).report(sys.argv[2]);"
        "assert 'plotly' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, folder, tmp_path / "page.html"], check=True)


@pytest.mark.slow
def test_a_notebook_gets_a_table_and_figures_by_name(results):
    html = results._repr_html_()
    assert "<table" in html and "<img" not in html and "&lt;img" in html
    assert {"scorecard", "skill", "extremes", "stations"} <= set(results.figures)
    assert "fields" not in results.figures
    with pytest.raises(InputError, match="no figure 'fields'"):
        results.figure("fields")
    with pytest.raises(InputError, match="They have: 24h, 48h"):
        results.figure("skill", lead="5d")


def test_rounding_keeps_five_digits_and_what_is_not_a_number():
    values = np.random.default_rng(0).normal(size=999) * 10.0 ** np.arange(-13, 14).repeat(37)
    np.testing.assert_allclose(rounded(values, FULL_BITS), values, rtol=1.6e-5)
    odd = np.array([np.nan, -np.nan, np.inf, -np.inf, 0])
    np.testing.assert_array_equal(rounded(odd), odd)


@pytest.mark.parametrize(
    ("lon", "expected"),
    [([350, 0, 10], [-10, 0, 10]), ([170, 180, -170], [170, 180, 190]), ([200], [-160])],
)
def test_a_map_is_not_cut_through_its_places(lon, expected):
    assert _unwrapped(np.array(lon)).tolist() == expected
