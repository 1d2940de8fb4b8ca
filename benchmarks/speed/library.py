"""Time the import of the library, and one fit from a data frame."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import tripletune as tt
from benchmarks.accuracy import peer_python
from benchmarks.real_data import OUT, answers_file
from trainables.data.answers import Answers, triplet_clusters
from trainables.stats.metrics import clustered_standard_error

ROUNDS = 15
DIMS = (2, 3, 5)
_IMPORTS = """
import time
for line in ("import tripletune", "import pandas, sklearn", "tripletune.TripletEmbedding"):
    began = time.perf_counter()
    exec(line)
    print(time.perf_counter() - began)
"""
_FIRST_FIT = """
import sys, time, pandas, tripletune
frame, model = pandas.read_csv(sys.argv[1]), tripletune.TripletEmbedding(dim=2)
began = time.perf_counter()
model.fit(frame)
print(time.perf_counter() - began)
"""


def importing() -> str:
    """Time the imports in new processes, one after another. The first round writes the bytecode."""
    bare, theirs, rest = np.array([_printed(_IMPORTS) for _ in range(ROUNDS + 1)][1:]).T
    return (
        f"{np.median(bare / theirs):.3f} of their {np.median(theirs):.2f} s; "
        f"{np.median((bare + theirs + rest) / theirs):.2f} with the estimator"
    )


def one_fit() -> str:
    """Fit t-STE to each fold, at its defaults: ours to the export's frame, theirs to indices."""
    frame = pd.read_csv(answers_file("fruit"))
    plain = tt.read_answers(frame)
    frame, fold = frame.loc[plain.index], np.empty(len(plain), int)
    for number, (_, test) in enumerate(tt.TripletKFold().split(frame)):
        fold[test] = number
    triplets = Answers.from_table("anchored", plain.astype(str)).triplets
    source, target = OUT / "fruit-folds.npz", OUT / "fruit-tste.npz"
    np.savez(source, triplets=triplets, fold=fold)
    cells = []
    for dim in DIMS:
        script = Path(__file__).with_name("cblearn_fit.py")
        subprocess.run([peer_python(), script, source, target, str(dim)], check=True)
        peer, seconds, credits = np.load(target), [], np.empty(len(fold))
        for each in np.unique(fold):
            training, began = frame[fold != each], time.perf_counter()
            model = tt.TripletEmbedding("tste", dim=dim).fit(training)
            seconds.append(time.perf_counter() - began)
            credits[fold == each] = (
                model.predict(frame[fold == each]) == plain["choice"][fold == each]
            )
        ours, theirs, gain = (
            np.median(seconds),
            np.median(peer["seconds"]),
            credits - peer["credits"],
        )
        error = clustered_standard_error(gain, triplet_clusters(triplets))
        cells.append(
            f"dim {dim}: {theirs / ours:.1f} ({ours:.3f} s against {theirs:.2f}), accuracy "
            f"{credits.mean():.4f}, {gain.mean():+.4f} ± {error:.4f}"
        )
    first = np.median([_printed(_FIRST_FIT, str(answers_file("fruit"))) for _ in range(5)])
    return "; ".join([*cells, f"a process's first fit takes {first:.2f} s"])


def _printed(code: str, *arguments: str) -> list[float]:
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", code, *arguments]
    return [*map(float, subprocess.check_output(command, env=environment).split())]
