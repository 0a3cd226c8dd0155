"""Published figures and real files, from the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from cyclones.storms import pick

import tailcast
from tailcast.cyclones.reading.forecasts import read_forecast

SLIM = "ibtracs_usa_slim_2014_2024.csv.gz"
NATIVE = "IBTrACS_v04r01_50storms_2022_2025.nc"


@pytest.fixture
def run(shared_data, command, tmp_path, monkeypatch):
    monkeypatch.chdir(shared_data / "cyclones")

    def results(*arguments):
        status, _, messages = command("cyclones", *arguments, "-o", tmp_path / "run")
        assert (status, messages) == (0, "")
        return tailcast.load_results(tmp_path / "run")

    return results


def test_the_published_benchmark(run, shared_data):
    folder = shared_data / "cyclones" / "matched_benchmark"
    results = run(folder / "v11.csv", folder / "v12.csv", "--best-track", folder / "best_track.csv")
    published = json.loads((folder / "published_values.json").read_text())
    for agency, variable in (("usa", "USA_PRES"), ("jma", "TOKYO_PRES")):

        def both(metric, lead=None, variable=variable):
            return [
                pick(results.scores, variable, metric, model=m, lead=lead) for m in ("v11", "v12")
            ]

        mae, similarity = both("mae"), both("similarity")
        gap, unlike = (pick(results.differences, variable, name) for name in ("mae", "similarity"))
        ours = {
            "storms": mae[0].storms,
            "issues": mae[0].issues,
            "valid_pairs": mae[0].n,
            "mae": [row.value for row in mae],
            "mae_ci": [[row.low, row.high] for row in mae],
            "mae_delta": gap.value,
            "mae_delta_ci": [gap.low, gap.high],
            "mae_6h": [row.value for row in both("mae", 6)],
            "mae_120h": [row.value for row in both("mae", 120)],
            "similarity_issues": similarity[0].issues,
            "similarity": [row.value for row in similarity],
            "similarity_ci": [[row.low, row.high] for row in similarity],
            "similarity_delta_ci": [unlike.low, unlike.high],
            "trend_mismatch": [row.value for row in both("trend_mismatch")],
        }
        for name, value in published[agency].items():
            np.testing.assert_allclose(ours[name], value, rtol=0, atol=1e-4, err_msg=name)
    assert results.receipt["findings"][0].startswith("These storms do not tell v12 from v11")
    assert list(results.receipt["best_track"]["sha256"]) == ["best_track.csv"]
    scores, differences = tailcast.cyclones.rescore(results)
    for again, saved in ((scores, results.scores), (differences, results.differences)):
        numbers = saved.select_dtypes("number").columns
        np.testing.assert_allclose(again[numbers], saved[numbers], rtol=1e-9)


@pytest.mark.parametrize(
    ("storm", "deck", "truth"),
    [
        ("Otis EP182023", "aep182023.dat.gz", SLIM),
        ("Margot AL142023", "aal142023.dat.gz", SLIM),
        ("Florence AL062018", "aal062018_subset_rewritten.dat.gz", "bal062018.dat"),
    ],
)
def test_official_errors(run, storm, deck, truth):
    scores = run(f"nhc={deck}#OFCL", "--best-track", truth, "--protocol", "nhc").scores
    expected = pd.read_csv("ofcl_errors.csv").query("storm == @storm")
    assert set(scores.query("variable == 'track'").lead_hours.dropna()) == set(expected.lead_h)
    for row in expected.itertuples():
        track, wind = (pick(scores, name, "mae", lead=row.lead_h) for name in ("track", "USA_WIND"))
        assert track.n == wind.n == row.n
        # The reference counts a minute of arc as one nautical mile.
        assert 60 * np.degrees(track.value / 6371) == pytest.approx(row.track_nm, abs=0.051)
        assert wind.value == pytest.approx(row.intensity_kt, abs=0.051)


def test_otis_is_a_missed_rapid_intensification(run):
    results = run(
        "nhc=aep182023.dat.gz#OFCL",
        "gefs=aep182023.dat.gz",
        "--baseline",
        "OCD5",
        "--best-track",
        SLIM,
    )
    windows = results.tables["rapid_intensification"].query("model == 'nhc' and lead_hours == 24")
    eve = windows.set_index("init_time").loc["2023-10-24 00:00"]
    assert (eve.storm, eve["name"], eve.outcome) == ("2023294N09264", "OTIS", "miss")
    assert eve.observed_change_kt == 130 - 50
    about = {"model": "nhc", "event": "rapid intensification"}
    assert pick(results.scores, "USA_WIND", "hits", **about).value == 0
    assert pick(results.scores, "USA_WIND", "misses", **about).value >= 3
    assert any("worst miss was Otis" in line for line in results.receipt["findings"])
    assert results.receipt["sample"]["members"] == {"nhc": 1, "gefs": 31, "OCD5": 1}
    ours, baseline = (pick(results.scores, "track", "mae", model=m).value for m in ("nhc", "OCD5"))
    assert pick(results.scores, "track", "skill", model="nhc").value == pytest.approx(
        1 - ours / baseline
    )


def test_the_2020_ensemble_and_its_cones(run):
    path, radii = "ecmwf_ens_tracks_atlantic_2020.csv.gz", "nhc_cone_radii_2008_2026.csv"
    results = run(f"ens={path}", "--best-track", SLIM, "--cone-radii", radii, "--protocol", "nhc")
    matches = results.tables["matches"]
    assert (matches.storm.nunique(), matches.issues.sum()) == (22, 191)
    assert results.receipt["sample"]["members"] == {"ens": 52}

    # The cone at 48 h again, from the raw files, with angles between unit vectors.
    def vectors(rows):
        lat, lon = np.radians(rows[["lat", "lon"]].to_numpy(float).T)
        return np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]

    best = pd.read_csv(SLIM, parse_dates=["time"]).query("status in ['TD', 'TS', 'HU', 'SD', 'SS']")
    best = best.query("season == 2020").set_index(["track_id", "time"])
    sids, inside, inside_given = dict(zip(matches.id, matches.storm, strict=True)), [], []
    for (number, init), members in (
        pd.read_csv(path).query("lead_h == 48").groupby(["number", "init"])
    ):
        start = pd.to_datetime(str(init), format="%Y%m%d%H")
        ends = [(sids[f"AL{number:02}2020"], start + pd.Timedelta(hours=h)) for h in (0, 48)]
        if all(end in best.index for end in ends):
            centre = vectors(members).sum(axis=0)
            points = np.r_[vectors(best.loc[ends[1:]]), vectors(members)]
            error, *scatter = 6371 * np.arccos(
                (points @ centre / np.linalg.norm(centre)).clip(max=1)
            )
            inside_given.append(error <= 69 * 1.852)
            if len(scatter) >= 3:
                inside.append(error <= np.quantile(scatter, 2 / 3, method="weibull"))
    for event, expected in (("ensemble", inside), ("given radii", inside_given)):
        row = pick(results.scores, "track", "cone_coverage", lead=48, event=event)
        assert (row.n, row.value) == (len(expected), pytest.approx(np.mean(expected)))
    past = pick(results.scores, "track", "cone_coverage", event="past errors")
    assert past.low < 2 / 3 < past.high
    assert results.arrays.member_lat.shape == (1, results.arrays.sizes["case"], 9, 52)


def test_radii_worked_by_hand_on_native_ibtracs(run, tmp_path):
    """Lee on 5 September 2023, against 34 kt radii of 50 n mi and an RMW of 70 n mi.

    lead   NE  SE  SW  NW   RMW
     6 h    -   -   -   -   100
    12 h   60   0   0  60    60
    18 h   60  20   0  60    60    (The forecast lacks NE here.)

    The quadrants' mean errors are 10, 40, 50 and 10. Pooling the seven pairs would give 30.
    """
    (path := tmp_path / "lee.csv").write_text(
        "storm_id,init_time,lead_hours,r34_ne_nmi,r34_se_nmi,r34_sw_nmi,r34_nw_km,rmw_nmi\n"
        "AL132023,2023-09-05 06:00,6,50,50,50,92.6,70\n"
        "AL132023,2023-09-05 06:00,12,50,50,50,92.6,70\n"
        "AL132023,2023-09-05 06:00,18,,50,50,92.6,70\n"
    )
    results = run(path, "--best-track", NATIVE)
    radius, rmw = (pick(results.scores, name, "mae") for name in ("USA_R34", "USA_RMW"))
    assert (radius.value, radius.n, radius.units) == (pytest.approx(27.5 * 1.852), 7, "km")
    assert (rmw.value, rmw.n) == (pytest.approx((30 + 10 + 10) / 3 * 1.852), 3)
    assert results.receipt["best_track"]["edition"].startswith("IBTrACS v04r01")


def test_weather_lab_csv_equals_its_deck(shared_data):
    stem = shared_data / "cyclones" / "FNV3_2025_09_27T18_00"
    table, deck = (
        read_forecast(f"{stem}_{end}").rows for end in ("paired.csv.gz", "atcf_a_deck.txt.gz")
    )
    table = table.assign(
        member=table.member.astype(float).astype(int), storm=table.storm.astype(str)
    )
    deck = deck.assign(member=deck.member.str[1:].astype(int), storm=deck.storm.astype(str))
    both = table.merge(deck, on=["storm", "init", "lead_hours", "member"], validate="1:1")
    assert len(both) == len(table) == len(deck) == 4700
    for name, rounding in {"lat": 0.1, "pressure": 1, "wind": 1, "rmw": 1.9, "r34_sw": 1.9}.items():
        assert (both[f"{name}_x"] - both[f"{name}_y"]).abs().max() <= rounding
    # The deck leaves out the lines for which the table has zeros.
    weak = both[(both.lead_hours <= 120) & (both.wind_y < 64)]
    assert len(weak) > 1000 and (weak[["r64_ne_x", "r64_ne_y"]] == 0).all(axis=None)


def test_native_ibtracs_csv(shared_data):
    tracks = tailcast.cyclones.read_best_tracks(
        shared_data / "cyclones" / "ibtracs.SA.list.v04r00.csv"
    )
    first = tracks.iloc[0]
    assert (first.storm, first.atcf_id, first.status) == ("2004086S29318", "AL502004", "SS")
    assert (first.lat, first.lon, first.USA_WIND, first.USA_PRES) == (-28.6, -41.8, 45, 1000)
    assert len(tracks) == 119
