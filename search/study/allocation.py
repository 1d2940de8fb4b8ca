"""Which variant gets the next trial."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache

#: The share of the budget that is spread evenly, so that no variant is abandoned early.
FAIR_SHARE = Fraction(3, 5)
#: How many trials ahead of its turn a variant may run.
_HORIZON = 1000


@cache
def fair_minimum(budget: int, variants: int, has_pilot: bool = False) -> int:
    """Return each variant's minimum number of trials, which is halved after a pilot."""
    return math.ceil(FAIR_SHARE * budget / variants / (2 if has_pilot else 1))


def upcoming(
    sizes: Mapping[str, float],
    asked: Mapping[str, int],
    leaders: Sequence[str],
    budget: int,
    among: Container[str],
    minimum: int,
) -> Iterator[str]:
    """Yield the next trials' variants that are in `among`, assuming that the leaders do not change.

    This lets variants on quicker machines run ahead of their turn. They stop at their fair minimum
    while other variants are below theirs. Otherwise they would use up the trials of variants that
    may turn out to be leaders but have no score yet.
    """
    asked = dict(asked)
    count = min(budget - sum(asked.values()), _HORIZON)
    owed = {name: int(max(min(minimum, size) - asked[name], 0)) for name, size in sizes.items()}
    if budget < sum(sizes.values()) and any(owed[name] for name in sizes if name not in among):
        count = min(count, sum(owed.values()))
    for _ in range(count):
        name = next_variant(sizes, asked, leaders, budget, minimum)
        asked[name] += 1
        if name in among:
            yield name


def next_variant(
    sizes: Mapping[str, float],
    asked: Mapping[str, int],
    leaders: Sequence[str],
    budget: int,
    minimum: int,
) -> str:
    """Take turns up to the fair `minimum`, then favour the leaders: rank r in proportion to 1/r^2.

    `sizes` gives each variant's number of configurations, `asked` its trials so far, and `leaders`
    the variants that have a score, best first. Some variant must have an untried configuration.
    """
    not_exhausted = [name for name, size in sizes.items() if asked[name] < size]
    behind = min(not_exhausted, key=asked.__getitem__)
    leaders = [name for name in leaders if name in not_exhausted]
    if asked[behind] < minimum or not leaders or budget >= sum(sizes.values()):
        return behind
    waits = {name: (asked[name] - minimum + 1) * rank**2 for rank, name in enumerate(leaders, 1)}
    return min(waits, key=waits.__getitem__)
