"""`trueband run`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from trueband.support.errors import InputError


def run(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG", help="YAML files, one an experiment.")],
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Worker processes. Default: as many as are worth starting."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Compute again what the cache holds.")] = False,
) -> None:
    """Run experiments. configs/x.yaml gives results/x.pkl and results/x.csv."""
    from trueband.harness.cluster import connect
    from trueband.harness.command import run_configs
    from trueband.harness.pool import Pool

    if jobs and scheduler:
        raise InputError("Give --jobs or --scheduler, not both: a cluster has its own workers.")
    with ExitStack() as stack:
        pool = stack.enter_context(connect(scheduler)) if scheduler else Pool(jobs)
        code = run_configs(configs, pool, force)
    raise typer.Exit(code)
