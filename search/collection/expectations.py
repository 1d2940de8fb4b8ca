"""What to expect of a study: how long a list takes, and how well it recovers an embedding."""

from pathlib import Path

import numpy as np
import pandas as pd

from search.collection.lists import CHECK, RANDOM, REPEAT, SHARED
from search.collection.request import Request
from search.collection.stimuli import Stimuli
from search.errors import one_line
from trainables.data.answers import ADAPTIVE, KIND, Query
from trainables.errors import counted, listing, quoted

#: Simulated results, made by `python -m benchmarks.design.recovery`.
RECOVERY = Path(__file__).with_name("recovery.csv")
MEASURES = ("correlation", "neighbours")
#: The mean seconds for an anchored question of a quick, a typical and a slow worker: the 10th, 50th
#: and 90th percentiles in three real studies of images.
_SECONDS = np.array([1.3, 2.4, 4.8])
#: An odd one out has three pairs to weigh in place of two. This is assumed, and not measured.
_SLOWER = {"anchored": 1, "odd_one_out": 1.5}
#: For the pause after each question, and for the consent and the instructions.
_PAUSE_SECONDS, _READING_SECONDS = 0.4, 60
_KINDS = (RANDOM, ADAPTIVE, SHARED, REPEAT, CHECK)
#: This many answers per object give a rough map. A third as many give hardly any structure.
_FOR_A_ROUGH_MAP = 30


def minutes(request: Request) -> list[int]:
    """Return how long a quick, a typical and a slow worker take for a list."""
    pace = _SECONDS * _SLOWER[request.query] + _PAUSE_SECONDS
    return [round(seconds / 60) for seconds in _READING_SECONDS + request.questions * pace]


def recovery(query: Query, objects: int, answers: int) -> pd.DataFrame:
    """Return the MEASURES by the true number of dimensions, interpolated in the simulated table.

    Outside the table's range, the nearest size in the table is used.
    """
    from scipy.interpolate import interpn  # It is slow to import.

    table, found = pd.read_csv(RECOVERY), {}
    for dim, rows in table[table["query"] == query].groupby("dimensions"):
        grid = rows.set_index(["objects", "answers_per_object"]).sort_index()[list(MEASURES)]
        axes = [np.log(grid.index.unique(level)) for level in range(2)]
        point = np.log([objects, answers / objects])
        point = point.clip([axis[0] for axis in axes], [axis[-1] for axis in axes])
        found[dim] = interpn(axes, grid.to_numpy().reshape(*map(len, axes), -1), point)[0]
    return pd.DataFrame.from_dict(found, orient="index", columns=list(MEASURES)).clip(lower=0)


def if_too_small(request: Request, objects: int, earlier: int) -> list[str]:
    """Return a notice if the answers will be far too few for a map."""
    if 3 * (request.distinct + earlier) >= _FOR_A_ROUGH_MAP * objects:
        return []
    return [
        "These questions are too few for a map, unless the objects have features. A rough one "
        f"takes about {_FOR_A_ROUGH_MAP * objects:,} answers."
    ]


def summary(
    request: Request, questions: pd.DataFrame, stimuli: Stimuli, earlier: int = 0
) -> list[str]:
    """Describe a design in lines for the terminal. `earlier` answers are those of a pilot."""
    kinds, objects = questions[KIND].value_counts(), len(stimuli.ids)
    words = listing(map(quoted, stimuli.words[:3]))
    shown = "images" if stimuli.images else f"words, such as {one_line(words)}"
    sizes = {kind: round(kinds[kind] / request.workers) for kind in _KINDS if kind in kinds}
    counts = (
        counted(size, kind) if kind in (REPEAT, CHECK) else f"{size:,} {kind}"
        for kind, size in sizes.items()
    )
    answers = int(len(questions) - kinds.get(CHECK, 0))
    quick, typical, slow = minutes(request)
    span = f"; from {quick:,} for a quick one to {slow:,} for a slow one" if quick < slow else ""
    in_all = f", and {answers + earlier:,} with the pilot's" if earlier else ""
    expected = recovery(request.query, objects, request.distinct + earlier)
    return [
        f"Objects {objects:,}, shown as {shown}",
        f"Lists   {request.workers:,} of "
        f"{counted(request.questions, request.query.replace('_', '-') + ' question')}: "
        f"{listing(counts)}",
        f"Answers {answers:,} without the attention checks{in_all}",
        f"Time    about {counted(typical, 'minute')} for each worker{span}",
        "Expect  what simulated studies of this size recovered, with random questions:",
        "        True dimensions   Correlation of distances   Nearest neighbours found",
        *(
            f"        {dim:>15}   {row['correlation']:>24.2f}   {row['neighbours']:>24.0%}"
            for dim, row in expected.iterrows()
        ),
    ]
