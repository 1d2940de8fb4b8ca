"""Count how often runs report findings, in studies without signal and in small honest studies.

It takes four minutes. Each search runs in one process, without Ray or a report. The studies without
signal vary in kind of question, size, repeats, metric, test split and order of the options.
"""

import io
import multiprocessing
import re
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.tables import print_table
from search import results, run
from search.engine import backends
from search.pipeline import derived_files
from trainables.data.answers import ROLES
from trainables.data.sources.simulate import Simulation, simulate

#: Apart from those of the tests.
SEEDS, TRIALS = range(2000, 2100), 120
HONEST_SIZES, HONEST_STUDIES = (150, 300, 600), 20
#: Whatever the terminal or the report says of a run with a signal, and of no other.
CLAIMS = re.compile(
    r"model predicts \d|Winner |predicts better|the ceiling for|the same similarities|are enough"
    r"|answers would help|looks? careless"
)


def crowd(**simulation: object) -> pd.DataFrame:
    return simulate(Simulation(**simulation)).rows.table.astype(str)


def without_signal(seed: int) -> tuple[pd.DataFrame, list[str]]:
    """Return a random study of coin flips or of left clicks only, and options for its search."""
    random = np.random.default_rng(seed)
    query, repeats = list(ROLES)[seed % 2], int(random.choice([1, 1, 4]))
    objects, workers, answers = map(int, map(random.choice, ([12, 30], [5, 40], [400, 2000])))
    asked = crowd(query=query, objects=objects, answers=answers // repeats, seed=seed)
    *shown, answer = ROLES[query]
    options = shown[1:] if query == "anchored" else shown
    cells = random.permuted(asked[options].to_numpy(), axis=1)
    if seed % 5 == 4:  # As a list of all combinations has them.
        cells = np.sort(cells, axis=1)
    asked[options] = cells
    table = asked.loc[asked.index.repeat(repeats)].copy()
    side = random.integers(len(options), size=len(table)) * (seed % 5 < 3)
    table[answer] = table[options].to_numpy()[np.arange(len(table)), side]
    table["worker"] = [f"w{each}" for each in random.integers(workers, size=len(table))]
    metric = random.choice(["log_loss", "log_loss", "accuracy", "aggregation_accuracy"])
    return table, [f"search.metric={metric}", f"split.test={random.choice([0.2, 0.2, 0.2, 0])}"]


def claims(folder: Path, said: str) -> bool:
    """Return whether a run claims a finding, in its tables or in what the terminal `said`."""
    board, workers = results.load(folder).leaderboard(), pd.read_csv(folder / "best" / "care.csv")
    in_tables = workers["p_careless"].notna().any() or board["ceiling_accuracy_low"].notna().any()
    return bool(CLAIMS.search(said) or in_tables or "No model is shown to beat chance" not in said)


def searched(table: pd.DataFrame, options: list[str]) -> bool:
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(backends, "connect", backends.in_process),
        patch.object(derived_files, "try_report", return_value=[]),
        redirect_stdout(io.StringIO()) as said,
        threadpool_limits(1),
    ):
        file, out = Path(scratch, "answers.csv"), Path(scratch, "run")
        table.to_csv(file, index=False)
        arguments = ["crowdste", "--data", str(file), "--out", str(out), f"--trials={TRIALS}"]
        if run.main([*arguments, *(f"--set={each}" for each in options)]):
            raise RuntimeError("A search failed.")
        return claims(out, " ".join(said.getvalue().split()))


def main() -> None:
    studies = {
        "Coin flips": [without_signal(seed) for seed in SEEDS if seed % 5 < 3],
        "Always left": [without_signal(seed) for seed in SEEDS if seed % 5 >= 3],
    } | {
        f"Honest, {size} answers": [
            (crowd(answers=size, seed=seed), []) for seed in SEEDS[:HONEST_STUDIES]
        ]
        for size in HONEST_SIZES
    }
    with multiprocessing.get_context("spawn").Pool() as pool:
        found = {name: sum(pool.starmap(searched, some, 1)) for name, some in studies.items()}
    print_table(
        [
            {"Crowd": name, "Studies": str(len(some)), "That claim something": str(found[name])}
            for name, some in studies.items()
        ]
    )


if __name__ == "__main__":
    main()
