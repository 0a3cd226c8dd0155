"""METAR precipitation and GHCNh's codes, on simulated reports."""

import numpy as np
import pandas as pd
import pytest

GHCNH_HEADER = (
    "STATION|DATE|temperature|temperature_Quality_Code|temperature_Report_Type|precipitation|"
    "precipitation_Measurement_Code|precipitation_Quality_Code|precipitation_Report_Type|"
    "precipitation_Source_Code|remarks\n"
)


def format_ghcnh(reports, source="223"):
    """`reports` are (time, report type, depth in mm or None, remarks)."""
    lines = [
        f"USW1|{time}|9.5|1|{kind}|"
        + ("||||" if depth is None else f"{depth:.1f}||1|{kind}|{source}")
        + f"|{remarks}\n"
        for time, kind, depth, remarks in reports
    ]
    return GHCNH_HEADER + "".join(lines)


def format_isd(reports):
    lines = [
        f'72000099999,{time},FM-{kind[2:]},"+0095,1",'
        + ("" if depth is None else f'"01,{round(10 * depth):04},9,1"')
        + f",{remarks}\n"
        for time, kind, depth, remarks in reports
    ]
    return "STATION,DATE,REPORT_TYPE,TMP,AA1,REM\n" + "".join(lines)


def to_series(field):
    return pd.Series(field.load().ravel(), pd.DatetimeIndex(field.times))


@pytest.mark.parametrize("format_reports", [format_ghcnh, format_isd])
@pytest.mark.parametrize("minutes", [(53,), (15, 35, 55), (10, 30, 50), (15, 30, 45, 60)])
def test_hourly_totals_equal_the_simulated_gauge(read, format_reports, minutes):
    rng = np.random.default_rng(len(minutes))
    hours = pd.date_range("2023-07-01", periods=72, freq="h")
    increments = rng.integers(0, 30, (hours.size, len(minutes))) * (rng.random((72, 1)) < 0.3)
    reports = []
    for hour, totals in zip(hours, increments.cumsum(axis=1) / 10, strict=True):
        if totals[0]:
            reports.append((hour + pd.Timedelta("4min"), "FM16", totals[0] / 2, ""))
        reports += [
            (hour + pd.Timedelta(minutes=minute), "FM15", total or None, "")
            for minute, total in zip(minutes, totals, strict=True)
        ]
    field = read(format_reports(reports), "tp", role="truth")
    expected = pd.Series(increments.sum(axis=1) / 10, hours + pd.Timedelta("1h"))
    assert to_series(field).to_dict() == expected.to_dict()
    assert any("dry hour" in note for note in field.notes)


@pytest.mark.parametrize("format_reports", [format_ghcnh, format_isd])
def test_an_absent_group_is_missing_where_the_hour_may_have_been_wet(read, format_reports):
    reports = [
        ("2023-07-01T00:55", "FM15", 2.0, ""),
        ("2023-07-01T01:55", "FM15", None, "RMK AO2 PNO"),
        ("2023-07-01T02:15", "FM15", 3.0, ""),
        ("2023-07-01T02:55", "FM15", None, ""),
        ("2023-07-01T03:15", "FM15", 1.0, ""),  # The closing report was lost.
        ("2023-07-01T04:55", "FM15", None, ""),
    ]
    totals = to_series(read(format_reports(reports), "tp", role="truth"))
    assert dict(zip(totals.index.hour, totals, strict=True)) == {1: 2.0, 5: 0.0}


@pytest.mark.parametrize("depths", [[1.0, 0.0, None], [1.0, *[None] * 400]])
def test_no_zero_is_inferred_beside_explicit_zeros_or_without_a_gauge(read, depths):
    times = pd.date_range("2023-07-01 00:53", periods=len(depths), freq="h")
    text = format_ghcnh([(t, "FM15", depth, "") for t, depth in zip(times, depths, strict=True)])
    expected = [depth for depth in depths if depth is not None]
    assert to_series(read(text, "tp", role="truth")).tolist() == expected


def test_a_station_with_one_report_after_each_hour_keeps_its_totals(read):
    reports = [(f"2023-07-01T0{hour}:10", "FM15", hour + 1.0, "") for hour in range(3)]
    assert to_series(read(format_ghcnh(reports), "tp", role="truth")).tolist() == [1, 2, 3]


def test_a_series_without_dry_periods_has_a_note(read, save):
    lines = [f"2024 01 01 {hour:02} 10 5 10100 90 30 8 {hour + 1} -9999\n" for hour in range(24)]
    field = read(save("".join(lines), "720000-99999-2024"), "tp", role="truth")
    assert any("only wet ones are scored" in note for note in field.notes)


@pytest.mark.parametrize(
    ("source", "measurement", "quality", "is_accepted"),
    [
        ("343", "3-Measurable", "5", True),
        ("343", "1", "5", False),
        ("343", "", "A", True),
        ("343", "", "6", False),
        ("223", "2-Trace", "9-Missing", True),
        ("223", "", "5", False),
        ("223", "", "A", False),
        ("223", "3", "1", False),
        ("223", "4-End-accumulated-period", "1", False),
        ("223", "J", "1", False),
        ("345", "", "0", True),
        ("345", "", "1", False),
        ("382", "Z", "", True),
        ("382", "2-hr-accum", "", False),
        ("382", "", "G", False),
    ],
)
def test_ghcnh_codes_depend_on_the_source(read, source, measurement, quality, is_accepted):
    text = GHCNH_HEADER + "USW1|2023-07-01T00:00|9.5|1|FM12|0.0|||FM12|223|\n"
    text += f"USW1|2023-07-01T01:00|9.5|1|FM12|4.5|{measurement}|{quality}|FM12|{source}|\n"
    assert to_series(read(text, "tp", role="truth")).tolist() == [0, 4.5][: 1 + is_accepted]
