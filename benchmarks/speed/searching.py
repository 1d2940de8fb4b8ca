"""Time the `crowdste` search, and the driver's overhead per trial as a study grows."""

import json
import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np

from benchmarks.real_data import OUT
from benchmarks.searches import search
from search.config.plan import make_plan
from search.ranking.records import Outcome
from search.study.study import Study

SEEDS, FOLDS = range(3), 5
#: The sizes of a variant's study at which the 100 trials before are timed.
SIZES = (100, 1000, 5000)


def whole_command() -> str:
    """Time `crowdste` on `fruit` from the command line, in stages taken from the journal."""
    stages = []
    for seed in SEEDS:
        began = time.time()
        options = ("--set=search.diagnostics=true", f"--seed={seed}")
        seconds = search("crowdste", "fruit", "speed", *options)[1]
        first, last = _first_and_last_trial(OUT / "fruit-speed" / "state" / "study.journal")
        stages.append((seconds, first - began, last - first, began + seconds - last))
    whole, before, trials, after = np.median(stages, axis=0)
    return f"{whole:.0f} s: {before:.0f} before the trials, {trials:.0f} in them, {after:.0f} after"


def _first_and_last_trial(journal: Path) -> tuple[float, float]:
    times = [
        datetime.fromisoformat(record[key]).timestamp()
        for record in map(json.loads, journal.read_text().splitlines())
        for key in ("datetime_start", "datetime_complete")
        if record.get(key)
    ]
    return min(times), max(times)


def driver_time() -> str:
    """Ask, prune and tell trials of one variant with five hyperparameters, on random losses."""
    plan = make_plan("crowdste")
    variant, random, used = plan.variants[-1], np.random.default_rng(0), [time.process_time()]
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder, "journal"), [variant], plan.search, FOLDS)
        for _ in range(max(SIZES)):
            (proposal,), loss = study.ask([variant.name]), random.random()
            pruned = any(study.should_prune(proposal.trial, step, loss) for step in range(1, FOLDS))
            study.tell(proposal.trial, Outcome("pruned" if pruned else "complete", 1, 0, "", loss))
            used.append(time.process_time())
    return ", ".join(f"{10 * (used[size] - used[size - 100]):.1f} ms at {size:,}" for size in SIZES)
