"""Gradient steps on the ELBO in torch: the reference implementation, and the GPU backend."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from trainables.bayes import likelihood, terms
from trainables.bayes.likelihood import Shown
from trainables.bayes.posterior import BROAD_VARIANCE, TINY, Posterior
from trainables.bayes.steps.schedule import EPSILON, MEMORY, MOMENTUM, Inputs, Step
from trainables.bayes.terms import Singles


class TorchSteps:
    """A `schedule.Steps` on any device, with gradients by autograd."""

    def __init__(self, inputs: Inputs, device: str) -> None:
        self._batches = [
            Shown.of(batch.triplets, batch.worker, batch.pairs.of_answer.T, device)
            for batch in inputs.batches
        ]
        self._components, self._closeness, self._noise = (
            torch.tensor(each, device=device)
            for each in (inputs.components, inputs.closeness, inputs.noise)
        )
        self._scale, self._device = inputs.likelihood_weight * len(inputs.batches), device

    def take(self, posterior: Posterior, steps: Iterable[Step]) -> None:
        state, groups = torch.tensor(posterior.state, device=self._device), self.groups(posterior)
        parameters, mean, square = state
        for step in steps:
            draw = Draw.of(parameters, groups, self._noise[step.noise :][: len(groups.of_number)])
            with torch.enable_grad():
                numbers = draw.numbers.detach().requires_grad_()
                total = self._log_likelihood(posterior.terms(numbers), [self._batches[step.batch]])
            slope = torch.autograd.grad(total, numbers)[0] * self._scale
            gradient = elbo_gradient(draw, groups, slope, step.weight)
            mean.lerp_(gradient, 1 - MOMENTUM)
            square.lerp_(gradient * gradient, 1 - MEMORY)
            parameters.addcdiv_(mean, square.sqrt().add_(EPSILON), value=step.rate)
        posterior.state[:] = state.cpu().numpy()

    def groups(self, posterior: Posterior) -> "Groups":
        arrays = posterior.group, posterior.members, posterior.learnt
        return Groups(*(torch.tensor(each, device=self._device) for each in arrays))

    def log_likelihood(self, values: Mapping[str, Singles]) -> float:
        tensors = {name: torch.tensor(each, device=self._device) for name, each in values.items()}
        return float(self._log_likelihood(tensors, self._batches))

    def _log_likelihood(self, values: terms.Values, batches: Sequence[Shown]) -> Tensor:
        points = terms.points(values, self._components, torch)
        world = terms.world(values, points, self._closeness, torch)
        return torch.stack([likelihood.log_likelihood(world, batch) for batch in batches]).sum()


class Groups(NamedTuple):
    """The parameter groups of a `Posterior`, as tensors on a device."""

    of_number: Tensor
    members: Tensor
    learnt: Tensor

    def totals(self, numbers: Tensor) -> Tensor:
        """Sum over each parameter group, in float64 as a group may have millions of members."""
        totals = numbers.new_zeros(len(self.members), dtype=torch.float64)
        return totals.scatter_add_(0, self.of_number, numbers.double()).float()


class Draw(NamedTuple):
    """One sample of all parameters, gain * (mean + sd * noise), together with those parts."""

    numbers: Tensor
    gain: Tensor
    mean: Tensor
    sd: Tensor
    noise: Tensor

    @classmethod
    def of(cls, parameters: Tensor, groups: Groups, noise: Tensor) -> "Draw":
        count = len(noise)
        mean, sd = parameters[:count], parameters[count : 2 * count].exp()
        gain = parameters[2 * count :].exp().index_select(0, groups.of_number)
        return cls(gain * torch.addcmul(mean, sd, noise), gain, mean, sd, noise)


def elbo_gradient(draw: Draw, groups: Groups, slope: Tensor, weight: float) -> Tensor:
    """Return the gradient of the log-likelihood minus `weight` times the KL divergence.

    `slope` is the log-likelihood's gradient at the draw. For one parameter with the prior variance
    v, the divergence is ((m^2 + s^2) / v - 1 + log v) / 2 - log s. A learnt v is at its optimum, so
    it contributes no gradient.
    """
    mean, sd, inner = draw.mean, draw.sd, slope * draw.gain
    optimum = groups.totals(torch.addcmul(sd * sd, mean, mean)) / groups.members + TINY
    variances = torch.where(groups.learnt, optimum, BROAD_VARIANCE)
    pull = (weight / variances).index_select(0, groups.of_number)
    by_mean = inner - pull * mean
    by_log_sd = sd * (inner * draw.noise - pull * sd) + weight
    return torch.cat([by_mean, by_log_sd, groups.totals(slope * draw.numbers) * groups.learnt])
