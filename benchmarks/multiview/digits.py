"""Fits to 10-colour MNIST, as the benchmarks of the multiview network make them."""

import hashlib
import json
import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pandas as pd
import torch

from benchmarks.real_data import OUT
from trainables.data.answers import Answers
from trainables.data.sources.colour_mnist import COLOURS, ColourMnist, colour_mnist
from trainables.multiview.family import Multiview
from trainables.multiview.settings import Settings
from trainables.stats import metrics
from trainables.stats.evaluation import measures

KEPT = OUT / "digits"


def part_of(simulation: ColourMnist, part: str) -> tuple[Answers, np.ndarray, np.ndarray]:
    """A part's answers, and the image and label of each of their objects."""
    digits = colour_mnist(simulation, (part,))
    answers = Answers.from_table("odd_one_out", digits.rows.table)
    shown = pd.Index(digits.ids).get_indexer(answers.objects)
    return answers, digits.pixels[shown], np.array(digits.labels)[shown]


def fit_and_score(setting: int, seed: int, settings: dict, part: str) -> dict:
    """Fit to the training part alone, then embed the images of another part and score them."""
    torch.set_num_threads(1)
    simulation, began = ColourMnist(setting=setting, seed=seed), time.perf_counter()
    answers, images, known = part_of(simulation, "train")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model, last = Multiview().fit_model(settings, answers, seed, images, device)
    if last.error:
        raise RuntimeError(last.error)
    seconds = time.perf_counter() - began

    scored, images, labels = part_of(simulation, part)
    points, trained = model.embed(images), model.embedding[:-1].double().numpy()
    placed = replace(model, embedding=torch.tensor(points))
    log_probabilities = placed.log_probabilities(scored.triplets, scored.worker)
    classes = np.unique(known)
    training = trained.reshape(len(known), -1), np.searchsorted(classes, known)
    found = measures(
        points.reshape(len(labels), -1), np.searchsorted(classes, labels), seed, training
    )
    # The view in which colour accounts for more of the variance is the colour view.
    colour = np.array([list(COLOURS).index(label.split()[0]) for label in known])
    means = np.stack([trained[colour == each].mean(axis=0) for each in range(len(COLOURS))])
    view = int((means.var(axis=0).sum(axis=1) / trained.var(axis=0).sum(axis=1)).argmax())
    return found | {
        "accuracy": metrics.accuracy(log_probabilities),
        "log_loss": metrics.log_loss(log_probabilities),
        "colour_share": model.preferences[:-1].softmax(dim=1)[:, view].tolist(),
        "collapsed": last.warning is not None,
        "seconds": seconds,
    }


def results_of(jobs: list[tuple]) -> list[dict]:
    """`fit_and_score` of each job, a core each. Results are kept, so a stopped run goes on."""
    KEPT.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        return list(pool.map(_kept, jobs))


def _kept(job: tuple) -> dict:
    setting, seed, settings, part = job
    key = json.dumps([setting, seed, vars(Settings.of(settings)), part])
    path = KEPT / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
    if not path.exists():
        path.write_text(json.dumps({"job": job} | fit_and_score(*job)))
    return json.loads(path.read_text())
