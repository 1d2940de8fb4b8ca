"""Test whether best/workers.csv finds simulated random clickers among the workers of `fruit`.

It takes about two minutes. Nobody knows which real workers were careless, so every real worker who
is marked counts as a false alarm.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.real_data import OUT, answers_file
from benchmarks.tables import print_table

SEEDS, TRIALS = range(3), 60


def with_clickers(seed: int) -> pd.DataFrame:
    """Add clickers, who make up a tenth of all workers. Each gets a real worker's questions."""
    real, random = pd.read_csv(answers_file("fruit")), np.random.default_rng(seed)
    workers = real["worker"].unique()
    copied = real[real["worker"].isin(random.choice(workers, len(workers) // 9, replace=False))]
    clicks = copied["left"].where(random.random(len(copied)) < 0.5, copied["right"])
    return pd.concat([real, copied.assign(choice=clicks, worker="clicker-" + copied["worker"])])


def found(workers: pd.DataFrame) -> dict[str, float]:
    clicker = workers["worker"].str.startswith("clicker-")
    return {
        "AUC of ability": roc_auc_score(clicker, -workers["ability"]),
        "AUC of p_careless": roc_auc_score(clicker, workers["p_careless"]),
        "Clickers marked": workers["careless"][clicker].mean(),
        "Real workers marked": workers["careless"][~clicker].mean(),
    }


def searched(seed: int) -> Path:
    file, run = OUT / f"clickers-{seed}.csv", OUT / f"clickers-{seed}"
    OUT.mkdir(parents=True, exist_ok=True)
    with_clickers(seed).to_csv(file, index=False)
    shutil.rmtree(run, ignore_errors=True)
    command = [sys.executable, "-m", "search.run", "crowdste", "--data", file, "--out", run]
    subprocess.run([*command, f"--trials={TRIALS}"], check=True, stdout=subprocess.DEVNULL)
    return run


def main() -> None:
    table = []
    for seed in SEEDS:
        run = searched(seed)
        scores = found(pd.read_csv(run / "best" / "workers.csv"))
        winner = pd.read_csv(run / "leaderboard.csv")["variant"][0]
        table.append(
            {"Seed": str(seed), "Winner": winner} | {k: f"{v:.3f}" for k, v in scores.items()}
        )
    print_table(table)


if __name__ == "__main__":
    main()
