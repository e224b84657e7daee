"""The values of finished jobs, one file each, named by a digest of all that they depend on."""

import os
import zlib
from pathlib import Path

import joblib


def digest(*parts: object) -> str:
    """A fingerprint of every byte of these settings, arrays and frames."""
    return joblib.hash(parts, hash_name="sha1")


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> bytes | None:
        """None if the entry is absent or damaged."""
        try:
            stored = (self.folder / key).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:4], stored[4:]
        return content if content and checksum == _checksum(content) else None

    def put(self, key: str, content: bytes) -> None:
        """Waiting for the disk would cost more than most jobs do. The checksum catches a torn write."""
        scratch = self.folder / f".{key}.{os.getpid()}"
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            scratch.write_bytes(_checksum(content) + content)
            (self.folder / key).unlink(missing_ok=True)  # Renaming over a file makes ext4 wait, too.
            scratch.replace(self.folder / key)
        finally:
            scratch.unlink(missing_ok=True)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
