"""The one exception that means "your input is at fault", and the wording that its raisers share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message says what is wrong, where, and what to do."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    listed = f" Choices: {', '.join(by_folded.values())}." if by_folded else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}{listed}")


def spelled(kind: str, name: object, choices: Iterable[str]) -> str:
    """The choice that `name` is, in any case."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if (found := by_folded.get(str(name).strip().casefold())) is None:
        raise unknown(kind, name, by_folded.values())
    return found
