"""Which trial stands for each variant, and which variant wins. It sees validation scores only."""

import math
from collections.abc import Callable, Iterable, Sequence

from search.ranking.records import Record
from trainables import contract
from trainables.data.answers import Answers
from trainables.registry import FAMILIES
from trainables.stats.metrics import Metric

#: A trial's number of parameters.
Size = Callable[[Record], int]


def ranking(
    records: Iterable[Record], variants: Sequence[str], metric: Metric = "log_loss"
) -> list[Record]:
    """Return the best complete trial of each variant, best first."""
    return first_of_each(in_order(records, variants, metric))


def first_of_each(records: Iterable[Record]) -> list[Record]:
    """Return the first record of each variant, in the order given."""
    best: dict[str, Record] = {}
    for record in records:
        best.setdefault(record.proposal.variant, record)
    return list(best.values())


def in_order(records: Iterable[Record], variants: Sequence[str], metric: Metric) -> list[Record]:
    """Return the complete trials, best first.

    Of equal scores the lower log loss wins, then the earlier of `variants`, then the earlier trial.
    """
    order = {variant: position for position, variant in enumerate(variants)}
    return sorted(
        (record for record in records if record.outcome.state == "complete"),
        key=lambda each: (
            each.outcome.loss(metric),
            each.outcome.val_log_loss,
            order[each.proposal.variant],
            each.proposal.trial,
        ),
    )


def front(ordered: Sequence[Record], size: Size) -> list[Record]:
    """Return the trials that are simpler than every better one, and so can win by simplicity."""
    found: list[Record] = []
    for record in ordered:
        if not found or size(record) < size(found[-1]):
            found.append(record)
    return found


def within_one_error(ordered: Sequence[Record], size: Size, metric: Metric) -> Record:
    """Return the simplest trial that is within the best one's standard error of it."""
    best = ordered[0].outcome
    error = best.standard_error(metric)
    limit = best.loss(metric) + (0 if math.isnan(error) else error)
    return front([each for each in ordered if each.outcome.loss(metric) <= limit], size)[-1]


def fewest_views(rows: Sequence[Record], ties: Callable[[Record], bool]) -> Record:
    """Return the best of those rows with the fewest views that tie with the first row."""
    fewer = (each for each in rows[1:] if views_of(each) < views_of(rows[0]))
    return min([rows[0], *filter(ties, fewer)], key=views_of)


def views_of(record: Record) -> int:
    return FAMILIES[record.proposal.family].describe(record.proposal.configuration).views


def size_on(answers: Answers) -> Size:
    """Return a function that counts a trial's parameters for these answers."""

    def size(record: Record) -> int:
        family, configuration = FAMILIES[record.proposal.family], record.proposal.configuration
        study = contract.Size.of(answers, record.outcome.dimensions)
        return family.cost(configuration, study).parameters

    return size
