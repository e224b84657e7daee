"""The kinds of experiment. A new one is a module with the members of `Task`, and a line in `TASKS`."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from trueband.harness.config import Section
from trueband.harness.workspace import Experiment, Plan
from trueband.harness.yamlfile import read_yaml
from trueband.support.errors import InputError, spelled

TASKS = {
    "online": "trueband.tasks.online.plan",
    "stack": "trueband.tasks.stack.plan",
    "binned": "trueband.tasks.binned.plan",
}


class Task(Protocol):
    Config: type[Section]  # The keys beside `task`.
    COLUMNS: Sequence[str]  # The summary's columns that the terminal shows.

    def plan(self, config: Any, experiment: Experiment) -> Plan: ...


def find_task(name: str) -> Task:
    return cast(Task, import_module(TASKS[name]))


def read_config(path: Path) -> tuple[str, Any]:
    """A config file's task, and its other keys, which that task's `Config` validates."""
    given = read_yaml(path)
    if not isinstance(given, Mapping):
        raise InputError("a config is a mapping of keys to values, such as `dataset: co2`.")
    keys = {"task" if str(key).casefold() == "task" else key: value for key, value in given.items()}
    return spelled("task", keys.pop("task", None) or "online", TASKS), keys
