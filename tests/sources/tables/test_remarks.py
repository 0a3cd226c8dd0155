"""Metadata in the text above a header or below the rows is applied or refused."""

import numpy as np
import pandas as pd
import pytest

from tailcast.errors import InputError

HOURS = pd.date_range("2024-01-13", periods=48, freq="h")
VALUES = np.arange(48) + 0.5


def format_csv(offset_hours=0, name="obs", values=VALUES):
    times = HOURS + pd.Timedelta(hours=offset_hours)
    return pd.DataFrame({"time": times, name: values}).to_csv(index=False)


def assert_times(field, expected):
    np.testing.assert_array_equal(field.times, expected.to_numpy("datetime64[s]"))


@pytest.mark.parametrize(
    ("title", "offset_hours"),
    [
        ("All times in CET", 1),
        ("Station Berlin (UTC+01:00)", 1),
        ("# Zeitzone: MEZ", 1),
        ("# tz=Europe/Berlin", 1),
        ("UTC offset,-5", -5),
        ("# Offset from UTC: -300 minutes", -5),
        ("# utc_offset: 5.5", 5.5),
        ("Hourly data, Eastern Standard Time", -5),
        ("Site: Mast 3; Timezone: America/New_York", -5),
        ("# Local time (UTC-5)", -5),
        ("Central Park weather", 0),
        ("Pacific Gas and Electric load", 0),
        ("Local Climatological Data", 0),
        ("Time series for the Eastern region", 0),
        ("# Time series by Smith et al.", 0),
        ("Exported 2024-03-01 10:00 CET", 0),
        ("# created 2024-03-01T10:00:00+01:00", 0),
    ],
)
def test_a_zone_in_a_title_is_applied(read, title, offset_hours):
    assert_times(read(f"{title}\n{format_csv(offset_hours)}", role="truth"), HOURS)


def test_a_zone_in_a_footer_is_applied(read):
    assert_times(read(f"{format_csv(1)}\nAll times are CET\n", role="truth"), HOURS)


@pytest.mark.parametrize(
    "title",
    [
        "LOCATION,Mast 3,60.3,24.9,2.0,50",
        "# All times are local",
        "Times in CET or EST",
        "Monthly CET",
        "Time: UTC + 2 h DST",
    ],
)
def test_an_ambiguous_zone_in_a_title_needs_the_override(read, title):
    text = f"{title}\n{format_csv(2)}"
    with pytest.raises(InputError, match="timezone="):
        read(text, role="truth")
    assert_times(read(text, role="truth", timezone="+02:00"), HOURS)


def test_a_zone_in_a_title_does_not_shift_plain_dates(read):
    field = read("Time zone: Europe/Berlin\ndate,obs\n2024-01-13,1\n2024-01-14,2\n", role="truth")
    assert_times(field, HOURS[::24])


def test_the_offset_in_a_tmy3_station_line_is_applied(read):
    local = HOURS - pd.Timedelta("7h")
    columns = {
        "Date (MM/DD/YYYY)": local.strftime("%m/%d/%Y"),
        "Time (HH:MM)": [f"{hour + 1:02}:00" for hour in local.hour],
        "GHI (W/m^2)": VALUES,
    }
    text = '700001,"SIMULATED",NM,-7.0,35.0,-106.6,1619\n' + pd.DataFrame(columns).to_csv(
        index=False
    )
    assert_times(read(text, role="truth"), HOURS + pd.Timedelta("1h"))


def test_metadata_rows_wider_than_the_table_give_its_zone(read):
    local = HOURS - pd.Timedelta("5h")
    parts = {"Year": local.year, "Month": local.month, "Day": local.day, "Hour": local.hour}
    rows = pd.DataFrame(parts | {"Minute": 0, "obs": VALUES}).to_csv(index=False)
    text = "Source,ID,Latitude,Longitude,Time Zone,Elevation,Version\nmast,1,40.1,-80.2,-5,9,2\n"
    assert_times(read(text + rows, role="truth"), HOURS)


@pytest.mark.parametrize(
    ("title", "name", "units", "scale"),
    [
        ("Hourly load in kW", "obs", "kW", 1),
        ("Einheit: kW", "obs", "kW", 1),
        ("# Temperature (0.1 degC)", "obs", "degC", 0.1),
        ("Wind farm (50 MW)", "obs", None, 1),
        ("Hourly load in kW", "t2m", None, 1),
    ],
)
def test_units_in_a_title_are_applied_where_they_fit(read, title, name, units, scale):
    field = read(f"{title}\n{format_csv(name=name)}", role="truth")
    assert field.units == units
    np.testing.assert_allclose(field.load().ravel(), VALUES * scale)


def test_a_missing_value_code_in_a_title_is_applied(read):
    text = "# Missing value: -1\n" + format_csv(values=[-1, *VALUES[1:]])
    assert np.nansum(read(text, role="truth").load()) == VALUES[1:].sum()


def test_an_interval_edge_in_a_title_is_applied(read):
    text = "# Timestamps mark the beginning of each hour\n" + format_csv(name="load_mw")
    assert_times(read(text, role="truth"), HOURS + pd.Timedelta("1h"))


@pytest.mark.parametrize("footer", ["Mittelwert,3.5", "(48 rows)", "\n48 rows selected."])
def test_a_summary_footer_is_omitted(read, footer):
    assert_times(read(f"{format_csv()}{footer}\n", role="truth"), HOURS)


def test_a_row_of_dashes_under_the_header_is_omitted(read):
    text = "date,hour,obs\n,-,-\n2024-01-13,0,1.5\n2024-01-13,1,2.5\n"
    assert_times(read(text, role="truth"), HOURS[:2])


def test_a_sheet_of_remarks_is_not_a_second_table(read, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as writer:
        pd.DataFrame({"About": ["Simulated"]}).to_excel(writer, sheet_name="Read me", index=False)
        pd.DataFrame({"time": HOURS, "obs": VALUES}).to_excel(writer, index=False)
    assert_times(read(path, role="truth"), HOURS)


def test_units_in_the_legend_of_one_column_do_not_scale_another(read):
    text = "# ff: wind (0.1 m/s)\ndate,ff,tt\n2024-01-13,15,25\n2024-01-14,16,26\n"
    assert read(text, "tt", role="truth").load().ravel().tolist() == [25, 26]
