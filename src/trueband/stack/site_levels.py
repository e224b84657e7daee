"""The long-run level at a place, from other sites' levels and from covariates that never change."""

from itertools import product

import numpy as np

from trueband.stack.neighbours import SiteDays, find_neighbours
from trueband.stack.variogram import exponential

NEIGHBOURS = {0: 19}
# Candidate variograms: a range as a share of the network's extent, and a nugget as a share of the variance.
VARIOGRAMS = (*product((0.03, 0.15, 0.75), (0.1, 0.35, 0.7)), (1.0, 1.0))
# Candidate ridge penalties. With about this many sites, a covariate's slope is shrunk by half.
PENALTIES = (30.0, 300.0, 1e9)


class SiteLevels:
    """Regression kriging of the sites' levels, with one row for each site however long it has run.

    So few rows cannot determine a variogram. Instead, candidates are averaged, with weights from how well
    each predicts the sites that it leaves out. `levels` has a column for each form of the target, and the
    first column decides the weights.
    """

    def __init__(
        self,
        sites: SiteDays,
        levels: np.ndarray,
        noise: np.ndarray,
        fixed: np.ndarray,
        extent: float,
        buffer_km: float,
    ) -> None:
        self.extent, self.buffer_km = extent, buffer_km
        self.noise = noise / (levels[:, 0].var() + 1e-9)
        trust = 1 / (0.5 + self.noise)
        trust /= trust.mean()
        self.mean = trust @ levels / len(trust)
        levels = levels - self.mean
        neighbours = find_neighbours(sites, sites, NEIGHBOURS, buffer_km)
        errors = np.empty((len(VARIOGRAMS), len(PENALTIES)))
        slopes = np.empty((*errors.shape, fixed.shape[1], levels.shape[1]))
        for at, variogram in enumerate(VARIOGRAMS):
            weights, _ = neighbours.krige(exponential(extent, *variogram), self.noise)
            x, y = (np.sqrt(trust)[:, None] * (each - weights @ each) for each in (fixed, levels))
            left, singular, right = np.linalg.svd(x, full_matrices=False)
            for column, penalty in enumerate(PENALTIES):
                gain = singular / (singular**2 + penalty)
                slopes[at, column] = right.T * gain @ (left.T @ y)
                leverage = left**2 @ (gain * singular)
                errors[at, column] = (
                    np.mean(((y - x @ slopes[at, column])[:, 0] / (1 - leverage)) ** 2) + 1e-9
                )
        # Half the Gaussian log likelihood, since neighbouring sites' errors are not independent.
        shares = (errors / errors.min()) ** (-len(trust) / 4)
        shares /= shares.sum()
        self.variance = float((shares * errors).sum())
        slopes = np.einsum("vp,vpfl->vfl", shares, slopes)
        self.slope = slopes.sum(axis=0)
        self.residuals = {
            variogram: share * levels - fixed @ slope
            for variogram, share, slope in zip(VARIOGRAMS, shares.sum(axis=1), slopes, strict=True)
            if share > 1e-6
        }

    def at(self, places: SiteDays, sites: SiteDays) -> np.ndarray:
        """The level at `places` if their fixed covariates were 0. The caller adds those, times `slope`.

        `sites` are the sites that were fitted.
        """
        neighbours = find_neighbours(places, sites, NEIGHBOURS, self.buffer_km)
        return self.mean + sum(
            neighbours.krige(exponential(self.extent, *variogram), self.noise)[0] @ residuals
            for variogram, residuals in self.residuals.items()
        )
