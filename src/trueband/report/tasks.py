"""Which module reports on which task. To add a task, write a module like `Task` and name it here."""

from collections.abc import Iterable
from importlib import import_module
from typing import Protocol, cast

from trueband.report.parts import Exhibit, Record, Section
from trueband.support.errors import unknown

_MODULES = {
    "online": "trueband.report.online",
    "stack": "trueband.report.stack",
    "binned": "trueband.report.binned",
}


class Task(Protocol):
    def exhibits(self, result: Record) -> Iterable[Exhibit]:
        """The figures and tables for a paper, in the same order on every call."""

    def headline(self, result: Record) -> str:
        """The answer, in a sentence or two."""

    def sections(self, result: Record) -> Iterable[Section]:
        """The page, from the top. Charts that follow one another stand side by side where there is room."""


def task_of(result: Record) -> Task:
    if result["task"] not in _MODULES:
        raise unknown("task", result["task"], _MODULES)
    return cast(Task, import_module(_MODULES[result["task"]]))
