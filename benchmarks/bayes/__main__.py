"""Benchmarks of the Bayesian family. The parts `step` and `size` need an idle machine.

python -m benchmarks.bayes [PART...]
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # Read when NumPy and torch are imported.

from benchmarks.bayes import planted, speed, things, unseen, winners
from benchmarks.parts import run_parts

PARTS = {
    "winners": winners.compare,
    "planted": planted.measure,
    "things": things.measure,
    "unseen": unseen.measure,
    "step": speed.steps,
    "size": speed.size_of_things,
}

if __name__ == "__main__":
    run_parts(PARTS)
