"""A second family, whose fits take several steps and can be told to misbehave.

`python -m tests.toy` is `python -m search.run` with this family registered.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy

from trainables.contract import Report
from trainables.settings import Setting


class ToyModel:
    """Gives every answer the probability `skill`."""

    def __init__(self, skill):
        self.skill = skill

    def log_probabilities(self, triplets, worker):
        return np.tile(np.log([self.skill, 1 - self.skill]), (len(triplets), 1))

    def tables(self, answers):
        return {"embedding": pd.DataFrame({"object": answers.objects, "x1": self.skill})}


class Toy:
    """Each step appends `trial fold epoch pid answers home` to the file that TOY_LOG names."""

    name = "toy"
    wants_gpu = False
    settings = (
        Setting("mood", "calm", ("calm", "raises", "nan", "dies", "dies_once"), switch=True),
        Setting("skill", 0.6, number=float, least=0.01, most=0.99),
        Setting("epochs", 1, number=int, least=1),
        Setting("sleep", 0.0, number=float),
    )

    def variant(self, switches):
        return f"toy-{switches['mood']}"

    def models_workers(self, switches):
        return False

    def resolve(self, configuration):
        return configuration

    def steps(self, configuration):
        return configuration["epochs"]

    def fit(self, pack, folds, stopped, device):
        failed = set()
        for fit in pack:
            for epoch in range(1, fit.configuration["epochs"] + 1):
                if fit.trial not in stopped and fit.trial not in failed:
                    report = self._step(fit, epoch, folds)
                    failed |= {fit.trial} if report.error else set()
                    yield [report]

    def _step(self, fit, epoch, folds):
        mood, skill = fit.configuration["mood"], fit.configuration["skill"]
        if log := os.environ.get("TOY_LOG"):
            with open(log, "a") as file:
                home = Path.home()
                print(fit.trial, fit.fold, epoch, os.getpid(), len(folds.answers), home, file=file)
            if mood == "dies_once" and not (mark := Path(f"{log}.died")).exists():
                mark.touch()
                os._exit(1)
        if mood == "dies":
            os._exit(1)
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
        )

    def load(self, state):
        return ToyModel(safetensors.numpy.load(state)["skill"].item())


if __name__ == "__main__":
    from search.run import main
    from tests import toy
    from trainables.registry import FAMILIES

    FAMILIES["toy"] = toy.Toy()
    sys.exit(main())
