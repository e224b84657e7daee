"""`trueband init`"""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from trueband.support.errors import InputError


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or one that you already use.")],
) -> None:
    """Write a small workspace that runs as it is. Files that exist are kept."""
    from trueband.starter import starter_files
    from trueband.support.atomic import atomic_path

    files = {folder / name: contents for name, contents in starter_files().items()}
    for parent in (parent for path in files for parent in path.parents):
        if parent.is_file():
            raise InputError(f"{parent} is a file, and a folder has to go there. Name another DIR.")
    for path, contents in files.items():
        if os.path.lexists(path):
            print(f"kept  {path}")
        else:
            with atomic_path(path) as scratch:
                scratch.write_bytes(contents)
            print(f"wrote {path}")
    print(f"\nNext:\n  cd {shlex.quote(str(folder))}\n  trueband run configs/sales.yaml\n  trueband plot")
