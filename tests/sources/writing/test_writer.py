from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.errors import InputError
from tailcast.sources import open_fields
from tailcast.sources.field import Field, array_reader
from tailcast.sources.writing import writer
from tailcast.sources.writing.writer import Layout, forecast_writer
from tailcast.weather.space import Cells, Grid, Stations

RAIN = "total_precipitation"
SIX_HOURS = np.timedelta64(6 * 3600, "s")
STARTS = np.datetime64("2020-01-01", "s") + SIX_HOURS * np.arange(5)
LEADS = 2 * SIX_HOURS * np.arange(1, 4)
LAT, LON = np.array([53.0, 52.0, 51.0, 50.0]), np.array([-1.0, 0.0, 1.0, 2.5])
NAMES = np.array(["Åre", "b", "c", "d"])
SPACES = {
    "grid": Grid(LAT, LON[:3]),
    "longitude first": Grid(LAT, LON[:3], lon_first=True),
    "cells": Cells(LAT, LON, np.arange(1.0, 5), (2, 2), "curvilinear"),
    "stations": Stations(np.array(["007", "1", "2", "x"]), LAT, LON, LAT * 2, NAMES),
    "one series": Stations(np.array([""]), np.array([np.nan]), np.array([np.nan])),
}


def rain(space, members):
    values = np.random.default_rng(0).random((5, 3, members or 1, space.size), np.float32)
    values[1] = np.nan
    read, windows = array_reader(values), np.full(3, SIX_HOURS)
    field = Field(RAIN, "test", "mm", STARTS, LEADS, members or 1, space, values.dtype, read)
    return replace(field, windows=windows, simulated=True), Layout(STARTS, LEADS, members, space)


@pytest.mark.parametrize(("members", "chunk_values"), [(None, 10**6), (3, 80), (3, 9)])
@pytest.mark.parametrize("suffix", [".zarr", ".nc"])
@pytest.mark.parametrize("space", SPACES)
def test_what_is_written_reads_back(tmp_path, monkeypatch, space, suffix, members, chunk_values):
    monkeypatch.setattr(writer, "_CHUNK_VALUES", chunk_values)
    field, layout = rain(SPACES[space], members)
    with forecast_writer(path := tmp_path / f"out{suffix}", layout, {RAIN: field}, {}) as out:
        for block in layout.blocks():
            out.put(RAIN, block, field.load()[block.starts, block.leads, :, block.points])
    found = open_fields(path)
    assert list(found) == [RAIN] and list(tmp_path.iterdir()) == [path]
    np.testing.assert_array_equal(found[RAIN].load(), field.load())
    for name in ("units", "times", "leads", "windows", "simulated", "dtype"):
        np.testing.assert_array_equal(getattr(found[RAIN], name), getattr(field, name))
    assert type(found[RAIN].space) is type(field.space)
    for name in ("lat", "lon", "weights", "shape", "ids", "elevation", "names"):
        got, wanted = (getattr(f.space, name, None) for f in (found[RAIN], field))
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("rows", [21, 121, 721])
def test_chunks_hold_all_members_in_a_few_megabytes(rows):
    grid = Grid(np.linspace(-90, 90, rows), np.arange(2 * rows - 2))
    chunks = Layout(np.arange(1000), LEADS, 30, grid).chunks
    assert 2e6 < 4 * np.prod(list(chunks.values())) <= 4e6
    assert (chunks["number"], chunks["longitude"]) == (30, 2 * rows - 2)


@pytest.mark.parametrize("name", ["out.zarr", "out.nc"])
def test_an_interrupted_forecast_leaves_nothing(tmp_path, name):
    field, layout = rain(SPACES["grid"], 2)
    opened = forecast_writer(tmp_path / name, layout, {RAIN: field}, {})
    with pytest.raises(KeyboardInterrupt), opened:
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "members", "message"),
    [("mine.nc", 2, "already exists"), ("out.csv", 2, "End it in"), ("big.nc", 10**15, "GB free")],
)
def test_outputs_that_cannot_be_written_are_refused(tmp_path, name, members, message):
    (mine := tmp_path / "mine.nc").write_text("mine")
    field, layout = rain(SPACES["grid"], 2)
    opened = forecast_writer(tmp_path / name, replace(layout, members=members), {RAIN: field}, {})
    with pytest.raises(InputError, match=message), opened:
        pass
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "mine"


@pytest.mark.parametrize("lead_known", [True, False])
@pytest.mark.parametrize("suffix", [".zarr", ".nc", ".csv", ".parquet"])
@pytest.mark.parametrize("space", ["stations", "one series"])
def test_ranked_quantiles_read_back_as_such(tmp_path, space, suffix, lead_known):
    field, layout = rain(SPACES[space], 4)
    values = field.load()[:, : 3 if lead_known else 1]
    values[1] = 1
    leads = LEADS if lead_known else 0 * LEADS[:1]
    layout = replace(layout, leads=leads, ranked=True, lead_known=lead_known)
    with forecast_writer(path := tmp_path / f"out{suffix}", layout, {RAIN: field}, {}) as out:
        out.put(RAIN, *layout.blocks(), values)
    assert list(tmp_path.iterdir()) == [path]
    opened = tailcast.open(path)
    assert "quantile" not in opened.dims  # Selecting a level would mislead.
    for found in (open_fields(path)[RAIN], open_fields(opened)[RAIN]):
        assert found.ranked and found.quantiles == (0.125, 0.375, 0.625, 0.875)
        assert (found.units, found.windows[0], found.leads is None) == (
            "mm",
            SIX_HOURS,
            not lead_known,
        )
        np.testing.assert_array_equal(found.times, STARTS)
        np.testing.assert_array_equal(found.space.ids, field.space.ids)
        np.testing.assert_array_equal(found.load().astype(np.float32), values)


def test_a_table_labels_simulated_data_and_keeps_text_from_running(tmp_path):
    field, layout = rain(replace(SPACES["stations"], names=np.array(["=1+1", "b", "c", "d"])), 2)
    with forecast_writer(path := tmp_path / "out.csv", layout, {RAIN: field}, {}) as out:
        out.put(RAIN, *layout.blocks(), field.load())
    table = pd.read_csv(path)
    assert len(table) == 4 * 3 * 4 and set(table["type"]) == {"simulated"}
    assert table["station_name"][0] == "'=1+1"
