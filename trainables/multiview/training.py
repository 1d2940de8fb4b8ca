"""One fit of the multiview model, an epoch at a time.

Batches are of objects, not of triplets. A step encodes its batch, takes every other object's
embedding from the last time that was encoded, and learns from all answers that touch the batch.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from trainables.contract import Folds
from trainables.data.answers import PAIRS, Answers, Floats
from trainables.multiview.inputs import Encoding, mixed_precision, to_device
from trainables.multiview.likelihood import Likelihood
from trainables.multiview.model import MultiviewModel, NetworkModel
from trainables.multiview.settings import Settings

#: An epoch passes over the objects as often as it takes to make this many steps.
FEWEST_STEPS = 10
#: A step that touches more answers than this takes a sample of them.
MOST_ANSWERS = 100_000
# A view's weight can be traded against its distances, so the average worker's preference needs a
# penalty of its own. It counts as this many workers, which is little in a large crowd.
_ANCHOR = 10
_WARM_UP = 0.03  # The share of the steps over which the learning rates rise.


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Flush tiny floats to 0, as weight decay takes unused weights to where a CPU is very slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Training:
    """A fit in progress. On a CPU its settings, fold and seed fix the result, even if resumed."""

    def __init__(self, settings: Settings, folds: Folds, fold: int, seed: int, device: str) -> None:
        self.epoch = 0
        self._settings, self._seed, self._device = settings, seed, device
        answers = folds.training(fold)
        self._shown = answers.triplets
        self._triplets = torch.tensor(answers.triplets, device=device)
        self._worker = torch.tensor(answers.worker, device=device)
        self._objects = torch.tensor(np.flatnonzero(answers.per_object()))
        self._workers = torch.tensor(np.unique(answers.worker), device=device)
        self._likelihood = Likelihood(
            len(PAIRS[answers.query]),
            squared=settings.distance == "squared",
            alpha=settings.kernel_alpha,
            entropy=settings.entropy and settings.views > 1,
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._encoding = Encoding(settings, folds, device)
            # The last row is for answers without a worker, at UNKNOWN.
            start = torch.rand(len(answers.workers) + 1, settings.views)
        self._preferences = start.to(device).requires_grad_()
        self._latest = torch.zeros(len(answers.objects), settings.views, settings.dim).to(device)
        network = self._encoding.network is not None
        self._batches = math.ceil(len(self._objects) / settings.batch) if network else 1
        self._passes = math.ceil(FEWEST_STEPS / self._batches)
        decay = settings.weight_decay if network else 0
        self._optimiser = torch.optim.Adam(
            self._encoding.trained.parameters(), weight_decay=decay, fused=True
        )
        self._optimiser.add_param_group({"params": [self._preferences], "weight_decay": 0})
        half = device == "cuda" and mixed_precision(device).fast_dtype == torch.float16
        self._scaler = torch.amp.GradScaler(device, enabled=half)

    @_without_denormals()
    def run_epoch(self) -> None:
        generator = torch.Generator().manual_seed(
            int(np.random.SeedSequence([self._seed, self.epoch]).generate_state(1)[0])
        )
        if not self.epoch and self._batches > 1:
            with torch.no_grad():
                for batch in (to_device(each, self._device) for each in self._shuffled(generator)):
                    self._latest[batch] = self._encoding.for_training(batch, generator)
        batches = [batch for _ in range(self._passes) for batch in self._shuffled(generator)]
        for step, batch in enumerate(batches):
            self._set_rates((self.epoch + (step + 0.5) / len(batches)) / self._settings.epochs)
            self._optimiser.zero_grad()
            self._scaler.scale(self.loss(batch, generator)).backward()
            self._scaler.step(self._optimiser)
            self._scaler.update()
        self.epoch += 1

    def loss(self, batch: Tensor, generator: torch.Generator) -> Tensor:
        """Return equation 19 over the answers that touch the batch, and the penalties' share.

        Both penalties stand against the log likelihood summed over all answers. That on the
        preferences draws each worker towards the average worker, and that one towards no view.
        """
        settings, objects = self._settings, to_device(batch, self._device)
        fresh = self._encoding.for_training(objects, generator)
        embedding = self._latest.index_copy(0, objects, fresh)
        self._latest = embedding.detach()
        triplets, worker = self._triplets, self._worker
        touched, rows = self._touching(batch, generator)
        if rows is not None:
            triplets, worker = triplets[rows], worker[rows]
        preferences = self._preferences.index_select(0, worker % len(self._preferences))
        scored = self._likelihood.log_probabilities(embedding, preferences, triplets)
        known = self._preferences[self._workers]
        average = known.mean(dim=0)
        spread = (known - average).square().sum()
        spread = spread + _ANCHOR * len(average) * average.var(correction=0)
        return (
            -scored[:, 0].mean()
            + settings.embedding_penalty * fresh.square().sum() / touched
            + settings.preference_penalty * spread / len(self._triplets)
        )

    def _touching(self, batch: Tensor, generator: torch.Generator) -> tuple[int, Tensor | None]:
        """Return how many answers touch the batch, and which of all to take, or None for all.

        The host picks them, as it would have to wait for a device to learn their number.
        """
        rows, touched = None, len(self._shown)
        if self._batches > 1:
            inside = np.zeros(len(self._latest), bool)
            inside[batch.numpy()] = True
            rows = torch.from_numpy(np.flatnonzero(inside[self._shown.T].any(axis=0)))
            touched = len(rows)
        if touched > MOST_ANSWERS:
            sample = torch.randint(touched, (MOST_ANSWERS,), generator=generator)
            rows = sample if rows is None else rows[sample]
        return touched, None if rows is None else to_device(rows, self._device)

    def log_probabilities(self, answers: Answers) -> Floats:
        """Score answers by the model as it stands. A network encodes only the objects shown."""
        if not len(answers):
            return np.empty((0, self._likelihood.options))
        shown = torch.tensor(answers.triplets).unique()
        model = MultiviewModel(self._likelihood, *self._placed(shown))
        return model.log_probabilities(answers.triplets, answers.worker)

    def model(self) -> MultiviewModel:
        parameters = self._placed(torch.arange(len(self._latest)))
        if (network := self._encoding.network) is None:
            return MultiviewModel(self._likelihood, *parameters)
        return NetworkModel(self._likelihood, *parameters, network.size, network.state_dict())

    def checkpoint(self) -> bytes:
        tensors = self._live() | {"epoch": torch.tensor(self.epoch)}
        if self._scaler.is_enabled():
            tensors["scale"] = torch.tensor(self._scaler.get_scale())
        return safetensors.torch.save(
            {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        )

    @torch.no_grad()
    def restore(self, checkpoint: bytes) -> None:
        stored = safetensors.torch.load(checkpoint)
        for parameter in self._parameters():  # Adam makes these at its first step.
            self._optimiser.state[parameter] = {
                "step": torch.zeros((), device=self._device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
        for name, tensor in self._live().items():
            tensor.copy_(stored[name])
        self.epoch = int(stored["epoch"])
        if self._scaler.is_enabled() and "scale" in stored:
            self._scaler = torch.amp.GradScaler(self._device, float(stored["scale"]))

    @_without_denormals()
    def _placed(self, objects: Tensor) -> tuple[Tensor, Tensor]:
        """Return Y and w, with the average for all but `objects` and the known workers."""
        if self._encoding.network is None:  # A table knows what it trained on, and no more.
            objects = self._objects
        found = self._encoding.for_scoring(objects.to(self._device)).cpu()
        embedding = found.mean(dim=0).repeat(len(self._latest) + 1, 1, 1)
        own, workers = self._preferences.detach().cpu(), self._workers.cpu()
        preferences = own[workers].mean(dim=0).repeat(len(own), 1)
        embedding[objects], preferences[workers] = found, own[workers]
        return embedding, preferences

    def _live(self) -> dict[str, Tensor]:
        """Return every tensor that training changes, by its name in a checkpoint."""
        encoder = self._encoding.trained.state_dict(prefix="encoder.")
        adam = {
            f"adam.{number}.{name}": tensor
            for number, parameter in enumerate(self._parameters())
            for name, tensor in self._optimiser.state[parameter].items()
        }
        return {**encoder, **adam, "preferences": self._preferences, "latest": self._latest}

    def _parameters(self) -> list[Tensor]:
        return [each for group in self._optimiser.param_groups for each in group["params"]]

    def _shuffled(self, generator: torch.Generator) -> tuple[Tensor, ...]:
        order = self._objects[torch.randperm(len(self._objects), generator=generator)]
        return torch.tensor_split(order, self._batches)

    def _set_rates(self, progress: float) -> None:
        factor = min(progress / _WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2
        rates = (self._settings.learning_rate, self._settings.preference_rate)
        for group, rate in zip(self._optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * factor
