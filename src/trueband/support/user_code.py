"""Running a user's Python file by its path, and saying where in it a fault lies."""

import linecache
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from trueband.support.errors import InputError

MODULE_PREFIX = "_trueband_"


def run_file(path: Path) -> dict[str, Any]:
    """The names that the file defines. Its module name is private, so `datasets.py` shadows no package."""
    module = ModuleType(f"{MODULE_PREFIX}{path.parent.name}_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    linecache.updatecache(str(path))
    try:
        # Compiled afresh: cached bytecode can miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(describe_fault(error, str(path))) from error
    return vars(module)


def describe_fault(error: Exception, file: str) -> str:
    """One line: the last place in `file` that the error passed through, and what it was."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{file}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"
