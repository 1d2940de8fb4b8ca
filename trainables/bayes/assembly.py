"""Building the fitted model, with all objects and workers, from a finished `Training`."""

from dataclasses import replace

import numpy as np

from trainables.bayes import terms
from trainables.bayes.axes import axes_of
from trainables.bayes.model import BayesModel
from trainables.bayes.posterior import Normal, prior_sd
from trainables.bayes.terms import Singles
from trainables.bayes.training import Training
from trainables.data.answers import PAIRS, Answers
from trainables.data.features import Vectors


def assemble(training: Training, answers: Answers, vectors: Vectors | None) -> BayesModel:
    """Return the model. Objects without answers get the prior, and such workers the average."""
    normals, features, count = training.posterior.normals(), training.features, len(answers.objects)
    given = vectors if features.space and vectors is not None else np.zeros((count, 0), np.float32)
    normals, in_use = _on_kept_axes(normals, features.components)
    priors = {
        name: prior_sd(normals[name], name in terms.BY_AXIS)
        for name in normals.keys() & {*terms.BY_AXIS, *terms.OF_OBJECTS}
    }

    for name in normals.keys() & terms.OF_WORKERS:
        shape = 2, len(answers.workers) + 1, *normals[name].mean.shape[1:]
        whole = np.zeros(shape, np.float32)
        whole[:, training.workers] = normals[name]
        normals[name] = Normal(*whole)
    pairs = training.objects[training.pairs.ends[: None if "pair" in normals else 0]]
    if own := normals.get("pair"):
        sds = np.append(own.sd, prior_sd(own, False))
        normals["pair"] = Normal(np.pad(own.mean, (0, 1)), sds)

    options, unseen = len(PAIRS[answers.query]), np.setdiff1d(range(count), training.objects)
    model = BayesModel(options, in_use, normals, priors, pairs, features)
    model = model.with_objects(given[unseen])
    order = np.argsort(np.concatenate([training.objects, unseen]))
    in_order = {
        name: Normal(*(each[order] for each in model.terms[name]))
        for name in normals.keys() & terms.OF_OBJECTS
    }
    features = replace(features, vectors=model.features.vectors[order])
    return replace(model, terms={**model.terms, **in_order}, features=features)


def _on_kept_axes(normals: dict[str, Normal], features: Singles) -> tuple[dict[str, Normal], int]:
    """Return the terms without the axes that are switched off, and the number of axes in use.

    At least one axis is kept. The axes in use come first, in descending order of variance. Unless
    the model is sparse, each axis is oriented so that its most extreme object is on the positive
    side. The axes are not rotated, because the posterior is independent along these axes only, and
    because workers' weights and sparsity give them a meaning.
    """
    points, signal, left, used = axes_of(normals, features)
    kept = np.lexsort([-signal, ~left, ~used])[: max(int(left.sum()), 1)]
    centred = (points - points.mean(axis=0))[:, kept]
    is_flipped = (centred.max(axis=0) < -centred.min(axis=0)) & ("offset" not in normals)
    sign = np.where(is_flipped, -1, 1).astype(np.float32)
    for name in normals.keys() & terms.WITH_AXES:
        mean, sd = (each.take(kept, axis=1) for each in normals[name])
        normals[name] = Normal(mean * sign if name in terms.BY_AXIS else mean, sd)
    return normals, int(used.sum())
