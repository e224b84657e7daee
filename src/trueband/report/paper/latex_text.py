"""Any text as LaTeX that pdflatex sets with no package."""

# ruff: noqa: RUF001 (look-alike characters are this module's subject)

import unicodedata
from functools import cache

_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma sigma "
    "tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_GREEK = zip("αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK_NAMES.split(), strict=True)
_KNOWN = (
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after a row's \\ these would be read as its options
    | {char: char for char in "ßæÆœŒøØłŁı°±×÷µ§£€¥–—‘’“”…·¼½¾©®‰"}
    | {letter: rf"$\{name}$" for letter, name in _GREEK}
    | dict(zip("οΑΒΕΖΗΙΚΜΝΟΡΤΧ", "oABEZHIKMNOPTX", strict=True))  # Greek letters that look like Latin ones
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "∞": r"$\infty$",
        "−": "$-$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
    }
)
# The commands for combining marks, and for the tags of Unicode's decompositions.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}
# By Unicode category: capitals, small letters, punctuation and spaces.
_WIDTHS = {"Lu": 1.5, "Ll": 0.95, "Po": 0.7, "Zs": 0.7}


def latex_text(text: str) -> str:
    """A character that pdflatex lacks is shown as its code point there, and as itself in XeTeX and LuaTeX."""
    return "".join(
        _command(char) or rf"\ifdefined\Umathchar {char}\else{{\tiny U+{ord(char):04X}}}\fi{{}}"
        for char in unicodedata.normalize("NFC", text)
    )


def latex_width(text: str) -> float:
    """Roughly how many digits would be as wide. A code point takes six."""
    return sum(map(_width, text))


def _width(char: str) -> float:
    if not _command(char):
        return 6
    return 2 if char in "MWm" else _WIDTHS.get(unicodedata.category(char), 1)


@cache
def _command(char: str) -> str | None:
    if char in _KNOWN or char.isascii():
        return _KNOWN.get(char, char)
    base, *marks = list(unicodedata.normalize("NFKD", char))
    if not (inner := base != char and _command(base)):
        return None
    if not marks:
        return f"{_SCRIPTS.get(unicodedata.decomposition(char).partition(' ')[0], '')}{{{inner}}}"
    return f"\\{_ACCENTS[marks[0]]}{{{inner}}}" if len(marks) == 1 and marks[0] in _ACCENTS else None
