"""Whether a small study should start from ImageNet weights, judged on validation answers alone.

    python -m benchmarks.multiview.pretrained

One fit is scored on two kinds of held-out answer: new triplets of the objects that it trained on,
and triplets with an object that it never saw. The test split of `spaces/both.yaml` is left out.
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import numpy as np
import torch

from benchmarks.real_data import FOLDER, answers_file
from benchmarks.tables import print_table
from search.config.plan import Plan, make_plan
from trainables.contract import Fit, Folds
from trainables.data.splits import TEST
from trainables.multiview.family import Multiview
from trainables.multiview.weights import fetch_weights
from trainables.stats import metrics

SEEDS, UNSEEN = (0, 1), 0.2
#: Simulated workers never err, so the digits want a weaker penalty than the default.
STUDIES = {"fruit": {}, "shapes": {}, "digits": {"embedding_penalty": 0.02}}
COMMON = {"views": 2, "epochs": 15}
STARTS = {
    "none": {},
    "imagenet": {"weights": "imagenet"},
    "imagenet, frozen": {"weights": "imagenet", "freeze": True},
}


def plan_of(study: str) -> Plan:
    if study == "digits":
        return make_plan("both")
    return make_plan(
        "both", [str(answers_file(study))], ["small_study=null"], str(FOLDER / study / "images")
    )


def fit(job: tuple[str, str, int]) -> list[float]:
    """Return log loss and accuracy on known objects, the same on unseen ones, and the seconds."""
    torch.set_num_threads(1)
    study, start, seed = job
    plan, began = plan_of(study), time.perf_counter()
    rest = plan.split.fold != TEST
    answers, count = plan.dataset.answers.take(rest), len(plan.dataset.answers.objects)
    # The seeds hold out different objects.
    objects = np.random.RandomState(0).permutation(count)[seed :: round(1 / UNSEEN)]
    unseen = np.isin(answers.triplets, objects).any(axis=1)
    held_out = unseen | (plan.split.fold[rest] == 0)
    files = {"imagenet": fetch_weights("imagenet", [])}
    folds = Folds(answers, [held_out], images=plan.dataset.images.pixels, files=files)
    settings = COMMON | STUDIES[study] | STARTS[start]
    *_, (last,) = Multiview().fit([Fit(0, 0, settings, seed)], folds, (), "cpu")
    if last.error:
        raise RuntimeError(last.error)
    parts = (last.log_probabilities[unseen[held_out] == kind] for kind in (False, True))
    scores = [score(part) for part in parts for score in (metrics.log_loss, metrics.accuracy)]
    return [*scores, time.perf_counter() - began]


def main() -> None:
    objects = {study: len(plan_of(study).dataset.answers.objects) for study in STUDIES}
    fetch_weights("imagenet", [])
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        results = np.array(list(pool.map(fit, product(STUDIES, STARTS, SEEDS))))
    means = results.reshape(-1, len(SEEDS), results.shape[1]).mean(axis=1)
    print_table(
        [
            {
                "Images": study,
                "Objects": str(objects[study]),
                "`weights`": start,
                "Known: log loss": f"{mean[0]:.3f}",
                "Known: accuracy": f"{mean[1]:.3f}",
                "Unseen: log loss": f"{mean[2]:.3f}",
                "Unseen: accuracy": f"{mean[3]:.3f}",
                "Seconds a fit": f"{mean[4]:.0f}",
            }
            for (study, start), mean in zip(product(STUDIES, STARTS), means, strict=True)
        ]
    )


if __name__ == "__main__":
    main()
