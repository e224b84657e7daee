"""Rewrite the manual's reference pages from the code. --check only compares."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from pydantic.fields import FieldInfo

import trueband
from trueband.cli import app
from trueband.harness.config import Section, TableKeys
from trueband.tasks.online import config

DOCS = Path(__file__).resolve().parent.parent / "docs"
MARK = "<!-- The rest of this page is written by scripts/reference.py. -->\n"
SECTIONS = {
    "Top level": config.Config,
    "`dataset`": config.SeriesEntry,
    "`forecasters`": config.ForecasterChoice,
    "`methods`": config.MethodChoice,
    "`compare`": config.Comparison,
    "`compare.methods`": config.Contender,
}


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default and isinstance(field.default, list):
        return ", ".join(f"`{each.name}`" for each in field.default)
    return "" if field.default in (None, {}, []) else f"`{str(field.default).lower()}`"


def section(title: str, model: type[Section]) -> str:
    lines = [f"### {title}", "", str(model.__doc__), "", "| key | default | meaning |", "|---|---|---|"]
    inherited = TableKeys.model_fields if issubclass(model, TableKeys) else {}
    for key, field in model.model_fields.items():
        if key not in inherited:
            lines.append(f"| `{key}` | {default(field)} | {field.description} |")
    if inherited:
        keys = ", ".join(f"`{key}`" for key in inherited)
        lines += ["", f"Beside `path` go the [reader's options](data.md): {keys}."]
    return "\n".join(lines) + "\n"


def config_keys() -> Iterator[str]:
    return (section(title, model) for title, model in SECTIONS.items())


def commands() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        usage, rows = ["trueband", name], ["| argument or option | meaning |", "|---|---|"]
        for each in command.params:
            if each.param_type_name == "argument":
                typed = each.metavar + ("..." if each.nargs < 0 else "")
                usage.append(typed if each.required else f"[{typed}]")
            else:
                typed = each.opts[0] if each.is_flag else f"{each.opts[0]} {each.metavar}"
                usage += [typed] if each.required else []
            rows.append(f"| `{typed}` | {each.help}{f' Default: {each.default}.' if each.default else ''} |")
        yield "\n".join([f"## {name}", "", f"    {' '.join(usage)}", "", command.help, "", *rows, ""])


def public_names() -> Iterator[str]:
    for name in trueband.__all__:
        named = getattr(trueband, name)
        if inspect.isfunction(named):
            yield entry(f"## tb.{name}", name, named)
    yield entry("## tb.Calibrator", "Calibrator", trueband.Calibrator)
    for name in vars(trueband.Calibrator):
        if not name.startswith("_") and inspect.isroutine(member := getattr(trueband.Calibrator, name)):
            yield entry(f"### {name}", name, member)


def entry(heading: str, name: str, named: Any) -> str:
    """A signature and a docstring. Annotations are left out: they print differently in each NumPy."""
    parameters = inspect.signature(named).parameters.values()
    bare = inspect.Signature(
        [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    )
    return f"{heading}\n\n```py\n{name}{bare}\n```\n\n{inspect.getdoc(named)}\n"


if __name__ == "__main__":
    for page, parts in {"configs.md": config_keys, "commands.md": commands, "api.md": public_names}.items():
        old = (DOCS / page).read_text(encoding="utf-8")
        new = "\n".join([old.partition(MARK)[0] + MARK, *parts()])
        if "--check" not in sys.argv:
            (DOCS / page).write_text(new, encoding="utf-8")
        elif new != old:
            sys.exit(f"docs/{page} is out of date. Run: python scripts/reference.py")
