"""Running jobs: in this process while they are quick, else in joblib's workers."""

import math
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import partial

import cloudpickle
import joblib

from trueband.support.jobs import Job, Outcome, attempt
from trueband.support.user_code import MODULE_PREFIX

Batch = list[Job]
Finished = Generator[tuple[Job, Outcome], None, None]
# A batch's number, and the outcome of each of its jobs, or None for one that could not be pickled.
Answer = tuple[int, list[Outcome | None]]

# A worker spends over a second on imports, so less work than this is done sooner without any.
WORTH_WORKERS_SECONDS = 3.0
# Quick jobs are sent in batches of about this long. A stopped run loses its unfinished batches.
BATCH_SECONDS = 1.0

CRASHED = "The worker process died while it ran this. It may have run out of memory."


class Pool:
    """Runs jobs on this machine, in `workers` processes. With None, it uses as many as are worth starting."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers

    def run(self, jobs: Sequence[Job]) -> Finished:
        """Each job with its outcome, as they finish."""
        batches = _batches(jobs)
        if self.workers in (None, 1):
            yield from self._run_here(batches)
        while batches:
            yield from self._run_in_workers(batches)

    def answers(self, calls: Iterable[Callable[[], Answer]], count: int) -> Generator[Answer, None, None]:
        """Make the `count` calls in workers, and yield their values as they finish."""
        # Given 1, joblib would run the job in this process, where a crash cannot be survived.
        workers = max(min(self.workers or joblib.cpu_count(), count), 2)
        options = {"initializer": _follow_parent, "initargs": (os.getpid(),)}
        parallel = joblib.Parallel(workers, "loky", "generator_unordered", batch_size=1, **options)
        return parallel(joblib.delayed(call)() for call in calls)

    def _run_here(self, batches: list[Batch]) -> Finished:
        """Run batches in this process, and remove them from the list, until the rest are worth workers.

        A quick first batch always runs here, so that code is compiled once and not in every worker.
        """
        alone = self.workers == 1 or joblib.cpu_count() == 1
        left, expected, spent = sum(map(_seconds, batches)), 0.0, 0.0
        first = True
        while batches:
            # The estimates may be far too low, so correct them by the time that jobs have really taken.
            pace = max(spent / expected, 1.0) if expected and spent > BATCH_SECONDS else 1.0
            warms_up = first and _seconds(batches[0]) <= BATCH_SECONDS
            if left * pace > WORTH_WORKERS_SECONDS and len(batches) > 1 and not (alone or warms_up):
                return
            batch, start = batches.pop(0), time.monotonic()
            for job in batch:
                yield job, attempt(job.call)
            if not first:
                expected, spent = expected + _seconds(batch), spent + time.monotonic() - start
            left, first = left - _seconds(batch), False

    def _run_in_workers(self, batches: list[Batch]) -> Finished:
        """Take batches off the list as workers finish them. After a crash, find the job that caused it."""
        try:
            yield from self._send(batches)
        except BrokenExecutor:
            for job in batches.pop(0):
                try:
                    yield from self._send([[job]])
                except BrokenExecutor:
                    yield job, Outcome(error=CRASHED)

    def _send(self, batches: list[Batch]) -> Finished:
        for name in [name for name in sys.modules if name.startswith(MODULE_PREFIX)]:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        sent = dict(enumerate(batches))
        # Each job carries its own copy of its data, so it is pickled only when a worker is ready for it.
        calls = (partial(_work, number, list(map(_pickled, batch))) for number, batch in sent.items())
        with warnings.catch_warnings(), closing(self.answers(calls, len(sent))) as answers:
            warnings.filterwarnings("ignore", module="joblib")  # It warns of the jobs that a stop cancels.
            for number, outcomes in answers:
                batches.remove(sent[number])
                for job, outcome in zip(sent[number], outcomes, strict=True):
                    yield job, outcome or attempt(job.call)


def _seconds(batch: Batch) -> float:
    return math.fsum(job.seconds for job in batch)


def _batches(jobs: Sequence[Job]) -> list[Batch]:
    groups: dict[str, list[Batch]] = defaultdict(list)
    for job in jobs:
        group = groups[job.group]
        if not group or _seconds(group[-1]) + job.seconds > BATCH_SECONDS:
            group.append([])
        group[-1].append(job)
    return [batch for group in groups.values() for batch in group]


def _pickled(job: Job) -> bytes | None:
    """The job's call, pickled with the code of the user's files, so that a worker needs none of them.

    It is None if the call holds something that cannot be pickled, such as an open connection. The job then
    runs in this process.
    """
    try:
        return cloudpickle.dumps(job.call)
    except (TypeError, pickle.PicklingError):
        return None


def _work(number: int, calls: list[bytes | None]) -> Answer:
    return number, [None if call is None else attempt(partial(_unpickle_and_call, call)) for call in calls]


def _unpickle_and_call(call: bytes) -> object:
    return pickle.loads(call)()


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit when it is gone: a killed parent cannot stop its workers."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
