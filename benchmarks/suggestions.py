"""How often the suggested reading is right, where a file hides its columns among others.

python -m benchmarks.suggestions
"""

import string
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.real_data import FOLDER, READINGS
from benchmarks.tables import print_table
from search.config.sources import load_study
from search.config.spec import DataSpec
from trainables.errors import InputError

ANCHORED = ("ids", "less alike", "keys", "order", "votes")
ODD = ("odd ids", "odd positions", "odd order", "pair")
SIMULATED, REAL = 180, 10


def simulated(random, is_odd, count, sharpness=None):
    """Return answers as (alike, alike, other), simulated from random coordinates."""
    objects, dim = random.choice([8, 15, 30, 60]), random.choice([1, 2, 3, 5])
    points = random.normal(size=(objects, dim)) / np.sqrt(dim)
    shown = np.argsort(random.random((count, objects)), axis=1)[:, :3]
    orders = np.array([[0, 1, 2], [0, 2, 1], [1, 2, 0]][: 2 + is_odd])
    apart = np.linalg.norm(points[shown[:, orders[:, 0]]] - points[shown[:, orders[:, 1]]], axis=2)
    sharpness = random.choice([1, 2, 4, 10]) if sharpness is None else sharpness
    picked = (random.gumbel(size=apart.shape) - sharpness * apart).argmax(axis=1)
    return np.take_along_axis(shown, orders[picked], axis=1)


def hidden(random, kind, triplets):
    """Build a table with the answers in one layout, among distractors, under random column names.

    Return it with the answers that it holds, and a map from its ids to the objects.
    """
    count, objects, is_odd = len(triplets), triplets.max() + 1, kind in ODD
    order = np.argsort(random.random((count, 3)), axis=1)
    if not is_odd:
        order = np.where(random.random((count, 1)) < 0.5, [0, 1, 2], [0, 2, 1])
    shown, is_left = np.take_along_axis(triplets, order, axis=1), order[:, 1] == 1
    of_objects, others = list(shown.T), []
    if kind in ("order", "odd order"):
        pair = random.permuted(triplets[:, :2], axis=1) if is_odd else triplets[:, :2]
        of_objects = [*pair.T, triplets[:, 2]]
    elif kind == "pair":
        of_objects += list(random.permuted(triplets[:, :2], axis=1).T)
    elif kind == "keys":
        others.append(np.where(is_left, *random.choice([["f", "j"], ["1", "0"], ["1", "2"]])))
    elif kind == "odd positions":
        others.append(order.argmax(axis=1) + random.integers(2))
    elif kind == "votes":
        left = np.where(is_left, won := random.integers(3, 6, count), 5 - won)
        others += [left, 5 - left if random.integers(2) else np.full(count, 5)]
        times = np.concatenate([won, 5 - won])
        triplets = np.vstack([triplets, triplets[:, [0, 2, 1]]]).repeat(times, axis=0)
    else:
        of_objects.append(triplets[:, 1 if kind == "ids" else 2])

    extra_objects = [
        [shown[:, 1:].min(axis=1), shown[:, 1:].max(axis=1)],  # The options, sorted.
        [np.roll(shown[:, 0], 1)],  # The anchor before.
        [random.integers(objects, size=count)],
    ]
    extra = [
        [np.arange(count)],
        [random.integers(300, 3000, count)],
        [np.arange(count) * 9 // count],  # Blocks, or workers.
        [random.integers(2, size=count)],
        [random.choice(["f", "j"], count)],
        [random.integers(1, 4, count)],
        [random.integers(1, 8, count)],
        [np.full(count, "main")],
        [np.char.add("kind", (each * 5 // objects).astype(str)) for each in shown.T],
    ]
    of_objects += [each for some in extra_objects if random.random() < 0.4 for each in some]
    others += [each for some in extra if random.random() < 0.4 for each in some]
    ids = np.array([f"{each}" for each in range(objects)])
    ids = ids if random.integers(2) else np.char.add(np.char.add("img", ids), ".png")
    columns = [*(ids[each] for each in of_objects), *others]
    names = ["".join(random.choice(list(string.ascii_lowercase), 7)) for _ in columns]
    table = pd.DataFrame(dict(zip(names, columns, strict=True)))
    return table[random.permutation(names)], triplets, dict(zip(ids, range(objects), strict=True))


def first_suggestion(path):
    """Return the keys of the first reading that the error message suggests, if any."""
    try:
        load_study(DataSpec(path=[str(path)]))
    except InputError as error:
        lines = str(error).splitlines()
        for line, below in pairwise(lines):
            if below.lstrip().startswith("#"):
                return yaml.load(line, yaml.BaseLoader)["data"]
        return None
    raise AssertionError("the file was read without any keys")


def outcome(random, kind, triplets, folder):
    table, truth, objects = hidden(random, kind, triplets)
    table.to_csv(path := Path(folder, "answers.csv"), index=False)
    if (keys := first_suggestion(path)) is None:
        return "absent"
    answers = load_study(DataSpec(path=[str(path)], **keys))[1].answers
    found = np.array([objects.get(each, -1) for each in answers.objects])[answers.triplets]
    if kind in ODD:
        found, truth = (np.column_stack([np.sort(x[:, :2]), x[:, 2]]) for x in (found, truth))
    is_same = sorted(found.tolist()) == sorted(truth.tolist())
    return "right" if is_same and (answers.query == "odd_one_out") == (kind in ODD) else "wrong"


def trial(seed, folder, count, sharpness=None):
    random, kind = np.random.default_rng(seed), (*ANCHORED, *ODD)[seed % len((*ANCHORED, *ODD))]
    return outcome(random, kind, simulated(random, kind in ODD, count, sharpness), folder)


def row(name, answers, outcomes):
    began, counts = time.perf_counter(), Counter(outcomes)
    seconds = (time.perf_counter() - began) / counts.total()
    found = {each.capitalize(): str(counts[each]) for each in ("right", "absent", "wrong")}
    return {"Answers of": name, "Rows": f"{answers:,}", **found, "Seconds": f"{seconds:.1f}"}


def rows(folder):
    for count in (50, 500, 3000):
        seeds = range(count, count + SIMULATED)
        yield row("Simulated crowds", count, (trial(seed, folder, count) for seed in seeds))
    yield row("Random clicks", 500, (trial(seed, folder, 500, 0) for seed in range(SIMULATED)))
    for name, (file, keys) in READINGS.items():
        if name == "cars":  # Its answers come in pairs.
            continue
        answers = load_study(DataSpec(path=str(FOLDER / name / file), **keys))[1].answers
        random, kinds = np.random.default_rng(0), ANCHORED if answers.query == "anchored" else ODD
        for count in (500, min(5000, len(answers))):
            samples = (random.permutation(answers.triplets)[:count] for _ in range(REAL))
            found = (
                outcome(random, kinds[number % len(kinds)], sample, folder)
                for number, sample in enumerate(samples)
            )
            yield row(f"`{name}`", count, found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(list(rows(scratch)))
