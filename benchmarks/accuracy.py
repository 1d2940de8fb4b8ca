"""Compare the winner of the `crowdste` search with tuned baselines and cblearn, on real answers.

    python -m benchmarks.accuracy

It takes about ten minutes. The first run also installs cblearn into .venv-cblearn and fits its
methods at their defaults, choosing their dimension on the same folds. Those results are cached.

It also checks that the side of an option does not leak into the scores. In `eggs` the chosen object
is always on the left, so a collapsed embedding must score exactly chance there.
"""

import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.real_data import ANCHORED, OUT, ROOT, answers_file
from benchmarks.searches import search
from benchmarks.tables import print_table
from search.config.plan import make_plan
from trainables.data.splits import TEST
from trainables.stats.metrics import clustered_standard_error

SPACE = str(ROOT / "spaces" / "crowdste.yaml")
REFERENCES = ("(t)STE in the run", "(t)STE tuned separately", "chance")
BASELINES_ONLY = ("--set=space.crowdste.ability=none", "--set=space.crowdste.difficulty=false")


def peer_python() -> Path:
    folder = ROOT / ".venv-cblearn"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [folder / "bin" / "python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*install, "cblearn==0.4.0", "torch"], check=True)
        (folder / "installed").touch()
    return folder / "bin" / "python"


def peer(name: str) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return cblearn's results on the search's split, and the triplet of each test answer."""
    plan = make_plan(SPACE, [str(answers_file(name))])
    answers, split = plan.dataset.answers, plan.split
    result = OUT / f"cblearn-{name}-{answers.fingerprint()[:8]}-{split.fingerprint()[:8]}.npz"
    if not result.exists():
        np.savez(OUT / f"{name}.npz", triplets=answers.triplets, fold=split.fold)
        script = ROOT / "benchmarks" / "cblearn_peer.py"
        subprocess.run(
            [peer_python(), script, OUT / f"{name}.npz", result],
            check=True,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
    return dict(np.load(result)), split.cluster[split.fold == TEST]


def against_peer(name: str, variant: str) -> list[dict[str, str]]:
    results, cluster = peer(name)
    predictions = pd.read_parquet(OUT / f"{name}-default" / "predictions.parquet")
    tested = (predictions["variant"] == variant) & (predictions["fold"] == "test")
    ours, rows = predictions["accuracy"][tested].to_numpy(), []
    for basis, scores in (("validation", results["validation"]), ("test", results["test"].mean(1))):
        best = int(np.nanargmax(scores))
        difference = ours - results["test"][best]
        error = clustered_standard_error(difference, cluster)
        rows.append(
            {
                "Set": name,
                "cblearn's best on": basis,
                "Method": str(results["method"][best]),
                "`dim`": str(results["dim"][best]),
                "Its test accuracy": f"{results['test'][best].mean():.4f}",
                "Ours": f"{ours.mean():.4f}",
                "Difference ± s.e.": f"{difference.mean():+.4f} ± {error:.4f}",
                "Within 2 s.e. or above": "yes" if difference.mean() >= -2 * error else "NO",
            }
        )
    return rows


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    peer_python()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(peer, ANCHORED))

    winners, losses, accuracies, gains = [], [], [], []
    for name in (*ANCHORED, "glyphs"):
        board, seconds = search(
            SPACE, name, "default", *([] if name in ANCHORED else ["--trials=240"])
        )
        # The full search gives losing baselines few trials, so they are also tuned separately.
        apart, _ = search(SPACE, name, "baselines", "--trials=240", *BASELINES_ONLY)
        winner, chance = board.iloc[0], math.log(2 if name in ANCHORED else 3)
        baseline = board[board["variant"].isin(["ste", "tste"])]["test_log_loss"].min()
        references = [baseline, apart["test_log_loss"].min(), chance]
        below = [1 - winner["test_log_loss"] / reference for reference in references]
        winners.append(
            {
                "Set": name,
                "Seconds": f"{seconds:.0f}",
                "Trials": str(board["trials"].sum()),
                "Winner": f"`{winner['variant']}`",
                "`dim`": str(winner["params_dim"]),
                "Test log loss": f"{winner['test_log_loss']:.4f}",
            }
        )
        losses.append({"Set": name})
        for title, loss, share in zip(REFERENCES, references, below, strict=True):
            losses[-1] |= {f"Loss of {title}": f"{loss:.4f}", f"Gain on {title}": f"{share:.1%}"}
        if name in ANCHORED:
            gains.append(below[:2])
            accuracies += against_peer(name, winner["variant"])

    collapsed, _ = search(
        SPACE, "eggs", "collapsed", "--trials=12", "--set=space.crowdste.lambda0=1e6"
    )
    print_table(winners)
    print_table(losses)
    rows, apart = np.mean(gains, axis=0)
    print(f"Mean gain, anchored sets: {rows:.1%} in the run, {apart:.1%} tuned separately.\n")
    print_table(accuracies)
    for metric, chance in (("accuracy", 0.5), ("log_loss", math.log(2))):
        worst = (collapsed[[f"val_{metric}", f"test_{metric}"]] - chance).abs().to_numpy().max()
        print(f"Collapsed on eggs, {len(collapsed)} variants: {metric} is off chance by {worst}")


if __name__ == "__main__":
    main()
