"""Each worker's list of random, chosen and shared questions, with repeats and attention checks."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice

import numpy as np
import pandas as pd

from search.collection.balanced import balanced_questions
from search.collection.request import Request
from trainables.data.answers import ADAPTIVE, KIND, ROLES, Indices, Query

RANDOM, SHARED, REPEAT, CHECK = "random", "shared", "repeat", "check"
#: Three objects in their positions on the screen.
Question = tuple[int, ...]


def question_lists(
    request: Request, ids: Sequence[str], random: np.random.Generator, chosen: Indices | None = None
) -> pd.DataFrame:
    """Return the table of all lists. The `chosen` questions are dealt out in place of random ones.

    No list has a question twice, other than as a repeat.
    """
    query, workers = request.query, request.workers
    dealt = [] if chosen is None else _with_balanced_sides(query, chosen, len(ids), random)
    waiting, per_list = deque(dealt), len(dealt) // workers
    order = [*map(tuple, balanced_questions(query, len(ids), request.distinct, random).tolist())]
    shared, drawn = order[: request.shared], _in_passes(query, order[request.shared :])
    checks, rows = _checks(query, len(ids), random), []
    for number in range(workers):
        own = [(SHARED, _turned(query, question, number)) for question in shared]
        has = {_key(query, question) for question in shared}
        # Random questions are taken first, so that none is dropped as a duplicate of a chosen one.
        own += [(RANDOM, next(drawn)) for _ in range(request.own - per_list)]
        has |= {_key(query, question) for _, question in own}
        own += [(ADAPTIVE, question) for question in _take_new(query, waiting, per_list, has)]
        spare = (question for question in drawn if _key(query, question) not in has)
        own += [
            (RANDOM, question)
            for question in islice(spare, request.shared + request.own - len(own))
        ]
        in_order = _in_order(request, own, list(islice(checks, request.checks)), random)
        rows += [
            (number + 1, place, kind, *shown) for place, (kind, shown) in enumerate(in_order, 1)
        ]
    roles = list(ROLES[query][:3])
    table = pd.DataFrame(rows, columns=["list", "position", KIND, *roles])
    return table.assign(**{role: np.array(ids, object)[table[role]] for role in roles})


def _key(query: Query, question: Question) -> Question:
    """Return a key that identifies a question regardless of the order of its options."""
    fixed = int(query == "anchored")
    return (*question[:fixed], *sorted(question[fixed:]))


def _turned(query: Query, question: Question, times: int) -> Question:
    """Rotate the options by `times` positions."""
    fixed = int(query == "anchored")
    cut = fixed + times % (3 - fixed)
    return (*question[:fixed], *question[cut:], *question[fixed:cut])


def _in_passes(query: Query, questions: Sequence[Question]) -> Iterator[Question]:
    """Yield the questions in endless passes, with the options rotated on each pass."""
    for turn in count() if questions else ():
        yield from (_turned(query, question, turn) for question in questions)


def _take_new(
    query: Query, waiting: deque[Question], wanted: int, has: set[Question]
) -> list[Question]:
    """Take the first questions that a list does not have, and add them to `has`."""
    taken: list[Question] = []
    passed: list[Question] = []
    while waiting and len(taken) < wanted:
        question = waiting.popleft()
        (passed if _key(query, question) in has else taken).append(question)
        has.add(_key(query, question))
    waiting.extendleft(reversed(passed))
    return taken


def _with_balanced_sides(
    query: Query, chosen: Indices, objects: int, random: np.random.Generator
) -> list[Question]:
    """Shuffle the questions, and put each option in the position where it has appeared least."""
    times, placed = [[0] * 3 for _ in range(objects)], []
    for question in random.permutation(chosen).tolist():
        ways = (_turned(query, tuple(question), turn) for turn in range(3))
        placed.append(min(ways, key=lambda way: sum(times[way[side]][side] for side in range(3))))
        for side, shown in enumerate(placed[-1]):
            times[shown][side] += 1
    return placed


def _checks(query: Query, objects: int, random: np.random.Generator) -> Iterator[Question]:
    """Yield attention checks, which show one object twice. The correct side rotates."""
    turns = count()
    for twice in cycle(random.permutation(objects).tolist()):
        other = (twice + 1 + int(random.integers(objects - 1))) % objects
        yield _turned(query, (twice, twice, other), next(turns))


def _in_order(
    request: Request,
    questions: list[tuple[str, Question]],
    checks: list[Question],
    random: np.random.Generator,
) -> list[tuple[str, Question]]:
    """Shuffle a list. Checks are spread evenly, and a repeat comes half a list after its question.

    A repeat has its options rotated, so that always pressing the same key does not look consistent.
    """
    moments = random.random(len(questions))
    # Repeats are of random questions, if there are enough of those.
    is_other = np.array([kind != RANDOM for kind, _ in questions])
    repeated = (is_other + random.random(len(questions))).argsort()[: request.repeats]
    moments[repeated] /= 2
    repeats = [(REPEAT, _turned(request.query, questions[row][1], 1)) for row in repeated]
    spread = (random.permutation(len(checks)) + random.uniform(0.2, 0.8, len(checks))) / max(
        len(checks), 1
    )
    rows = [*questions, *repeats, *((CHECK, check) for check in checks)]
    return [rows[row] for row in np.argsort([*moments, *moments[repeated] + 0.5, *spread])]
