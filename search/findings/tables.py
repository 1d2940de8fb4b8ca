"""What a model says about the objects, the workers and the triplets, as tables under their ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from search.findings import attributes
from search.findings.people import People
from search.findings.space import Space
from trainables.capabilities import HasIntervals, HasWorkerTraits, WorkerTrait, worker_traits
from trainables.contract import MapModel
from trainables.data.answers import ROLES, UNKNOWN, Answers, Floats, Indices, Mask
from trainables.data.questions import Questions
from trainables.fitted.model import FittedModel, pair_measures
from trainables.stats import metrics
from trainables.stats.care import above_chance, careless_probability
from trainables.stats.pooling import pooled_values, with_pooling_shown

#: With more objects than this, and so over two million pairs, no table of all pairs is written.
MOST_PAIRED = 2000
#: The tables that any model with a map has, beside those of its family.
TABLES = (
    *("similarities", "similarity_matrix", "axes", "places", "neighbours", "attributes"),
    *("aggregated", "difficulty", "care", "tree", "worker_weights"),
    *("viewpoints", "viewpoint_tests", "viewpoint_weights", "viewpoint_maps"),
)

#: Each worker's `agreement` and `p_careless`, which are None for one who could not be judged.
Care = Mapping[str, list[float | None]]


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """Log-probabilities of some answers under a fit that never saw them."""

    rows: Indices
    own: Floats  # under each worker's own parameters
    for_average_worker: Floats  # under the average worker's parameters


class Findings:
    """The tables of a model that was fitted to the `training` answers, or by default to all.

    `objects` and `workers` have the user's own columns. Workers were judged on the `held_out`
    answers. A model without held-out evidence judges them on its training answers.
    """

    def __init__(
        self,
        fitted: FittedModel,
        answers: Answers,
        training: Mask | None = None,
        held_out: Mask | None = None,
        objects: pd.DataFrame | None = None,
        workers: pd.DataFrame | None = None,
        seed: int = 0,
    ) -> None:
        self.model, self.answers = cast(MapModel, fitted.model), answers
        self.training = answers if training is None else answers.take(training)
        self.object_columns = pd.DataFrame() if objects is None else objects
        self.worker_columns = pd.DataFrame() if workers is None else workers
        self._configuration, self.evidence = fitted.configuration, fitted.evidence
        self.is_held_out = self.evidence.care is not None
        # Where no model beats chance, nothing tells a careful worker from a careless one.
        self._beats_chance = self.evidence.beats_chance is not False
        self._judged = answers
        if self.is_held_out and held_out is not None:
            self._judged = answers.take(held_out)
        self._objects = pd.Index(answers.objects, dtype=object)
        self.space = Space(
            self.model, answers, self.training, self._configuration, self._among, seed
        )
        self.people = People(self.model, self.space, self.training, self.evidence.division)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = self.own | {"aggregated": self.aggregated(), "difficulty": self.difficulty}
        tables |= {"axes": self.axes, "places": self.space.places()}
        tables |= {"neighbours": self.space.neighbours(), "tree": self.space.merges()}
        tables |= self.people.tables()
        if self.answers.workers:
            tables["care"] = self.care
        if "workers" in tables:
            tables["workers"] = self.workers()
        if len(self.attributes):
            tables["attributes"] = self.attributes
        if len(self._objects) <= MOST_PAIRED:
            tables |= {"similarities": self._all_pairs, "similarity_matrix": self._square()}
        return tables

    @cached_property
    def own(self) -> dict[str, pd.DataFrame]:
        tables = dict(self.model.tables(self.answers))
        return tables | ({"axes": self.axes} if "axes" in tables else {})

    @cached_property
    def axes(self) -> pd.DataFrame:
        table = self.space.axes()
        table.insert(2, "reproducibility", pd.Series(self.evidence.reproducibility, dtype=float))
        return table

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """The `private_attributes` without the workers' classes, for files and the report."""
        table = self.private_attributes.copy()
        table.loc[table["about"] == "workers", ["highest", "lowest"]] = pd.NA
        return table

    @cached_property
    def private_attributes(self) -> pd.DataFrame:
        """How well each of the user's columns explains each axis, and how the workers answer.

        It quotes values of `data.workers`, which only participants.parquet may hold on disk.
        """
        tables = [attributes.of_axes(self.space, self.object_columns).assign(about="objects")]
        if self.worker_columns.size:
            found = attributes.of_workers(self.people, self.care["agreement"], self.worker_columns)
            tables.append(found.assign(about="workers"))
        table = pd.concat(tables, ignore_index=True)
        return table[["about", *table.columns[:-1]]]

    def with_participants(self, workers: pd.DataFrame) -> pd.DataFrame:
        return attributes.beside(workers, self.worker_columns, "worker")

    @cached_property
    def _all_pairs(self) -> pd.DataFrame:
        return self.similarities(range(len(self._objects)))

    def _among(self, objects: Indices) -> Floats:
        """Return the square matrix of some objects' log similarities."""
        if is_paired := len(self._objects) <= MOST_PAIRED:
            count, values = len(self._objects), self._all_pairs["log_similarity"].to_numpy()
        else:
            first, second = objects[np.array(np.triu_indices(count := len(objects), 1))]
            values = pair_measures(self.model, self.answers.groups(), first, second)[
                "log_similarity"
            ]
        matrix = np.zeros((count, count))
        matrix[np.triu_indices(count, 1)] = values
        return (matrix + matrix.T)[np.ix_(objects, objects)] if is_paired else matrix + matrix.T

    def _square(self) -> pd.DataFrame:
        """Return the similarity matrix. Its column of ids is named "", which no id can be."""
        table = pd.DataFrame(
            np.exp(self._among(np.arange(len(self._objects)))), None, self._objects
        )
        return pd.concat([pd.DataFrame({"": self._objects}), table], axis=1)

    def similarities(self, objects: Sequence[int]) -> pd.DataFrame:
        """Return a row for each pair, which is blank if no chain of triplets connects it."""
        first, second = np.array(objects, np.int64)[np.array(np.triu_indices(len(objects), 1))]
        groups = self.answers.groups()
        measures = pair_measures(self.model, groups, first, second)
        if isinstance(self.model, HasIntervals):
            ends = self.model.similarity_intervals(first, second)
            low, high = np.where(groups[first] == groups[second], np.exp(ends), np.nan)
            measures |= {"similarity_low": low, "similarity_high": high}
        group = pd.Series(groups[first] + 1, dtype="Int64").where(groups[first] == groups[second])
        ids = {"object_1": self._ids(first), "object_2": self._ids(second), "group": group}
        return pd.DataFrame(ids | measures)

    def aggregated(self) -> pd.DataFrame:
        """Return the average worker's likeliest answer to each question, the first if tied."""
        questions = Questions.of(self.answers)
        rows, votes = np.arange(len(questions)), questions.votes()
        scored = questions.by_option(self.model.for_average_worker(questions.asked))
        best = metrics.most_probable(scored).argmax(axis=1)
        cells = (*questions.asked.T, questions.options[rows, best])
        return pd.DataFrame(
            dict(zip(ROLES[self.answers.query], map(self._ids, cells), strict=True))
            | {"probability": np.exp(scored[rows, best]), "answers": votes.sum(axis=1)}
            | {"agreement": votes[rows, best] / votes.sum(axis=1)}
        )

    @cached_property
    def difficulty(self) -> pd.DataFrame:
        scored = self.model.for_average_worker(self.answers.triplets)
        entropy = metrics.mean_entropy(scored, self.answers)
        table = pd.DataFrame({"object": self._objects, "group": self.answers.groups() + 1})
        table = table.assign(answers=self.answers.per_object(), difficulty=entropy)
        return table.assign(rank=_ranks(table, "difficulty"))

    @cached_property
    def care(self) -> pd.DataFrame:
        answers, model, care = self.answers, self.model, self.evidence.care
        if care is None:
            worker = (
                answers.worker if _judged_as_themselves(model) else np.full(len(answers), UNKNOWN)
            )
            care = _care(model.log_probabilities(answers.triplets, worker), answers)
        groups = pd.Series(answers.groups()[answers.triplets[:, 0]] + 1).groupby(answers.worker)
        careless = np.array(care["p_careless"], float) * (1 if self._beats_chance else np.nan)
        table = pd.DataFrame(
            {
                "worker": pd.Series(answers.workers, dtype=object),
                "group": groups.min().astype("Int64").where(groups.min() == groups.max()),
                "answers": answers.per_worker(),
                "agreement": np.array(care["agreement"], float),
                "p_careless": careless,
                "careless": careless > 0.5,
            }
        )
        table["above_chance"] = (
            above_chance(table["agreement"].to_numpy(), self._judged) & self._beats_chance
        )
        if trait := self.ranking_trait:
            ranked = table.assign(value=self.own["workers"][trait.column])
            return table.assign(rank=_ranks(ranked, "value"))
        return table.assign(rank=_ranks(table, "agreement").where(~np.isnan(careless)))

    def workers(self) -> pd.DataFrame:
        """Return the model's own columns about workers, if any, and then those of `care`."""
        if "workers" not in self.own:
            return self.care
        intervals: Mapping[str, Floats] = {}
        if isinstance(self.model, HasWorkerTraits):
            intervals = self.model.worker_intervals(self.training, self._configuration)
        table = with_pooling_shown(self.own["workers"].assign(**intervals))
        return table.join(self.care.drop(columns=["worker", "answers"]))

    @cached_property
    def pooled(self) -> dict[str, float]:
        """The common value of each worker parameter that is practically equal for all workers."""
        return pooled_values(self.own.get("workers", pd.DataFrame()))

    @property
    def is_judged_by_own_weights(self) -> bool:
        """Whether `care` scores a worker under their own weights, and not the average worker's."""
        return bool(self.people.viewpoints) and _judged_as_themselves(self.model)

    @property
    def worker_traits(self) -> list[WorkerTrait]:
        """The model's traits in which the workers differ."""
        return [trait for trait in worker_traits(self.model) if trait.column not in self.pooled]

    @property
    def ranking_trait(self) -> WorkerTrait | None:
        """The trait by which workers are ranked. Without one, they are ranked by agreement."""
        factors = (trait for trait in self.worker_traits if not trait.is_share)
        return next(factors, None) if self._beats_chance else None

    def _ids(self, indices: Indices) -> "pd.Series[str]":
        return pd.Series(self._objects.astype(str).take(indices))


def held_out_care(model: MapModel, answers: Answers, held_out: Sequence[HeldOutScores]) -> Care:
    """Judge workers on held-out answers, as a model can overfit even random clicks."""
    if not held_out:
        return dict.fromkeys(["agreement", "p_careless"], [None] * len(answers.workers))
    scored = [
        part.own if _judged_as_themselves(model) else part.for_average_worker for part in held_out
    ]
    rows = np.concatenate([part.rows for part in held_out])
    return _care(np.concatenate(scored), answers.take(rows))


def _judged_as_themselves(model: MapModel) -> bool:
    """Return True if workers are judged under their own parameters, and not the average worker's.

    That needs a model without abilities, since an ability near 0 would explain any answers.
    """
    return all(trait.is_share for trait in worker_traits(model))


def _care(scored: Floats, answers: Answers) -> Care:
    counts = answers.per_worker()
    agreed = np.bincount(answers.worker, metrics.credit(scored), len(counts))
    columns = {
        "agreement": agreed / np.maximum(counts, 1),
        "p_careless": careless_probability(scored, answers),
    }
    return {
        name: [float(value) if count else None for value, count in zip(values, counts, strict=True)]
        for name, values in columns.items()
    }


def _ranks(table: pd.DataFrame, column: str) -> "pd.Series[int]":
    """Rank rows within each component, from 1 for the highest. Rows without one rank together."""
    rounded = table.assign(**{column: table[column].round(12)})  # Rounding error breaks no tie.
    ranked = rounded.groupby("group", dropna=False)[column].rank(ascending=False, method="min")
    return ranked.astype("Int64")
