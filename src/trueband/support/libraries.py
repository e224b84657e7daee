"""Other libraries: whether they are there, how to install them, and which settings they take."""

import inspect
from collections.abc import Callable, Iterable
from importlib import metadata
from typing import Any

from trueband.support.errors import InputError

__all__ = ["required"]


def missing_extra(feature: str, package: str, extra: str) -> InputError:
    return InputError(
        f"{feature} needs {package}, which is not installed. "
        f'In your clone of trueband, run: pip install ".[{extra}]"'
    )


def installed(packages: Iterable[str]) -> dict[str, str]:
    """The version of each package that is there, found without importing it."""
    found = {package: next(iter(metadata.distributions(name=package)), None) for package in packages}
    return {package: distribution.version for package, distribution in found.items() if distribution}


def required(feature: str, extra: str, *packages: str) -> list[str]:
    """Check that a feature's packages are installed, or raise an `InputError` that says how to get them.

    Parameters
    ----------
    feature : str
        What needs the packages, as the subject of the error message.
    extra : str
        The extra of trueband that installs them.
    *packages : str
        Their names on PyPI. None is imported.

    Returns
    -------
    list of str
        Their versions.

    References
    ----------
    docs/data.md shows how to add a data set, as the example `datasets.py` does with this.

    Examples
    --------
    >>> from trueband.support.libraries import required
    >>> len(required("This example", "stack", "numpy", "pandas"))
    2
    """
    found = installed(packages)
    for package in packages:
        if package not in found:
            raise missing_extra(feature, package, extra)
    return list(found.values())


def keywords(function: Callable[..., Any], without: Iterable[str] = ()) -> dict[str, inspect.Parameter]:
    """The parameters that a function or method names."""
    return {
        name: parameter
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in ("self", *without)
        and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
