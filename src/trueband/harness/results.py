"""Result files: a pickle of plain data with everything, and CSV tables of its summary and leaderboard."""

import csv
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from trueband.harness import safe_pickle
from trueband.support.atomic import atomic_path
from trueband.support.errors import InputError
from trueband.support.formulas import escaped

__all__ = ["read_result"]

FORMAT = 2

Row = dict[str, Any]


def read_result(path: str | Path) -> dict[str, Any]:
    """Open a result file that `trueband run` wrote, in this release or an earlier one.

    The file is a pickle of builtins and NumPy arrays. Unlike `pickle.load`, this refuses anything else and
    runs no code, so it is the way to open files from other people.

    Parameters
    ----------
    path : str or Path
        The file, such as `results/sales.pkl`.

    Returns
    -------
    dict
        Every task's result has these keys:

        - `format`, `task`, `name`, `config` and `versions`: what made it.
        - `summary` and `leaderboard`: lists of rows, each a dict, as in the CSV files beside it.

        An online result also has `cases`, with one for each series and forecaster. A case has the arrays
        `time`, `y` and `forecast`, the index `first_scored`, and `runs`. Each run has its `method`, `lr`,
        `status`, `lower`, `upper` and `metrics`. Data sets that are tables are under `tables` instead.

    References
    ----------
    docs/configs.md describes how to run a config.

    Examples
    --------
    >>> import subprocess, sys
    >>> from pathlib import Path
    >>> import pandas as pd
    >>> from trueband.harness.results import read_result
    >>> pd.DataFrame({"y": range(200)}, pd.date_range("2024-01-01", periods=200, name="ds")).to_csv("y.csv")
    >>> _ = Path("ramp.yaml").write_text("{dataset: y.csv, forecasters: naive, methods: Trail}")
    >>> _ = subprocess.check_output([sys.executable, "-m", "trueband", "run", "ramp.yaml"])
    >>> run = read_result("results/ramp.pkl")["cases"][0]["runs"][0]
    >>> run["method"], run["upper"].shape
    ('Trail', (200,))
    """
    try:
        result = safe_pickle.loads(Path(path).read_bytes())
        safe_pickle.refuse_repetition(result)
    except FileNotFoundError:
        raise InputError(f"{path}: no such result file. `trueband run` makes them.") from None
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"{path} is damaged or is no result file: {error}. Run its config again.") from None
    if not isinstance(result, dict) or not isinstance(result.get("format"), int):
        raise InputError(f"{path} is not a trueband result file.")
    if result["format"] > FORMAT:
        raise InputError(f"{path} has format {result['format']}, from a newer trueband. Upgrade to open it.")
    return result


def result_paths(path: Path) -> tuple[Path, Path, Path]:
    """Where the pickle at `path`, its summary and its leaderboard go."""
    table = path.with_suffix(".csv")
    return path, table, path.parent / "leaderboards" / table.name


def result_bytes(result: Mapping[str, Any]) -> bytes:
    return safe_pickle.dumps({"format": FORMAT, **result})


def write_result(path: Path, result: Mapping[str, Any]) -> None:
    """Write a result and its tables. No file is replaced until all of them are written."""
    _, summary, leaderboard = result_paths(path)
    with ExitStack() as files:
        files.enter_context(atomic_path(path)).write_bytes(result_bytes(result))
        write_table(files.enter_context(atomic_path(summary)), result["summary"])
        if result.get("leaderboard"):
            write_table(files.enter_context(atomic_path(leaderboard)), result["leaderboard"])
        else:
            leaderboard.unlink(missing_ok=True)


def write_table(path: Path, rows: Sequence[Row]) -> None:
    """Write rows as CSV, in which no text can act as a spreadsheet formula."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, columns))
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(cell: object) -> object:
    return escaped(cell) if isinstance(cell, str) else cell
