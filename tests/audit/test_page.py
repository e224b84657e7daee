"""The report for forecasters in a real browser, with the network off."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import trueband as tb
from trueband.auditing import fans

NAME = "</script><b>north & south"
MODEL = "<i>x &amp; y"


@pytest.fixture
def opened(browser, cli):
    """Runs a command and opens its report. The test fails on any console error or outside request."""
    faults, context = [], browser.new_context(offline=True, timezone_id="Asia/Tokyo")
    expect.set_options(timeout=30_000)

    def open_report(command, frame, *options, width=1200):
        frame.to_parquet("in.parquet")
        done = cli(command, "in.parquet", *options, "--report", "page.html")
        assert done.code == 0, done.err
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
        page.goto(Path("page.html").resolve().as_uri())
        page.wait_for_selector("[data-ready]")
        return page

    yield open_report
    context.close()
    assert faults == []


def trace(page, name, heading="Any series"):
    plot = page.locator("section", has=page.get_by_role("heading", name=heading)).locator(".plot")
    found = plot.evaluate("(plot, name) => plot.data.find((each) => each.name === name)", name)
    return found["x"], np.array(found["y"], float)


def test_a_reader_sees_the_verdict_and_the_worst_series_and_finds_another(opened, backtest):
    frame = backtest(30, width=0.7).replace({"unique_id": {"s07": NAME}})
    frame.loc[frame["unique_id"] == NAME, "y"] += 5
    by_horizon = tb.audit(frame, "horizon").query("level == 95")
    page = opened("audit", frame.rename(columns=lambda name: name.replace("model", MODEL)), "--no-compare")

    expect(page.locator(".headline")).to_have_text("Every band is too narrow.")
    expect(page.locator(".findings p").last).to_contain_text(f"{MODEL} at 95% is too narrow")
    expect(page.locator(".legendtext", has_text=f"{MODEL} at 95%").first).to_be_visible()
    expect(page.locator("section.table").last.locator("td").first).to_have_text(NAME)
    expect(page.locator(".fan h3")).to_have_text(f"{NAME}: {MODEL}")
    _, drawn = trace(page, "&lt;i&gt;x &amp;amp; y at 95%", "Coverage by horizon")
    assert drawn == pytest.approx(100 * by_horizon["coverage"])

    page.get_by_label("Find a series").fill("S21")
    expect(page.locator(".fan h3")).to_contain_text("s21")
    own = frame[frame["unique_id"] == "s21"]
    for name, column in {"outcome": "y", "forecast": "model", "95%": "model-hi-95"}.items():
        times, values = trace(page, name)
        assert values == pytest.approx(own[column], abs=1e-3)
    assert pd.to_datetime(times).tolist() == own["ds"].tolist()
    inside = own["y"].between(own["model-lo-95"], own["model-hi-95"])
    assert np.isnan(trace(page, "outside 95%")[1]).tolist() == inside.tolist()


def test_a_large_panel_keeps_the_end_of_every_series_and_fits_a_phone(opened, backtest, monkeypatch):
    monkeypatch.setattr(fans, "MOST_BYTES", 30_000)
    frame = backtest(300)
    page = opened("audit", frame, "--no-compare", width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert len(page.locator(".fan script").text_content()) < 31_000
    page.get_by_label("Find a series").fill("s299")
    expect(page.locator(".fan h3")).to_contain_text("s299")
    _, outcomes = trace(page, "outcome")
    expect(page.locator(".fan .note")).to_contain_text(f"the last {len(outcomes)} times")
    assert outcomes == pytest.approx(frame["y"].tail(len(outcomes)), abs=0.1)


def test_calibrate_reports_on_its_own_bands_alone(opened, backtest):
    page = opened("calibrate", backtest(width=0.3), "--out", "out.parquet", "--level", "90")
    [row] = tb.audit(pd.read_parquet("out.parquet")).query("level == 90").itertuples()
    expect(page.locator(".findings p")).to_have_count(1)
    expect(page.locator(".findings p")).to_contain_text(
        f"it covered {row.coverage:.1%} of {row.rows} outcomes"
    )
