"""How good out-of-fold predictions are, as rows of a table."""

from typing import Any

import numpy as np

from trueband.metrics import covered, interval_score, widths
from trueband.stack.intervals import held_out_intervals, scale_inputs
from trueband.stack.panel import SitePanel
from trueband.stack.recipe import Recipe
from trueband.stack.rounds import Validated

Row = dict[str, Any]


def point_scores(y: np.ndarray, prediction: np.ndarray) -> dict[str, float]:
    """`r2` is 1 - SSE / SST, which unlike a squared correlation counts bias. `bias` is the mean excess."""
    errors = prediction - y
    square = float(np.mean(errors**2))
    return {
        "rmse": square**0.5,
        "mae": float(np.mean(np.abs(errors))),
        "r2": 1 - square / float(y.var()) if np.ptp(y) else np.nan,
        "bias": float(errors.mean()),
    }


def repeat_scores(panel: SitePanel, recipe: Recipe, validated: Validated) -> list[Row]:
    """A row for each learner in each base repeat, and one called `meta` for each member."""
    models = {each.name: validated.columns.base[:, at] for at, each in enumerate(recipe.learners)}
    return [
        {"model": model, "repeat": repeat, **point_scores(panel.y, prediction)}
        for model, predictions in (models | {"meta": validated.members}).items()
        for repeat, prediction in enumerate(predictions.T)
    ]


def stack_scores(panel: SitePanel, recipe: Recipe, validated: Validated, alpha: float) -> Row:
    return {"model": "stack", **_scores(panel, recipe, validated.scale_inputs, alpha)}


def model_scores(panel: SitePanel, recipe: Recipe, validated: Validated, alpha: float) -> list[Row]:
    """A row for the stack, each learner and kriging alone. All are means over the same repeats."""
    columns, rows = validated.columns, [stack_scores(panel, recipe, validated, alpha)]
    learners = {each.name: columns.base[:, at] for at, each in enumerate(recipe.learners)}
    for model, predictions in (learners | {"kriging": columns.kriged}).items():
        inputs = scale_inputs(columns, predictions.mean(axis=1))
        rows.append({"model": model, **_scores(panel, recipe, inputs, alpha)})
    return rows


def _scores(panel: SitePanel, recipe: Recipe, inputs: np.ndarray, alpha: float) -> Row:
    lower, upper = held_out_intervals(panel, recipe, inputs, alpha)
    return point_scores(panel.y, inputs[:, -1]) | {
        "coverage": float(covered(panel.y, lower, upper).mean()),
        "mean_width": float(widths(lower, upper).mean()),
        "interval_score": float(interval_score(panel.y, lower, upper, alpha).mean()),
    }
