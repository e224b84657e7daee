"""Every Python example in the docs runs, and so does every shell block that starts with `# example`."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = re.compile(r"^```(python\n|bash\n# example\n)(.*?)^```", re.MULTILINE | re.DOTALL)
# These libraries hold pandas back, so the examples that use them run only where they have been installed.
OUTSIDE = re.compile(r"^from (statsforecast)\b", re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text()) and page.name != "ecosystems.md"  # That has a test for each library.
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_in_order_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "example"}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language.startswith("python"):
            if any(find_spec(name) is None for name in OUTSIDE.findall(code)):
                continue
            exec(compile(code, page.name, "exec"), names)
        else:
            done = subprocess.run(["bash", "-euc", code], capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr


def test_the_reference_pages_are_current():
    script = ROOT / "scripts" / "reference.py"
    done = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
