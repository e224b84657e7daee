"""The tables as pdflatex sets them, on a page of the `article` class with booktabs alone."""

import re
import shutil
import subprocess

import pytest

from trueband.report.paper.latex_text import latex_text
from trueband.report.paper.tables import as_latex
from trueband.report.parts import Table
from trueband.tasks.online.report.comparison import ComparedRuns, comparison_table
from trueband.tasks.online.report.standings import leaderboard_table

LONG = "Quantile+Integrator (log)+Scorecaster"
NAMES = [LONG, "\N{GREEK SMALL LETTER ALPHA} of NO₂ in μg/m³", "Москва 北京 🙂", "W" * 90, "$x^2$ #1 \\par {"]


def overflows(folder, body):
    """Compiles `body`, and returns TeX's complaints of anything that is too wide, too tall or left out."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-800:]
    log = (folder / "paper.log").read_text(errors="replace")
    return re.findall("Overfull.*|Float too large.*|Missing character.*", log)


def test_wide_tables_with_any_names_compile_and_fit_a_float(tmp_path, made_up):
    runs = [(name, 0.05) for name in NAMES] + [(f"M{at}", None) for at in range(50)]
    result = made_up(["a", "b"], ["ar", "theta", "prophet", "transformer"], runs, steps=60)
    result["leaderboard"][0]["note"] = "lost coverage"
    pair = ComparedRuns([(LONG, 0.05), (NAMES[1], 0.05)])
    tables = [leaderboard_table(result), comparison_table(result["cases"][:4], pair)]
    floats = "".join(rf"\begin{{table}}\centering{as_latex(table)}\end{{table}}" for table in tables)
    assert overflows(tmp_path, floats) == []


def test_a_table_larger_than_a_page_is_split_and_keeps_every_cell(tmp_path):
    rows = [[f"row {row}", *range(10_000 + 30 * row, 10_030 + 30 * row)] for row in range(130)]
    latex = as_latex(Table("large", ["name", *map(str, range(30))], rows))
    assert sorted(map(int, re.findall(r"\d{5}", latex))) == list(range(10_000, 13_900))
    assert overflows(tmp_path, latex) == []


def test_every_character_of_the_european_scripts_and_symbols_compiles(tmp_path):
    characters = filter(str.isprintable, map(chr, [*range(33, 0x500), *range(0x1E00, 0x2300)]))
    assert overflows(tmp_path, "\\raggedright " + "\n".join(map(latex_text, characters))) == []


def test_greek_accents_and_subscripts_become_commands():
    assert latex_text("μ é NO₂") == r"$\mu$ \'{e} NO\textsubscript{2}"
