"""The two rows that need a GPU. Tests run them small on a CPU, which shows only that they work."""

import time
from collections.abc import Callable

import numpy as np

from benchmarks.real_data import answers_file
from search.config.plan import Plan, make_plan
from search.execution.packs import LARGEST_PACK
from search.execution.trials import validation_folds
from trainables.contract import Fit, Folds
from trainables.data.answers import PAIRS, Answers
from trainables.data.sources.colour_mnist import ColourMnist
from trainables.registry import FAMILIES

NO_GPU = "Not measured: no GPU"


def pack() -> str:
    import torch

    if not torch.cuda.is_available():
        return NO_GPU
    return pack_on("cuda", make_plan("crowdste", [str(answers_file("fruit"))]), LARGEST_PACK)


def epoch() -> str:
    import torch

    from benchmarks.multiview.digits import part_of

    if not torch.cuda.is_available():
        return NO_GPU
    return epoch_on("cuda", *part_of(ColourMnist(), "train")[:2])


def pack_on(device: str, plan: Plan, trials: int) -> str:
    """The variants in turn, with dimensions from 2 to 9, on every fold."""
    folds = validation_folds(plan.dataset.answers, plan.split)
    variants = [plan.variants[trial % len(plan.variants)] for trial in range(trials)]
    fits = [
        Fit(trial, fold, {**variant.switches, "dim": 2 + trial % 8}, trial)
        for trial, variant in enumerate(variants)
        for fold in range(plan.split.folds)
    ]

    def seconds(packs: list[list[Fit]], where: str) -> float:
        began = time.perf_counter()
        for each in packs:
            for reports in FAMILIES["crowdste"].fit(each, folds, (), where):
                assert not any(report.error for report in reports)
        return time.perf_counter() - began

    seconds([fits], device)  # Sends the answers, and loads the device's code.
    together, singly = seconds([fits], device), seconds([[fit] for fit in fits], device)
    core = seconds([fits], "cpu")
    return f"{singly / together:.1f} for {len(fits)} fits, and {core / together:.1f} times one core"


def epoch_on(device: str, answers: Answers, images: np.ndarray) -> str:
    import torch

    from trainables.multiview.settings import Settings
    from trainables.multiview.training import Training

    folds = Folds(answers, [np.zeros(len(answers), bool)], images=images)
    ours = Training(Settings.of({}), folds, 0, 0, device)
    sides = (_stock_epoch(device, answers, images), ours.run_epoch)
    seconds = np.zeros((4, 2))
    for place in np.ndindex(seconds.shape):
        began = time.perf_counter()
        sides[place[1]]()
        torch.zeros(1, device=device).item()  # Waits for the device.
        seconds[place] = time.perf_counter() - began
    stock, own = np.median(seconds[1:], axis=0)
    return f"{stock / own:.1f} ({own:.2f} s against {stock:.2f})"


def _stock_epoch(device: str, answers: Answers, images: np.ndarray) -> Callable[[], None]:
    """As in torchvision's tutorials: loaders transform each image on the host, float32, Adam as
    it comes, and the loss read at every step. Batches, steps and likelihood are ours."""
    import torch
    from torch.utils.data import DataLoader
    from torchvision.transforms import v2

    from benchmarks.multiview.epoch import Stock
    from trainables.multiview.inputs import as_tensor
    from trainables.multiview.likelihood import Likelihood
    from trainables.multiview.settings import Settings
    from trainables.multiview.training import FEWEST_STEPS

    settings, pixels = Settings.of({}), as_tensor(images)
    change = v2.RandomAffine(12, (0.07, 0.07), (0.89, 1.13), 7, v2.InterpolationMode.BILINEAR)

    def collated(numbers: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.tensor(numbers), torch.stack([change(pixels[each]) for each in numbers])

    ahead = {"num_workers": 4, "persistent_workers": True, "pin_memory": True}
    loader = DataLoader(
        range(len(images)),
        settings.batch,
        True,
        collate_fn=collated,
        **(ahead if device == "cuda" else {}),
    )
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
                    embedding, preferences[worker[rows]], triplets[rows]
                )
                loss = -scored[:, 0].mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                latest[:] = embedding.detach()
                assert np.isfinite(loss.item())

    return run
