"""The table of docs/speed.md. Run it on an otherwise idle machine.

python -m benchmarks.speed [PART...]
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # Read when NumPy and torch are imported.

import sys
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.real_data import OUT
from benchmarks.speed import commands, library, passes, release, sampling, scaling, things
from benchmarks.tables import print_table
from trainables.crowdste.packs import load_kernel


class Part(NamedTuple):
    measure: Callable[[], str]
    work: str
    against: str
    target: str


PARTS = {
    "pass": Part(
        passes.without_matrices, "Loss and gradient", "torch autograd", "40 times as fast"
    ),
    "matrix": Part(
        passes.with_matrices, "The same with matrix ability", "torch autograd", "8 times"
    ),
    "grid": Part(
        commands.grid,
        "The whole command: 240 settings of `ste` and `tste`, 5 folds",
        "cblearn under `GridSearchCV`",
        "15 times, accuracy no worse",
    ),
    "default": Part(
        commands.default,
        "The `crowdste` search on `fruit`",
        "Stock Tune, `OptunaSearch` and the torch model",
        "20 times",
    ),
    "release": Part(
        release.measure,
        "The same search, and its driver's processor time for a trial",
        f"Commit `{release.RELEASE}`",
        "0.75 of its time, and a third",
    ),
    "import": Part(
        library.importing, "`import tripletune`", "pandas and scikit-learn", "1.2 times as long"
    ),
    "fit": Part(
        library.one_fit, "One fit of a data frame", "cblearn's `TSTE`", "10 times, as accurate"
    ),
    "busy": Part(commands.busy, "Share of worker time spent fitting", "", "80%"),
    "sampling": Part(
        sampling.measure, "Fits to reach random search's final loss", "Random search", "Half"
    ),
    "scaling": Part(
        scaling.measure, "Time and memory at ten times the size", "Itself", "12 times at most"
    ),
    "things": Part(
        things.measure,
        "One fit of the size of THINGS",
        "torch autograd",
        "Under 4 GB, 10 times a pass",
    ),
}


def main(names: list[str]) -> None:
    if unknown := set(names) - PARTS.keys():
        raise SystemExit(f"No part is called {', '.join(unknown)}. There are: {', '.join(PARTS)}.")
    OUT.mkdir(parents=True, exist_ok=True)
    load_kernel()
    rows = []
    for measure, work, against, target in (PARTS[name] for name in names or PARTS):
        rows.append({"Work": work, "Against": against, "Target": target, "Measured": measure()})
        print(f"{work}: {rows[-1]['Measured']}", file=sys.stderr, flush=True)
    print_table(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
