"""Measure how well studies of different sizes recover the true embedding.

    python -m benchmarks.design.recovery [table] [real] [time]

`table` simulates the table that `tripletune design` quotes, and writes it into the package. `real`
compares that table with samples of real studies, and `time` gives real workers' response times.

The simulation takes about ten minutes. Its dimensions are equally important, its questions come
from `design`, and a tenth of its answers are guesses. The true embedding predicts 77% of anchored
and 65% of odd-one-out answers. A cell is the mean of 1 to 30 studies, with fewer for larger sizes.
"""

import itertools

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.spatial.distance import pdist, squareform
from scipy.special import softmax
from scipy.stats import spearmanr

import tripletune as tt
from benchmarks.parts import run_parts
from benchmarks.real_data import FOLDER, READINGS, answers_file
from benchmarks.tables import print_table
from search.collection.balanced import balanced_questions
from search.collection.expectations import MEASURES, RECOVERY, recovery
from trainables.data.answers import PAIRS, UNKNOWN, Answers
from trainables.registry import FAMILIES

OBJECTS, DIMENSIONS = (8, 30, 100, 300, 2000), (2, 5, 10)
ANSWERS_PER_OBJECT = (1, 3, 10, 30, 100, 300, 1000)
#: The share of answers that the true embedding predicts, as about in `faces` and `things`.
ACCURACY = {"anchored": 0.77, "odd_one_out": 0.65}
LAPSES = 0.1


def measures(truth: np.ndarray, found: np.ndarray) -> dict[str, float]:
    """Return Spearman's correlation of two sets of distances, and their neighbours' overlap."""
    squares = [squareform(distances + 1e-9) for distances in (truth, found)]
    count = min(5, len(squares[0]) // 3)
    one, other = (square.argsort(axis=1)[:, 1 : count + 1] for square in squares)
    common = (one[:, :, None] == other[:, None, :]).any(axis=2).mean()
    correlation = spearmanr(truth, found).statistic if np.ptp(found) else 0.0
    return dict(zip(MEASURES, (correlation, common), strict=True))


def fitted_distances(answers: Answers, seed: int) -> np.ndarray:
    """Fit the Bayesian model, which finds its own dimension. Ties are broken at random."""
    model, _ = FAMILIES["bayes"].fit_model({"steps": 250, "pair_terms": False}, answers, seed)
    distances = pdist(model.points.reshape(len(answers.objects), -1).astype(float))
    return distances + 1e-9 * np.random.default_rng(seed).random(len(distances))


def simulated(query: str, objects: int, dim: int, count: int, seed: int) -> dict[str, float]:
    random = np.random.default_rng([objects, dim, count, seed])
    points = random.normal(size=(objects, dim))
    shown = np.resize(balanced_questions(query, objects, count, random), (count, 3))
    first, second = np.transpose(PAIRS[query])

    def chances(questions: np.ndarray, sharpness: float) -> np.ndarray:
        apart = np.linalg.norm(points[questions[:, first]] - points[questions[:, second]], axis=2)
        return (1 - LAPSES) * softmax(-sharpness * apart, axis=1) + LAPSES / len(first)

    sample = balanced_questions(query, objects, 5000, random)
    sharpness = brentq(lambda s: chances(sample, s).max(axis=1).mean() - ACCURACY[query], 0, 1e3)
    pair = (chances(shown, sharpness).cumsum(axis=1) < random.random((count, 1))).sum(axis=1)
    triplets = np.take_along_axis(shown, np.array([[0, 1, 2], [0, 2, 1], [1, 2, 0]])[pair], axis=1)
    if query == "odd_one_out":
        triplets[:, :2].sort(axis=1)
    ids = tuple(f"{number:04}" for number in range(objects))
    answers = Answers(query, ids, (), triplets, np.full(count, UNKNOWN))
    return measures(pdist(points), fitted_distances(answers, seed))


def table() -> None:
    rows = []
    for cell in itertools.product(ACCURACY, OBJECTS, DIMENSIONS, ANSWERS_PER_OBJECT):
        query, objects, dim, per_object = cell
        seeds = range(max(min(600 // objects, 100_000 // (objects * per_object), 30), 1))
        found = pd.DataFrame(simulated(query, objects, dim, objects * per_object, s) for s in seeds)
        keys = dict(
            zip(("query", "objects", "dimensions", "answers_per_object"), cell, strict=True)
        )
        rows.append(keys | found.mean().round(3).to_dict())
        print(rows[-1], flush=True)
    pd.DataFrame(rows).to_csv(RECOVERY, index=False, lineterminator="\n")


def real() -> None:
    """Fit a sample of a set's answers, and take a fit to all the others as the truth."""
    rows = []
    for name in ("fruit", "faces", "shapes", "shoes"):
        frame = tt.read_answers(answers_file(name), **READINGS[name][1])
        answers = Answers.from_table("anchored", frame.drop(columns="worker", errors="ignore"))
        objects = len(answers.objects)
        for count in (10 * objects, 30 * objects, 100 * objects):
            if 3 * count > len(answers):
                continue
            found = []
            for seed in range(3):
                parts = np.split(np.random.default_rng(seed).permutation(len(answers)), [count])
                own, rest = (fitted_distances(answers.take(part), seed) for part in parts)
                found.append(measures(rest, own))
            mean, expected = pd.DataFrame(found).mean(), recovery("anchored", objects, count)
            row = {"Set": f"`{name}`", "Answers for each object": f"{count // objects}"}
            for measure, form in zip(MEASURES, (".2f", ".0%"), strict=True):
                ends = expected[measure].min(), expected[measure].max()
                row[measure.title()] = f"{mean[measure]:{form}}"
                row[f"Table's {measure}"] = " to ".join(f"{end:{form}}" for end in ends)
            rows.append(row)
    print_table(rows)


def time() -> None:
    """Give the percentiles of the workers' mean times, over the sets that have times."""
    from trainables.data.readers.reading import read_answers

    paths = answers_file("shapes"), answers_file("faces"), FOLDER / "fruit" / "next-fig3.json.zip"
    workers = pd.concat(read_answers([path]).conduct for path in paths)
    seconds = workers.loc[workers["answers"] >= 20, "mean_time"]
    print(f"{len(seconds)} workers:", seconds.quantile([0.1, 0.5, 0.9]).round(1).to_dict())


if __name__ == "__main__":
    run_parts({"table": table, "real": real, "time": time})
