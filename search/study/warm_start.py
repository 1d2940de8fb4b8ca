"""How a search uses a pilot: where each variant starts, and how it moves on from there."""

import math
from collections.abc import Container, Iterator, Sequence

import numpy as np

from search.config.space import Key, Variant
from search.ranking.records import Record
from trainables.settings import Configuration

#: A variant's second starting point is the average of this many of its family's best trials.
_AVERAGED = 10
#: Under TPE, a variant with a start from a pilot searches near its best trial for this many trials.
LOCAL_TRIALS = 24
#: The standard deviation of a move to a nearby point, as a share of each range.
NEARBY = 0.15
#: A move for each hyperparameter that it changes, as a share of its range.
Move = dict[str, float]


def starting_points(
    variants: Sequence[Variant], ordered: Sequence[Record], growth: float
) -> dict[str, list[Configuration]]:
    """Return the starting points of each variant that a pilot tried, best variant first.

    `ordered` are the pilot's complete trials, best first, and the answers have grown by the factor
    `growth`. A variant starts at its best trial. That trial's rank is partly luck, so the variant
    then tries the average of the family's best trials, with more dimensions for the extra answers.
    """
    by_name, starts = {variant.name: variant for variant in variants}, {}
    for proposal in (record.proposal for record in ordered):
        if (variant := by_name.get(proposal.variant)) and variant.name not in starts:
            best = variant.point_of(proposal.configuration)
            starts[variant.name] = [best, {**best, **_average(variant, ordered, growth)}]
    return starts


def _average(variant: Variant, ordered: Sequence[Record], growth: float) -> Configuration:
    family = (
        record.proposal for record in ordered if record.proposal.family == variant.family.name
    )
    points = [variant.point_of(proposal.configuration) for proposal in family]
    counts_axes = {setting.name for setting in variant.family.settings if setting.coordinates}
    average = {}
    for name, domain in variant.ranges.items():
        factor = math.sqrt(growth) if name in counts_axes else 1
        if values := [float(point[name]) * factor for point in points if name in point][:_AVERAGED]:
            average[name] = domain.at(float(np.mean([*map(domain.position, values)])))
    return average


def moved(variant: Variant, point: Configuration, move: Move) -> Configuration:
    ranges = variant.ranges
    ends = {name: ranges[name].position(float(point[name])) + move[name] for name in move}
    return {**point, **{name: ranges[name].at(end) for name, end in ends.items()}}


class PatternSearch:
    """A local search that moves a variant's best point at random, in half of its ranges.

    A move that succeeds is followed by one twice as long. A move that fails is tried once in
    reverse.
    """

    def __init__(self, variant: Variant) -> None:
        self._variant = variant
        #: For each point that awaits its result: its move, and whether that followed another.
        self._waiting: dict[Key, tuple[Move, bool]] = {}

    def points(
        self, best: Configuration, finished: Container[Key], seed: int
    ) -> Iterator[Configuration]:
        """Yield points to try, of which the caller takes the first new one."""
        for key in [key for key in reversed(self._waiting) if key in finished]:
            move, was_follow_up = self._waiting.pop(key)
            has_succeeded = key == self._variant.key(best)
            if has_succeeded or not was_follow_up:
                factor = 2 if has_succeeded else -1
                further = {name: factor * step for name, step in move.items()}
                yield self._proposed(best, further, is_follow_up=True)
        random, names = np.random.default_rng(seed), list(self._variant.ranges)
        some = random.permutation(names)[: math.ceil(len(names) / 2)].tolist()
        yield self._proposed(best, {name: random.normal(0, NEARBY) for name in some}, False)

    def _proposed(self, best: Configuration, move: Move, is_follow_up: bool) -> Configuration:
        point = dict(moved(self._variant, best, move))
        for name, step in move.items():  # A whole number moves by at least 1.
            domain, further = self._variant.ranges[name], float(best[name]) + math.copysign(1, step)
            if isinstance(domain.low, int) and point[name] == best[name] and further in domain:
                point[name] = int(further)
        if point != best:  # The end of a range can undo a move.
            self._waiting[self._variant.key(point)] = move, is_follow_up
        return point
