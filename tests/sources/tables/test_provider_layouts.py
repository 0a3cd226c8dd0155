"""Named providers' layouts, on simulated files."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from tailcast import verify
from tailcast.errors import InputError
from tailcast.sources import open_fields
from tailcast.weather.times import HOUR
from tailcast.weather.units import conversion


def to_dict(field):
    return dict(zip(field.times.astype("M8[m]").astype(str), field.load().ravel(), strict=True))


def get_support(field):
    hours = None if field.windows is None else field.windows[0] / HOUR
    return field.statistic, hours, field.day_boundary


def zip_files(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text.encode("latin1"))
    return buffer.getvalue()


def test_knmi_declares_each_interval(fields, read):
    hourly = "# STN,YYYYMMDD,HH,FH,FF,FX\n260,20240101,1,70,60,110\n260,20240101,2,80,90,120\n"
    mean = read(hourly, "FH", role="truth")
    assert (mean.variable, get_support(mean)) == ("10m_wind_speed", ("mean", 1, None))
    assert to_dict(mean) == {"2024-01-01T01:00": 7, "2024-01-01T02:00": 8}
    default = fields(hourly, role="truth")
    assert default["10m_wind_speed"].load().ravel().tolist() == [6, 9]
    assert get_support(default["10m_wind_speed"]) == (None, None, None)
    assert get_support(default["10m_wind_gust"]) == ("max", 1, None)
    daily = fields("# STN,YYYYMMDD,TG,TN\n260,20240101,51,-3\n", role="truth")
    assert get_support(daily["2m_temperature_daily_mean"]) == ("mean", None, "utc")
    assert get_support(daily["2m_temperature_min"]) == ("min", None, "utc")
    gauge = read("STN,YYYYMMDD,   RD,   SX,\n831,20240102,   12,     ,\n", role="truth")
    assert (to_dict(gauge), get_support(gauge)) == ({"2024-01-02T08:00": 1.2}, ("sum", 24, None))


def test_knmi_is_recognised_in_any_case_and_order(read):
    assert read("tx,yyyymmdd,stn\n51,20240101,260\n", role="truth").load().item() == 5.1


def test_unsupported_columns_are_refused_until_the_provider_is_disabled(read):
    text = "# STN,YYYYMMDD,SQ\n260,20240101,57\n"
    with pytest.raises(InputError, match=r"t.csv#provider=none"):
        read(text, role="truth")
    assert read(text, role="truth", provider="none").load().item() == 57
    with pytest.raises(InputError, match="for GHCN-Daily"):
        read("time,obs\n2024-01-01,1\n", role="truth", provider="ghcnd-us")


def format_ghcnd(form, days, maxima, depths):
    """The last maximum has a quality flag. Values are in tenths of degC and mm."""
    flags = [*[""] * (days.size - 1), "X"]
    if form == "dly":
        return "".join(
            f"USC00000001{days[0]:%Y%m}{element}"
            + "".join(
                f"{value:5} {flag or ' '}7" for value, flag in zip(values, codes, strict=True)
            )
            + "-9999   " * (31 - days.size)
            + "\n"
            for element, values, codes in [("TMAX", maxima, flags), ("PRCP", depths, [""] * 28)]
        )
    if form.startswith("long"):
        header = "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\n" * (form != "long")
        return header + "".join(
            f"USC00000001,{day:%Y%m%d},TMAX,{maximum},,{flag},7,0700\n"
            f"USC00000001,{day:%Y%m%d},PRCP,{depth},,,7,\nUSC00000001,{day:%Y%m%d},WT01,1,,,7,\n"
            for day, maximum, depth, flag in zip(days, maxima, depths, flags, strict=True)
        )
    values = {
        "tenths": (maxima, depths),
        "metric": (maxima / 10, depths / 10),
        "us": ((maxima * 0.18 + 32).round().astype(int), (depths / 254).round(2)),
    }[form]
    columns = {"STATION": "USC00000001", "NAME": "HILL, US", "DATE": days, "PRCP": values[1]}
    columns |= {"TMAX": values[0], "TMAX_ATTRIBUTES": [f",{flag},7" for flag in flags]}
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize("form", ["dly", "long", "long_with_header", "tenths", "metric", "us"])
def test_every_form_of_ghcn_daily_gives_the_same_values(fields, form):
    rng, days = np.random.default_rng(0), pd.date_range("2023-02-01", periods=28)
    maxima, depths = rng.integers(-120, 130, 28), rng.integers(0, 200, 28) * (rng.random(28) < 0.5)
    actual = fields(format_ghcnd(form, days, maxima, depths), role="truth")
    for name, units, expected in [
        ("2m_temperature_max", "degC", maxima[:-1] / 10),
        ("total_precipitation", "mm", depths / 10),
    ]:
        field = actual[name]
        values = conversion(field.units, units)(field.load().ravel())
        np.testing.assert_allclose(values, expected, atol=0.28 * (form == "us"))
        assert (field.times == days[: expected.size]).all()
        assert field.day_boundary == "unstated"


def test_ghcn_daily_with_ambiguous_units_is_refused(read):
    text = "STATION,DATE,TMAX\nUSC00000001,2023-02-01,41\nUSC00000001,2023-02-02,50\n"
    with pytest.raises(InputError, match="provider=ghcnd-tenths"):
        read(text, role="truth")
    assert read(text, role="truth", provider="ghcnd-tenths").load().ravel().tolist() == [4.1, 5]
    assert read(text, role="truth", provider="ghcnd-us").units == "degF"


def test_ghcn_daily_takes_positions_from_the_station_list(read, save):
    days, values = pd.date_range("2023-02-01", periods=28), np.arange(28)
    text = format_ghcnd("dly", days, values, values)
    path = save(text, "USC00000001.dly")
    path.with_name("ghcnd-stations.txt").write_text(
        f"USC00000001  40.5000 -105.2500 1525.0 CO {'HILL':30}\n"
    )
    space = read(path, "TMAX", role="truth").space
    assert (space.lat[0], space.lon[0], space.elevation[0]) == (40.5, -105.25, 1525)
    with pytest.raises(InputError, match="line 2 is not a GHCN-Daily record"):
        read(text[:-40], role="truth")


ECAD_PREAMBLE = (
    "EUROPEAN CLIMATE ASSESSMENT & DATASET (ECA&D), simulated\n\n"
    "FILE FORMAT (MISSING VALUE CODE IS -9999):\n\n15-22 DATE : Date YYYYMMDD\n\n"
)


def test_ecad_archive(save):
    series = "STAID, SOUID,    DATE,   TX, Q_TX\n" + "".join(
        f"     7, 35381,2020010{day},{value:5},{flag:5}\n"
        for day, value, flag in [(1, -21, 0), (2, 555, 1), (3, -9999, 9), (4, 46, 0)]
    )
    stations = "STAID,STANAME,CN,LAT,LON,HGHT\n    7,HILL  ,GB,+51:30:00,-000:15:00,  25\n"
    files = {"TX_STAID000007.txt": series, "stations.txt": stations, "elements.txt": "TX1 text"}
    path = save(zip_files({name: ECAD_PREAMBLE + text for name, text in files.items()}), "e.zip")
    field = open_fields(str(path), "truth")["2m_temperature_max"]
    assert to_dict(field) == {"2020-01-01T00:00": -2.1, "2020-01-04T00:00": 4.6}
    assert (field.space.lat[0], field.space.lon[0]) == (51.5, -0.25)
    assert get_support(field) == ("max", None, "unstated")


def test_positions_apply_to_a_plain_table(read, save):
    positions = str(save("id,latitude,longitude (°W)\nA,40.5,105.25\n"))
    space = read("site,time,obs\nA,2024-01-01,1\n", role="truth", positions=positions).space
    assert (space.lat[0], space.lon[0]) == (40.5, -105.25)
    with pytest.raises(InputError, match="needs a column of station ids"):
        read("time,obs\n2024-01-01,1\n", role="truth", positions=positions)


def test_ecad_without_a_station_column(read, save):
    text = ECAD_PREAMBLE + " SOUID,    DATE,   QQ, Q_QQ\n100931,20200101,   50,    0\n"
    field = open_fields(str(save(text, "QQ_STAID001860.txt")), "truth").popitem()[1]
    assert (field.space.ids[0], field.units, field.load().item()) == ("1860", "J/m2", 50 * 86_400)


def test_dwd_daily_archive(save):
    files = {
        "produkt_klima_tag_20200101_20200102_00044.txt": (
            "STATIONS_ID;MESS_DATUM;QN_3;  FX;QN_4; RSK;RSKF; TXK;eor\n"
            "   44;20200101;   10;  12.5;    3;   1.5;   6;  -999;eor\n"
            "   44;20200102;   10;  -999;    3;   0.0;   0;   4.5;eor\n"
        ),
        "Metadaten_Geographie_00044.txt": (
            "Stations_id;Stationshoehe;Geogr.Breite;Geogr.Laenge;von_datum;bis_datum;Stationsname\n"
            "  44;   40.00; 52.9000;  8.2000;19690101;20061231;Hügel\n"
            "  44;   44.00; 52.9336;  8.2370;20070101;        ;Hügel\n"
        ),
        "Metadaten_Parameter_klima_tag_00044.html": "<html></html>",
    }
    actual = open_fields(str(save(zip_files(files), "tageswerte.zip")), "truth")
    assert {name: (to_dict(field), get_support(field)) for name, field in actual.items()} == {
        "2m_temperature_max": ({"2020-01-02T00:00": 4.5}, ("max", None, "utc")),
        "10m_wind_gust_max": ({"2020-01-01T00:00": 12.5}, ("max", None, "utc")),
        "total_precipitation": (
            {"2020-01-02T06:00": 1.5, "2020-01-03T06:00": 0},
            ("sum", 24, None),
        ),
    }
    assert actual["total_precipitation"].space.lat[0] == 52.9336


def test_dwd_days_before_2001_are_not_utc_days(read):
    texts = [f"STATIONS_ID;MESS_DATUM;TXK;eor\n44;{year}0101;4.5;eor\n" for year in (2020, 1990)]
    assert read(texts[1], role="truth").day_boundary == "unstated"
    assert (
        read([texts[0].replace("TXK", " TXK"), texts[1]], role="truth").day_boundary == "unstated"
    )


def test_dwd_hourly_products_of_one_station_combine(fields):
    texts = [
        "STATIONS_ID;MESS_DATUM;QN_9;TT_TU;eor\n44;2020010123;3;  -1.5;eor\n",
        "STATIONS_ID;MESS_DATUM;QN_3;   F;   D;eor\n44;2020010123;3;   6.5;  80;eor\n",
    ]
    actual = fields(texts, role="truth")
    assert to_dict(actual["2m_temperature"]) == {"2020-01-01T23:00": -1.5}
    assert get_support(actual["10m_wind_speed"]) == ("mean", 1, None)


def test_overrides_that_name_the_providers_key_columns_are_redundant(read):
    text = "STATIONS_ID;MESS_DATUM;TT_TU;eor\n44;2020010123;-1.5;eor\n"
    field = read(text, "TT_TU", role="truth", time="MESS_DATUM", station="STATIONS_ID")
    assert (to_dict(field), field.space.ids[0]) == ({"2020-01-01T23:00": -1.5}, "44")


def test_dwd_hourly_series_before_1997_need_their_zone(read, save):
    text = "STATIONS_ID;MESS_DATUM;TT_TU;eor\n44;1990070112;1.5;eor\n"
    path = save(text)
    assert to_dict(read(path, role="truth", timezone="UTC")) == {"1990-07-01T12:00": 1.5}
    assert to_dict(read(path, role="truth", timezone="+01:00")) == {"1990-07-01T11:00": 1.5}
    for data, overrides in [
        (path, {}),
        (path, {"timezone": "Europe/Berlin"}),
        (f"{text}44;2020070112;2.5;eor\n", {"timezone": "+01:00"}),
    ]:
        with pytest.raises(InputError, match=r"UTC or MEZ.*timezone=UTC"):
            read(data, role="truth", **overrides)


def test_dwd_ten_minute_rows_before_2000_are_in_mez_in_any_order(read):
    text = "STATIONS_ID;MESS_DATUM;TT_10;eor\n44;200501011200;1.5;eor\n44;199501011200;2.5;eor\n"
    assert to_dict(read(text, role="truth")) == {"1995-01-01T11:00": 2.5, "2005-01-01T12:00": 1.5}


def test_dwd_ten_minute_files_before_2000_are_in_mez(read):
    header = "STATIONS_ID;MESS_DATUM;QN;TT_10;eor\n"
    texts = [
        f"{header}44;199912312250;3;1.5;eor\n44;199912312350;3;2.5;eor\n",
        f"{header}44;199912312300;3;3.5;eor\n44;200001010010;3;4.5;eor\n",
    ]
    assert to_dict(read(texts, role="truth")) == {
        "1999-12-31T21:50": 1.5,
        "1999-12-31T22:50": 2.5,
        "1999-12-31T23:00": 3.5,
        "2000-01-01T00:10": 4.5,
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "41001h1998.txt",
            "YY MM DD hh WD   WSPD GST  BAR    ATMP  TIDE\n"
            "98 03 01 05 200  7.5  9.0  999.0 999.0\n"
            "98 03 01 06 999 99.0 99.0 9999.0  12.5 99.00\n",
        ),
        (
            "41001.txt",
            "#YY  MM DD hh mm WDIR WSPD GST   PRES  ATMP PTDY\n"
            "#yr  mo dy hr mn degT m/s  m/s    hPa  degC  hPa\n"
            "1998 03 01 05 50  MM   MM   MM     MM  12.5 +0.3\n"
            "1998 03 01 04 50 200  7.5  9.0  999.0    MM   MM\n",
        ),
    ],
)
def test_ndbc_historical_and_real_time(fields, save, name, text):
    positions = save("station,lat,lon\n41001,34.7,-72.2\n")
    actual = fields(save(text, name), role="truth", positions=str(positions))
    assert {variable: to_dict(field) for variable, field in actual.items()} == {
        "wind_speed": {"1998-03-01T05:00": 7.5},
        "wind_gust": {"1998-03-01T05:00": 9},
        "mean_sea_level_pressure": {"1998-03-01T05:00": 999},
        "temperature": {"1998-03-01T06:00": 12.5},
    }
    assert (actual["wind_speed"].space.ids[0], actual["wind_speed"].space.lat[0]) == ("41001", 34.7)


PVGIS = (
    "Latitude (decimal degrees):\t45.000\r\nLongitude (decimal degrees):\t-8.500\r\n"
    "Elevation (m):\t250\r\nRadiation database:\tPVGIS-SARAH3\r\n\r\nSlope: 30 deg. \r\n"
    "time,P,G(i),H_sun,T2m,Int\r\n"
    "20200601:1110,750.5,910.0,60.1,21.5,0.0\r\n20200601:1210,760.0,920.0,66.0,22.5,0.0\r\n\r\n"
    "P: PV system power (W)\r\nG(i): Global irradiance, in plane (W/m2)\r\n"
)


def test_pvgis_satellite_values_are_instants(read):
    power = read(PVGIS, "P", role="truth")
    assert to_dict(power) == {"2020-06-01T11:10": 750.5, "2020-06-01T12:10": 760}
    assert (power.units, power.space.lon[0], power.statistic) == ("W", -8.5, None)
    assert read(PVGIS, "G(i)", role="truth").load().ravel().tolist() == [910, 920]


def test_pvgis_reanalysis_values_are_hourly_means(read):
    power = read(PVGIS.replace("SARAH3", "ERA5").replace("10,7", "30,7"), "P", role="truth")
    assert to_dict(power) == {"2020-06-01T12:00": 750.5, "2020-06-01T13:00": 760}
    assert get_support(power) == ("mean", 1, None)


def test_pvgis_typical_year_applies_the_irradiance_offset(fields):
    text = (
        "Latitude (decimal degrees): 45.0\nLongitude (decimal degrees): 8.0\n"
        "Irradiance Time Offset (h): 0.25\nmonth,year\n1,2018\n"
        "time(UTC),T2m,G(h)\n20180101:1100,2.5,300.0\n\nT2m: air temperature\n"
    )
    actual = fields(text)
    assert to_dict(actual["2m_temperature"]) == {"2018-01-01T11:00": 2.5}
    assert to_dict(actual["surface_solar_radiation_downwards"]) == {"2018-01-01T11:15": 300}


@pytest.mark.parametrize(
    ("time_header", "init_time"), [("date hour", "20200101 12"), ("unixtime", "1577880000")]
)
def test_verif_text(read, models, time_header, init_time):
    text = (
        "# variable: Temperature\n# units: $^oC$\n"
        f"{time_header} offset location lat lon obs fcst p0 p11 q0.1 q0.9 pit\n"
        f"{init_time} 1 3 50 10 4.5 5.5 0.2 0.9 3.5 7.5 0.4\n"
        f"{init_time} 2 3 50 10 -999 6.5 0.1 1.0 4.5 8.5 0.4\n"
    )
    assert list(models(text)) == ["forecast", "quantiles"]
    forecast = read(text, "fcst")
    assert (forecast.variable, forecast.units) == ("temperature", "degC")
    assert (str(forecast.times[0]), list(forecast.leads / HOUR)) == ("2020-01-01T12:00:00", [1, 2])
    assert read(text, "q*").quantiles == (0.1, 0.9)
    assert to_dict(read(text, role="truth")) == {"2020-01-01T13:00": 4.5}


def test_percentiles_outside_0_to_1_are_not_verif_probabilities(read):
    text = "date leadtime obs p10 p90\n20200101 24 4.5 3.5 7.5\n"
    assert read(text).quantiles == (0.1, 0.9)


def format_open_meteo(offset, header, *rows):
    location = f"latitude,longitude,elevation,utc_offset_seconds\n28.6,77.2,200.0,{offset}\n\n"
    return f"{location}time,{header}\n" + "".join(f"{row}\n" for row in rows)


@pytest.mark.parametrize(
    ("offset", "times", "expected"),
    [
        (19_800, ("2024-01-01T12:00", "2024-01-01T13:00"), "07:00"),
        (19_800, ("2024-01-01T12:30", "2024-01-01T13:30"), "07:00"),  # A single model run.
        (19_800, ("2024-01-01T12:00", "2024-01-01T12:15"), "06:30"),
        (19_800, (1_704_090_600, 1_704_094_200), "07:00"),
        (-12_600, ("2024-01-01T12:00", "2024-01-01T13:00"), "15:00"),
    ],
)
def test_open_meteo_hourly_data_lie_on_whole_utc_hours(read, offset, times, expected):
    text = format_open_meteo(offset, "temperature_2m (°C)", *(f"{time},20.5" for time in times))
    assert next(iter(to_dict(read(text)))) == f"2024-01-01T{expected}"


@pytest.mark.parametrize(
    "model", ["ncep_hrrr_conus_15min", "arpae_cosmo_5m", "ecmwf_ifs025_ensemble_mean"]
)
def test_open_meteo_model_suffixes_are_not_qualifiers(fields, model):
    header = ",".join(
        f"{name}_{suffix} ({units})"
        for name, units in [("shortwave_radiation", "W/m²"), ("wind_speed_10m", "km/h")]
        for suffix in (model, "icon_d2")
    )
    rows = (f"2024-06-01T{hour}:00,100,200,36,72" for hour in (10, 11))
    actual = fields(format_open_meteo(0, header, *rows), f"*{model}")
    assert {name: (f.load().max(), get_support(f)) for name, f in actual.items()} == {
        "surface_solar_radiation_downwards": (360_000, ("sum", 1, None)),
        "10m_wind_speed": (36, (None, None, None)),
    }


@pytest.mark.parametrize(
    "resave", [str.upper, lambda text: f"Site A\n{text}", lambda text: text.replace("\n", "\r")]
)
def test_open_meteo_keeps_its_offset_when_resaved(read, resave):
    text = format_open_meteo(7200, "temperature_2m (°C)", "2024-06-01T10:00,1.5")
    assert to_dict(read(resave(text))) == {"2024-06-01T08:00": 1.5}


def test_open_meteo_names_match_whole(fields):
    names = ["precipitation_type", "shortwave_radiation_clear_sky", "temperature_2m_efi"]
    text = format_open_meteo(0, ",".join(names), "2024-06-01T10:00,1,2,3", "2024-06-01T11:00,1,2,3")
    assert list(fields(text)) == names


@pytest.mark.parametrize(("offset", "day_boundary"), [(0, "utc"), (3600, "unstated")])
def test_open_meteo_daily_values_have_their_statistic(fields, offset, day_boundary):
    header = "temperature_2m_min (°C),wind_speed_10m_mean (km/h),precipitation_sum (mm)"
    actual = fields(format_open_meteo(offset, header, "2024-06-01,9.5,20.5,1.5"), role="truth")
    assert [get_support(field) for field in actual.values()] == [
        (statistic, None, day_boundary) for statistic in ("min", "mean", "sum")
    ]
    assert "total_precipitation" in actual


def test_open_meteo_daily_maxima_pair_with_a_station(save):
    forecast = format_open_meteo(0, "temperature_2m_max (°C)", "2024-06-01,20.5", "2024-06-02,23.5")
    positions = save("station,lat,lon\n260,28.6,77.2\n")
    truth = save("# STN,YYYYMMDD,TX\n260,20240601,200\n260,20240602,220\n")
    scores = verify(str(save(forecast)), f"{truth}#positions={positions}", metrics=["mae"]).scores
    assert scores[scores.metric == "mae"].value.iloc[0] == pytest.approx(1)


def test_open_meteo_files_with_different_steps_are_refused(read):
    texts = [
        format_open_meteo(
            0, "precipitation (mm)", f"2024-06-0{day}T10:00,1.5", f"2024-06-0{day}T{t},0"
        )
        for day, t in [(1, "11:00"), (2, "10:15")]
    ]
    with pytest.raises(InputError, match="different intervals"):
        read(texts)


@pytest.mark.parametrize(
    ("text", "overrides", "expected"),
    [
        ("STN,YYYYMMDD,TX (degC)\n260,20240101,12\n", {}, (12, "degC")),
        ("STN,YYYYMMDD,TX (0.1 °C)\n260,20240101,120\n", {}, (12, "degC")),
        ("STN,YYYYMMDD,TX\n260,20240101,120\n", {"units": "0.1 degC"}, (12, "degC")),
        ("STN,YYYYMMDD,TX\n260,20240101,120\n", {"units": "degC"}, (12, "degC")),
        ("STN,YYYYMMDD,Q\n260,20240101,120\n", {"units": "J/cm2"}, (120, "J/cm2")),
        ("Station,Date,TMAX (Degrees Fahrenheit)\nUSW00094728,2024-01-01,41\n", {}, (41, "degF")),
        ("#YY MM DD hh mm WSPD\n#yr mo dy hr mn kts\n2024 01 01 00 00 7.5\n", {}, (7.5, "knot")),
    ],
)
def test_declared_units_describe_a_providers_stored_numbers(read, text, overrides, expected):
    field = read(text, role="truth", **overrides)
    assert (field.load().item(), field.units) == (pytest.approx(expected[0]), expected[1])


@pytest.mark.parametrize(
    "columns",
    [
        {"TMAX": [56, 61, -11, 0, 28, 33, 106, -6, 39, 72]},  # Tenths of degC in winter.
        {"TMAX": range(40, 50), "TAVG": np.arange(35.5, 45)},  # A mean of whole degF.
    ],
)
def test_ghcnd_values_that_contradict_the_inferred_units_are_refused(fields, columns):
    keys = {"STATION": "USW00094728", "NAME": "X", "DATE": pd.date_range("2024-01-01", periods=10)}
    with pytest.raises(InputError, match="provider=ghcnd-tenths"):
        fields(pd.DataFrame(keys | columns).to_csv(index=False), role="truth")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("direct_radiation (W/m²)", ("mean", 1, None)),
        ("diffuse_radiation (W/m²)", ("mean", 1, None)),
        ("direct_normal_irradiance (W/m²)", ("mean", 1, None)),
        ("global_tilted_irradiance (W/m²)", ("mean", 1, None)),
        ("sunshine_duration (s)", ("sum", 1, None)),
        ("direct_radiation_instant (W/m²)", (None, None, None)),
    ],
)
def test_open_meteo_radiation_covers_the_preceding_hour(read, name, expected):
    field = read(format_open_meteo(0, name, "2024-06-01T10:00,100", "2024-06-01T11:00,200"))
    assert get_support(field) == expected
    assert to_dict(field) == {"2024-06-01T10:00": 100, "2024-06-01T11:00": 200}


@pytest.mark.parametrize(
    ("code", "original", "resaved", "expected_time", "expected_hours"),
    [
        ("RSK", "20200125", "2020-01-25", "2020-01-26T06:00", 24),
        ("RSK", "20200125", "25.01.2020 00:00", "2020-01-26T06:00", 24),
        ("R1", "2020012500", "2020-01-25 00:00:00", "2020-01-25T00:00", 1),
        ("RWS_10", "199501251210", "1995-01-25T12:10", "1995-01-25T11:10", 1 / 6),
    ],
)
def test_dwd_is_recognised_with_resaved_dates(
    read, code, original, resaved, expected_time, expected_hours
):
    for date in (original, resaved):
        field = read(f"STATIONS_ID;MESS_DATUM;{code};eor\n44;{date};1.5;eor\n", role="truth")
        assert to_dict(field) == {expected_time: 1.5}
        assert get_support(field) == ("sum", expected_hours, None)
