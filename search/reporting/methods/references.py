"""A methods section with its references, and the works that several sections cite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from search.errors import one_line
from search.reporting.sentences.phrases import together
from trainables.citations import Citation

CLUSTERING = Citation(
    ("A. C. Cameron", "J. B. Gelbach", "D. L. Miller"),
    "Robust Inference with Multiway Clustering",
    "Journal of Business & Economic Statistics",
    2011,
    kind="article",
    volume=29,
)


@dataclass(frozen=True)
class Methods:
    """The paragraphs by their headings, a table of hyperparameters, and the works they cite."""

    TABLE_TITLE = "Hyperparameters of the selected model"

    paragraphs: Mapping[str, str]
    hyperparameters: Mapping[str, str]
    references: Sequence[Citation]

    @property
    def text(self) -> str:
        parts = [f"{heading}. {text}" for heading, text in self.paragraphs.items()]
        if self.hyperparameters:
            rows = (f"{name}: {value}" for name, value in self.hyperparameters.items())
            parts.append("\n".join([self.TABLE_TITLE, *rows]))
        parts.append("\n".join(["References", *(f"[{w.key}] {w}" for w in self.references)]))
        return "\n\n".join(parts) + "\n"

    @property
    def bibtex(self) -> str:
        return "\n".join(work.bibtex for work in self.references)


class References:
    """Collects the works that a section cites while it is being written."""

    def __init__(self) -> None:
        self._works: set[Citation] = set()

    def cite(self, *works: Citation, after: str = "") -> str:
        """Return a citation in parentheses, with a space before it. `after` opens it."""
        self._works.update(works)
        labels = [after, *(work.label for work in dict.fromkeys(works))]
        return f" ({'; '.join(filter(None, labels))})" if works else ""

    def software(self, version: str) -> str:
        """Name and cite tripletune itself."""
        title = "tripletune: Hyperparameter Search for Triplet Embeddings"
        work = Citation(("tripletune",), title, f"Software, version {version}", 2026, "software")
        return f"tripletune {version}{self.cite(work)}"

    def finish(
        self, paragraphs: Mapping[str, Sequence[str]], table: Mapping[str, str] | None = None
    ) -> Methods:
        """Join each paragraph's sentences, and leave out the paragraphs that have none."""
        texts = {heading: one_line(together(*said)) for heading, said in paragraphs.items()}
        return Methods(
            {heading: text for heading, text in texts.items() if text},
            {one_line(name): one_line(value) for name, value in (table or {}).items()},
            sorted(self._works, key=lambda work: work.key),
        )
