import pandas as pd
import pytest
from cyclones.storms import best_track, perfect, pick, reasons

import tailcast
from tailcast import InputError
from tailcast.cyclones import read_best_tracks, verify
from tailcast.cyclones.reading.forecasts import read_forecast


def test_by_id_then_by_position():
    one, other = best_track("A", USA_ATCF_ID="WP012024"), best_track("B", lat=17)
    forecast = pd.concat(
        [
            perfect(other).assign(storm_id="wp012024"),  # The id wins over the position.
            perfect(other).assign(storm_id="7"),
            perfect(other, issues=(4,)).assign(storm_id="between", lat=16),
            perfect(other, issues=(8,)).assign(storm_id="7", lat=40),
        ]
    )
    results = verify({"m": forecast}, best_track=pd.concat([one, other]))
    assert set(results.tables["matches"][["id", "storm", "how"]].itertuples(index=False)) == {
        ("wp012024", "A", "id"),
        ("7", "B", "position"),
        ("between", "", "ambiguous"),
        ("7", "", "unmatched"),
    }
    assert (
        "m's between could be A or B: the match is ambiguous." in reasons(results, "left out").index
    )


def test_an_issue_before_the_best_track_follows_its_id():
    track = best_track()
    forecast = perfect(track, issues=(0, 8)).assign(storm_id="WP052024")
    assert pick(verify({"m": forecast}, best_track=track[6:]).scores, "track", "mae").issues == 2


def test_a_storm_under_two_ids_counts_once():
    track = best_track(USA_ATCF_ID=["AL132024"] * 5 + ["EP182024"] * 35)
    early = perfect(track, issues=(0, 4)).assign(storm_id="AL132024")
    late = perfect(track, issues=(4, 8), leads=10).assign(storm_id="EP182024")
    mae = pick(verify({"m": pd.concat([early, late])}, best_track=track).scores, "track", "mae")
    assert (mae.storms, mae.issues, mae.n) == (1, 3, 49)


def test_spellings_and_units_give_the_same_forecast(tmp_path):
    clean = perfect(best_track(lon=-100)).assign(r34_ne_km=185.2)
    saved = pd.DataFrame(
        {
            "Storm": "A",
            "Issue time": clean.init_time,
            "Valid time": clean.init_time + pd.to_timedelta(clean.lead_hours, unit="h"),
            "Latitude": clean.lat,
            "Longitude": clean.lon + 360,
            "MSLP": clean.pressure_hpa * 100,
            "Vmax (m/s)": clean.wind_kt * 1852 / 3600,
            "R34_NE_nmi": 100,
        }
    )
    saved.to_csv(tmp_path / "saved.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    pd.testing.assert_frame_equal(
        read_forecast(tmp_path / "saved.csv").rows, read_forecast(clean).rows
    )


@pytest.mark.slow
def test_a_wind_without_a_unit_must_look_like_knots():
    track = best_track()
    bare = perfect(track).rename(columns={"wind_kt": "wind"})
    assert pick(verify({"m": bare}, best_track=track).scores, "USA_WIND", "mae").value == 0
    with pytest.raises(InputError, match=r"0\.51 times.*units=m/s"):
        verify({"m": bare.assign(wind=bare.wind * 0.514)}, best_track=track)


def test_models_members_and_the_mean(tmp_path):
    table = perfect(best_track())
    parts = (table.assign(model=model, sample=float(n)) for model in "ab" for n in (-1, 0, 1))
    pd.concat(parts).to_csv(path := tmp_path / "both.csv", index=False)
    assert len(read_forecast(f"{path}#b").rows) == len(read_forecast(path, "a").rows) == 2 * 21
    with pytest.raises(InputError, match="holds the models a, b"):
        read_forecast(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: pd.concat([t, t.tail(1).assign(wind_kt=1)]),
            "line 22 and line 23 give different",
        ),
        (lambda t: t.assign(lat=t.lat.where(t.index != 3, 140)), "line 5: '140' in column 'lat'"),
        (lambda t: t.assign(rmw=20), "'rmw' has no unit"),
        (lambda t: t.assign(vmax=20), "could each be the wind"),
        (lambda t: t.drop(columns="storm_id"), "no column of storm ids"),
        (lambda t: t.assign(wind_averaging_minutes=[1] * 20 + [10]), "both 1 and 10 minutes"),
        (lambda t: t.assign(pressure_hpa=100 * t.pressure_hpa), "'pressure_hpa' is impossible"),
        (lambda t: t.assign(wind_kt=t.wind_kt.where(t.index != 3, -1e100)), "line 5: '-1e+100'"),
    ],
)
def test_bad_tables_stop_the_command(command, tmp_path, change, message):
    best_track().to_csv(truth := tmp_path / "best.csv", index=False)
    change(perfect(best_track())).to_csv(path := tmp_path / "bad.csv", index=False)
    status, output, error = command("cyclones", path, "--best-track", truth, "-o", tmp_path / "run")
    assert (status, output) == (2, "")
    assert "bad.csv" in error
    assert message in error
    assert not (tmp_path / "run").exists()


def test_best_tracks():
    track = best_track(BASIN="NA", lon=200, WMO_WIND=10)
    first = read_best_tracks(track).iloc[0]
    assert (first.basin, first.lon, first.USA_WIND) == ("NA", -160, 40)
    with pytest.raises(InputError, match="two different rows for A"):
        verify({"m": perfect(track)}, best_track=pd.concat([track, track.assign(USA_WIND=1)]))


@pytest.mark.slow
def test_simulated_tracks_are_labelled(tmp_path):
    track = best_track()
    members = pd.concat(perfect(track).assign(member=n, simulated=True) for n in range(3))
    verify({"m": members.drop(columns=["lat", "lon"])}, best_track=track, output=tmp_path / "run")
    assert tailcast.load_results(tmp_path / "run").receipt["simulated"]


@pytest.mark.slow
def test_another_agencys_storm_number_yields_to_the_position():
    ours, other = best_track("A", USA_ATCF_ID="WP202024"), best_track("B", USA_ATCF_ID="WP192024")
    truth = pd.concat([ours, other.assign(LAT=30)])
    table = perfect(ours, issues=(0, 4)).drop(columns="storm_id").assign(basin="WP")
    results = verify({n: table.assign(number=int(n)) for n in ("19", "20")}, best_track=truth)
    matches = results.tables["matches"][["storm", "how", "issues"]]
    assert matches.to_numpy().tolist() == [["A", "position", 2], ["A", "id", 2]]


@pytest.mark.parametrize("column", ["wind_averaging_minutes", "Averaging period (min)"])
def test_each_model_in_a_table_has_its_own_averaging_period(column):
    table = perfect(best_track()).rename(columns={"wind_kt": "max_wind_10m_kt"})
    periods = {"a": 1, "b": 10, "c": None}
    table = pd.concat(table.assign(model=name, **{column: n}) for name, n in periods.items())
    assert {name: read_forecast(table, name).wind_minutes for name in periods} == periods


@pytest.mark.slow
def test_the_command_says_what_it_left_out(command, tmp_path):
    first, second = best_track("A"), best_track("B", lat=17)
    tables = {
        "a": pd.concat([perfect(first), perfect(second, issues=(4,)).assign(storm_id="x", lat=16)]),
        "b": perfect(first).drop(columns="wind_kt"),
        "best": pd.concat([first, second]),
        "plan": perfect(first, issues=(0, 4, 8), leads=1),
    }
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    a, b, best, plan = (tmp_path / f"{name}.csv" for name in tables)
    _, out, _ = command(
        "cyclones", a, b, "--best-track", best, "--cohort", plan, "-o", tmp_path / "run"
    )
    text = " ".join(out.split())
    assert "1 issue left out: a's x could be A or B" in text
    assert "2 issues left out: b lacks this planned issue" in text
    assert "USA_WIND not available: b does not" in text
    assert "USA_RMW, USA_R34, USA_R50, USA_R64 not available: No model" in text
    assert text.count("b lacks this planned issue") == 1
