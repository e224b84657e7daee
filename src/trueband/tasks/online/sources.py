"""From a config's `dataset` entries to series, with their override columns as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from trueband.data.contract import refuse_cutoffs
from trueband.data.files.options import ReadOptions
from trueband.data.files.table import read_table
from trueband.data.registry import dataset_names, find_dataset, load_datasets
from trueband.data.series import series_in
from trueband.data.synthetic import synthetic_scores
from trueband.data.time.grid import seasonal_period
from trueband.forecasters.registry import is_shipped
from trueband.harness.workspace import Experiment, looks_like_path, workspace_path
from trueband.support.cache import digest
from trueband.support.errors import InputError
from trueband.tasks.online.config import Config, SeriesEntry


@dataclass(frozen=True)
class Series:
    name: str
    frame: pd.DataFrame
    period: int | None

    @cached_property
    def stamp(self) -> str:
        """Of the loaded values, so it covers the file, the loader and the reader alike."""
        return digest(self.frame, self.period)

    @cached_property
    def y(self) -> np.ndarray:
        return np.array(self.frame["y"], float)

    @cached_property
    def time(self) -> np.ndarray:
        """By the local clock, or in UTC if that clock shows some time twice. Numbered steps stay numbers."""
        index = self.frame.index
        if not isinstance(index, pd.DatetimeIndex):
            return index.to_numpy()
        local = index.tz_localize(None)
        return (local if local.is_unique else index.tz_convert(None)).to_numpy()

    def override(self, *names: str) -> np.ndarray | None:
        """The first of these columns that there is, with a second axis if its cells are sequences."""
        for name in filter(self.frame.__contains__, names):
            cells = self.frame[name]
            if cells.dtype != object:
                return np.array(cells, float)
            present = np.stack(list(cells.dropna()))
            values = np.full((len(cells), present.shape[1]), np.nan)
            values[cells.notna()] = present
            return values
        return None


def load_series(config: Config, experiment: Experiment) -> list[Series]:
    if _may_need_registry(config) and (path := workspace_path("datasets.py")).is_file():
        load_datasets(path)
    found: dict[str, Series] = {}
    for source in config.dataset:
        for name, frame in _frames(source, experiment):
            if name in found:
                raise InputError(f"two data sets are called {name!r}. Give one of them a `name`.")
            period = source.seasonal_period or config.seasonal_period or seasonal_period(frame.index)
            found[name] = Series(name, frame, period)
    return list(found.values())


def _may_need_registry(config: Config) -> bool:
    """datasets.py registers data sets, and may register forecasters. Other configs do not wait for it."""
    names_a_dataset = not all(source.path or source.synthetic for source in config.dataset)
    return names_a_dataset or not all(is_shipped(choice.name) for choice in config.forecasters)


def _frames(source: SeriesEntry, experiment: Experiment) -> Iterator[tuple[str, pd.DataFrame]]:
    name = source.name or ""
    if source.synthetic:
        yield name or experiment.name, synthetic_scores(source.synthetic, source.seed)
    elif source.path:
        yield from _tables(source.path, name, source.read_options(), experiment)
    elif looks_like_path(name) and name.casefold() not in map(str.casefold, dataset_names()):
        yield from _tables(name, "", source.read_options(), experiment)
    elif source.read_options() != ReadOptions():
        raise InputError(f"{name!r} is given options for reading a file, but no `path`.")
    else:
        dataset = find_dataset(name)
        yield dataset.name, dataset.load()


def _tables(
    pattern: str, name: str, options: ReadOptions, experiment: Experiment
) -> Iterator[tuple[str, pd.DataFrame]]:
    """A series is called by as much of name/file/id as it takes to tell it from the others."""
    files = experiment.data_files(pattern)
    for path in files:
        table = read_table(path, options)
        refuse_cutoffs(table.columns, table.origin)
        frames = series_in(table, path)
        for key, frame in frames.items():
            several = len(files) > 1
            parts = [name, path.stem if several else "", key if len(frames) > 1 else ""]
            yield "/".join(filter(None, parts)) or key, frame
