"""The page in headless Chromium, with the network off."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from report.studies import MARKUP, study, world

import tailcast
from tailcast.demo.world import simulate
from tailcast.report import room, write_report
from tailcast.scores.metric import Metric, mean_of

CLOSE = 2e-5  # The page keeps five digits.
TRACES = "(id) => document.querySelector(`#${id} .plot`).data.filter((trace) => trace.meta)"
# Choose each option of each control in turn, or a spread of them where there are many.
WORK_EVERY_CONTROL = """(root) => {
    const find = (name) => document.querySelector(`${root} select[name="${name}"]`);
    const names = [...document.querySelectorAll(`${root} select`)].map(({ name }) => name);
    for (const name of names) {
        const [values, first] = [[...find(name).options].map((o) => o.value), find(name).value];
        const step = Math.ceil(values.length / 4);
        for (const value of [...values.filter((v, i) => v !== first && i % step === 0), first]) {
            const select = find(name);
            select.value = value;
            select.dispatchEvent(new Event("change"));
            const kept = new URLSearchParams(location.hash.slice(1)).get(name);
            if (kept !== value || find(name).value !== value) throw Error(`${name} lost ${value}`);
        }
    }
    return names;
}"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, path, fragment="", width=1200, ready=True, **options):
    context = browser.new_context(offline=True, viewport={"width": width, "height": 600}, **options)
    page, problems = context.new_page(), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("request", lambda r: r.url[:5] in ("file:", "data:", "blob:") or problems.append(r.url))
    try:
        page.goto(f"{path.as_uri()}#{fragment}")
        if ready:
            page.wait_for_selector("body[data-ready]")
        yield page
    finally:
        context.close()
        assert problems == []


def show(page, section):
    page.evaluate("(id) => document.querySelector(`[data-goto=${id}]`).click()", section)


def shown_sections(page):
    return page.eval_on_selector_all(
        "section:has(figure):not(.empty):not([hidden])", "(all) => all.map(({ id }) => id)"
    )


def downloaded(page, section, format_):
    with page.expect_download() as download:
        page.dispatch_event(f"#{section} [data-save={format_}]", "click")
    return download.value.path()


def rows_of(table, **keys):
    for key, value in keys.items():
        table = table[table[key] == value]
    return table


@pytest.fixture(scope="module")
def gridded(tmp_path_factory):
    """Its folder, and scores.csv."""
    simulated = simulate(starts=620, members=5, step_degrees=3, history_years=3)
    folder = tmp_path_factory.mktemp("report") / "run"
    cubed = Metric(
        "cubed", lambda p: {"sum": p.total(abs(p.error) ** 3)}, mean_of("sum"), title="Mine"
    )
    tailcast.verify(
        simulated.forecasts,
        simulated.truth,
        history=simulated.history,
        variables=["10m_wind_speed", "2m_temperature"],
        regions=["british-isles"],
        metrics=["default", "spectrum", "spectrum_of_truth", cubed],
        resamples=200,
        output=folder,
    )
    return folder, pd.read_csv(folder / "scores.csv")


def test_every_control_works_and_every_figure_downloads(browser, gridded):
    with opened(browser, gridded[0] / "report.html", "variable=2m_temperature") as page:
        assert page.is_visible("text=Simulated data.")
        names = page.evaluate(WORK_EVERY_CONTROL, "#controls")
        assert names == ["variable", "region", "lead", "event"]
        sections = shown_sections(page)
        assert " ".join(sections) == (
            "scorecard storm extremes shape calibration records value skill spread spectra "
            "fields errors"
        )
        assert "tailcast backtest" in page.inner_text("#desks")
        for section in sections:
            show(page, section)
            page.evaluate(WORK_EVERY_CONTROL, f"#{section}")
            assert page.query_selector(f"#{section} :is(.main-svg, .card)")
            assert pd.read_csv(downloaded(page, section, "csv")).value.notna().any()
        for section in ("scorecard", "storm"):
            svg = ElementTree.parse(downloaded(page, section, "svg")).getroot()
            assert "(simulated)" in "".join(svg.itertext())
        assert downloaded(page, "skill", "png").read_bytes().startswith(b"\x89PNG")


def test_what_is_drawn_is_what_the_folder_holds(browser, gridded):
    folder, scores = gridded
    setting = "variable=2m_temperature&region=british-isles&lead=72&event=<p5&hide=blurred"
    scores = rows_of(scores, variable="2m_temperature", region="british-isles")
    with opened(browser, folder / "report.html", setting) as page:
        show(page, "skill")
        for metric, event in (("crps", {}), ("twcrps", {"event": "<p5"}), ("cubed", {})):
            page.select_option("[name='skill.metric']", metric)
            traces = page.evaluate(TRACES, "skill")
            assert [trace["meta"]["model"] for trace in traces] == ["calibrated", "overconfident"]
            drawn = pd.read_csv(downloaded(page, "skill", "csv"))
            for trace in traces:
                model = trace["meta"]["model"]
                rows = rows_of(scores, model=model, metric=metric, **event).dropna(
                    subset="lead_hours"
                )
                assert trace["x"] == rows.lead_hours.tolist()
                np.testing.assert_allclose(trace["y"], rows.value, CLOSE)
                parts = ["value", "low", "high"]
                np.testing.assert_allclose(rows_of(drawn, model=model)[parts], rows[parts], 1e-4)

        show(page, "extremes")
        rows = rows_of(scores, model="calibrated", metric="bias_by_observed", lead_hours=72)
        expected = rows.set_index("event").value[["P8-10", "P6-8", "P4-6"]]
        np.testing.assert_allclose(page.evaluate(TRACES, "extremes")[0]["y"][:3], expected, CLOSE)

        results = tailcast.load_results(folder)
        show(page, "value")
        curve = results.arrays.economic_value.sel(
            model="overconfident", variable="2m_temperature", region="british-isles"
        ).sel(event="<p5", lead="72h")
        np.testing.assert_allclose(page.evaluate(TRACES, "value")[1]["y"], curve, CLOSE)

        show(page, "fields")
        field = results.arrays_of("2m_temperature").field_member
        field = field.sel(model="calibrated", field_lead="72h").sortby(["field_lat", "field_lon"])
        maps = "document.querySelector('#fields .plot').data.filter(({ z }) => z).map(({ z }) => z)"
        np.testing.assert_allclose(page.evaluate(maps)[1], field, CLOSE)

        card = rows_of(pd.read_csv(downloaded(page, "scorecard", "csv")), variable="2m_temperature")
        cell = rows_of(card, model="overconfident", lead_hours="72").iloc[0]
        ours, theirs = (
            rows_of(scores, model=model, metric="crps", lead_hours=72).value.item()
            for model in ("overconfident", "calibrated")
        )
        assert cell.gain == pytest.approx(1 - ours / theirs, rel=1e-3)


def test_the_keyboard_works_the_controls_and_printing_draws_everything(browser, gridded):
    with opened(browser, gridded[0] / "report.html") as page:
        before = page.inner_text("#verdict .sentences")
        page.focus("[name=variable]")
        page.keyboard.press("ArrowDown")
        assert (
            "°" in page.inner_text("#errors h2")
            and page.inner_text("#verdict .sentences") != before
        )
        for _ in range(4):
            page.keyboard.press("Tab")
        page.keyboard.press("Space")
        assert page.evaluate("location.hash") == "#variable=2m_temperature&hide=calibrated"
        assert page.evaluate("document.activeElement.ariaPressed") == "false"
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator(".plot").count() == len(shown_sections(page)) - 1


def test_twelve_awkward_names_stay_text_on_a_dark_phone(browser, tmp_path):
    names = [MARKUP, "=1+1", "盘古气象大模型" * 4, "نموذج الطقس", "x" * 90, *"abcdefg"]
    models = {name: {"error": n / 2, "size": 1 if n % 2 else 4} for n, name in enumerate(names)}
    metrics = ["crps", "rank_histogram", "storm", "error_maps", "snapshots"]
    results = study(models, starts=40, stations=2, names=[MARKUP, "Ås"], metrics=metrics)
    path = write_report([results], tmp_path / "page.html")
    with opened(browser, path, width=360, color_scheme="dark") as page:
        page.click("#unfold")
        assert page.locator(".chip bdi").all_text_contents() == names
        colours = page.eval_on_selector_all(
            ".chip .swatch", "(all) => all.map((s) => s.style.color)"
        )
        assert len(set(colours)) == 12
        page.click("#unfold")
        for section in shown_sections(page):
            show(page, section)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("img, b, svg a").count() == 0
        assert (
            page.locator("#stations .annotation-text")
            .first.text_content()
            .startswith("Station <img")
        )
        assert {MARKUP, "'=1+1"} <= set(pd.read_csv(downloaded(page, "skill", "csv")).model)
        svg = ElementTree.parse(downloaded(page, "skill", "svg")).getroot()
        assert MARKUP in "".join(svg.itertext())

        show(page, "stations")
        marker = page.locator("#stations .subplot.x2y2 .point").nth(1)
        marker.scroll_into_view_if_needed()
        marker.hover(force=True)
        page.wait_for_selector("#stations .hovertext")
        marker.click(force=True)
        page.wait_for_selector("#stations h2:has-text('Station Ås')")


def test_joined_results_of_one_model_and_of_other_commands(browser, tmp_path):
    lone = study({"only": {"size": 1}}, starts=5, leads=1)
    fitted = tailcast.extremes(world(starts=3000)[0])
    desk = replace(lone, receipt={"kind": "backtest", "findings": ["Bid low."]})
    with opened(browser, write_report([fitted, lone, lone, desk], tmp_path / "page.html")) as page:
        assert page.inner_text("h1").startswith("only has an RMSE of")
        assert "Bid low." in page.inner_text("#method")
        assert "--history" in page.inner_text("#records")
        assert "fit" in shown_sections(page)
        for section in shown_sections(page):
            show(page, section)
            page.evaluate(WORK_EVERY_CONTROL, f"#{section}")


@pytest.mark.parametrize(
    ("metric", "section"),
    [("rank_histogram", "spread"), ("storm", "storm"), ("error_maps", "errors")],
)
def test_a_study_of_one_figure_and_no_scores(browser, tmp_path, metric, section):
    results = study({"a": {}}, starts=30, metrics=[metric])
    with opened(browser, write_report([results], tmp_path / "page.html")) as page:
        assert shown_sections(page) == [section]
        show(page, section)
        assert page.query_selector(f"#{section} .main-svg")


def test_quantiles_are_drawn_at_the_leads_that_the_models_share(browser, tmp_path):
    truth, forecast = world(starts=40)
    stated = forecast().quantile([0.1, 0.5, 0.9], "member").isel(lead=[1])
    results = tailcast.verify({"stated": stated, "ens": forecast()}, truth, resamples=200)
    with opened(browser, write_report([results], tmp_path / "page.html")) as page:
        assert page.inner_text("#verdict .context").endswith("shared leads (48 h)")
        show(page, "quantiles")
        keys = {"model": "stated", "region": "all", "lead_hours": 48}
        traces = [t for t in page.evaluate(TRACES, "quantiles") if t["meta"]["model"] == "stated"]
        for trace, metric in zip(traces, ("quantile_coverage", "quantile_score"), strict=True):
            assert trace["x"] == [0.1, 0.5, 0.9]
            expected = rows_of(results.scores, metric=metric, **keys).value
            np.testing.assert_allclose(trace["y"], expected, CLOSE)


def test_a_large_study_says_where_it_kept_less(browser, gridded, tmp_path, monkeypatch):
    monkeypatch.setattr(room, "_MOST_CURVES", 1)
    monkeypatch.setattr(room, "_MOST_MAP_POINTS", 20)
    path = write_report([tailcast.load_results(gridded[0])], tmp_path / "page.html")
    with opened(browser, path, "lead=72") as page:
        assert "24 h ahead (the nearest kept)" in page.inner_text("#extremes .context")
        assert "72 h ahead" in page.inner_text("#verdict .context")
        assert "map thinned" in page.inner_text("#fields .context")


def test_a_notebooks_figure_opens_at_its_settings(browser, gridded, tmp_path):
    figure = tailcast.load_results(gridded[0]).figure("skill", variable="t2m", models=["blurred"])
    (tmp_path / "notebook.html").write_text(figure._repr_html_())
    with opened(browser, tmp_path / "notebook.html", ready=False) as page:
        frame = page.frames[1]
        frame.wait_for_selector(".main-svg")
        assert frame.inner_text(".context").startswith("2 m temperature")
        frame.click("[name='model:calibrated']")
        assert [t["meta"]["model"] for t in frame.evaluate(TRACES, "skill")] == [
            "calibrated",
            "blurred",
        ]
