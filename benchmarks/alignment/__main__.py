"""The tables on alignment in docs/benchmarks-findings.md. `things` needs an idle machine.

python -m benchmarks.alignment [PART...]

The part `rsa` needs `pip install rsatoolbox`.
"""

from benchmarks.alignment import real, simulated
from benchmarks.parts import run_parts

PARTS = {
    "things": real.things,
    "rsa": real.rsa,
    "ties": simulated.ties,
    "real-ties": real.ties,
    "ceiling": simulated.ceiling,
    "real-ceiling": real.ceiling,
}

if __name__ == "__main__":
    run_parts(PARTS)
