"""How often the leaderboard's 95% intervals cover the true difference. It takes three minutes.

A study is simulated, split and fitted as a search would. The true difference is that of the same
fitted models on a large fresh sample: from the study's workers where the split is by triplet, and
from new workers where it is by worker.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.tables import print_table
from search.ranking.comparisons import HeldOutSet
from search.ranking.leaderboard import scores_table
from trainables.data.answers import UNKNOWN, Answers
from trainables.data.dataset import Dataset
from trainables.data.readers.rows import Rows
from trainables.data.splits import TEST, make_split
from trainables.registry import FAMILIES
from trainables.stats import metrics

OBJECTS, FRESH, STUDIES = 30, 100_000, 200
#: The first is compared with each of the others.
MODELS = (
    {"ability": "scalar", "dim": 2},
    {"dim": 2},
    {"kernel": "student_t", "ability": "scalar", "dim": 2},
    {"ability": "scalar", "difficulty": True, "dim": 3},
)
RIVALS = ("ste", "crowd-tste-s", "crowd-ste-s-d")


@dataclass(frozen=True)
class Design:
    by: str
    workers: int
    answers: int
    repeats: int


DESIGNS = {
    "10 workers, 5 answers a triplet": Design("triplet", 10, 4000, 5),
    "100 workers, 5 answers a triplet": Design("triplet", 100, 4000, 5),
    "100 workers, split by worker": Design("worker", 100, 4000, 1),
    "25 workers, split by worker": Design("worker", 25, 4000, 1),
}


class World:
    """A simulated population. Each question has a random effect that no model can learn."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.points = self.random.normal(size=(OBJECTS, 2)) / np.sqrt(2)
        quirk = self.random.normal(0, 0.5, size=(OBJECTS,) * 3)
        self.quirk = quirk - quirk.swapaxes(1, 2)

    def abilities(self, count: int) -> np.ndarray:
        return np.exp(0.7 * self.random.normal(size=count))

    def answers(self, ability: np.ndarray, count: int, repeats: int = 1) -> Answers:
        shown = self.random.integers(OBJECTS, size=(2 * count, 3))
        shown = shown[(shown != np.roll(shown, 1, axis=1)).all(axis=1)][: count // repeats]
        shown, worker = (
            shown.repeat(repeats, axis=0),
            self.random.integers(len(ability), size=count),
        )
        near, far = np.square(self.points[shown[:, :1]] - self.points[shown[:, 1:]]).sum(axis=2).T
        margin = ability[worker] * (far - near) + self.quirk[tuple(shown.T)]
        swapped = self.random.logistic(size=count) > margin
        triplets = np.where(swapped[:, None], shown[:, [0, 2, 1]], shown)
        return Answers("anchored", ("",) * OBJECTS, ("",) * len(ability), triplets, worker)


def study(design: Design, seed: int) -> list[dict[str, object]]:
    """Return whether the interval covered the truth, for each metric and pair of models."""
    world = World(seed)
    ability = world.abilities(design.workers)
    answers = world.answers(ability, design.answers, design.repeats)
    dataset = Dataset(answers, Rows("anchored", pd.DataFrame(), pd.DataFrame()))
    split = make_split(dataset, design.by, 0.2, 5, seed)
    test, training = answers.take(split.fold == TEST), answers.take(split.fold != TEST)
    fresh = world.answers(ability if design.by == "triplet" else world.abilities(FRESH), FRESH)
    if design.by == "worker":
        fresh = replace(fresh, worker=np.full(FRESH, UNKNOWN))
    models = [FAMILIES["crowdste"].fit_model(each, training, seed)[0] for each in MODELS]
    truths = [model.log_probabilities(fresh.triplets, fresh.worker) for model in models]
    rows = []
    for metric in ("log_loss", "accuracy"):
        judge = HeldOutSet(test, split.cluster[split.fold == TEST], design.by, metric)
        scored = (model.log_probabilities(test.triplets, test.worker) for model in models)
        first, *others = (scores_table(each) for each in scored)
        true_first, *true_others = map(getattr(metrics, metric), truths)
        for number, (other, truth) in enumerate(zip(others, true_others, strict=True)):
            found, truth = judge.difference(first, other), true_first - truth
            naive = 1.96 * (judge.values(first) - judge.values(other)).std() / np.sqrt(len(test))
            held = {
                "held": found.low <= truth <= found.high,
                "naive": abs(found.mean - truth) <= naive,
            }
            rows.append(
                {"metric": metric, "pair": number, "clusters": ", ".join(judge.kinds)} | held
            )
    return rows


def main(studies: int) -> None:
    found = pd.DataFrame(
        row | {"design": name}
        for number, (name, design) in enumerate(DESIGNS.items())
        for seed in range(studies)
        for row in study(design, 10_000 * (number + 10) + seed)
    )
    table = []
    for name, rows in (*found.groupby("design", sort=False), ("All", found)):
        loss, accuracy = (rows[rows["metric"] == each] for each in ("log_loss", "accuracy"))
        pairs = loss.groupby("pair")["held"].mean()
        table.append(
            {
                "Design": name,
                "Clustered by": "" if name == "All" else rows["clusters"].mode()[0],
                "Log loss": f"{loss['held'].mean():.1%}",
                **{f"Against `{RIVALS[pair]}`": f"{held:.1%}" for pair, held in pairs.items()},
                "Accuracy": f"{accuracy['held'].mean():.1%}",
                "Log loss, unclustered": f"{loss['naive'].mean():.1%}",
            }
        )
    print_table(table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(int(sys.argv[1]) if sys.argv[1:] else STUDIES)
