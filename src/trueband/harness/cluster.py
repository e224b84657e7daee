"""Running jobs on a Dask cluster. Its workers need trueband and no shared disk: jobs carry their data."""

import asyncio
import hashlib
import logging
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from trueband.harness.display import warn
from trueband.harness.pool import Answer, Pool
from trueband.support.errors import InputError
from trueband.support.libraries import missing_extra

CONNECT_SECONDS = 3
CALLS_A_THREAD = 2


class Cluster(Pool):
    """A pool whose workers are those of a Dask cluster."""

    def __init__(self, client: Any) -> None:
        super().__init__(workers=2)  # Any number above one stops `Pool` from running jobs in this process.
        self.client = client

    def answers(self, calls: Iterable[Callable[[], Answer]], count: int) -> Generator[Answer, None, None]:
        """Make the calls on the cluster, and yield their values as they finish.

        This uses Dask directly, since joblib's Dask back end waits for ever if a job kills its workers or the
        scheduler is lost.
        """
        from distributed import KilledWorker

        executor = self.client.get_executor(pure=False)
        waiting = iter(calls)
        running: set[Future[Answer]] = set()
        try:
            while True:
                # Each call carries its data, so all of them at once could fill the scheduler's memory.
                room = CALLS_A_THREAD * max(sum(self.client.nthreads().values()), 1) - len(running)
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")  # No user can act on it.
                    running |= set(map(executor.submit, islice(waiting, max(room, 0))))
                if not running:
                    return
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        except KilledWorker as error:
            raise BrokenExecutor from error
        except (Exception, asyncio.CancelledError) as error:
            raise OSError(f"The cluster failed: {error!r:.200}. Finished work is kept: run again.") from None
        finally:
            executor.shutdown(wait=False)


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
    """Refuse workers that have another version of trueband, as results are cached under this one's hash."""
    if not client.nthreads():
        warn("The cluster has no worker yet. Waiting for one.")
        client.wait_for_workers(1)

    def stamp() -> str:  # Nested, so that it is pickled by value and runs even without trueband.
        package = find_spec("trueband")
        files = sorted(Path(package.origin).parent.rglob("*.py")) if package and package.origin else []
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()

    ours = stamp()
    for worker, theirs in client.run(stamp).items():
        if theirs != ours:
            raise InputError(f"The worker at {worker} lacks this version of trueband. Install it there.")
