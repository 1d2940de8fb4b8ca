"""Hold out a third of the objects, and embed them from their features alone."""

import shutil
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

import tripletune as tt
from benchmarks.real_data import FOLDER, OUT, READINGS, answers_file
from search.config.sources import load_study
from search.config.spec import DataSpec
from trainables.data.answers import PAIRS, Answers
from trainables.data.features import Vectors

SPLITS = 3
DINO = {"model": "facebook/dinov2-small"}


def cosine_accuracy(answers: Answers, vectors: Vectors) -> float:
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = answers.triplets[:, PAIRS[answers.query]]
    return float(((unit @ unit.T)[pairs[..., 0], pairs[..., 1]].argmax(axis=1) == 0).mean())


def one_set(
    name: str, known: dict[str, Any], new: dict[str, Any], space: str, **options: Any
) -> dict[str, str]:
    """Search the answers about the training objects, and score answers about held-out objects.

    `known` are the search's keys of `data`, and `new` is the input for embedding new objects.
    """
    keys = {"path": str(answers_file(name)), "features": DINO} | READINGS[name][1] | known
    dataset, scores, winners = load_study(DataSpec.model_validate(keys))[1], [], []
    answers, table = dataset.answers, pd.DataFrame(dataset.rows.table).astype(str)
    for seed in range(SPLITS):
        count, began = len(answers.objects), time.perf_counter()
        shown = (np.random.RandomState(seed).permutation(count) < count // 3)[answers.triplets]
        training, scored = ~shown.any(axis=1), shown.all(axis=1)
        shutil.rmtree(folder := OUT / f"{name}-{space}-unseen-{seed}", ignore_errors=True)
        with warnings.catch_warnings(action="ignore"):
            run = tt.search(table[training], space, out=folder, **options, **known)
            model, seconds = run.model().place(**new), time.perf_counter() - began
            ours = model.score(table[scored]), model.log_loss(table[scored])
            with_any = model.score(table[~training])
        cosines = (
            cosine_accuracy(answers.take(each), dataset.features.vectors)
            for each in (scored, ~training)
        )
        scores.append([scored.sum(), *ours, with_any, *cosines, seconds])
        winners.append(f"`{model.variant}`")
    size, accuracy, loss, with_any, cosine, cosine_with_any, _ = np.mean(scores, axis=0)
    return {
        "Set": f"`{name}`",
        "Answers scored": f"{size:,.0f}",
        "Cosine": f"{cosine:.3f}",
        "Accuracy": f"{accuracy:.3f}",
        "In each split": ", ".join(f"{each[1]:.3f}" for each in scores),
        "Log loss": f"{loss:.3f}",
        "With any new object (cosine)": f"{with_any:.3f} ({cosine_with_any:.3f})",
        "Winners": ", ".join(dict.fromkeys(winners)),
        "Longest search, seconds": f"{max(each[-1] for each in scores):.0f}",
    }


def images_of(name: str) -> dict[str, str]:
    return {"images": str(FOLDER / name / "images")}
