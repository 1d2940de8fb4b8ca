"""The columns that a study needs from one table, with a row per question."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from trainables.data.answers import Indices
from trainables.data.readers.layouts import Layout
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.table import Places
from trainables.data.readers.times import Times


@dataclass(frozen=True, eq=False)
class Picked:
    """`objects` follow `layout.named`, under the file's `names`. An absent one is all blank.

    `worker` is still None where it is to be the file's name.
    """

    source: str
    header: Sequence[str]
    layout: Layout
    names: Sequence[str]
    objects: Sequence[Column]
    worker: Column | None
    worker_name: str | None
    further: Mapping[str, Column]
    times: Times | None
    places: Places
    notes: Sequence[str]

    def __len__(self) -> int:
        return len(self.objects[0])

    def noted(self, note: str) -> Picked:
        return replace(self, notes=[*self.notes, f"{self.source}: {note}"])

    def take(self, rows: Indices) -> Picked:
        """`rows` ascend, and may repeat."""
        places = self.places
        return replace(
            self,
            objects=[column.take(rows) for column in self.objects],
            worker=None if self.worker is None else self.worker.take(rows),
            further={name: column.take(rows) for name, column in self.further.items()},
            times=self.times and self.times.take(rows),
            places=lambda some: places(rows[list(some)].tolist()),
        )
