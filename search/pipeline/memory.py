"""Checking that a search's fits and results fit in this machine's memory."""

import math
from bisect import bisect_right
from functools import partial
from pathlib import Path

from search.config.document import source_name
from search.config.plan import Plan
from search.config.spec import Resources
from search.engine import allowance
from search.findings.space import MOST_DRAWN
from search.ranking.records import Proposal
from trainables.contract import Family, Size
from trainables.data.answers import PAIRS, Answers
from trainables.errors import InputError, counted
from trainables.registry import FAMILIES
from trainables.settings import Configuration

#: The rest is for the system, Ray, the answers and the search itself.
USABLE_SHARE = 0.8
#: The approximate bytes of a worker process before its first fit.
PROCESS = 250_000_000
#: The estimates below are rounded up from `benchmarks.memory`. A process holds five folds of the
#: answers, and of the distinct pairs that they show.
_PER_ANSWER, _PER_PAIR = 650, 430
#: A fit to features holds several copies of them, and kernel matrices of at most `_MOST_IN_KERNEL`
#: objects.
_PER_FEATURE, _PER_KERNEL_CELL, _MOST_IN_KERNEL = 30, 100, 2000
#: The search's own process holds each answer, its score under each variant, the pairs that the
#: answers show, and all pairs of the objects that the report draws.
_OWN_PROCESS, _PER_STORED_ANSWER, _PER_SCORE = 800_000_000, 600, 200
_PER_SCORED_PAIR, _PER_DRAWN_PAIR = 700, 150


def largest_fit(plan: Plan) -> tuple[int, Proposal]:
    """Return the bytes needed to fit the largest model of the search space, and that model."""
    proposals = (
        Proposal(0, variant.name, variant.family.name, configuration, 0)
        for variant in plan.variants
        for configuration in variant.largest()
    )
    answers, features = plan.dataset.answers, _features(plan)
    sized = (
        (_bytes(FAMILIES[proposal.family], proposal.configuration, answers, features), proposal)
        for proposal in proposals
    )
    return max(sized, key=lambda pair: pair[0])


def for_results(plan: Plan) -> int:
    """Return the bytes that the search's own process takes to write the tables and the report."""
    answers, (_, proposal) = plan.dataset.answers, largest_fit(plan)
    cost = FAMILIES[proposal.family].cost(proposal.configuration, Size.of(answers))
    return _beside_the_model(plan) + cost.memory


def _beside_the_model(plan: Plan) -> int:
    answers, objects = len(plan.dataset.answers), len(plan.dataset.answers.objects)
    scores = answers * (_PER_STORED_ANSWER + _PER_SCORE * len(plan.variants))
    drawn = _PER_DRAWN_PAIR * min(objects, MOST_DRAWN) ** 2
    pairs = _PER_SCORED_PAIR * _pairs(plan.dataset.answers)
    return _OWN_PROCESS + scores + drawn + pairs + _PER_FEATURE * objects * _features(plan)


def require(plan: Plan, nodes: int = 1) -> tuple[Resources, list[str]]:
    """Refuse a search that needs too much memory. Return resources that fit, and notices.

    `nodes` is the number of machines like this one that the search has.
    """
    size, proposal = largest_fit(plan)
    if (needed := _beside_the_model(plan)) > (usable := USABLE_SHARE * allowance.memory()):
        raise InputError(
            f"{source_name(plan.spec.source)}: the tables and the report of "
            f"{counted(len(plan.variants), 'variant')} on {len(plan.dataset.answers):,} answers "
            f"would take about {amount(needed)} of memory, and this machine can spare "
            f"{amount(usable)}. Search fewer variants, or use a larger machine."
        )
    require_one(proposal, plan.dataset.answers, plan.spec.source, _features(plan), needed)
    resources = plan.resources
    size += PROCESS
    slots = max(int(USABLE_SHARE * allowance.memory() // size), 1)
    if (
        slots * nodes >= (resources.slots or math.inf)
        or slots >= allowance.cores() // resources.cpus
    ):
        return resources, []
    return resources.model_copy(update={"slots": slots * nodes}), [
        f"The largest fit of {proposal.variant} takes about {amount(size)} of memory with its "
        f"process, so this machine runs at most {counted(slots, 'fit')} at once."
    ]


def require_one(
    proposal: Proposal, answers: Answers, source: Path, features: int = 0, results: int = 0
) -> None:
    """Refuse a fit that needs too much memory, and name the hyperparameter values that would fit.

    The fitted model must also fit in memory together with `results` further bytes.
    """
    family, configuration = FAMILIES[proposal.family], proposal.configuration

    def size_of(changes: Configuration) -> int:
        changed = {**configuration, **changes}
        model = family.cost(changed, Size.of(answers)).memory
        return max(_bytes(family, changed, answers, features), model + results)

    def size_with(name: str, value: int) -> int:
        return size_of({name: value})

    if (size := size_of({})) <= (usable := USABLE_SHARE * allowance.memory()):
        return
    sizing, remedies = [setting.name for setting in family.settings if setting.coordinates], []
    for name in sizing:
        smaller = range(1, int(configuration[name]))
        if most := bisect_right(smaller, usable, key=partial(size_with, name)):
            remedies.append(f"space.{family.name}.{name} to {most:,} or less")
    together = " and ".join(f"space.{family.name}.{name}" for name in sizing)
    if not sizing or size_of(dict.fromkeys(sizing, 1)) > usable:
        together = "the number of answers or of features"
    sizes = " and ".join(f"{name} {configuration[name]:,}" for name in sizing)
    raise InputError(
        f"{source_name(source)}: a fit of {proposal.variant}"
        f"{f' with {sizes},' if sizes else ''} for "
        f"{counted(len(answers.objects), 'object')} and {counted(len(answers.workers), 'worker')}, "
        f"would take about {amount(size)} of memory, and this machine can spare {amount(usable)}. "
        f"Lower {' or '.join(remedies) or together}, or leave that variant out."
    )


def amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def _pairs(answers: Answers) -> int:
    """Return an upper bound on the number of distinct pairs in the answers."""
    return min(len(PAIRS[answers.query]) * len(answers), len(answers.objects) ** 2 // 2)


def _features(plan: Plan) -> int:
    return plan.dataset.features.vectors.shape[1] if plan.dataset.features else 0


def _bytes(family: Family, configuration: Configuration, answers: Answers, features: int) -> int:
    objects = len(answers.objects)
    size = family.cost(configuration, Size.of(answers)).memory
    size += _PER_ANSWER * len(answers) + _PER_PAIR * _pairs(answers)
    if family.reads_features(configuration):
        size += _PER_FEATURE * objects * features
        size += _PER_KERNEL_CELL * min(objects, _MOST_IN_KERNEL) ** 2
    return size
