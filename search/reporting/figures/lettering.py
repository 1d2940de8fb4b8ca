"""Measuring, shortening and wrapping the text of figures. All sizes are in points."""

from functools import lru_cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from search.errors import one_line

#: The height of a line of text, relative to the size of its font.
LINE = 1.2
#: A screen rounds each letter to whole pixels, which can make a text wider by this factor.
_ROUNDING = 1.04


@lru_cache(maxsize=2**14)
def width(text: str, size: float, bold: bool = False) -> float:
    """Return the width of a text's longest line in DejaVu Sans, which few fonts exceed."""
    font = FontProperties(family="DejaVu Sans", size=size, weight="bold" if bold else "normal")
    measure = text_to_path.get_text_width_height_descent
    return _ROUNDING * max(float(measure(line, font, False)[0]) for line in text.split("\n"))


def short(text: str, most: int = 22) -> str:
    """Shorten an id to `most` characters. Its end is kept, since ids often differ only there."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"


def shortened(text: str, size: float, limit: float, bold: bool = False) -> str:
    """Shorten a text until it is at most `limit` wide."""
    most = len(text)
    while most > 3 and (needed := width(short(text, most), size, bold)) > limit:
        most = max(min(most - 1, int(most * limit / needed) + 1), 3)
    return short(text, max(most, 3))


def wrapped(text: str, size: float, limit: float, bold: bool = False) -> str:
    """Break a text between words into lines that are at most `limit` wide."""
    if width(text, size, bold) <= limit:
        return text
    lines: list[str] = []
    for word in filter(None, text.replace("\n", " ").split(" ")):
        if lines and width(longer := f"{lines[-1]} {word}", size, bold) <= limit:
            lines[-1] = longer
        else:
            lines.append(shortened(word, size, limit, bold))
    return "\n".join(lines)
