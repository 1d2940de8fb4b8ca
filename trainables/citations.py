"""A work that a paper should cite: in its text, in its references, and as BibTeX."""

from dataclasses import dataclass
from typing import Literal

_BIBTEX = {
    "conference": ("inproceedings", "booktitle"),
    "article": ("article", "journal"),
    "software": ("misc", "howpublished"),
}


@dataclass(frozen=True)
class Citation:
    """A work. An article's `venue` is a journal or arXiv."""

    authors: tuple[str, ...]  # Each as "L. van der Maaten".
    title: str
    venue: str
    year: int
    kind: Literal["conference", "article", "software"] = "conference"
    volume: int | None = None

    @property
    def label(self) -> str:
        """The authors and the year as a text cites them, such as "Roads & Love, 2021"."""
        surnames = [author.rpartition(". ")[2] for author in self.authors]
        names = " & ".join(surnames) if len(surnames) < 3 else f"{surnames[0]} et al."
        return f"{names}, {self.year}"

    @property
    def key(self) -> str:
        """The BibTeX key: the first author's last name, and the year."""
        return f"{self.authors[0].split()[-1].lower()}{self.year}"

    def __str__(self) -> str:
        *first, last = self.authors
        names = f"{', '.join(first)} and {last}" if first else last
        volume = f" {self.volume}" if self.volume else ""
        return f"{names} ({self.year}). {self.title}. {self.venue}{volume}."

    @property
    def bibtex(self) -> str:
        entry, venue = _BIBTEX[self.kind]
        fields = {
            "author": " and ".join(self.authors),
            "title": f"{{{self.title}}}",  # The second braces keep its capitals.
            venue: self.venue.replace("&", r"\&"),
            "volume": self.volume,
            "year": self.year,
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{entry}{{{self.key},\n{lines}}}\n"
