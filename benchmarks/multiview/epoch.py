"""Time an epoch of the multiview network against an unmodified torchvision ResNet18.

    python -m benchmarks.multiview.epoch

Both take the same images, batches, augmentation and loss, on one core, in turns.
"""

import time

import numpy as np
import torch

from benchmarks.gpu.studies import study as simulated_study
from benchmarks.multiview.stock import Stock
from benchmarks.real_data import FOLDER, answers_file
from benchmarks.tables import print_table
from search.config.sources import load_study
from search.config.spec import DataSpec
from search.replication.multiview.protocol import digit_set
from trainables.contract import Folds
from trainables.data.sources.colour_mnist import ColourMnist
from trainables.multiview.inputs import augmented
from trainables.multiview.settings import Settings
from trainables.multiview.training import Training

ROUNDS = 3


def stock_training(settings: Settings, folds: Folds) -> Training:
    """Return our training loop around the stock network, with Adam at its defaults."""
    training, network = Training(settings, folds, 0, 0, "cpu"), Stock(settings.views, settings.dim)
    images = torch.tensor(folds.images).permute(0, 3, 1, 2).contiguous().float()
    training._encoding.for_training = lambda batch, generator: network(
        augmented(images[batch], settings.augment, generator)
    )
    groups = [{"params": network.parameters()}, {"params": [*training._workers.tensors.values()]}]
    adam = torch.optim.Adam(groups, weight_decay=settings.weight_decay)

    def step(loss: torch.Tensor, progress: float) -> None:
        adam.zero_grad()
        loss.backward()
        adam.step()

    training._optimiser.step = step
    return training


def row(name: str, folds: Folds, views: int) -> dict[str, str]:
    settings = Settings.of({"views": views})
    sides = (stock_training(settings, folds), Training(settings, folds, 0, 0, "cpu"))
    seconds = np.zeros((1 + ROUNDS, 2))
    for place in np.ndindex(seconds.shape):
        began = time.perf_counter()
        sides[place[1]].run_epoch()
        seconds[place] = time.perf_counter() - began
    stock, ours = np.median(seconds[1:], axis=0)  # The first epoch also fills the embeddings.
    count, side = folds.images.shape[:2]
    return {
        "Set": name,
        "Images": f"{count:,}",
        "Pixels a side": str(side),
        "Views": str(views),
        "Stock, seconds": f"{stock:.2f}",
        "Ours, seconds": f"{ours:.2f}",
        "Times as fast": f"{stock / ours:.1f}",
    }


def main() -> None:
    torch.set_num_threads(1)
    digits = digit_set(ColourMnist(), "train")
    studies = [("digits", digits.answers, digits.images, 2)]
    for name in ("fruit", "shapes"):
        keys = {"path": str(answers_file(name)), "images": str(FOLDER / name / "images")}
        study = load_study(DataSpec.model_validate(keys))[1]
        studies.append((name, study.answers, study.images.pixels, 2))
    large = simulated_study(objects=100, workers=20, answers=20_000, side=64)
    studies.append(("simulated", large.answers, large.images, 2))
    print_table(
        [
            row(name, Folds(answers, [np.zeros(len(answers), bool)], images=images), views)
            for name, answers, images, views in studies
        ]
    )


if __name__ == "__main__":
    main()
