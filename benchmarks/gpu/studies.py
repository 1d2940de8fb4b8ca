"""Simulated studies, and fits of them on a device."""

from collections.abc import Sequence

import numpy as np

from trainables.contract import Fit, Folds, Report
from trainables.data.dataset import Dataset
from trainables.data.sources.simulate import Simulation, simulate
from trainables.registry import FAMILIES


def study(objects: int, workers: int, answers: int, side: int = 8) -> Folds:
    """Return five folds of a crowd's answers. Colours and features encode the coordinates."""
    crowd = simulate(Simulation(objects=objects, workers=workers, answers=answers, dim=3))
    given = Dataset.from_rows(crowd.rows).answers
    places = crowd.embedding[: len(given.objects)].astype(np.float32)
    colours = (128 + 80 * places[:, None, None]).clip(0, 255).astype(np.uint8)
    held_out = [np.arange(len(given)) % 5 == fold for fold in range(5)]
    return Folds(given, held_out, images=np.tile(colours, (1, side, side, 1)), features=places)


def finished(family: str, pack: Sequence[Fit], folds: Folds, device: str) -> list[Report]:
    """Return the last report of each fit. A fit that failed, or fell back to a CPU, is an error."""
    reports = [each for some in FAMILIES[family].fit(pack, folds, (), device) for each in some]
    for each in reports:
        if each.error or "on a CPU" in (each.warning or ""):
            raise RuntimeError(each.error or each.warning)
    return sorted((each for each in reports if each.done), key=lambda each: (each.trial, each.fold))
