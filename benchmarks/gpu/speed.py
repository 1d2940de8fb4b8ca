"""Measure each family's speed-up on a device, at sizes meant to take a few minutes in all."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from benchmarks.gpu.studies import finished, study
from benchmarks.multiview.stock import Stock
from trainables.bayes import settings as bayes_settings
from trainables.bayes import training as bayes_training
from trainables.contract import Fit, Folds
from trainables.data.answers import PAIRS
from trainables.multiview.inputs import as_tensor
from trainables.multiview.likelihood import Likelihood
from trainables.multiview.settings import Settings
from trainables.multiview.training import FEWEST_STEPS, Training


class Sizes(NamedTuple):
    """The objects, workers and answers of each family's study, and how much is timed."""

    crowdste: tuple[int, int, int]
    bayes: tuple[int, int, int]
    multiview: tuple[int, int, int, int]  # and the side of an image
    trials: int
    rounds: int


#: The first two are the sizes of `fruit`, and of THINGS's objects with a seventh of its answers.
FULL = Sizes((30, 416, 20_000), (1854, 500, 200_000), (1000, 4, 20_000, 64), 32, 3)
SMALL = Sizes((6, 3, 200), (6, 3, 200), (6, 3, 200, 8), 1, 0)
#: Fits one at a time are slow on a GPU, so their time is scaled from one in so many.
_SAMPLE = 11


def rows(device: str, sizes: Sizes) -> list[dict[str, str]]:
    def seconds(work: Callable[[], object], rounds: int = sizes.rounds) -> float:
        """Return the median time of some rounds, after one that loads the device's code."""
        times = []
        for _ in range(1 + rounds):
            began = time.perf_counter()
            work()
            torch.zeros(1, device=device).item()  # Waits for the device.
            times.append(time.perf_counter() - began)
        return float(np.median(times[1:] or times))

    once = min(sizes.rounds, 1)
    pack, folds = _pack(sizes.trials), study(*sizes.crowdste)
    fits = partial(finished, "crowdste", folds=folds)
    together = seconds(lambda: fits(pack, device=device), once)
    singly = seconds(lambda: [fits([each], device=device) for each in pack[::_SAMPLE]], 0)
    core = seconds(lambda: fits(pack, device="cpu"), once)
    steps = [seconds(_steps(study(*sizes.bayes), each)) for each in (device, "cpu")]
    folds = study(*sizes.multiview)
    ours, on_core = (Training(Settings.of({}), folds, 0, 0, each) for each in (device, "cpu"))
    epoch = seconds(ours.run_epoch)
    of_pack, of_network = f"Crowd-(t)STE, a pack of {len(pack)} fits", "Multiview, an epoch"
    table = [
        (of_pack, together, "One at a time there", singly * len(pack) / len(pack[::_SAMPLE])),
        (of_pack, together, "One core", core),
        ("Bayesian, 50 steps", steps[0], "One core", steps[1]),
        (of_network, epoch, "A stock torchvision loop there", seconds(_stock_epoch(device, folds))),
    ]
    if sizes.rounds:
        table.append((of_network, epoch, "One core", seconds(on_core.run_epoch, once)))
    return [
        {"Work": work, "Seconds": f"{own:.2f}", "Against": against}
        | {"Times as fast": f"{other / own:.1f}"}
        for work, own, against, other in table
    ]


def _pack(trials: int) -> list[Fit]:
    """Return the variants in turn, with dimensions from 2 to 9, on every fold."""
    kernels, abilities = ("gaussian", "student_t"), ("none", "scalar", "matrix")
    return [
        Fit(n, fold, {"kernel": kernels[n % 2], "ability": abilities[n % 3], "dim": 2 + n % 8}, n)
        for n in range(trials)
        for fold in range(5)
    ]


def _steps(folds: Folds, device: str) -> Callable[[], object]:
    settings = bayes_settings.Settings.of({"ability": "weights"})
    training = bayes_training.Training(settings, folds.answers, None, 0, device)
    return lambda: training.take(range(50))


def stock_loader(pixels: torch.Tensor, batch: int, device: str) -> DataLoader:
    """Return batches of augmented images, which worker processes prepare for a GPU."""
    change = v2.RandomAffine(12, (0.07, 0.07), (0.89, 1.13), 7, v2.InterpolationMode.BILINEAR)
    ahead = {"num_workers": 4, "persistent_workers": True, "pin_memory": True}
    return DataLoader(
        range(len(pixels)),
        batch,
        shuffle=True,
        collate_fn=partial(_collated, pixels, change),  # Pickled, unless the workers are forked.
        **(ahead if device == "cuda" else {}),
    )


def _collated(
    pixels: torch.Tensor, change: v2.Transform, numbers: list[int]
) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.tensor(numbers), torch.stack([change(pixels[each]) for each in numbers])


def _stock_epoch(device: str, folds: Folds) -> Callable[[], None]:
    """As in torchvision's tutorials: loaders transform each image on the host, float32, Adam as
    it comes, and the loss read at every step. Batches, steps and likelihood are ours."""
    answers, images = folds.training(0), folds.images
    settings = Settings.of({})
    loader = stock_loader(as_tensor(images), settings.batch, device)
    network = Stock(settings.views, settings.dim).to(device)
    preferences = torch.rand(len(answers.workers), settings.views, device=device).requires_grad_()
    optimiser = torch.optim.Adam([*network.parameters(), preferences], settings.learning_rate)
    likelihood = Likelihood(len(PAIRS[answers.query]), squared=False, alpha=None, entropy=True)
    triplets, worker = (
        torch.tensor(each, device=device) for each in (answers.triplets, answers.worker)
    )
    latest = torch.zeros(len(images), settings.views, settings.dim, device=device)

    def run() -> None:
        for _ in range(-(-FEWEST_STEPS // len(loader))):
            for batch, inputs in loader:
                batch = batch.to(device)
                embedding = latest.index_copy(0, batch, network(inputs.to(device).float()))
                rows = torch.isin(triplets, batch).any(dim=1)
                scored = likelihood.log_probabilities(
                    embedding, preferences.index_select(0, worker[rows]), triplets[rows]
                )
                loss = -scored[:, 0].mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                latest[:] = embedding.detach()
                assert np.isfinite(loss.item())

    return run
