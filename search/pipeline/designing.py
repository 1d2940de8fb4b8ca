"""From the objects of a study, and any earlier run, to the lists of questions and the task page."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from search.collection import expectations
from search.collection.lists import CHECK, question_lists
from search.collection.request import Request
from search.collection.site.writing import write_site
from search.collection.stimuli import Stimuli, read_stimuli
from search.pipeline.pilot_split import reindexed, triplet_lots
from search.store import files
from search.store.locking import require_writable
from search.store.outputs import check_not_reserved
from search.store.reader import RunReader
from trainables.active.choosing import FEWEST_PER_OBJECT, RANDOM_SHARE, informative_questions
from trainables.data.answers import KIND, ROLES, UNKNOWN, Answers, Indices, Mask, triplet_clusters
from trainables.data.readers.tables.frames import Frame
from trainables.data.splits import TEST
from trainables.errors import InputError, counted, listing

QUESTIONS, SITE = "questions", "site"


@dataclass(frozen=True, eq=False)
class Design:
    """The table of `questions`, its `summary` in lines, and what the user should know."""

    questions: pd.DataFrame
    summary: list[str]
    notices: list[str]


def design(
    objects: Path | Frame, earlier: Path | None, out: Path | None, query: Any, **numbers: Any
) -> Design:
    """Make the lists that `Request.parse` describes, and write them to `out` if it is given."""
    run = RunReader(earlier) if earlier else None
    request = Request.parse(query or (run.data.query if run else "anchored"), **numbers)
    if out:
        _require_apart(out, [objects, earlier])
    stimuli = read_stimuli(objects)
    request.require_enough_triplets(count := len(stimuli.ids))
    if run:
        questions, known, notices = _next_batch(request, stimuli, run)
    else:
        request.require_enough_questions(count)
        questions = question_lists(request, stimuli.ids, np.random.default_rng(request.seed))
        known, notices = 0, []
    notices = [*stimuli.notices, *notices, *expectations.if_too_small(request, count, known)]
    if out:
        _require_unused(out, questions)
        files.write_table(out, QUESTIONS, questions)
        write_site(out / SITE, questions, request.query, stimuli)
    return Design(questions, expectations.summary(request, questions, stimuli, known), notices)


def _next_batch(
    request: Request, stimuli: Stimuli, run: RunReader
) -> tuple[pd.DataFrame, int, list[str]]:
    """Return the next batch's lists, the number of the run's usable answers, and notices.

    The questions are chosen to add most to the run's answers. Test answers do not affect the
    choice, and their triplets are not chosen.
    """
    if request.query != run.data.query:
        raise InputError(
            f"{run.path}: its answers are {run.data.query}, and query is {request.query}. A study "
            "has one kind of question, so leave query out."
        )
    answers, is_test, notices = _known_answers(stimuli, run)
    # A batch with the same seed as the first must not repeat the first batch's random questions.
    random = np.random.default_rng([request.seed, int(run.data.fingerprint, 16)])
    per_list = min(math.floor((1 - RANDOM_SHARE) * request.own), request.own - request.repeats)
    chosen = None
    if len(answers) < FEWEST_PER_OBJECT * np.count_nonzero(answers.per_object()):
        notices.append(
            f"All questions are random. With under {FEWEST_PER_OBJECT} answers for each object, "
            "the run knows too little to choose better ones."
        )
    elif per_list > 0:
        share = run.manifest.spec.split.test
        is_barred = partial(
            _are_for_tests, answers, is_test, share if isinstance(share, float) else 0
        )
        # Without its test answers, a split by object would spend the batch on its test objects.
        training = answers if run.unit == "object" else answers.take(~is_test)
        chosen = informative_questions(
            training,
            per_list * request.workers,
            request.seed,
            is_barred if run.unit == "triplet" else None,
        )
    questions = question_lists(request, stimuli.ids, random, chosen)
    _require_connected(answers, questions)
    return questions, len(answers), notices


def _are_for_tests(answers: Answers, is_test: Mask, share: float, triplets: Indices) -> Mask:
    """Mark the triplets that are in the run's test split, or would join it if they were asked."""
    both = triplet_clusters(np.concatenate([answers.triplets, triplets]))
    known, own = np.split(both, [len(answers)])
    would_join = ~np.isin(own, known) & (triplet_lots(answers.objects, triplets) < share)
    return np.isin(own, known[is_test]) | would_join


def _known_answers(stimuli: Stimuli, run: RunReader) -> tuple[Answers, Mask, list[str]]:
    """Return the run's answers about these objects, a mask of the test answers, and notices."""
    ids = stimuli.ids
    index, triplets = reindexed(run, list(ids), stimuli.words)
    rows = (triplets != UNKNOWN).all(axis=1)
    if not (rows & (run.split.fold != TEST)).any():
        raise InputError(
            f"{run.path}: has no answers about these objects. Its objects are "
            f"{listing(run.answers.objects, 3)}, and these are {listing(ids, 3)}. Give them the "
            "same ids."
        )
    answers = replace(run.answers, objects=ids, triplets=triplets).take(rows)
    notices = []
    if new := [ids[place] for place in np.setdiff1d(np.arange(len(ids)), index)]:
        notices.append(
            f"The run has no answers about {counted(len(new), 'object')}: {listing(new, 5)}."
        )
    if gone := [run.answers.objects[place] for place in np.flatnonzero(index == UNKNOWN)]:
        notices.append(
            f"This batch leaves out {len(gone):,} of the run's objects: {listing(gone, 5)}."
        )
    return answers, run.split.fold[rows] == TEST, notices


def _require_connected(answers: Answers, questions: pd.DataFrame) -> None:
    asked = questions.loc[questions[KIND] != CHECK, list(ROLES[answers.query][:3])].to_numpy()
    shown = pd.Index(answers.objects).get_indexer(pd.Index(asked.ravel())).reshape(-1, 3)
    groups = replace(answers, triplets=np.concatenate([answers.triplets, shown])).groups()
    if apart := len(groups) - np.bincount(groups).max():
        raise InputError(
            f"This batch is too small: together with the run's answers, it leaves "
            f"{counted(apart, 'object')} unconnected to the rest. Raise workers or questions."
        )


def _require_apart(out: Path, inputs: list[Path | Frame | None]) -> None:
    """Refuse a folder within an input, where a copy of each image would become an object."""
    for folder in inputs:
        if isinstance(folder, Path) and out.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{out}: lies within the input {folder}. Choose another --out.")
    check_not_reserved(out)
    require_writable(out)


def _require_unused(out: Path, questions: pd.DataFrame) -> None:
    """Refuse a folder that holds anything but this design, as workers may be using other lists."""
    if not (stored := out / f"{QUESTIONS}.parquet").is_file():
        if not files.is_unused(out):
            raise InputError(f"{out}: is not a new or empty folder. Choose another --out.")
    elif stored.read_bytes() != questions.to_parquet(index=False):
        raise InputError(
            f"{out}: holds other lists, which workers may have begun. Choose another --out, or "
            "delete that folder."
        )
