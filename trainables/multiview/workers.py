"""The workers' parameters during a fit: their preferences for the views, and their abilities."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from trainables.data.answers import Indices
from trainables.multiview.settings import Settings

# A view's weight can be traded against its distances, so the average worker's preference needs a
# penalty of its own. It counts as this many workers, which is little in a large crowd.
_ANCHOR = 10


class Workers:
    """The preferences w, and with `ability: scalar` the log abilities, of a fit in progress.

    Each tensor has a last row, at index UNKNOWN, for answers without a worker. `worker` holds the
    worker of each answer.
    """

    def __init__(self, settings: Settings, count: int, worker: Indices, device: str) -> None:
        known, answers = np.unique(worker % (count + 1), return_counts=True)
        self._settings, self._known = settings, torch.tensor(known, device=device)
        self._shares = torch.tensor(answers / len(worker), dtype=torch.float32, device=device)
        self.tensors = {"preferences": torch.rand(count + 1, settings.views).to(device)}
        if settings.ability == "scalar" and count:
            self.tensors["log_ability"] = torch.zeros(count + 1, device=device)
        for each in self.tensors.values():
            each.requires_grad_()

    def of(self, worker: Tensor) -> dict[str, Tensor]:
        """Return the tensors with a row for each of some answers' workers."""
        return {name: each.index_select(0, worker % len(each)) for name, each in self._centred()}

    def penalty(self) -> Tensor:
        """Shrink each w to the average, the average to equal weights, and each ability to 1."""
        known = self.tensors["preferences"].index_select(0, self._known)
        average = known.mean(dim=0)
        spread = (known - average).square().sum()
        spread = spread + _ANCHOR * len(average) * average.var(correction=0)
        penalty = self._settings.preference_penalty * spread
        if (ability := self.tensors.get("log_ability")) is not None:
            penalty = penalty + self._settings.ability_penalty * ability.square().sum()
        return penalty

    def fitted(self) -> dict[str, Tensor]:
        """Return the tensors for a fitted model. Workers without answers get the average."""
        found, known = {}, self._known.cpu()
        for name, each in self._centred():
            own = each.detach().cpu()
            found[name] = own[known].mean(dim=0).expand_as(own).index_copy(0, known, own[known])
        return found

    def _centred(self) -> Iterator[tuple[str, Tensor]]:
        """Yield the tensors, with the log abilities centred on 0.

        Without centring, the abilities would grow while the coordinates shrank to avoid their
        penalty. The mean is taken over answers, because a mean over workers could be kept at 0 by
        lowering the abilities of workers who gave few answers.
        """
        for name, each in self.tensors.items():
            if name == "log_ability":
                each = each - each.index_select(0, self._known) @ self._shares
            yield name, each
