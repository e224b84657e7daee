import ast
import re
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
import yaml

import trueband

HEAVY = {"darts", "torch", "dask", "matplotlib", "numpy", "numba", "pandas"}


@pytest.mark.parametrize(
    "arguments",
    [["-c", "import trueband"], ["-m", "trueband", "--help"], ["-m", "trueband", "run", "--help"]],
)
def test_starting_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\w+)", log))
    assert "trueband" in imported and not imported & HEAVY


def test_the_command_the_citation_and_the_changelog_name_one_version(cli, root):
    version = trueband.__version__
    assert cli("--version").out == f"trueband {version}\n"
    assert yaml.safe_load((root / "CITATION.cff").read_text(encoding="utf-8"))["version"] == version
    assert re.findall(r"^## (\d.+)", (root / "CHANGELOG.md").read_text(encoding="utf-8"), re.M)[0] == version


def test_every_library_that_the_source_imports_is_declared(root):
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = str([project["dependencies"], *project["optional-dependencies"].values()])
    declared = set(re.findall(r"[a-z][\w.-]+", requirements))
    imported = set()
    for path in root.glob("src/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    providers = metadata.packages_distributions() | {"chronos": ["chronos-forecasting"]}
    libraries = imported - sys.stdlib_module_names - {"trueband"}
    needed = {providers.get(name, [name])[0].lower().replace("_", "-") for name in libraries}
    assert "numpy" in needed and needed <= declared
