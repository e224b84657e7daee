"""The plan of an online experiment: forecast every series, then run every method on every forecast."""

from collections.abc import Generator
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from trueband.api.scores import SCORES
from trueband.forecasters.builtin import BuiltIn
from trueband.forecasters.registry import find_forecaster
from trueband.harness.leaderboard import leaderboard
from trueband.harness.results import Row
from trueband.harness.workspace import Experiment, Plan
from trueband.methods.registry import Method, find_method
from trueband.support.cache import digest
from trueband.support.errors import InputError
from trueband.support.jobs import Job, Outcome, gather
from trueband.tasks.online.case import METRICS, Case, run_method, score_baseline, vet
from trueband.tasks.online.config import Config as Config
from trueband.tasks.online.forecast import forecast
from trueband.tasks.online.sources import Series, load_series

COLUMNS = (
    "dataset",
    "forecaster",
    "method",
    "lr",
    "coverage",
    "mean_width",
    "median_width",
    "interval_score",
)

SUPPLIED = "supplied"

# Rough costs, which only decide whether workers are started.
JOB_SECONDS = 1e-3
VETTING_SECONDS = 0.05
COMPILED_STEP_SECONDS = 1e-6
PYTHON_STEP_SECONDS = 5e-5


class Entrant(NamedTuple):
    """A method at one rate."""

    method: Method
    stamp: str
    settings: dict[str, Any]


def plan(config: Config, experiment: Experiment) -> Plan:
    entrants = _entrants(config)
    plans = [
        _plan_case(config, series, label, source, entrants)
        for series in load_series(config, experiment)
        for label, source in _forecasts(config, series).items()
    ]
    found = yield from gather(plans)
    summary = [row for each in found for row in each["summary"]]
    cases = [each["case"] for each in found if "case" in each]
    if not cases:
        raise InputError("{dataset}, {forecaster}: {error}".format_map(summary[0]))
    return {"summary": summary, "leaderboard": leaderboard(summary), "cases": cases}


def _entrants(config: Config) -> list[Entrant]:
    entrants = []
    for name, choice in config.methods.items():
        method = find_method(name)
        entrants += [Entrant(method, method.stamp, {**choice.settings, "lr": lr}) for lr in choice.lrs or []]
    return entrants


def _forecasts(config: Config, series: Series) -> dict[str, np.ndarray | Job]:
    """By label: the data set's own forecasts, or else a job for each forecaster."""
    if (supplied := series.override("forecasts", "forecast")) is not None:
        return {SUPPLIED: supplied}
    found: dict[str, np.ndarray | Job] = {}
    for choice in config.forecasters:
        forecaster = find_forecaster(choice.name)
        if (label := choice.label or forecaster.name) in found:
            raise InputError(f"two forecasters are called {label!r}. Give one of them a `label`.")
        settings: dict[str, Any] = {"ahead": config.ahead, "seasonal_period": series.period}
        if config.score and SCORES[config.score].quantiles:
            settings["quantiles"] = [config.alpha / 2, 0.5, 1 - config.alpha / 2]
        settings |= choice.model_dump(exclude={"name", "label"}, exclude_none=True)
        forecaster.check(settings)
        call = partial(forecast, forecaster, series.y, settings)
        cost = {"seconds": _seconds(series, compiled=True)} if isinstance(forecaster, BuiltIn) else {}
        found[label] = Job(call, (forecaster.name, forecaster.stamp, series.y, settings), series.name, **cost)
    return found


def _plan_case(
    config: Config, series: Series, label: str, source: np.ndarray | Job, entrants: list[Entrant]
) -> Plan:
    """One series under one forecaster. Where that fails, every method's row says why."""
    about = {"dataset": series.name, "forecaster": label}
    vetting = {
        at: _vet_job(config, series, each) for at, each in enumerate(entrants) if not each.method.builtin
    }
    made, *verdicts = yield from _forecast_and_vet(source, list(vetting.values()))
    try:
        case = _case(config, series, made)
    except InputError as error:
        runs = [_run(entrant, Outcome(error=str(error))) for entrant in entrants]
        return {"summary": [_row(about, config, run, None) for run in runs]}

    refused = {at: verdict for at, verdict in zip(vetting, verdicts, strict=True) if verdict.error}
    stamp = digest([getattr(case, field.name) for field in fields(case)])
    jobs = {at: _run_job(series, case, stamp, each) for at, each in enumerate(entrants) if at not in refused}
    yardstick = Job(partial(score_baseline, case), stamp, series.name, _seconds(series, compiled=True))
    baseline, *ran = yield [yardstick, *jobs.values()]
    outcomes = refused | dict(zip(jobs, ran, strict=True))
    runs = [_run(entrant, outcomes[at]) for at, entrant in enumerate(entrants)]
    shown = {key: getattr(case, key) for key in ("y", "forecast", "score", "alpha", "ahead", "first_scored")}
    return {
        "summary": [_row(about, config, run, baseline.value) for run in runs],
        "case": {**about, "time": series.time, **shown, "seasonal_period": series.period, "runs": runs},
    }


def _forecast_and_vet(
    source: np.ndarray | Job, vetting: list[Job]
) -> Generator[list[Job], list[Outcome], list[Outcome]]:
    if isinstance(source, Job):
        return (yield [source, *vetting])
    return [Outcome(source), *(yield vetting)]


def _case(config: Config, series: Series, made: Outcome) -> Case:
    if made.error:
        raise InputError(made.error)
    quantiles, scores = made.value.ndim == 2, series.override("scores")
    score = config.score or _default_score(quantiles, scores)
    if SCORES[score].quantiles != quantiles:
        has = "quantiles" if quantiles else "one number a step"
        raise InputError(f"the score {score} does not fit forecasts that are {has}. Choose another `score`.")
    case = Case(
        series.y,
        made.value,
        score,
        config.alpha,
        config.ahead,
        config.T_burnin,
        series.period,
        config.minsize,
        scores,
        series.override("scorecasts"),
    )
    case.require_steps_to_score()
    return case


def _default_score(quantiles: bool, scores: np.ndarray | None) -> str:
    """Two sides, unless the data's own scores are one distance a step, which says nothing of direction."""
    if scores is None or scores.ndim == 2:
        return "cqr-asymmetric" if quantiles else "signed-residual"
    if quantiles:
        return "cqr-symmetric"
    return "signed-residual" if (scores < 0).any() else "absolute-residual"


def _vet_job(config: Config, series: Series, entrant: Entrant) -> Job:
    call = partial(vet, entrant.method, entrant.settings, config.ahead, series.frame)
    depends_on = (entrant.method.name, entrant.stamp, entrant.settings, config.ahead, series.stamp)
    return Job(call, depends_on, series.name, VETTING_SECONDS)


def _run_job(series: Series, case: Case, stamp: str, entrant: Entrant) -> Job:
    method = entrant.method
    data, data_stamp = (None, None) if method.builtin else (series.frame, series.stamp)
    depends_on = (stamp, data_stamp, method.name, entrant.stamp, entrant.settings)
    call = partial(run_method, case, method, entrant.settings, data)
    return Job(call, depends_on, series.name, _seconds(series, method.builtin))


def _seconds(series: Series, compiled: bool) -> float:
    return JOB_SECONDS + len(series.y) * (COMPILED_STEP_SECONDS if compiled else PYTHON_STEP_SECONDS)


def _run(entrant: Entrant, outcome: Outcome) -> dict[str, Any]:
    return {
        "method": entrant.method.name,
        "lr": entrant.settings["lr"],
        "status": "ok" if outcome.error is None else "failed",
        "error": outcome.error,
        **(outcome.value or {"lower": None, "upper": None, "metrics": {}}),
    }


def _row(about: Row, config: Config, run: dict[str, Any], baseline: float | None) -> Row:
    return {
        **about,
        "method": run["method"],
        "lr": run["lr"],
        "alpha": config.alpha,
        "ahead": config.ahead,
        "status": run["status"],
        **dict.fromkeys(METRICS) | run["metrics"],
        "baseline_score": baseline,
        "error": run["error"],
    }
