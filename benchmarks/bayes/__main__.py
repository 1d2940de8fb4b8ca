"""The tables of docs/benchmarks-bayes.md. `step`, `time` and `size` need an idle machine.

python -m benchmarks.bayes [PART...]
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # Read when NumPy and torch are imported.

import sys

from benchmarks.bayes import planted, speed, things, unseen, winners
from benchmarks.real_data import OUT

PARTS = {
    "winners": winners.compare,
    "planted": planted.measure,
    "things": things.measure,
    "unseen": unseen.measure,
    "step": speed.steps,
    "time": winners.time_fruit,
    "size": speed.size_of_things,
    "gpu": speed.on_gpu,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - PARTS.keys():
        raise SystemExit(f"No part is called {', '.join(unknown)}. There are: {', '.join(PARTS)}.")
    OUT.mkdir(parents=True, exist_ok=True)
    for name in names or PARTS:
        PARTS[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1:])
