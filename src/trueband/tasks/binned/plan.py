"""The plan of a binned experiment: for each seed, get a network's outputs and try every algorithm on them."""

from functools import partial
from statistics import fmean

from trueband.harness.results import Row
from trueband.harness.workspace import Experiment, Plan
from trueband.support.cache import digest
from trueband.support.errors import InputError
from trueband.support.jobs import Job, Outcome, gather
from trueband.tasks.binned.config import CQR
from trueband.tasks.binned.config import Config as Config
from trueband.tasks.binned.network import Examples, train
from trueband.tasks.binned.npz import Outputs
from trueband.tasks.binned.sources import LabelledData, load_datasets
from trueband.tasks.binned.trial import METRICS, run_trial

COLUMNS = ("dataset", "level", "algorithm", "coverage", "mean_width", "interval_score", "infinite_share")

# Rough costs, which only decide whether workers are started.
TRIAL_SECONDS, LOGIT_SECONDS = 5e-3, 3e-8
EPOCH_SECONDS, TRAINED_ROW_SECONDS = 1e-3, 1.5e-6
TREES_SECONDS = 0.3


def plan(config: Config, experiment: Experiment) -> Plan:
    found = yield from gather([_plan_dataset(config, each) for each in load_datasets(config, experiment)])
    summary = [row for each in found for row in each["summary"]]
    if all(row["error"] for row in summary):
        raise InputError("{dataset}: {error}".format_map(summary[0]))
    return {"summary": summary, "trials": [row for each in found for row in each["trials"]]}


def _plan_dataset(config: Config, dataset: LabelledData) -> Plan:
    seeds, stamp = range(config.seeds), digest(tuple(dataset.rows))
    if isinstance(dataset.rows, Outputs):
        networks = [(dataset.rows, stamp)] * config.seeds
    else:
        settings = config.network.model_dump()
        seconds = config.network.epochs * (EPOCH_SECONDS + TRAINED_ROW_SECONDS * len(dataset.rows.labels))
        calls = [partial(train, dataset.rows, seed, **settings) for seed in seeds]
        trained = yield [Job(calls[seed], (stamp, seed, settings), dataset.name, seconds) for seed in seeds]
        if any(outcome.error for outcome in trained):
            return _rows(config, dataset, dict.fromkeys(config.algorithms, trained))
        networks = [(Outputs(*outcome.value), digest(*outcome.value)) for outcome in trained]

    def job(algorithm: str, seed: int) -> Job:
        (outputs, outputs_stamp), settings = networks[seed], (algorithm, config.levels, dataset.support, seed)
        seconds = TRIAL_SECONDS + LOGIT_SECONDS * outputs.logits.size
        call = partial(run_trial, outputs, *settings)
        if algorithm == CQR and isinstance(dataset.rows, Examples):
            call, seconds = partial(call, dataset.rows), TREES_SECONDS * len(config.levels)
        return Job(call, (stamp, outputs_stamp, settings), dataset.name, seconds)

    ran = iter((yield [job(algorithm, seed) for algorithm in config.algorithms for seed in seeds]))
    return _rows(config, dataset, {algorithm: [next(ran) for _ in seeds] for algorithm in config.algorithms})


def _rows(config: Config, dataset: LabelledData, outcomes: dict[str, list[Outcome]]) -> dict[str, list[Row]]:
    """An algorithm that failed on any seed has no figures: a mean over the others could flatter it."""
    summary, trials = [], []
    for at, level in enumerate(config.levels):
        for algorithm, by_seed in outcomes.items():
            about = {"dataset": dataset.name, "level": level, "algorithm": algorithm}
            error = next((outcome.error for outcome in by_seed if outcome.error), None)
            rows = [] if error else [outcome.value[at] for outcome in by_seed]
            trials += [{**about, "seed": seed, **row} for seed, row in enumerate(rows)]
            summary.append({**about, "status": "failed" if error else "ok", **_means(rows), "error": error})
    return {"summary": summary, "trials": trials}


def _means(rows: list[Row]) -> Row:
    coverages = [row["coverage"] for row in rows]
    return {
        "seeds": len(rows),
        **{metric: fmean(row[metric] for row in rows) if rows else None for metric in METRICS},
        "least_coverage": min(coverages, default=None),
        "most_coverage": max(coverages, default=None),
        "note": next((row["note"] for row in rows if row["note"]), None),
    }
