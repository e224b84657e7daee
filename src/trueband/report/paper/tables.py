"""A table as LaTeX and as Markdown, with every cell kept as text."""

import re
from collections.abc import Iterable
from pathlib import Path

from trueband.report.parts import Cell, Table
from trueband.report.text import shown
from trueband.support.atomic import atomic_path

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after a row's \\ these would be read as its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "∞": r"$\infty$",
    }
)
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$]")


def save_table(table: Table, stem: Path) -> list[Path]:
    """Write both forms, and return their paths."""
    texts = {Path(f"{stem}.tex"): as_latex(table), Path(f"{stem}.md"): as_markdown(table)}
    for path, text in texts.items():
        with atomic_path(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return list(texts)


def as_latex(table: Table) -> str:
    """A `tabular` for `\\input`. It needs the booktabs package."""

    def line(cells: Iterable[Cell]) -> str:
        return " & ".join(shown(cell).translate(_LATEX) for cell in cells) + r" \\"

    def stacked(heading: str) -> str:
        """A heading's lines one above another, which keeps a table of long names within the page."""
        lines = [shown(part).translate(_LATEX) for part in heading.split("\n")]
        return lines[0] if len(lines) == 1 else r"\shortstack[r]{" + r" \\ ".join(lines) + "}"

    alignment = "".join("r" if numeric else "l" for numeric in table.numeric())
    lines = [
        f"% {shown(f'{table.title}. {table.note}')}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(stacked, table.columns)) + r" \\",
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def as_markdown(table: Table) -> str:
    def escaped(cell: Cell) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", shown(cell))

    def line(cells: Iterable[Cell]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    rule = line("--:" if numeric else ":--" for numeric in table.numeric())
    caption = f"**{escaped(table.title)}.** {escaped(table.note)}".rstrip()
    return "\n".join([caption, "", line(table.columns), rule, *map(line, table.rows)]) + "\n"
