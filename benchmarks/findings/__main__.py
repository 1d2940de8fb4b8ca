"""Benchmarks of the report's findings. The part `things` needs an idle machine.

python -m benchmarks.findings [PART...]
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # Read when NumPy and torch are imported.

from benchmarks.findings import dimensions, equal_groups, real, simulated
from benchmarks.parts import run_parts

PARTS = {
    "dimensions": dimensions.planted,
    "seeds": dimensions.across_seeds,
    "viewpoints": simulated.viewpoints,
    "conditions": simulated.conditions,
    "blocks": equal_groups.rejections,
    "projection": simulated.projection,
    "halves": real.projection,
    "faces": real.faces,
    "things": real.things,
}

if __name__ == "__main__":
    run_parts(PARTS)
