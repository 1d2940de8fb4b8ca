"""Rank cblearn's estimators as custom models, and measure the effect of a time limit.

    python -m benchmarks.extending [custom] [timeout]

The part `custom` installs cblearn into .venv-custom. Each part takes a few minutes.
"""

import os
import subprocess
import sys

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from benchmarks.parts import run_parts
from benchmarks.real_data import OUT, ROOT
from benchmarks.searches import search
from benchmarks.tables import print_table


def custom() -> None:
    if not (folder := ROOT / ".venv-custom").exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*install, folder, "cblearn==0.4.0", "sparse"], check=True)
    os.environ["PYTHONPATH"] = str(folder)
    for name in ("fruit", "shapes"):
        board, seconds = search(str(ROOT / "benchmarks" / "cblearn.yaml"), name, "custom")
        print(f"{name}, in {seconds:.0f} s\n")
        print_table([_ranked(row) for row in board.to_dict("records")])


def _ranked(row: dict) -> dict[str, str]:
    interval = f"{row['diff_winner_low']:+.4f} to {row['diff_winner_high']:+.4f}"
    return {
        "Variant": f"`{row['variant']}`",
        "Trials": str(row["trials"]),
        "Validation log loss": f"{row['val_log_loss']:.4f}",
        "Test log loss": f"{row['test_log_loss']:.4f}",
        "Test accuracy": f"{row['test_accuracy']:.4f}",
        "Against the winner": "" if row["selected"] else interval,
    }


def timeout() -> None:
    rows = []
    for label, options in {"None": [], "10 s": ["--timeout=10"]}.items():
        tag = f"limit-{label.split()[0]}"
        board, seconds = search("auto", "faces", tag, "--set=search.diagnostics=true", *options)
        (winner,) = board[board["selected"]].to_dict("records")
        folder = OUT / f"faces-{tag}"
        storage = JournalStorage(JournalFileBackend(str(folder / "state" / "study.journal")))
        studies = optuna.get_all_study_names(storage)
        trials = [
            trial
            for name in studies
            for trial in optuna.load_study(study_name=name, storage=storage).trials
        ]
        starts = [trial.datetime_start for trial in trials]
        rows.append(
            {
                "Limit": label,
                "Trials": str(len(trials)),
                "Last start, seconds": f"{(max(starts) - min(starts)).total_seconds():.1f}",
                "Whole command, seconds": f"{seconds:.0f}",
                "Winner": f"`{winner['variant']}`",
                "Test log loss": f"{winner['test_log_loss']:.4f}",
                "Report": "yes" if (folder / "report.html").is_file() else "NO",
            }
        )
    print_table(rows)


if __name__ == "__main__":
    run_parts({"custom": custom, "timeout": timeout})
