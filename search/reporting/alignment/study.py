"""All that is known of an alignment once it has been computed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from search.config.spec import DataSpec
from search.reporting.sentences.phrases import interval_in
from search.store.formats import ALIGNMENT
from search.store.manifest import DataSummary
from trainables.data.dataset import Dataset
from trainables.stats.ceiling import Ceiling
from trainables.stats.crossed import FEWEST_WORKERS
from trainables.stats.intervals import Interval

#: The folds for the temperatures and for the embedding.
FOLDS = 5


@dataclass(frozen=True, eq=False)
class AlignedStudy:
    """The `tables` by their files' stems, and the `vectors` of pretrained models by candidate.

    `asked` has the keys by which the answers were read, and `unit` is what the folds kept together.
    """

    data: DataSummary
    asked: DataSpec
    dataset: Dataset
    tables: Mapping[str, pd.DataFrame]
    vectors: Mapping[str, pd.DataFrame]
    #: Sentences for the methods on the kinds of candidate.
    on_candidates: Sequence[str]
    ceiling: Ceiling | None
    are_repeats_typical: bool
    unit: str
    seed: int
    warnings: Sequence[str]
    notices: Sequence[str]

    @property
    def rows(self) -> list[dict[Any, Any]]:
        """The rows of alignment.csv, best first."""
        return self.tables[ALIGNMENT].to_dict("records")

    @property
    def sampled(self) -> str:
        """What the intervals treat as samples."""
        return "both participants and objects" if self.data.workers >= FEWEST_WORKERS else "objects"

    @property
    def embedding(self) -> Interval | None:
        """The held-out accuracy of the embedding, if it could be fitted."""
        found = interval_in(self.rows[0], "embedding_accuracy")
        return None if pd.isna(found.mean) else found
