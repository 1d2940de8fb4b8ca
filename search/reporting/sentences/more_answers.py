"""What further answers are projected to gain, and what those since a pilot have gained."""

from typing import Any

from search.analysis import AnalysedRun
from search.ranking.comparisons import NAMES
from search.reporting.sentences.phrases import (
    PREDICTS,
    Paragraph,
    difference,
    interval_in,
    sign_of,
)
from trainables.errors import counted
from trainables.stats.intervals import Interval

#: A fall of the prediction error by less than this share is called little.
_LITTLE = 0.05


def projection(run: AnalysedRun) -> Paragraph:
    """Say whether more answers would help. The headline follows from the projection's interval."""
    if (table := run.learning_curve) is None:
        return Paragraph("The benefit of more answers was not examined in this run.")
    if (ahead := table[table["projected"]]).empty:
        return Paragraph("The held-out answers are too few to say whether more would help.")
    error = "log loss" if run.search.metric == "log_loss" else "the share of wrong predictions"
    return projected_fall(_relative_fall(ahead.iloc[0]), error)


def _relative_fall(row: Any) -> Interval:
    """Return a projected row's fall of the error, as a share of the error that was measured."""
    change, measured = interval_in(row, "change"), row["score"] - row["change"]
    scale = -1 / measured if row["metric"] == "log_loss" else 1 / max(1 - measured, 1e-9)
    low, high = sorted([scale * change.low, scale * change.high])
    return Interval(scale * change.mean, low, high)


def projected_fall(fall: Interval, error: str) -> Paragraph:
    """Put in words the share by which twice the answers are projected to lower the error."""
    if fall.high < _LITTLE:
        headline = "More answers would help little."
    elif fall.low > 0:
        headline = "More answers would help."
    else:
        headline = "It is unclear whether more answers would help."
    said = "Twice as many answers from the same people are"
    if fall.mean < 0.0005:
        return Paragraph(headline, f"{said} not projected to lower the prediction error.")
    form = ".0%" if fall.mean >= 0.01 and not 0 < fall.low < 0.01 else ".1%"
    interval = (
        f" (95% interval {fall.low:{form}} to {fall.high:{form}})"
        if fall.low > 0
        else f", though the gain could be anything from nothing to {fall.high:{form}}"
    )
    return Paragraph(
        headline,
        f"{said} projected to lower the prediction error ({error}) by about {fall.mean:{form}} of "
        f"its present value{interval}.",
    )


def evidence(run: AnalysedRun) -> list[str]:
    if (table := run.learning_curve) is None or (ahead := table[table["projected"]]).empty:
        return []
    curve, metric = run.manifest.diagnostics["learning_curve"], run.search.metric
    twice, fourfold = (interval_in(row, "change") for _, row in ahead.iterrows())
    return [
        f"The last doubling, from {curve['answers'][-2]:,} to "
        f"{curve['answers'][-1]:,} training answers, changed the {curve['scored_on']} "
        f"{NAMES[metric]} by {difference(Interval(**curve['gain']))}.",
        f"The projected change is {difference(twice)} for twice as many answers, and "
        f"{difference(fourfold)} for four times as many.",
    ]


def against_pilot(run: AnalysedRun) -> Paragraph:
    """Say how the selected model compares with the pilot's, on the pilot's own test answers."""
    if (table := run.pilot_gain) is None:
        return Paragraph(
            "The gain over the pilot is not known.", "The two runs share no test answers."
        )
    loss, accuracy = (row for _, row in table.iterrows())
    return Paragraph(
        f"The new model {PREDICTS[sign_of(interval_in(loss, 'change'), 'log_loss')]} than the "
        "pilot's.",
        f"On the pilot's {counted(loss['test_answers'], 'test answer')}, the accuracy went from "
        f"{accuracy['pilot']:.1%} to {accuracy['continued']:.1%}, and the prediction error (log "
        f"loss) from {loss['pilot']:.4f} to {loss['continued']:.4f}.",
    )


def pilot_evidence(run: AnalysedRun) -> str:
    if (table := run.pilot_gain) is None:
        return ""
    return (
        f"The log loss changed by {difference(interval_in(table.iloc[0], 'change'))}. Neither "
        "model was trained on these answers. The change comes from the further answers, and from "
        "any change of model that they led to."
    )
