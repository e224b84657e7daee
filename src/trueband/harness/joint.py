"""Leaderboards over the results of several configs, in which no row averages different settings."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from trueband.harness.leaderboard import leaderboard
from trueband.harness.results import Row

Result = dict[str, Any]

# Configs that differ in one of these pose different problems.
_CONDITIONS = ("alpha", "ahead", "score", "minsize")
# These are chosen to suit the data, and so are conditions only where one data set is run with two values.
_SUITED_TO_THE_DATA = ("T_burnin", "seasonal_period")
_ENTRY = ("method", "lr", "settings")


def joint_leaderboards(results: Sequence[Result]) -> list[tuple[Row, list[Row]]]:
    """Each set of conditions that some config has, and the leaderboard of the configs that have it."""
    keys = [*_CONDITIONS, *(key for key in _SUITED_TO_THE_DATA if _varies_on_a_dataset(key, results))]
    alike = defaultdict(list)
    for result in results:
        alike[tuple(result["config"][key] for key in keys)].append(result)
    return [(dict(zip(keys, values, strict=True)), _rank(group)) for values, group in alike.items()]


def _varies_on_a_dataset(key: str, results: Sequence[Result]) -> bool:
    pairs = {(row["dataset"], result["config"][key]) for result in results for row in result["summary"]}
    return len(pairs) > len(dict(pairs))


def _rank(results: Sequence[Result]) -> list[Row]:
    """The entries that ran in every case. A run that two configs share counts once."""
    entries: dict[object, dict[object, Row]] = defaultdict(dict)
    for result in results:
        settings = {name: _settings(given) for name, given in result["config"]["methods"].items()}
        for row in filter(lambda row: row["baseline_score"], result["summary"]):
            run = row | {"settings": settings[row["method"]]}
            # The baseline's score tells apart series, or forecasters, that only share a name.
            case = run["dataset"], run["forecaster"], run["baseline_score"]
            entries[tuple(run[key] for key in _ENTRY)][case] = run
    cases = dict.fromkeys(case for runs in entries.values() for case in runs)
    complete = (runs for runs in entries.values() if len(runs) == len(cases))
    return leaderboard([runs[case] for runs in complete for case in cases], _ENTRY)


def _settings(given: dict[str, Any]) -> str | None:
    """Such as "Csat=1, KI=200"."""
    return ", ".join(f"{key}={given[key]!r}" for key in sorted(given) if key != "lrs") or None
