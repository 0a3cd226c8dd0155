"""HURDAT2, other agencies' decks, genesis output and IBTrACS's flags, on simulated storms."""

import gzip

import numpy as np
import pandas as pd
import pytest
from cyclones.storms import best_track, perfect, pick

from tailcast import InputError, Source
from tailcast.cyclones import read_best_tracks, read_deck, verify
from tailcast.cyclones.reading.forecasts import read_forecast

KM_PER_DEGREE = 6371 * np.pi / 180
HURDAT2 = """\
AL072031,            UNNAMED,      2,
20310901, 0000,  , TD,  9.5N, 359.5W, -99, -999{blank}, -999
20310901, 0600,  , TS, 10.0S,   1.5E,  35, 1001{blank},
EP012031,            EXAMPLE,      1,
20310603, 1655, L, HU, 21.5N, 106.0W, 100,  960, 90, 80, 70, 60, 50, 40, 30, 0, 20, 10, 0, 0, 15
""".format(blank=", -999" * 12)


def write(directory, text, name="tracks.txt"):
    (directory / name).write_text(text)
    return directory / name


def format_line(aid, *, hour=0, lead=0, lat=150, storm="AL, 05", minutes="", status="TY"):
    time = pd.Timestamp("2031-09-01") + pd.Timedelta(hours=hour)
    position = f"{lat}N, {500 + hour + lead}W"
    return f"{storm}, {time:%Y%m%d%H}, {minutes}, {aid}, {lead}, {position}, 80, 970, {status}\n"


def format_b_deck(technique, **options):
    return "".join(format_line(technique, hour=hour, **options) for hour in range(0, 30, 6))


def test_hurdat2_values(tmp_path):
    tracks = read_best_tracks(write(tmp_path, HURDAT2))
    assert tracks.storm.tolist() == ["AL072031", "AL072031", "EP012031"]
    assert tracks.name.tolist() == ["", "", "EXAMPLE"]
    assert str(tracks.time[2]) == "2031-06-03 16:55:00"
    expected = [[9.5, 0.5, np.nan, np.nan], [-10, 1.5, 35, 1001], [21.5, -106, 100, 960]]
    np.testing.assert_allclose(tracks[["lat", "lon", "USA_WIND", "USA_PRES"]], expected)
    radii = tracks.filter(regex=r"USA_R\d").join(tracks.USA_RMW).to_numpy()
    expected = np.array([90, 80, 70, 60, 50, 40, 30, 0, 20, 10, 0, 0, 15]) * 1.852
    np.testing.assert_allclose(radii[2], expected)
    assert np.isnan(radii[:2]).all()


@pytest.mark.parametrize(
    "transform",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data.replace(b" ", b""),
        lambda data: b"<html><pre>\n" + data + b"</pre></html>",
        lambda data: data.replace(b"0000,", b"0,").replace(b"0600", b"600") + b",,,,\n",
        lambda data: data.replace(b"10.0S,", b"10.0S"),
        gzip.compress,
    ],
    ids=["CRLF", "BOM", "web page", "spreadsheet", "missing comma", "gzip"],
)
def test_hurdat2_as_users_save_it(tmp_path, transform):
    (tmp_path / "saved.txt").write_bytes(transform(HURDAT2.encode()))
    expected = read_best_tracks(write(tmp_path, HURDAT2))
    pd.testing.assert_frame_equal(read_best_tracks(tmp_path / "saved.txt"), expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("      2,", "      3,", "line 1 announces 3 records of AL072031, but 2 follow"),
        ("21.5N", "21.5", "line 5: '21.5' is not a latitude"),
        ("1655", "1675", "line 5: '1675' is not a time of day"),
    ],
)
def test_malformed_hurdat2_names_the_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_best_tracks(write(tmp_path, HURDAT2.replace(old, new)))


def test_another_agency_wind_needs_its_averaging_period(tmp_path):
    path = write(tmp_path, format_b_deck("BCMA", status="STS"))
    tracks = read_best_tracks(path)
    assert tracks.USA_WIND.isna().all() and tracks.TOKYO_WIND.isna().all()
    assert (tracks.USA_PRES == 970).all() and len(tracks) == 5
    assert "#window=10min" in " ".join(tracks.attrs["notes"])
    assert (read_best_tracks(f"{path}#window=10min").TOKYO_WIND == 80).all()
    assert read_best_tracks(f"{path}#window=2min").USA_WIND.isna().all()


def test_a_technique_number_is_not_read_as_minutes(tmp_path):
    numbered = read_best_tracks(write(tmp_path, format_b_deck("BJMA", minutes="03")))
    assert (numbered.time.dt.minute == 0).all()
    timed = format_b_deck("BJMA") + format_line("BJMA", hour=6, lat=151, minutes="30")
    assert read_best_tracks(write(tmp_path, timed)).time.dt.minute.tolist() == [0, 0, 30, 0, 0, 0]


def test_several_techniques_need_a_selector(tmp_path):
    path = write(tmp_path, format_b_deck("BCMA") + format_b_deck("BJMA", lat=160))
    for selector in ("", "#BEST"):
        with pytest.raises(InputError, match="techniques BCMA, BJMA"):
            read_best_tracks(f"{path}{selector}")
    assert (read_best_tracks(f"{path}#bjma").lat == 16).all()


@pytest.mark.parametrize("storm", ["AL, 05, {id}05L", "AL,  05L, {id}05L", "AL,  05L"])
def test_genesis_lines_of_a_known_storm(tmp_path, storm):
    storm = storm.format(id="2031090100_F000_150N_0500W_")
    plain = read_deck(write(tmp_path, format_line("GFSO", lead=12)))
    genesis = read_deck(write(tmp_path, format_line("GFSO", lead=12, storm=storm)))
    pd.testing.assert_frame_equal(genesis, plain)


@pytest.mark.slow
def test_genesis_numbers_identify_a_storm_only_within_one_member(tmp_path):
    """0001 is the observed storm in AP01 and a distant low in AP02, where the storm is 0002."""
    tracks = [("AP01", "0001", 160), ("AP02", "0001", 400), ("AP02", "0002", 170)]
    lines = [
        format_line(
            aid, lead=lead, lat=lat, storm=f"TG, {number}, 2031090100_F012_{lat}N_0512W_FOF"
        )
        for aid, number, lat in tracks
        for lead in (12, 24)
    ]
    deck = write(tmp_path, "".join(lines), "genesis.txt")
    results = verify({"gefs": deck}, best_track=write(tmp_path, format_b_deck("BEST")))
    assert pick(results.scores, "track", "mae").value == pytest.approx(1.5 * KM_PER_DEGREE)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("GEFS", "AC00 AP01 AP02"),
        ("AP*", "AP01 AP02"),
        ("AC00,AP??", "AC00 AP01 AP02"),
        ("HWRF,HWFI", "HWFI HWRF"),
        ("OFC*", "OFCL"),
        ("HW*", None),
        ("E*", None),
        ("A*", None),
        ("EC*", None),
        ("RI*", None),
    ],
)
def test_a_wildcard_never_pools_different_models(tmp_path, selector, expected):
    aids = "AC00 AP01 AP02 APSU APRF EE01 EE02 EN01 EN02 EC00 ECMO HWRF HWFI OFCL RI25 RI30"
    path = write(tmp_path, "".join(format_line(aid, lead=12) for aid in aids.split()))
    if expected is None:
        with pytest.raises(InputError, match="may be different models"):
            read_forecast(f"{path}#{selector}")
    else:
        assert sorted(read_forecast(f"{path}#{selector}").rows.member) == expected.split()


def test_interpolated_intensities_are_not_scored():
    flags = ["OO_", "IO_", "OP_", "V__", "O__"]
    track = best_track(steps=5, IFLAG=flags, TOKYO_PRES=990.0, USA_RMW=20.0)
    tracks = read_best_tracks(track)
    assert tracks.USA_WIND.isna().tolist() == [False, True, False, False, False]
    assert tracks.TOKYO_PRES.isna().tolist() == [False, False, True, False, False]
    assert tracks.USA_RMW.isna().tolist() == [False, True, False, True, False]
    forecast = perfect(track)
    forecast.loc[forecast.lead_hours == 6, "wind_kt"] += 30
    results = verify({"model": forecast}, best_track=track)
    wind = pick(results.scores, "USA_WIND", "mae")
    assert (wind.value, wind.n, pick(results.scores, "track", "mae").n) == (0, 3, 4)
    assert results.coverage.reason.str.contains("interpolated").any()


@pytest.mark.parametrize(
    ("header", "quantity", "value", "expected"),
    [
        ("MaxWindKnots", "wind", 50, 50),
        ("vmax_m_s-1", "wind", 1852 / 36, 100),
        ("wind (0.1 m/s)", "wind", 18520 / 36, 100),
        ("Max wind 10 m [KM/H]", "wind", 185.2, 100),
        ("wind (10-min, kt)", "wind", 50, 50),
        ("pressure_kpa", "pressure", 95, 950),
        ("mslp (0.1 hPa)", "pressure", 9500, 950),
        ("rmw_m", "rmw", 25000, 25),
        ("r34_ne_nm", "r34_ne", 100, 185.2),
        ("R34_NE (NM)", "r34_ne", 100, 185.2),
        ("rmw_nautical_miles", "rmw", 10, 18.52),
    ],
)
def test_units_in_headers(header, quantity, value, expected):
    table = pd.DataFrame({"sid": ["A"], "init_time": "2031-09-01", "lead_hours": 6, header: value})
    forecast = read_forecast(table)
    assert forecast.rows[quantity].item() == pytest.approx(expected)
    assert forecast.wind_minutes == (10 if "10-min" in header else None)


@pytest.mark.parametrize(
    ("header", "message"),
    [("wind_tenths_ms", "'tenths' in the header"), ("rmw_miles", "nautical or statute")],
)
def test_ambiguous_units_are_refused(header, message):
    table = pd.DataFrame({"sid": ["A"], "init_time": "2031-09-01", "lead_hours": 6, header: 50})
    with pytest.raises(InputError, match=message):
        read_forecast(table)


@pytest.mark.slow
def test_options_that_cannot_apply_are_errors():
    track = best_track()
    forecast = perfect(track)
    radii = pd.DataFrame({"lead_hours": [6, 120], "radius_km": 100, "model": "other"})
    for table, options, message in [
        (forecast, {"cone_radii": radii}, "cover none"),
        (forecast.drop(columns=["lat", "lon"]), {"cone_radii": radii}, "no track is scored"),
        (Source(forecast, overrides={"shift": "6h"}), {}, "'shift=' does not apply"),
        (Source(forecast.drop(columns="wind_kt"), overrides={"units": "Pa"}), {}, "has none"),
        (forecast, {"best_track": Source(track, ("KATRINA",))}, "names no column"),
    ]:
        with pytest.raises(InputError, match=message):
            verify({"model": table}, **{"best_track": track} | options)


@pytest.mark.parametrize(
    "text",
    [
        "sid,time,lat (°S),lon (°W),wind_kt\nA,2031-09-01 06:00,15,60,50",
        "sid,time,lat,lon,wind,wind_unit\nA,2031-09-01 06:00,-15,-60,92.6,km/h",
        "sid,time,lat,lon,wind,slp,units\nA,2031-09-01 06:00,-15,-60,92.6,990,km/h",
        "# Units: km/h\nsid,time,lat,lon,wind\nA,2031-09-01 06:00,-15,-60,92.6",
        "sid,date,utc,lat,lon,wind\nA,2031-09-01,06:00,-15,-60,50",
        "sid,date,iso_time,lat,lon,wind\nA,2031-09-01,2031-09-01 06:00,-15,-60,50",
        "sid,time_jst,lat,lon,wind\nA,2031-09-01 15:00,-15,-60,50",
        "sid,year,month,day,hour,lat,lon,wind\nA,2031,9,1,6,-15,-60,50",
    ],
)
def test_equivalent_best_track_tables_read_the_same(tmp_path, text):
    row = read_best_tracks(write(tmp_path, text, "best.csv")).iloc[0]
    assert row.time == pd.Timestamp("2031-09-01 06:00")
    assert [row.lat, row.lon, row.USA_WIND] == pytest.approx([-15, -60, 50])


def test_the_units_override_applies_to_a_ten_minute_wind(tmp_path):
    path = write(tmp_path, "sid,time,tokyo_wind\nA,2031-09-01 06:00,92.6", "best.csv")
    assert read_best_tracks(f"{path}#units=km/h").TOKYO_WIND[0] == pytest.approx(50)
