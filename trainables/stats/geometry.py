"""What the families' fitted models share: principal axes, and the uncertainty of a worker."""

from collections.abc import Callable

import numpy as np

from trainables.data.answers import Answers, Floats

#: Of a normal distribution's 95% interval, in standard deviations.
Z_95 = 1.959964
_STEP = 1e-4


def principal_axes(points: Floats) -> tuple[Floats, Floats]:
    """The centre, and the orthogonal matrix that turns `points - centre` to its principal axes.

    The widest axis is first, and along each the point farthest out is on the positive side.
    """
    centre = points.mean(axis=0)
    centred = points - centre
    turn = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    turned = centred @ turn
    farthest = turned[np.abs(turned).argmax(axis=0), np.arange(len(turn))]
    return centre, turn * np.where(farthest < 0, -1, 1)


def worker_information(shifted: Callable[[Floats], Floats], count: int, answers: Answers) -> Floats:
    """Each worker's Fisher information on `count` parameters of their own: (workers, count, count).

    `shifted` gives the answers' log-probabilities with a vector added to every worker's parameters.
    """
    probabilities = np.exp(shifted(np.zeros(count)))
    slopes = [(shifted(step) - shifted(-step)) / (2 * _STEP) for step in _STEP * np.eye(count)]
    information = np.empty((len(answers.workers), count, count))
    for one, other in np.ndindex(count, count):
        each = (probabilities * slopes[one] * slopes[other]).sum(axis=1)
        information[:, one, other] = np.bincount(answers.worker, each, len(answers.workers))
    return information
