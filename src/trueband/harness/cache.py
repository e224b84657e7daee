"""The values of finished jobs, one file each, named by a digest of all that they depend on."""

import os
import zlib
from functools import cache
from pathlib import Path

import joblib

import trueband
from trueband.harness import plain
from trueband.harness.jobs import Job, Outcome
from trueband.support.libraries import installed
from trueband.support.sources import source_stamp

_LIBRARIES = ("numpy", "numba", "pandas", "scipy", "statsmodels", "scikit-learn", "lightgbm", "darts")


@cache
def versions() -> dict[str, str]:
    """Of trueband, and of the installed libraries that results can depend on."""
    return {"trueband": trueband.__version__, **installed(_LIBRARIES)}


def digest(*parts: object) -> str:
    """A fingerprint of every byte of these settings, arrays and frames."""
    return joblib.hash(parts, hash_name="sha1")


def job_key(job: Job) -> str:
    function = job.call.func
    return digest(str(versions()), source_stamp(function.__module__), function.__name__, job.depends_on)


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Outcome | None:
        """None if the entry is absent or damaged."""
        try:
            stored = (self.folder / key).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:4], stored[4:]
        return Outcome(*plain.loads(content)) if content and checksum == _checksum(content) else None

    def put(self, key: str, outcome: Outcome) -> None:
        """Keep an outcome, unless it is a failure: the next run should try again.

        Waiting for the disk would cost more than most jobs do. The checksum catches what a power cut tears.
        """
        if outcome.error is None:
            content, scratch = plain.dumps(tuple(outcome)), self.folder / f".{key}.{os.getpid()}"
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                scratch.write_bytes(_checksum(content) + content)
                (self.folder / key).unlink(missing_ok=True)  # Renaming over a file makes ext4 wait, too.
                scratch.replace(self.folder / key)
            finally:
                scratch.unlink(missing_ok=True)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
