"""Run searches of the real data sets through the command line."""

import shutil
import subprocess
import sys
import time

import pandas as pd

from benchmarks.real_data import OUT, answers_file


def search(space: str, name: str, label: str, *options: str) -> tuple[pd.DataFrame, float]:
    """Search a real data set from scratch, and return the leaderboard and the seconds taken.

    It leaves out the diagnostics, unless the options turn them on.
    """
    folder = OUT / f"{name}-{label}"
    shutil.rmtree(folder, ignore_errors=True)
    command = [sys.executable, "-m", "search.run", space, "--data", answers_file(name)]
    command += ["--set", "search.diagnostics=false"]
    began = time.perf_counter()
    subprocess.run([*command, "--out", folder, *options], check=True, stdout=sys.stderr)
    return pd.read_parquet(folder / "leaderboard.parquet"), time.perf_counter() - began
