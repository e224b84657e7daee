"""The plan of a stack experiment: every fold of every scheme is a job, so a stopped run resumes."""

from collections.abc import Generator
from typing import Any

import numpy as np

from trueband.harness.cache import digest
from trueband.harness.jobs import Job, Outcome, Plan, gather
from trueband.harness.stack.config import Config as Config
from trueband.harness.stack.source import load_panel
from trueband.harness.workspace import Experiment
from trueband.stack.intervals import held_out_intervals
from trueband.stack.panel import Panel
from trueband.stack.recipe import Recipe
from trueband.stack.scores import model_scores, repeat_scores
from trueband.stack.steps import Validated, validate
from trueband.support.errors import InputError

COLUMNS = ("scheme", "model", "rmse", "mae", "r2", "bias", "coverage", "mean_width")

# Rough costs for each row, which only decide whether workers are started.
ROW_SECONDS = {"base_fold": 3e-5, "meta_member": 1e-5, "nested_fold": 6e-4}


def plan(config: Config, experiment: Experiment) -> Plan:
    recipes = config.recipes()
    panel, about = load_panel(config.dataset, experiment)
    stamp = digest(panel)
    found = yield from gather([_plan_scheme(panel, stamp, recipe, config.alpha) for recipe in recipes])
    summary = [{"dataset": about["dataset"], **row} for each in found for row in each["summary"]]
    if not (cases := [each["case"] for each in found if "case" in each]):
        raise InputError(summary[0]["error"])
    readings = {"site": panel.site.astype(np.int32), "day": panel.day.astype(np.int32), "y": panel.y}
    return {"summary": summary, "panel": about | readings, "cases": cases}


def _plan_scheme(panel: Panel, stamp: str, recipe: Recipe, alpha: float) -> Plan:
    """Where a scheme fails, its row says why and the other schemes still run."""
    scheme = recipe.scheme.name
    try:
        validated = yield from _as_jobs(panel, stamp, recipe)
    except InputError as error:
        scores = dict.fromkeys([*COLUMNS[2:], "interval_score"])
        return {"summary": [_row(scheme, alpha, {"model": "stack", **scores}, str(error))]}
    clues = validated.clues
    lower, upper = held_out_intervals(panel, recipe.partition(panel, 0), clues, alpha)
    case = {
        "scheme": scheme,
        "repeats": repeat_scores(panel, recipe, validated),
        "predicted": clues[:, -1],
        "lower": lower,
        "upper": upper,
        "learners": [learner.name for learner in recipe.learners],
        "base": validated.columns.base,
        "meta": validated.members,
    }
    summary = [_row(scheme, alpha, scores) for scores in model_scores(panel, recipe, validated, alpha)]
    return {"summary": summary, "case": case}


def _as_jobs(panel: Panel, stamp: str, recipe: Recipe) -> Generator[list[Job], list[Outcome], Validated]:
    rounds = validate(panel, recipe)
    values: Any = None
    while True:
        try:
            steps = rounds.send(values)
        except StopIteration as end:
            return end.value
        kind = steps[0].name[0]
        settings = repr(recipe.base_only() if kind == "base_fold" else recipe)
        seconds = ROW_SECONDS[kind] * len(panel)
        outcomes = yield [Job(step.call, (stamp, settings, step.name), stamp, seconds) for step in steps]
        if error := next(filter(None, (outcome.error for outcome in outcomes)), None):
            raise InputError(error)
        values = [outcome.value for outcome in outcomes]


def _row(scheme: str, alpha: float, scores: dict[str, Any], error: str | None = None) -> dict[str, Any]:
    return {"scheme": scheme, **scores, "alpha": alpha, "status": "failed" if error else "ok", "error": error}
