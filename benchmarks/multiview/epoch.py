"""An epoch of the multiview network against one of torchvision's ResNet18 as it comes.

    python -m benchmarks.multiview.epoch

Both take the same images, batches, augmentation and loss, on one core, in turns.
"""

import time

import numpy as np
import torch
from torch import nn
from torchvision.models import resnet18

from benchmarks.multiview.digits import part_of
from benchmarks.real_data import FOLDER, answers_file
from benchmarks.tables import print_table
from trainables.contract import Folds
from trainables.data.objects import with_objects
from trainables.data.readers.reading import read_answers
from trainables.data.sources.colour_mnist import ColourMnist
from trainables.multiview.inputs import augmented
from trainables.multiview.settings import Settings
from trainables.multiview.training import Training

ROUNDS = 3


class Stock(nn.Module):
    """ResNet18 through layer3, and a layer4 and a linear map per view."""

    def __init__(self, views: int, dim: int) -> None:
        super().__init__()
        networks = [resnet18(num_classes=dim) for _ in range(views)]
        self.trunk = nn.Sequential(*list(networks[0].children())[:7])
        self.heads = nn.ModuleList(
            nn.Sequential(each.layer4, each.avgpool, nn.Flatten(), each.fc) for each in networks
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.trunk(images / 255)
        return torch.stack([head(features) for head in self.heads], dim=1)


def stock_training(settings: Settings, folds: Folds) -> Training:
    """Our loop around the stock network, with Adam at its defaults."""
    training, network = Training(settings, folds, 0, 0, "cpu"), Stock(settings.views, settings.dim)
    images = torch.tensor(folds.images).permute(0, 3, 1, 2).contiguous().float()
    training._encoding.for_training = lambda batch, generator: network(
        augmented(images[batch], settings.augment, generator)
    )
    groups = [{"params": network.parameters()}, {"params": [training._preferences]}]
    training._optimiser = torch.optim.Adam(groups, weight_decay=settings.weight_decay)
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
    answers, images, _ = part_of(ColourMnist(), "train")
    studies = [("digits", answers, images, views) for views in (1, 2)]
    if (FOLDER / "fruit").is_dir():
        rows = read_answers([answers_file("fruit")])
        fruit = with_objects(rows, None, FOLDER / "fruit" / "images")
        studies.append(("fruit", fruit.answers, fruit.images.pixels, 2))
    print_table(
        [
            row(name, Folds(answers, [np.zeros(len(answers), bool)], images=images), views)
            for name, answers, images, views in studies
        ]
    )


if __name__ == "__main__":
    main()
