"""Check that every family's GPU backend agrees with its CPU backend, and print the speed-up.

    python -m benchmarks.gpu

It exits with status 1 if the backends differ. Without a GPU, it runs the GPU backends on the CPU
with small studies, which tests the code but says nothing about speed.
"""

import sys
import time

import torch

from benchmarks.gpu import agreement, speed
from benchmarks.tables import print_table


def main() -> int:
    began, has_gpu = time.perf_counter(), torch.cuda.is_available()
    device = "cuda" if has_gpu else "cpu:0"  # Only "cpu" takes the compiled passes.
    torch.set_num_threads(1)
    name = torch.cuda.get_device_name() if has_gpu else "No GPU: a small run on the CPU"
    print(f"{name}, torch {torch.__version__}\n", flush=True)
    rows = agreement.rows(device)
    print_table(rows)
    sys.stdout.flush()
    print_table(speed.rows(device, speed.FULL if has_gpu else speed.SMALL))
    differing = [row["Work"] for row in rows if row["Equal"] != "yes"]
    print(f"These differ: {'; '.join(differing)}." if differing else "All paths agree.")
    print(f"It took {time.perf_counter() - began:.0f} s.")
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main())
