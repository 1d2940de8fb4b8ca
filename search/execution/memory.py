"""Whether the fits of a search have room in this machine's memory, known before any starts."""

import math
from bisect import bisect_right
from functools import partial
from pathlib import Path

from search.config.plan import Plan
from search.config.spec import Resources
from search.execution import allowance
from search.ranking.records import Proposal
from trainables.contract import Family
from trainables.data.answers import Answers
from trainables.errors import InputError, counted
from trainables.registry import FAMILIES
from trainables.settings import Configuration

#: The rest is for the system, Ray, the answers and the search itself.
USABLE_SHARE = 0.8
#: About what a worker process takes before its first fit.
PROCESS = 250_000_000


def largest_fit(plan: Plan) -> tuple[int, Proposal]:
    """Return the bytes that fitting the space's largest model takes, and that model."""
    proposals = (
        Proposal(0, variant.name, variant.family.name, configuration, 0)
        for variant in plan.variants
        for configuration in variant.largest()
    )
    answers = plan.dataset.answers
    sized = (
        (_bytes(FAMILIES[each.family], each.configuration, answers), each) for each in proposals
    )
    return max(sized, key=lambda each: each[0])


def require(plan: Plan, nodes: int = 1) -> tuple[Resources, list[str]]:
    """Refuse a space whose largest fit has no room. Return resources that fit, and notices.

    The search has so many `nodes` like this machine.
    """
    size, proposal = largest_fit(plan)
    require_one(proposal, plan.dataset.answers, plan.source)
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


def require_one(proposal: Proposal, answers: Answers, source: Path) -> None:
    """Refuse a fit that has no room, naming each setting and value that would make room."""
    family, configuration = FAMILIES[proposal.family], proposal.configuration
    size = _bytes(family, configuration, answers)
    if size <= (usable := USABLE_SHARE * allowance.memory()):
        return

    def size_with(name: str, value: int) -> int:
        return _bytes(family, {**configuration, name: value}, answers)

    sizing, remedies = [each.name for each in family.settings if each.coordinates], []
    for name in sizing:
        smaller = range(1, int(configuration[name]))
        if most := bisect_right(smaller, usable, key=partial(size_with, name)):
            remedies.append(f"space.{family.name}.{name} to {most:,} or less")
    together = " and ".join(f"space.{family.name}.{name}" for name in sizing)
    raise InputError(
        f"{source}: a fit of {proposal.variant} with "
        f"{' and '.join(f'{name} {configuration[name]:,}' for name in sizing)}, for "
        f"{counted(len(answers.objects), 'object')} and {counted(len(answers.workers), 'worker')}, "
        f"would take about {amount(size)} of memory, and this machine can spare {amount(usable)}. "
        f"Lower {' or '.join(remedies) or together}, or leave that variant out."
    )


def amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def _bytes(family: Family, configuration: Configuration, answers: Answers) -> int:
    return family.memory(configuration, len(answers.objects), len(answers.workers))
