"""The benchmark harness's tables and its check of answers. No time is asserted."""

import sys
from functools import partial
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.__main__ import PAGE, chosen
from benchmarks.cases import CASES
from benchmarks.harness import table
from benchmarks.harness.bench import Bench, Rival
from benchmarks.harness.table import Row

BLANK = f"Before.\n\n{table.BEGIN}\n{table.END}\n\nAfter.\n"
ORDER = ["grids.small", "grids.large", "models.ept"]


def row(seconds, peer=None, floor=None, **more):
    rivals = {"peer": peer and ("rival", peer), "floor": floor and ("reading", floor)}
    return Row("verify", f"input of {seconds}", table.PYTHON, seconds, **rivals, **more)


def written(page, python, order=ORDER, **rows):
    cells = [table.cells(name.replace("_", "."), own, python) for name, own in rows.items()]
    return table.merged(page, cells, [python, "a machine", "numpy"], order)


def test_a_row_shows_its_ratios_and_marks_one_under_the_goal():
    fast = table.cells("a.b", row(0.05, peer=1.5, floor=0.02, megabytes=1234.4), "3.12")
    assert fast[4:10] == ["50 ms", "1,234 MB", "rival: 1.5 s", "30x", "reading: 20 ms", "2.5x"]
    assert table.cells("a.b", row(1, peer=2), "3.12")[7] == "2.0x"
    assert table.cells("a.b", row(1, peer=1.99), "3.12")[7] == "**1.9x** (!)"


def test_a_missing_peer_is_named_and_gives_no_ratio():
    cells = table.cells("a.b", row(1, missing=["scores"]), "3.12")
    assert cells[6:8] == ["**not installed: scores**", ""]


def test_the_worst_ratio_comes_last():
    rows = {"a": [row(4, peer=1), row(1, peer=9)], "b": [row(2, peer=3), row(5, floor=1)]}
    lines = table.worst(rows).splitlines()
    assert [line.split()[0] for line in lines if "verify" in line] == ["5.0x", "1.5x", "0.25x"]


def test_a_partial_run_replaces_only_its_own_cases():
    page = written(BLANK, "3.11", models_ept=row(7), grids_large=row(8), grids_small=row(9))
    page = written(page, "3.12", grids_large=row(3))
    assert page.startswith("Before.\n\n") and page.endswith("\n\nAfter.\n")
    assert "input of 8" not in page
    places = [page.index(f"input of {seconds}") for seconds in (9, 3, 7)]
    assert places == sorted(places)
    assert "| 3.11 | a machine" in page and "| 3.12 | a machine" in page
    assert written(page, "3.12", grids_large=row(3)) == page


def test_a_deleted_case_leaves_the_page_with_its_interpreter():
    page = written(written(BLANK, "3.11", models_ept=row(7)), "3.12", ORDER[:2], grids_small=row(1))
    assert "models.ept" not in page and "3.11" not in page


def test_a_page_without_markers_is_refused():
    with pytest.raises(ValueError, match="needs the lines"):
        written("Nothing.", "3.12", grids_small=row(1))


def test_the_manual_has_the_markers():
    page = PAGE.read_text("utf-8")
    assert page.count(table.BEGIN) == page.count(table.END) == 1


def test_heavy_cases_run_only_on_request():
    assert not any(case.heavy for case in chosen([], heavy=False).values())
    assert chosen([], heavy=True) == CASES
    assert list(chosen(["scaling.disk"], heavy=False)) == ["scaling.disk"]
    assert "grids.float64" in chosen(["untuned"], heavy=False)


def test_a_race_needs_equal_answers(tmp_path):
    bench = Bench(tmp_path, quick=True)
    race = partial(bench.race, "job", "input", python=lambda: [1.0, 2.0], answer=list)
    race(peers=[Rival("same", lambda: [1.0, 2.0]), Rival("gone", None, ["no_such_library"])])
    assert (bench.rows[0].peer[0], bench.rows[0].missing) == ("same", ["no_such_library"])
    with pytest.raises(AssertionError, match="other"):
        race(peers=[Rival("other", lambda: [1.0, 2.1])])
    assert len(bench.rows) == 1


def test_an_input_is_built_once_and_again_if_it_was_interrupted(tmp_path):
    calls = []

    def build(folder, size):
        calls.append(size)
        (folder / "data").mkdir()
        if len(calls) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Bench(tmp_path).keep(build, 1)
    folders = [Bench(tmp_path).keep(build, size) for size in (1, 1, 2)]
    assert calls == [1, 1, 2] and folders[0] == folders[1] != folders[2]
