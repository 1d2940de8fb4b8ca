"""The check of a GPU, run small on a CPU so that it is ready for one."""

import pickle
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from benchmarks.gpu import agreement, speed
from tests.helpers import ROOT
from trainables.multiview.training import Training

WITHOUT_RAY = """
import runpy, sys
sys.modules["ray"] = sys.modules["optuna"] = None
import trainables.multiview.training
trainables.multiview.training.FEWEST_STEPS = 1
runpy.run_module("benchmarks.gpu", run_name="__main__")
"""


@pytest.mark.slow
def test_every_family_is_checked_and_timed_without_ray_or_optuna():
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_RAY], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    checks, times = done.stdout.split("Times as fast")
    assert checks.count("| yes |") == len(agreement.CHECKS)
    assert all(name in checks and name in times for name in ("Crowd-", "Bayesian", "Multiview"))


def test_a_device_that_computes_something_else_is_found_out(monkeypatch):
    start = Training.__init__

    def wrong(self, settings, folds, fold, seed, device):
        settings = settings if device == "cpu" else replace(settings, distance="squared")
        start(self, settings, folds, fold, seed, device)

    monkeypatch.setattr(Training, "__init__", wrong)
    checks = {work: each for work, each in agreement.CHECKS.items() if "Multiview" in work}
    monkeypatch.setattr(agreement, "CHECKS", checks)
    assert [row["Equal"] for row in agreement.rows("cpu:0")] == ["NO", "NO"]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_the_stock_loader_can_be_sent_to_workers_that_are_not_forked():
    loader = speed.stock_loader(torch.zeros(3, 3, 8, 8, dtype=torch.uint8), 2, "cuda")
    dataset, collate = pickle.loads(pickle.dumps((loader.dataset, loader.collate_fn)))
    numbers, images = collate([dataset[0], dataset[2]])
    assert (numbers.tolist(), images.shape) == ([0, 2], (2, 3, 8, 8))
