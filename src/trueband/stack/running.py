"""Running an estimator's steps through joblib, with a progress bar and a folder to resume from."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import sklearn
from rich.console import Console
from rich.progress import track
from sklearn.utils.validation import check_memory

from trueband.stack.panel import Panel
from trueband.stack.recipe import Recipe
from trueband.stack.steps import Step
from trueband.support.sources import source_stamp

_ROUNDS = {
    "base_fold": "Base learners",
    "meta_member": "Meta-learners",
    "nested_fold": "Nested fits",
    "base_refit": "Final fits",
}


def runner(
    panel: Panel, recipe: Recipe, n_jobs: int | None, memory: str | Path | None, verbose: bool
) -> Callable[[list[Step]], list[Any]]:
    """A function that runs one round. With `memory`, each finished step is kept there."""
    make = check_memory(str(memory) if isinstance(memory, Path) else memory).cache(_make, ignore=["call"])
    stamp = None if memory is None else _stamp(panel, recipe)

    def run(steps: list[Step]) -> list[Any]:
        # Arrays that joblib maps from disk are read-only, for which numba would compile everything again.
        parallel = joblib.Parallel(n_jobs, return_as="generator", max_nbytes=None)
        values = parallel(joblib.delayed(make)((stamp, step.name), step.call) for step in steps)
        title = _ROUNDS[steps[0].name[0]]
        return list(track(values, title, len(steps), console=Console(stderr=True)) if verbose else values)

    return run


def _make(key: object, call: partial[Any]) -> Any:
    return call()


def _stamp(panel: Panel, recipe: Recipe) -> str:
    """Of the data, the settings, and the code of trueband and of the learners."""
    code = [source_stamp(__name__), sklearn.__version__, np.__version__]
    for learner in recipe.learners:
        model = learner.regressor(len(panel), recipe.scheme.holds.dates)[0]
        code.append(getattr(__import__(type(model).__module__), "__version__", ""))
        for part in (model, *model.get_params().values()):
            with suppress(OSError, TypeError):  # Numbers, text and compiled code have no source.
                code.append(inspect.getsource(part if inspect.isfunction(part) else type(part)))
    return joblib.hash((panel, recipe, code))
