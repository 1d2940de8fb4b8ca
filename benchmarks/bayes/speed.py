"""Time a compiled training step against autograd, and one fit of the size of THINGS."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.real_data import OUT, READINGS, answers_file
from benchmarks.speed.apart import in_new_process, peak_bytes
from benchmarks.speed.things import CROWD, draw
from benchmarks.tables import print_table
from trainables.data.answers import Answers
from trainables.registry import FAMILIES

LARGE = {"ability": "weights", "dim": 60}


def step_seconds(answers: Answers, ability: str, rounds: int = 7) -> np.ndarray:
    """Return the median seconds of a compiled step, and of a step in torch."""
    from trainables.bayes.settings import Settings
    from trainables.bayes.training import Training

    settings = Settings.of({"ability": ability})
    sides = [Training(settings, answers, None, 0, device) for device in ("cpu", "cpu:0")]
    seconds = np.zeros((rounds, 2))
    for turn, side in np.ndindex(seconds.shape):
        began = time.perf_counter()
        sides[side].take(range(10 * turn, 10 * turn + 10))
        seconds[turn, side] = time.perf_counter() - began
    return np.median(seconds, axis=0) / 10


def steps() -> None:
    from search.config.sources import load_study
    from search.config.spec import DataSpec

    rows = []
    for name in ("shapes", "fruit", "speakers", "faces", "glyphs", "things"):
        keys = {"path": str(answers_file(name))} | READINGS[name][1]
        answers = load_study(DataSpec.model_validate(keys))[1].answers
        rows.append({"Set": f"`{name}`", "Answers": f"{len(answers):,}"})
        for ability in ("none", "scalar", "weights"):
            ours, stock = step_seconds(answers, ability)
            variant = FAMILIES["bayes"].variant({"ability": ability})
            rows[-1][f"`{variant}`"] = f"{stock / ours:.0f} ({1000 * ours:.2f} ms)"
    print_table(rows)


def large_fit(ids: Answers, path: Path) -> dict[str, str]:
    answers, began = replace(ids, **np.load(path)), time.perf_counter()
    model, report = FAMILIES["bayes"].fit_model(LARGE, answers, 0)
    assert model, report.error
    return {
        "Seconds": f"{time.perf_counter() - began:.0f}",
        "Peak memory of the host": f"{peak_bytes() / 1e9:.1f} GB",
        f"Dimensions, of {CROWD.dim} planted": str(model.dimensions),
    }


def size_of_things() -> None:
    path = OUT / "things.npz"
    try:
        ids = in_new_process(draw, path)
        print_table([in_new_process(large_fit, ids, path)])
    finally:
        path.unlink(missing_ok=True)
