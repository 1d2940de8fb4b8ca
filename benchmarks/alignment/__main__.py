"""Benchmarks of `align` and the noise ceiling. All parts together take about 20 minutes.

python -m benchmarks.alignment [PART...]

The part `rsa` needs `pip install rsatoolbox`, and `things` needs an idle machine.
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
