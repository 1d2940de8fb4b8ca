"""Checking whether a fitted model has fewer distinct, useful views than it was given.

The thresholds are rules of thumb from simulated crowds and the data set `faces`.
"""

import itertools
import math

import torch

from trainables.data.answers import Answers
from trainables.multiview.model import MultiviewModel

#: Two views count as the same if their probabilities of the answers correlate at least this much.
SAME = 0.5
#: A view is unused if its share of the answers is below this fraction of an equal share.
IDLE = 0.05
#: A view is uninformative if its mean inherent weight (equation 12, 0 at chance) is below this.
BLANK = 0.01
#: In a model without abilities, a weak view can stand in for careless workers' guessing. A view is
#: weak if its inherent weight is below this fraction of the largest one.
FAINT = 0.3
#: Workers count as alike if, for every view, the standard deviation of their preference is below
#: this fraction of an equal share.
ALIKE = 0.2
_MOST_ANSWERS = 20_000


def collapse_warning(model: MultiviewModel, answers: Answers) -> str | None:
    """Return a warning if the views collapsed on the model's training answers, or else None."""
    views, likelihood = model.embedding.shape[1], model.likelihood
    if views == 1:
        return None
    step = math.ceil(len(answers) / _MOST_ANSWERS)
    triplets, worker = (torch.tensor(each[::step]) for each in (answers.triplets, answers.worker))
    similarities = likelihood.log_similarities(model.embedding.double(), triplets)
    log_weights = likelihood.log_weights(similarities, model.preferences[worker])
    part = similarities.std(dim=0).log() if likelihood.product else similarities[0]
    share = (part + log_weights).softmax(dim=0).nanmean(dim=1)  # Each view's share of answers.
    inherent = likelihood.inherent_weights(similarities).mean(dim=1)
    agreement = similarities.softmax(dim=0).transpose(0, 1).flatten(1).corrcoef()

    found, working = [], []
    for view in range(views):
        if share[view] < IDLE / views:
            found.append(f"view {view + 1} explains {share[view]:.1%} of the answers")
        elif inherent[view] < BLANK:
            found.append(f"view {view + 1} does not distinguish the objects")
        elif model.log_ability is None and inherent[view] < FAINT * inherent.max():
            found.append(
                f"view {view + 1} is so weak that it may only reflect guessing (a model with "
                "ability: scalar accounts for guessing separately)"
            )
        else:
            working.append(view)
    found += [
        f"views {one + 1} and {other + 1} predict similar answers "
        f"(correlation {agreement[one, other]:.2f})"
        for one, other in itertools.combinations(working, 2)
        if agreement[one, other] >= SAME
    ]
    if found:
        return (
            f"Views collapsed: {'; '.join(found)}. Do not interpret the views as {views} separate "
            "attributes."
        )
    spread = model.preferences[worker].softmax(dim=1).std(dim=0, correction=0).max()
    if len(worker.unique()) > 1 and spread < ALIKE / views:
        return (
            "Views may have collapsed: all participants weight the views in the same way, so "
            "each view may be a mixture of several attributes."
        )
    return None
