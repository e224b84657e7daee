"""Running jobs on a Dask cluster. Its workers need trueband and no shared disk: jobs carry their data."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import joblib

from trueband.harness.display import warn
from trueband.harness.pool import Pool
from trueband.support.errors import InputError
from trueband.support.libraries import missing_extra

CONNECT_SECONDS = 3


class Cluster(Pool):
    def __init__(self, client: Any) -> None:
        super().__init__(workers=2)  # Any number above one: no job runs here.
        self.client = client

    def parallel(self, batches: int) -> joblib.Parallel:
        backend = _DaskBackend(self.client)
        return joblib.Parallel(self.workers, backend, "generator_unordered", batch_size=1, pre_dispatch="all")


class _DaskBackend(joblib.parallel.ParallelBackendBase):
    """joblib's own Dask back end waits for ever if a job kills its workers or the scheduler is lost."""

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.client = client
        self.futures: set[Any] = set()

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None]) -> Any:
        future = self.client.submit(func, pure=False)
        self.futures.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        from distributed import KilledWorker

        self.futures.discard(out)
        try:
            return out.result()
        except KilledWorker as error:
            raise BrokenExecutor from error
        except BaseException as error:
            raise OSError(f"The cluster failed: {error!r:.200}. Finished work is kept: run again.") from None


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler", "Dask", "dask") from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # It logs tracebacks of its retries.
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Check the address, as in tcp://HOST:8786, and that "
            "`dask scheduler` is running there."
        ) from None
    with client:
        _require_same_code(client)
        yield Cluster(client)


def _require_same_code(client: Any) -> None:
    """What workers compute is cached under the stamp of our source, so theirs must be the same."""
    if not client.nthreads():
        warn("The cluster has no worker yet. Waiting for one.")
        client.wait_for_workers(1)

    def stamp() -> str:  # Nested, so that it travels by value to a worker that has no trueband.
        package = find_spec("trueband")
        files = sorted(Path(package.origin).parent.rglob("*.py")) if package and package.origin else []
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()

    ours = stamp()
    for worker, theirs in client.run(stamp).items():
        if theirs != ours:
            raise InputError(f"The worker at {worker} lacks this version of trueband. Install it there.")
