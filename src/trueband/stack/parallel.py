"""Running the estimator's jobs through joblib, with a progress bar and a folder to resume from."""

import inspect
import pickle
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
import sklearn
from rich.console import Console
from rich.progress import track

from trueband.stack.panel import SitePanel
from trueband.stack.recipe import Recipe
from trueband.support.cache import Cache, digest
from trueband.support.errors import InputError
from trueband.support.jobs import Job
from trueband.support.sources import source_stamp

_TITLES = {
    "base_fold": "Base learners",
    "meta_member": "Meta-learners",
    "nested_fold": "Nested fits",
    "base_refit": "Final fit",
}


def round_runner(
    panel: SitePanel, recipe: Recipe, n_jobs: int | None, memory: str | Path | None, verbose: bool
) -> Callable[[list[Job]], Iterable[Any]]:
    """A function that runs one round. With `memory`, each finished job is kept there."""
    if not isinstance(memory, str | Path | None):
        raise InputError(f"`memory` must be the path of a folder, not {memory!r}.")
    make = (
        _call if memory is None else partial(_cached, Cache(Path(memory).expanduser()), _stamp(panel, recipe))
    )

    def run(jobs: list[Job]) -> Iterable[Any]:
        # Arrays that joblib maps from disk are read-only, for which numba would compile everything again.
        parallel = joblib.Parallel(n_jobs, return_as="generator", max_nbytes=None)
        values = parallel(map(joblib.delayed(make), jobs))
        title = f"{_TITLES[jobs[0].call.args[0].__name__]}, {recipe.scheme.name}"
        return track(values, title, len(jobs), console=Console(stderr=True)) if verbose else values

    return run


def _call(job: Job) -> Any:
    return job.call()


def _cached(cache: Cache, stamp: str, job: Job) -> Any:
    key = digest(stamp, job.call.args[0].__name__, job.depends_on[-1])
    if stored := cache.get(key):
        return pickle.loads(stored)
    value = job.call()
    try:
        cache.put(key, cloudpickle.dumps(value))
    except (OSError, TypeError, pickle.PicklingError) as error:
        warnings.warn(f"A finished step could not be kept in `memory`: {error}", stacklevel=2)
    return value


def _stamp(panel: SitePanel, recipe: Recipe) -> str:
    """A hash of the data, the settings, and the code of trueband and of the learners."""
    code = [source_stamp("trueband.stack.rounds"), sklearn.__version__, np.__version__]
    for learner in recipe.learners:
        model = learner.regressor(len(panel), recipe.scheme.holds.dates)[0]
        code.append(getattr(__import__(type(model).__module__), "__version__", ""))
        for part in (model, *model.get_params().values()):
            with suppress(OSError, TypeError):  # Numbers, text and compiled code have no source.
                code.append(inspect.getsource(part if inspect.isfunction(part) else type(part)))
    return digest(panel, recipe, code)
