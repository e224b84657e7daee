"""The `empirical` algorithm: keep the softmax, and set the window's mass by split conformal prediction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trueband.binned.bins import Bins
from trueband.binned.choice import Choice
from trueband.binned.logits import Logits
from trueband.binned.window import Window, covering_tails
from trueband.metrics import conformal_rank


def calibrate_mass(
    logits: Logits, labels: np.ndarray, bins: Bins, levels: Sequence[float], temperature: float = 1.0
) -> list[Choice]:
    """One sort serves every level."""
    tails = np.sort(covering_tails(logits, bins.of(labels), bins, temperature))

    def choose(level: float) -> Choice:
        tail = float(tails[-conformal_rank(len(tails), level)])
        choice = Choice(level, Window(temperature, tail), int(np.sum(tails >= tail)), len(tails))
        if tail > 0:
            return choice
        note = (
            f"At level {level}, every interval is the whole support: too many labels lie where the network "
            "puts no mass. The algorithm 'blend' can give finite ones."
        )
        return replace(choice, note=note, whole_support=True)

    return list(map(choose, levels))
