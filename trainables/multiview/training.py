"""One fit of the multiview model, an epoch at a time.

A batch consists of objects rather than triplets. A step encodes the objects in its batch, reuses
the most recent coordinates of all other objects, and learns from every answer that involves an
object in the batch.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from trainables.contract import Folds
from trainables.data.answers import PAIRS, Answers, Floats
from trainables.multiview.encoders import Heads, Table
from trainables.multiview.inputs import Encoding, to_device
from trainables.multiview.likelihood import Likelihood, closeness_of_pairs
from trainables.multiview.model import MultiviewModel
from trainables.multiview.optimiser import Group, Optimiser
from trainables.multiview.placing import FeatureModel, NetworkModel
from trainables.multiview.settings import Settings
from trainables.multiview.workers import Workers

#: An epoch repeats its pass over the objects until it has made at least this many steps.
FEWEST_STEPS = 10
#: If more answers than this involve a batch, the step uses a random sample of them.
MOST_ANSWERS = 100_000
#: After a network's last epoch, the deviations alone are trained for this many steps.
SETTLING_STEPS = 200
_DEVIATION_RATE = 0.002  # At the scale of a `Table`, 1/20 of their prior standard deviation.


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Flush denormal floats to 0. Weight decay produces them, and they make a CPU very slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Training:
    """A fit in progress.

    On a CPU, the result depends only on the hyperparameters, fold and seed, even after resuming.
    """

    def __init__(self, settings: Settings, folds: Folds, fold: int, seed: int, device: str) -> None:
        self.epoch = 0
        self._settings, self._seed, self._device = settings, seed, device
        answers = folds.training(fold)
        self._shown = answers.triplets
        self._triplets = torch.tensor(answers.triplets, device=device)
        self._worker = torch.tensor(answers.worker, device=device)
        self._objects = torch.tensor(np.flatnonzero(answers.per_object()))
        self._likelihood = Likelihood(
            len(PAIRS[answers.query]),
            squared=settings.distance == "squared",
            alpha=settings.kernel_alpha,
            entropy=settings.entropy and settings.views > 1,
            product=settings.mixing == "product" and settings.views > 1,
        )
        shape = settings.views, settings.dim
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._encoding = Encoding(settings, folds, self._objects, device)
            self._workers = Workers(settings, len(answers.workers), answers.worker, device)
            # In units of `deviation`, so that their prior is the standard normal.
            self._deviations = Table(*shape, len(answers.objects), spread=0).to(device)
        if self._encoding.space:
            known = self._encoding.scaled, torch.tensor(answers.triplets), self._likelihood.options
            self._closeness = closeness_of_pairs(*known).to(device)
        self._latest = torch.zeros(len(answers.objects), *shape).to(device)
        network = self._encoding.network is not None
        self._batches = math.ceil(len(self._objects) / settings.batch) if network else 1
        self._passes = math.ceil(FEWEST_STEPS / self._batches)
        decay = settings.weight_decay if network else 0
        groups = [
            Group(self._encoding.trained.parameters(), settings.learning_rate, decay),
            Group(self._workers.tensors.values(), settings.preference_rate),
        ]
        groups += [Group(self._deviations.parameters(), _DEVIATION_RATE)] * bool(settings.deviation)
        self._optimiser = Optimiser(groups, device)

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
            progress = (self.epoch + (step + 0.5) / len(batches)) / self._settings.epochs
            self._optimiser.step(self.loss(batch, generator), progress)
        self.epoch += 1
        is_last = self.epoch == self._settings.epochs
        if is_last and self._settings.deviation and self._encoding.network:
            self._settle(generator)

    def _settle(self, generator: torch.Generator) -> None:
        """Fit the deviations to the network's final coordinates, computed without augmentation.

        The workers' parameters are frozen. Otherwise they would become overconfident about
        coordinates that the network has memorised.
        """
        for each in self._workers.tensors.values():
            each.requires_grad_(False)
        points = self._encoding.for_scoring(self._objects.to(self._device))
        for step in range(SETTLING_STEPS):
            loss = self.loss(self._objects, generator, points)
            self._optimiser.step(loss, (step + 0.5) / SETTLING_STEPS)

    def loss(
        self, batch: Tensor, generator: torch.Generator, points: Tensor | None = None
    ) -> Tensor:
        """Return equation 19 for the answers that involve the batch, plus its share of penalties.

        The penalties are scaled relative to the log-likelihood summed over all answers. If `points`
        are given, they replace the encoder's output.
        """
        settings, objects = self._settings, to_device(batch, self._device)
        fresh = self._encoding.for_training(objects, generator) if points is None else points
        penalty = settings.embedding_penalty * self._encoding.penalised(fresh).square().sum()
        if settings.deviation:
            own = self._deviations(objects)
            fresh, penalty = fresh + settings.deviation * own, penalty + own.square().sum() / 2
        embedding = self._latest.index_copy(0, objects, fresh)
        self._latest = embedding.detach()
        touched, rows = self._touching(batch, generator)
        given = self._workers.of(self._worker[rows])
        if isinstance(heads := self._encoding.trained, Heads):
            given["pair_terms"] = heads.closeness * self._closeness[:, rows]
        scored = self._likelihood.log_probabilities(
            embedding, triplets=self._triplets[rows], **given
        )
        of_workers = self._workers.penalty() / len(self._triplets)
        return -scored[:, 0].mean() + penalty / touched + of_workers

    def _touching(self, batch: Tensor, generator: torch.Generator) -> tuple[int, Tensor | slice]:
        """Return the number of answers that involve the batch, and the rows to train on.

        The rows are selected on the CPU, because counting them on a GPU would force a wait for it.
        """
        rows, touched = None, len(self._shown)
        if len(batch) < len(self._objects):
            inside = np.zeros(len(self._latest), bool)
            inside[batch.numpy()] = True
            rows = torch.from_numpy(np.flatnonzero(inside[self._shown.T].any(axis=0)))
            touched = len(rows)
        if touched > MOST_ANSWERS:
            sample = torch.randint(touched, (MOST_ANSWERS,), generator=generator)
            rows = sample if rows is None else rows[sample]
        return touched, slice(None) if rows is None else to_device(rows, self._device)

    def log_probabilities(self, answers: Answers) -> Floats:
        """Score answers with the current model. A network encodes only the objects in them."""
        if not len(answers):
            return np.empty((0, self._likelihood.options))
        shown = torch.tensor(answers.triplets).unique()
        model = MultiviewModel(**self._fitted(shown))
        return model.log_probabilities(answers.triplets, answers.worker)

    def model(self) -> MultiviewModel:
        fitted, encoding = self._fitted(torch.arange(len(self._latest))), self._encoding
        if network := encoding.network:
            return NetworkModel(**fitted, image_size=network.size, weights=network.state_dict())
        if encoding.space and isinstance(heads := encoding.trained, Heads):
            fitted |= {"heads": heads.whole.detach().cpu(), "closeness": heads.closeness.item()}
            return FeatureModel(**fitted, space=encoding.space, vectors=encoding.scaled)
        return MultiviewModel(**fitted)

    def checkpoint(self) -> bytes:
        tensors = self._live() | {"epoch": torch.tensor(self.epoch)}
        if self._optimiser.scaler.is_enabled():
            tensors["scale"] = torch.tensor(self._optimiser.scaler.get_scale())
        return safetensors.torch.save(
            {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        )

    @torch.no_grad()
    def restore(self, checkpoint: bytes) -> None:
        stored = safetensors.torch.load(checkpoint)
        for name, tensor in self._live().items():
            tensor.copy_(stored[name])
        self.epoch = int(stored["epoch"])
        if self._optimiser.scaler.is_enabled() and "scale" in stored:
            self._optimiser.scaler = torch.amp.GradScaler(self._device, float(stored["scale"]))

    @_without_denormals()
    def _fitted(self, objects: Tensor) -> dict[str, Any]:
        """Return the fields of a `MultiviewModel`. Objects not in `objects` get the average."""
        if self._settings.encoder == "table":  # A table has learnt only the training objects.
            objects = self._objects
        shown = objects.to(self._device)
        deviations = self._settings.deviation * self._deviations(shown).detach()
        found = (self._encoding.for_scoring(shown) + deviations).cpu()
        embedding = found.mean(dim=0).repeat(len(self._latest) + 1, 1, 1)
        embedding[objects] = found
        return {"likelihood": self._likelihood, "embedding": embedding} | self._workers.fitted()

    def _live(self) -> dict[str, Tensor]:
        """Return every tensor that training changes, by its name in a checkpoint."""
        encoder = self._encoding.trained.state_dict(prefix="encoder.")
        own = {**self._workers.tensors, "latest": self._latest}
        if self._settings.deviation:
            own["deviations"] = self._deviations.vectors
        return encoder | self._optimiser.tensors() | own

    def _shuffled(self, generator: torch.Generator) -> tuple[Tensor, ...]:
        order = self._objects[torch.randperm(len(self._objects), generator=generator)]
        return torch.tensor_split(order, self._batches)
