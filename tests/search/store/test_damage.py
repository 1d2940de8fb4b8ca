"""A finished run with one file deleted, cut short, or swapped for another."""

import os
import random
import shutil

import pytest

from search import run
from search.engine import backends
from tests.damage import DAMAGES, Bench
from tests.helpers import ROOT
from tests.shortcuts import undrawn_figures

pytestmark = pytest.mark.slow

SPACE = """
data:
  simulate: {objects: 8, workers: 6, answers: 480, repeats: 3, categories: 2}
  workers: WORKERS
split: {folds: 2}
space: {crowdste: {ability: {choices: [scalar, matrix]}, dim: {low: 1, high: 4}}}
search: {trials: 4, metric: accuracy, select: one_se}
"""
#: The files from which others are made. Each gets one of the damages.
SOURCES = (
    "run.json",
    "answers.parquet",
    "trials.parquet",
    "predictions.parquet",
    "evaluation.parquet",
    "catalogue.parquet",
    "participants.parquet",
    "best/model.json",
    "best/model.safetensors",
    "state/study.journal",
)
#: Of the other pairs of a file and a damage, so many are drawn. Set it higher to try all on all.
DRAWN = int(os.environ.get("TRIPLETUNE_DAMAGES", 3))


@pytest.fixture(scope="module", autouse=True)
def quick():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "connect", backends.in_process)
        undrawn_figures(patch)
        yield


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    workers = tmp_path_factory.mktemp("known") / "workers.csv"
    workers.write_text("worker,age\n" + "".join(f"worker{n},{20 + n}\n" for n in range(1, 7)))

    def searched(*options):
        folder = tmp_path_factory.mktemp("source")
        (folder / "space.yaml").write_text(SPACE.replace("WORKERS", str(workers)))
        shutil.copy(ROOT / "tests" / "stored" / "format-3" / "questions.csv", folder)
        assert run.main([str(folder / "space.yaml"), "--out", str(folder / "run"), *options]) == 0
        return folder

    twin, other = searched("--seed=1"), searched("--set=data.simulate.seed=1")
    return searched(), {"of a twin": twin / "run", "of other answers": other / "run"}


@pytest.fixture(scope="module")
def bench(runs, tmp_path_factory):
    return Bench(*runs, tmp_path_factory.mktemp("bench"), trials=4)


@pytest.mark.parametrize("name", SOURCES)
def test_damage_to_every_source(bench, name):
    for damage in [DAMAGES[SOURCES.index(name) % 6]] if DRAWN < 100 else DAMAGES:
        if (name, damage) == ("participants.parquet", "deleted"):  # Which users may do.
            damage = "cut"
        bench.check(name, damage, random.Random(f"{name} {damage}"))


def drawn(names, seed):
    pairs = [(name, damage) for name in sorted(names) for damage in DAMAGES]
    return random.Random(seed).sample(pairs, min(DRAWN, len(pairs)))


def test_any_damage_to_any_other_file(bench):
    for name, damage in drawn(bench.intact.keys() - set(SOURCES), seed=0):
        bench.check(name, damage, random.Random(f"{name} {damage}"))


class Released(Bench):
    """A run without checksums, whose tables and report today's code writes a little differently."""

    refits_differ = True  # In the fifth digit, as its kernel rounded in another way.

    def may_change(self, command, name, worse, found):
        refitted = "final fits are redone" in found.said
        sources = {*SOURCES, "state/objects.parquet"}
        if refitted:  # Which stores the run in today's format. An intact model stays.
            sources -= {"run.json", "predictions.parquet", "evaluation.parquet", "best/model.json"}
            sources -= {"best/model.safetensors"} if name.endswith("tensors") else set()
        rewrites = command in ("report", "search") and (refitted or name not in found.said)
        return not worse or (rewrites and not sources & set(worse) - {"trials.parquet"})

    def may_stay(self, command, name):
        """Nothing tells the search that a view has changed, and the report writes them anew."""
        return name not in SOURCES or name == "trials.parquet"


def test_any_damage_to_a_run_of_format_3(runs, tmp_path):
    bench = Released(ROOT / "tests" / "stored" / "format-3", runs[1], tmp_path, trials=4)
    for name, damage in drawn(bench.intact.keys() & set(SOURCES), seed=1):
        bench.check(name, damage, random.Random(f"{name} {damage}"))
