"""Run the shipped multiview searches on simulated digits, real images and unseen images.

python -m benchmarks.multiview.shipped [PART...]
"""

import shutil
import subprocess
import sys
import time

import pandas as pd

from benchmarks.parts import run_parts
from benchmarks.real_data import FOLDER, OUT
from benchmarks.searches import search
from benchmarks.tables import print_table
from benchmarks.unseen import images_of, one_set


def digits() -> None:
    rows = []
    for seed in range(3):
        shutil.rmtree(folder := OUT / f"digits-{seed}", ignore_errors=True)
        command = [sys.executable, "-m", "search.run", "multiview", f"--seed={seed}"]
        began = time.perf_counter()
        subprocess.run([*command, f"--out={folder}"], check=True, stdout=sys.stderr)
        seconds = time.perf_counter() - began
        board = pd.read_parquet(folder / "leaderboard.parquet").set_index("variant").sort_index()
        selected = board[board["selected"]].iloc[0]
        pruned = (pd.read_parquet(folder / "trials.parquet")["state"] == "pruned").sum()
        rows.append(
            {
                "Seed": str(seed),
                "Validation log loss of 1, 2 and 3 views": ", ".join(
                    f"{each:.3f}" for each in board["val_log_loss"]
                ),
                "Selected": f"`{selected.name}`",
                "Test log loss": f"{selected['test_log_loss']:.3f}",
                "Test accuracy": f"{selected['test_accuracy']:.3f}",
                "Pruned trials": str(pruned),
                "Minutes": f"{seconds / 60:.1f}",
            }
        )
    print_table(rows)


def known() -> None:
    """Compare the test log loss of each family's best row on validation."""
    rows = []
    for name in ("fruit", "shapes", "cars"):
        board, seconds = search("both", name, "both", f"--images={FOLDER / name / 'images'}")
        kinds = (
            board["variant"] == "tste",
            *(board["family"] == x for x in ("crowdste", "multiview")),
        )
        plain, crowd, views = (board[each].iloc[0] for each in kinds)
        above = views["test_log_loss"] / crowd["test_log_loss"] - 1
        rows.append(
            {
                "Set": f"`{name}`",
                "t-STE": f"{plain['test_log_loss']:.4f}",
                "Best Crowd-(t)STE": f"{crowd['test_log_loss']:.4f} `{crowd['variant']}`",
                "Best multiview": f"{views['test_log_loss']:.4f} `{views['variant']}`",
                "Against Crowd-(t)STE": f"{above:+.1%}",
                "Seconds": f"{seconds:.0f}",
            }
        )
    print_table(rows)


def unseen() -> None:
    names = ("shapes", "shoes")
    print_table([one_set(each, images_of(each), images_of(each), "multiview") for each in names])


if __name__ == "__main__":
    run_parts({"digits": digits, "known": known, "unseen": unseen})
