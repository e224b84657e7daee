"""Entrants, which are the rows of a leaderboard: each method at each rate and each swept setting."""

import inspect
import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from trueband.methods.registry import DEFAULT, Method
from trueband.support.errors import InputError, spelled

MAX_RUNS = 10_000
FORECAST, AUTO = CENTRES = ("forecast", "auto")
WITHHOLDABLE = ("pool", "history", "covariates", "own_quantiles", "period")
NOTHING = "nothing"


class Entrant(NamedTuple):
    label: str  # Together with the rate, this is unique within a config.
    method: Method | None  # None stands for the forecaster's own bands.
    settings: dict[str, Any]  # For the method, `lr` among them.
    centre: str = FORECAST
    without: tuple[str, ...] = ()
    description: str | None = None  # Whatever differs from the method's defaults, such as "Csat=1".


OWN_BANDS = Entrant("The model's own bands", None, {"lr": None})


def entrants_of(
    label: str, method: Method, rates: list[Any], given: dict[str, Any], sweep: dict[str, list[Any]]
) -> Iterator[Entrant]:
    """The entrants for one entry of `methods`.

    `given` has the method's settings, `centre` and `without`. `sweep` has a list of values for further
    settings.
    """
    lists = {key: _values(method, key, value) for key, value in given.items()} | sweep
    if method.name == DEFAULT:  # It finds that centre by itself.
        lists["centre"] = [FORECAST]
    if not 0 < (count := len(rates) * math.prod(map(len, lists.values()))) <= MAX_RUNS:
        raise InputError(f"its lists make {count:,} runs. There may be 1 to {MAX_RUNS:,}.")
    for values in product(*lists.values()):
        settings = dict(zip(lists, values, strict=True))
        centre, without = (
            spelled("centre", settings.pop("centre"), CENTRES),
            _withheld(settings.pop("without")),
        )
        changes = ["around Auto's centre"] * (centre == AUTO) + [f"without {each}" for each in without]
        texts = {key: f"{key}={settings[key]!r}" for key in sorted(settings)}
        swept = ", ".join([*(text for key, text in texts.items() if len(lists[key]) > 1), *changes])
        description = ", ".join([*[method.name] * (label != method.name), *texts.values(), *changes]) or None
        for lr in rates:
            method.check(settings | {"lr": lr})
            name = f"{label} ({swept})" if swept else label
            yield Entrant(name, method, settings | {"lr": lr}, centre, without, description)


def _values(method: Method, key: str, value: Any) -> list[Any]:
    """The values to run for one setting.

    A list is swept, except where a user's function might want the list itself as its setting.
    """
    parameter = inspect.signature(method.function).parameters.get(key)
    is_single = parameter is not None and isinstance(parameter.default, int | float | str)
    sweeps = method.builtin or is_single or key in ("centre", "without")
    return value if isinstance(value, list) and sweeps else [value]


def _withheld(given: Any) -> tuple[str, ...]:
    names = given if isinstance(given, list) else [given or NOTHING]
    known = {spelled("input to withhold", str(name), (*WITHHOLDABLE, NOTHING)) for name in names}
    return tuple(name for name in WITHHOLDABLE if name in known)
