"""The desks on the page, in headless Chromium."""

# ruff: noqa: F811 (the browser fixture is imported)

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from desks import cases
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
from tailcast.report import write_report
from tailcast.report.arranging import subjects_of
from tailcast.report.page import render
from tailcast.report.sections import desks
from tailcast.report.summary import blocks
from tailcast.report.words import split_names


def wind_desk(errors, days=40, sites=("north",), **settings):
    """Winds around 12 m/s with one gale, and a model for each size of error."""
    _, truth = cases.farm(days=days)
    truth = (4 + 16 * truth.isel(station=0, drop=True)).rename("100m_wind_speed")
    truth.attrs["units"] = "m/s"
    truth[24 * (days // 2)] = 33
    starts = pd.date_range(truth.time.values[0], periods=days)

    def placed(array):
        return array.expand_dims(station=list(sites), axis=-1)

    forecasts = {
        name: placed(cases.runs(truth, np.random.default_rng(1), starts, range(1, 61), 5, error))
        for name, error in errors.items()
    }
    forecasts = {name: forecast.clip(0, 40) for name, forecast in forecasts.items()}
    return tailcast.backtest("wind-power", forecasts, placed(truth), capacity=50, **settings)


@pytest.fixture(scope="module")
def wind():
    return wind_desk({MARKUP: 0.5, "rough": 3})


@pytest.fixture(scope="module")
def degree_days():
    forecast, truth = cases.city()
    return tailcast.backtest("degree-days", {"ens": forecast}, truth)


def headline(results):
    subject = subjects_of(results)[0]
    return "".join(split_names(desks.build(subject).finding(subject.overall()).heading))


@pytest.mark.slow
def test_a_heading_claims_no_more_than_the_truth(wind):
    assert headline(wind).startswith(f"After calibration, {MARKUP} earns most")
    assert headline(wind_desk({"a": 1, "b": 1})).startswith("After calibration, the models keep")
    assert "does not clearly beat climatology" in headline(wind_desk({"noise": 12}))
    assert "too small" in headline(wind_desk({"a": 1}, days=3))


def test_the_summary_opens_with_the_models_and_gives_yardsticks_none(wind):
    ((*_, table, said),) = blocks(wind)
    assert said[0].startswith("Before calibration, 'rough' costs")
    assert "; afterwards it costs" in said[0]
    assert table.Model[table.Strategy.isin(["climatology", "perfect"])].tolist() == ["", ""]


def test_a_remark_says_when_wind_was_raised_to_the_hub(wind):
    assert "power law" not in " ".join(wind.receipt["findings"])
    taller = wind_desk({"a": 1}, days=3, hub_height=140)
    assert "from 100 m by a power law" in " ".join(taller.receipt["findings"])


def test_a_desk_leaves_out_periods_not_starts(degree_days):
    coverage = degree_days.coverage.assign(status="left out")
    page = render([replace(degree_days, coverage=coverage)])
    assert '<th class="number">Periods</th><th class="number">Trades</th>' in page


def test_a_desk_alone_shows_what_its_folder_holds(browser, wind, tmp_path):
    folder = wind.save(tmp_path / "run")
    scores = rows_of(pd.read_csv(folder / "scores.csv"), region="all")
    with opened(browser, folder / "report.html", width=360, color_scheme="dark") as page:
        assert page.inner_text("h1") == headline(wind) != page.inner_text("#desks h2")
        assert shown_sections(page) == ["desks", "desks_storm"]
        assert page.locator("section.empty:not([hidden])").count() == 0
        assert "warming up" in page.inner_text("#desks .terms")
        for section in shown_sections(page):
            show(page, section)
            assert page.evaluate(WORK_EVERY_CONTROL, f"#{section}")
        assert "33.0\u00a0m/s" in page.inner_text("#desks_storm h2")
        wind_speed, output, *_ = page.evaluate(TRACES, "desks_storm")
        assert output["y"][np.argmax(wind_speed["y"])] == 0

        show(page, "desks")
        ends = [t["y"][-1] for t in page.evaluate(TRACES, "desks") if t["meta"]["model"] == "rough"]
        gains = rows_of(scores, model="rough", metric="gain").value[:3]
        assert "(thousands)" in page.inner_text("#desks .plot")
        np.testing.assert_allclose(1000 * np.array(ends), gains, CLOSE)
        table = rows_of(pd.read_csv(downloaded(page, "desks", "csv")), panel="Table").merge(
            scores, left_on=["model", "strategy", "quantity"], right_on=["model", "event", "metric"]
        )
        assert len(table) == 2 * 5 * 7
        for part in ("value", "low", "high"):
            np.testing.assert_allclose(table[f"{part}_x"], table[f"{part}_y"], 1e-4)
        share = rows_of(scores, model=MARKUP, event="mean", metric="gain_share").iloc[0]
        cells = page.locator("#desks tbody tr").nth(1).locator("td").all_inner_texts()
        assert cells[2] == f"{share.value:.0%}\n{share.low:.0%} to {share.high:.0%}"
        assert page.locator("img, b, svg a").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_two_desks_share_a_page_and_keep_their_caveats(browser, wind, degree_days, tmp_path):
    path = write_report([wind, degree_days], tmp_path / "page.html")
    with opened(browser, path) as page:
        page.select_option("[name=variable]", "degree_day_options")
        assert page.inner_text("h1").startswith("Against a simulated market")
        show(page, "desks")  # A section out of sight is brought up to date later.
        assert "The counterparty is simulated" in page.inner_text("#desks .terms")


def test_beside_a_verification_the_desk_has_its_own_sites(browser, degree_days, tmp_path):
    farms = wind_desk({"a": 1}, sites=["north", "south"])
    verified = study({"a": {}}, starts=20, metrics=["crps"])
    with opened(browser, write_report([farms, verified, degree_days], tmp_path / "p.html")) as page:
        show(page, "desks")
        page.select_option("[name='desks.site']", "station:south")
        assert "Station south" in page.inner_text("#desks .context")
        gains = rows_of(farms.scores, region="station:south", metric="gain").value[:3]
        np.testing.assert_allclose(
            [t["x"][0] for t in page.evaluate(TRACES, "desks")], gains, CLOSE
        )
        page.select_option("[name='desks.variable']", "degree_day_futures")
        assert "Profit" in page.inner_text("#desks thead")
