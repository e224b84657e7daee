"""How trueband uses numba: inlined parts, disk-cached entry points, and records with named fields."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from trueband.support.sources import source_stamp

Function = TypeVar("Function", bound=Callable[..., Any])

# One element of a structured array. Compiled code reads its fields as attributes.
Record = Any

# Division by zero gives inf or NaN as in NumPy, which spares a check at every division.
# Little is called from C, so by default no wrapper is compiled for that.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# What the cache raises on a full disk, on another user's file, and on a file that was cut short.
_CACHE_FAULTS = (OSError, EOFError, UnpicklingError)


def fields(**types: Any) -> np.dtype:
    """A record type: `fields(count=int, mean=float, lags=(float, 3))`."""
    return np.dtype(list(types.items()), align=True)


def part(function: Function) -> Function:
    """Mark a plain function as callable from compiled code, where it is inlined."""
    return register_jitable(forceinline=True, fastmath=False, **_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """A `part` that is too long or too rarely run to be worth compiling again at each call site."""
    return register_jitable(forceinline=False, fastmath=False, **_OPTIONS)(function)


def vector_part(function: Function) -> Function:
    """A `part` whose sums may be reordered, so that its loops use vector instructions. NaN stays NaN."""
    return register_jitable(forceinline=True, fastmath={"reassoc", "contract", "nsz"}, **_OPTIONS)(function)


class _QuickCache(FunctionCache):
    """A cache that loads quickly, and whose faults cost a compilation but never stop a job."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would import its whole compiler, and SciPy, before loading. That needs only its runtime.
        rtsys.initialize(target_context)
        with suppress(*_CACHE_FAULTS):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            self._save_overload(sig, data)
        except _CACHE_FAULTS:
            # The index is written before the code, so it may now name an older file. Or it is itself damaged.
            with suppress(OSError):
                self.flush()


_BesideSource: Any = CompileResultCacheImpl._locator_classes[1]  # Its name differs between numba's releases.


class _InstalledLocator(_BesideSource):
    def ensure_cache_path(self) -> None:
        """numba would pass the folder over if it is read-only."""


class _InstalledFiles(CompileResultCacheImpl):
    _locator_classes: Any = (_InstalledLocator,)


class _InstalledCache(_QuickCache):
    """The code in `__pycache__`, whether or not more can be written there."""

    _impl_class: Any = _InstalledFiles


class _SpareCache(_QuickCache):
    """For a read-only installation: what it lacks is kept in the user's own folder."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._installed = _InstalledCache(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        installed = self._installed.load_overload(sig, target_context)
        return installed or super().load_overload(sig, target_context)


def _cache_for(function: Callable[..., Any]) -> _QuickCache:
    is_writable = os.access(Path(function.__code__.co_filename).parent, os.W_OK)
    try:
        return _QuickCache(function) if is_writable else _SpareCache(function)
    except RuntimeError:  # No folder is writable, so what is missing is compiled in each process.
        return _InstalledCache(function)


def compiled(
    function: Function,
    *,
    uses: tuple[str, ...] = (),
    allocates: bool = True,
    frees_gil: bool = True,
    for_c: bool = False,
) -> Function:
    """Compile a function that Python calls, on first use, and keep the machine code on disk.

    numba notices edits to the function's own file only. So the name that it caches under carries a stamp of
    every module that the function can reach, and of the modules in `uses`. A function that `allocates`
    nothing is spared reference counting on each array view. One `for_c` can also be called by its address.
    """
    function.__qualname__ = f"{function.__name__}_{source_stamp(function.__module__, *uses)}"
    options: dict[str, Any] = _OPTIONS | {
        "nogil": frees_gil,
        "_nrt": allocates,
        "no_cfunc_wrapper": not for_c,
    }
    dispatcher: Any = numba.njit(function, **options)
    if all(module.startswith("trueband.") for module in uses):  # No stamp would notice an edit to other code.
        with suppress(RuntimeError):  # There is no source file, as in a frozen program.
            dispatcher._cache = _cache_for(function)
    return dispatcher


@contextmanager
def on_first_compile(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once if, inside the block, some code is not on disk yet and has to be compiled."""
    waiting = [notify]

    class Listener(event.Listener):
        def on_start(self, started: event.Event) -> None:
            if waiting:
                waiting.pop()()

        def on_end(self, ended: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def compiling_announced() -> AbstractContextManager[None]:
    return on_first_compile(_announce)


@cache
def _announce() -> None:
    print("Compiling for this machine. This happens once, and later runs skip it.", file=sys.stderr)
