"""Which trial stands for each variant, and which variant wins. It sees validation scores only."""

from collections.abc import Iterable, Sequence

from search.records import Record


def ranking(records: Iterable[Record], variants: Sequence[str]) -> list[Record]:
    """Each variant's best complete trial, the winner first.

    Of equal scores, the earlier of `variants` wins, and within a variant the earlier trial.
    """
    order = {variant: position for position, variant in enumerate(variants)}
    best: dict[str, Record] = {}
    for record in sorted(
        (record for record in records if record.outcome.state == "complete"),
        key=lambda each: (
            each.outcome.val_log_loss,
            order[each.proposal.variant],
            each.proposal.trial,
        ),
    ):
        best.setdefault(record.proposal.variant, record)
    return list(best.values())
