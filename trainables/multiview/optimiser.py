"""Adam with a learning-rate schedule, and with loss scaling if a GPU trains in float16."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainables.devices import gpu_half_dtype

_WARM_UP = 0.03  # The share of the steps over which the learning rates rise.


class Group(NamedTuple):
    parameters: Iterable[Tensor]
    rate: float
    weight_decay: float = 0


class Optimiser:
    """Torch's fused Adam, which is given each parameter with its axes permuted into memory order.

    Adam would otherwise copy every gradient into that layout, which takes a quarter of a step's
    time.
    """

    def __init__(self, groups: Sequence[Group], device: str) -> None:
        self.parameters: list[Tensor] = []
        self._rates, given = [group.rate for group in groups], []
        for group in groups:
            self.parameters += (own := list(group.parameters))
            aliases = [each.detach().permute(_order(each)) for each in own]
            given.append({"params": aliases, "weight_decay": group.weight_decay})
        self._adam = torch.optim.Adam(given, fused=True)
        self._aliases = [each for group in self._adam.param_groups for each in group["params"]]
        # Adam creates its state at the first step, which is too late for restoring a checkpoint.
        for alias in self._aliases:
            means = {name: torch.zeros_like(alias) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[alias] = {"step": torch.zeros((), device=device)} | means
        half = device == "cuda" and gpu_half_dtype() == torch.float16
        self.scaler = torch.amp.GradScaler(device, enabled=half)

    def step(self, loss: Tensor, progress: float) -> None:
        """Take a step on a loss, at the rates for a `progress` from 0 to 1."""
        factor = min(progress / _WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2
        for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
            group["lr"] = rate * factor
        self._adam.zero_grad()
        self.scaler.scale(loss).backward()
        for each, alias in zip(self.parameters, self._aliases, strict=True):
            if each.grad is not None:
                alias.grad, each.grad = each.grad.permute(_order(each)).contiguous(), None
        self.scaler.step(self._adam)
        self.scaler.update()

    def tensors(self) -> dict[str, Tensor]:
        """Return Adam's state in the parameters' own shapes, by its names in a checkpoint."""
        found = {}
        for number, (each, alias) in enumerate(zip(self.parameters, self._aliases, strict=True)):
            back = np.argsort(_order(each)).tolist()
            for name, tensor in self._adam.state[alias].items():
                found[f"adam.{number}.{name}"] = tensor if name == "step" else tensor.permute(back)
        return found


def _order(tensor: Tensor) -> list[int]:
    return sorted(range(tensor.ndim), key=tensor.stride().__getitem__, reverse=True)
