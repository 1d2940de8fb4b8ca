"""Simulated answers, together with the true parameters that generated them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from trainables.data.sources import simulate as simulation
from trainables.errors import InputError
from trainables.stats.geometry import numbered_columns
from tripletune._inputs import ORIGIN, as_document, data_spec, origin_of


@dataclass(frozen=True, eq=False, repr=False)
class Crowd:
    """The result of `simulate`: `answers` in the plain layout, and the true parameters by id.

    `embedding` holds the objects' coordinates, `objects` their `difficulty` and any `label`, and
    `workers` each worker's `ability`.

    >>> import tripletune as tt
    >>> tt.simulate(workers=2, ability_spread=0).workers["ability"].to_dict()
    {'worker1': 1.0, 'worker2': 1.0}
    """

    answers: pd.DataFrame
    embedding: pd.DataFrame
    objects: pd.DataFrame
    workers: pd.DataFrame


def simulate(**keys: Any) -> Crowd:
    """Simulate workers who answer random triplets according to the model `crowd-ste-s-d`.

    Worker l picks the pair (i, j) as the most similar with a probability proportional to
    exp(-ability_l |x_i - x_j|^2 / (difficulty_i difficulty_j)).

    Parameters
    ----------
    **keys
        The keys of `data.simulate` in a search space: `query`, `objects`, `workers`, `answers`,
        `dim`, `ability_spread`, `difficulty_spread`, `repeats`, `categories` and `seed`.

    Examples
    --------
    >>> import tripletune as tt
    >>> crowd = tt.simulate(objects=10, answers=500, query="odd_one_out", seed=1)
    >>> list(crowd.answers.columns), crowd.embedding.shape
    (['a', 'b', 'c', 'odd', 'worker'], (10, 2))
    """
    data = data_spec({"simulate": as_document(keys)}, None)
    if not isinstance(data.simulate, simulation.Simulation):
        raise InputError(
            "colour_mnist has images and no true coordinates. Load it with "
            'read_answers(simulate={"kind": "colour_mnist"}).'
        )
    crowd = simulation.simulate(data.simulate)
    answers = crowd.rows.table.astype(str)
    answers.attrs[ORIGIN] = origin_of(data)
    objects = pd.Index(simulation.ids("object", data.simulate.objects), name="object")
    workers = pd.Index(simulation.ids("worker", data.simulate.workers), name="worker")
    about = pd.DataFrame({"difficulty": crowd.difficulty}, objects)
    return Crowd(
        answers,
        pd.DataFrame(numbered_columns("x", crowd.embedding), objects),
        about.assign(label=pd.Series(crowd.labels)) if crowd.labels else about,
        pd.DataFrame({"ability": crowd.ability}, workers),
    )
