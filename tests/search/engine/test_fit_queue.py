"""Final fits on the threads of the search's own process."""

import gc
import threading

import numpy as np
import pytest

from search.engine.fit_queue import FitQueue
from search.engine.ray.local import shut_down
from search.store.checkpoints import Checkpoints
from tests.helpers import simulated_answers
from trainables.contract import Fit, Folds
from trainables.registry import FAMILIES

CONFIGURATIONS = {
    "bayes": {"ability": "weights", "dim": 3, "steps": 60},
    "crowdste": {"ability": "matrix", "dim": 2},
    "toy": {"mood": "calm", "skill": 0.6, "epochs": 1, "sleep": 0},
}


@pytest.fixture
def folds():
    answers = simulated_answers(objects=10, workers=4, answers=800)
    return Folds(answers, [np.arange(800) % 8 == fold for fold in range(8)])


def queue_in(folder):
    queue = FitQueue(Checkpoints(folder))
    for trial, (family, configuration) in enumerate(CONFIGURATIONS.items()):
        for fold in range(8):
            queue.add(family, Fit(trial, fold, configuration, 0), f"final-{trial}-{fold}")
    return queue


def test_threads_change_no_result_and_take_only_families_that_allow_them(
    toy, folds, tmp_path, monkeypatch
):
    alone, together, on_main = queue_in(tmp_path / "one"), queue_in(tmp_path / "two"), {}
    alone.run_here(folds, 1)
    for name in CONFIGURATIONS:

        def fit(*arguments, name=name, fit=FAMILIES[name].fit):
            on_main[name] = threading.current_thread() is threading.main_thread()
            return fit(*arguments)

        monkeypatch.setattr(FAMILIES[name], "fit", fit)
    together.run_here(folds, 4)
    assert on_main == {"bayes": False, "crowdste": False, "toy": True}
    assert len(together.reports) == 24
    for key, report in alone.reports.items():
        assert np.array_equal(report.log_probabilities, together.reports[key].log_probabilities)


def test_an_interrupt_leaves_no_thread_running(toy, folds, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        queue_in(tmp_path).run_here(folds, 2, meanwhile=interrupt)
    assert set(threading.enumerate()) <= before


def test_no_thread_collects_garbage_while_ray_shuts_down(monkeypatch):
    seen = []
    monkeypatch.setattr("ray.shutdown", lambda: seen.append(gc.isenabled()))
    shut_down()
    assert (seen, gc.isenabled()) == ([False], True)
