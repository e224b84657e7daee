"""Removing the figures and tables that an earlier version of a result left in its folder."""

import hashlib
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from trueband.support.atomic import atomic_path

# The digest of the result that was last drawn, and then a line for each file that was drawn from it.
RECORD = ".drawn"


def remove_leftovers(source: Path, folder: Path, written: Set[Path]) -> None:
    """Record that `written` was drawn from `source`, and remove what was drawn from any other version of it.

    A file that the user has added or changed matches no line of the record, and so stays.
    """
    with source.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    record = folder / RECORD
    lines = set(record.read_text("utf-8", "replace").splitlines()) if record.is_file() else set()
    earlier = {
        path for path in folder.rglob("*") if path.is_file() and _line(path, folder) in lines
    } - written
    if digest in lines:  # They are the same figures in another format.
        written = written | earlier
    else:
        for path in earlier:
            _remove(path, folder)
    with atomic_path(record) as scratch:
        scratch.write_text("\n".join([digest, *sorted(_line(path, folder) for path in written)]), "utf-8")


def _line(path: Path, folder: Path) -> str:
    status = path.stat()
    return f"{status.st_mtime_ns} {status.st_size} {path.relative_to(folder).as_posix()}"


def _remove(path: Path, folder: Path) -> None:
    """Remove a file, and the folders that this leaves empty."""
    path.unlink(missing_ok=True)
    with suppress(OSError):
        for parent in path.relative_to(folder).parents[:-1]:
            (folder / parent).rmdir()
