"""Benchmarks of speed, for docs/speed.md. Run them on an otherwise idle machine.

python -m benchmarks.speed [PART...]
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # Read when NumPy and torch are imported.

import sys

from benchmarks.real_data import OUT
from benchmarks.speed import library, passes, peers, sampling, searching, things
from benchmarks.tables import print_table
from trainables.crowdste.packs import load_kernel

PARTS = {
    "search": ("The `crowdste` search on `fruit`", searching.whole_command),
    "tune": ("That search against stock Ray Tune", peers.stock_tune),
    "grid": ("A grid of 1,200 fits against cblearn", peers.grid),
    "driver": ("The driver's processor time for a trial", searching.driver_time),
    "sampling": ("Fits to reach random search's final loss", sampling.measure),
    "import": ("`import tripletune`, against pandas and scikit-learn", library.importing),
    "fit": ("One fit of a data frame, against cblearn's `TSTE`", library.one_fit),
    "pass": ("Loss and gradient, against torch autograd", passes.without_matrices),
    "matrix": ("The same with matrix ability", passes.with_matrices),
    "things": ("One fit of the size of THINGS", things.measure),
}


def main(names: list[str]) -> None:
    if unknown := set(names) - PARTS.keys():
        raise SystemExit(f"No part is called {', '.join(unknown)}. There are: {', '.join(PARTS)}.")
    OUT.mkdir(parents=True, exist_ok=True)
    load_kernel()
    rows = []
    for work, measure in (PARTS[name] for name in names or PARTS):
        rows.append({"Work": work, "Measured": measure()})
        print(f"{work}: {rows[-1]['Measured']}", file=sys.stderr, flush=True)
    print_table(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
