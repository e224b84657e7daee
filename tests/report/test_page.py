"""The report in a real browser, with the network off."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from trueband.report.page.writer import write_index, write_report
from trueband.tasks.online import report as online
from trueband.tasks.online.report import explorer

NAME = "<i>north & south"
METHOD = "</script><b>x &amp; y"
PLOT = ".explorer .plot"


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not found:
        pytest.skip("needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report from its index. The test fails on any console error or outside request."""
    faults = []
    context = browser.new_context(offline=True, timezone_id="Asia/Tokyo")
    expect.set_options(timeout=30_000)

    def open_report(result, width=1200):
        write_report(tmp_path / "plots/a #1", result, online.headline(result), list(online.sections(result)))
        write_index(tmp_path)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
        page.goto((tmp_path / "index.html").as_uri())
        expect(page.locator(".entry p")).to_have_text(online.headline(result))
        page.get_by_role("link", name="a #1").click()
        page.wait_for_selector("[data-ready]")
        return page

    yield open_report
    context.close()
    assert faults == []


def traces(page, name):
    return page.locator(PLOT).evaluate("(plot, name) => plot.data.filter((t) => t.name === name)", name)


def wait_for_steps(page, condition):
    steps = f"document.querySelector('{PLOT}').data.find((trace) => trace.name === 'outcome').x.length"
    page.wait_for_function(f"() => {steps} {condition}")


def missed_steps(case, run):
    outside = (case["y"] < run["lower"]) | (case["y"] > run["upper"])
    return np.flatnonzero(outside & (np.arange(len(outside)) >= case["first_scored"]))


def test_a_reader_picks_zooms_and_sorts_and_sees_names_as_typed(opened, made_up):
    result = made_up(["walk", NAME], ["ar", "theta"], [("Trail", None), ("P", 0.1), (METHOD, None)])
    case = result["cases"][3]
    result["name"] = NAME
    case["runs"][2]["upper"][60:70] = np.inf
    page = opened(result)
    expect(page.locator("h1")).to_have_text(NAME)
    expect(page.locator(".chart .annotation-text", has_text=METHOD)).to_have_count(1)

    page.select_option("[name=series]", label=NAME)
    page.select_option("[name=forecaster]", label="theta")
    page.locator("[name=method]").nth(1).select_option(label="none")
    page.locator("[name=method]").first.select_option(label=METHOD)
    summary = f"{METHOD}covers {case['runs'][2]['metrics']['coverage']:.1%}"
    expect(page.locator(f"{PLOT} .annotation-text").nth(1)).to_contain_text(summary)
    expect(page.locator(f"{PLOT} .annotation-text")).to_have_count(2)
    (outcomes,), (misses,) = traces(page, "outcome"), traces(page, "miss")
    np.testing.assert_allclose(outcomes["y"], case["y"][20:], atol=1e-4)
    assert sorted(map(np.datetime64, misses["x"])) == list(case["time"][missed_steps(case, case["runs"][2])])
    band = np.array(outcomes["text"][0].split(" to "), float)
    np.testing.assert_allclose(band, [case["runs"][2][end][20] for end in ("lower", "upper")], atol=2e-3)

    page.locator(PLOT).scroll_into_view_if_needed()
    box = page.locator(f"{PLOT} .nsewdrag").last.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 60, steps=3)
    page.mouse.up()
    wait_for_steps(page, "< 50")
    assert traces(page, "outcome")[0]["x"][0][:7] == "2001-03"
    page.get_by_role("button", name="Zoom in").click()
    wait_for_steps(page, "< 22")
    page.get_by_role("button", name="All", exact=True).click()
    wait_for_steps(page, "=== 180")

    table = page.locator(".table").last
    expect(table.locator("tbody td:first-child", has_text=NAME)).to_have_count(6)
    scores = sorted(round(row["interval_score"], 2) for row in result["summary"])
    for expected in scores, scores[::-1]:
        table.get_by_role("button", name="score").click()
        assert list(map(float, table.locator("tbody td:nth-child(5)").all_inner_texts())) == expected


def test_a_thinned_page_counts_every_miss_and_fits_a_phone(opened, made_up, monkeypatch):
    monkeypatch.setattr(explorer, "_SLOTS", 100)
    result = made_up(steps=2000, runs=[("Trail", None)])
    (case,) = result["cases"]
    page = opened(result, width=360)
    (misses,), (outcomes,) = traces(page, "miss"), traces(page, "outcome")
    counts = [1 if text == "miss" else int(text.split()[0]) for text in misses["text"]]
    assert sum(counts) == len(missed_steps(case, case["runs"][0]))
    assert len(outcomes["y"]) <= 200
    assert max(outcomes["y"]) == pytest.approx(case["y"][20:].max())
    expect(page.locator(".key")).to_contain_text("up to 20 steps")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_38_series_by_17_methods_of_noisy_bands_stay_under_15_mb(made_up, tmp_path):
    result = made_up(
        [f"series {at}" for at in range(38)], runs=[(f"M{at}", None) for at in range(17)], steps=6000
    )
    noise = np.random.default_rng(0)
    for run in (run for case in result["cases"] for run in case["runs"]):
        run["lower"] -= noise.normal(size=6000)
        run["upper"] += noise.normal(size=6000)
    write_report(tmp_path, result, online.headline(result), list(online.sections(result)))
    assert (tmp_path / "report.html").stat().st_size < 15e6


def test_numbered_steps_are_shown_as_numbers(opened, made_up):
    result = made_up()
    result["cases"][0]["time"] = np.arange(1000, 1200)
    assert traces(opened(result), "outcome")[0]["x"] == list(range(1020, 1200))
