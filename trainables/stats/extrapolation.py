"""The extrapolation of a learning curve to more answers.

Each doubling of the answers gains a share of what the one before it gained: a half for a model
near its lowest loss, and more for a model that is far from it. This share and the last gain are
drawn from broad priors, and weighted by the likelihood of the observed gains.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from trainables.stats.intervals import Interval

#: The prior of the share, in log odds, and how much that changes from one doubling to the next.
_SHARE, _SHARE_SD, _DRIFT = 0.0, 0.6, 0.4
#: Another draw of the training answers changes a doubling's gain by about this share of it.
_TRAINING_NOISE = 0.2
_DRAWS = 20_000


def projected_gains(
    sizes: Sequence[int], losses: Sequence[float], error: float, doublings: int
) -> list[Interval]:
    """Return how far the loss would fall with twice, four times, ... the last of the `sizes`.

    `error` is the standard error of the fall between the last two sizes, from the answers scored.
    The 95% intervals are for the fall on those same answers.
    """
    random, before = np.random.RandomState(0), np.log2(sizes[-1] / np.array(sizes))
    seen = -np.diff(losses)
    odds = random.normal(_SHARE, _SHARE_SD, _DRAWS)
    share = expit(odds)[:, None]
    # What each step gains, as a multiple of what the last doubling does.
    shape = -np.diff(share**-before, axis=1) / (1 / share - 1)
    scale = max(seen[-1], 0) / shape[:, -1].mean() + 2 * error + 1e-12
    last = scale * np.exp(random.uniform(-4, 1.5, _DRAWS))
    expected = last[:, None] * shape
    variance = error**2 * shape / shape[:, -1:] + (_TRAINING_NOISE * expected) ** 2 + 1e-24
    # Student's t with four degrees of freedom, as a small fit may end in a poor minimum.
    fit = (-2.5 * np.log1p((seen - expected) ** 2 / variance / 4) - np.log(variance) / 2).sum(
        axis=1
    )
    weights = np.exp(fit - fit.max())
    kept = random.choice(_DRAWS, _DRAWS, p=weights / weights.sum())
    gain, odds, total, found = last[kept], odds[kept], np.zeros(_DRAWS), []
    luck = _TRAINING_NOISE * gain  # The last fit's own noise, which a larger fit does not share.
    for _ in range(doublings):
        odds = odds + random.normal(0, _DRIFT, _DRAWS)
        gain = gain * expit(odds)
        total = total + gain
        noise = np.sqrt(luck**2 + error**2 * total / last[kept]) * random.normal(size=_DRAWS)
        low, high = np.quantile(total + noise, [0.025, 0.975])
        found.append(Interval(float(np.median(total)), float(low), float(high)))
    return found
