"""Whole commands as a user types them, with start-up, diagnostics and report, on all cores.

A peer runs a sample of the fits. The others are added at the sample's mean time, spread evenly
over the cores and with no overhead, which favours the peer.
"""

import json
import math
import os
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import BASELINES_ONLY, peer_python
from benchmarks.real_data import OUT, answers_file
from benchmarks.searches import search
from search.config.plan import make_plan
from search.engine import allowance
from search.study.study import read_journal
from trainables.data.splits import TEST
from trainables.stats.metrics import clustered_standard_error

WHOLE = "--set=search.diagnostics=true"
DIMS, LAMBDAS = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16], 12
GRID = (
    *BASELINES_ONLY,
    "--set=search={sampler: grid, pruner: none}",
    f"--set=space.crowdste.dim={{choices: {DIMS}}}",
    f"--set=space.crowdste.lambda0={{low: 1e-3, high: 100, log: true, points: {LAMBDAS}}}",
    "--set=space.crowdste.lambda1=1",
    "--set=space.crowdste.lambda2=1",
    "--set=space.crowdste.alpha=auto",
)
#: Stock Tune runs one in this many of the trials that ours ran.
EVERY = 24


def grid() -> str:
    cells = []
    for name in ("fruit", "faces"):
        board, ours = search("crowdste", name, "grid", *GRID, WHOLE)
        assert board["trials"].sum() == 2 * len(DIMS) * LAMBDAS
        plan = make_plan("crowdste", [str(answers_file(name))])
        source, target = OUT / f"{name}.npz", OUT / f"{name}-grid.npz"
        np.savez(source, triplets=plan.dataset.answers.triplets, fold=plan.split.fold)
        script = Path(__file__).with_name("cblearn_grid.py")
        sample = _timed(peer_python(), script, source, target, *DIMS)
        peer = np.load(target)
        theirs = sample + (LAMBDAS - 1) * peer["fitting"] / allowance.cores()
        scored = pd.read_parquet(OUT / f"{name}-grid" / "predictions.parquet")
        own = (scored["trial"] == board["trial"][0]) & (scored["fold"] == "test")
        gain = scored["accuracy"][own].to_numpy() - peer["test"]
        error = clustered_standard_error(gain, plan.split.cluster[plan.split.fold == TEST])
        cells.append(
            f"`{name}` {theirs / ours:.1f} ({ours:.0f} s against {theirs:,.0f}), "
            f"accuracy {gain.mean():+.4f} ± {error:.4f}"
        )
    return "; ".join(cells)


def default() -> str:
    ours = search("crowdste", "fruit", "speed", WHOLE)[1]
    _, records = read_journal(OUT / "fruit-speed" / "state" / "study.journal")
    points, target = OUT / "stock-points.json", OUT / "stock-seconds.json"
    sample = np.random.default_rng(0).choice(len(records), len(records) // EVERY, replace=False)
    points.write_text(json.dumps([records[each].proposal.configuration for each in sample]))
    whole = _timed(sys.executable, "-m", "benchmarks.speed.stock_tune", "fruit", points, target)
    seconds = np.array(json.loads(target.read_text()))
    theirs = whole + (EVERY - 1) * seconds.sum() / allowance.cores()
    kept = np.average([records[each].outcome.fits / 5 for each in sample], weights=seconds)
    return (
        f"{theirs / ours:.0f} ({ours:.0f} s against {theirs:,.0f}); "
        f"{theirs * kept / ours:.0f} if it pruned as ours did"
    )


def busy() -> str:
    """`fruit` has the quickest fits, so its search is the hardest to keep up with."""
    cells = []
    for name, trials in (("glyphs", 720), ("fruit", 3600)):
        while True:
            before = sum(os.times()[2:4])  # Ray's workers are not among the children that count.
            whole = search("crowdste", name, "busy", f"--trials={trials}", WHOLE)[1]
            driver = (sum(os.times()[2:4]) - before) / allowance.cores() / whole
            if (span := _span(OUT / f"{name}-busy")) >= 60:
                break
            trials = math.ceil(trials * 75 / span)
        fitting = pd.read_parquet(OUT / f"{name}-busy" / "trials.parquet")["seconds"].sum()
        each = fitting / allowance.cores()
        cells.append(
            f"`{name}`, {trials:,} trials in {span:.0f} s: {each / span:.0%} "
            f"(of the whole command {each / whole:.0%}, and the driver {driver:.0%})"
        )
    return "; ".join(cells)


def _span(run: Path) -> float:
    """From the first trial's sampling to the last one's end."""
    lines = map(json.loads, (run / "state" / "study.journal").read_text().splitlines())
    keys = ("datetime_start", "datetime_complete")
    times = [datetime.fromisoformat(line[key]) for line in lines for key in keys if key in line]
    return (max(times) - min(times)).total_seconds()


def _timed(*command: object) -> float:
    began = time.perf_counter()
    subprocess.run([*map(str, command)], check=True, stdout=sys.stderr)
    return time.perf_counter() - began
