"""Ranking external models by how well they explain the answers. It runs without Ray."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from search.config import splitting
from search.config.sources import credit, load_with_chains
from search.config.spec import DataSpec, SplitSpec
from search.config.summary import about_workers, reading_summary
from search.engine import allowance
from search.errors import one_line
from search.findings.alignment import transform
from search.findings.alignment.scoring import Runner, embedding_scores, score_all
from search.findings.alignment.tables import Tables
from search.findings.ids import with_integer_ids
from search.pipeline.candidates import load_candidates
from search.reporting.alignment.study import FOLDS, AlignedStudy
from search.reporting.progress import Advance
from search.store.manifest import DataSummary
from trainables.data.answers import Indices
from trainables.data.dataset import Dataset
from trainables.data.features import Vectors
from trainables.data.readers.rows import notices_on
from trainables.data.readers.tables.frames import Frame
from trainables.data.splits import unit_of
from trainables.errors import InputError
from trainables.stats.crossed import FEWEST_WORKERS
from trainables.stats.intervals import ENOUGH_WORKERS
from trainables.stats.rsa import ChoiceRates

FEWEST_OBJECTS, FEWEST_QUESTIONS = 5, 10
_MOST_THREADS = 8


def align(
    data: DataSpec,
    frame: Frame | None,
    given: Mapping[str, Any],
    seed: int,
    advance: Advance,
) -> AlignedStudy:
    """Score the `given` candidates, as `load_candidates` takes them, on the answers."""
    if not (isinstance(seed, int) and 0 <= seed < 2**32):
        raise InputError(f"seed must be a whole number from 0 to {2**32 - 1:,}, got {seed!r}.")
    if data.features:
        raise InputError("An alignment does not use data.features. Give them as a candidate.")
    dataset = load_with_chains(data, {}, frame)
    dataset.require_direction()
    answers, (fold, unit, on_split) = dataset.answers, _folds(dataset, seed)
    candidates, doubts = load_candidates(given, dataset, advance)
    rates = ChoiceRates(answers)
    with _threads(advance) as run:
        rows = score_all(candidates, answers, rates, fold, seed, run)
        found = Tables(answers, rows, embedding_scores(answers, fold, seed, run), rates, fold, run)
        names = ("alignment", "differences", "by_object", "pairs")
        tables: dict[str, pd.DataFrame] = {name: getattr(found, name) for name in names}
    descriptions = {name: candidate.description for name, candidate in candidates.items()}
    tables["alignment"]["description"] = tables["alignment"]["candidate"].map(descriptions)
    vectors = {
        name: _vector_table(candidate.features.vectors, dataset)
        for name, candidate in candidates.items()
        if candidate.features and candidate.features.model
    }
    notices = [*notices_on(dataset.rows), *dataset.notices, *about_workers(answers), *doubts]
    notices += on_split
    has_vectors = any(candidate.features for candidate in candidates.values())
    summary = reading_summary(answers, dataset.rows)
    return AlignedStudy(
        data=DataSummary(**summary, simulated=bool(data.simulate), credit=credit(data)),
        asked=data,
        dataset=dataset,
        tables={
            name: with_integer_ids(table, dataset.integer_ids) for name, table in tables.items()
        },
        vectors=vectors,
        on_candidates=sorted({item.method for item in candidates.values() if item.method}),
        ceiling=found.ceiling,
        are_repeats_typical=found.are_repeats_typical,
        unit=unit,
        seed=seed,
        warnings=[*filter(None, [dataset.reversal, *dataset.rows.warnings])],
        notices=[*notices, *_on_results(found, has_vectors)],
    )


def _vector_table(vectors: Vectors, dataset: Dataset) -> pd.DataFrame:
    table = pd.DataFrame(vectors, dataset.answers.objects).add_prefix("x")
    return with_integer_ids(table.reset_index(names="object"), dataset.integer_ids)


def _folds(dataset: Dataset, seed: int) -> tuple[Indices, str, list[str]]:
    """Return each answer's fold as a search would assign it, the split's unit, and notices."""
    answers = dataset.answers
    objects, questions = len(answers.objects), int(answers.question_clusters().max()) + 1
    if objects < FEWEST_OBJECTS or questions < FEWEST_QUESTIONS:
        raise InputError(
            f"An alignment needs at least {FEWEST_OBJECTS} objects and {FEWEST_QUESTIONS} distinct "
            f"triplets or questions, and the answers have {objects:,} and {questions:,}."
        )
    spec, notices = splitting.resolved(dataset, SplitSpec(test=0, folds=FOLDS), seed, False)
    return splitting.split_of(dataset, spec, seed).fold, unit_of(spec.by, answers), notices


@contextmanager
def _threads(advance: Advance) -> Iterator[Runner]:
    """Yield a runner of parallel tasks. Each uses one core, so results do not depend on cores."""
    pool = ThreadPoolExecutor(min(allowance.cores(), _MOST_THREADS))

    def run(stage: str, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        results: list[Any] = []
        for future in [pool.submit(task) for task in tasks]:
            advance(len(results), len(tasks), one_line(stage))
            results.append(future.result())
        return results

    with threadpool_limits(1):
        try:
            yield run
        finally:
            pool.shutdown(cancel_futures=True)


def _on_results(found: Tables, has_vectors: bool) -> Iterator[str]:
    if has_vectors and len(found.answers.objects) < transform.GROUPS:
        yield f"A linear transform needs at least {transform.GROUPS} objects, so none is fitted."
    if (workers := found.sampling.workers) < FEWEST_WORKERS:
        yield (
            f"The answers name fewer than {FEWEST_WORKERS} workers, so the intervals allow for the "
            "sampling of objects only. They hold for these workers, and not for others."
        )
    elif workers < ENOUGH_WORKERS // 2:
        yield (
            f"The intervals are wide, because they generalise from only {workers} workers. More "
            "workers would narrow them more than further answers from the same ones."
        )
    if found.embedding is None:
        yield "The embedding could not be fitted to these answers, so its columns are blank."
    table = found.alignment
    below = table[
        (table["accuracy_high"] < table["chance_accuracy"]) & (table["transform"] == "raw")
    ]
    for name in below["candidate"]:
        yield (
            f'Candidate "{name}" does clearly worse than guessing. Check that its distances are '
            "not similarities or the reverse, and that the answers name the more similar option."
        )
