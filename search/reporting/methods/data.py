"""The methods' paragraph on the data: which answers were analysed, and which were excluded."""

from collections import Counter
from typing import Any

from search.config.spec import DataSpec
from search.reporting.sentences.phrases import joined
from search.store.manifest import DataSummary
from trainables.data.readers.rows import describe_skipped
from trainables.errors import counted, listing

_SCREENS = {
    "min_seconds": "took under {:g} seconds for an answer on average",
    "min_median_seconds": "took under {:g} seconds for their median answer",
    "max_side_bias": "chose one side more often than chance, by a share above {:g}",
    "min_pass_rate": "passed under {:.4g}% of their attention checks",
    "min_answers": "gave fewer than {:,} answers",
}
_REASONS = {
    "listed": "individually [state your reason]",
    "too fast": "for speed",
    "one-sided": "for favouring one side",
    "failed checks": "for failed attention checks",
    "too few answers": "for too few answers",
}


def paragraph(data: DataSummary, asked: DataSpec) -> list[str]:
    simulated = "simulated " if data.simulated else ""
    by = f", from {counted(data.workers, f'{simulated}participant')}" if data.workers else ""
    return [
        f"We analysed {counted(data.answers, f'{simulated}answer')} to triplet questions about "
        f"{counted(data.objects, 'object')}{by}.",
        *_task(data),
        _features(data.features),
        *_excluded_rows(data, asked),
        *_excluded_workers(data, asked),
    ]


def _task(data: DataSummary) -> list[str]:
    """Say what participants were asked, and how the answers follow from that."""
    questions = data.questions or 0
    if data.question == "most_central":
        return [
            f"They came from {counted(questions, 'choice')} of the most central of three objects. "
            "We took each choice as two answers: either of the other objects was more similar to "
            "the central one than to the third."
        ]
    if questions:
        said = (
            f"They came from {counted(questions, 'ranking')} of options by their similarity to a "
            "given object. We took each pair of options that a ranking ordered as one answer."
        )
    elif data.query == "odd_one_out":
        said = "Each answer named the odd one out of three objects, and so the most alike pair."
    else:
        said = "Each answer said which of two objects was more similar to a third object."
    reversed_ = "Participants had picked the less similar option, so we reversed their answers."
    return [said, reversed_] if data.question == "less_alike" else [said]


def _features(origin: dict[str, Any] | None) -> str:
    if not origin:
        return ""
    made = ""
    if "model" in origin:
        made = f", which the model {origin['model']} computed from their {origin['reads']}"
    return f"The objects were described by {counted(origin['count'], 'feature')}{made}."


def _excluded_rows(data: DataSummary, asked: DataSpec) -> list[str]:
    said = []
    if asked.where:
        kept = " and ".join(
            f"{column} was {' or '.join(values)}" for column, values in asked.where.items()
        )
        said.append(
            f"We used only the rows in which {kept}, which left out "
            f"{counted(data.filtered, 'row')}."
        )
    if data.skipped:
        said.append(f"These counts do not include {describe_skipped(data.skipped)}.")
    return said


def _excluded_workers(data: DataSummary, asked: DataSpec) -> list[str]:
    rules = [
        _SCREENS[key].format(100 * least if key == "min_pass_rate" else least)
        for key, least in asked.screen or ()
        if least or (key == "max_side_bias" and least is not None)
    ]
    said = [f"We screened out participants who {' or '.join(rules)}."] if rules else []
    if excluded := data.excluded_workers:
        reasons = listing(
            f"{count:,} {joined([_REASONS.get(reason, reason) for reason in why.split(', ')])}"
            for why, count in Counter(excluded.values()).items()
        )
        said.append(f"We excluded {counted(len(excluded), 'further participant')} ({reasons}).")
    elif rules:
        said.append("This excluded nobody.")
    return said
