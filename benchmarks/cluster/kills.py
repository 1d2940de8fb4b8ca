"""Seeded kills of real searches on a Ray of three nodes, each compared with an undisturbed run.

.venv/bin/python -m benchmarks.cluster.kills [--kills 30]
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from tests import searches
from tests.clusters import cluster, family_of, raylet
from tests.helpers import finish, start
from tests.searches import outcomes, wait_beside

# A whole grid without pruning gives the same results in any order.
COMMON = """
data: {simulate: {objects: 20, workers: 10, answers: 4000}}
search: {sampler: grid, pruner: none}
"""
SPACES = {
    "search": """
split: {folds: 3}
space:
  crowdste:
    kernel: {choices: [gaussian, student_t]}
    ability: {choices: [none, scalar]}
    dim: {choices: [1, 2, 3, 4, 6]}
    lambda0: {choices: [0.01, 0.1, 1]}
  multiview: {encoder: table, views: {choices: [1, 2]}, dim: 2, epochs: 25}
""",
    # Its winner's refit is long enough to be hit.
    "refit": """
split: {folds: 1}
space: {multiview: {encoder: table, views: 1, dim: 2, epochs: 150}}
""",
}
VICTIMS = ("driver", "worker", "node")


class Search:
    def __init__(self, ray, folder, phase):
        self.ray, self.folder, self.run = ray, folder, folder / "run"
        folder.mkdir()
        (folder / "space.yaml").write_text(COMMON + SPACES[phase])

    def start(self):
        arguments = ("space.yaml", "--out=run", "--address", self.ray.address)
        return start("search.run", *arguments, cwd=self.folder, env=self.ray.env)

    def result(self):
        """Scores by configuration, and the saved embedding."""
        trials = pd.read_parquet(self.run / "trials.parquet")
        keys = trials.filter(like="params_").astype(str).fillna("").agg(" ".join, axis=1)
        scores = sorted(
            zip(keys, trials["state"], trials["fits"], trials["val_log_loss"], strict=True)
        )
        return scores, (self.run / "best" / "embedding.csv").read_text()

    def ends(self):
        """How often the journal ends each trial."""
        lines = (self.run / "state" / "study.journal").read_text().splitlines()
        return Counter(each["trial_id"] for each in map(json.loads, lines) if each.get("state"))


def busy_workers(nodes):
    """(node, process) for each worker process that is in a step."""
    found = []
    for node in nodes:
        for process in family_of(raylet(node)):
            with suppress(psutil.NoSuchProcess):
                if "".join(process.cmdline()).endswith(".train"):
                    found.append((node, process))
    return found


def disturb(search, nodes, phase, victim, chance, budget):
    """Returns the trials that had finished at the kill, and the command's end."""
    process, state = search.start(), search.run / "state"
    if phase == "search":
        moment = chance.randrange(budget - 5)
        wait_beside(process, lambda: len(outcomes(search.run)) > moment)
    else:
        wait_beside(process, lambda: any(state.glob("checkpoint-final-*")))
    time.sleep(chance.random() * (0.1 if phase == "search" else 2))
    busy = []
    wait_beside(process, lambda: busy.extend(busy_workers(nodes)) or busy)
    node, worker = chance.choice(busy)
    if victim == "node":
        search.ray.kill(node)
    else:
        (process if victim == "driver" else worker).kill()
    before = outcomes(search.run)
    assert not (search.run / "best").exists(), "the kill came too late"
    if victim == "node":
        nodes[nodes.index(node)] = search.ray.add(1)
    done = finish(process)
    return before, finish(search.start()) if victim == "driver" else done


def out_of_memory(folder):
    """The rows of a trial that eats memory and one that does not, with 3 GB to spare."""
    space = "split: {folds: 1}\nspace: {toy: {mood: {choices: [calm, eats]}}}"
    search, memory = searches.Search(folder, space), psutil.virtual_memory()
    limit = (memory.total - memory.available + 3e9) / memory.total
    search.options["env"]["RAY_memory_usage_threshold"] = str(limit)
    assert search.complete().returncode == 0
    return search.trials()[["variant", "state", "error"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    kills, rows = parser.parse_args().kills, []
    with cluster(cpus=0) as ray, tempfile.TemporaryDirectory() as folder:
        nodes, expected = [ray.add(1), ray.add(1)], {}
        for phase in SPACES:
            search = Search(ray, Path(folder, phase), phase)
            assert finish(search.start()).returncode == 0
            expected[phase] = search.result()
        for seed in range(kills):
            phase, victim = "refit" if seed % 10 >= 7 else "search", VICTIMS[seed % 3]
            search, budget = Search(ray, Path(folder, str(seed)), phase), len(expected[phase][0])
            before, done = disturb(search, nodes, phase, victim, random.Random(seed), budget)
            ends, after = search.ends(), outcomes(search.run)
            row = {
                "during": phase,
                "killed": victim,
                "runs": 1,
                "finished at the kill": len(before),
            }
            row["lost"] = sum(after.get(trial) != outcome for trial, outcome in before.items())
            row["doubled"] = sum(count - 1 for count in ends.values()) + max(len(after) - budget, 0)
            row["completed"] = done.returncode == 0 and len(after) == budget
            row["same results"] = row["completed"] and search.result() == expected[phase]
            rows.append(row)
            print(seed, row, done.stderr, file=sys.stderr, flush=True)
    table = pd.DataFrame(rows).groupby(["during", "killed"]).sum()
    print(table.to_string())
    with tempfile.TemporaryDirectory() as folder:
        print(out_of_memory(Path(folder)).to_string(index=False))
    sys.exit(int(table["same results"].sum() < kills or table[["lost", "doubled"]].any(axis=None)))


if __name__ == "__main__":
    main()
