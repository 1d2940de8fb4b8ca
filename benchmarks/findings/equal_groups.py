"""False positives of `compare`, on real answers split at random into two conditions."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

import tripletune as tt
from benchmarks.findings.simulated import in_each_study
from benchmarks.real_data import answers_file
from benchmarks.tables import print_table
from search.findings import conditions
from search.findings.dimensions import dimension_curve
from trainables.data.answers import Answers, Indices
from trainables.registry import FAMILIES

#: In a careless condition, this fraction of the answers is replaced by random clicks.
CLICKS = 0.3
DESIGNS = {
    "Between workers": {"between": True},
    "Within workers": {},
    "Between, one condition careless": {"between": True, "clicks": CLICKS},
    "Within, one condition careless": {"clicks": CLICKS},
}


def in_blocks(
    answers: Answers, seed: int, between: bool = False, clicks: float = 0
) -> tuple[Answers, Indices]:
    """Assign each distinct triplet to one of two conditions, and return the labelled answers.

    `between` also assigns the workers, and keeps only the answers within their own condition.
    """
    random, triplet = np.random.RandomState(seed), answers.question_clusters()
    group = (random.permutation(triplet.max() + 1) % 2)[triplet]
    if between:
        kept = group == (random.permutation(len(answers.workers)) % 2)[answers.worker]
        answers, group = answers.take(kept), group[kept]
    # An anchor stays first, and the other objects are put in a random order.
    keys = random.rand(len(answers), 3) - [answers.query == "anchored", 0, 0]
    shuffled = np.take_along_axis(answers.triplets, keys.argsort(), axis=1)
    is_click = (group == 1) & (random.rand(len(group)) < clicks)
    return replace(answers, triplets=np.where(is_click[:, None], shuffled, answers.triplets)), group


def p_value(answers: Answers, group: Indices, dim: int, seed: int) -> float:
    family = FAMILIES["crowdste"]
    configuration = family.quick_model(dim, bool(answers.workers))
    return conditions.Conditions(answers, group, family, configuration, seed).p_values(99)[0]


@cache
def _answers(name: str) -> Answers:
    table = tt.read_answers(answers_file(name))
    return Answers.from_table("anchored" if "anchor" in table else "odd_one_out", table)


def _is_rejected(seed: int, name: str, dim: int, **design: float) -> bool:
    return p_value(*in_blocks(_answers(name), seed, **design), dim, seed) <= 0.05


def rejections() -> None:
    rows = []
    for name in ("fruit", "faces", "glyphs"):
        curve = dimension_curve(answers := _answers(name), answers.question_clusters(), 0)
        dim = next(each["dim"] for each in curve if each["reported"])
        row = {"Set": f"`{name}`", "Dimensions": str(dim)}
        for title, design in DESIGNS.items():
            rejected = in_each_study(partial(_is_rejected, name=name, dim=dim, **design))
            row[title] = f"{rejected.sum():.0f}"
        rows.append(row)
        print_table(rows[-1:])
    print_table(rows)
