"""From a finished training to a model of all objects and workers, on the axes that are left."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from trainables.bayes import terms
from trainables.bayes.axes import axes_of
from trainables.bayes.model import BayesModel
from trainables.bayes.posterior import Normal, prior_sd
from trainables.bayes.training import Training
from trainables.data.answers import PAIRS, Answers
from trainables.data.features import Vectors


def assemble(training: Training, answers: Answers, vectors: Vectors | None) -> BayesModel:
    """Return the model. Objects without answers are at their prior, and workers are average."""
    normals, space, count = training.posterior.normals(), training.space, len(answers.objects)
    given = vectors if space and vectors is not None else np.zeros((count, 0), np.float32)
    normals, in_use = _on_axes_left(normals, training.features)
    priors = {
        name: prior_sd(normals[name], name in terms.BY_AXIS)
        for name in normals.keys() & {*terms.BY_AXIS, *terms.OF_OBJECTS}
    }

    for name in normals.keys() & terms.OF_WORKERS:
        whole = torch.zeros(2, len(answers.workers) + 1, *normals[name].mean.shape[1:])
        whole[:, training.workers] = torch.stack(normals[name])
        normals[name] = Normal(*whole)
    pairs = training.objects[training.pairs.ends[: None if "pair" in normals else 0]]
    if own := normals.get("pair"):
        other = torch.zeros(1), prior_sd(own, False).view(1)
        normals["pair"] = Normal(*map(torch.cat, zip(own, other, strict=True)))

    options, unseen = len(PAIRS[answers.query]), np.setdiff1d(range(count), training.objects)
    model = BayesModel(
        options, in_use, normals, priors, torch.tensor(pairs), training.scaled, space
    )
    model = model.with_objects(given[unseen])
    order = np.argsort(np.concatenate([training.objects, unseen]))
    in_order = {
        name: Normal(*(each[order] for each in model.terms[name]))
        for name in normals.keys() & terms.OF_OBJECTS
    }
    return replace(model, terms={**model.terms, **in_order}, vectors=model.vectors[order])


def _on_axes_left(normals: dict[str, Normal], features: Tensor) -> tuple[dict[str, Normal], int]:
    """Keep the axes that are not switched off, or else one. Those in use come first, by width.

    Their number is returned too. Along a signed axis, the object farthest out is on the positive
    side. No axis is rotated: the posterior is independent along these axes only, and weights and
    sparsity give them a meaning.
    """
    places, signal, left, used = axes_of(normals, features)
    order = np.lexsort([-signal.numpy(), ~left.numpy(), ~used.numpy()])
    kept = torch.tensor(order[: max(int(left.sum()), 1)])
    centred = (places - places.mean(0))[:, kept]
    sign = torch.where(centred.amax(0) < -centred.amin(0), 1 if "offset" in normals else -1, 1)
    for name in normals.keys() & terms.WITH_AXES:
        mean, sd = (each[:, kept] for each in normals[name])
        normals[name] = Normal(mean * sign if name in terms.BY_AXIS else mean, sd)
    return normals, int(used.sum())
