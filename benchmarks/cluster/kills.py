"""Kill processes of searches on three Ray nodes, and compare the results with an undisturbed run.

.venv/bin/python -m benchmarks.cluster.kills [--kills 100] [--seed 0]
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

from search.store.formats import JOURNAL
from tests import searches
from tests.clusters import cluster, family_of, raylet
from tests.helpers import finish, start
from tests.searches import outcomes

# A whole grid without pruning gives the same results in any order.
SPACE = """
data: {simulate: {objects: 20, workers: 10, answers: 8000}}
search: {sampler: grid, pruner: none}
split: {folds: 3}
space:
  crowdste:
    kernel: {choices: [gaussian, student_t]}
    ability: {choices: [none, scalar]}
    dim: {choices: [1, 2, 3, 4, 6]}
    lambda0: {low: 0.01, high: 1, log: true, points: 60}
  multiview: {encoder: table, views: {choices: [1, 2]}, dim: 2, epochs: 25}
"""
BUDGET = 1202
VICTIMS = ("driver", "worker", "node")
#: The most kills of one run in each stage, and the longest wait before one, in seconds.
STAGES = {"searching": (10, 0.1), "finishing": (6, 0.1), "writing": (4, 2.0)}


class Search:
    def __init__(self, ray, folder):
        self.ray, self.folder, self.run = ray, folder, folder / "run"
        folder.mkdir()
        (folder / "space.yaml").write_text(SPACE)
        self._read = self._finished = 0

    def stage(self):
        """Return the run's stage, and a value that changes whenever the run makes progress."""
        with suppress(FileNotFoundError), (self.run / JOURNAL).open("rb") as journal:
            journal.seek(self._read)
            whole = b"".join(line for line in journal if line.endswith(b"\n"))
            self._read += len(whole)
            self._finished += whole.count(b'"datetime_complete"')
        if self._finished < BUDGET:
            return "searching", self._finished
        if (first := self.run / "predictions.parquet").exists():
            return "writing", first.stat().st_mtime_ns
        return "finishing", len([*self.run.glob("state/checkpoint-final-*")])

    def start(self):
        arguments = ("space.yaml", "--out=run", "--address", self.ray.address)
        return start("search.run", *arguments, cwd=self.folder, env=self.ray.env)

    def result(self):
        """Return the scores by configuration, and the saved embedding."""
        trials = pd.read_parquet(self.run / "trials.parquet")
        keys = trials.filter(like="params_").astype(str).fillna("").agg(" ".join, axis=1)
        scores = sorted(
            zip(keys, trials["state"], trials["fits"], trials["val_log_loss"], strict=True)
        )
        return scores, (self.run / "best" / "embedding.csv").read_text()

    def ends(self):
        """Count how often the journal records the end of each trial."""
        records = map(json.loads, (self.run / JOURNAL).read_text().splitlines())
        return Counter(record["trial_id"] for record in records if "datetime_complete" in record)


def workers(node):
    """Return the node's busy worker processes, or its idle ones if none is busy."""
    found = {}
    for process in family_of(raylet(node)):
        with suppress(psutil.NoSuchProcess):
            found[process] = "".join(process.cmdline())
    busy = [process for process in found if found[process].endswith(".train")]
    return busy or [process for process in found if found[process].startswith("ray::IDLE")]


def disturb(search, nodes, chance, most):
    """Kill repeatedly, each time after the run has made progress, and then let the run finish.

    Returns each kill's stage and victim with the trials that had finished, and the command's end.
    """
    process, kills, last = search.start(), [], search.stage()
    moments = sorted(chance.sample(range(BUDGET), STAGES["searching"][0]))  # In finished trials.
    while process.poll() is None:
        time.sleep(0.02)
        stage, reached = now = search.stage()
        is_early = stage == "searching" and reached < [*moments, BUDGET][len(kills)]
        if now == last or is_early or len(kills) == most:
            continue
        time.sleep(chance.random() * STAGES[stage][1])
        stage, victim, node = search.stage()[0], chance.choice(VICTIMS), chance.choice(nodes)
        targets = [process] if victim == "driver" else workers(node)
        is_spent = sum(kill[0] == stage for kill in kills) >= STAGES[stage][0]
        if is_spent or process.poll() is not None or (victim == "worker" and not targets):
            continue
        if victim == "node":
            search.ray.kill(node)
        else:
            with suppress(psutil.NoSuchProcess):
                targets[0].kill()
        kills.append((stage, victim, outcomes(search.run)))
        if victim == "node":
            nodes[nodes.index(node)] = search.ray.add(1)
        elif victim == "driver":
            finish(process)
            process = search.start()
        last = search.stage()
    return kills, finish(process)


def out_of_memory(folder):
    """Return the rows of a trial that exhausts 3 GB of memory, and of one that does not."""
    space = "split: {folds: 1}\nspace: {toy: {mood: {choices: [calm, eats]}}}"
    search, memory = searches.Search(folder, space), psutil.virtual_memory()
    limit = (memory.total - memory.available + 3e9) / memory.total
    search.options["env"]["RAY_memory_usage_threshold"] = str(limit)
    assert search.complete().returncode == 0
    return search.trials()[["variant", "state", "error"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    options = parser.parse_args()
    wanted, kills, runs = options.kills, [], []
    with cluster(cpus=0) as ray, tempfile.TemporaryDirectory() as folder:
        nodes, calm = [ray.add(1), ray.add(1)], Search(ray, Path(folder, "calm"))
        assert finish(calm.start()).returncode == 0
        while len(kills) < wanted:
            search = Search(ray, Path(folder, str(seed := options.seed + len(runs))))
            own, done = disturb(search, nodes, random.Random(seed), wanted - len(kills))
            after = outcomes(search.run)
            for stage, victim, before in own:
                lost = sum(after.get(trial) != outcome for trial, outcome in before.items())
                row = {"kills": 1, "finished at the kill": len(before), "lost": lost}
                kills.append({"during": stage, "killed": victim} | row)
            doubled = sum(count - 1 for count in search.ends().values()) + max(
                len(after) - BUDGET, 0
            )
            completed = done.returncode == 0 and len(after) == BUDGET
            same = completed and search.result() == calm.result()
            runs.append(
                {"runs": 1, "doubled": doubled, "completed": completed, "same results": same}
            )
            print(
                seed, [kill[:2] for kill in own], runs[-1], done.stderr, file=sys.stderr, flush=True
            )
    table, totals = (
        pd.DataFrame(kills).groupby(["during", "killed"]).sum(),
        pd.DataFrame(runs).sum(),
    )
    print(table.to_string(), totals.to_string(), sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        print(out_of_memory(Path(folder)).to_string(index=False))
    sys.exit(int(totals["same results"] < len(runs) or totals["doubled"] or table["lost"].any()))


if __name__ == "__main__":
    main()
