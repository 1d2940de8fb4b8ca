"""The rules of L-BFGS, which the compiled and the batched optimiser both follow.

It has a diagonal preconditioner. A step that lowers the loss enough is taken, and any other is
tried again shorter. Where no step helps, the optimiser starts once more without its memory.
"""

from dataclasses import dataclass

from trainables.data.answers import Floats

#: A fit has converged once its loss falls by less than this share over WINDOW iterations.
TOLERANCE, WINDOW = 1e-5, 10
MEMORY = 8  # steps
#: A step is taken if it gives this share of the fall that the slope promises (Armijo's rule).
ENOUGH = 1e-4
#: A step that fails is cut by this factor, and one that finds no curvature is followed by a longer.
STRIDE = 3.0
#: A step that promises less than this share of the loss is lost in float32's rounding.
RESOLUTION = 1e-8

RUNNING, CONVERGED, UNCONVERGED, DIVERGED = range(4)


def collapses(loss: float, collapsed: float) -> bool:
    """Say whether the loss with all objects on one point is, rounding apart, at most `loss`.

    A strong penalty draws them to that point, which descent only approaches.
    """
    return collapsed <= loss * (1 + 1e-6)


class DivergedError(ArithmeticError):
    def __init__(self) -> None:
        super().__init__("the loss or its gradient is not finite. Use less extreme settings")


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where a fit ended. `passes` counts the evaluations of the loss."""

    point: Floats
    loss: float
    passes: int
    converged: bool
