"""Which columns and rows become which field."""

import io

import numpy as np
import pandas as pd
import pytest

from tailcast.errors import InputError
from tailcast.sources.tables.schema import stations as stations_module
from tailcast.weather.times import HOUR

LONG = """model,station,init_time,lead_h,member,obs,value
a,x,2024-01-01,24,10,5,1
a,x,2024-01-01,24,2,,2
b,x,2024-01-01,24,,5,3
b,y,2023-12-31,48,,6,4
"""


def one_row(header):
    return f"date,{header}\n2024-01-01," + ",".join(
        f"{i}.5" for i, _ in enumerate(header.split(","))
    )


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("obs,hres,m1,m2", {"hres": ("hres",), "ensemble": ("m*",)}),
        ("rain,rainfc.1,rainfc.2,rainfc.3", {"ensemble": ("rainfc.*",)}),
        ("obs,ifs_m1,ifs_m2,gefs_m1,gefs_m2", {"ifs": ("ifs_m*",), "gefs": ("gefs_m*",)}),
        ("actual,P10,P50,P90", {"quantiles": ("P10", "P50", "P90")}),
        ("obs,t2m_mean,t2m_sd", {"normal": ("t2m_mean", "t2m_sd")}),
        ("obs,model1,model2,model3", {f"model{i}": (f"model{i}",) for i in (1, 2, 3)}),
        ("obs,day1,day2,day3", {f"day{i}": (f"day{i}",) for i in (1, 2, 3)}),
        ("obs,1,2,3", {"ensemble": ("[0-9]*",)}),
        ("obs,forecast,t2m", {"forecast": ("forecast",)}),
        ("wind_actual,wind_forecast", {"wind": ("wind_forecast",)}),
        ("load_obs,load_fc,price_obs,price_fc", {"forecast": ("load_fc", "price_fc")}),
        ("obs,ens,model", {"ens": ("ens",), "model": ("model",)}),
        ("t2m_obs,t2m_ifs,msl_obs,msl_ifs", {"ifs": ("t2m_ifs", "msl_ifs")}),
    ],
)
def test_models_are_found_and_their_selectors_read_them(models, fields, header, expected):
    assert models(one_row(header)) == expected
    for selector in expected.values():
        assert all(field.load().min() > 1 for field in fields(one_row(header), *selector).values())


def test_columns_without_numbers_are_no_models(models, read):
    text = "date,obs,fc,remark,spare,qc\n2024-01-01,1,2,calm,,0\n"
    assert models(text) == models(pd.read_csv(io.StringIO(text)).assign(spare=None))
    assert list(models(text)) == ["forecast"]
    assert [note.split()[-1] for note in read(text).notes] == ["spare.", "remark.", "qc."]


def test_a_wildcard_takes_members_but_no_keys_or_summaries(read):
    text = "date,month,model,obs,mos,mean,m2,m1,m10\n2024-01-01,1,x,9,8,7,2,1,10\n"
    assert read(text, "m*").load().ravel().tolist() == [1, 2, 10]
    assert read(text, "m*", "MOS").load().ravel().tolist() == [1, 2, 10, 8]
    assert read(text, "*").load().ravel().tolist() == [1, 2, 10, 8]


def test_several_models_list_their_selectors(read):
    with pytest.raises(InputError, match=r"t\.csv#ifs,units=K, t\.csv#gfs,units=K"):
        read(one_row("obs,ifs,gfs"), units="K")
    with pytest.raises(InputError, match=r"t\.csv#solar_actual, t\.csv#wind_actual"):
        read(one_row("solar_actual,wind_actual"))
    with pytest.raises(InputError, match=r"'icon' matches no column.*ifs, gfs"):
        read(one_row("obs,ifs,gfs"), "icon")


@pytest.mark.parametrize("header", ["P90,P10,P50", "q0.9,q0.1,q0.5", "90%,10%,median"])
def test_quantiles_are_never_members(read, header):
    for selector in ((), ("*",)):
        field = read(one_row(f"obs,{header}"), *selector)
        assert field.quantiles == (0.1, 0.5, 0.9)
        assert field.load().ravel().tolist() == [2.5, 3.5, 1.5]


@pytest.mark.parametrize(("key", "labels"), [("quantile", (0.9, 0.1)), ("member", ("P90", "P10"))])
def test_quantiles_in_rows(read, key, labels):
    field = read(f"date,{key},fc\n2024-01-01,{labels[0]},7\n2024-01-01,{labels[1]},3\n")
    assert (field.quantiles, field.load().ravel().tolist()) == ((0.1, 0.9), [3, 7])


def test_perturbed_members_are_not_percentiles_and_quartiles_are_refused(read):
    assert read(one_row("p01,p02,p03,p04,p05")).quantiles is None
    with pytest.raises(InputError, match="p10, p50 and p90"):
        read(one_row("q1,q2,q3"))


def test_mean_and_spread(read):
    field = read(one_row("obs,sd,mean"))
    assert (field.gaussian, field.load().ravel().tolist()) == (True, [2.5, 1.5])
    with pytest.raises(InputError, match="negative spread"):
        read("date,mean,sd\n2024-01-01,1,-1\n")


def test_columns_named_after_variables(fields):
    found = fields(one_row("t2m,t2m_max,wind_speed_10m (km/h),wind_direction_10m"), units="K")
    assert {name: field.units for name, field in found.items()} == {
        "2m_temperature": "K",
        "t2m_max": None,
        "10m_wind_speed": "km/h",
        "10m_wind_direction": None,
    }


def test_variables_in_rows(fields):
    text = "date,variable,unit,obs\n2024-01-01,t2m,K,280\n2024-01-01,mslp,mb,990\n"
    found = fields(text, role="truth")
    assert {name: (f.units, f.load().item()) for name, f in found.items()} == {
        "2m_temperature": ("K", 280),
        "mean_sea_level_pressure": ("hPa", 990),
    }


def test_a_long_table(read, models):
    assert models(LONG) == {"a": ("a",), "b": ("b",)}
    a, b, truth = read(LONG, "a"), read(LONG, "b"), read(LONG, role="truth")
    assert (a.space.ids.tolist(), a.load().ravel().tolist()) == (["x"], [2, 1])
    assert (b.members, (b.leads / HOUR).tolist()) == (1, [24, 48])
    np.testing.assert_equal(
        b.load()[:, :, 0], [[[np.nan] * 2, [np.nan, 4]], [[3, np.nan], [np.nan] * 2]]
    )
    assert (truth.leads, truth.load().tolist()) == (None, [[[[5, 6]]]])


def test_models_side_by_side_keep_their_own_values_and_gaps(read, save):
    path = save("init,lead_h,a,b\n2024-01-02,6,1,\n2024-01-01,6,2,20\n2024-01-03,6,,30\n")
    np.testing.assert_equal(read(path, "a").load().ravel(), [2, 1, np.nan])
    np.testing.assert_equal(read(path, "b").load().ravel(), [20, np.nan, 30])
    assert read(path, "a", "b").load().shape == (3, 1, 2, 1)


def test_observations_as_rows_of_the_model_column(read, models):
    text = "date,model,value\n2024-01-01,Observed,1\n2024-01-01,ifs,2\n"
    assert models(text) == {"ifs": ("ifs",)}
    assert (read(text, role="truth").load().item(), read(text).load().item()) == (1, 2)


def test_duplicates_and_conflicts_name_their_lines(read):
    with pytest.raises(InputError, match="line 2 and line 6 are duplicates"):
        read(LONG + "a,x,2024-01-01,24,10,5,1\n", "a")
    with pytest.raises(
        InputError, match=r"line 4 and line 6 give different observations \(5 and 7"
    ):
        read(LONG + "c,x,2024-01-01,24,,7,1\n", role="truth")
    with pytest.raises(InputError, match=r"line 6.*Name that row's model"):
        read(LONG + ",x,2024-01-02,24,,7,1\n", "a")


@pytest.mark.parametrize(
    ("header", "row", "overrides"),
    [
        ("init_time,valid_time", "2024-01-01,2024-01-03", {}),
        ("time,valid_time", "2024-01-01,2024-01-03", {}),
        ("init,lead_days", "2024-01-01,2", {}),
        ("init,lead (min)", "2024-01-01,2880", {}),
        ("init,step", "2024-01-01,2 days 00:00:00", {}),
        ("valid,lead", "2024-01-03,48h", {}),
        ("init,lead,valid", "2024-01-01,2,2024-01-03", {}),
        ("init,lead", "2024-01-01,2", {"lead_units": "days"}),
        ("date", "2024-01-03", {"lead": "48h"}),
        ("date,ahead", "2024-01-01,48", {"lead": "ahead", "init": "date"}),
        ("issue_date,issue_hour,fhr", "2024-01-01,0,48", {}),
    ],
)
def test_any_two_of_start_lead_and_valid_time(read, header, row, overrides):
    field = read(f"{header},fc\n{row},1.5\n", **overrides)
    assert (field.times[0], field.leads[0]) == (np.datetime64("2024-01-01"), 48 * HOUR)
    assert (field.times.dtype, field.leads.dtype) == ("datetime64[s]", "timedelta64[s]")


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("init,lead_h,valid", "2024-01-01,24,2024-01-03", "line 2: the lead is 24 h, but"),
        ("init,lead", "2024-01-01,2", "t.csv#lead_units=hours"),
        ("date,lead_h", "2024-01-01,24", "t.csv#init=date or t.csv#time=date"),
        ("init,hour,lead_h", "2024-01-01,12,24", r"t.csv#init=init\+hour"),
        ("init", "2024-01-01", "t.csv#lead=24h"),
        ("init,valid", "2024-01-02,2024-01-01", "valid before its forecast starts"),
    ],
)
def test_unclear_or_contradictory_leads_are_refused(read, header, row, message):
    with pytest.raises(InputError, match=message):
        read(f"{header},fc\n{row},1.5\n")


def test_observations_tell_whether_a_date_is_the_start(read):
    rows = [f"2024-01-0{day},{lead},{day + lead},0" for day in (1, 2) for lead in (1, 2)]
    truth = read("\n".join(["date,lead_days,obs,fc", *rows]), role="truth")
    assert truth.times[0] == np.datetime64("2024-01-02")
    assert truth.load().ravel().tolist() == [2, 3, 4]


def test_stations_from_positions_or_none(read):
    space = read("date,lat,lon,fc\n2024-01-01,52.5,350,1\n2024-01-02,52.50,-10,2\n").space
    assert (space.ids.tolist(), space.lat.tolist()) == (["52.5,-10"], [52.5])
    assert read("id,date,fc\n1,2024-01-01,1\n2,2024-01-02,2\n").space.ids.tolist() == [""]


def test_ships_and_stations_at_zero_zero_have_no_position(read):
    rows = ("1,buoy,0,0", "1,mast,50,4", "2,mast,0,0", "1,ship,40,1", "2,ship,41,1")
    field = read("date,id,lat,lon,fc\n" + "".join(f"2024-01-0{row},1\n" for row in rows))
    np.testing.assert_equal(field.space.lat, [np.nan, 50, np.nan])
    assert len(field.notes) == 2


def test_windows(read):
    text = "init,lead_h,tp\n2024-01-01,6,1\n2024-01-01,12,0\n"
    assert read(text).windows is None
    assert (read(text, accumulation="running").windows / HOUR).tolist() == [6, 12]
    assert (read(text, window="3h").windows / HOUR).tolist() == [3, 3]
    assert (read(text.replace("tp", "precip_6h")).windows / HOUR).tolist() == [6, 6]


def test_files_are_concatenated_whatever_their_spelling(read, save):
    first = save("date,station,fc\n2024-01-13,007,1.5\n")
    second = save("FC;Station;Date\n2,5;007;14.01.2024\n", "b.csv")
    assert read([first, second]).load().ravel().tolist() == [1.5, 2.5]
    with pytest.raises(InputError, match=r"line 2 of \S+b\.csv and line 2 of \S+b\.csv"):
        read([first, second, second])
    with pytest.raises(InputError, match="K, degC"):
        read(["date,fc (K)\n2024-01-01,280\n", "date,fc (C)\n2024-01-02,7\n"])


def test_frames_and_parquet_keep_their_types(read, tmp_path):
    frame = pd.DataFrame(
        {"step": pd.to_timedelta([6, 6], "h"), "station": [7.0, 7.0], "fc": pd.array([1, None])},
        index=pd.DatetimeIndex(["2024-01-01 01:00", "2024-01-02 01:00"], tz="CET", name="init"),
    )
    frame.to_parquet(path := tmp_path / "t.parquet")
    for field in (read(frame), read(path)):
        assert (field.times[0], field.leads[0]) == (np.datetime64("2024-01-01"), 6 * HOUR)
        assert (field.space.ids.tolist(), field.dtype) == (["7"], np.float64)
        np.testing.assert_equal(field.load().ravel(), [1, np.nan])


def test_a_frame_is_neither_changed_nor_followed(read):
    frame = pd.DataFrame({"date": [2024010100.0, 2024010200.0], "fc": [1.0, -9999.0]})
    field = read(frame)
    assert frame.fc[1] == -9999
    frame.loc[0, "fc"] = 5
    np.testing.assert_equal(field.load().ravel(), [1, np.nan])


@pytest.mark.parametrize("mark", [{"type": "simulated"}, {"simulated": True}, {}])
def test_a_table_can_say_that_it_is_simulated(read, mark):
    frame = pd.DataFrame({"date": ["2024-01-01"], "fc": 1.5, **mark})
    for table in (frame, frame.to_csv(index=False)):
        assert (read(table).simulated, read(table).notes) == (bool(mark), ())


@pytest.mark.parametrize("block", [3, 1000])
def test_a_station_that_moved_once_is_seen_in_any_block(read, monkeypatch, block):
    monkeypatch.setattr(stations_module, "_BLOCK_ROWS", block)
    frame = pd.DataFrame(
        {"station": list("ab") * 10, "lat": [50.0, 51] * 10, "lon": 1.0, "fc": 1.0}
    )
    frame["time"], frame["elevation"] = pd.date_range("2024", periods=20), np.nan
    frame.loc[4, "lat"], frame.loc[[1, 5], "elevation"] = 55, [10, 20]
    stations = read(frame).space
    np.testing.assert_equal([stations.lat, stations.elevation], [[np.nan, 51], [np.nan, 20]])
