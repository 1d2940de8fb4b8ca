"""A third of the objects held out, and placed by their features alone."""

import shutil
import warnings
from typing import Any

import numpy as np
import pandas as pd

import tripletune as tt
from benchmarks.bayes.things import CLIP
from benchmarks.real_data import FOLDER, OUT, READINGS, answers_file
from benchmarks.tables import print_table
from search.config.sources import load_study
from search.config.spec import DataSpec
from trainables.data.answers import PAIRS, Answers
from trainables.data.features import Vectors

SPLITS = 3
#: The selection sees the other objects alone, and holds out some of those.
SELECTION = {"split.by": "object", "split.test": 0, "split.folds": 1, "search.diagnostics": False}


def cosine_accuracy(answers: Answers, vectors: Vectors) -> float:
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = answers.triplets[:, PAIRS[answers.query]]
    return float(((unit @ unit.T)[pairs[..., 0], pairs[..., 1]].argmax(axis=1) == 0).mean())


def one_set(name: str, known: dict[str, Any], new: dict[str, Any]) -> dict[str, str]:
    keys = {"path": str(answers_file(name))} | READINGS[name][1] | known
    dataset, scores, winners = load_study(DataSpec.model_validate(keys))[1], [], []
    answers, table = dataset.answers, pd.DataFrame(dataset.rows.table).astype(str)
    for seed in range(SPLITS):
        count = len(answers.objects)
        shown = (np.random.RandomState(seed).permutation(count) < count // 3)[answers.triplets]
        training, scored = ~shown.any(axis=1), shown.all(axis=1)
        shutil.rmtree(folder := OUT / f"{name}-unseen-{seed}", ignore_errors=True)
        with warnings.catch_warnings(action="ignore"):
            run = tt.search(table[training], "auto", overrides=SELECTION, out=folder, **known)
            model = run.model().place(**new)
            ours = model.score(table[scored]), model.log_loss(table[scored])
        cosine = cosine_accuracy(answers.take(scored), dataset.features.vectors)
        scores.append([scored.sum(), cosine, *ours])
        winners.append(f"`{model.variant}`")
    size, cosine, accuracy, loss = np.mean(scores, axis=0)
    return {
        "Set": f"`{name}`",
        "Answers scored": f"{size:,.0f}",
        "Cosine": f"{cosine:.3f}",
        "Accuracy": f"{accuracy:.3f}",
        "In each split": ", ".join(f"{each[2]:.3f}" for each in scores),
        "Log loss": f"{loss:.3f}",
        "Winners": ", ".join(dict.fromkeys(winners)),
    }


def measure() -> None:
    rows = [one_set("things", {"features": str(CLIP)}, {"features": CLIP})]
    for name in ("shoes", "shapes"):
        images = {"images": str(FOLDER / name / "images")}
        rows.append(
            one_set(name, images | {"features": {"model": "facebook/dinov2-small"}}, images)
        )
    print_table(rows)
