"""The inputs and step schedule that both backends share, so that they take the same steps.

Each step is an Adam update along the ELBO's gradient, estimated from one draw and one batch.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from trainables.bayes.posterior import Posterior
from trainables.bayes.settings import Settings
from trainables.bayes.terms import Singles
from trainables.data.answers import Indices
from trainables.data.pairs import Pairs

RATE = 0.05
#: Adam's beta1, beta2 and epsilon.
MOMENTUM, MEMORY, EPSILON = 0.9, 0.99, 1e-8
#: Drawing new noise would take longer than a small step. A fit therefore draws one long sequence,
#: and each step reads it from one of this many starting points.
NOISE_STARTS = 2**16


class Batch(NamedTuple):
    """Some answers. `pairs.ends` holds the pairs of all batches."""

    triplets: Indices
    worker: Indices
    pairs: Pairs


class Inputs(NamedTuple):
    """The answers and features of a fit, and its standard normal `noise`."""

    batches: Sequence[Batch]
    likelihood_weight: float
    components: Singles
    closeness: Singles  # of each pair
    noise: Singles


class Step(NamedTuple):
    batch: int
    noise: int  # the position at which its noise starts
    weight: float  # of the KL divergence from the prior
    rate: float  # with Adam's corrections for bias


class Steps(Protocol):
    """A backend that takes a fit's steps, and so changes its posterior in place."""

    def take(self, posterior: Posterior, steps: Iterable[Step]) -> None: ...

    def log_likelihood(self, values: Mapping[str, Singles]) -> float:
        """Return the log-likelihood of all answers."""


def step_at(number: int, settings: Settings, batches: int, random: np.random.Generator) -> Step:
    """Return a step. The KL weight rises to 1 in the warm-up, and the rate has cosine decay."""
    rate = RATE * (1 + math.cos(math.pi * number / settings.steps)) / 2
    rate *= math.sqrt(1 - MEMORY ** (number + 1)) / (1 - MOMENTUM ** (number + 1))
    weight = min((number + 1) / (settings.warm_up * settings.steps + 1), 1.0)
    return Step(number % batches, int(random.random() * NOISE_STARTS), weight, rate)
