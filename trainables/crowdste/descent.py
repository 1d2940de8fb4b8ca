"""The constants and rules of L-BFGS, which the compiled and the GPU backend both follow.

The optimiser uses a diagonal preconditioner and a backtracking line search. If no step lowers the
loss, it discards its history and tries once more.
"""

from dataclasses import dataclass

from trainables.data.answers import Floats

#: A fit has converged once its loss falls by less than this share over WINDOW iterations.
TOLERANCE, WINDOW = 1e-5, 10
MEMORY = 8  # steps
#: A step is accepted if it achieves this fraction of the decrease that the slope predicts (Armijo's
#: rule).
ENOUGH = 1e-4
#: A rejected step is shortened by this factor. After a step that finds no positive curvature, the
#: next step is longer by this factor.
STRIDE = 3.0
#: A predicted decrease below this fraction of the loss is lost in float32's rounding.
RESOLUTION = 1e-8

RUNNING, CONVERGED, UNCONVERGED, DIVERGED = range(4)


def collapses(loss: float, collapsed: float) -> bool:
    """Return True if the `collapsed` loss, with all objects at the origin, is at most `loss`.

    A strong penalty makes that the optimum, which the optimiser approaches but never reaches. The
    comparison allows for rounding.
    """
    return collapsed <= loss * (1 + 1e-6)


class DivergedError(ArithmeticError):
    def __init__(self) -> None:
        super().__init__("the loss or its gradient is not finite. Use less extreme hyperparameters")


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where a fit ended. `passes` counts the evaluations of the loss."""

    point: Floats
    loss: float
    passes: int
    converged: bool
