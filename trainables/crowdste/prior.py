"""The priors of Crowd-(t)STE, as the penalties that equation 15 adds to the loss.

The paper's prior shrinks W and H towards 0. The neutral prior shrinks a, B and G towards 0, which
corresponds to the average worker and object. Near that point, W_l is about exp(a_l) (I + 2 B_l).
The factors of dim give each lambda the same meaning at every dim: the eigenvalues of a W_l vary
about as much as a does.
"""

from trainables.crowdste.parameters import Parameters, symmetric
from trainables.crowdste.settings import Settings
from trainables.likelihood import Array, CrowdLikelihood


def penalty(settings: Settings, free: Parameters[Array], model: CrowdLikelihood) -> Array:
    """Return the sum of the penalties on some free parameters and on the `model` that they give."""
    total = settings.lambda0 * _squares(free.embedding).sum()
    neutral = settings.prior == "neutral"
    if model.ability is not None:
        total = total + _ability_penalties(settings, model.ability, free.log_ability).sum()
    if settings.ability == "matrix" and neutral:
        distortion = free.distortion[:, symmetric(settings.dim)]
        total = total + settings.lambda1 * settings.dim * _squares(2 * distortion).sum()
    if model.clarity is not None:
        size = _squares(free.log_clarity) / settings.dim if neutral else _squares(model.clarity)
        total = total + settings.lambda2 * size.sum()
    return total


def log_ability_precision(settings: Settings, ability: Array) -> Array:
    """Return the penalty's second derivative by each worker's log ability a, given their W."""
    # The paper's penalty is a multiple of exp(2 a), and the neutral one of a^2, here at a = 1.
    return (4 if settings.prior == "paper" else 2) * _ability_penalties(settings, ability, 1.0)


def _ability_penalties(settings: Settings, ability: Array, log_ability: Array) -> Array:
    return settings.lambda1 * (_squares(ability) if settings.prior == "paper" else log_ability**2)


def _squares(rows: Array) -> Array:
    return (rows.reshape(len(rows), -1) ** 2).sum(1)
