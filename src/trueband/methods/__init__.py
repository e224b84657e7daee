"""The online methods, each of which turns past forecast errors into the next interval.

Use one by its name, as in `tb.intervals(y, forecast, method="P")`. Each is also here as a function of one
side's scores, such as `tb.methods.quantile`, whose docstring gives its rule, settings and source.
`dir(tb.methods)` lists them, and docs/methods.md compares them.
"""

from collections.abc import Callable
from typing import Any


def _functions() -> dict[str, Callable[..., Any]]:
    from trueband.methods.registry import registered_methods

    return {entry.function.__name__: entry.function for entry in registered_methods() if entry.builtin}


def __getattr__(name: str) -> Callable[..., Any]:
    if not name.startswith("_") and name in (functions := _functions()):
        return functions[name]
    raise AttributeError(f"module 'trueband.methods' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(_functions())
