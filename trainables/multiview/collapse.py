"""The check of whether a model has fewer real views than it was given."""

import itertools
import math

import torch

from trainables.data.answers import Answers
from trainables.multiview.model import MultiviewModel

#: Two views are one where the probabilities that each gives to the answers correlate this much.
SAME = 0.5
#: A view is idle below this share of the answers, relative to an equal share.
IDLE = 0.05
#: A view is blank below this mean inherent weight (equation 12), which is 0 at chance.
BLANK = 0.01
#: Without abilities, careless workers take to a view whose inherent weight is below this share of
#: the clearest view's.
FAINT = 0.3
#: Workers are alike where no view's share of their preference has a standard deviation above this,
#: relative to an equal share.
ALIKE = 0.2
_MOST_ANSWERS = 20_000


def collapse_warning(model: MultiviewModel, answers: Answers) -> str | None:
    """Say how the views collapsed on the answers that the model was fitted to, or return None."""
    views, likelihood = model.embedding.shape[1], model.likelihood
    if views == 1:
        return None
    step = math.ceil(len(answers) / _MOST_ANSWERS)
    triplets, worker = (torch.tensor(each[::step]) for each in (answers.triplets, answers.worker))
    similarities = likelihood.log_similarities(model.embedding.double(), triplets)
    log_weights = likelihood.log_weights(similarities, model.preferences[worker])
    part = similarities.std(dim=0).log() if likelihood.product else similarities[0]
    share = (part + log_weights).softmax(dim=0).nanmean(dim=1)  # Of each view, in the answers.
    inherent = likelihood.inherent_weights(similarities).mean(dim=1)
    agreement = similarities.softmax(dim=0).transpose(0, 1).flatten(1).corrcoef()

    found, working = [], []
    for view in range(views):
        if share[view] < IDLE / views:
            found.append(f"view {view + 1} explains {share[view]:.1%} of the answers")
        elif inherent[view] < BLANK:
            found.append(f"view {view + 1} tells no objects apart")
        elif model.log_ability is None and inherent[view] < FAINT * inherent.max():
            found.append(
                f"view {view + 1} is so faint that it may stand for guessing, which ability: "
                "scalar would take out"
            )
        else:
            working.append(view)
    found += [
        f"views {one + 1} and {other + 1} answer alike (correlation {agreement[one, other]:.2f})"
        for one, other in itertools.combinations(working, 2)
        if agreement[one, other] >= SAME
    ]
    if found:
        return f"Views collapsed: {'; '.join(found)}. They are not {views} separate attributes."
    spread = model.preferences[worker].softmax(dim=1).std(dim=0, correction=0).max()
    if len(worker.unique()) > 1 and spread < ALIKE / views:
        return (
            "Views may have collapsed into one mixture: all workers weigh them alike, so each "
            "view may hold parts of several attributes."
        )
    return None
