"""A work that a paper should cite, as a line of its references and as BibTeX."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Citation:
    """A paper. Its `venue` is a conference, unless it `is_article` in a journal or on arXiv."""

    authors: tuple[str, ...]  # Each as "L. van der Maaten".
    title: str
    venue: str
    year: int
    is_article: bool = False
    volume: int | None = None

    def __str__(self) -> str:
        *first, last = self.authors
        names = f"{', '.join(first)} and {last}" if first else last
        volume = f" {self.volume}" if self.volume else ""
        return f"{names}. {self.title}. {self.venue}{volume}{',' * self.is_article} {self.year}."

    @property
    def bibtex(self) -> str:
        kind, place = ("article", "journal") if self.is_article else ("inproceedings", "booktitle")
        fields = {
            "author": " and ".join(self.authors),
            "title": f"{{{self.title}}}",  # The second braces keep its capitals.
            place: self.venue.replace("&", r"\&"),
            "volume": self.volume,
            "year": self.year,
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{kind}{{{self.authors[0].split()[-1].lower()}{self.year},\n{lines}}}\n"
