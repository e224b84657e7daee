"""The unit of work: a call that any process can make, and whose value is cached."""

import math
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from trueband.support.errors import InputError
from trueband.support.user_code import describe_fault


@dataclass(frozen=True, eq=False)
class Job:
    """A unit of work. `call` is a partial of a top-level function in a trueband module, so it pickles."""

    call: partial[Any]
    # The cache key: everything that the value depends on. The source of the function's module, and of what
    # that imports, is added to it automatically.
    depends_on: Any
    # Quick jobs of one group, such as a data set, go to a worker together.
    group: str = ""
    # A rough estimate of its time. Workers are started only if there is enough work to repay their start-up.
    seconds: float = math.inf


class Outcome(NamedTuple):
    """A job's value and CPU time, or why it failed."""

    value: Any = None
    error: str | None = None
    seconds: float = 0.0


Result = TypeVar("Result")
# A plan of work in which later jobs depend on earlier ones. It is a generator: it yields a list of jobs, is
# sent their outcomes in the same order, may yield more, and at last returns its result.
Rounds = Generator[list[Job], list[Outcome], Result]


def complete(rounds: Rounds[Result], run: Callable[[list[Job]], Iterable[Any]] | None = None) -> Result:
    """Run a plan to its end. `run` computes one round's values. Without it, the jobs run in this process."""
    outcomes: Any = None
    while True:
        try:
            jobs = rounds.send(outcomes)
        except StopIteration as end:
            return end.value
        outcomes = [Outcome(value) for value in (run(jobs) if run else (job.call() for job in jobs))]


def gather(plans: Sequence[Rounds[Result]]) -> Rounds[list[Result]]:
    """Run several plans as one, with their rounds merged: `found = yield from gather(plans)`."""
    found: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(plans)))
    while answers:
        asked = {}
        for number, outcomes in answers.items():
            try:
                asked[number] = plans[number].send(outcomes)
            except StopIteration as end:
                found[number] = end.value
        replies = iter((yield [job for jobs in asked.values() for job in jobs]))
        answers = {number: [next(replies) for _ in jobs] for number, jobs in asked.items()}
    return [found[number] for number in range(len(plans))]


def attempt(call: partial[Any]) -> Outcome:
    """Make a job's call. Any exception, except for Ctrl-C, becomes the outcome's error."""
    start = time.process_time()
    try:
        return Outcome(call(), seconds=time.process_time() - start)
    except InputError as error:
        return Outcome(error=str(error))
    except SystemExit as error:
        return Outcome(error=f"SystemExit: it called exit({error.code!r}).")
    except Exception as error:
        files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
        users = [file for file in files if "site-packages" not in file]
        return Outcome(error=describe_fault(error, (users or files)[-1]))
