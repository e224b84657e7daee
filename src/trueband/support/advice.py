"""Fitting the advice in a refusal to the command or function that the user called.

The code that reads tables serves them all, and advises any option of a file. Each door then drops the advice
that it could not take, and a function spells the rest as its own arguments.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from trueband.support.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_OPTION = re.compile(r"`(\w+)(?:: ([^`]+))?` \(--[^)]*\)")  # As `messages.option` writes it.
_ARGUMENTS = {"time": "time_col", "y": "target_col", "id": "id_col", "forecast": "forecasts"}
# A frame's own tools do what these options do for a file.
_IN_OTHER_WORDS = {
    ("timezone", ""): "the times' zone with tz_localize",
    ("id", "none"): "id_col=[]",
    ("time", "none"): "time_col to a column of step numbers",
}


@contextmanager
def advising_only(is_taken: Callable[[str, str], bool]) -> Iterator[None]:
    """Refusals within this lose the advice whose option and value are not taken. The value may be empty."""
    try:
        yield
    except InputError as error:
        fault, *advice = re.split(r"(?<=\.) (?=[A-Z])", str(error))
        error.args = (" ".join([fault, *filter(None, (_usable(each, is_taken) for each in advice))]),)
        raise


def _usable(sentence: str, is_taken: Callable[[str, str], bool]) -> str:
    """The sentence without those of its alternatives that are not taken."""
    ways = sentence.removesuffix(".").split(", or ")
    kept = [way for way in ways if all(is_taken(*found) for found in _OPTION.findall(way))]
    if kept == ways:
        return sentence
    # Only the first alternative can begin a sentence.
    return ", or ".join(kept) + "." if kept[:1] == ways[:1] else ""


@contextmanager
def advising_arguments(function: Callable[..., Any]) -> Iterator[None]:
    """Refusals within this advise only the function's own arguments, and spell them as Python does."""

    def is_taken(name: str, value: str) -> bool:
        is_argument = _ARGUMENTS.get(name, name) in inspect.signature(function).parameters
        return name == "timezone" or (is_argument and (name, value) != ("y", "all"))

    try:
        with advising_only(is_taken):
            yield
    except InputError as error:
        error.args = (_OPTION.sub(_as_argument, str(error)),)
        raise


def advises_its_arguments(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`advising_arguments` for the whole of a public function."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with advising_arguments(function):
            return function(*arguments, **keywords)

    return call


def _as_argument(found: re.Match[str]) -> str:
    name, value = found.groups("")
    spelt = _ARGUMENTS.get(name, name) + (f"={int(value) if value.isdecimal() else value!r}" if value else "")
    return _IN_OTHER_WORDS.get((name, value), spelt)
