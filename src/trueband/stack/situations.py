"""A stack for each situation that a row can be in, and the choice among them.

A row is at a known site or a new one, and it has readings nearby on its day or has none. That makes four
situations. Each is served by a stack that was fitted and calibrated with the scheme that mimics it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from trueband.stack.applicability import Applicability
from trueband.stack.folds import SCHEMES
from trueband.stack.intervals import Calibration
from trueband.stack.neighbours import SiteDays, find_neighbours
from trueband.stack.panel import SitePanel
from trueband.stack.recipe import Recipe
from trueband.stack.rounds import Fitted

# The schemes that `auto` fits beside `site`, with their rows in `scores_`.
FURTHER_SCHEMES = {
    "random": "stack, known site",
    "time": "stack, new date",
    "strict": "stack, new site and date",
}
# They get fewer repeats and `strict` fewer folds, so that all four cost about twice what `site` does.
FURTHER_META_REPEATS = 3
STRICT_FOLDS = 3
MOST_WIDENING = 3.0
# A reading counts as nearby up to this many times `nearby_km`. A map's cells lie further from readings than
# monitors do, and switching stacks within a map would leave a seam.
NEARBY_FACTOR = 2.0


def further_recipes(recipe: Recipe, panel: SitePanel) -> list[Recipe]:
    """The recipes of FURTHER_SCHEMES. Those that hold out dates are left out if there are too few dates."""
    folds, meta_repeats = recipe.scheme.folds, min(recipe.meta_repeats, FURTHER_META_REPEATS)
    enough_dates = len(np.unique(panel.day)) >= 2 * folds
    schemes = [
        replace(recipe.scheme, name=name, folds=min(folds, STRICT_FOLDS) if name == "strict" else folds)
        for name in FURTHER_SCHEMES
        if enough_dates or not SCHEMES[name].dates
    ]
    lighter = replace(recipe, meta_scheme=None, base_repeats=1, meta_repeats=meta_repeats)
    return [replace(lighter, scheme=scheme) for scheme in schemes]


def nearest_reading_km(panel: SitePanel, readings: SitePanel) -> np.ndarray:
    """From each row to the nearest reading of its step at another place."""
    readings = readings[(panel.step.min() <= readings.step) & (readings.step <= panel.step.max())]
    targets, sources = (SiteDays(each.km, each.step, each.place) for each in (panel, readings))
    return find_neighbours(targets, sources, {0: 1}).km[:, 0]


class Answer(NamedTuple):
    predicted: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    strangeness: np.ndarray  # As in `Applicability`.
    unplanned: np.ndarray  # Rows that are new in a way that their stack's folds did not hold out.

    @property
    def applicable(self) -> np.ndarray:
        return (self.strangeness.max(axis=1) <= 1) & ~self.unplanned

    @property
    def tally(self) -> np.ndarray:
        """Counts that can be summed over answers, for warnings.

        They are all rows, the unplanned rows, the rows outside the area of applicability, and how far each
        measure of `strangeness` exceeds 1 in total.
        """
        excess = np.maximum(self.strangeness - 1, 0)
        return np.array([len(excess), self.unplanned.sum(), excess.any(axis=1).sum(), *excess.sum(axis=0)])


@dataclass(frozen=True)
class Situations:
    """The fitted stacks, by scheme. The first also serves rows whose own scheme was not fitted."""

    panel: SitePanel
    stacks: dict[str, tuple[Fitted, Calibration]]
    applicability: Applicability
    nearby_km: float  # No training row was further than this from a reading of its step.
    limits: tuple[float, float]

    def answer(self, new: SitePanel, alpha: float, readings: SitePanel | None) -> Answer:
        known = np.isin(new.place, self.panel.place)
        given = [self.panel] if readings is None else [self.panel, readings]
        km = np.min([nearest_reading_km(new, each) for each in given], axis=0)
        nearby, names = km <= NEARBY_FACTOR * self.nearby_km, list(self.stacks)
        choice = np.zeros(len(new), int)
        for number, name in enumerate(names[1:], 1):
            choice[(known != bool(SCHEMES[name].places)) & (nearby != SCHEMES[name].dates)] = number

        strangeness, unplanned = self.applicability.strangeness(new), np.zeros(len(new), bool)
        # Outside the area of applicability, a band widens smoothly with the row's strangeness.
        widening = np.clip(strangeness.max(axis=1), 1, MOST_WIDENING)
        found = np.empty((3, len(new)))
        for number in np.flatnonzero(np.bincount(choice)).tolist():
            rows, holds = np.flatnonzero(choice == number), SCHEMES[names[number]]
            fitted, calibration = self.stacks[names[number]]
            inputs = fitted.scale_inputs(new, rows, readings)
            lower, upper = calibration.margins(inputs, alpha)
            lower, upper = (
                np.minimum(lower, lower * widening[rows]),
                np.maximum(upper, upper * widening[rows]),
            )
            found[:, rows] = inputs[:, -1] + np.array([np.zeros(len(rows)), lower, upper])
            unplanned[rows] = (~known[rows] & (not holds.places)) | (np.isinf(km[rows]) & (not holds.dates))
        predicted, lower, upper = np.clip(found, *self.limits)
        return Answer(predicted, lower, upper, strangeness, unplanned)
