"""Files whose answers are in other files too, such as an earlier download or a merged copy."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from trainables.data.ordering import ranks
from trainables.data.readers.picked import Picked
from trainables.data.readers.tables.column import Column
from trainables.errors import listing

#: A shorter file may be within another by chance.
_LEAST_ROWS = 10


def overlaps(files: Sequence[Picked]) -> list[str]:
    """A note, if there are any. Without workers only equal files count: people often agree."""
    files = [file for file in files if len(file)]
    if len(files) < 2:
        return []
    columns = [Column.joined([file.objects[at] for file in files]) for at in range(4)]
    workers = [file.worker for file in files if file.worker is not None]
    if len(workers) == len(files):
        columns.append(Column.joined(workers))
    kinds = np.split(ranks([each.codes for each in columns]), np.cumsum([*map(len, files)])[:-1])
    if len(workers) == len(files):
        holders = np.bincount(np.concatenate([np.unique(each) for each in kinds]))
        repeated = [bool((holders[each] > 1).all()) for each in kinds]
    else:
        equal = Counter(each.tobytes() for each in kinds)
        repeated = [equal[each.tobytes()] > 1 for each in kinds]
    found = [
        file.source
        for file, again in zip(files, repeated, strict=True)
        if again and len(file) >= _LEAST_ROWS
    ]
    note = "The same answers are in other files too, and count each time"
    return [f"{note}: {listing(found, 5)}."] if found else []
