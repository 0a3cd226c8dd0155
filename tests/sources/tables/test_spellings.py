"""Tables as people save them give the clean table's values, or a message with the remedy."""

import bz2
import gzip
import lzma
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.errors import InputError
from tailcast.sources.tables import load_table, open_table, parse_times

CLEAN = "date,station,obs,fc\n2024-01-13,02014,1.5,2.25\n2024-01-14,02014,-3.5,1234.5\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)

SAVED = {
    "decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padding": CLEAN.replace(",", " , "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "upper case": CLEAN.upper(),
    "titles": 'Report, "draft\nMade on,2024-02-01\n\n' + CLEAN,
    "padded title": "Verification,,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "commented header": "# Data\n# " + CLEAN,
    "empty rows": HEADER + "\n" + FIRST + ",,,\n  \n" + SECOND + "\n\n",
    "remarks": HEADER + FIRST + "# checked\n" + SECOND + "Source: our mast,,,\n",
    "repeated header": HEADER + FIRST + HEADER + SECOND,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "row numbers": f",{HEADER}0,{FIRST}1,{SECOND}",
    "units row": HEADER + ",,degC,degC\n" + FIRST + SECOND,
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "european thousands": SEMICOLONS.replace("1234", "1.234"),
    "minus sign": CLEAN.replace("-3", "−3"),
    "bracketed negatives": CLEAN.replace("-3.5", "(3.5)"),
    "trailing minus": SEMICOLONS.replace("-3,5", "3,5-"),
    "unsorted": HEADER + SECOND + FIRST,
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_saved_forms_give_the_same_fields(read, text):
    forecast, truth = read(text), read(text, role="truth")
    assert forecast.load().ravel().tolist() == [2.25, 1234.5]
    assert truth.load().ravel().tolist() == [1.5, -3.5]
    assert truth.times.astype(str).tolist() == ["2024-01-13T00:00:00", "2024-01-14T00:00:00"]
    assert truth.space.ids.tolist() == ["02014"]


@pytest.mark.parametrize(
    ("suffix", "codec"), [("gz", gzip), ("GZ", gzip), ("bz2", bz2), ("xz", lzma)]
)
def test_packed_files_are_read_and_cut_ones_refused(read, save, suffix, codec):
    packed = codec.compress(CLEAN.encode())
    assert read(save(packed, f"t.csv.{suffix}")).load().ravel().tolist() == [2.25, 1234.5]
    with pytest.raises(InputError, match="cut short"):
        read(save(packed[:-12], f"t.csv.{suffix}"))


def test_a_zip_is_opened_like_any_source(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    assert open_table(f"{tmp_path}/t.zip").numbers("fc").tolist() == [2.25, 1234.5]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-8-sig"])
def test_windows_and_unicode_encodings_are_detected(read, encoding):
    field = read(CLEAN.replace("02014", "Genève").replace("fc", "fc (°C)").encode(encoding))
    assert (field.space.ids.tolist(), field.units) == (["Genève"], "degC")
    assert field.load().ravel().tolist() == [2.25, 1234.5]


def test_another_encoding_can_be_named(read):
    data = CLEAN.replace("02014", "Łódź").encode("cp1250")
    assert read(data, encoding="cp1250").space.ids.tolist() == ["Łódź"]


@pytest.mark.parametrize(
    ("header", "units"),
    [("obs (°C)", "degC"), ("obs [m s-1]", "m/s"), ("obs_kt", "knot"), ("temp_F", "degF")],
)
def test_units_in_headers(read, header, units):
    assert read(f"date,{header}\n2024-01-01,1\n", role="truth").units == units


def test_a_units_row_gives_units(read):
    assert read(SAVED["units row"]).units == "degC"


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [('date,fc\n2024-01-01,"1,234"\n', 1234, 1.234), ("date;fc\n2024-01-01;1.234\n", 1.234, 1234)],
)
def test_a_mark_that_could_group_thousands_is_refused(read, text, point, comma):
    with pytest.raises(InputError, match=r"line 2.*t\.csv#decimal=comma"):
        read(text)
    assert read(text, decimal="point").load().item() == point
    assert read(text, decimal="comma").load().item() == comma


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2024-01-15,02014,1.0,about 3", "line 6: 'about 3' in column 'fc' is not a number"),
        ("2024-01-15,02014,1.0,inf", "line 6: 'inf'"),
        ("2024-02-30,02014,1.0,3.0", "line 6: '2024-02-30' in column 'date' is not a date"),
        ("2024-01-15,02014,1.0", "line 6 has 3 cells, but the header has 4"),
        ("2024-01-15,02014,1,0,3,0", "line 6 has 6 cells"),
        (",02014,1.0,3.0", "line 6 has values but no time"),
        ("2024-01-15,,1.0,3.0", "line 6 names no station"),
        ('2024-01-15,"02014,1.0,3.0\n2024-01-16,02014",1.0,3.0', "line 6 opens a quote"),
    ],
)
def test_a_bad_row_is_named_by_its_line_in_the_file(read, row, message):
    with pytest.raises(InputError, match=message):
        read(f"Title\n{CLEAN}\n{row}\n")


@pytest.mark.parametrize(("row", "role"), [("1 mm,2,3,4", "truth"), ("1,2,3,1 mm", "forecast")])
def test_a_truth_or_member_full_of_text_is_named_not_left_out(read, row, role):
    with pytest.raises(InputError, match="line 2: '1 mm' in column"):
        read(f"date,obs,m1,m2,m3\n2024-01-01,{row}\n", role=role)


def test_a_column_of_remarks_named_observation_is_left_out(read):
    field = read("time,t2m,Observation\n2024-01-01,1.5,Cloudy\n", role="truth")
    assert field.load().ravel().tolist() == [1.5]


def test_brackets_beside_minus_signs_are_not_taken_for_negatives(read):
    with pytest.raises(InputError, match=r"'\(12.3\)' in column"):
        read("date,obs\n2024-01-01,-1.5\n2024-01-02,(12.3)\n", role="truth")


def test_an_invalid_workbook_is_named(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "meter.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(InputError, match="cannot be opened as a workbook"):
        tailcast.open(path)


def test_positions_stand_in_for_a_blank_column_of_stations(read):
    field = read("date,station,lat,lon,fc\n2024-01-01,,50,1,1.5\n2024-01-01,,51,2,2.5\n")
    assert field.space.ids.tolist() == ["50,1", "51,2"]


def test_an_unquoted_decimal_comma_is_not_cut_off(read):
    with pytest.raises(InputError, match="line 2 has 4 cells, but the header has 3"):
        read("date,obs,fc\n2024-01-01,1,2,5\n2024-01-02,1,3,5\n")


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-25 18:00", "2024-03-25T18:00:00.000Z", "2024-03-25T19:00+01:00"),
        *("2024-03-25 13:00:00-0500", "2024/3/25 18:00", "2024-03-25 18:00:00 UTC", "2024032518"),
        *("20240325T1800Z", "202403251800", "25.03.2024 18:00", "25/03/2024 18:00"),
        *("3/25/2024 6:00 PM", "25 March 2024 18:00", "25-Mar-24 18:00", "Mar 25, 2024, 6 pm"),
        *("Mon, 25 Mar 2024 18:00:00 GMT", "2024-03-25T18", "2024-03-25_18:00:00"),
    ],
)
def test_date_spellings(save, text):
    table = load_table(save(f"when;x\n{text};1\n"))
    assert parse_times(table, "when")[0] == np.datetime64("2024-03-25T18:00")


@pytest.mark.parametrize(
    ("header", "row", "overrides"),
    [
        ("date,time", "25/03/2024,18:00", {}),
        ("date,time", "25/03/2024,18:00", {"time": "date"}),
        ("Date,Hour", "2024-03-25,18", {}),
        ("valid_date,valid_time", "2024-03-25,1800", {}),
        ("Year,Month,Day,Hour,Minute", "2024,3,25,18,0", {}),
        ("year,month,day,hour", "2024,March,25,18", {}),
        ("a,b,c,d", "2024,3,25,18", {"time": "a+b+c+d"}),
        ("Zeitpunkt", "2024-03-25 18:00", {}),
        ("date,valid_time", "2024-03-25,2024-03-25 18:00", {}),
        ("time (UTC+1)", "2024-03-25 19:00", {}),
        ("time_local,time_utc", "2024-03-25 20:00,2024-03-25 18:00", {}),
        ("time", "2024-03-25 14:00", {"timezone": "America/New_York"}),
        ("time", "45376.75", {"date_format": "excel"}),
        ("time", "1711389600", {"date_format": "unix"}),
        ("time", "18h 2024/085", {"date_format": "%Hh %Y/%j"}),
    ],
)
def test_times_spread_over_columns_and_zones(read, header, row, overrides):
    field = read(f"{header},fc\n{row},1.5\n", **overrides)
    assert field.times.astype(str).tolist() == ["2024-03-25T18:00:00"]
    assert field.leads is None


def test_a_column_in_many_spellings_at_once(save):
    rng = np.random.default_rng(0)
    times = pd.Timestamp("1900") + pd.to_timedelta(rng.integers(0, 2**26, 600), "min")
    forms = ("%d.%m.%Y %H:%M", "%A, %B %d, %Y %I:%M\u202f%p", "%Y%m%d%H%M", "%d-%b-%Y  %Hh%M")
    texts = [time.strftime(rng.choice(forms)) for time in times]
    texts = [text.removeprefix("0") for text in texts]
    table = load_table(save("when;x\n" + ";1\n".join([*texts, "NA", ""])))
    np.testing.assert_array_equal(
        parse_times(table, "when"), [*times.to_numpy(), np.datetime64("NaT", "s")]
    )


def test_two_digit_years_do_not_lie_decades_ahead(save):
    years = [date.today().year + ahead for ahead in (-80, 1)]
    table = load_table(save("when,x\n" + "".join(f"1-Mar-{y % 100:02},1\n" for y in years)))
    assert pd.DatetimeIndex(parse_times(table, "when")).year.tolist() == years


def test_day_and_month_are_never_guessed(read):
    text = "date,m1,m2\n01/02/2024,1,2\n01/03/2024,1,2\n"
    with pytest.raises(InputError, match=r"line 2: '01/02/2024'.* t\.csv#m\*,dayfirst=true"):
        read(text, "m*")
    assert read(text, dayfirst="true").times[0] == np.datetime64("2024-02-01")
    assert read(text, dayfirst="false").times[0] == np.datetime64("2024-01-02")
    settled = read(text + "13/03/2024,1,2\n")
    assert settled.times[0] == np.datetime64("2024-02-01")
    assert "Dates in 'date' were read day first." in settled.notes


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("date,fc\n13/02/24,1\n", "dayfirst=true"),  # Or 24 February 2013.
        ("date,fc\n45376,1\n", "date_format=excel"),
        ("time (CET),fc\n2024-07-01 12:00,1\n", "timezone="),
        ("date_local,fc\n2024-01-01 12:00,1\n", "timezone="),
        ("time,fc\n2024-01-01 12:00Z,1\n2024-01-01 13:00,1\n", "timezone="),
    ],
)
def test_ambiguous_times_are_refused(read, text, remedy):
    with pytest.raises(InputError, match=rf"t\.csv#{remedy}"):
        read(text)


def test_autumns_double_hour_is_settled_only_by_order(read):
    rows = [f"2024-10-27 0{hour}:00,a,{index}" for index, hour in enumerate((1, 2, 2, 3))]
    field = read("\n".join(["time,station,fc", *rows]), timezone="Europe/Berlin")
    assert (field.times - np.datetime64("2024-10-26T23:00:00")).astype(int).tolist() == [
        *(0, 3600, 7200, 10800)
    ]
    assert field.load().ravel().tolist() == [0, 1, 2, 3]
    interleaved = [f"2024-10-27 0{hour}:00,{station},1" for hour in (1, 2, 3) for station in "ab"]
    with pytest.raises(InputError, match=r"line 4.*clocks change"):
        read("\n".join(["time,station,fc", *interleaved]), timezone="Europe/Berlin")


def series(name, values):
    return f"date,{name}\n" + "".join(f"2024-01-{i + 1:02},{v}\n" for i, v in enumerate(values))


@pytest.mark.parametrize(
    ("name", "values", "missing"),
    [
        ("obs", [1, -9999, 3], 1),
        ("obs", [1, -999.9, 9.96921e36, 3], 2),
        ("obs", [1, "NA", "", "#N/A", "-"], 4),
        ("t2m", [1, 999.9, -99, 3], 2),
        ("mslp", [1001.2, 999.9, 1003], 0),
        ("obs", [1500, 9999, 12000], 0),
    ],
)
def test_sentinels_are_missing_and_real_nines_are_not(read, name, values, missing):
    assert read(series(name, values), role="truth").times.size == len(values) - missing


def test_a_doubtful_sentinel_is_refused(read):
    text = series("rain", [0, 99.9, 12])
    with pytest.raises(InputError, match=r"t\.csv#missing=99\.9 or t\.csv#missing=none"):
        read(text)
    assert read(text, missing="none").load().max() == 99.9
    assert np.nanmax(read(text, missing="99.9").load()) == 12


@pytest.mark.parametrize(
    ("rows", "expected_ids"),
    [
        ("01,aB,50,8,1\n01,Ab,50,8,2", ["Ab", "aB"]),
        ("01,aB,50,8,1\n02,Ab,51,8,2", ["Ab", "aB"]),
        ("01,aB,50,8,1\n01,Ab,50,8,1", ["aB"]),
        ("01,aB,50,8,1\n01,Ab,50,8,", ["aB"]),
        ("01,aB,50,-8,1\n02,Ab,50,352,2", ["aB"]),
    ],
)
def test_ids_are_case_sensitive_only_if_their_rows_conflict(read, rows, expected_ids):
    lines = ["date,site,lat,lon,obs", *(f"2024-01-{row}" for row in rows.split())]
    field = read("\n".join(lines), role="truth")
    assert field.space.ids.tolist() == expected_ids
    assert any("separate stations" in note for note in field.notes) == (len(expected_ids) == 2)


def test_listed_positions_match_ids_in_their_own_case(read, save):
    positions = str(save("station,lat,lon\naB,50,8\nAb,51,9\n007,52,10\n"))
    text = "date,site,obs\n2024-01-01,aB,1\n2024-01-02,Ab,2\n2024-01-02,7,3\n"
    space = read(text, role="truth", positions=positions).space
    assert dict(zip(space.ids, space.lat, strict=True)) == {"aB": 50, "Ab": 51, "7": 52}


def test_a_name_in_another_case_is_the_same_station(read):
    field = read("date,site,fc\n2024-01-01,Kiel,1\n2024-01-02,KIEL ,2\n2024-01-03,Kiel,3\n")
    assert field.space.ids.tolist() == ["Kiel"]
    assert any("differ only in case" in note for note in field.notes)
