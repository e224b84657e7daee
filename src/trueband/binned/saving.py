"""A fitted calibrator on disk: an .npz file whose one array, `header`, holds JSON text."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from trueband.binned.blend import Blend
from trueband.binned.choice import Choice
from trueband.binned.density import DensestBins
from trueband.binned.windows import Window
from trueband.support.atomic import atomic_path
from trueband.support.errors import InputError

FORMAT, KIND = 1, "a BinnedCalibrator"
# These names, and those of the fields of each rule and of `Choice`, are part of the format.
_RULES: dict[str, type] = {"window": Window, "blend": Blend, "densest_bins": DensestBins}


def write_calibrator(path: Path, settings: dict[str, Any], choices: list[Choice]) -> None:
    names = {rule: name for name, rule in _RULES.items()}
    stored = [vars(each) | {"rule": [names[type(each.rule)], vars(each.rule)]} for each in choices]
    header = {"format": FORMAT, "kind": KIND, "settings": settings, "choices": stored}
    text = json.dumps(header, default=lambda value: value.tolist())
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(text.encode(), np.uint8))


def read_calibrator(path: Path) -> tuple[dict[str, Any], list[Choice]]:
    """The settings and the choices. The archive's own checksum shows any damage."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
        if header["kind"] != KIND:
            raise InputError(f"{path} is the state of {header['kind']}, not of {KIND}.")
        if header["format"] > FORMAT:
            raise InputError(
                f"{path} has format {header['format']}, from a later trueband. Upgrade to open it."
            )
        return header["settings"], [_choice(**stored) for stored in header["choices"]]
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except Exception as error:  # Damaged bytes can raise nearly anything in zipfile and NumPy.
        raise InputError(f"{path} is damaged, or was not written by BinnedCalibrator.save.") from error


def _choice(rule: tuple[str, dict[str, Any]], **others: Any) -> Choice:
    name, fields = rule
    arrays = {field: np.array(value) for field, value in fields.items() if isinstance(value, list)}
    return Choice(rule=_RULES[name](**fields | arrays), **others)
