"""Simulated studies whose workers or conditions differ in a known way. The tests use them too."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainables.data.answers import PAIRS, ROLES, Floats, Indices
from trainables.data.sources.simulate import ids


@dataclass(frozen=True, eq=False)
class Study:
    table: pd.DataFrame  # The plain layout, with a column `condition` of 0 and 1.
    points: Floats  # (2, objects, dim): the map of each condition
    of_worker: Indices  # The condition of each worker, if they have one.


def study(
    seed: int,
    attention: float = 1,
    moved: float = 0,
    within: bool = False,
    spread: float = 0.5,
    second: float = 0.5,
    second_care: float = 1,
    own: float = 0,
    objects: int = 30,
    workers: int = 40,
    answers: int = 8000,
) -> Study:
    """Draw a study of two conditions. Its seed picks the kind of question, and 2 to 4 dimensions.

    The `second` condition has that fraction of the workers, or if `within`, of their answers.
    The first weighs the even axes `attention` times as much as the odd, and the second the reverse.
    In the second, a fraction of the objects has `moved` at random, and ability is `second_care`
    times as high. The logarithms of workers' abilities have the standard deviation `spread`, and
    those of each worker's further weights have `own`.
    """
    random = np.random.RandomState(seed)
    query, dim = list(ROLES)[seed % 2], 2 + seed // 2 % 3
    points = np.tile(random.normal(size=(objects, dim)) / np.sqrt(dim), (2, 1, 1))
    count = round(moved * objects)
    points[1, :count] = random.normal(size=(count, dim)) / np.sqrt(dim)
    weights = np.array([np.resize([attention, 1], dim), np.resize([1, attention], dim)], float)
    weights *= np.array([[1], [second_care]]) / weights.mean(axis=1, keepdims=True)
    care = np.exp(
        spread * random.normal(size=(workers, 1)) + own * random.normal(size=(workers, dim))
    )
    of_worker = random.permutation(np.arange(workers) < second * workers).astype(int)

    shown = np.argsort(random.rand(answers, objects), axis=1)[:, :3]
    worker = random.randint(workers, size=answers)
    condition = (random.rand(answers) < second).astype(int) if within else of_worker[worker]
    ends = points[condition[:, None, None], shown[:, PAIRS[query]]]
    seen = (care[worker] * weights[condition])[:, None]
    distance = (seen * (ends[:, :, 0] - ends[:, :, 1]) ** 2).sum(axis=2)
    pair = (random.gumbel(size=distance.shape) - distance).argmax(axis=1)
    answer = shown[np.arange(answers), pair + 1 if query == "anchored" else 2 - pair]
    cells = ids("object", objects)[np.column_stack([shown, answer])]
    table = pd.DataFrame(cells, columns=list(ROLES[query]))
    return Study(
        table.assign(worker=ids("worker", workers)[worker], condition=condition), points, of_worker
    )


def near_neighbours(seed: int, objects: int = 40, answers: int = 6000) -> pd.DataFrame:
    """Draw answers about objects on a line, in the order of their ids, as an adaptive study asks.

    Each triplet has an object and two of its eight nearest. The seed picks the kind of question.
    """
    random, query = np.random.RandomState(seed), list(ROLES)[seed % 2]
    points = np.cumsum(random.uniform(0.1, 0.4, objects))
    distances = np.square(points[:, None] - points)
    first, picks = random.randint(objects, size=answers), random.rand(answers, 8).argsort()[:, :2]
    shown = np.column_stack([first, distances.argsort()[first[:, None], 1 + picks]])
    ends = shown[:, PAIRS[query]]
    logits = -distances[ends[..., 0], ends[..., 1]]
    pair = (random.gumbel(size=logits.shape) + logits).argmax(axis=1)
    answer = shown[np.arange(answers), pair + 1 if query == "anchored" else 2 - pair]
    cells = ids("object", objects)[np.column_stack([shown, answer])]
    table = pd.DataFrame(cells, columns=list(ROLES[query]))
    return table.assign(worker=ids("worker", 20)[random.randint(20, size=answers)])
