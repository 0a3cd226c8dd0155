"""Cyclones on the page, in headless Chromium."""

# ruff: noqa: F811 (the browser fixture is imported)

import numpy as np
import pandas as pd
import pytest
from cyclones.storms import START, best_track, perfect, pick
from report.studies import MARKUP, study
from report.test_browser import (
    CLOSE,
    TRACES,
    WORK_EVERY_CONTROL,
    browser,  # noqa: F401
    downloaded,
    opened,
    rows_of,
    show,
    shown_sections,
)

import tailcast
from tailcast.cyclones.geometry import great_circle_km
from tailcast.report import write_report
from tailcast.report.omissions import omissions
from tailcast.report.sections import cyclones_storm

SECTIONS = ["cyclones", "cyclones_lead", "cyclones_rapid", "cyclones_cones", "cyclones_storm"]
NAMED = "(name) => document.querySelector('#cyclones_storm .plot').data.find((t) => t.name == name)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Ten storms cross the date line. MARKUP is far off track, and gives no pressure."""
    rng = np.random.default_rng(0)
    tracks = [
        best_track(
            f"S{n}",
            start=START + pd.Timedelta(days=20 * n),
            lon=185.0,
            north=0.3,
            USA_WIND=np.clip(10.0 * np.arange(40) - 30, 30, 140 - n),
            NAME=MARKUP if n == 1 else f"STORM{n}",
        )
        for n in range(10)
    ]
    exact = pd.concat([perfect(track, issues=(0, 4)) for track in tracks], ignore_index=True)

    def off(degrees, **columns):
        noise = rng.normal(size=(3, len(exact))) * exact.lead_hours.to_numpy() / 120
        return exact.assign(
            lat=exact.lat + degrees * noise[0],
            lon=(exact.lon + degrees * noise[1] + 180) % 360 - 180,
            pressure_hpa=exact.pressure_hpa + 5 * noise[2],
            **columns,
        )

    forecasts = {
        "ens": pd.concat([off(1, member=member) for member in range(6)]),
        MARKUP: off(4, wind_kt=30.0).drop(columns="pressure_hpa"),
    }
    path = tmp_path_factory.mktemp("cyclones") / "run"
    tailcast.cyclones.verify(forecasts, best_track=pd.concat(tracks), output=path)
    return path


def test_an_issue_that_is_left_out_at_many_leads_counts_once():
    track = best_track()
    whole = perfect(track, issues=(0, 4))
    forecasts = {"whole": whole, "short": whole[whole.lead_hours <= 48]}
    found = omissions(tailcast.cyclones.verify(forecasts, best_track=track))
    (row,) = found[found.reason.str.startswith("short has no value")].itertuples()
    assert row.starts == 2
    assert row.pairs >= 2 * 12


def test_every_control_works_and_names_stay_text_on_a_dark_phone(browser, folder):
    with opened(browser, folder / "report.html", width=360, color_scheme="dark") as page:
        assert page.inner_text("h1").startswith(f"Against ens, {MARKUP} has larger errors in track")
        assert page.locator("section.empty:not([hidden])").count() == 0
        page.click("#unfold")
        assert page.evaluate(WORK_EVERY_CONTROL, "#controls") == ["variable", "lead"]
        page.select_option("[name=variable]", label="USA pressure")
        page.click("#unfold")
        assert shown_sections(page) == SECTIONS
        for section in SECTIONS:
            show(page, section)
            assert page.evaluate(WORK_EVERY_CONTROL, f"#{section}")
            assert b"<svg" in downloaded(page, section, "svg").read_bytes()
        page.select_option("[name='cyclones_storm.storm']", "S1")
        assert page.inner_text("#cyclones_storm h2").lower().startswith(MARKUP.lower())
        assert page.locator("img, b, svg a").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.click("#unfold")
        for chip in page.locator(".chip").all():
            chip.click()
        page.evaluate("dispatchEvent(new Event('beforeprint'))")


def test_the_scores_shown_are_those_of_the_folder(browser, folder):
    scores = pd.read_csv(folder / "scores.csv").fillna({"event": ""})
    with opened(browser, folder / "report.html", "lead=48") as page:
        show(page, "cyclones")
        card = pd.read_csv(downloaded(page, "cyclones", "csv")).dropna(subset="value")
        assert len(card) == 5
        for cell in card.itertuples():
            row = pick(scores, cell.variable, "mae", model=cell.model, lead=48)
            np.testing.assert_allclose(
                [cell.value, cell.low, cell.high], [row.value, row.low, row.high], 1e-4
            )
        track, pressure, _ = page.locator("#cyclones tbody tr").all_inner_texts()
        assert "worse" in track and pressure.endswith("not available")
        for section, keys in (
            ("cyclones_lead", {"metric": "mae"}),
            ("cyclones_cones", {"metric": "cone_coverage", "event": "ensemble"}),
        ):
            show(page, section)
            rows = rows_of(scores, variable="track", model="ens", **keys).dropna(
                subset="lead_hours"
            )
            trace = page.evaluate(TRACES, section)[0]
            assert trace["x"] == rows.lead_hours.tolist()
            np.testing.assert_allclose(trace["y"], rows.value, CLOSE)
        counts = page.locator("#cyclones_rapid tbody tr").nth(1).locator("td").all_inner_texts()
        misses = pick(scores, "USA_WIND", "misses", model=MARKUP, event="rapid intensification")
        assert counts[:3] == ["0", f"{misses.value:.0f}", "0"] and "+40 kt" in counts[3]


def test_a_bookmarked_issue_crosses_the_date_line_unshifted(browser, folder):
    arrays = tailcast.load_results(folder).arrays
    issue = START + pd.Timedelta(days=61)
    case = arrays.sel(model="ens").isel(case=(arrays.init_time == issue).values.argmax())
    chosen = f"cyclones_storm.storm=S3&cyclones_storm.issue={issue:%Y-%m-%d+%H:%M}"
    with opened(browser, folder / "report.html", chosen) as page:
        show(page, "cyclones_storm")
        traces = page.evaluate(TRACES, "cyclones_storm")
        best, ours, _ = (trace for trace in traces if trace["meta"].get("note") == "track")
        np.testing.assert_allclose(np.mod(best["x"], 360), 183 - np.arange(21) / 2, atol=0.01)
        np.testing.assert_allclose(np.mod(ours["x"], 360), case.forecast_lon % 360, atol=0.01)
        members, cone = (page.evaluate(NAMED, name) for name in ("members", "cone"))
        assert members["x"].count(None) == 5
        for trace in (best, ours, members, cone):
            assert np.nanmax(np.abs(np.diff(np.array(trace["x"], float)))) < 8
        assert "180°" in page.locator("#cyclones_storm text").all_text_contents()

        # Every corner of the cone lies on the circle of some lead.
        lon, northing = pd.DataFrame(cone, columns=["x", "y"]).dropna().to_numpy().T[..., None]
        lat = np.degrees(np.arctan(np.sinh(np.radians(northing))))
        reach = great_circle_km(lat, lon, case.forecast_lat.values, case.forecast_lon.values)
        assert np.abs(reach - case.cone_ensemble.fillna(0).values).min(axis=1).max() < 0.5

        truth, wind, flat = traces[:3]
        assert wind["x"][0] == f"{issue:%Y-%m-%d %H:%M}" and set(flat["y"]) == {30}
        np.testing.assert_allclose(wind["y"], case.forecast_wind, CLOSE)
        assert truth["y"][truth["x"].index(wind["x"][8])] == 90
        assert page.inner_text("#cyclones_storm h2").startswith("Storm3 reached 137")


def test_a_joined_page_says_where_it_kept_less(browser, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cyclones_storm, "MOST_POINTS", 2 * 21 * 6)
    storms = tailcast.load_results(folder)
    track = best_track()
    lone = tailcast.cyclones.verify(
        {"one": perfect(track).drop(columns=["lat", "lon"])}, best_track=track
    )
    verified = study({"a": {}}, starts=20, metrics=["crps"])
    with opened(browser, write_report([storms, verified, lone], tmp_path / "page.html")) as page:
        assert shown_sections(page)[-5:] == SECTIONS
        show(page, "cyclones_storm")
        offered = page.locator("[name='cyclones_storm.storm'] option")
        assert [option.get_attribute("value") for option in offered.all()] == ["S0", "S1", "S2"]
        assert "the page keeps 6" in page.inner_text("#cyclones_storm .context")
        page.select_option("[name='cyclones_storm.storm']", "S2")
        assert "members kept for stronger" in page.inner_text("#cyclones_storm .context")
        page.select_option("[name='cyclones_storm.variable']", label="one: 1 storm, 1 issue")
        assert not any(t["meta"].get("note") for t in page.evaluate(TRACES, "cyclones_storm"))
