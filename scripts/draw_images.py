"""Redraws docs/images by running the examples of docs/jobs. Name jobs to redraw only their pictures.

It needs Chromium, and the libraries that those pages install.
"""

import contextlib
import io
import shutil
import sys
import tempfile
from pathlib import Path

from examples import run_examples
from PIL import Image
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIDTH = 900  # pixels
# The jobs that end in a web page, and how many pixels of its top to show. The others write JOB.png.
WEB_PAGES = {"audit": ("audit.html", 960), "rank": ("results/plots/mine/report.html", 695)}


def screenshot(file: str, height: int) -> bytes:
    chromium = shutil.which("chromium") or sys.exit("Put chromium on PATH.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_viewport_size({"width": WIDTH, "height": height})
        page.goto(Path(file).resolve().as_uri())
        page.wait_for_selector("[data-ready]")
        page.wait_for_timeout(1000)
        return page.screenshot()


def picture(job: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for _, printed in run_examples(DOCS / "jobs" / f"{job}.md"):
            print(printed)
        if job in WEB_PAGES:
            return screenshot(*WEB_PAGES[job])
        return Path("pm25.png" if job == "map" else f"{job}.png").read_bytes()


def save_small(png: bytes, path: Path) -> None:
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image.thumbnail((WIDTH, WIDTH))
    image.quantize(128, kmeans=1).save(path, optimize=True)
    print(f"{path}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    for job in sys.argv[1:] or sorted(page.stem for page in DOCS.glob("jobs/*.md")):
        save_small(picture(job), DOCS / "images" / f"{job}.png")
