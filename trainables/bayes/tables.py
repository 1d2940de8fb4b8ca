"""A Bayesian model's tables of objects, axes and workers, with 95% intervals."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit

from trainables.bayes.posterior import Normal
from trainables.bayes.terms import Singles
from trainables.data.answers import Answers, Floats
from trainables.stats.geometry import axes_table, embedding_table, interval_columns
from trainables.stats.intervals import Z_95

if TYPE_CHECKING:
    from trainables.bayes.model import BayesModel


def tables(
    model: "BayesModel", terms: Mapping[str, Normal], answers: Answers
) -> dict[str, pd.DataFrame]:
    objects = {"object": answers.objects, "answers": answers.per_object()}
    found = {
        "embedding": embedding_table(model.points, answers),
        "objects": pd.DataFrame(objects | interval_columns(model.points, model.point_intervals())),
        "axes": axes_table(model.points[:, 0, : model.dimensions], answers, bool(model.reads)),
    }
    if columns := worker_columns(terms, model.dimensions):
        workers = {"worker": answers.workers, "answers": answers.per_worker()}
        found["workers"] = pd.DataFrame(workers | columns)
    return found


def worker_columns(terms: Mapping[str, Normal], axes: int) -> dict[str, Floats]:
    """Return each worker's ability, lapse rate and weights on the first `axes` axes, if learnt.

    All values are NaN for a worker without training answers.
    """

    def columns(
        name: str, mean: Singles, sd: Singles, scale: Callable[[Floats], Floats]
    ) -> dict[str, Floats]:
        ends = {name: mean, f"{name}_low": mean - Z_95 * sd, f"{name}_high": mean + Z_95 * sd}
        answered = terms["ability"].sd > 0
        return {
            key: np.where(answered, scale(each.astype(float)), np.nan)[:-1]
            for key, each in ends.items()
        }

    found = columns("ability", *terms["ability"], np.exp) if "ability" in terms else {}
    if "weights" in terms:
        own, crowd, weights = terms["lapse"], terms["lapses"], terms["weights"]
        found |= columns("lapse", own.mean + crowd.mean, np.hypot(own.sd, crowd.sd), expit)
        for axis, (mean, sd) in enumerate(
            zip(weights.mean.T[:axes], weights.sd.T[:axes], strict=True), 1
        ):
            found |= columns(f"weight_{axis}", mean, sd, np.exp)
    return found
