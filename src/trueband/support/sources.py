"""Hashes of trueband's own source, which caches use to notice that the code has changed."""

import hashlib
import re
from functools import cache
from pathlib import Path

_IMPORT = re.compile(rb"^\s*from (trueband[\w.]*) import \(?\s*(\w+)", re.MULTILINE)


@cache
def _source(module: str) -> bytes:
    stem = Path(__file__).parents[1].joinpath(*module.split(".")[1:])
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    return path.read_bytes() if module.startswith("trueband.") and path.is_file() else b""


@cache
def source_stamp(*modules: str) -> str:
    """A digest of these trueband modules and of all that they import from trueband. Imports nothing."""
    seen: set[str] = set()
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in seen:
            seen.add(module)
            for parent, name in _IMPORT.findall(_source(module)):
                waiting += [parent.decode(), f"{parent.decode()}.{name.decode()}"]
    return hashlib.sha256(b"".join(_source(module) for module in sorted(seen))).hexdigest()[:16]
