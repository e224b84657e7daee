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
    """`call` is a partial of a function at the top level of a trueband module."""

    call: partial[Any]
    # All that the value depends on, but for the source of the function's module and of what that imports.
    depends_on: Any
    # Quick jobs of one group, such as a data set, go to a worker together.
    group: str = ""
    # A rough cost. Workers are started only for work that is worth their start-up.
    seconds: float = math.inf


class Outcome(NamedTuple):
    """A job's value and CPU time, or why it failed."""

    value: Any = None
    error: str | None = None
    seconds: float = 0.0


Result = TypeVar("Result")
# Work in rounds: it yields lists of jobs, is sent their outcomes in the same order, and returns its result.
Rounds = Generator[list[Job], list[Outcome], Result]


def complete(rounds: Rounds[Result], run: Callable[[list[Job]], Iterable[Any]] | None = None) -> Result:
    """Work through all rounds. `run` gives one round's values. Without it, the calls are made here."""
    outcomes: Any = None
    while True:
        try:
            jobs = rounds.send(outcomes)
        except StopIteration as end:
            return end.value
        outcomes = [Outcome(value) for value in (run(jobs) if run else (job.call() for job in jobs))]


def gather(plans: Sequence[Rounds[Result]]) -> Rounds[list[Result]]:
    """Run plans side by side inside another: `found = yield from gather(plans)`."""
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
    """Make a job's call. Whatever it raises, short of Ctrl-C, becomes the outcome's error."""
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
