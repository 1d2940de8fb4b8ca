"""The parts of sentences that several findings share: lists, numbers and intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from trainables.errors import listing
from trainables.stats.intervals import Interval
from trainables.stats.metrics import Metric

NO_SIGNAL = "no model is shown to beat chance"
#: How one model compares with another, by the `sign_of` their difference.
PREDICTS = {1: "predicts better", 0: "is not shown to predict better", -1: "predicts worse"}
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class Paragraph(NamedTuple):
    """A finding in one sentence, and the sentences that support it."""

    headline: str
    details: str = ""

    def __str__(self) -> str:
        return together(self.headline, self.details)


def together(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [listing(parts[:-1]), parts[-1]]))


def capitalised(text: str) -> str:
    """Raise the first letter. Unlike `str.capitalize`, this leaves the others as they are."""
    return text[:1].upper() + text[1:]


def number(count: int) -> str:
    """Write a count as running text does: in words below ten, and otherwise in digits."""
    return _NUMBERS[count] if count < len(_NUMBERS) else f"{count:,}"


def number_of(count: int, noun: str) -> str:
    return f"{number(count)} {noun}{'' if count == 1 else 's'}"


def estimate(interval: Interval, form: str = ".3f") -> str:
    """Write a value with its 95% interval, if it has one."""
    if interval.holds_zero is None:
        return f"{interval.mean:{form}}"
    return f"{interval.mean:{form}} (95% interval {interval.low:{form}} to {interval.high:{form}})"


def difference(interval: Interval) -> str:
    return estimate(interval, "+z.4f")


def interval_in(row: Any, name: str) -> Interval:
    """Read an interval from a row that has `name`, `name_low` and `name_high`."""
    return Interval(row[name], row[f"{name}_low"], row[f"{name}_high"])


def sign_of(between: Interval, metric: Metric) -> int:
    """Return 1 for a difference that is clearly for the better, -1 for the worse, and else 0."""
    if between.holds_zero is not False:
        return 0
    return 1 if (between.mean < 0) == (metric == "log_loss") else -1
