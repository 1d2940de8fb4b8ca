"""`design`, which chooses the questions for a new study or for its next batch."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from search.pipeline import designing
from trainables.data.answers import Query
from trainables.data.readers.tables.frames import Frame
from trainables.errors import InputError
from tripletune._inputs import FileName, as_path
from tripletune._notices import notify
from tripletune._runs import Run, folder_of


def design(
    objects: FileName | pd.DataFrame | Iterable[str | int],
    workers: int,
    questions: int,
    *,
    checks: int | None = None,
    repeats: int | None = None,
    shared: int | None = None,
    query: Query | None = None,
    start_from: Run | FileName | None = None,
    seed: int = 0,
    out: FileName | None = None,
) -> pd.DataFrame:
    """Return a balanced list of questions for each worker, as `tripletune design` does.

    Parameters
    ----------
    objects
        A folder of images, a table of objects as a path or a data frame, or a list of words.
    workers, questions
        The number of lists (one per worker), and the number of questions in each list.
    checks, repeats, shared
        The number of questions per list that are attention checks, that are asked a second time,
        and that are shared by all lists. The defaults are 3%, 5% and 10% of a list.
    query
        "anchored" or "odd_one_out". The default is that of `start_from`, or else "anchored".
    start_from
        A run on the answers collected so far, or its folder. Most questions are then chosen by
        their expected information gain.
    seed
        The same seed gives the same lists.
    out
        A new folder for questions.csv and the task page.

    Returns
    -------
    pandas.DataFrame
        The columns `list`, `position` and `kind`, and the three objects. `attrs["summary"]` says
        how long a list takes, and what a study of this size can be expected to recover.

    Examples
    --------
    >>> import tripletune as tt
    >>> table = tt.design(["ash", "birch", "cedar", "elm", "fir", "oak"], workers=4, questions=40)
    >>> table.query("list == 1")["kind"].value_counts().to_dict()
    {'random': 33, 'shared': 4, 'repeat': 2, 'check': 1}
    """
    earlier = None if start_from is None else folder_of(start_from, "start_from")
    folder = None if out is None else as_path(out, "out")
    numbers = {"workers": workers, "questions": questions, "seed": seed}
    counts = {"checks": checks, "repeats": repeats, "shared": shared}
    made = designing.design(_as_source(objects), earlier, folder, query, **numbers, **counts)
    notify(made.notices)
    made.questions.attrs["summary"] = "\n".join(made.summary)
    return made.questions


def _as_source(objects: FileName | pd.DataFrame | Iterable[str | int]) -> Path | Frame:
    if isinstance(objects, str | os.PathLike):
        return as_path(objects, "objects")
    if isinstance(objects, pd.DataFrame):
        return Frame(objects, "the objects")
    if not isinstance(objects, Iterable):
        raise InputError(f"objects must be a path, a data frame or a list, got {objects!r}.")
    listed = list(objects)
    if listed and all(isinstance(item, os.PathLike) for item in listed):
        return Frame(pd.DataFrame({"image": [*map(str, listed)]}), "the objects")
    return Frame(pd.DataFrame({"id": listed}), "the objects")
