"""The base learners: three built in, or any scikit-learn regressor."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.stats import loguniform, randint, uniform
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from trueband.stack.exported import exported
from trueband.support.errors import InputError, unknown

Splits = list[tuple[np.ndarray, np.ndarray]]


def _elastic_net(rows: int, new_dates: bool) -> tuple[Any, dict[str, Any]]:
    from sklearn.linear_model import ElasticNet

    space = {"alpha": loguniform(1e-3, 0.3), "l1_ratio": uniform(0.05, 0.9)}
    return ElasticNet(alpha=1 / rows**0.5, precompute=True, tol=1e-3), space


def _lightgbm(rows: int, new_dates: bool) -> tuple[Any, dict[str, Any]]:
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(
        n_estimators=100,
        learning_rate=0.1 if new_dates else 0.08,
        num_leaves=int(np.clip(rows**0.5 / 6, 4, 127)),
        # The weather identifies a day. Random thresholds keep trees from memorising days that way.
        extra_trees=new_dates,
        max_depth=10,
        min_child_samples=40,
        colsample_bytree=0.4,
        max_bin=63,
        subsample_for_bin=5000,
        force_col_wise=True,
        n_jobs=1,
        verbose=-1,
    )
    space = {
        "n_estimators": randint(50, 400),
        "learning_rate": loguniform(0.02, 0.15),
        "num_leaves": randint(4, 64),
        "colsample_bytree": uniform(0.2, 0.6),
    }
    return model, space


def _mlp(rows: int, new_dates: bool) -> tuple[Any, dict[str, Any]]:
    from sklearn.neural_network import MLPRegressor

    # Use a fixed few passes. Early stopping on random rows would reward memorising the sites.
    batch = min(512, rows // 16 + 1)
    model = MLPRegressor(
        hidden_layer_sizes=(48,), alpha=batch / 200, batch_size=batch, learning_rate_init=0.007, max_iter=8
    )
    space = {
        "hidden_layer_sizes": [(32,), (64,), (128,), (64, 64)],
        "alpha": loguniform(0.03, 10),
        "learning_rate_init": loguniform(0.001, 0.01),
    }
    return model, space


# Each takes the number of training rows, and whether it will predict new dates. It returns a regressor, and
# the settings that a search may vary.
BUILT_IN: dict[str, Callable[[int, bool], tuple[Any, dict[str, Any]]]] = {
    "elastic_net": _elastic_net,
    "lightgbm": _lightgbm,
    "mlp": _mlp,
}
_RESERVED = ("stack", "kriging", "meta")


@dataclass(frozen=True)
class Learner:
    """A base learner. `model` is a regressor or a built-in name, and `settings` replace its defaults."""

    name: str
    model: Any
    settings: Mapping[str, Any] = field(default_factory=dict)
    space: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.name in _RESERVED:
            raise InputError(f"The results have a row called {self.name!r}. Give the learner another name.")
        if isinstance(self.model, str):
            if self.model not in BUILT_IN:
                raise unknown("learner", self.model, BUILT_IN)
            if self.model == "lightgbm" and find_spec("lightgbm") is None:
                raise InputError(
                    'LightGBM is not installed. Run `pip install ".[stack]"` in a clone of trueband, '
                    "or leave `lightgbm` out of `learners`."
                )
        elif isinstance(self.model, type) or not all(
            hasattr(self.model, verb) for verb in ("get_params", "predict")
        ):
            raise InputError(f"The learner {self.name!r} must be a regressor, such as Ridge(), or a name.")

    def regressor(self, rows: int, new_dates: bool) -> tuple[Any, dict[str, Any]]:
        return (
            BUILT_IN[self.model](rows, new_dates) if isinstance(self.model, str) else (clone(self.model), {})
        )

    def fit(
        self, x: np.ndarray, y: np.ndarray, new_dates: bool, seed: int, search: int, splits: Splits
    ) -> Any:
        """A fitted regressor: with `search`, the best of so many random settings over `splits`."""
        model, space = self.regressor(len(y), new_dates)
        # Left unset, a seed would make results differ, and LightGBM would take every core in every worker.
        fills = {"random_state": seed, "n_jobs": 1}
        unset = {key: key.rpartition("__")[2] for key, value in model.get_params().items() if value is None}
        model.set_params(
            **{key: fills[name] for key, name in unset.items() if name in fills} | dict(self.settings)
        )
        space = dict(self.space or {}) or {
            key: values for key, values in space.items() if key not in self.settings
        }
        if search and space:
            from sklearn.model_selection import RandomizedSearchCV

            options = {"scoring": "neg_mean_squared_error", "error_score": "raise", "random_state": seed}
            model = RandomizedSearchCV(model, space, n_iter=search, cv=splits, **options)
        with warnings.catch_warnings():
            if isinstance(self.model, str):
                warnings.simplefilter("ignore", ConvergenceWarning)
            # scikit-learn's MLP swallows Ctrl-C and returns half trained, which must never be cached.
            warnings.filterwarnings("error", "Training interrupted by user")
            try:
                model.fit(x, y)
            except UserWarning as warning:
                if isinstance(warning.__context__, KeyboardInterrupt):
                    raise KeyboardInterrupt from None
                raise
        return exported(model, self.model, x) if isinstance(self.model, str) else model


def as_learners(given: Any, spaces: Mapping[str, Any] | None = None) -> tuple[Learner, ...]:
    """From a list of names, regressors and (name, regressor) pairs, or a mapping of such pairs."""
    if isinstance(given, Mapping):
        given = list(given.items())
    elif isinstance(given, str) or not isinstance(given, Sequence):
        given = [given]
    if all(isinstance(each, Learner) for each in given):
        return tuple(given)
    pairs = [
        each if isinstance(each, tuple) else (each if isinstance(each, str) else type(each).__name__, each)
        for each in given
    ]
    spaces = spaces or {}
    for name in spaces:
        if name not in dict(pairs):
            raise unknown("learner", name, dict(pairs))
    return tuple(Learner(name, model, space=spaces.get(name)) for name, model in pairs)
