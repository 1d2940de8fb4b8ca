"""A fitted model with the ids of its objects and workers, and its predictions for tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trainables.capabilities import HasIntervals, Rotatable, new_object_input
from trainables.contract import MapModel, Model
from trainables.data.answers import ROLES, UNKNOWN, Answers, Floats, Indices, Mask, Query
from trainables.data.objects import renamed
from trainables.data.readers.form import Columns, Form
from trainables.data.readers.rows import Rows
from trainables.registry import FAMILIES
from trainables.settings import Configuration
from trainables.stats.metrics import most_probable

#: The connected component of an object that was embedded without answers. Such an object can be
#: compared with objects of every component.
ANY_GROUP = -1
_CHUNK = 2**16


@dataclass(frozen=True)
class Evidence:
    """What a search found out about a model from further fits. None means not measured."""

    #: Whether any model of the search was shown to beat chance.
    beats_chance: bool | None = None
    #: Each worker's held-out `agreement` and `p_careless`. They are None for a worker without
    #: held-out answers.
    care: Mapping[str, list[float | None]] | None = None
    #: For each axis in use, its correlation with the matching axis of another fit.
    reproducibility: Sequence[float] = ()
    #: The tests of whether workers weight the dimensions differently, and their clusters.
    division: Mapping[str, Any] | None = None


@dataclass(frozen=True, eq=False)
class FittedModel:
    """One fitted model. `state` is its safetensors file, and the other fields its model.json."""

    family: str
    variant: str
    configuration: Configuration
    seed: int
    state: bytes = field(repr=False)
    query: Query
    objects: Sequence[str]
    workers: Sequence[str]
    #: Each object's connected component in the answers that the model was fitted to, if known.
    groups: Sequence[int] | None = None
    #: A map from raw ids to the names given by `data.objects`. `objects` holds the names.
    names: Mapping[str, str] = field(default_factory=dict)
    #: The kinds of id, "object" or "worker", that were given as integers and are returned as such.
    integer_ids: Sequence[str] = ()
    #: The `origin` of the features that it was fitted to.
    features: Mapping[str, Any] = field(default_factory=dict)
    #: `columns` and `form` say how to read further files in the format of the training data.
    columns: Columns = field(default_factory=dict)
    form: Form = field(default_factory=Form)
    evidence: Evidence = field(default_factory=Evidence)

    @classmethod
    def of_fit(
        cls,
        family: str,
        variant: str,
        configuration: Configuration,
        seed: int,
        state: bytes,
        answers: Answers,
        **more: Any,
    ) -> Self:
        """Return the model of a fit to `answers`, on its principal axes if it may be rotated."""
        model: Any = FAMILIES[family].load(state)
        if isinstance(model, MapModel) and isinstance(model, Rotatable):
            state = model.on_principal_axes().to_bytes()
        ids = answers.query, list(answers.objects), list(answers.workers)
        groups = answers.groups().tolist()
        return cls(family, variant, configuration, seed, state, *ids, groups, **more)

    @classmethod
    def from_json(cls, content: Mapping[str, Any], state: bytes) -> Self:
        def values_of(kind: Any) -> dict[str, Any]:
            return {key.name: content[key.name] for key in fields(kind) if key.name in content}

        parts: dict[str, Any] = {"form": Form(**content.get("form", {})), "state": state}
        parts["evidence"] = Evidence(**values_of(Evidence))
        return cls(**values_of(cls) | parts)

    def to_json(self) -> dict[str, Any]:
        content = {key.name: getattr(self, key.name) for key in fields(self)}
        del content["state"], content["evidence"]
        return content | {"form": asdict(self.form)} | vars(self.evidence)

    @cached_property
    def model(self) -> Model:
        """The family's own model, which identifies objects and workers by index."""
        return FAMILIES[self.family].load(self.state)

    @property
    def embeds_by(self) -> str | None:
        """The input needed to embed a new object: "images", "features", "names" or None."""
        reads = new_object_input(self.model)
        return self.features.get("reads", reads) if reads == "features" else reads

    def under_its_names(self, rows: Rows) -> Rows:
        """Return the rows with the model's object names, translating raw ids if they use those."""
        cells = set(self.objects_in(rows.table))
        ids = set(self.objects) - set(self.names.values()) | self.names.keys()
        if len(cells & set(self.objects)) > len(cells & ids):  # A name may be another object's id.
            return rows
        return replace(rows, table=renamed(rows.table, rows.query, self.names))

    def objects_in(self, table: pd.DataFrame) -> list[str]:
        return sorted(set(table[list(ROLES[self.query][:3])].to_numpy().ravel()))

    def scores(self, table: pd.DataFrame) -> tuple[NDArray[np.object_], Floats]:
        """Return each row's options sorted by id, and their log-probabilities.

        Sorting ensures that a prediction cannot depend on the side on which an option was shown, or
        on the answer that was given.
        """
        options, triplets, worker = self._indexed(table)
        return options, self._by_option(self.model.log_probabilities(triplets, worker))

    def intervals(self, table: pd.DataFrame) -> Floats | None:
        """Return the intervals of the options' probabilities, or None if the model has none."""
        if not isinstance(self.model, HasIntervals):
            return None
        return self._by_option(self.model.probability_intervals(*self._indexed(table)[1:]))

    def predict(self, table: pd.DataFrame, with_intervals: bool = True) -> pd.DataFrame:
        """Add the columns `predicted` and `p_predicted`, and `p_answer` if any row has an answer.

        A model with intervals also adds `p_low` and `p_high`. All of these columns are blank in
        `unrelated` rows. If options tie, the id that sorts first is predicted.
        """
        answer, (options, logs) = ROLES[self.query][3], self.scores(table)
        rows, best = np.arange(len(table)), most_probable(logs).argmax(axis=1)
        blank = self.unrelated(table)
        probabilities = np.where(blank[:, None], np.nan, np.exp(logs))
        result = table.assign(
            predicted=pd.Series(options[rows, best], table.index, object).mask(blank, None)
        )
        given = options == table[answer].to_numpy(dtype=object)[:, None]
        if given.any():
            own = probabilities[rows, given.argmax(axis=1)]
            result = result.assign(p_answer=np.where(given.any(axis=1), own, np.nan))
        else:
            result = result.drop(columns=answer)
        result = result.assign(p_predicted=probabilities[rows, best])
        if not with_intervals or (ends := self.intervals(table)) is None:
            return result
        low, high = np.where(blank, np.nan, ends[:, rows, best])
        return result.assign(p_low=low, p_high=high)

    def unrelated(self, table: pd.DataFrame) -> Mask:
        """Mark the rows that get no prediction, because the model cannot compare their objects."""
        return self.across_groups(table) & (not self.embeds_by)

    def across_groups(self, table: pd.DataFrame) -> Mask:
        """Mark the rows whose objects are in different connected components of the model's data."""
        group = pd.Series(self.groups or 0, pd.Index(list(self.objects), dtype=object))
        groups = table[list(ROLES[self.query][:3])].apply(lambda ids: ids.map(group)).astype(float)
        groups = groups.mask(groups == ANY_GROUP)
        return np.asarray(groups.min(axis=1) < groups.max(axis=1))

    def _indexed(self, table: pd.DataFrame) -> tuple[NDArray[np.object_], Indices, Indices]:
        ids = table[list(ROLES[self.query][:3])].to_numpy(dtype=object, copy=True)
        first = 1 if self.query == "anchored" else 0
        options = ids[:, first:] = np.sort(ids[:, first:], axis=1)
        triplets = pd.Index(self.objects).get_indexer(pd.Index(ids.ravel())).reshape(-1, 3)
        worker = np.full(len(table), UNKNOWN)
        if "worker" in table:
            worker = pd.Index(list(self.workers), dtype=object).get_indexer(
                pd.Index(table["worker"])
            )
        return options, triplets, worker

    def _by_option(self, by_pair: Floats) -> Floats:
        """Reorder the last axis for the odd one out: the first pair leaves out the last object."""
        return by_pair[..., ::-1] if self.query == "odd_one_out" else by_pair


def pair_measures(
    model: MapModel, groups: Indices, first: Indices, second: Indices
) -> dict[str, Floats]:
    """Return the similarity and distance of pairs, with NaN across connected components."""
    points = model.points.reshape(len(groups), -1)
    one, other = groups[first], groups[second]
    known = np.flatnonzero((one == other) | (one == ANY_GROUP) | (other == ANY_GROUP))
    log, distance = np.full((2, len(first)), np.nan)
    for rows in np.split(known, range(_CHUNK, len(known), _CHUNK)):
        log[rows] = model.log_similarities(first[rows], second[rows])
        distance[rows] = np.linalg.norm(points[first[rows]] - points[second[rows]], axis=1)
    return {"similarity": np.exp(log), "log_similarity": log, "distance": distance}
