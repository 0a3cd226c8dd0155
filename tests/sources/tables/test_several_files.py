"""Files that begin alike are parsed together, and must give what they give one by one."""

import numpy as np
import pytest

from tailcast.errors import InputError
from tailcast.sources.tables import load_table, loading

from .test_providers import OPEN_METEO

HEAD = "Mast data\ndate;station;fc\n"
FIRST = HEAD + "2024-01-01;a;1,5\n;;\n2024-01-02;a;2,5\n\n"


@pytest.mark.parametrize(
    "second",
    [
        HEAD + "2024-01-03;a;3,5",
        HEAD + "2024-01-03;a;3.5\n",
        HEAD + "# checked\n2024-01-03;a;3,5\n",
        "FC,Date,Station\n3.5,2024-01-03,a\n",
    ],
)
def test_files_may_differ_in_anything(read, second):
    assert read([FIRST, second]).load().ravel().tolist() == [1.5, 2.5, 3.5]


def test_alike_files_take_one_parse_and_keep_their_lines(inputs, monkeypatch):
    paths = inputs([FIRST, HEAD + "\n2024-01-03;a;3,5\n"])
    monkeypatch.setattr(loading, "parse_text", None)
    table = load_table(paths)
    places = [(3, paths[0]), (5, paths[0]), (4, paths[1])]
    assert [table.where(row) for row in range(3)] == [f"line {n} of {p}" for n, p in places]


@pytest.mark.parametrize("rest", ["", "2024-01-03;a;3,5\n2024-01-04;a;4,5\n2024-01-05;a"])
def test_a_file_that_was_cut_short_is_named(inputs, rest):
    paths = inputs([FIRST, HEAD + rest])
    with pytest.raises(InputError, match=f"^{paths[1]}"):
        load_table(paths)


def test_open_meteo_keeps_its_offset_in_several_files(inputs):
    paths = inputs([OPEN_METEO, OPEN_METEO])
    one, both = (load_table(some).columns["valid_time"].to_numpy() for some in (paths[0], paths))
    np.testing.assert_array_equal(both, np.tile(one, 2))
