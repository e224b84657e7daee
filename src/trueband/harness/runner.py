"""Driving the plans of several configs through one cache and one pool."""

import platform
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

import trueband
from trueband.harness import safe_pickle
from trueband.harness.pool import Pool
from trueband.harness.results import write_result
from trueband.harness.tasks import find_task, read_config
from trueband.harness.workspace import CACHE, RESULTS, Experiment, Plan
from trueband.support.cache import Cache, digest
from trueband.support.errors import InputError
from trueband.support.jobs import Job, Outcome
from trueband.support.libraries import installed
from trueband.support.sources import source_stamp

_LIBRARIES = ("numpy", "numba", "pandas", "scipy", "statsmodels", "scikit-learn", "lightgbm", "darts")


@cache
def versions() -> dict[str, str]:
    """Of trueband, and of the installed libraries that results can depend on."""
    return {"trueband": trueband.__version__, **installed(_LIBRARIES)}


def job_key(job: Job) -> str:
    function = job.call.func
    return digest(str(versions()), source_stamp(function.__module__), function.__name__, job.depends_on)


class Ended(NamedTuple):
    """A config's saved result, or else why it has none."""

    experiment: Experiment
    result: dict[str, Any]
    error: InputError | None = None
    computed: int = 0  # The jobs that the cache did not hold.


@dataclass(eq=False)
class _Running:
    experiment: Experiment
    plan: Plan
    keys: list[str] = field(default_factory=list)  # Of the jobs that the plan last asked for.
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    waiting: dict[str, Job] = field(default_factory=dict)
    computed: int = 0


class Runner:
    """Runs configs. `force` ignores the cache, and `progress` is called with the jobs done and known."""

    def __init__(
        self, pool: Pool, force: bool = False, progress: Callable[[int, int], object] = lambda *_: None
    ) -> None:
        self.pool, self.force, self.progress = pool, force, progress
        self.cache = Cache(CACHE)
        self.done = self.known = 0

    def run(self, paths: Sequence[Path]) -> Generator[Ended, None, None]:
        """Run each config, and save each result as soon as it is complete."""
        running: list[_Running] = []
        owners: dict[str, Path] = {}
        for experiment in map(Experiment, {path.resolve(): path for path in paths}.values()):
            if (owner := owners.setdefault(experiment.name.casefold(), experiment.path)) != experiment.path:
                clash = InputError(f"{owner} writes {experiment.result} too. Rename one of the two.")
                yield Ended(experiment, {}, clash)
            else:
                running.append(_Running(experiment, _plan(experiment)))
                yield from self._advance(running[-1], None)
        while running := [each for each in running if each.waiting]:
            yield from self._run_round(running)

    def _run_round(self, running: list[_Running]) -> Iterator[Ended]:
        """Run the jobs that plans are waiting for, each once, however many plans ask for it."""
        jobs = {key: job for each in running for key, job in each.waiting.items()}
        keys = {job: key for key, job in jobs.items()}
        askers = defaultdict(list)
        for each in running:
            for key in each.waiting:
                askers[key].append(each)
        self.known += len(jobs)
        self.progress(self.done, self.known)
        with closing(self.pool.run(list(keys))) as finished:
            for job, outcome in finished:
                key = keys[job]
                if outcome.error is None:  # The next run should try a failed job again.
                    with _saving():
                        self.cache.put(key, safe_pickle.dumps(tuple(outcome)))
                self.done += 1
                self.progress(self.done, self.known)
                for each in askers[key]:
                    each.outcomes[key] = outcome
                    each.computed += 1
                    del each.waiting[key]
                    if not each.waiting:
                        yield from self._advance(each, [each.outcomes[key] for key in each.keys])

    def _advance(self, each: _Running, outcomes: Any) -> Iterator[Ended]:
        """Send a plan its outcomes, and keep it going until it needs a job that is not cached, or ends."""
        try:
            while not each.waiting:
                jobs = each.plan.send(outcomes)
                each.keys, each.outcomes = [job_key(job) for job in jobs], {}
                for key, job in zip(each.keys, jobs, strict=True):
                    if not self.force and (cached := self.cache.get(key)):
                        each.outcomes[key] = Outcome(*safe_pickle.loads(cached))
                    else:
                        each.waiting[key] = job
                outcomes = [each.outcomes.get(key) for key in each.keys]
        except InputError as error:
            yield Ended(each.experiment, {}, error)
        except StopIteration as end:
            each.outcomes.clear()
            # Under the lock, a pickle and its tables come from the same run.
            with _saving(), FileLock(CACHE / "lock"):
                write_result(each.experiment.result, end.value)
            yield Ended(each.experiment, end.value, computed=each.computed)


@contextmanager
def _saving() -> Iterator[None]:
    """Add the folder to an error from writing, since the system's message for a full disk names none."""
    try:
        yield
    except OSError as error:
        raise OSError(
            f"Cannot write in {RESULTS.resolve()}: {error.strerror}. A rerun goes on from what was saved."
        ) from error


def _plan(experiment: Experiment) -> Plan:
    name, keys = read_config(experiment.path)
    task = find_task(name)
    config = task.Config.parse(keys)
    found = yield from task.plan(config, experiment)
    return {
        "task": name,
        "name": experiment.name,
        "config": {"task": name, **config.model_dump()},
        "versions": {**versions(), "python": platform.python_version()},
        "leaderboard": [],
        **found,
    }
