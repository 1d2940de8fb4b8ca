"""`read_answers`, which reads answers into a data frame."""

from typing import Any

import pandas as pd

from search.config.sources import load_study
from search.findings.ids import with_integer_ids
from trainables.data.answers import DIRECTION, LOOKS_REVERSED
from trainables.data.objects import renamed
from trainables.data.readers.rows import notices_on, with_direction
from trainables.errors import InputError
from tripletune._inputs import (
    ORIGIN,
    SOURCES,
    Source,
    as_document,
    data_spec,
    labels_of,
    origin_of,
    with_answers,
)
from tripletune._notices import notify


def read_answers(answers: Source | None = None, /, **data: Any) -> pd.DataFrame:
    """Read answers as the commands do, and return the usable ones in the plain layout.

    Parameters
    ----------
    answers
        A file, a folder, a list of these, or a data frame, in any recognised layout. An array is
        read as the columns anchor, chosen and other, unless `layout` or `columns` says otherwise.
    **data
        Any key of a search space's `data` block, such as `columns`, `where`, `screen`, `objects`,
        `images` or `features`. `features`, `objects` and `workers` may be data frames. `features`
        may also be an array, whose row numbers are the objects' ids. `dataset` or `simulate` can be
        given instead of `answers`.

    Returns
    -------
    pandas.DataFrame
        The columns `anchor`, `left`, `right` and `choice`, or `a`, `b`, `c` and `odd`, and `worker`
        if the data has workers. `choice` is always the more similar option, even if workers were
        asked for the less similar one.

        Rankings, and choices of the most central of three objects, add the column `from_question`,
        which identifies the answers derived from one question. The column `direction` is added if
        `question` was applied or if the answers look reversed.

        Ids are text, unless a data frame or an array had integers. Rows keep the index of a data
        frame, unless one row gives several answers. The objects' labels, images and features are
        recorded in `attrs`, so that a later fit or search can use them.

    Examples
    --------
    >>> import pandas as pd
    >>> import tripletune as tt
    >>> frame = pd.DataFrame({"ref": ["fig"], "one": ["date"], "two": ["lime"], "key": ["j"]})
    >>> columns = {"anchor": "ref", "left": "one", "right": "two", "choice": "key"}
    >>> tt.read_answers(frame, columns=columns, choice={"f": "left", "j": "right"})
      anchor  left right choice
    0    fig  date  lime   lime
    """
    if answers is not None and (others := sorted(data.keys() & SOURCES)):
        raise InputError(f"Both the answers and {others[0]} were given. Give only one of them.")
    keys, frame = with_answers(as_document(data), answers)
    spec = data_spec(keys, frame)
    rows, dataset = load_study(spec, frame=frame, brief=True)
    table = with_direction(rows)
    if dataset.reversal and not rows.is_direction_given:
        table = table.assign(**{DIRECTION: LOOKS_REVERSED})
    if not (frame and frame.names):
        table = renamed(table, rows.query, dataset.names)
    table = with_integer_ids(table.join(rows.extra).astype(str), dataset.integer_ids)
    if (labels := labels_of(rows, frame)) is not None and rows.used is not None:
        # Unname any index level that is also a column, or its name would be ambiguous.
        table.index = labels[rows.used].set_names(
            [None if level in table else level for level in labels.names]
        )
    if origin := origin_of(spec, dataset):
        table.attrs[ORIGIN] = origin
    notify([dataset.reversal, *rows.warnings, *notices_on(rows), *dataset.notices])
    return table
