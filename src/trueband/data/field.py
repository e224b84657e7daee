"""A seeded synthetic field of daily readings at monitors, like a pollutant's."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from trueband.support.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["synthetic_field", "synthetic_grid"]

SIDE_KM = 600.0
MOST_ROWS = 10_000_000
_WAVES = 64
_CARRIED_OVER = 0.6  # The correlation of one day's weather with the next day's.
_REPORTED = 0.8  # The share of site-days with a reading.


def synthetic_field(sites: int = 60, days: int = 120, seed: int = 0) -> pd.DataFrame:
    """Made-up daily readings of a pollutant at monitors in a square of 600 km, to try the stack with.

    Parameters
    ----------
    sites : int, default 60
        The number of monitors.
    days : int, default 120
        The number of days, from 1 January 2024. A site reports on about 80% of them.
    seed : int, default 0
        The seed of the random numbers.

    Returns
    -------
    pandas.DataFrame
        The columns `site`, `date`, `x` and `y` in km, `region`, four covariates, and the target `reading`. Of
        the covariates, `model` is a simulation that sees part of the weather, `wind` clears the air,
        `traffic` is fixed for each site, and `noise` has no effect. Each site also has an offset that no
        covariate explains.

    References
    ----------
    docs/stack.md fits a model to it.

    Examples
    --------
    >>> from trueband.data.field import synthetic_field
    >>> list(synthetic_field(sites=5, days=10))
    ['site', 'date', 'x', 'y', 'region', 'model', 'wind', 'traffic', 'noise', 'reading']
    """
    if min(sites, days) < 1 or sites * days > MOST_ROWS:
        raise InputError(f"A synthetic field needs 1 to {MOST_ROWS:,} site-days, not {sites} by {days}.")
    generator = np.random.default_rng(seed)
    km = generator.uniform(0, SIDE_KM, (sites, 2))

    def weather(range_km: float) -> np.ndarray:
        """Days by sites, with variance 1: random plane waves whose heights drift."""
        phases = km @ generator.standard_normal((2, _WAVES)) / range_km
        heights = generator.standard_normal((days, 2 * _WAVES))
        for day in range(1, days):
            heights[day] = _CARRIED_OVER * heights[day - 1] + (1 - _CARRIED_OVER**2) ** 0.5 * heights[day]
        return heights @ np.hstack([np.cos(phases), np.sin(phases)]).T / _WAVES**0.5

    seen, unseen, wind = weather(150), weather(150), 4 * np.exp(0.4 * weather(300))
    traffic, offset = generator.gamma(2.0, 1.0, sites), generator.standard_normal(sites)
    season = np.cos(2 * np.pi * np.arange(days) / 365.25)[:, None]
    log_mean = 2.0 + 0.2 * season + 0.25 * seen + 0.25 * unseen + 0.05 * offset + 0.3 * km[:, 0] / SIDE_KM
    noise = generator.standard_normal((3, days, sites))
    columns = {
        "site": np.char.add("S", np.char.zfill(np.arange(sites).astype(str), len(str(sites)))),
        "date": (np.datetime64("2024-01-01", "s") + np.arange(days).astype("m8[D]"))[:, None],
        "x": km[:, 0],
        "y": km[:, 1],
        "region": np.where(km[:, 0] < SIDE_KM / 2, "west", "east"),
        "model": np.exp(2.0 + 0.3 * seen + 0.1 * noise[0]),
        "wind": wind,
        "traffic": traffic,
        "noise": noise[1],
        "reading": (np.exp(log_mean) + 3 * traffic * (wind < 3)) * np.exp(0.1 * noise[2]),
    }
    reported = generator.random((days, sites)) < _REPORTED
    return pd.DataFrame(
        {name: np.broadcast_to(each, reported.shape)[reported] for name, each in columns.items()}
    )


def synthetic_grid(cells: int = 30, days: int = 10) -> "xr.Dataset":
    """Made-up covariates on a grid over the square of `synthetic_field`, to try maps with.

    They have the same names as the field's covariates, but not the same weather.

    Parameters
    ----------
    cells : int, default 30
        The number of cells along each side.
    days : int, default 10
        The number of dates, from the field's first.

    Returns
    -------
    xarray.Dataset
        `model`, `wind`, `traffic` and `noise`, with the coordinates `date`, `y` and `x`.

    References
    ----------
    docs/stack.md describes grids and maps.

    Examples
    --------
    >>> from trueband.data.field import synthetic_grid
    >>> synthetic_grid(cells=4, days=2)["model"].shape
    (2, 4, 4)
    """
    import xarray as xr

    km, dates = (np.arange(cells) + 0.5) * SIDE_KM / cells, pd.date_range("2024-01-01", periods=days)
    grid = xr.Dataset(coords={"date": dates, "y": km, "x": km})
    wave = np.sin(grid.date.dt.dayofyear + grid.y / 200 + grid.x / 150)
    traffic = 2 + np.cos(grid.y / 60) * np.cos(grid.x / 60)
    return grid.assign(model=np.exp(2 + 0.3 * wave), wind=4 - wave, traffic=traffic, noise=0 * traffic)
