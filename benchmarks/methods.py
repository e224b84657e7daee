"""Every built-in method through `tb.intervals`. `python benchmarks/methods.py ACI` picks some by name."""

import sys
from functools import partial

from features import Case, arrays, show

from trueband.methods.registry import registered_methods

SLOW = {"SPCI": 100_000}  # It refits a forest as it goes, so a million steps would take 20 s.

if __name__ == "__main__":
    cases = [
        Case(name, partial(arrays, method=name, seasonal_period=24), 100, SLOW.get(name, 1_000_000))
        for name in (entry.name for entry in registered_methods() if entry.builtin)
    ]
    show(cases, sys.argv[1:])
