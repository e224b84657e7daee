"""How often `tb.audit` finds fault with true bands, on panels whose series share their shocks."""

from collections.abc import Iterator

import pandas as pd
from inputs import true_bands
from timing import Figure, show

import trueband as tb


def measure() -> Iterator[Figure]:
    for windows, shared in ((1, 0.3), (3, 0.3), (3, 0.7), (20, 0.3)):
        panels = (true_bands(50, windows, 6, shared, seed).assign(panel=seed) for seed in range(1000))
        verdicts = tb.audit(pd.concat(panels), by="panel").query("level == 95")["verdict"]
        name = f"true 95% bands called too narrow, {windows} windows, {shared:.0%} of variance shared"
        note = f"too wide: {(verdicts == 'too wide').mean():.1%}"
        yield Figure(name, 100 * (verdicts == "too narrow").mean(), "%", note)


if __name__ == "__main__":
    show(measure())
