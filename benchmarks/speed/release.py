"""`auto`, a Bayesian fit and the fixed costs, by this checkout and by a release in turn.

    python -m benchmarks.speed.release [PART...]

The release comes out of the repository's history, and runs on the same packages. Run it on an
otherwise idle machine.
"""

import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.bayes.winners import SETS
from benchmarks.parts import run_parts
from benchmarks.real_data import OUT, ROOT, answers_file
from benchmarks.tables import print_table
from search.analysis import AnalysedRun
from trainables.stats.intervals import Z_95

RELEASE = "65816d0"
#: The sets whose times are averaged.
TIMED = ("fruit", "shapes", "faces")
ROUNDS = 3
#: It prints the processor time of a process's first fit, and then the mean of six Bayesian fits.
_FITS = """
import sys, time, pandas, tripletune as tt
answers, first = tt.read_answers(sys.argv[1]), tt.TripletEmbedding(dim=2)
began = time.process_time()
first.fit(answers)
print(time.process_time() - began)
import torch
torch.set_num_threads(1)
tt.TripletEmbedding("bayes", steps=10).fit(answers)
began = time.process_time()
for variant in ("bayes", "bayes-s", "bayes-w", "sparse", "sparse-s", "sparse-w"):
    tt.TripletEmbedding(variant).fit(answers)
print((time.process_time() - began) / 6)
"""


@cache
def sources() -> tuple[Path, Path]:
    """Return the release's folder and this checkout, once both have compiled their code."""
    shutil.rmtree(folder := OUT / "release", ignore_errors=True)
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    for source in (folder, ROOT):
        _search(source, "shapes", "--trials=18")
    return folder, ROOT


def searches() -> None:
    rows, shares, changes = [], {}, []
    for name, options in SETS.items():
        seconds = [_search(source, name, *options) for source in sources()]
        runs = [AnalysedRun(_folder(source, name)) for source in sources()]
        assert len({run.manifest.split.fingerprint for run in runs}) == 1
        assert all((run.path / "report.html").exists() for run in runs)
        old, new = (run.test_scores[run.board.winner.proposal.trial] for run in runs)
        between = runs[1].test_set.difference(new, old)
        error = (between.high - between.mean) / Z_95
        losses = [run.leaderboard.set_index("variant")["test_log_loss"] for run in runs]
        baselines = [
            loss[run.leaderboard["baseline"][0]] for loss, run in zip(losses, runs, strict=True)
        ]
        changes.append((between.mean / old["log_loss"].mean(), baselines[1] / baselines[0] - 1))
        shares[name] = seconds[1] / seconds[0]
        rows.append(
            {
                "Set": f"`{name}`",
                "Seconds": f"{seconds[1]:.0f} ({seconds[0]:.0f})",
                "Share": f"{shares[name]:.2f}",
                "Trials": f"{len(runs[1].records)} ({len(runs[0].records)})",
                "Winner": "`{1}` (`{0}`)".format(*(r.board.winner.proposal.variant for r in runs)),
                "Test log loss": f"{new['log_loss'].mean():.4f}",
                "Change ± s.e.": f"{between.mean:+.4f} ± {error:.4f}",
                "Best baseline": f"{changes[-1][1]:+.2%}",
                "Median row": f"{(losses[1] / losses[0] - 1).median():+.2%}",
                "Worst row": f"{(losses[1] / losses[0] - 1).max():+.2%}",
            }
        )
        print(rows[-1], file=sys.stderr, flush=True)
    print_table(rows)
    share = np.exp(np.mean([np.log(shares[name]) for name in TIMED]))
    print(f"Geometric mean share of the time on {', '.join(TIMED)}: {share:.3f}")
    winner, baseline = np.mean(changes, axis=0)
    print(f"Mean change of the test log loss: winner {winner:+.2%}, baseline {baseline:+.2%}\n")


def fits() -> None:
    rows = []
    for name in TIMED:
        command = [sys.executable, "-W", "ignore", "-c", _FITS, answers_file(name)]
        times = [
            [subprocess.check_output(command, cwd=source).split() for source in sources()]
            for _ in range(ROUNDS)
        ]
        old, new = np.median(np.array(times, float), axis=0)
        rows += [_row(f"A Bayesian fit, `{name}`", old[1], new[1])]
        rows += [_row(f"A process's first fit, `{name}`", old[0], new[0])]
    print_table(rows)


def commands() -> None:
    """It needs the runs of `searches`. The conditions are the odd and the even workers."""
    answers = pd.read_csv(answers_file("faces"))
    answers["half"] = pd.factorize(answers["worker_id"])[0] % 2
    answers.to_csv(halves := OUT / "faces-halves.csv", index=False)
    rows = []
    for command, name, *options in (
        ("export", "shapes", "--variant=bayes-w"),
        ("compare", "faces", "--by=half", f"--data={halves}"),
    ):
        times = [
            [
                _timed(source, command, OUT / command, _folder(source, name), *options)
                for source in sources()
            ]
            for _ in range(ROUNDS)
        ]
        rows.append(_row(f"`{command}`, `{name}`", *np.median(times, axis=0)))
    print_table(rows)


def _row(work: str, old: float, new: float) -> dict[str, str]:
    return {"Work": work, "Seconds": f"{new:.2f} ({old:.2f})", "Times as fast": f"{old / new:.1f}"}


def _folder(source: Path, name: str) -> Path:
    return OUT / f"{name}-{'auto' if source == ROOT else 'release'}"


def _search(source: Path, name: str, *options: str) -> float:
    data = f"--data={answers_file(name)}"
    return _timed(source, "run", _folder(source, name), "auto", data, *options)


def _timed(source: Path, command: str, out: Path, *arguments: object) -> float:
    shutil.rmtree(out, ignore_errors=True)
    words = [sys.executable, "-m", f"search.{command}", *map(str, arguments), f"--out={out}"]
    began = time.perf_counter()
    subprocess.run(words, cwd=source, check=True, stdout=sys.stderr)
    return time.perf_counter() - began


if __name__ == "__main__":
    run_parts({"searches": searches, "fits": fits, "commands": commands})
