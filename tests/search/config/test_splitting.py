"""The default split is one that can score the study."""

import numpy as np
import pandas as pd
import pytest

from search.config.plan import make_plan
from search.config.summary import notices, resolved_spec
from search.config.warnings import warnings_on


def chained(workers):
    """Chains of six questions, each of which keeps the pair that was just chosen."""
    random, rows = np.random.default_rng(0), []
    for chain in range(96):
        pair, others = np.split(random.permutation(20), [2])
        for new in others[:6]:
            *pair, odd = shown = random.permutation([*pair, new])
            rows.append([*random.permutation(shown), odd, chain % workers, chain])
    return pd.DataFrame(rows, columns=["a", "b", "c", "odd", "worker", "chain"])


def test_an_ordinary_study_is_split_by_triplet_without_a_word():
    plan = make_plan("crowdste")
    assert (resolved_spec(plan)["split"]["by"], notices(plan)) == ("triplet", [])


@pytest.mark.parametrize(("workers", "by"), [(12, "worker"), (2, ["$chain"]), (0, ["$chain"])])
def test_chains_stay_whole(write, workers, by):
    table = chained(workers or 1).drop(columns=[] if workers else ["worker"])
    plan = make_plan("crowdste", [str(write(table.to_csv(index=False)))])
    assert plan.spec.split.by == by
    assert any("come in chains" in each and "So the split is by" in each for each in notices(plan))
    rows = plan.dataset.rows.table.astype(int).assign(fold=plan.split.fold)
    keys = [name for name in table if name != "chain"]
    folds = table.drop_duplicates(keys, keep=False).merge(rows, on=keys).groupby("chain")["fold"]
    assert folds.nunique().tolist() == [1] * 96


def test_the_speakers_are_split_by_their_own_chains(real_data):
    path = [str(real_data / "speakers" / "triplets3ab_triplets.csv")]
    chosen, given = (
        make_plan("auto", path, each) for each in ([], ["split.by=[rater,trial_index]"])
    )
    assert chosen.spec.split == given.spec.split
    assert chosen.split.fingerprint() == given.split.fingerprint()


@pytest.mark.parametrize(("workers", "folds"), [(8, 5), (4, 1)])
def test_triplets_that_share_no_object_are_split_by_worker(write, workers, folds):
    rows = [f"cue{at},up{at},down{at},up{at},w{who}" for at in range(10) for who in range(workers)]
    path = [str(write("\n".join(["anchor,left,right,choice,worker", *rows])))]
    plan = make_plan("crowdste", path)
    assert (plan.spec.split.by, plan.split.folds, warnings_on(plan)) == ("worker", folds, [])
    assert any("So the split is by worker" in each for each in notices(plan))
    assert make_plan("crowdste", path, ["split.by=triplet"]).spec.split.by == "triplet"
