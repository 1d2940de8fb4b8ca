"""The tables of docs/benchmarks-findings.md. `things` needs an idle machine.

python -m benchmarks.findings [PART...]
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # Read when NumPy and torch are imported.

import sys

from benchmarks.findings import real, simulated
from benchmarks.real_data import OUT

PARTS = {
    "viewpoints": simulated.viewpoints,
    "conditions": simulated.conditions,
    "projection": simulated.projection,
    "halves": real.projection,
    "faces": real.faces,
    "things": real.things,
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
