"""Named data sets. A workspace's datasets.py fills the registry with the `dataset` decorator."""

import inspect
import linecache
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from trueband.data.files.options import Repeats
from trueband.support.errors import InputError, unknown
from trueband.support.messages import Origin
from trueband.support.user_code import describe_fault, run_file

if TYPE_CHECKING:
    from pandas import DataFrame


Loader = TypeVar("Loader", bound=Callable[[], Any])


class MissingData(InputError):
    """A data set's file has not been fetched."""


@dataclass(frozen=True)
class Dataset:
    name: str
    loader: Callable[[], Any]
    source: str  # The text of the file that defines it.
    freq: str | None = None
    repeats: Repeats | None = None
    ahead: int | None = None
    seasonal_period: int | None = None

    def read(self) -> Any:
        """What the loader returns."""
        try:
            return self.loader()
        except InputError:
            raise
        except Exception as error:
            raise self._origin.error(describe_fault(error, _file_of(self.loader))) from error

    def load(self) -> "DataFrame":
        """The series on its even grid, with a numeric `y` and absent steps missing."""
        return self.as_series(self.read())

    def as_series(self, frame: Any) -> "DataFrame":
        from trueband.data.contract import conform

        return conform(frame, self._origin, self.freq, self.repeats)

    @property
    def _origin(self) -> Origin:
        return Origin(f"Data set {self.name!r}")


_DATASETS: dict[str, Dataset] = {}
_from_workspace: set[str] = set()


def dataset(
    name: str,
    *,
    freq: str | None = None,
    repeats: Repeats | None = None,
    ahead: int | None = None,
    seasonal_period: int | None = None,
) -> Callable[[Loader], Loader]:
    """Register a function that returns a frame with a datetime index and a column `y`.

    `freq` states the time step, `repeats` how to combine rows that share a step, and `seasonal_period` the
    season. The function may return a table instead: a long frame with `unique_id`, `ds` and `y`, or the pair
    of a frame of forecasts and its history. `ahead` is the horizon of a table that has no forecasts yet.
    """
    if not isinstance(name, str) or not name.strip():
        raise InputError('A data set needs a name, as in @tb.dataset("sales").')

    def register(loader: Loader) -> Loader:
        source = "".join(linecache.getlines(_file_of(loader)))
        _DATASETS[name.strip().casefold()] = Dataset(
            name, loader, source, freq, repeats, ahead, seasonal_period
        )
        return loader

    return register


def load_datasets(path: str | Path) -> None:
    """Run a workspace's datasets.py. Its data sets replace those of any workspace loaded before."""
    path = Path(path).resolve()
    for key in _from_workspace:
        del _DATASETS[key]
    _from_workspace.clear()
    before = dict(_DATASETS)
    try:
        run_file(path)
    finally:
        _from_workspace.update(key for key, entry in _DATASETS.items() if entry is not before.get(key))


def dataset_names() -> list[str]:
    return [entry.name for entry in _DATASETS.values()]


def find_dataset(name: str) -> Dataset:
    if (found := _DATASETS.get(name.strip().casefold())) is None:
        raise unknown("data set", name, dataset_names())
    return found


def _file_of(loader: Callable[[], Any]) -> str:
    function = inspect.unwrap(getattr(loader, "func", loader))
    return function.__code__.co_filename if hasattr(function, "__code__") else ""
