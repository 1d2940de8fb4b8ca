"""The race behind `search.trials: auto`, in which each variant is tuned until it stalls.

Losses are compared in standard errors of the best trial's score, which suits every metric and every
size of study. The race depends on the finished trials alone, so a resumed run continues it.
"""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile

from search.config.domains import Range
from search.config.space import Variant
from search.config.spec import SearchSpec
from search.ranking.records import Record
from search.ranking.selection import ranking

#: A trial is an improvement if it beats the variant's previous improvement by `IMPROVEMENT`
#: standard errors. A variant that is behind the best, and is not a baseline, needs
#: `IMPROVEMENT_BEHIND`.
IMPROVEMENT, IMPROVEMENT_BEHIND = 0.1, 0.25
#: A variant's patience is the number of trials without an improvement after which it stops. It is
#: the sum of these amounts for each range, and for each value after the first in a list of choices.
PATIENCE_PER_RANGE, PATIENCE_PER_CHOICE = 3, 1
#: The patience is multiplied by these factors for a contender, which is within one standard error
#: of the best, and for a baseline, with which every other variant is compared.
CONTENDER_PATIENCE, BASELINE_PATIENCE = 2, 4


class Race:
    """The state of a race after some `records`. `due` has each variant's total number of trials."""

    def __init__(
        self, records: Iterable[Record], variants: Sequence[Variant], search: SearchSpec
    ) -> None:
        metric = search.metric
        self._slack = float(search.select == "one_se")  # one_se selects within one standard error.
        by_variant: dict[str, list[Record]] = {variant.name: [] for variant in variants}
        for record in sorted(records, key=lambda record: record.proposal.trial):
            by_variant[record.proposal.variant].append(record)
        every = (record for own in by_variant.values() for record in own)
        leaders, self._metric = ranking(every, list(by_variant), metric), metric
        # NaN before the first score, or if that has no standard error. Then no variant is behind.
        self._standard_error = leaders[0].outcome.standard_error(metric) if leaders else math.nan
        self._behind = {
            leader.proposal.variant
            for leader in leaders
            if leader.outcome.loss(metric) - leaders[0].outcome.loss(metric) > self._standard_error
        }
        improved = {
            variant.name: self._last_improvement(variant, by_variant[variant.name])
            for variant in variants
        }
        # For each variant with a score, best first: the trial with which it last improved.
        news = {
            name: by_variant[name][improved[name] - 1].proposal.trial
            for name in (leader.proposal.variant for leader in leaders)
        }
        self.due: dict[str, int] = {}
        #: The variants that had stopped, and get one more trial as a similar one has improved.
        self.reopened: set[str] = set()
        for variant in variants:
            own, due = by_variant[variant.name], improved[variant.name] + self._patience(variant)
            if due <= len(own) and variant.has_ranges:
                ahead = set(takewhile(variant.name.__ne__, news))
                similar = (other.name for other in variants if variant.is_similar_to(other))
                if any(news[name] > own[-1].proposal.trial for name in ahead.intersection(similar)):
                    due = len(own) + 1
                    self.reopened.add(variant.name)
            self.due[variant.name] = int(min(due, variant.size))

    def upcoming(self, asked: Mapping[str, int], most: int, among: Container[str]) -> Iterator[str]:
        """Yield the next trials' variants in round-robin order, skipping those not in `among`."""
        turns = sorted(
            (turn, order, name)
            for order, (name, due) in enumerate(self.due.items())
            for turn in range(asked[name], due)
        )
        return (name for *_, name in turns[: max(most, 0)] if name in among)

    def margin(self, variant: Variant, share: float) -> float:
        """Return how far behind its variant's best a trial may be after this share of its folds.

        Across a range, models differ so much that one fold can mislead. The margin is then two
        standard errors after a fifth of the folds, and shrinks as fewer folds remain. In a short
        list of choices most are about equal, so a trial continues only while it is an improvement.
        """
        errors = math.sqrt(max(1 / share - 1, 0)) if variant.has_ranges else -IMPROVEMENT
        return (errors + self._slack) * self._standard_error

    def _patience(self, variant: Variant) -> int:
        patience = sum(
            PATIENCE_PER_RANGE
            if isinstance(domain, Range)
            else PATIENCE_PER_CHOICE * (len(domain.values) - 1)
            for domain in variant.sampled.values()
        )
        if variant.is_baseline:
            patience *= BASELINE_PATIENCE
        elif variant.name not in self._behind:
            patience *= CONTENDER_PATIENCE
        return max(patience, 1)

    def _last_improvement(self, variant: Variant, records: Sequence[Record]) -> int:
        """Count a variant's trials up to its last improvement. Small gains accumulate."""
        is_behind = variant.name in self._behind and not variant.is_baseline
        least = (IMPROVEMENT_BEHIND if is_behind else IMPROVEMENT) * self._standard_error
        least = 0 if math.isnan(least) else least
        count, to_beat = 0, math.inf
        for number, record in enumerate(records, 1):
            if record.outcome.state == "complete" and record.outcome.loss(self._metric) < to_beat:
                count, to_beat = number, record.outcome.loss(self._metric) - least
        return count
