"""The multiview likelihood: from embeddings and preferences to the probability of each answer.

Equation numbers are the paper's. The computation is in log space, because similarities underflow.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from trainables.data.answers import PAIRS
from trainables.feature_space import closeness
from trainables.likelihood import log_kernel

_TINY = 1e-12  # Keeps the gradient of a distance finite where two objects coincide.


@dataclass(frozen=True)
class Likelihood:
    options: int  # pairs to choose among: 2 or 3
    squared: bool
    alpha: float | None  # None for the Gaussian kernel
    entropy: bool
    product: bool = False  # multiply the views' similarities, where the paper adds them

    def log_similarities(self, embedding: Tensor, triplets: Tensor) -> Tensor:
        """Return (pairs, views, answers) from (objects, views, dim) points, by equations 5 to 7."""
        pairs, count = PAIRS["odd_one_out"][: self.options], len(embedding)
        if count**2 <= len(triplets):  # Computing all pairs of objects is then cheaper.
            of_pairs = (embedding[:, None] - embedding).square().sum(dim=3).flatten(0, 1)
            shown = torch.cat([triplets[:, i] * count + triplets[:, j] for i, j in pairs])
            taken = [each.index_select(0, shown) for each in self.log_kernel(of_pairs).T]
            return torch.stack([each.view(len(pairs), -1) for each in taken], dim=1)
        points = [embedding.index_select(0, objects) for objects in triplets.T]
        return self.log_kernel(
            torch.stack([(points[i] - points[j]).square().sum(dim=2).T for i, j in pairs])
        )

    def log_kernel(self, distance: Tensor) -> Tensor:
        """Return the log similarity at these squared distances."""
        if not self.squared:
            distance = (distance + _TINY).sqrt()
        return torch.as_tensor(log_kernel(distance, self.alpha, torch))

    def inherent_weights(self, log_similarities: Tensor) -> Tensor:
        """Return how decisive each view is, as (views, answers), by equations 8 to 12."""
        within = log_similarities.log_softmax(dim=0)
        return 1 + (within.exp() * within).sum(dim=0) / math.log(self.options)

    def log_weights(self, log_similarities: Tensor, preferences: Tensor) -> Tensor:
        """Return (views, answers) log weights from each answer's w, by equations 13 and 14."""
        weights = preferences.T
        if self.entropy:
            weights = weights + self.inherent_weights(log_similarities)
        return weights.log_softmax(dim=0)

    def mixed(self, log_similarities: Tensor, log_weights: Tensor) -> Tensor:
        """Return a worker's (pairs, answers) log similarities, by equations 15 to 17."""
        if self.product:
            return (log_similarities * log_weights.exp()).sum(dim=1)
        return (log_similarities + log_weights).logsumexp(dim=1)

    def log_probabilities(
        self,
        embedding: Tensor,
        preferences: Tensor,
        triplets: Tensor,
        log_ability: Tensor | None = None,
        pair_terms: Tensor | None = None,
    ) -> Tensor:
        """Return (answers, pairs) log-probabilities by equation 18.

        The loss (equation 19) is minus the mean of column 0. The (pairs, answers) `pair_terms` are
        added to the workers' log similarities, and the sum is multiplied by each worker's ability.
        """
        similarities = self.log_similarities(embedding, triplets)
        if embedding.shape[1] == 1:
            mixed = similarities[:, 0]
        else:
            mixed = self.mixed(similarities, self.log_weights(similarities, preferences))
        if pair_terms is not None:
            mixed = mixed + pair_terms
        if log_ability is not None:
            mixed = mixed * log_ability.exp()
        return mixed.log_softmax(dim=0).T


def closeness_of_pairs(vectors: Tensor, triplets: Tensor, options: int) -> Tensor:
    """Return the (pairs, answers) closeness of scaled features, computing each pair only once."""
    first, second = triplets.T[torch.tensor(PAIRS["odd_one_out"][:options]).T]
    pairs, shown = (first * len(vectors) + second).unique(return_inverse=True)
    return closeness(vectors, torch.stack([pairs // len(vectors), pairs % len(vectors)], 1))[shown]
