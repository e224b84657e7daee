"""Translating configs that were written for the program of Angelopoulos, Candès and Tibshirani (2023)."""

from collections.abc import Mapping
from typing import Any

from trueband.harness.config import as_list
from trueband.support.errors import InputError, unknown

# Keys that the published program only copies into its results, never reads, or overwrites from the top level.
_IDLE = ("real", "quantiles_given", "multiple_series")
_IDLE_IN_METHODS = ("steps_ahead", "T_burnin", "ahead", "seasonal_period")
_SEQUENCE_KEYS = ("dataset", "model_names", "fit_every", "log", "overwrite")
_TRANSFORMER_FITS_APART = 100


def is_published(given: Any) -> bool:
    return isinstance(given, Mapping) and "sequences" in given


def translate(given: Mapping[str, Any]) -> dict[str, Any]:
    """The same config in trueband's keys. Unknown keys pass through, to be validated with the rest."""
    ours = {"score" if key == "score_function_name" else key: given[key] for key in given if key not in _IDLE}
    sequences = ours.pop("sequences")
    entries = list(sequences.values()) if isinstance(sequences, Mapping) else as_list(sequences)
    if not entries or not all(isinstance(entry, Mapping) for entry in entries):
        raise InputError("sequences: each entry should be a mapping of keys to values.")
    if isinstance(ours.get("methods"), Mapping):
        ours["methods"] = {name: _settings(settings) for name, settings in ours["methods"].items()}
    if given.get("real") is False:
        return ours | {"dataset": {"synthetic": entries}, "score": "upper", "ahead": 1, "minsize": 0}
    if len(entries) > 1:
        raise InputError("sequences: a real experiment has one entry. For several data sets, use `dataset`.")
    for key in entries[0].keys() - set(_SEQUENCE_KEYS):
        raise unknown("key in sequences", key, _SEQUENCE_KEYS)
    names = as_list(entries[0].get("model_names", "ar"))
    forecasters = [_forecaster(name, entries[0], ours.get("ahead", 1)) for name in names]
    return ours | {"dataset": entries[0].get("dataset"), "forecasters": forecasters}


def _settings(settings: Any) -> Any:
    if not isinstance(settings, Mapping):
        return settings
    return {key: value for key, value in settings.items() if key not in _IDLE_IN_METHODS}


def _forecaster(name: str, sequence: Mapping[str, Any], ahead: Any) -> dict[str, Any]:
    """One entry of `forecasters`. In the published program, `fit_every` is also the forecast's horizon."""
    every = sequence.get("fit_every", 1)
    if not isinstance(every, int) or not isinstance(ahead, int):
        raise InputError(f"fit_every and ahead must be whole numbers, not {every!r} and {ahead!r}.")
    refit_every = every * (_TRANSFORMER_FITS_APART if name == "transformer" else 1)
    return {"name": name, "refit_every": refit_every, "ahead": max(every, ahead), "log": sequence.get("log")}
