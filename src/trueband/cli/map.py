"""`trueband map`"""

from pathlib import Path
from typing import Annotated

import typer

from trueband.support.libraries import required


def map(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file with `task: stack`.")],
    grid: Annotated[
        Path, typer.Option(metavar="FILE", help="A NetCDF file of the map's cells, dates and covariates.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The NetCDF file to write. A PNG picture goes beside it.")
    ],
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="Worker processes for the fit.")] = 1,
) -> None:
    """Fit a space-time stack to monitors' readings, and map its predictions and intervals."""
    required("`trueband map`", "stack", "xarray", "netCDF4")

    from trueband.tasks.stack.mapping import make_map

    print(make_map(config, grid, out, jobs))
