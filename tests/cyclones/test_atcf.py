import gzip
import random
import re

import numpy as np
import pytest

from tailcast import InputError, Source
from tailcast.cyclones import read_best_tracks, read_deck
from tailcast.cyclones.reading import records
from tailcast.cyclones.reading.files import locate
from tailcast.cyclones.reading.forecasts import read_forecast


def line(
    aid="OFCL",
    lead=12,
    rest="34, NEQ, 40, 30, 0, 20, 0, 0, 15",
    *,
    head="AL, 09, 2024080100, 03",
    fix="263N, 801W, 55, 990, TS",
):
    return f"{head}, {aid}, {lead}, {fix}, {rest},\n"


@pytest.fixture
def deck(tmp_path):
    def write(*lines, name="deck.dat"):
        (tmp_path / name).write_text("".join(lines))
        return tmp_path / name

    return write


def test_thresholds_join_into_one_row(deck):
    path = deck(line(), line(rest="50, AAA, 10, 0, 0, 0"), line(rest="64, NEQ, 0, 0, 0, 0"))
    (row,) = read_forecast(path).rows.itertuples()
    assert (row.storm, row.lat, row.lon, row.wind, row.pressure) == (
        "AL092024",
        26.3,
        -80.1,
        55,
        990,
    )
    radii = [row.rmw, row.r34_ne, row.r34_se, row.r34_sw, row.r34_nw, row.r50_sw, row.r64_ne]
    np.testing.assert_allclose(radii, np.array([15, 40, 30, 0, 20, 10, 0]) * 1.852)


def test_zeros_that_mean_missing(deck):
    filler = "34, NEQ, 0, 0, 0, 0, 0, 0, 0"
    rows = read_forecast(
        deck(line(rest=filler, fix="0N, 0W, 80, 0, "), line(lead=24, fix="0N, 1795E, 0, -99, XX"))
    ).rows
    assert rows.loc[0, ["lat", "lon", "pressure", "rmw", "r34_ne"]].isna().all()
    weak = line(lead=24, rest=filler, fix="263N, 801W, 30, 1005, TD")
    assert read_forecast(deck(line(), weak)).rows.r34_ne[1] == 0
    assert "r34_ne" not in read_forecast(deck(line(rest=filler), weak)).rows
    assert rows.loc[1, ["lat", "lon"]].tolist() == [0, 179.5]
    assert rows.loc[1, ["wind", "pressure"]].isna().all()


def test_as_people_save_it(deck, tmp_path):
    clean = read_deck(deck(line(), line(lead=24)))
    text = f"\ufeff# Café\n\n{line().lower()}  \n{line(lead=24).replace(' ', '').strip()}"
    (tmp_path / "saved.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    saved = read_deck(tmp_path / "saved.gz")
    assert locate(Source(tmp_path / "saved.gz"))[0] == "deck"
    assert saved.line.tolist() == [3, 5]
    assert saved.drop(columns=["file", "line"]).equals(clean.drop(columns=["file", "line"]))


def test_ids_keep_the_year_in_which_the_storm_began(deck):
    heads = ["AL, 31, 2005123118", "AL, 31, 2006010200", "AL, 31, 2020111400", "SH, 02, 2023111300"]
    storms = read_deck(deck(*(line(head=f"{head}, 03") for head in heads))).storm
    assert storms.tolist() == ["AL312005", "AL312005", "AL312020", "SH022024"]


def test_choosing_aids(deck):
    path = deck(*(line(aid) for aid in ["CARQ", "OFCL", "EEMN", "EE01", "EE02", "EE03", "EE04"]))
    assert set(read_forecast(f"{path}#EE*").rows.member) == {"EE01", "EE02", "EE03", "EE04"}
    assert set(read_forecast(path, "ofcl").rows.member) == {"OFCL"}
    with pytest.raises(InputError, match=r"several aids.*It has: EE\*, EEMN, OFCL\."):
        read_forecast(path, "mine")
    with pytest.raises(InputError, match="has no aid HWRF"):
        read_forecast(f"{path}#OFCL,HWRF")
    with pytest.raises(InputError, match="no BEST lines"):
        read_best_tracks(path)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (line(fix="963N, 801W, 55, 990, TS"), "'963N' is not a latitude"),
        (line(fix="263N, 801, 55, 990, TS"), "'801' is not a longitude"),
        (line(fix="263N, 801W, 5x, 990, TS"), "'5x' is not a wind"),
        (line(head="AL, 09, 2024023100, 03"), "'2024023100' is not a time"),
        ("AL, 09, 2024080100, 03, OFCL, 12, 263N\n", "it has 7 of the 8 fields"),
    ],
)
def test_malformed_lines_are_named(deck, bad, cause):
    with pytest.raises(InputError, match=f"deck.dat: line 4: {cause}"):
        read_deck(deck("# remark\n", line(), "\n", bad, line(lead="?")))


def test_contradictions_are_refused_and_repeats_are_not(deck):
    assert len(read_forecast(deck(line(), line())).rows) == 1
    with pytest.raises(InputError, match="line 2 gives OFCL a different wind from line 1"):
        read_forecast(deck(line(), line(fix="263N, 801W, 60, 990, TS")))


def test_damaged_and_oversized_files(deck, tmp_path, monkeypatch):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(line().encode() * 100)[:-20])
    with pytest.raises(InputError, match=r"cut\.gz cannot be read"):
        read_deck(tmp_path / "cut.gz")
    monkeypatch.setattr(records, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="the limit"):
        read_deck(deck(line(), line()))


def test_a_storm_that_changes_basin_stays_one(deck):
    def best(storm, hour, lon):
        return line(
            "BEST", 0, head=f"{storm}, 20221009{hour:02}, ", fix=f"123N, {lon}W, 55, 990, TS"
        )

    files = [
        deck(best("AL, 13", 0, 830), best("AL, 13", 6, 845), best("AL, 13", 12, 860), name="a.dat"),
        deck(best("EP, 18", 12, 861), best("EP, 18", 18, 875), name="b.dat"),
        deck(best("EP, 17", 12, 1100), name="c.dat"),
    ]
    tracks = read_best_tracks(files)
    assert tracks.groupby("storm").size().to_dict() == {"AL132022": 4, "EP172022": 1}
    assert tracks.atcf_id[0] == "AL132022 EP182022"


def test_a_best_track_line_may_have_minutes(deck):
    path = deck(line("BEST", 0, head="AL, 06, 2018091411, 15"))
    assert str(read_best_tracks(path).time[0]) == "2018-09-14 11:15:00"


@pytest.mark.slow
def test_fuzz(tmp_path):
    """A damaged line is named, or else read as a plain split reads it; no other line changes."""
    rng, path = random.Random(0), tmp_path / "fuzz.dat"
    lines = [line(lead=6 * n).rstrip().encode() for n in range(5)]
    pieces = [
        b"",
        b",",
        b" ",
        b"-",
        b"9",
        b"S",
        b"\0",
        b"\xff",
        b"\t",
        b'"',
        b".",
        "٣".encode(),
        b"9" * 30,
    ]
    refused = 0
    for _ in range(120):
        row, at = rng.randrange(5), rng.randrange(len(lines[0]))
        damaged = (
            lines[row][:at] + rng.choice(pieces) + lines[row][at + rng.choice([0, 1, 3, 99]) :]
        )
        path.write_bytes(b"\n".join([*lines[:row], damaged or b"?", *lines[row + 1 :]]))
        try:
            read = read_deck(path)
        except InputError as error:
            assert re.search(f"line {row + 1}: ", str(error))
            refused += 1
            continue
        cells = [cell.strip() for cell in damaged.decode(errors="replace").split(",")]
        assert read.lead_hours.tolist() == [int(cells[5]) if n == row else 6 * n for n in range(5)]
        assert abs(read.lat[row]) == int(cells[6][:-1] or 0) / 10
        assert (read.wind.drop(row) == 55).all()
    assert 30 < refused < 110


@pytest.mark.parametrize("first", ["Otis\n", line(head="AL, 09, 2O24080100, 03")])
def test_a_malformed_first_line_is_named(deck, first):
    with pytest.raises(InputError, match="line 1: "):
        read_forecast(deck(first, line()))


def test_nines_are_missing(deck):
    row = read_deck(deck(line(fix="263N, 801W, 999, 9999, TS"))).iloc[0]
    assert np.isnan([row.wind, row.pressure]).all()


def test_what_may_be_said_of_a_deck(deck):
    row = read_best_tracks(f"{deck(line('BEST', 0))}#window=10min").iloc[0]
    assert row.TOKYO_WIND == 55 and np.isnan(row.USA_WIND)
    with pytest.raises(InputError, match="Remove units="):
        read_forecast(f"{deck(line())}#units=m/s")


def test_a_short_storm_is_not_named_invest(deck):
    lines = [
        line("BEST", 0, "0" + "," * 16 + name, head=f"AL, 09, 20240801{hour:02}, ")
        for hour, name in enumerate(["INVEST", "INVEST", "NINE", "ISAAC", ""])
    ]
    assert set(read_best_tracks(deck(*lines)).name) == {"ISAAC"}


def test_lines_may_end_in_a_carriage_return_alone(deck):
    path = deck(*(line(lead=lead).replace("\n", "\r") for lead in (12, 24)))
    assert read_forecast(path).rows.lead_hours.tolist() == [12, 24]


def test_a_wind_below_a_threshold_forecasts_a_zero_radius(deck):
    weak = "263N, 801W, 45, 990, TS"
    lines = [line(lead=12, fix=weak), line(lead=24), line(lead=36), line(lead=48, fix=weak)]
    rows = read_forecast(deck(*lines, line(lead=36, rest="50, NEQ, 10, 0, 0, 0"))).rows
    # At 24 h the wind is stronger but the line is absent, and at 48 h the aid gives no such radii.
    np.testing.assert_allclose(rows.r50_ne, [0, np.nan, 18.52, np.nan])
    assert rows.r64_ne.isna().all()
