"""Error rates of ties and of the noise ceiling, in 200 simulated studies of each design.

Every study draws new objects and workers, and the true ceiling is that of their populations. A
candidate is declared better if no row of the other candidate ties with the best row.
"""

import warnings
from dataclasses import replace
from functools import partial
from multiprocessing import Pool

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import tripletune as tt
from benchmarks.alignment.crowds import Design
from benchmarks.tables import print_table
from trainables.data.answers import Answers
from trainables.stats.ceiling import noise_ceiling

STUDIES = 200
_SMALL, _LARGE = Design("anchored", 20, 15, 1500), Design("odd_one_out", 60, 40, 6000)
#: Each case has a design, and the standard deviation of the noise in the two candidates. Without
#: that, each knows one half of the dimensions.
_CASES = {
    "Equally noisy copies of the truth": [(_SMALL, (0.6, 0.6)), (_LARGE, (0.6, 0.6))],
    "Two halves of the truth, and workers who favour either": [
        (replace(design, favour=6), None) for design in (_SMALL, _LARGE)
    ],
    "Noise of 0.3 against noise of 1": [
        (design, (0.3, 1)) for design in (_SMALL, Design("anchored", 30, 20, 3000), _LARGE)
    ],
}
_CEILINGS = (
    Design("anchored", 30, 30, 1000, 2),
    Design("anchored", 30, 30, 500, 5),
    Design("anchored", 40, 20, 50, 20),
    Design("anchored", 30, 30, 20, 30),
    Design("anchored", 30, 20, 10, 20),
    Design("anchored", 30, 30, 500, 5, careless=0.25),
    Design("anchored", 300, 200, 5000, 2, clustered=True),
    Design("odd_one_out", 300, 200, 5000, 2),
    Design("odd_one_out", 30, 30, 500, 5),
    Design("odd_one_out", 100, 100, 200, 10, clustered=True),
)


def _aligned(design: Design, noise: tuple[float, float] | None, as_vectors: bool, seed: int):
    """Return the candidate that is declared better, if any, and the first one's raw row."""
    answers, points = design.draw(random := np.random.default_rng(seed))
    known = np.split(points, 2, axis=1)
    if noise:
        known = [points + deviation * random.normal(size=points.shape) for deviation in noise]
    given = known if as_vectors else [{"distances": cdist(own, own)} for own in known]
    with warnings.catch_warnings(action="ignore", category=tt.Notice):
        table = tt.align(answers, dict(zip("ab", given, strict=True)), progress=False).table()
    tied = table["candidate"][table["tie_best"]].unique()
    first = table[(table["candidate"] == "a") & (table["transform"] == "raw")].iloc[0]
    return tied[0] if len(tied) == 1 else None, first


def _covered(rows: list, name: str) -> str:
    """Return how often an interval covers the mean of all studies."""
    mean = np.mean([row[name] for row in rows])
    return f"{np.mean([row[f'{name}_low'] <= mean <= row[f'{name}_high'] for row in rows]):.1%}"


def ties() -> None:
    table = []
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        for case, design, noise in [(name, *one) for name, some in _CASES.items() for one in some]:
            row = {"Candidates": case, "Study": str(design)}
            for form in ("matrices", "vectors"):
                found = pool.map(
                    partial(_aligned, design, noise, form == "vectors"), range(STUDIES)
                )
                winners, firsts = zip(*found, strict=True)
                counted = "a" if noise and noise[0] < noise[1] else "ab"
                row[f"Declared better, as {form}"] = (
                    f"{sum(map(winners.count, counted)) / STUDIES:.1%}"
                )
            table.append(
                row | {name: _covered(firsts, name) for name in ("accuracy", "log_loss", "rsa")}
            )
    print_table(table)


def _ceiling(design: Design, seed: int):
    table, _ = design.draw(np.random.default_rng(seed))
    return noise_ceiling(Answers.from_table(design.query, table.astype(str)))


def ceiling() -> None:
    table = []
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        for design in _CEILINGS:
            found, (accuracy, loss) = (
                pool.map(partial(_ceiling, design), range(STUDIES)),
                design.ceiling(),
            )
            means, lows, highs = np.array([[*vars(one.accuracy).values()] for one in found]).T
            holds_loss = [one.log_loss.low <= loss <= one.log_loss.high for one in found]
            table.append(
                {
                    "Study": str(design),
                    "True ceiling": f"{accuracy:.3f}",
                    "Mean estimate": f"{means.mean():.3f}",
                    "Width": f"{(highs - lows).mean():.3f}",
                    "Covered": f"{((lows <= accuracy) & (accuracy <= highs)).mean():.1%}",
                    "Covered, in log loss": f"{np.mean(holds_loss):.1%}",
                }
            )
    print_table(table)
