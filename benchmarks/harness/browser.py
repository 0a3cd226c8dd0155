"""Time a report in headless Chromium."""

import shutil
from pathlib import Path

_SECTIONS = "verdict", "scorecard", "extremes", "shape", "calibration", "skill", "fields"
_CONTROLS = "variable", "region", "lead", "event"

# From the change until the words and the figure in sight have been painted.
_RESPOND = """async (name) => {
    const select = document.querySelector(`#controls [name=${name}]`);
    select.selectedIndex = (select.selectedIndex + 1) % select.length;
    const start = performance.now();
    select.dispatchEvent(new Event("change"));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - start) / 1000;
}"""

# Timed inside the page, from the start of loading: the driver's polling would add to it.
_WATCH = """window.painted = (async () => {
    const shown = async (selector) => {
        while (!document.querySelector(selector)) await new Promise((done) => setTimeout(done, 5));
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        return performance.now() / 1000;
    };
    await shown("#scorecard .card");
    document.querySelector("[data-goto=storm]").click();
    return shown("#storm .main-svg");
})()"""


def browse(path: Path, *, quick: bool) -> tuple[float, list[float]]:
    """The seconds until the first chart, and those of each control at each section."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_content("<p>A user's browser has its processes and fonts loaded already. ◆")
        page.screenshot()
        page.add_init_script(_WATCH)
        page.goto(path.resolve().as_uri(), wait_until="commit")
        first, responses = page.evaluate("window.painted"), []
        for section in _SECTIONS[:1] if quick else _SECTIONS:
            page.evaluate("(id) => document.getElementById(id).scrollIntoView()", section)
            for control in _CONTROLS:
                page.wait_for_timeout(400)
                responses.append(page.evaluate(_RESPOND, control))
    return first, responses
