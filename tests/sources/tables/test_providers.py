"""NOAA's and Open-Meteo's layouts, on small made-up files."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

from tailcast.errors import InputError
from tailcast.weather.times import HOUR

ISD = "STATION,DATE,LATITUDE,LONGITUDE,ELEVATION,NAME,REPORT_TYPE,WND,TMP,SLP,AA1,AA2\n" + "".join(
    f'03772099999,2024-01-01T{time}:00,51.4,-0.4,25.0,"FIELD, UK",{kind},"{wind}","{temperature}",'
    f'"10132,1","{rain}","{more}"\n'
    for time, kind, wind, temperature, rain, more in [
        ("00:50", "FM-15", "200,1,N,0051,1", "+0010,1", "01,0005,9,1", ""),
        ("00:58", "FM-16", "200,1,N,0062,1", "+0500,3", "01,0001,9,1", ""),
        ("01:30", "FM-15", "200,1,N,0070,1", "+0020,1", "", ""),
        ("02:00", "FM-12", "999,9,C,9999,9", "-0030,1", "06,0999,9,1", "01,0000,2,1"),
        ("02:00", "FM-15", "999,9,9,9999,9", "-0040,1", "", ""),
        ("03:00", "FM-15", "200,1,N,0300,2", "+9999,9", "01,9999,9,9", ""),
    ]
)
LITE = (
    "2024 01 01 00   -15   -30 10132   200    51     8    -1 -9999\n"
    "2024 01 01 01 -9999   -31 10130     0     0     8    12    20\n"
)
HISTORY = (
    '"USAF","WBAN","STATION NAME","CTRY","STATE","ICAO","LAT","LON","ELEV(M)","BEGIN","END"\n'
    '"000001","99999","NOWHERE","","","","+00.000","+000.000","-0999.9","19480101","20240101"\n'
    '"037720","99999","FIELD","UK","","","+51.400","-000.400","+0025.0","19480101","20240101"\n'
)
GHCNH = (
    "Station_ID|Year|Month|Day|Hour|Minute|Latitude|Longitude|temperature|"
    "temperature_Quality_Code|temperature_Source_Code|precipitation|precipitation_Report_Type\n"
    "UKI1|2024|01|01|00|53|51.4|-0.4|1.5||223|2.0|FM15\n"
    "UKI1|2024|01|01|01|02|51.4|-0.4|44.0|C|223|0.1|FM16\n"
    "UKI1|2024|01|01|02|00|51.4|-0.4|3.0|C|343||\n"
    "UKI1|2024|01|01|03|00|51.4|-0.4|9.0|7|343||\n"
)
OPEN_METEO = """latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation
52.5,13.4,38.0,7200,Europe/Berlin,GMT+2

time,temperature_2m (°C),wind_speed_10m (km/h),precipitation (mm),rain (mm),\
shortwave_radiation (W/m²)
2024-07-01T02:00,15.5,36.0,0.2,0.1,0.0
2024-07-01T03:00,NaN,18.0,0.0,0.0,100.0

time,temperature_2m_max (°C),temperature_2m_mean (°C)
2024-07-01,25.0,20.0
2024-07-02,26.0,21.0
2024-07-03,27.0,22.0
"""


def by_hour(field):
    hours = (field.times - field.times[0].astype("datetime64[D]")) / HOUR
    return dict(zip(hours.tolist(), field.load().ravel().tolist(), strict=True))


def test_isd_takes_the_nearest_good_report(fields):
    found = fields(ISD, role="truth")
    temperature = found["2m_temperature"]
    assert by_hour(temperature) == {1: 1.0, 2: -4.0}
    assert by_hour(found["10m_wind_speed"]) == {1: 6.2, 2: 0.0}
    assert by_hour(found["mean_sea_level_pressure"]) == {1: 1013.2, 2: 1013.2, 3: 1013.2}
    assert (temperature.units, temperature.space.ids[0]) == ("degC", "03772099999")
    notes = " ".join(temperature.notes)
    assert "1 value flagged" in notes
    assert "kept 2 reports (1 off the hour), and left out 1 repeated and 1 further" in notes
    assert by_hour(fields(ISD, "t2m", role="truth", tolerance="5min")["2m_temperature"]) == {2: -4}


@pytest.mark.parametrize("text", [ISD, GHCNH, OPEN_METEO])
def test_a_producers_own_zone_stands(read, text):
    stated = read(text, "t2m", role="truth", timezone="Asia/Tokyo")
    assert by_hour(stated) == by_hour(read(text, "t2m", role="truth"))


def test_isd_rain_keeps_its_windows_apart(read):
    hourly = read(ISD, "tp", role="truth")
    assert (by_hour(hourly), hourly.windows[0]) == ({1: 0.5, 2: 0.0}, HOUR)
    six = read(ISD, "tp", role="truth", window="6h")
    assert (by_hour(six), six.windows[0]) == ({2: 99.9}, 6 * HOUR)
    with pytest.raises(InputError, match="none of its windows: 1 h, 6 h"):
        read(ISD, "tp", role="truth", window="24h")


def test_isd_lite_finds_its_positions(fields, save):
    path = save(gzip.compress(LITE.encode()), "037720-99999-2024.gz")
    assert "isd-history.csv" in " ".join(fields(path, role="truth")["2m_temperature"].notes)
    (history := path.parent.parent / "isd-history.csv").write_text(HISTORY)
    other = save(LITE, "000001-99999-2024")
    for paths in ([path, other], [history, other, path]):
        found = fields(paths, role="truth")
        space = found["2m_temperature"].space
        assert space.ids.tolist() == ["00000199999", "03772099999"]
        np.testing.assert_equal([space.lon, space.elevation], [[np.nan, -0.4], [np.nan, 25]])
        assert found["2m_temperature"].load()[..., 1].ravel().tolist() == [-1.5]
        assert found["total_precipitation"].load()[..., 1].ravel().tolist() == [0, 1.2]


def test_a_cut_isd_lite_file_names_the_line(fields, save):
    with pytest.raises(InputError, match="line 2 is not ISD-Lite"):
        fields(save(LITE[:-20], "037720-99999-2024"), role="truth")


def test_ghcnh_reads_flags_by_their_source(fields, tmp_path):
    frame = pd.read_csv(io.StringIO(GHCNH), sep="|")
    frame["DATE"] = pd.to_datetime(frame[["Year", "Month", "Day", "Hour", "Minute"]]).astype(str)
    frame.drop(columns="Year").to_parquet(path := tmp_path / "t.parquet")
    for data in (GHCNH, path):
        found = fields(data, role="truth")
        assert by_hour(found["2m_temperature"]) == {1: 1.5, 2: 3.0}
        assert by_hour(found["total_precipitation"]) == {1: 2.0}


def test_open_meteo_is_moved_to_utc(fields):
    found = fields(OPEN_METEO, role="truth")
    assert by_hour(found["2m_temperature"]) == {0: 15.5}
    assert found["10m_wind_speed"].units == "km/h"
    rain, sun = found["total_precipitation"], found["surface_solar_radiation_downwards"]
    assert (by_hour(rain), rain.windows[0]) == ({0: 0.2, 1: 0}, HOUR)
    assert (by_hour(sun), sun.units) == ({0: 0, 1: 360_000}, "J/m2")
    assert (rain.space.lat[0], rain.space.elevation[0]) == (52.5, 38)


def test_open_meteos_daily_values_are_other_variables(fields):
    found = fields(OPEN_METEO, role="truth", block="2")
    assert list(found) == ["temperature_2m_max", "temperature_2m_daily_mean"]
    assert found["temperature_2m_max"].times[0] == np.datetime64("2024-07-01")


def test_open_meteo_ensembles_at_several_places(read):
    field = read(
        "location_id,latitude,longitude,elevation,utc_offset_seconds\n0,10,20,1,0\n1,30,40,1,3600\n\n"
        "location_id,time,temperature_2m (°C),temperature_2m_member01 (°C)\n"
        "0,2024-01-01T00:00,1,2\n1,2024-01-01T01:00,3,4\n"
    )
    assert field.space.ids.tolist() == ["10,20", "30,40"]
    assert field.load().tolist() == [[[[1, 3], [2, 4]]]]


KNMI_DAILY = """SOURCE: a made-up station
TX        = Maximum temperature (in 0.1 degrees Celsius)

# STN,YYYYMMDD,  FXX,   TX,   SP,    Q,   RH

  348,20220217,  250,  -12,   80,  400,   -1
  348,20220218,  400,     ,    5,  150,  123
"""


def by_time(field):
    return dict(zip(field.times.astype(str), field.load().ravel(), strict=True))


def test_knmi_days_are_scaled_and_their_amounts_end_at_midnight(fields):
    found = fields(KNMI_DAILY, role="truth")
    first, second, third = (f"2022-02-{day}T00:00:00" for day in (17, 18, 19))
    assert {name: by_time(field) for name, field in found.items()} == {
        "2m_temperature_max": {first: -1.2},
        "10m_wind_gust_max": {first: 25, second: 40},
        "total_precipitation": {second: 0, third: 12.3},
        "surface_solar_radiation_downwards": {second: 4e6, third: 1.5e6},
    }
    assert list(found["total_precipitation"].windows) == [24 * HOUR]
    with pytest.raises(InputError, match="whole tenths"):
        fields(KNMI_DAILY.replace("-12", "1.2"), role="truth")


def test_knmi_hours_run_from_1_to_24(fields):
    text = "# STN,YYYYMMDD,   HH,    T,   RH\n  260,20220217,   23,   51,    0\n"
    found = fields(text + "  260,20220217,   24,   48,    7\n", role="truth")
    assert by_time(found["2m_temperature"]) == {
        "2022-02-17T23:00:00": 5.1,
        "2022-02-18T00:00:00": 4.8,
    }
    assert list(found["total_precipitation"].windows) == [HOUR]


def test_the_real_knmi_file_has_storm_eunice(fields, shared_data):
    found = fields(shared_data / "stations/knmi_cabauw_etmgeg_348.txt.gz", role="truth")
    gusts = by_time(found["10m_wind_gust_max"])
    assert (gusts["2022-02-18T00:00:00"], max(gusts.values())) == (40, 40)
    assert "surface_pressure" not in found
