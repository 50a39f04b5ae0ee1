"""Any text in LaTeX, and what a document needs in order to set it."""

import re
from collections.abc import Callable, Iterable

from pylatexenc.latexencode import UnicodeToLatexEncoder

_WORDS = {
    "T2A": "[\u0400-\u045f\u0490\u0491]+",
    "LGR": "[\u0386-\u03ce]{2,}|[\u0386-\u0390\u03ac-\u03b0\u03ca-\u03ce]",
}
"""Cyrillic and Greek, by their font encodings. A plain Greek letter on its own is mathematics."""

_ANY_WORD = re.compile(f"({'|'.join(_WORDS.values())})")
_ENCODER = UnicodeToLatexEncoder(unknown_char_warning=False)


def typesetter(texts: Iterable[str]) -> tuple[str, Callable[[str], str]]:
    """A comment that says what these texts need, if anything, and the function that sets each."""
    whole = " ".join(texts)
    rest = _ENCODER.unicode_to_latex(_ANY_WORD.sub("", whole))
    if not rest.isascii() or re.search(r"\\cyr", rest, re.IGNORECASE):
        needs = (
            r"\usepackage{booktabs,fontspec}, XeLaTeX or LuaLaTeX, and a font with these letters"
        )
        return f"% Needs {needs}.", lambda text: _braced(re.sub(r"[ -~]+", _encoded, text))
    encodings = [name for name, word in _WORDS.items() if re.search(word, whole)]
    needs = rf"\usepackage{{booktabs}} and \usepackage[{','.join(encodings)},T1]{{fontenc}}"
    return f"% Needs {needs}." * bool(encodings), _for_pdflatex


def _for_pdflatex(text: str) -> str:
    parts = _ANY_WORD.split(text)
    for at, part in enumerate(parts):
        encoding = "T2A" if re.match(_WORDS["T2A"], part) else "LGR"
        parts[at] = (
            rf"{{\fontencoding{{{encoding}}}\selectfont {part}}}" if at % 2 else _encoded(part)
        )
    return _braced("".join(parts))


def _encoded(text: str | re.Match[str]) -> str:
    plain = text if isinstance(text, str) else text[0]
    return _ENCODER.unicode_to_latex(plain).replace("|", r"\textbar{}").replace("--", "-{}-")


def _braced(text: str) -> str:
    """The braces keep a leading [ or * from the end of the row before."""
    return "{" + text + "}"
