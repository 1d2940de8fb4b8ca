"""Extending a pilot's split: its clusters keep their folds, and new clusters are assigned.

A *part* is a validation fold or the test split. In a split by object, an object's *place* is its
position in the order in which objects are held out.

Only the run that is continued counts. A triplet that it lacks is assigned anew, even if an earlier
run had it.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from search.config.plan import Plan, places_of
from search.config.splitting import test_of
from search.store.reader import RunReader
from trainables.data import splits
from trainables.data.answers import UNKNOWN, Floats, Indices, Mask, triplet_clusters
from trainables.data.dataset import Dataset
from trainables.data.ordering import ranks
from trainables.data.splits import TEST, TRAIN, UNDEALT, Split


@dataclass(frozen=True, eq=False)
class PilotMatch:
    """The pilot's `objects`, `triplets` and `workers` as indices into a later dataset.

    Those that the dataset lacks are UNKNOWN. `rows` gives the pilot's row for each answer of the
    dataset.
    """

    objects: Indices
    triplets: Indices
    workers: Indices
    rows: Indices

    @classmethod
    def of(cls, dataset: Dataset, pilot: RunReader) -> Self:
        new, old = dataset.answers, pilot.answers
        objects, triplets = reindexed(pilot, dataset.ids, new.objects)
        workers = np.append(pd.Index(new.workers).get_indexer(pd.Index(old.workers)), UNKNOWN)
        workers = workers[old.worker]
        columns = list(np.concatenate([triplets, new.triplets]).T)
        if new.workers and old.workers:
            columns.append(np.concatenate([workers, new.worker]))
        before, now = (_numbered(keys) for keys in np.split(ranks(columns), [len(old)]))
        return cls(objects, triplets, workers, before.get_indexer(now))

    @property
    def total(self) -> int:
        return len(self.triplets)

    @property
    def found(self) -> int:
        return int(np.count_nonzero(self.rows != UNKNOWN))


def reindexed(pilot: RunReader, ids: list[str], names: tuple[str, ...]) -> tuple[Indices, Indices]:
    """Return a pilot's objects and triplets as indices into another list of objects, or UNKNOWN.

    Objects are matched by id, or by name if that gives more matches.
    """
    own, id_of = pilot.answers.objects, {name: raw for raw, name in pilot.names.items()}
    by_id = pd.Index(ids).get_indexer(pd.Index([id_of.get(name, name) for name in own]))
    by_name = pd.Index(names).get_indexer(pd.Index(own))
    objects = max(by_id, by_name, key=lambda found: np.count_nonzero(found != UNKNOWN))
    triplets = objects[pilot.answers.triplets]
    if pilot.answers.query == "odd_one_out":
        triplets[:, :2].sort(axis=1)
    return objects, triplets


def _numbered(keys: Indices) -> pd.MultiIndex:
    """Number the repeats of each answer, so that each repeat is matched only once."""
    return pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys).cumcount()])


def continued_split(
    plan: Plan, pilot: RunReader, match: PilotMatch
) -> tuple[Split, Indices | None]:
    """Return the split of the plan's answers, and in a split by object the objects' places."""
    dataset, spec, answers = plan.dataset, plan.spec.split, plan.dataset.answers
    test, places = test_of(dataset, spec), None
    own_test = test if isinstance(test, np.ndarray) else np.zeros(len(answers), dtype=bool)
    unscored = splits.unscored_answers(dataset, pilot.split.unscored is not None) & ~own_test
    if spec.by == "object":
        places = _continued_places(len(answers.objects), pilot, match)
        cluster = splits.object_clusters(answers, places)
        part_of = _parts_of_places(places, pilot, match, spec.folds)
    else:
        cluster, part_of = plan.split.cluster, _inherited_parts(plan, pilot, match)
        lots = np.random.RandomState(plan.search.seed).rand(len(part_of))
        if plan.unit == "triplet":
            lots[cluster] = triplet_lots(dataset.ids, answers.triplets)
        share = 0.0 if isinstance(test, np.ndarray) else test
        for rows, tested in ((~own_test & ~unscored, share), (unscored, 0.0)):
            shares = splits.shares_of(spec.folds, tested, spec.by)
            part_of = splits.deal_rest(part_of, cluster[rows], shares, lots)
    fold = np.where(own_test, TEST, part_of[cluster])
    split = Split(spec.folds, fold, cluster, unscored=unscored if unscored.any() else None)
    split = split if places is None else splits.with_unseen_objects(split, answers, places)
    return splits.require_scores(split), places


def triplet_lots(ids: Sequence[str], triplets: Indices) -> Floats:
    """Return a pseudo-random number from 0 to 1 that depends only on a triplet's object ids.

    The new triplets with the lowest numbers join the test split. A design can therefore avoid them
    when it chooses hard questions, and the test split stays as hard as a random sample.
    """
    hashes = [int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) for name in ids]
    return np.asarray(np.array(hashes, np.uint64)[triplets].sum(axis=1) / 2.0**64)


def _inherited_parts(plan: Plan, pilot: RunReader, match: PilotMatch) -> Indices:
    """Return each cluster's part in the pilot, or UNDEALT for a new one."""
    answers, cluster = plan.dataset.answers, plan.split.cluster
    known: Mask
    if plan.unit in ("triplet", "worker"):  # These match even if the pilot's answers are absent.
        keys = np.concatenate([match.workers, answers.worker]) + 1
        if plan.unit == "triplet":
            keys = triplet_clusters(np.concatenate([match.triplets, answers.triplets]))
        before, now = np.split(keys, [match.total])
        cluster_of = np.full(keys.max() + 1, UNKNOWN)
        cluster_of[now] = cluster
        known = cluster_of[before] != UNKNOWN
        votes = {"cluster": cluster_of[before[known]], "fold": pilot.split.fold[known]}
    else:
        known = match.rows != UNKNOWN
        votes = {"cluster": cluster[known], "fold": pilot.split.fold[match.rows[known]]}
    counts = pd.DataFrame(votes).value_counts(sort=False).reset_index()
    if not isinstance(plan.spec.split.test, float):  # The user's test rows may split a cluster.
        counts["count"] = counts["count"].where(counts["fold"] != TEST, 0)
    best = counts.sort_values(["count", "fold"]).drop_duplicates("cluster", keep="last")
    part_of = np.full(cluster.max() + 1, UNDEALT)
    part_of[best["cluster"]] = best["fold"]
    return part_of


def _continued_places(count: int, pilot: RunReader, match: PilotMatch) -> Indices:
    """Keep the order of the pilot's objects, and put new ones after them."""
    before = places_of(pilot.answers, pilot.search.seed, pilot.manifest.pilot)
    places, known = len(before) + np.arange(count), match.objects != UNKNOWN
    places[match.objects[known]] = before[known]
    return ranks([places])


def _parts_of_places(places: Indices, pilot: RunReader, match: PilotMatch, folds: int) -> Indices:
    """Return the part of each place in the order of the objects.

    Each answer's part is decided by one of its objects. A place whose object decided no answer of
    the pilot gets the part of the next place whose object did.
    """
    before = places_of(pilot.answers, pilot.search.seed, pilot.manifest.pilot)
    leader = match.objects[np.argsort(before)[splits.object_clusters(pilot.answers, before)]]
    fold, has_own_test = pilot.split.fold, not isinstance(pilot.manifest.spec.split.test, float)
    rows = (leader != UNKNOWN) & ~((fold == TEST) & has_own_test)
    parts = np.full(len(places), np.nan)
    parts[places[leader[rows]]] = fold[rows]
    rest = np.arange(len(places)) % folds if folds > 1 else np.full(len(places), TRAIN)
    return pd.Series(parts).bfill().fillna(pd.Series(rest)).to_numpy(np.int64)
