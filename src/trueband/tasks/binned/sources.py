"""From a config's `dataset` entries to a network's outputs, or to examples that one can be trained on."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trueband.binned.bins import Support
from trueband.data.files.cells import Kind
from trueband.data.files.table import Table, read_table
from trueband.harness.workspace import Experiment, looks_like_path
from trueband.support.errors import InputError, spelled
from trueband.tasks.binned.config import Config, ExamplesEntry
from trueband.tasks.binned.network import Examples
from trueband.tasks.binned.npz import Outputs, read_outputs

FEWEST_ROWS = 20
MOST_CATEGORIES = 30


class LabelledData(NamedTuple):
    name: str
    rows: Examples | Outputs
    support: Support | None


def _diabetes() -> Examples:
    """Efron, Hastie, Johnstone and Tibshirani 2004: 442 patients, as scikit-learn ships them."""
    from sklearn.datasets import load_diabetes

    return Examples(*load_diabetes(return_X_y=True))


def _skewed() -> Examples:
    """A smooth function of four inputs, plus exponential noise whose scale varies."""
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (4000, 4))
    return Examples(x, 2 * x[:, 0] + np.sin(3 * x[:, 1]) + (2 + x[:, 2]) * random.exponential(size=len(x)))


BUILT_IN = {"diabetes": _diabetes, "skewed": _skewed}


def load_datasets(config: Config, experiment: Experiment) -> list[LabelledData]:
    found: dict[str, LabelledData] = {}
    for source in config.dataset:
        for name, rows in _loaded(source, experiment):
            if name in found:
                raise InputError(f"two data sets are called {name!r}. Give one of them a `name`.")
            if len(rows.labels) < FEWEST_ROWS:
                raise InputError(f"{name!r} has {len(rows.labels)} labelled rows. It needs {FEWEST_ROWS}.")
            if not np.ptp(rows.labels):
                raise InputError(
                    f"every label of {name!r} is {rows.labels[0]:g}: there is nothing to predict."
                )
            found[name] = LabelledData(name, rows, source.support)
    return list(found.values())


def _loaded(source: ExamplesEntry, experiment: Experiment) -> Iterator[tuple[str, Examples | Outputs]]:
    pattern, name = (source.path, source.name) if source.path else (source.name or "", None)
    if not source.path and not looks_like_path(pattern):
        yield (name := spelled("built-in table", pattern, BUILT_IN)), BUILT_IN[name]()
        return
    files = experiment.data_files(pattern)
    for path in files:
        called = f"{name}/{path.stem}" if name and len(files) > 1 else name or path.stem
        yield called, read_outputs(path) if path.suffix.lower() == ".npz" else _examples(path, source)


def _examples(path: Path, source: ExamplesEntry) -> Examples:
    """Rows without a label are left out."""
    table = read_table(path, source.read_options())
    if (y := table.column(table.options.y) if table.options.y else table.find("y")) is None:
        raise table.origin.error(f"set `y` to the column to predict: one of {', '.join(table.columns[:20])}.")
    left_out = {y, *map(table.column, source.not_inputs)}
    inputs = [_encoded(table, column) for column in table.columns if column not in left_out]
    if not inputs:
        raise table.origin.error(f"there is no column to predict {y!r} from.")
    labels = table.numbers(y)
    return Examples(np.column_stack(inputs)[~np.isnan(labels)], labels[~np.isnan(labels)])


def _encoded(table: Table, column: str) -> np.ndarray:
    """Numbers as they are. Anything else as a flag for each of its commonest values."""
    if table.kinds[column] is Kind.NUMBER:
        return table.numbers(column)
    codes, _ = pd.factorize(table.text(column).to_pandas())
    return codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[:MOST_CATEGORIES]
