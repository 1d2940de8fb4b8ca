"""A batch of questions, chosen by the information that their answers are expected to give.

The batch grows by stochastic greedy selection (Mirzasoleiman et al., 2015, "Lazier than lazy
greedy"). Each round takes the best of a random sample of the candidates, and then counts them as
answered, which lowers the value of further questions about the same objects and pairs.
"""

import math

import numpy as np

from trainables.active.candidates import Barring, candidate_questions
from trainables.active.information import Uncertainty
from trainables.capabilities import HasStudentEmbedding
from trainables.data.answers import Answers, Indices
from trainables.errors import InputError
from trainables.registry import FAMILIES
from trainables.settings import Configuration
from trainables.stats.intervals import likelihood_weight

#: The share of a batch that should be random questions.
RANDOM_SHARE = 0.25
#: With fewer answers per object, a fit is so uncertain that random questions do better.
FEWEST_PER_OBJECT = 3
#: The number of candidates that a round compares for each question that it takes.
_COMPARED = 20
#: A round takes one question per `_OBJECTS_PER_QUESTION` objects, or more if the batch would
#: otherwise need more than `_MOST_ROUNDS` rounds.
_OBJECTS_PER_QUESTION, _MOST_ROUNDS = 10, 2000
#: With fewer candidates than this per question of the batch, a candidate may be chosen repeatedly.
_LEAST_CHOICE = 3
#: A Bayesian embedding that learns its own dimension and does not model individual workers.
_REFERENCE: Configuration = {"steps": 250, "pair_terms": False}


def informative_questions(
    answers: Answers, count: int, seed: int, is_barred: Barring | None = None
) -> Indices:
    """Return (count, 3) questions in the order in which they were chosen.

    An anchored question starts with its anchor. Triplets that `is_barred` marks are left out. The
    questions are distinct unless `count` exceeds a third of all possible questions.
    """
    objects, random = len(answers.objects), np.random.default_rng(seed)
    candidates = candidate_questions(answers.query, objects, _COMPARED * count, is_barred, random)
    if not len(candidates):
        raise InputError(
            f"No question can be chosen, as every triplet of the {objects} objects is held out "
            "for testing. Add objects, or ask random questions only."
        )
    return candidates[choose_among(answers, candidates, count, seed)]


def choose_among(answers: Answers, candidates: Indices, count: int, seed: int) -> Indices:
    """Return the row numbers of `count` of the (candidates, 3) questions, in the order of choice.

    The order of a candidate's options makes no difference. A row recurs only if `count` is more
    than a third of the candidates.
    """
    uncertainty = _uncertainty_after(answers, candidates, seed)
    random = np.random.default_rng([seed, 1])
    left = np.tile(np.arange(len(candidates)), math.ceil(_LEAST_CHOICE * count / len(candidates)))
    size = math.ceil(max(len(answers.objects) / _OBJECTS_PER_QUESTION, count / _MOST_ROUNDS))
    chosen = np.empty(count, np.int64)
    for start in range(0, count, size):
        taken = min(size, count - start)
        sample = random.choice(len(left), min(_COMPARED * taken, len(left)), replace=False)
        best = sample[np.argsort(-uncertainty.expected_information(left[sample]), kind="stable")]
        chosen[start : start + taken] = left[best[:taken]]
        uncertainty.add(left[best[:taken]])
        left = np.delete(left, best[:taken])
    return chosen


def _uncertainty_after(answers: Answers, candidates: Indices, seed: int) -> Uncertainty:
    """Return the posterior uncertainty given the answers. Its first rows are the candidates."""
    model, report = FAMILIES["bayes"].fit_model(_REFERENCE, answers, seed)
    if not isinstance(model, HasStudentEmbedding) or not model.student_embedding:
        raise InputError(f"The model that chooses questions could not be fitted: {report.error}")
    questions = np.concatenate([candidates, answers.triplets])
    probabilities = np.exp(model.for_average_worker(questions))
    uncertainty = Uncertainty(model.student_embedding, answers.query, questions, probabilities)
    uncertainty.add(np.arange(len(candidates), len(questions)), likelihood_weight(answers))
    return uncertainty
