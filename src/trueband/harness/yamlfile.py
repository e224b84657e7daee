"""Reading configs as YAML 1.2, within limits: `1e-3` is a number, and a repeated key is a fault."""

from pathlib import Path
from typing import Any

from ruamel import yaml
from ruamel.yaml.error import MarkedYAMLError

from trueband.support.errors import InputError

MAX_BYTES = 200_000
MAX_VALUES = 100_000
MAX_DEPTH = 20
# YAML 1.2 reads these as text, and a setting of "no" would then count as true.
_SWITCHES = ("yes", "Yes", "YES", "no", "No", "NO", "on", "On", "ON", "off", "Off", "OFF")
_TAG = "tag:yaml.org,2002:"


def read_yaml(path: Path) -> Any:
    """The value in a YAML file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"a config may have at most {MAX_BYTES:,} bytes. Is this the right file?")
    try:
        loader = yaml.YAML(typ="safe", pure=True)
        if (root := loader.compose(content)) is None:
            return None
        _inspect(root)
        return loader.constructor.construct_document(root)
    except MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        blanks = b"\t" in content or "\N{NO-BREAK SPACE}".encode() in content
        hint = " The file has tabs or no-break spaces: use plain spaces." if blanks else ""
        raise InputError(f"{line}not valid YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise InputError("this is not UTF-8 text. Save the config as UTF-8.") from None
    except InputError:
        raise
    except ValueError as error:  # The loader passes on the errors of int() and float().
        raise InputError(f"not valid YAML: {error}. Put text in quotes.") from None
    except RecursionError:
        raise InputError(f"values may nest at most {MAX_DEPTH} deep.") from None


def _inspect(root: yaml.Node) -> None:
    """Check the document's size, depth and keys before anything is built from it, with aliases expanded.

    It also marks dates as text, and unquoted `_SWITCHES` as booleans.
    """
    waiting, count = [(root, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        children = [] if isinstance(node, yaml.ScalarNode) else node.value
        if node.tag == f"{_TAG}timestamp":
            node.tag = f"{_TAG}str"
        elif isinstance(node, yaml.ScalarNode) and not node.style and node.value in _SWITCHES:
            node.tag = f"{_TAG}bool"
        elif isinstance(node, yaml.MappingNode):
            _refuse_repeats([key for key, _ in children])
            children = [child for pair in children for child in pair]
        count += len(children)
        if count > MAX_VALUES:
            raise InputError(f"with its aliases written out, it has more than {MAX_VALUES:,} values.")
        if depth > MAX_DEPTH:
            raise InputError(f"line {node.start_mark.line + 1}: values may nest at most {MAX_DEPTH} deep.")
        waiting += [(child, depth + 1) for child in children]


def _refuse_repeats(keys: list[yaml.Node]) -> None:
    lines: dict[str, int] = {}
    for key in keys:
        if isinstance(key, yaml.ScalarNode):
            line = key.start_mark.line + 1
            if key.value in lines:
                raise InputError(f"line {line}: {key.value!r} is on line {lines[key.value]} too. Keep one.")
            lines[key.value] = line
