"""Run the same fits on a CPU and on a device, and measure how much the results differ."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from benchmarks.gpu.studies import finished, study
from trainables.contract import Fit, Folds
from trainables.multiview.settings import Settings
from trainables.multiview.training import Training
from trainables.settings import Configuration

_CROWDSTE = [
    {"kernel": kernel, "ability": ability, "difficulty": ability == "scalar", "dim": 3}
    for kernel, ability in itertools.product(
        ("gaussian", "student_t"), ("none", "scalar", "matrix")
    )
]
_BAYES = [
    {"geometry": "distance", "ability": "weights", "features": True, "dim": 4, "steps": 150},
    {"geometry": "sparse", "ability": "scalar", "dim": 4, "steps": 150},
]
_VIEWS = {"dim": 3, "epochs": 3, "ability": "scalar", "deviation": 0.2}
_HEADS = [_VIEWS | {"encoder": "table"}, _VIEWS | {"encoder": "features", "mixing": "product"}]


def probabilities_apart(
    family: str, configurations: Sequence[Configuration], folds: Folds, device: str
) -> float:
    """Return the mean difference of held-out probabilities, for the fit in which it is largest."""
    pack = [Fit(trial, 0, each, 0) for trial, each in enumerate(configurations)]
    ours, theirs = (
        np.exp([each.log_probabilities for each in finished(family, pack, folds, where)])
        for where in ("cpu", device)
    )
    return float(np.abs(ours - theirs).mean(axis=(1, 2)).max())


def gradients_apart(folds: Folds, device: str) -> float:
    """Return the distance of the network's first gradients, relative to their length.

    Whole fits of a network drift apart by rounding alone, so a single step is the sharper test.
    """
    gradients = []
    for where in ("cpu", device):
        training = Training(Settings.of(_VIEWS), folds, 0, 0, where)
        batch = torch.arange(len(folds.answers.objects))
        training.loss(batch, torch.Generator().manual_seed(0)).backward()
        parameters = training._optimiser.parameters
        gradients.append(torch.cat([each.grad.cpu().flatten() for each in parameters]))
    return float((gradients[0] - gradients[1]).norm() / gradients[0].norm())


#: Each check, and its limit. The network runs on a GPU in 16 bits.
CHECKS: dict[str, tuple[Callable[[Folds, str], float], float]] = {
    "Crowd-(t)STE, 6 variants as one pack": (
        partial(probabilities_apart, "crowdste", _CROWDSTE),
        0.01,
    ),
    "Bayesian, 2 variants": (partial(probabilities_apart, "bayes", _BAYES), 0.01),
    "Multiview, table and features": (partial(probabilities_apart, "multiview", _HEADS), 0.01),
    "Multiview ResNet18, the gradient of a step": (gradients_apart, 0.3),
}


def rows(device: str) -> list[dict[str, str]]:
    folds, found = study(objects=12, workers=4, answers=2000, side=16), []
    for work, (measure, limit) in CHECKS.items():
        try:
            apart = measure(folds, device)
            verdict = {"Apart": f"{apart:.2g}", "Equal": "yes" if apart <= limit else "NO"}
        except RuntimeError as error:  # The other checks may still say something.
            verdict = {"Apart": f"failed: {error}", "Equal": "NO"}
        found.append({"Work": work, "Limit": f"{limit:g}"} | verdict)
    return found
