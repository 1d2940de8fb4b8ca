"""A second family, whose fits take several steps and can be told to misbehave.

`python -m tests.toy` is `python -m search.run` with this family registered, and a second time as
`gputoy`, which wants a GPU. TOY_LOG names their log.
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy

from trainables.contract import Description, Family, Model, Report, Scheduling
from trainables.settings import Setting

MOODS = ("calm", "raises", "nan", "dies", "dies_once", "eats")
#: A worker's parent is its node's raylet.
STEP = ("trial", "fold", "epoch", "pid", "answers", "home", "node", "devices", "began", "sleep")


def read_steps(log):
    return pd.read_csv(log, sep=" ", names=STEP, dtype={"devices": str})


class ToyModel(Model):
    """Gives every answer the probability `skill`."""

    def __init__(self, skill):
        self.skill = skill

    def log_probabilities(self, triplets, worker):
        return np.tile(np.log([self.skill, 1 - self.skill]), (len(triplets), 1))

    def tables(self, answers):
        return {"embedding": pd.DataFrame({"object": answers.objects, "x1": self.skill})}


class Toy(Family):
    """Each step appends a line of `STEP` to the file `log`, by default the one in TOY_LOG."""

    settings = (
        Setting("mood", "calm", MOODS, switch=True),
        Setting("skill", 0.6, number=float, least=0.01, most=0.99),
        Setting("epochs", 1, number=int, least=1),
        Setting("sleep", 0.0, number=float),
    )

    def __init__(self, name="toy", wants_gpu=False, log=None, gpus=None):
        """`gpus` says of a logical GPU's id that it is "dead", or that it "fails" in a fit."""
        self.name, self._log, self._gpus = name, log, gpus or {}
        self.scheduling = Scheduling(wants_gpu, has_long_fits=wants_gpu, gpu_fault=self.gpu_fault)

    def gpu_fault(self):
        return "RuntimeError: CUDA error: no kernel image" if self._gpu_state() == "dead" else None

    def _gpu_state(self):
        return self._gpus.get(os.environ.get("CUDA_VISIBLE_DEVICES"))

    def variant(self, switches):
        return f"{self.name}-{switches['mood']}"

    def describe(self, configuration):
        return Description(self.name, has_map=False, steps=configuration.get("epochs", 1))

    def fit(self, pack, folds, stopped, device):
        failed = set()
        for fit in pack:
            for epoch in range(int(fit.checkpoint or 0) + 1, fit.configuration["epochs"] + 1):
                if fit.trial not in stopped and fit.trial not in failed:
                    report = self._step(fit, epoch, folds)
                    failed |= {fit.trial} if report.error else set()
                    yield [report]

    def _step(self, fit, epoch, folds):
        mood, skill = fit.configuration["mood"], fit.configuration["skill"]
        if log := self._log or os.environ.get("TOY_LOG"):
            step = [fit.trial, fit.fold, epoch, os.getpid(), len(folds.answers), Path.home()]
            step += [os.getppid(), os.environ.get("CUDA_VISIBLE_DEVICES") or "none", time.time()]
            with open(log, "a") as file:
                file.write(" ".join(map(str, [*step, fit.configuration["sleep"]])) + "\n")
            if mood == "dies_once" and not (mark := Path(f"{log}.died")).exists():
                mark.touch()
                os._exit(1)
        if mood == "dies":
            os._exit(1)
        eaten = []
        while mood == "eats" and len(eaten) < 60:  # Up to 6 GB, slowly enough for Ray to see.
            eaten.append(np.ones(100 * 2**20, np.uint8))
            time.sleep(0.2)
        if self._gpu_state():
            return Report(
                fit.trial, fit.fold, 0.0, error="RuntimeError: CUDA error: launch failure"
            )
        if mood == "raises":
            return Report(fit.trial, fit.fold, 0.0, error="ValueError: as asked")
        time.sleep(fit.configuration["sleep"])
        held_out = folds.validation(fit.fold)
        scored = ToyModel(skill).log_probabilities(held_out.triplets, held_out.worker)
        done = epoch == fit.configuration["epochs"]
        state = safetensors.numpy.save({"skill": np.array(skill)})
        return Report(
            fit.trial,
            fit.fold,
            fit.configuration["sleep"],
            scored * (np.nan if mood == "nan" else 1),
            done=done,
            state=state if done and fit.keep_model else None,
            checkpoint=None if done else str(epoch).encode(),
        )

    def load(self, state):
        return ToyModel(safetensors.numpy.load(state)["skill"].item())


if __name__ == "__main__":
    from search.cli.exits import as_program
    from search.engine import slots
    from search.run import main
    from tests import toy
    from trainables.registry import FAMILIES

    slots.TURN_SECONDS = float(os.environ.get("TOY_TURN", slots.TURN_SECONDS))

    for name in ("toy", "gputoy"):
        FAMILIES[name] = toy.Toy(name, name == "gputoy", os.environ.get("TOY_LOG"))
    as_program(main)
