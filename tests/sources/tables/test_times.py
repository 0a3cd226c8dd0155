"""Time zones, times of day and intervals in tables."""

import numpy as np
import pandas as pd
import pytest

from tailcast.errors import InputError
from tailcast.sources.tables import load_table, read_row_times
from tailcast.weather.times import HOUR

HOURS = pd.date_range("2024-01-13", periods=48, freq="h")
ENDS = HOURS + pd.Timedelta("1h")


def format_csv(columns, value_name="obs"):
    frame = pd.DataFrame(columns)
    return frame.assign(**{value_name: np.arange(len(frame)) + 0.5}).to_csv(index=False)


def to_local(times, zone):
    return times.tz_localize("UTC").tz_convert(zone).tz_localize(None)


def assert_times(actual, expected):
    np.testing.assert_array_equal(actual, expected.to_numpy("datetime64[s]"))


@pytest.mark.parametrize(
    ("header", "zone"),
    [
        ("time_EST", "America/New_York"),
        ("Time MST", "America/Denver"),
        ("datetime_ept", "America/New_York"),
        ("datetime_jst", "Asia/Tokyo"),
        ("cet_cest_timestamp", "Europe/Berlin"),
        ("Zeitstempel (MEZ)", "Europe/Berlin"),
        ("time [Asia/Kolkata]", "Asia/Kolkata"),
        ("time_utc+5:30", "Asia/Kolkata"),
        ("TimestampPST", "America/Los_Angeles"),
        ("Local Time (Eastern)", "America/New_York"),
        ("date (yyyy-mm-dd hh:mm)", "UTC"),
        ("HourUTC", "UTC"),
        ("bid_time", "UTC"),
        ("time_new_york", "America/New_York"),
        ("timestamp_utc_plus_1", "Europe/Berlin"),
        ("time (Pacific Standard Time)", "America/Los_Angeles"),
    ],
)
def test_a_zone_in_the_header_is_applied(read, header, zone):
    assert_times(read(format_csv({header: to_local(HOURS, zone)}), role="truth").times, HOURS)


@pytest.mark.parametrize(
    "header",
    [
        "time_CST",
        "time IST",
        "time_xyt",
        "Date/Time (LST)",
        "t (ship)",
        "HourDK",
        "WIB time",
        "Time (GMT Daylight Time)",
        "time_utc_5",
    ],
)
def test_an_unknown_or_ambiguous_zone_needs_the_override(read, header):
    text = format_csv({header: to_local(HOURS, "America/Lima")})
    with pytest.raises(InputError, match=r"t\.csv#timezone="):
        read(text, role="truth")
    assert_times(read(text, role="truth", timezone="America/Lima").times, HOURS)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Etc/GMT-1"])
@pytest.mark.parametrize("start", ["2024-03-29", "2024-10-25"])
def test_clock_changes_show_whether_cet_includes_summer_time(read, zone, start):
    times = pd.date_range(start, periods=96, freq="h")
    assert_times(read(format_csv({"time (CET)": to_local(times, zone)}), role="truth").times, times)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("Time zone", "UTC+2"),
        ("tz", "Africa/Cairo"),
        ("utc_offset", 2),
        ("utc_offset_seconds", 7200),
        ("zone", "GMT+2"),
    ],
)
def test_a_zone_column_is_applied(read, name, cell):
    field = read(format_csv({"time": HOURS + pd.Timedelta("2h"), name: cell}), role="truth")
    assert_times(field.times, HOURS)


def test_abbreviations_in_cells_resolve_the_repeated_hour(read):
    times = pd.date_range("2024-11-03", periods=12, freq="h")
    local = times.tz_localize("UTC").tz_convert("America/New_York")
    in_column = {"time": local.tz_localize(None), "tz_cd": local.strftime("%Z")}
    for columns in (in_column, {"time": local.strftime("%Y-%m-%d %H:%M %Z")}):
        assert_times(read(format_csv(columns), role="truth").times, times)


@pytest.mark.parametrize(
    "preamble", ["# Mast 3\n# Time zone: UTC-5\n", "Source,Time Zone,Elevation\nmast,-5,20\n"]
)
def test_a_zone_in_the_preamble_is_applied(read, preamble):
    text = preamble + format_csv({"time": HOURS - pd.Timedelta("5h")})
    assert_times(read(text, role="truth").times, HOURS)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("Uhrzeit", "%H:%M"), ("heure", "%H"), ("Ώρα", "%H:%M"), ("time", "%H.%M.%S")],
)
@pytest.mark.parametrize("step", ["1h", "24h"])
def test_a_clock_in_any_language_joins_its_date(read, name, pattern, step):
    times = pd.date_range("2024-01-13 12:00", periods=30, freq=step)
    text = format_csv({"Datum": times.strftime("%d.%m.%Y"), name: times.strftime(pattern)})
    assert_times(read(text, role="truth").times, times)


def test_minutes_join_their_hour(read):
    times = HOURS + pd.Timedelta("30min")
    text = format_csv({"date": times.date, "hour": times.hour, "min": times.minute})
    assert_times(read(text, role="truth").times, times)


def test_a_clock_apart_from_its_date_is_ambiguous_unless_it_times_an_event(read):
    text = "date,obs,read_at\n2024-01-13,1.5,08:00\n2024-01-14,2.5,09:00\n"
    with pytest.raises(InputError, match=r"time=date\+read_at"):
        read(text, role="truth")
    assert read(text, role="truth", time="date").times[0] == np.datetime64("2024-01-13")
    assert read(text.replace("read_at", "gust_time"), role="truth").times[0] == np.datetime64(
        "2024-01-13"
    )


def test_hours_under_an_unknown_name_join_their_date(read):
    for pattern in ("%H", "%H%M"):
        assert_times(
            read(
                format_csv({"date": HOURS.date, "awr": HOURS.strftime(pattern)}), role="truth"
            ).times,
            HOURS,
        )


@pytest.mark.parametrize("name", ["date", "time", "Datum"])
def test_a_dotted_date_is_not_a_clock(read, name):
    days = pd.date_range("2020-01-01", periods=20)
    assert_times(read(format_csv({name: days.strftime("%d.%m.%y")}), role="truth").times, days)


INTERVALS = {
    "interval_end": {"interval_end": ENDS},
    "period_start": {"Period Start": HOURS},
    "two columns": {"time": HOURS, "Interval Start": HOURS, "Interval End": ENDS},
    "inclusive end": {"from": HOURS, "to": ENDS - pd.Timedelta("1s")},
    "hours 1 to 24": {"date": HOURS.date, "hour": HOURS.hour + 1},
    "hour ending": {
        "Delivery Date": HOURS.date,
        "Hour Ending": [f"{h + 1:02}:00" for h in HOURS.hour],
    },
    "HE labels": {"date": HOURS.date, "hour": [f"HE{h + 1:02}" for h in HOURS.hour]},
    "hour beginning": {"date": HOURS.date, "hour_beginning": HOURS.hour},
    "midnight closes the date": {"date": HOURS.date, "hour ending": ENDS.strftime("%H:%M")},
    "date parts": {"year": 2024, "month": 1, "day": HOURS.day, "hour": HOURS.hour + 1},
    "hour range": {"date": HOURS.date, "Hours": HOURS.strftime("%H - ") + ENDS.strftime("%H")},
    "two clocks": {
        "Datum": HOURS.date,
        "Anfang": HOURS.strftime("%H:%M"),
        "Ende": ENDS.strftime("%H:%M"),
    },
    "ISO 8601": {
        "time": HOURS.strftime("%Y-%m-%dT%H:%M:%SZ/") + ENDS.strftime("%Y-%m-%dT%H:%M:%SZ")
    },
    "one cell": {
        "MTU (UTC)": HOURS.strftime("%d/%m/%Y %H:%M - ") + ENDS.strftime("%d/%m/%Y %H:%M")
    },
    "short end": {"period": HOURS.strftime("%Y-%m-%d %H:%M - ") + ENDS.strftime("%H:%M")},
}


@pytest.mark.parametrize("columns", INTERVALS.values(), ids=INTERVALS)
def test_every_interval_convention_gives_end_times_and_a_window(read, save, columns):
    text = format_csv(columns, "energy_kwh")
    field, timing = read(text, role="truth"), read_row_times(load_table(save(text)))
    assert_times(field.times, ENDS)
    assert_times(timing.start, HOURS)
    assert (field.windows.tolist(), field.units) == ([HOUR], "kWh")
    np.testing.assert_array_equal(field.load().ravel(), np.arange(48) + 0.5)


@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
@pytest.mark.parametrize("step", ["15min", "1h"])
def test_local_intervals_cross_a_clock_change(read, start, step):
    times = pd.date_range(start, periods=200, freq=step)
    local = to_local(times, "Europe/Berlin")
    cells = local.strftime("%d.%m.%Y %H:%M - ") + (local + pd.Timedelta(step)).strftime(
        "%d.%m.%Y %H:%M"
    )
    for columns in ({"MTU (CET/CEST)": cells}, {"MTU": cells + " (CET/CEST)"}):
        assert_times(read(format_csv(columns), role="truth").times, times + pd.Timedelta(step))


def test_settlement_periods_count_from_local_midnight(read):
    times = pd.date_range("2024-10-25 23:00", periods=48 + 50 + 48, freq="30min")
    days = pd.Series(to_local(times, "Europe/London").date)
    text = format_csv(
        {"Settlement Date": days, "Settlement Period": days.groupby(days).cumcount() + 1}
    )
    with pytest.raises(InputError, match="timezone=Europe/London"):
        read(text, role="truth")
    field = read(text, role="truth", timezone="Europe/London")
    assert_times(field.times, times + pd.Timedelta("30min"))


def test_a_forecast_of_intervals_keeps_its_init_time(read):
    field = read(format_csv({"init_time": HOURS[0], "period_start": HOURS[:6]}, "power_mw"))
    assert field.times.tolist() == [HOURS[0]]
    assert ((field.leads / HOUR).tolist(), (field.windows / HOUR).tolist()) == (
        [1, 2, 3, 4, 5, 6],
        [1] * 6,
    )


def test_a_change_of_resolution_gives_each_row_its_own_length(read, save):
    starts = HOURS[:10].append(pd.date_range(HOURS[10], periods=12, freq="15min")).delete(4)
    text = format_csv({"interval_start": starts})
    timing = read_row_times(load_table(save(text)))
    assert ((timing.end - timing.start) / HOUR).tolist() == [1] * 9 + [0.25] * 12
    with pytest.raises(InputError, match="one interval length"):
        read(text, role="truth")


def test_a_temperature_at_interval_starts_is_ambiguous(read):
    text = format_csv({"interval_start": HOURS}, "t2m")
    with pytest.raises(InputError, match=r"statistic=point or t\.csv#statistic=mean"):
        read(text, role="truth")
    assert_times(read(text, role="truth", statistic="point").times, HOURS)
    assert_times(read(text, role="truth", statistic="mean").times, ENDS)
    assert_times(read(text, role="truth", shift="1h").times, HOURS)  # The caller then shifts them.


def test_a_period_of_record_is_not_an_interval(read):
    text = format_csv({"time": HOURS, "begin": "1990-01-01", "end": "2025-01-01"})
    field = read(text, role="truth")
    assert_times(field.times, HOURS)
    assert field.windows is None


@pytest.mark.parametrize("last_day", [7, 8])
def test_end_dates_may_be_inclusive(read, last_day):
    rows = [f"2024-01-{1 + week:02},2024-01-{last_day + week:02},1.5" for week in (0, 7)]
    field = read("\n".join(["start_date,end_date,rain", *rows]), role="truth")
    assert (field.times[0], field.windows[0]) == (np.datetime64("2024-01-08"), 168 * HOUR)


@pytest.mark.parametrize(
    ("text", "overrides"),
    [
        ("start,end,fc\n2024-01-01,2024-01-02,1.5\n", {"init": "start", "time": "end"}),
        ("start_date,lead_h,fc\n2024-01-01,24,1.5\n", {"init": "start_date"}),
        ("init_time,valid_time,hour,fc\n2024-01-01 00:00,2024-01-02 00:00,12,1.5\n", {}),
    ],
)
def test_the_start_of_a_forecast_is_not_an_interval(read, text, overrides):
    field = read(text, **overrides)
    assert (field.times[0], field.leads[0], field.windows) == (
        np.datetime64("2024-01-01"),
        24 * HOUR,
        None,
    )


def build_clock_change_hours(first_day, zone):
    """Return the zoned starts of all hours in three days."""
    last_day = pd.Timestamp(first_day) + pd.Timedelta("72h")
    return pd.date_range(first_day, last_day, freq="h", tz=zone, inclusive="left")


@pytest.mark.parametrize("is_ordinal", [True, False])
@pytest.mark.parametrize(
    ("first_day", "zone"),
    [
        ("2024-10-26", "Europe/Madrid"),
        ("2024-03-30", "Europe/Madrid"),
        ("2024-11-02", "America/New_York"),
        ("2024-03-09", "America/New_York"),
    ],
)
def test_numbered_hours_run_through_a_clock_change(read, first_day, zone, is_ordinal):
    starts = build_clock_change_hours(first_day, zone)
    ordinals = pd.Series(1, starts).groupby(starts.date).cumsum().to_numpy()
    text = format_csv({"date": starts.date, "hour": ordinals if is_ordinal else starts.hour + 1})
    field = read(text, role="truth", timezone=zone)
    assert_times(field.times, starts.tz_convert(None) + pd.Timedelta("1h"))
    np.testing.assert_array_equal(field.load().ravel(), np.arange(starts.size) + 0.5)


@pytest.mark.parametrize("overrides", [{}, {"timezone": "Europe/Madrid"}])
def test_hour_25_is_refused_without_a_clock_change(read, overrides):
    with pytest.raises(InputError, match="'25' in column 'hour'"):
        read(format_csv({"date": "2024-10-20", "hour": range(1, 26)}), role="truth", **overrides)


def test_hour_25_is_not_read_as_the_last_if_it_is_the_repeated_hour(read):
    text = format_csv({"date": "2024-11-03", "hour": [1, 2, 25, *range(3, 25)]})
    with pytest.raises(InputError, match="repeated hour"):
        read(text, role="truth", timezone="America/Denver")


def test_descending_rows_resolve_the_repeated_hour(read):
    starts = build_clock_change_hours("2024-10-26", "Europe/Madrid")
    text = format_csv({"time": starts.tz_localize(None)[::-1]})
    field = read(text, role="truth", timezone="Europe/Madrid")
    np.testing.assert_array_equal(field.load().ravel()[::-1], np.arange(starts.size) + 0.5)


@pytest.mark.parametrize(
    ("header", "offset_hours"),
    [("time+01", 1), ("time_Europe_Berlin", 1), ("time_idx", 0), ("test_date", 0)],
)
def test_only_a_zone_in_a_header_shifts_times(read, header, offset_hours):
    text = format_csv({header: HOURS + pd.Timedelta(hours=offset_hours)})
    assert_times(read(text, role="truth").times, HOURS)


def test_local_time_in_french_needs_a_zone(read):
    with pytest.raises(InputError, match="timezone="):
        read(format_csv({"heure locale": HOURS}), role="truth")


@pytest.mark.parametrize("header", ["starttime", "INTERVALSTARTTIME_GMT", "Time (period start)"])
def test_an_interval_start_without_separators_is_recognised(read, header):
    assert_times(read(format_csv({header: HOURS}, "load_mw"), role="truth").times, ENDS)


@pytest.mark.parametrize("pattern", ["%Hh", "%H:%M Uhr", "%H%M UTC"])
def test_a_clock_with_a_suffix_joins_its_date(read, pattern):
    times = HOURS[6::24]
    text = format_csv({"date": times.date, "hora": times.strftime(pattern)})
    assert_times(read(text, role="truth").times, times)


def test_a_named_clock_that_cannot_be_parsed_is_refused(read):
    with pytest.raises(InputError, match="not a time of day"):
        read(format_csv({"date": HOURS[::24].date, "hora": "6 horas"}), role="truth")
