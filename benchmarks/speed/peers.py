"""Time whole commands, with diagnostics and report, against cblearn and stock Ray Tune."""

import json
import subprocess
import sys
import time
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
DIMS, PENALTIES = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16], 12
GRID = (
    *BASELINES_ONLY,
    "--set=search={sampler: grid, pruner: none, diagnostics: false}",
    f"--set=space.crowdste.dim={{choices: {DIMS}}}",
    f"--set=space.crowdste.lambda0={{low: 1e-3, high: 100, log: true, points: {PENALTIES}}}",
    "--set=space.crowdste.lambda1=1",
    "--set=space.crowdste.lambda2=1",
    "--set=space.crowdste.alpha=auto",
)
#: Stock Tune runs one in this many of the trials that ours ran.
EVERY = 24


def grid() -> str:
    """Both sides make all 1,200 fits on `fruit`. Our times are medians of three."""
    plan, python = make_plan("crowdste", [str(answers_file("fruit"))]), peer_python()
    bare, whole = (
        np.median([search("crowdste", "fruit", "grid", *GRID, *more)[1] for _ in range(3)])
        for more in ([], [WHOLE])
    )
    source, target = OUT / "fruit.npz", OUT / "fruit-grid.npz"
    np.savez(source, triplets=plan.dataset.answers.triplets, fold=plan.split.fold)
    script = Path(__file__).with_name("cblearn_grid.py")
    theirs, peer = _timed(python, script, source, target, PENALTIES, *DIMS), np.load(target)
    trials, board, scored = (
        pd.read_parquet(OUT / "fruit-grid" / f"{name}.parquet")
        for name in ("trials", "leaderboard", "predictions")
    )
    assert trials["fits"].sum() == peer["fits"] == 1200
    own = (scored["trial"] == board["trial"][0]) & (scored["fold"] == "test")
    gain = scored["accuracy"][own].to_numpy() - peer["test"]
    error = clustered_standard_error(gain, plan.split.cluster[plan.split.fold == TEST])
    fitting = trials["seconds"].sum() / allowance.cores()
    return (
        f"cblearn {theirs:,.0f} s; {theirs / whole:.1f} ({whole:.1f} s); without diagnostics "
        f"{theirs / bare:.1f} ({bare:.1f} s); the fits alone {theirs / fitting:.0f} "
        f"({fitting:.1f} s); accuracy {gain.mean():+.4f} ± {error:.4f}"
    )


def stock_tune() -> str:
    """Run a sample of our trials on stock Tune, and add the rest at their mean time."""
    ours = search("crowdste", "fruit", "speed", WHOLE)[1]
    _, records = read_journal(OUT / "fruit-speed" / "state" / "study.journal")
    points, target = OUT / "stock-points.json", OUT / "stock-seconds.json"
    sample = np.random.default_rng(0).choice(len(records), len(records) // EVERY, replace=False)
    points.write_text(json.dumps([records[trial].proposal.configuration for trial in sample]))
    whole = _timed(sys.executable, "-m", "benchmarks.speed.stock_tune", "fruit", points, target)
    seconds = np.array(json.loads(target.read_text()))
    theirs = whole + (EVERY - 1) * seconds.sum() / allowance.cores()
    kept = np.average([records[trial].outcome.fits / 5 for trial in sample], weights=seconds)
    return (
        f"{theirs / ours:.0f} ({ours:.0f} s against {theirs:,.0f}); "
        f"{theirs * kept / ours:.0f} if it pruned as ours did"
    )


def _timed(*command: object) -> float:
    began = time.perf_counter()
    subprocess.run([*map(str, command)], check=True, stdout=sys.stderr)
    return time.perf_counter() - began
