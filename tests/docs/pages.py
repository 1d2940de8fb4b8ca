"""The pages of the README and the manual, split into their prose and their fenced blocks."""

import re
from dataclasses import dataclass

from tests.helpers import ROOT

README, DOCS = ROOT / "README.md", ROOT / "docs"
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [README, *MANUAL]
_FENCE = re.compile(
    r"(?:^ *<!-- file: (?P<file>\S+) -->\n+)?"
    r"^(?P<indent> *)(?P<fence>```+|~~~+)(?P<language>.*)\n"
    r"(?P<text>(?:.*\n)*?) *(?P=fence)$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Block:
    """A fenced block. `line` is that of its opening fence, and `file` is the name to save it as."""

    language: str
    text: str
    file: str | None
    heading: str
    line: int


def prose(page):
    """Return a page without its fenced code, where `#` starts a comment and not a heading."""
    return _FENCE.sub("", page.read_text("utf-8"))


def headings(text):
    return re.findall(r"^#+ (.+)$", text, re.MULTILINE)


def blocks(page):
    text = page.read_text("utf-8")
    return [
        Block(
            found["language"],
            re.sub(f"(?m)^{found['indent']}", "", found["text"]),
            found["file"],
            ["", *headings(_FENCE.sub("", text[: found.start()]))][-1],
            text.count("\n", 0, found.start("text")),
        )
        for found in _FENCE.finditer(text)
    ]
