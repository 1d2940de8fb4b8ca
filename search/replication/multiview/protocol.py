"""Sections 4.2 and 4.4 of the multiview paper: one fit to simulated workers, and its scores.

The authors' linear evaluation keeps its best epoch on the test set. Ours is one logistic regression
that never sees the test set. The paper does not say whether 2-anchors scores the anchors
themselves, and we do not score them.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from search.errors import RunError
from search.replication.multiview.recipe import FAMILY, Recipe
from trainables.capabilities import ReadsImages
from trainables.contract import MapModel
from trainables.data.answers import Answers, Floats
from trainables.data.images import Pixels
from trainables.data.sources.colour_mnist import ColourMnist, Part, colour_mnist
from trainables.stats import metrics
from trainables.stats.evaluation import measures

#: (views, entropy): the baseline, the paper's model, and that model without the entropy term. The
#: term has no effect on one view.
MODELS = ((1, False), (2, True), (2, False))


@dataclass(frozen=True, eq=False)
class DigitSet:
    """Answers, with the image and the label of each of their objects. A label is like `red 3`."""

    answers: Answers
    images: Pixels
    labels: NDArray[np.str_]


def digit_set(simulation: ColourMnist, part: Part) -> DigitSet:
    digits = colour_mnist(simulation, (part,))
    answers = Answers.from_table("odd_one_out", digits.rows.table)
    shown = pd.Index(digits.ids).get_indexer(pd.Index(answers.objects))
    return DigitSet(answers, digits.pixels[shown], np.array(digits.labels)[shown])


def fit_and_score(
    recipe: Recipe, device: str, setting: int, views: int, entropy: bool, seed: int
) -> list[dict[str, Any]]:
    """Fit to the training images, and return one row with the scores on the test images."""
    simulation = recipe.simulation.model_copy(update={"setting": setting, "seed": seed})
    training, test = digit_set(simulation, "train"), digit_set(simulation, "test")
    configuration = {**recipe.configuration(setting), "views": views, "entropy": entropy}
    row: dict[str, Any] = {"setting": setting, "views": views, "entropy": entropy, "seed": seed}
    with _threads(max(int(recipe.resources.cpus), 1)):
        began = time.perf_counter()
        model, last = FAMILY.fit_model(
            configuration, training.answers, seed, training.images, device
        )
        if not isinstance(model, MapModel):
            raise RunError(
                f"The fit with views={views} and seed {seed} in setting {setting} failed: "
                f"{last.error}. Finished fits are kept, and the same command resumes."
            )
        row |= {"device": device, "seconds": time.perf_counter() - began, "warning": last.warning}
        row |= scores(model, training, test, seed)
    return [row | {f"params_{key}": value for key, value in configuration.items()}]


def scores(model: MapModel, training: DigitSet, test: DigitSet, seed: int) -> dict[str, float]:
    """Return the paper's measures, and with two views each worker's preference for colour."""
    assert isinstance(model, ReadsImages)
    extended, known = model.with_objects(test.images), len(training.labels)
    scored = extended.log_probabilities(test.answers.triplets + known, test.answers.worker)
    points = extended.points.reshape(known + len(test.labels), -1)
    classes = np.unique(np.concatenate([training.labels, test.labels]), return_inverse=True)[1]
    found = {"accuracy": metrics.accuracy(scored), "log_loss": metrics.log_loss(scored)}
    found |= measures(points[known:], classes[known:], seed, (points[:known], classes[:known]))
    if model.points.shape[1] > 1:
        view = colour_view(model.points, training.labels)
        shares = model.tables(training.answers)["workers"][f"view_{view + 1}"]
        found |= {f"colour_share_{worker}": float(each) for worker, each in enumerate(shares, 1)}
    return found


def colour_view(points: Floats, labels: NDArray[np.str_]) -> int:
    """Return the index of the view in which colour explains the largest share of the variance."""
    colours = np.array([label.split()[0] for label in labels])
    means = np.stack([points[colours == each].mean(axis=0) for each in np.unique(colours)])
    return int((means.var(axis=0).sum(axis=1) / points.var(axis=0).sum(axis=1)).argmax())


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before)
