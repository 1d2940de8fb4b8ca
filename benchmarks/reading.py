"""Time the reader against pandas.read_csv, and measure how it scales with the number of rows.

Every figure is the minimum of five runs, each in a process of its own.
It takes about twelve minutes.
"""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.real_data import OUT
from benchmarks.tables import print_table
from trainables.data.dataset import Dataset
from trainables.data.readers.reading import read_answers

MILLION, RUNS = 1_000_000, 5
KINDS = ("plain", "ids as numbers", "all cells quoted", "Salmon's, with times", "ragged rows")
FILE = OUT / "reading.csv"
WORK = {
    "pandas": lambda: pd.read_csv(FILE),
    "read": lambda: read_answers([FILE]),
    "sort": lambda: Dataset.from_rows(read_answers([FILE])).answers.fingerprint(),
}


def write_study(kind: str, rows: int) -> None:
    """Write a study of some kind and length, with as many objects and workers as THINGS."""
    random = np.random.default_rng(0)
    steps = np.array([0, 1, 900]) + random.integers([1, 899, 899], size=(rows, 3))
    shown = (random.integers(1854, size=(rows, 1)) + steps) % 1854
    side, worker = random.integers(1, 3, size=rows), random.integers(12_000, size=rows)
    indices = np.column_stack([shown, *(shown[np.arange(rows), at] for at in (side, 3 - side))])
    names = np.array([f"object{number:04}" for number in range(1854)], dtype=object)[indices]
    workers = np.array([f"worker{number:05}" for number in range(12_000)], dtype=object)[worker]
    plain = ["anchor", "left", "right", "choice"]
    table = pd.DataFrame(names[:, :4], columns=plain).assign(worker=workers)
    if kind == "ids as numbers":
        table = pd.DataFrame(indices[:, :4], columns=plain).assign(worker=worker)
    if kind == "Salmon's, with times":
        roles = ["head", "left", "right", "winner", "loser"]
        files = pd.DataFrame(names + ".png", columns=[f"{role}_filename" for role in roles])
        table = pd.DataFrame(indices, columns=roles).join(files)
        table = table.assign(puid=workers, response_time=random.lognormal(size=rows))
    OUT.mkdir(parents=True, exist_ok=True)
    quoting = csv.QUOTE_ALL if kind == "all cells quoted" else csv.QUOTE_MINIMAL
    table.to_csv(FILE, index=False, quoting=quoting)
    if kind == "ragged rows":  # All lines but the last end in a separator.
        FILE.write_text(FILE.read_text().replace("\n", ",\n", rows))


def peak_megabytes() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1000


def measure(work: str) -> None:
    before, start = peak_megabytes(), time.perf_counter()
    WORK[work]()
    print(json.dumps([time.perf_counter() - start, peak_megabytes() - before]))


def after_imports(work: str) -> tuple[float, float]:
    """Return the minimum seconds that some work took, and the growth of memory in megabytes."""
    command = [sys.executable, "-m", "benchmarks.reading", work]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(RUNS)]
    seconds, megabytes = map(min, zip(*runs, strict=True))
    return seconds, megabytes


def whole_command(*arguments: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.check_output([sys.executable, *arguments])
        return time.perf_counter() - start

    return min(once() for _ in range(RUNS))


def against_pandas(kind: str) -> dict[str, str]:
    write_study(kind, MILLION)
    theirs, read, sort = (after_imports(work)[0] for work in WORK)
    script = whole_command("-c", f"import pandas; pandas.read_csv({str(FILE)!r})")
    check = whole_command("-m", "search.run", "crowdste", "--check", "--data", str(FILE))
    return {
        "A million rows": kind,
        "`read_csv`": f"{theirs:.2f} s",
        "Reading": f"{read:.2f} s, {read / theirs:.1f} times",
        "With sorting and fingerprint": f"{sort:.2f} s, {sort / theirs:.1f} times",
        "`--check` against a pandas script": f"{check:.2f} s, {check / script:.1f} times",
    }


def main() -> None:
    print_table([against_pandas(kind) for kind in KINDS])
    table, before = [], None
    for rows in (MILLION // 10, MILLION, 10 * MILLION):
        write_study("plain", rows)
        now = after_imports("sort")
        grown = [f", {now[at] / before[at]:.1f} times" if before else "" for at in (0, 1)]
        time_, memory = f"{now[0]:.2f} s{grown[0]}", f"{now[1]:,.0f} MB{grown[1]}"
        table.append({"Rows": f"{rows:,}", "Time": time_, "Growth of peak memory": memory})
        before = now
    FILE.unlink()
    print_table(table)


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
