"""Count warnings of reversed answers, on real data sets and on crowds with little structure.

python -m benchmarks.direction
"""

import time

import numpy as np

from benchmarks.real_data import FOLDER, READINGS
from benchmarks.tables import print_table
from search.config.sources import load_study
from search.config.spec import DataSpec
from trainables.data.answers import UNKNOWN, Answers
from trainables.data.direction import REVERSED_BELOW, transitivity

SAMPLES, SIZES = 20, (300, 1000, 3000, 10_000)
CROWDS = 100
STUDIES = ((8, 30), (8, 3000), (12, 1000), (30, 300), (30, 5000), (200, 3000))


def opposite(name, keys, query):
    """Return the keys that read a data set in the reverse direction."""
    if name == "cars":
        return keys | {"question": "more_alike"}
    return keys | {"question": "less_alike" if query == "anchored" else "most_central"}


def real_sets():
    random = np.random.default_rng(0)
    for name, (file, keys) in READINGS.items():
        keys = keys | {"path": str(FOLDER / name / file)}
        rows, study = load_study(DataSpec(**keys))
        turned_rows, turned = load_study(DataSpec(**opposite(name, keys, rows.query)))
        began, score = time.perf_counter(), transitivity(study.answers)
        row = {
            "Set": f"`{name}`",
            "Score": f"{score:.1f}",
            "Seconds": f"{time.perf_counter() - began:.2f}",
            "Warned": "yes" if study.reversal else "no",
            "Reversed: score": f"{transitivity(turned.answers):.1f}",
            "Warned by checks": "yes" if turned_rows.reversal else "no",
        }
        if "attention_check" not in rows.skipped:
            row["Warned by checks"] = ""
        for size in SIZES:
            counts = [warned_samples(each.answers, size, random) for each in (turned, study)]
            row[f"{size:,}"] = "" if size > len(study.answers) else f"{counts[0]} / {counts[1]}"
        yield row


def warned_samples(answers, size, random):
    size = min(size, len(answers))
    samples = (answers.take(random.permutation(len(answers))[:size]) for _ in range(SAMPLES))
    return sum(transitivity(each) < REVERSED_BELOW for each in samples)


def dissimilarities(kind, objects, random):
    """Return the dissimilarities by which simulated crowds answer. None of them is reversed."""
    if kind == "Random clicks":
        return np.zeros((objects, objects))
    if kind == "Popular objects":
        return np.add.outer(*[random.normal(size=objects)] * 2)
    if kind == "Unrelated pairs":
        return (square := random.normal(size=(objects, objects))) + square.T
    points = random.normal(size=(objects, 50))
    return np.linalg.norm(points[:, None] - points, axis=2)


def without_likeness():
    random = np.random.default_rng(0)
    for kind in ("Random clicks", "Popular objects", "Unrelated pairs", "50 dimensions"):
        scores = []
        for objects, count in STUDIES * CROWDS:
            apart = dissimilarities(kind, objects, random)
            shown = np.argsort(random.random((count, objects)), axis=1)[:, :3]
            lead = apart[shown[:, 0], shown[:, 2]] - apart[shown[:, 0], shown[:, 1]]
            triplets = np.where(
                (random.logistic(size=count) < 4 * lead)[:, None], shown, shown[:, [0, 2, 1]]
            )
            ids, nobody = tuple(map(str, range(objects))), np.full(count, UNKNOWN)
            scores.append(transitivity(Answers("anchored", ids, (), triplets, nobody)))
        warned = sum(each < REVERSED_BELOW for each in scores)
        yield {
            "Crowd": kind,
            "Warned": f"{warned} of {len(scores)}",
            "Lowest score": f"{min(scores):.1f}",
        }


if __name__ == "__main__":
    for table in (real_sets, without_likeness):
        print_table(list(table()))
