"""The default search on `fruit`, by this checkout and by the last release in turn.

The release comes out of the repository's history, and runs on the same packages.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.real_data import answers_file
from tests.helpers import ROOT

RELEASE, PAIRS = "5f951a4", 5


def timed(source: Path, *more: str) -> tuple[float, float]:
    """The command's seconds, and the driver's processor time for a trial while trials finish."""
    with tempfile.TemporaryDirectory() as folder:
        journal, read, seen = Path(folder, "run", "state", "study.journal"), 0, []
        command = [sys.executable, "-m", "search.run", "crowdste", f"--out={folder}/run", *more]
        variables = {name: os.environ[name] for name in os.environ.keys() - {"OMP_NUM_THREADS"}}
        began = time.perf_counter()
        driver = psutil.Popen(
            [*command, f"--data={answers_file('fruit').resolve()}"],
            cwd=source,
            env=variables | {"PYTHONPATH": str(source)},
            stdout=subprocess.DEVNULL,
        )
        while driver.poll() is None:
            if journal.exists() and journal.stat().st_size > read:
                with journal.open("rb") as file:
                    file.seek(read)
                    read += len(new := file.read())
                if finished := new.count(b'{"outcome":'):
                    seen.append((finished, sum(driver.cpu_times()[:2])))
            time.sleep(0.05)
        seconds = time.perf_counter() - began
        assert driver.returncode == 0
        assert Path(folder, "run", "report.html").exists()
    return seconds, (seen[-1][1] - seen[0][1]) / sum(finished for finished, _ in seen[1:])


def measure() -> str:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            f"git archive {RELEASE} | tar -x -C {folder}", shell=True, cwd=ROOT, check=True
        )
        sources = (ROOT, Path(folder))
        for source in sources:  # So that both have compiled their code.
            timed(source, "--trials=48")
        pairs = np.array([[timed(each) for each in sources] for _ in range(PAIRS)])
    ours, theirs = np.median(pairs, axis=0)
    shares = pairs[:, 0] / pairs[:, 1]
    seconds, driver = (
        f"{np.median(each):.2f} ({each.min():.2f} to {each.max():.2f})" for each in shares.T
    )
    return (
        f"time {seconds}, {ours[0]:.1f} s against {theirs[0]:.1f}; the driver's for a trial "
        f"{driver}, {1000 * ours[1]:.1f} ms against {1000 * theirs[1]:.1f}"
    )
