"""The lower layer, its cache and its limits."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from tailcast.errors import InputError
from tailcast.sources.tables import load_table, loading
from tailcast.sources.tables.parsing import text as limits


def test_a_table_needs_no_times(save):
    table = load_table(save("Prices\nBasin,Spot Price (EUR/MWh)\nNA,1.5\n\nEP,\n"))
    assert table.get_texts(table.find("basin")).tolist() == ["NA", "EP"]
    np.testing.assert_equal(table.numbers(table.find("spot_price")), [1.5, np.nan])
    assert (table.units, table.where(1)) == ({"Spot Price": "EUR/MWh"}, "line 5")


@pytest.mark.parametrize(
    "text", ["rain\n0.5\n12\n", "Daily rain\nrain\n0,5\n12,0\n", "rain\n0,5\n12\n"]
)
def test_a_bare_series(save, text):
    assert load_table(save(text)).numbers("rain").tolist() == [0.5, 12]


@pytest.mark.parametrize("text", ["", "date,obs\n", "2024-01-01,1\n2024-01-02,2\n"])
def test_a_table_needs_a_header_and_rows(save, text):
    with pytest.raises(InputError, match="no header with rows"):
        load_table(save(text))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_quote_left_open_in_a_large_file_loses_no_rows(save, end):
    rows = ["station,obs,note", *[f"a,1.5,{'x' * 1000}"] * 5000]  # Over one of Arrow's blocks.
    assert len(load_table(save(end.join(rows).encode(), "sound.csv"))) == 5000
    rows[1000] = 'a,1.5,"open'
    with pytest.raises(InputError):
        load_table(save(end.join(rows).encode()))


def test_a_file_is_parsed_once_until_it_changes(read, save, monkeypatch):
    parsed, parse = [], loading.parse_text
    monkeypatch.setattr(loading, "parse_text", lambda *a: parsed.append(1) or parse(*a))
    path = save("date,obs,a,b\n2024-01-01,1,2,3\n")
    assert [read(path, name).load().item() for name in ("obs", "a", "b")] == [1, 2, 3]
    assert len(parsed) == 1
    path.write_text("date,obs,a,b\n2024-01-01,1,2,30\n")
    assert read(path, "b").load().item() == 30
    assert sum(path in key for key in loading._cache) == 1


def test_a_file_that_unpacks_too_far_is_refused(save, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", 1000)
    with pytest.raises(InputError, match="200 times its packed size"):
        load_table(save(gzip.compress(b"x\n" + b"1\n" * 10**6), "t.csv.gz"))
    numbers = "\n".join(map(str, range(5000)))
    assert len(load_table(save(gzip.compress(f"x\n{numbers}".encode()), "t.csv.gz"))) == 5000
    assert len(load_table(save(f"\ufeffx\n{numbers}"))) == 5000


def test_too_many_cells_columns_or_bytes_in_a_line(save, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="the limit is 20,000"):
        load_table(save(",".join(f"c{i}" for i in range(20_001)) + "\n" + "1," * 20_000 + "1\n"))
    with pytest.raises(InputError, match="1 MiB"):
        load_table(save("x" * 2**21))
    pd.DataFrame({"x": np.zeros(101)}).to_parquet(path := tmp_path / "t.parquet")
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="101 cells"):
        load_table(path)


def diagonal(size):
    times = pd.date_range("2020", periods=size, freq="h")
    return pd.DataFrame({"time": times, "station": np.arange(size) + 10**6, "obs": np.arange(size)})


def test_a_sparse_table_takes_memory_only_for_its_rows(read):
    frame = diagonal(10_000)  # 800 MB as a cube.
    tracemalloc.start()
    block = read(frame, role="truth").read(np.array([5, 7]), np.array([0]), slice(5, 8))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_equal(block[:, 0, 0], [[5, np.nan, np.nan], [np.nan, np.nan, 7]])
    assert peak < 20e6


def test_an_almost_empty_cube_is_refused(read):
    with pytest.raises(InputError, match="20,000 times x 1 leads x 1 members x 20,000 stations"):
        read(diagonal(20_000), role="truth")
