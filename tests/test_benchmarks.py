"""The benchmarks that need a GPU, run small on a CPU so that they are ready for one."""

import re

from benchmarks.speed import gpu
from search.config.plan import make_plan
from tests.helpers import planted_views


def test_the_pack_is_timed_three_ways():
    plan = make_plan("crowdste", (), ["data.simulate={answers: 300, objects: 6}", "split.folds=2"])
    said = gpu.pack_on("cpu:0", plan, trials=2)
    assert re.fullmatch(r"[\d.]+ for 4 fits, and [\d.]+ times one core", said)


def test_the_epoch_is_timed_both_ways(monkeypatch):
    monkeypatch.setattr("trainables.multiview.training.FEWEST_STEPS", 1)
    planted = planted_views("odd_one_out", objects=6, count=50)
    said = gpu.epoch_on("cpu", planted.answers, planted.images)
    assert re.fullmatch(r"[\d.]+ \([\d.]+ s against [\d.]+\)", said)
