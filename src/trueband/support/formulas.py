"""Keeping text from being run as a formula when a spreadsheet opens a CSV file."""

import re

_FORMULA = re.compile(r"(?![+-][\d.]+([eE][+-]?\d+)?$)\s*[=+@-]")


def escaped(text: str) -> str:
    """The text with an apostrophe before it, if it would be a formula. Numbers such as -5 are left alone."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text
