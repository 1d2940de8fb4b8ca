"""The search space `auto` on real data sets: how well it predicts, and how long it takes.

    python -m benchmarks.bayes.auto [SET...]

Each search is the whole command, with its diagnostics and report, and the times need an idle
machine. The rows that are compared with the winner are chosen on validation, as the winner is.
"""

import sys

import pandas as pd

from benchmarks.searches import search
from benchmarks.tables import print_table

SETS = ("fruit", "shapes", "faces", "eggs", "glyphs", "speakers")


def accuracy_row(board: pd.DataFrame) -> dict[str, str]:
    winner = board[board["selected"]].iloc[0]
    baseline = board[board["variant"] == winner["baseline"]].iloc[0]
    crowd = board[board["family"] == "crowdste"].iloc[0]
    return {"Winner": f"`{winner['variant']}`"} | {
        heading: f"{row['test_log_loss']:.3f} ({row['test_accuracy']:.1%})"
        + " *" * bool(row["tie_winner"] and not row["selected"])
        for heading, row in (
            ("Winner's score", winner),
            ("Best Crowd-(t)STE", crowd),
            ("Better of STE and t-STE", baseline),
        )
    }


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SETS):
        raise SystemExit(f"No set is called {', '.join(unknown)}. There are: {', '.join(SETS)}.")
    scores, times = [], []
    for name in names or SETS:
        board, seconds = search("auto", name, "whole", "--set=search.diagnostics=true")
        row = {"Set": f"`{name}`"}
        scores.append(row | accuracy_row(board))
        times.append(row | {"Trials": str(board["trials"].sum()), "Seconds": f"{seconds:.0f}"})
    print("Test log loss (test accuracy). An asterisk marks a tie with the winner.\n")
    print_table(scores)
    print_table(times)


if __name__ == "__main__":
    main(sys.argv[1:])
