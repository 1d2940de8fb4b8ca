"""Check the reported number of dimensions against simulated truth, and across seeds."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import tripletune as tt
from benchmarks.findings.crowds import near_neighbours, study
from benchmarks.findings.simulated import FIRST, in_each_study, searched
from benchmarks.real_data import OUT
from benchmarks.searches import search
from benchmarks.tables import print_table

#: This many further seeds were used to choose the margins, and so are skipped.
_ALSO_SEEN = 1000


def reported(found: tt.Run) -> int:
    """Return the run's number of dimensions, or 0 if it gives none."""
    return int(found.dimensions().query("reported")["dim"].sum())


def default_crowd(seed: int) -> tuple[pd.DataFrame, int]:
    query, dim = ("anchored", "odd_one_out")[seed // 6 % 2], seed % 6 + 1
    return tt.simulate(query=query, dim=dim, seed=seed).answers, dim


def line(seed: int) -> tuple[pd.DataFrame, int]:
    return near_neighbours(seed), 1


def two_clusters(seed: int) -> tuple[pd.DataFrame, int]:
    planted = study(seed, attention=4)
    return planted.table, planted.points.shape[2]


def error(seed: int, draw: Callable[[int], tuple[pd.DataFrame, int]]) -> list[int]:
    table, dim = draw(seed)
    with searched(table, "crowdste", "--trials=12") as found:
        return [dim, reported(found) - dim]


def planted() -> None:
    rows = []
    for name, draw in (
        ("The simulator's default, in 1 to 6 dimensions", default_crowd),
        ("One dimension, and only near neighbours compared", line),
        ("Two clusters of workers, 4 to 1, in 2 to 4 dimensions", two_clusters),
    ):
        dims, errors = in_each_study(partial(error, draw=draw), FIRST + _ALSO_SEEN)
        counts = {"Right": errors == 0, "Too few": errors < 0, "Too many": errors > 0}
        by_dim = (
            f"{(errors[dims == each] == 0).sum()}/{(dims == each).sum()}"
            for each in np.unique(dims)
        )
        rows.append(
            {"Crowd": name}
            | {key: str(each.sum()) for key, each in counts.items()}
            | {"Right, by planted dimension": ", ".join(by_dim)}
        )
    print_table(rows)


def across_seeds() -> None:
    """The number does not depend on the trials, so these searches are short."""
    rows = []
    for name in ("faces", "shapes"):
        row = {"Set": f"`{name}`"}
        for space in ("auto", "crowdste"):
            found = []
            for seed in range(3):
                options = "--set=search.diagnostics=true", "--trials=24", f"--seed={seed}"
                search(space, name, "dimensions", *options)
                found.append(str(reported(tt.load(OUT / f"{name}-dimensions"))))
            row[f"`{space}`, seeds 0 to 2"] = ", ".join(found)
        rows.append(row)
    print_table(rows)
