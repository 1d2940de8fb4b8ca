"""The kernel, which is the only entry point from Python into a compiled fit."""

from pathlib import Path

import numpy as np

from trainables.compiling.functions import entry
from trainables.compiling.lanes import Singles, at
from trainables.crowdste import descent
from trainables.crowdste.descent import DivergedError, Minimum
from trainables.crowdste.fused.index import Index
from trainables.crowdste.fused.objective import evaluate
from trainables.crowdste.fused.optimiser import LBFGS, advance
from trainables.crowdste.fused.workspace import MatrixWorkspace, Sizes, Terms, Workspace
from trainables.crowdste.parameters import Shapes
from trainables.data.answers import Floats

#: Compiled code cannot be interrupted by Ctrl-C, so it returns to Python after processing about
#: this many answers and parameters.
_WORK_PER_CALL = 10**7


class Kernel:
    """The loss of one fit and its minimiser, for vectors as `Shapes` lays them out."""

    def __init__(self, index: Index, shapes: Shapes) -> None:
        sizes, terms = Sizes.of(shapes), Terms.of(shapes)
        work, own = Workspace.of(sizes, terms, index), MatrixWorkspace.of(sizes, terms, index)
        self._shapes, self._sizes = shapes, sizes
        self._lbfgs = LBFGS.of(sizes.size, shapes.settings.max_iterations)
        self._arguments = (sizes, terms, index, work, own, self._lbfgs)
        self._passes = _WORK_PER_CALL // (len(index.times) + sizes.size) + 1

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        """Return the loss and its gradient."""
        self._put(vector, self._lbfgs.trial)
        return self.again(), self._take(self._lbfgs.trial_gradient)

    def again(self) -> float:
        """Evaluate the loss at the trial point again, with the code that the optimiser uses."""
        return _run(*self._arguments, 0)

    def minimise(self, start: Floats, curvature: Floats) -> Minimum:
        """Descend from `start`, with `curvature` as a positive guess at the Hessian's diagonal."""
        lbfgs, state = self._lbfgs, self._lbfgs.state[0]
        self._put(start, lbfgs.trial)
        self._put(1 / curvature, lbfgs.inverse)
        while state["status"] == descent.RUNNING:
            _run(*self._arguments, self._passes)
        if state["status"] == descent.DIVERGED:
            raise DivergedError
        lbfgs.trial[:] = lbfgs.point
        lbfgs.trial[: self._sizes.log_ability] = 0
        losses = float(state["loss"]), self.again()
        point = self._take(lbfgs.trial if descent.collapses(*losses) else lbfgs.point)
        converged = bool(state["status"] == descent.CONVERGED)
        return Minimum(point, min(losses), int(state["passes"]), converged)

    @np.errstate(over="ignore")
    def _put(self, vector: Floats, padded: Singles) -> None:
        views = self._sizes.views(padded, self._shapes)
        for target, source in zip(views, self._shapes.split(vector), strict=True):
            target[:] = source

    def _take(self, padded: Singles) -> Floats:
        views = self._sizes.views(padded, self._shapes)
        return np.concatenate(views, axis=None, dtype=np.float64)


_HERE = Path(__file__).parent


@entry([*sorted(_HERE.glob("*.py")), _HERE.parent / "descent.py"])
def _run(
    sizes: Sizes,
    terms: Terms,
    index: Index,
    work: Workspace,
    own: MatrixWorkspace,
    lbfgs: LBFGS,
    passes: int,
) -> float:
    """Run the optimiser for `passes` passes. With 0, only evaluate the loss at the trial point."""
    trial, gradient, loss = at(lbfgs.trial, 0), at(lbfgs.trial_gradient, 0), 0.0
    for _ in range(max(passes, 1)):
        loss = evaluate(sizes, terms, index, work, own, trial, gradient)
        if passes:
            advance(lbfgs, loss)
        if lbfgs.state[0].status != descent.RUNNING:
            break
    return loss
