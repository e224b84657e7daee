"""`SpaceTimeStack`: the stack as a scikit-learn regressor."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from trueband.stack import storage
from trueband.stack.applicability import Applicability
from trueband.stack.exported import Network, Trees
from trueband.stack.folds import SCHEMES, Scheme, refuse_idle_settings
from trueband.stack.grid import Grid
from trueband.stack.importance import covariate_importance
from trueband.stack.intervals import calibrate, held_out_intervals, require_alpha
from trueband.stack.learners import BUILT_IN, as_learners
from trueband.stack.maps import as_dataset, map_slabs
from trueband.stack.panel import Encoding, Panel, SiteColumns, require_columns
from trueband.stack.parallel import round_runner
from trueband.stack.recipe import SHARED_SETTINGS, Recipe
from trueband.stack.rounds import Validated, fit, on_one_thread, usable_rows
from trueband.stack.scores import model_scores, repeat_scores, stack_scores
from trueband.stack.situations import FURTHER_SCHEMES, Answer, Situations, further_recipes, nearest_reading_km
from trueband.support.arrays import as_floats
from trueband.support.errors import InputError, unknown
from trueband.support.jobs import complete

if TYPE_CHECKING:
    import xarray as xr

AUTO = "auto"
# More rows than this outside the area of applicability bring a warning.
WARNED_SHARE = 0.2
SAVED = ("encoding_", "recipe_", "situations_", "target_", "scores_", "repeat_scores_", "feature_names_in_")


class SpaceTimeStack(RegressorMixin, BaseEstimator):
    """Predictions and intervals at new places and dates, from daily or hourly readings at monitors.

    Args:
        id, time: The columns of the site and the date. Columns with no role are covariates.
        km, lonlat: The two columns of coordinates, east and then north. Give one of the two.
        region: A column whose values each get an intercept. An unseen region gets none.
        scheme: `auto` fits a stack for known and for new sites, with and without readings nearby on the day,
            and serves each row by its own. `site`, `space`, `time`, `strict` or `random` fits just that one.
        meta_scheme: A stricter scheme for the meta layer.
        folds, buffer_km, buffer_days, block_km: As in `SpaceTimeKFold`.
        learners: Built-in names, regressors, or (name, regressor) pairs.
        search: How many random settings each learner tries, inside each training fold.
        search_spaces: By learner name, the distributions to draw those settings from.
        base_repeats, meta_repeats: How many partitions each layer draws.
        lags: The days, or hours, back at which the meta layer sees a site's base predictions.
        fields: How many spatial fields the meta layer gets. The first two are ramps.
        interactions: Whether the learners' weights may vary with the fields and regions.
        dropout: The share of base columns, fields and regions that each meta-learner goes without.
        nested: Whether to score and calibrate by repeating the whole fit inside each fold.
        limits: A floor and a ceiling for predictions and bounds, either of which may be None. By default,
            the least reading is a floor if under 2% of readings are negative.
        random_state, n_jobs: The seed, and the number of workers.
        memory: A folder for finished steps, from which an interrupted fit resumes.
        verbose: Whether to show progress.

    Attributes:
        scores_: Out-of-fold errors, and the 90% intervals' coverage, of the stack and each of its parts.
            Under `auto` these are at new sites, and each other situation has a row of its own.
        repeat_scores_: The errors of each learner in each repeat, and of each meta-learner.
        base_oof_, meta_oof_: Out-of-fold predictions, by (learner, repeat) and by meta-learner.
        oof_: `observed`, the meta-learners' mean as `predicted`, and 90% bounds `lower` and `upper`.

    Example:
        >>> from trueband.data.field import synthetic_field, synthetic_grid
        >>> frame = synthetic_field(sites=20, days=30)
        >>> y, new = frame.pop("reading"), frame["site"] == "S00"
        >>> stack = SpaceTimeStack(km=["x", "y"], region="region", learners=["elastic_net"])
        >>> stack = stack.fit(frame[~new], y[~new])
        >>> lower, upper = stack.predict_interval(frame[new], alpha=0.1)
        >>> bool(y[new].between(lower, upper).mean() > 0.7)
        True
        >>> stack.applicable(frame[:1].assign(site="far", x=5000)).tolist()
        [False]
        >>> later = synthetic_field(sites=20, days=31).query("date > '2024-01-30'")
        >>> stack.predict(later[:2], readings=later).shape
        (2,)
        >>> list(stack.predict_grid(synthetic_grid(cells=10, days=3)))
        ['predicted', 'lower', 'upper', 'applicable']
        >>> list(stack.covariate_importance())
        ['rmse_rise', 'standard_error']
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     stack.save(f"{folder}/model.npz")
        ...     SpaceTimeStack.load(f"{folder}/model.npz").scores_.equals(stack.scores_)
        True

    References:
        Breiman (1996), Stacked regressions. Lei and others (2018), Distribution-free predictive inference for
        regression.
    """

    def __init__(
        self,
        *,
        id: str = "site",
        time: str = "date",
        km: Sequence[str] | None = None,
        lonlat: Sequence[str] | None = None,
        region: str | None = None,
        scheme: str = AUTO,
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
        limits: Sequence[float | None] | None = None,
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
        self.limits = limits
        self.random_state, self.n_jobs, self.memory, self.verbose = random_state, n_jobs, memory, verbose

    def fit(self, X: pd.DataFrame, y: Any, domain: Any = None) -> Self:
        """Cross-validate, then fit to all rows.

        Args:
            X, y: The monitors' rows, and their readings. Rows whose `y` is missing are left out.
            domain: The map that will be predicted, as an xarray grid or a frame of coordinates. The folds of
                sites then match its distances to the monitors (kNNDM, Linnenbrink and others 2024), so that
                the scores and bands are the map's.
        """
        recipe, roles = self._recipe(), SiteColumns(self.id, self.time, self.km, self.lonlat, self.region)
        roles.require_coordinates()
        require_columns(X, roles.columns)
        readings = as_floats(y, "y", (1,))
        if len(readings) != len(X):
            raise InputError(f"y has {len(readings):,} values, but the frame has {len(X):,} rows.")
        encoding = Encoding(X, roles, readings)
        panel = encoding.panel(X, readings)
        rows = usable_rows(panel, lambda row: f"row {X.index[row]}")
        panel = panel[rows]
        encoding.refuse_copies_of_y(panel)
        recipe = replace(recipe, scheme=recipe.scheme.matched_to(domain, encoding, panel))

        stacks, results = {}, []
        for each in [recipe, *(further_recipes(recipe, panel) if self.scheme == AUTO else [])]:
            run = round_runner(panel, each, self.n_jobs, self.memory, self.verbose)
            validated, fitted = complete(fit(panel, each), run)
            stacks[each.scheme.name] = fitted, calibrate(panel, each, validated.scale_inputs, slice(None))
            results.append((each, validated))
        km = nearest_reading_km(panel, panel)
        self.situations_ = Situations(
            panel,
            stacks,
            Applicability(panel, recipe.partition(panel, 0)),
            km[np.isfinite(km)].max(initial=max(recipe.scheme.map_km, default=0.0)),
            recipe.floor_and_ceiling(panel.y),
        )
        self.encoding_, self.recipe_, self.target_ = encoding, recipe, getattr(y, "name", None)
        self.feature_names_in_, self.n_features_in_ = X.columns.to_numpy(object), X.shape[1]
        self._tabulate(results, X.index, rows)
        return self

    def predict(self, X: pd.DataFrame, readings: pd.DataFrame | None = None) -> np.ndarray:
        """The meta-learners' mean. A row's lags come from the other rows of `X`, or from training rows.

        Args:
            X: Rows with the columns that `fit` had.
            readings: Monitors' rows that came after the fit, with those columns and one of readings, named as
                `y` was. They serve as neighbours, with no refit. A row never sees its own reading.
        """
        answer = self._answer(X, 0.1, readings)
        self._warn(answer.tally)
        return answer.predicted

    def predict_interval(
        self, X: pd.DataFrame, alpha: float = 0.1, readings: pd.DataFrame | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds. They are up to three times as wide where a row is not `applicable`.

        Args:
            X, readings: As in `predict`.
            alpha: The share of readings that the bounds may miss.
        """
        answer = self._answer(X, alpha, readings)
        self._warn(answer.tally)
        return answer.lower, answer.upper

    def applicable(self, X: pd.DataFrame, readings: pd.DataFrame | None = None) -> np.ndarray:
        """Whether each row is like those that the folds tested, in its covariates and its place.

        Args:
            X, readings: As in `predict`.

        References:
            Meyer and Pebesma (2021), Predicting into unknown space?
        """
        return self._answer(X, 0.1, readings).applicable

    def predict_grid(
        self, grid: "xr.Dataset", alpha: float = 0.1, readings: pd.DataFrame | None = None
    ) -> "xr.Dataset":
        """Maps of `predicted`, `lower`, `upper` and `applicable`, for every date of a grid.

        Args:
            grid: The two coordinates, a dimension of dates, and each covariate, named as in `fit`. Cells are
                left out where a variable `mask` is 0 or, with no mask, where all covariates are always NaN.
            alpha, readings: As in `predict_interval`.
        """
        import xarray as xr

        parts = list(self.predict_grid_parts(grid, alpha, readings))
        return xr.concat(parts, parts[0]["predicted"].dims[0], "minimal", "minimal", "override")

    def predict_grid_parts(
        self, grid: "xr.Dataset", alpha: float = 0.1, readings: pd.DataFrame | None = None
    ) -> Iterator["xr.Dataset"]:
        """What `predict_grid` gives, a run of dates at a time, for maps that do not fit in memory."""
        require_alpha(alpha)
        encoding, given = self._with_readings(readings)
        cells, target = Grid(grid, encoding.roles), str(self.target_ or "reading")

        tallies = []

        def answer(panel: Panel) -> Answer:
            found = on_one_thread(self.situations_.answer, panel, alpha, given)
            tallies.append(found.tally)
            return found

        for dates, layers in map_slabs(
            cells, encoding, answer, max(self.recipe_.lags, default=0), self.verbose
        ):
            yield as_dataset(cells, dates, layers, target, alpha, encoding.roles.lonlat is not None)
        self._warn(np.sum(tallies, axis=0))

    def covariate_importance(self) -> pd.DataFrame:
        """For each covariate, how much shuffling it raises the held-out RMSE, and that rise's standard error.

        It fits one repeat of the base folds again. Covariates that say the same thing share their worth.

        References:
            Breiman (2001), Random forests, section 10.
        """
        check_is_fitted(self)
        panel, names = self.situations_.panel, self.encoding_.covariate_names
        return on_one_thread(covariate_importance, panel, self.recipe_, names)

    def save(self, path: str | Path) -> None:
        """Write all that predictions need, the training rows included, and the scores, with no pickle.

        Args:
            path: The file to write, such as `model.npz`.
        """
        check_is_fitted(self)
        for fitted, _ in self.situations_.stacks.values():
            for name, model in fitted.model.models.items():
                if not isinstance(model, Network | Trees):
                    raise InputError(f"The learner {name!r} cannot be saved. Only {', '.join(BUILT_IN)} can.")
        # A search space may hold distributions, which are code.
        learners = tuple(replace(each, space=None) for each in self.recipe_.learners)
        state = {name: getattr(self, name) for name in SAVED} | {
            "recipe_": replace(self.recipe_, learners=learners)
        }
        unsaved = ("search_spaces", "n_jobs", "memory", "verbose")
        settings = {name: value for name, value in self.get_params(False).items() if name not in unsaved}
        storage.write(path, state | {"settings": settings})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """The stack that `save` wrote to `path`. It has no `oof_`, `base_oof_` or `meta_oof_`."""
        state = storage.read(path)
        stack = cls(**state["settings"])
        for name in SAVED:
            setattr(stack, name, state[name])
        stack.feature_names_in_ = np.array(stack.feature_names_in_, object)
        stack.n_features_in_ = len(stack.feature_names_in_)
        return stack

    def _tabulate(self, results: list[tuple[Recipe, Validated]], index: pd.Index, rows: np.ndarray) -> None:
        """`rows` are the positions in `index` of the panel's rows."""
        (recipe, validated), panel = results[0], self.situations_.panel
        scores = model_scores(panel, recipe, validated, 0.1)
        for each, found in results[1:]:
            scores.append(
                stack_scores(panel, each, found, 0.1) | {"model": FURTHER_SCHEMES[each.scheme.name]}
            )
        self.scores_ = pd.DataFrame(scores).set_index("model")
        self.repeat_scores_ = pd.DataFrame(repeat_scores(panel, recipe, validated))

        def aligned(values: np.ndarray, columns: Any) -> pd.DataFrame:
            return pd.DataFrame(values, rows, columns).reindex(range(len(index))).set_axis(index)

        names = [learner.name for learner in recipe.learners]
        labels = pd.MultiIndex.from_product([names, range(recipe.base_repeats)], names=["learner", "repeat"])
        self.base_oof_ = aligned(validated.columns.base.reshape(len(rows), -1), labels)
        self.meta_oof_ = aligned(validated.members, pd.RangeIndex(recipe.meta_repeats, name="repeat"))
        inputs = validated.scale_inputs
        table = np.column_stack([panel.y, inputs[:, -1], *held_out_intervals(panel, recipe, inputs, 0.1)])
        self.oof_ = aligned(table, ["observed", "predicted", "lower", "upper"])

    def _answer(self, frame: pd.DataFrame, alpha: float, readings: pd.DataFrame | None) -> Answer:
        require_alpha(alpha)
        encoding, given = self._with_readings(readings)
        return on_one_thread(self.situations_.answer, encoding.panel(frame), alpha, given)

    def _with_readings(self, readings: pd.DataFrame | None) -> tuple[Encoding, Panel | None]:
        """An encoding that knows the readings' places, and their panel."""
        check_is_fitted(self)
        if readings is None or not len(readings):
            return self.encoding_, None
        require_columns(readings, self.encoding_.roles.columns)
        further = [name for name in readings if name not in list(self.feature_names_in_)]
        if self.target_ not in further and (self.target_ is not None or len(further) != 1):
            called = "" if self.target_ is None else f", called {self.target_!r}"
            raise InputError(f"`readings` must have the columns that `fit` had, and one of readings{called}.")
        y = as_floats(readings[further[0] if self.target_ is None else self.target_], "readings", (1,))
        if np.isnan(y).all():
            return self.encoding_, None
        encoding = self.encoding_.including(readings)
        panel = encoding.panel(readings, y)
        return encoding, panel[usable_rows(panel, lambda row: f"row {readings.index[row]} of `readings`")]

    def _warn(self, tally: np.ndarray) -> None:
        rows, unplanned, outside, *excess = tally
        if (share := unplanned / rows) > WARNED_SHARE:
            warnings.warn(
                f"{share:.0%} of these rows have a new place or date, of a kind that the scheme "
                "does not hold out, so they may be missed more often. Fit with `auto`, on enough dates.",
                stacklevel=3,
            )
        if (share := outside / rows) > WARNED_SHARE:
            causes = [*map(repr, self.encoding_.covariate_names), "their covariates", "their coordinates"]
            cause = causes[np.argmax(excess)]
            warnings.warn(
                f"{share:.0%} of these rows are unlike the training rows, above all in {cause}. "
                "Check the units. `applicable` says which rows.",
                stacklevel=3,
            )

    def _recipe(self) -> Recipe:
        if self.scheme not in (AUTO, *SCHEMES):
            raise unknown("scheme", self.scheme, [AUTO, *SCHEMES])
        name = "site" if self.scheme == AUTO else self.scheme
        recipe = Recipe(
            Scheme(name, self.folds, self.buffer_km, self.buffer_days, self.block_km),
            as_learners(self.learners, self.search_spaces),
            seed=self.random_state,
            **{name: getattr(self, name) for name in SHARED_SETTINGS},
        )
        further = [Scheme(name) for name in FURTHER_SCHEMES if self.scheme == AUTO]
        refuse_idle_settings([recipe.scheme, recipe.meta, *further])
        return recipe
