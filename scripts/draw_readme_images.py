"""Redraws docs/images from the default config's result. Run `bash run_tests.sh` first; needs Chromium."""

import io
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from trueband.harness.results import read_result
from trueband.report.page.writer import REPORT, write_report
from trueband.report.paper.sheet import paper_style
from trueband.report.parts import Record
from trueband.tasks.online import report as online
from trueband.tasks.online.report.comparison import comparison_figure, comparisons

ROOT = Path(__file__).resolve().parent.parent
IMAGES = ROOT / "docs" / "images"
SERIES = "elnino"  # its bands are wide enough to see at a README's size


def comparison(result: Record) -> bytes:
    case = next(case for case in result["cases"] if case["dataset"] == SERIES)
    with paper_style(), io.BytesIO() as png:
        comparison_figure(case, comparisons(result)[0]).savefig(png, format="png")
        return png.getvalue()


def screenshot(result: Record, chromium: str) -> bytes:
    """The page from its top to the end of the zoomable view, less the long table between them."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_report(Path(folder), result, online.headline(result), list(online.sections(result)))
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_viewport_size({"width": 1100, "height": 800})
        page.goto(Path(folder, REPORT).as_uri())
        page.wait_for_selector("[data-ready]")
        page.add_style_tag(content=".table, .half { display: none }")
        page.select_option("[name=series]", SERIES)
        page.wait_for_timeout(3000)
        view = page.locator("section", has=page.locator("[name=series]")).last
        bottom = view.evaluate("view => view.getBoundingClientRect().bottom + scrollY")
        return page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": 1100, "height": bottom + 16})


def keep_small(png: bytes, name: str) -> None:
    IMAGES.mkdir(exist_ok=True)
    Image.open(io.BytesIO(png)).convert("RGB").quantize(128, kmeans=1).save(IMAGES / name, optimize=True)
    print(f"{IMAGES / name}: {(IMAGES / name).stat().st_size // 1000} kB")


if __name__ == "__main__":
    default = read_result(sys.argv[1] if len(sys.argv) > 1 else ROOT / "results" / "default.pkl")
    keep_small(comparison(default), "bands.png")
    keep_small(
        screenshot(default, shutil.which("chromium") or sys.exit("Put chromium on PATH.")), "report.png"
    )
