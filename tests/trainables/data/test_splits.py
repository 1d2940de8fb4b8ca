from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainables.data.dataset import Dataset
from trainables.data.sources.simulate import Simulation, simulate
from trainables.data.splits import TEST, TRAIN, make_split
from trainables.errors import InputError


def rows_with_blocks(**simulation):
    rows = simulate(Simulation(**{"objects": 12, "answers": 2000} | simulation)).rows
    blocks = {"who": rows.table["worker"], "block": (rows.table.index % 7).astype(str)}
    return replace(rows, extra=pd.DataFrame(blocks))


@given(
    by=st.sampled_from(["triplet", "worker", ["who", "block"]]),
    folds=st.integers(1, 6),
    seed=st.integers(0, 99),
    query=st.sampled_from(["anchored", "odd_one_out"]),
)
def test_what_belongs_together_stays_together(by, folds, seed, query):
    dataset = Dataset.from_rows(rows_with_blocks(query=query))
    split = make_split(dataset, by, 0.2, folds, seed)
    table, extra = dataset.rows.table.to_numpy(), dataset.rows.extra.to_numpy()
    keys = {
        "triplet": [frozenset(row[:3]) for row in table],
        "worker": list(table[:, 4]),
    }.get(str(by), [tuple(row) for row in extra])
    assert len(set(zip(keys, split.fold, strict=True))) == len(set(keys))
    assert (
        len(set(zip(keys, split.cluster, strict=True))) == len(set(split.cluster)) == len(set(keys))
    )
    shares = {TRAIN: 0.64, 0: 0.16} if folds == 1 else dict.fromkeys(range(folds), 0.8 / folds)
    for part, share in (shares | {TEST: 0.2}).items():
        assert np.mean(split.fold == part) == pytest.approx(share, abs=0.035)


@pytest.mark.parametrize("by", ["triplet", "worker", ["block"]])
def test_the_seed_decides_the_split_and_the_order_of_rows_does_not(by):
    rows = rows_with_blocks()
    backwards = replace(rows, table=rows.table[::-1], extra=rows.extra[::-1])
    one, same, other = (
        make_split(Dataset.from_rows(each), by, 0.2, 3, seed).fingerprint()
        for each, seed in [(rows, 0), (backwards, 0), (rows, 1)]
    )
    assert one == same != other


def test_the_users_own_rows_are_the_test_split():
    dataset = Dataset.from_rows(rows_with_blocks())
    own = (dataset.rows.extra["block"] == "3").to_numpy()
    split = make_split(dataset, "triplet", own, 4, 0)
    assert ((split.fold == TEST) == own).all()
    assert set(split.fold[~own]) == {0, 1, 2, 3}


def test_no_part_is_empty_even_beside_a_giant_cluster():
    rows = rows_with_blocks()
    table = rows.table.assign(worker=["giant"] * 1995 + list("abcde"))
    dataset = Dataset.from_rows(replace(rows, table=table))
    for seed in range(10):
        assert set(make_split(dataset, "worker", 0.2, 5, seed).fold) == {TEST, 0, 1, 2, 3, 4}
    with pytest.raises(InputError, match="6 workers, too few for 6 folds"):
        make_split(dataset, "worker", 0.2, 6, 0)


@given(folds=st.sampled_from([1, 3, 5]), test=st.sampled_from([0, 0.2]), seed=st.integers(0, 99))
def test_by_object_every_scored_answer_shows_an_object_that_its_model_never_saw(folds, test, seed):
    dataset = Dataset.from_rows(rows_with_blocks(objects=100))
    split, triplets = make_split(dataset, "object", test, folds, seed), dataset.answers.triplets
    assert np.mean(split.fold == TEST) == pytest.approx(test, abs=0.03)
    for part in [*range(folds), *([TEST] if test else [])]:
        scored, trained = triplets[split.fold == part], triplets[split.training(part)]
        assert len(scored) > 150
        assert len(trained) > 300
        assert not np.isin(scored, trained).all(axis=1).any()
    assert not np.isin(triplets[split.fold == TEST], triplets[split.fold != TEST]).all(axis=1).any()


def test_by_object_a_fold_with_nothing_to_train_on_is_refused():
    dataset = Dataset.from_rows(rows_with_blocks(objects=5, answers=3))
    with pytest.raises(InputError, match="nothing to train on"):
        make_split(dataset, "object", 0, 2, 0)
