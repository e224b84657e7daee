"""Hashes of trueband's own source, which caches use to notice that the code has changed."""

import hashlib
import re
from functools import cache
from pathlib import Path

_IMPORT = re.compile(rb"^\s*from (trueband[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _stem(module: str) -> Path:
    return Path(__file__).parents[1].joinpath(*module.split(".")[1:])


@cache
def _source(module: str) -> bytes:
    stem = _stem(module)
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    files = [path, path.with_suffix(".npz")]  # A module's trained weights count as part of it.
    return b"".join(file.read_bytes() for file in files if module.startswith("trueband.") and file.is_file())


def _submodules(package: str, imported: bytes) -> list[str]:
    """Only the names that a package gives can be modules. Looking for the others would slow each start."""
    return re.findall(r"\w+", imported.decode()) if _stem(package).is_dir() else []


@cache
def source_stamp(*modules: str) -> str:
    """A digest of these trueband modules and of all that they import from trueband. Imports nothing."""
    seen: set[str] = set()
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in seen:
            seen.add(module)
            for parent, names in _IMPORT.findall(_source(module)):
                package = parent.decode()
                waiting += [package, *(f"{package}.{name}" for name in _submodules(package, names))]
    return hashlib.sha256(b"".join(_source(module) for module in sorted(seen))).hexdigest()[:16]
