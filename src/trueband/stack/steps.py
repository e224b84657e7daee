"""A stack's work as rounds of independent steps, which the estimator and the harness each run their way."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from trueband.stack.base import BaseModel, Columns, base_fold, base_refit, side_by_side
from trueband.stack.intervals import clues
from trueband.stack.meta import Member, meta_member
from trueband.stack.panel import Panel
from trueband.stack.recipe import Recipe
from trueband.support.errors import InputError

MOST_REGIONS = 200


class Step(NamedTuple):
    """`name` tells a step from the others of the same panel and recipe."""

    name: tuple[Any, ...]
    call: partial[Any]


Result = TypeVar("Result")
# Yields lists of steps, and is sent their values in the same order.
Rounds = Generator[list[Step], list[Any], Result]


class Validated(NamedTuple):
    """Out-of-fold predictions. `members` has a column for each meta-learner."""

    columns: Columns
    members: np.ndarray
    coefficients: list[np.ndarray]

    @property
    def clues(self) -> np.ndarray:
        return clues(self.columns, self.members.mean(axis=1))


@dataclass(frozen=True)
class Fitted:
    panel: Panel
    models: list[BaseModel]
    members: list[Member]

    def predict(self, new: Panel) -> tuple[Columns, np.ndarray]:
        """The base columns and each member's predictions. Lags are sought in `new`, then in training."""
        both = new + self.panel[np.isin(self.panel.site, new.site)]
        columns = side_by_side([model.columns(both, np.arange(len(new))) for model in self.models])
        return columns, np.column_stack([member.predict(new, columns) for member in self.members])


def usable_rows(panel: Panel, name_of: Callable[[int], str]) -> np.ndarray:
    """The rows with a reading, by day and site, so that no result depends on the order they came in."""
    rows = np.flatnonzero(~np.isnan(panel.y))
    rows = rows[np.argsort(panel.key()[rows], kind="stable")]
    if len(twice := np.flatnonzero(np.diff(panel.key()[rows]) == 0)):
        one, other = (name_of(row) for row in rows[twice[0] : twice[0] + 2])
        raise InputError(f"{one} and {other} have the same site and day. Keep one reading, or their mean.")
    if not len(rows):
        raise InputError("Every reading is missing.")
    if panel.region.max() >= MOST_REGIONS:
        raise InputError(f"`region` has more than {MOST_REGIONS} values. Use larger regions.")
    return rows


def validate(panel: Panel, recipe: Recipe) -> Rounds[Validated]:
    """Cross-validate the base layer, then the meta layer, and with `nested` the whole fit."""
    partitions = [recipe.partition(panel, repeat) for repeat in range(recipe.base_repeats)]
    folds = [(repeat, cell) for repeat, partition in enumerate(partitions) for cell in partition.cells]

    def in_row_order(values: list[np.ndarray]) -> np.ndarray:
        whole = np.empty((len(panel), *values[0].shape[1:], len(partitions)))
        for (repeat, cell), value in zip(folds, values, strict=True):
            whole[partitions[repeat].cell == cell, ..., repeat] = value
        return whole

    parts = yield [_step(base_fold, (panel, recipe), *fold) for fold in folds]
    columns = Columns(*(in_row_order(list(values)) for values in zip(*parts, strict=True)))
    fits = yield [_step(meta_member, (panel, columns, recipe), each) for each in range(recipe.meta_repeats)]
    members = np.column_stack([predictions for predictions, _ in fits])
    if recipe.nested:
        members = in_row_order((yield [_step(nested_fold, (panel, recipe), *fold) for fold in folds])).mean(
            axis=2
        )
    return Validated(columns, members, [coefficients for _, coefficients in fits])


def fit(panel: Panel, recipe: Recipe) -> Rounds[tuple[Validated, Fitted]]:
    validated = yield from validate(panel, recipe)
    models = yield [_step(base_refit, (panel, recipe), repeat) for repeat in range(recipe.base_repeats)]
    members = [Member(panel, validated.columns, recipe, number) for number in range(recipe.meta_repeats)]
    for member, coefficients in zip(members, validated.coefficients, strict=True):
        member.coefficients = coefficients
    return validated, Fitted(panel, models, members)


def nested_fold(panel: Panel, recipe: Recipe, repeat: int, cell: int) -> np.ndarray:
    """The members' predictions of one split's test rows, by a whole stack that never saw them."""
    train, test = recipe.partition(panel, repeat).split(panel, cell)
    rounds = fit(panel[train], replace(recipe, nested=False))
    _, fitted = complete(rounds, lambda steps: [step.call() for step in steps])
    return fitted.predict(panel[test])[1]


def complete(rounds: Rounds[Result], run: Callable[[list[Step]], list[Any]]) -> Result:
    values: Any = None
    while True:
        try:
            steps = rounds.send(values)
        except StopIteration as end:
            return end.value
        values = run(steps)


def _step(function: Callable[..., Any], given: tuple[Any, ...], *numbers: int) -> Step:
    return Step((function.__name__, *numbers), partial(on_one_thread, function, *given, *numbers))


def on_one_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    """Steps run side by side, so threads inside one would only fight over the cores."""
    with _thread_pools().limit(limits=1):
        return function(*arguments)


_thread_pools = cache(ThreadpoolController)
