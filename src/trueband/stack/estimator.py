"""`SpaceTimeStack`: the stack as a scikit-learn regressor."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from trueband.stack.folds import SCHEMES, Scheme, refuse_idle_settings
from trueband.stack.intervals import Calibration, held_out_intervals, require_alpha, scale_inputs
from trueband.stack.learners import BUILT_IN, as_learners
from trueband.stack.panel import Encoding, Panel, SiteColumns
from trueband.stack.parallel import round_runner
from trueband.stack.recipe import SHARED_SETTINGS, Recipe
from trueband.stack.rounds import fit, on_one_thread, usable_rows
from trueband.stack.scores import model_scores, repeat_scores
from trueband.support.arrays import as_floats
from trueband.support.errors import InputError
from trueband.support.jobs import complete


class SpaceTimeStack(RegressorMixin, BaseEstimator):
    """Predictions and intervals at new places and dates, from daily readings at monitors.

    Args:
        id, time: The columns of the site and the date. Columns with no role are covariates.
        km, lonlat: The two columns of coordinates, east and then north. Give one of the two.
        region: A column whose values each get an intercept. An unseen region gets none.
        scheme: What will be new when you predict: `site`, `space`, `time`, `strict` or `random`.
        meta_scheme: A stricter scheme for the meta layer.
        folds, buffer_km, buffer_days, block_km: As in `SpaceTimeKFold`.
        learners: Built-in names, regressors, or (name, regressor) pairs.
        search: How many random settings each learner tries, inside each training fold.
        search_spaces: By learner name, the distributions to draw those settings from.
        base_repeats, meta_repeats: How many partitions each layer draws.
        lags: The days back at which the meta layer sees a site's base predictions.
        fields: How many spatial fields the meta layer gets. The first two are ramps.
        interactions: Whether the learners' weights may vary with the fields and regions.
        dropout: The share of base columns, fields and regions that each meta-learner goes without.
        nested: Whether to score and calibrate by repeating the whole fit inside each fold.
        memory: A folder for finished steps, from which an interrupted fit resumes.
        verbose: Whether to show progress.

    Attributes:
        scores_: Out-of-fold errors, and the 90% intervals' coverage, of the stack and each of its parts.
        repeat_scores_: The errors of each learner in each repeat, and of each meta-learner.
        base_oof_, meta_oof_: Out-of-fold predictions, by (learner, repeat) and by meta-learner.
        oof_: `observed`, the meta-learners' mean as `predicted`, and 90% bounds `lower` and `upper`.
    """

    def __init__(
        self,
        *,
        id: str = "site",
        time: str = "date",
        km: Sequence[str] | None = None,
        lonlat: Sequence[str] | None = None,
        region: str | None = None,
        scheme: str = "site",
        meta_scheme: str | None = None,
        folds: int = Scheme.folds,
        buffer_km: float = 0.0,
        buffer_days: int = 0,
        block_km: float | None = None,
        learners: Any = tuple(BUILT_IN),
        search: int = 0,
        search_spaces: Mapping[str, Mapping[str, Any]] | None = None,
        base_repeats: int = Recipe.base_repeats,
        meta_repeats: int = Recipe.meta_repeats,
        lags: Sequence[int] = Recipe.lags,
        fields: int = Recipe.fields,
        interactions: bool = Recipe.interactions,
        dropout: float = Recipe.dropout,
        nested: bool = False,
        random_state: int = 0,
        n_jobs: int | None = None,
        memory: str | Path | None = None,
        verbose: bool = False,
    ) -> None:
        self.id, self.time, self.km, self.lonlat, self.region = id, time, km, lonlat, region
        self.scheme, self.meta_scheme, self.folds, self.nested = scheme, meta_scheme, folds, nested
        self.buffer_km, self.buffer_days, self.block_km = buffer_km, buffer_days, block_km
        self.learners, self.search, self.search_spaces = learners, search, search_spaces
        self.base_repeats, self.meta_repeats = base_repeats, meta_repeats
        self.lags, self.fields, self.interactions, self.dropout = lags, fields, interactions, dropout
        self.random_state, self.n_jobs, self.memory, self.verbose = random_state, n_jobs, memory, verbose

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Cross-validate, then fit to all rows. Rows whose `y` is missing are left out."""
        recipe, roles = self._recipe(), SiteColumns(self.id, self.time, self.km, self.lonlat, self.region)
        roles.require_coordinates()
        readings = as_floats(y, "y", (1,))
        encoding = Encoding(X, roles)
        if len(readings) != len(X):
            raise InputError(f"y has {len(readings):,} values, but the frame has {len(X):,} rows.")
        panel = encoding.panel(X, readings)
        rows = usable_rows(panel, lambda row: f"row {X.index[row]}")
        panel = panel[rows]
        encoding.refuse_copies_of_y(panel)
        run = round_runner(panel, recipe, self.n_jobs, self.memory, self.verbose)
        validated, self.fitted_ = complete(fit(panel, recipe), run)

        found = validated.scale_inputs
        self.encoding_, self.calibration_ = encoding, Calibration(found, panel.y - found[:, -1])
        self.feature_names_in_, self.n_features_in_ = X.columns.to_numpy(object), X.shape[1]
        self.scores_ = pd.DataFrame(model_scores(panel, recipe, validated, 0.1)).set_index("model")
        self.repeat_scores_ = pd.DataFrame(repeat_scores(panel, recipe, validated))

        def aligned(values: np.ndarray, columns: Any) -> pd.DataFrame:
            return pd.DataFrame(values, rows, columns).reindex(range(len(X))).set_axis(X.index)

        names = [learner.name for learner in recipe.learners]
        labels = pd.MultiIndex.from_product([names, range(recipe.base_repeats)], names=["learner", "repeat"])
        self.base_oof_ = aligned(validated.columns.base.reshape(len(rows), -1), labels)
        self.meta_oof_ = aligned(validated.members, pd.RangeIndex(recipe.meta_repeats, name="repeat"))
        bounds = held_out_intervals(panel, recipe.partition(panel, 0), found, 0.1)
        self.oof_ = aligned(
            np.column_stack([panel.y, found[:, -1], *bounds]), ["observed", "predicted", "lower", "upper"]
        )
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """The meta-learners' mean. A row's lags come from the other rows of `X`, or from training rows."""
        return self._scale_inputs(self._panel(X))[:, -1]

    def predict_interval(self, X: pd.DataFrame, alpha: float = 0.1) -> tuple[np.ndarray, np.ndarray]:
        """Bounds that miss a share `alpha` of readings that are new in the way `scheme` says."""
        require_alpha(alpha)
        new, known, holds = self._panel(X), self.fitted_.panel, SCHEMES[self.scheme]
        unplanned = (not holds.dates) & ((new.day < known.day[0]) | (new.day > known.day[-1]))
        unplanned |= (not holds.places) & ~np.isin(new.place, known.place)
        if unplanned.mean() > alpha:
            warnings.warn(
                f"{unplanned.mean():.0%} of these rows have a new place or date, of a kind that the scheme "
                f"{self.scheme!r} does not hold out, so they may be missed more often. Fit with `strict`.",
                stacklevel=2,
            )
        return self.calibration_.interval(self._scale_inputs(new), alpha)

    def _panel(self, frame: pd.DataFrame) -> Panel:
        check_is_fitted(self)
        return self.encoding_.panel(frame)

    def _scale_inputs(self, new: Panel) -> np.ndarray:
        columns, members = on_one_thread(self.fitted_.predict, new)
        return scale_inputs(columns, members.mean(axis=1))

    def _recipe(self) -> Recipe:
        recipe = Recipe(
            Scheme(self.scheme, self.folds, self.buffer_km, self.buffer_days, self.block_km),
            as_learners(self.learners, self.search_spaces),
            seed=self.random_state,
            **{name: getattr(self, name) for name in SHARED_SETTINGS},
        )
        refuse_idle_settings([recipe.scheme, recipe.meta])
        return recipe
