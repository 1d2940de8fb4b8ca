"""The terms that the model learns, and the `World` that their values make.

Every term is an array of real numbers with a normal prior about 0:

| Term       | Shape          | Its part                                      | The prior's scale |
|------------|----------------|-----------------------------------------------|-------------------|
| deviation  | (objects, dim) | An object's place, beside its features        | Learnt, by axis   |
| difficulty | (objects,)     | The logarithm of an object's difficulty       | Learnt            |
| map        | (inputs, dim)  | From the features' components to places       | Learnt, by axis   |
| offset     | (1, dim)       | How far below 0 a sparse axis mostly lies     | Broad             |
| ability    | (workers,)     | The logarithm of a worker's ability           | Learnt            |
| weights    | (workers, dim) | The logarithms of a worker's weights          | Learnt            |
| lapse      | (workers,)     | A worker's logit of guessing, beside `lapses` | Learnt            |
| lapses     | (1,)           | The average worker's logit of guessing        | Broad             |
| pair       | (pairs,)       | What a pair has beyond its places             | Learnt            |
| closeness  | (1,)           | The log weight of features' own closeness     | Broad             |
| alpha      | (1,)           | The log degrees of freedom of the kernel      | Broad             |
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import softplus

from trainables.bayes.likelihood import World

#: By the name of the term. A variant lacks the terms that it does not learn.
Values = Mapping[str, Tensor]

BY_AXIS = ("deviation", "map")
BROAD = ("offset", "lapses", "closeness", "alpha")
#: The terms that have a column for each axis, a row for each object, and a row for each worker.
WITH_AXES = (*BY_AXIS, "offset", "weights")
OF_OBJECTS = ("deviation", "difficulty")
OF_WORKERS = ("ability", "weights", "lapse")
#: A sparse coordinate is a softplus this sharp, and so within 0.01 of 0 from -0.8 down.
SHARPNESS = 4


def places(values: Values, features: Tensor) -> Tensor:
    """Return the objects' places: a map of their features, plus their own deviations."""
    found = values["deviation"]
    if "map" in values:
        found = torch.addmm(found, features, values["map"])
    if "offset" in values:
        found = softplus(found - values["offset"].exp(), SHARPNESS)
    return found


def pair_terms(values: Values, closeness: Tensor) -> Tensor:
    """Return what is added to each pair's log kernel."""
    found = values["pair"] if "pair" in values else torch.zeros_like(closeness)
    return found + values["closeness"].exp() * closeness if "closeness" in values else found


def world(values: Values, places: Tensor, closeness: Tensor) -> World:
    """Return the world of some values. A variant without workers has one, who answers all."""
    one = places.new_ones(1)
    ability = values["ability"].exp() if "ability" in values else one
    if "weights" in values:
        weights, lapse = values["weights"].exp(), (values["lapses"] + values["lapse"]).sigmoid()
    else:
        weights, lapse = one.new_ones(len(ability), places.shape[1]), torch.zeros_like(ability)
    alpha = values["alpha"].exp() if "alpha" in values else one
    clarity = (-values["difficulty"]).exp() if "difficulty" in values else one.new_ones(len(places))
    return World(places, weights, ability, lapse, pair_terms(values, closeness), alpha, clarity)
