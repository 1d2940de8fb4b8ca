"""How well the selected model predicts: against guessing, the baseline and the other models."""

from typing import Any

import pandas as pd

from search.analysis import AnalysedRun
from search.ranking.comparisons import NAMES, chance
from search.ranking.records import Record
from search.reporting.sentences.phrases import (
    NO_SIGNAL,
    PREDICTS,
    Paragraph,
    capitalised,
    difference,
    estimate,
    interval_in,
    number,
    sign_of,
    together,
)
from trainables.contract import Description
from trainables.errors import counted

WHAT_TO_CHECK = (
    "Use --check to see whether a row is read as you meant it, and whether the participants did "
    "the task. If both are in order, there are too few answers for this many objects."
)
_NO_FINDINGS = (
    "So these answers support no winner, map, noise ceiling or judgement of the participants."
)


def described(run: AnalysedRun, record: Record) -> Description:
    return run.board.variant(record).family.describe(record.proposal.configuration)


def verdict(run: AnalysedRun) -> Paragraph:
    """Say how accurate the selected model is, what it is, and how it compares with the others."""
    board = run.board
    if not board.rows:
        ended = f"{counted(len(run.records), 'trial')} failed or stopped early."
        return Paragraph("No trial has completed yet.", ended if run.records else "")
    if run.doubt:
        return _without_signal(run)
    what = f"It is {described(run, board.winner).phrase}."
    best = title(run)
    if not run.test_set or board.winner.proposal.trial not in run.test_scores:
        no_test = (
            "There is no test set, so the models cannot be compared fairly."
            if run.finished
            else "The test set is scored when the search ends."
        )
        return Paragraph(
            f"The {best} model{'' if run.finished else ' so far'} {_accuracy(run)}.",
            f"{what} That figure is optimistic, because the model was chosen on the same answers. "
            f"{no_test}",
        )
    details = together(what, _against_chance(run), _against_baseline(run), _rivals(run))
    return Paragraph(f"The {best} model {_accuracy(run)}.", details)


def title(run: AnalysedRun) -> str:
    """Return "best", unless the winner was selected for being simpler than the best model."""
    return "best" if run.board.winner is run.board.ordered[0] else "selected"


def _winning_row(run: AnalysedRun) -> "pd.Series[Any]":
    return run.leaderboard[run.leaderboard["selected"]].iloc[0]


def _accuracy(run: AnalysedRun) -> str:
    own = _winning_row(run)
    share, answers = own["test_accuracy"], "held-out answers"
    if pd.isna(share):
        share, answers = own["val_accuracy"], "the validation answers"
    return f"predicts {share:.0%} of {answers}, where guessing gives {own['chance_accuracy']:.0%}"


def _without_signal(run: AnalysedRun) -> Paragraph:
    if run.doubt == "layout":
        return Paragraph(
            "No model is shown to beat chance by knowing the objects.",
            "The questions list the objects in one fixed order, and the side of an option predicts "
            "the answers as well as any model does. This happens when everybody always presses "
            f"the same key. {_NO_FINDINGS}",
        )
    return Paragraph(
        f"No model is shown to beat chance{'' if run.finished else ' so far'}.",
        f"The model that did best in validation {_accuracy(run)}. "
        + (_NO_FINDINGS if run.finished else "The test set is scored when the search ends."),
    )


def _against_chance(run: AnalysedRun) -> str:
    assert run.test_set
    between = run.test_set.difference(run.test_scores[run.board.winner.proposal.trial], None)
    return {
        1: "",
        0: "It beats guessing in validation, but is not shown to be better on the test set.",
        -1: f"On the test set its {NAMES[run.search.metric]} is worse than that of guessing.",
    }[sign_of(between, run.search.metric)]


def _against_baseline(run: AnalysedRun) -> str:
    own, baseline, table = _winning_row(run), run.board.baseline, run.leaderboard
    if baseline is None or baseline is run.board.winner or pd.isna(own["diff_baseline"]):
        return ""
    phrase = described(run, baseline).phrase
    share = table["test_accuracy"][table["trial"] == baseline.proposal.trial].item()
    sign = sign_of(interval_in(own, "diff_baseline"), run.search.metric)
    # The comparison is in log loss, which the rounded accuracies need not show.
    gap = round(100 * own["test_accuracy"]) - round(100 * share)
    if sign and sign * gap <= 0 and run.search.metric == "log_loss":
        return (
            f"{capitalised(phrase)} gets {share:.0%} right, but it estimates the probabilities of "
            f"the answers {'less well' if sign > 0 else 'better'}."
        )
    return f"It {PREDICTS[sign]} than {phrase}, which gets {share:.0%}."


def _rivals(run: AnalysedRun) -> str:
    others = run.leaderboard[~run.leaderboard["selected"]]
    if others.empty:
        return "There is no other model to compare it with."
    if (others := others[others["tie_winner"].notna()]).empty:
        return "The test set is too small to compare the models."
    signs = [
        sign_of(interval_in(row, "diff_winner"), run.search.metric) for _, row in others.iterrows()
    ]
    better, tied = signs.count(1), signs.count(0)
    if not (better or tied):
        return f"{'The other model does' if len(signs) == 1 else 'All other models do'} worse."

    def models(count: int) -> str:
        if len(signs) == 1:
            return "The other model does"
        verb = "does" if count == 1 else "do"
        subject = capitalised(number(count)) if count < 10 else f"In all, {count}"
        return f"{subject} of the {len(signs)} other models {verb}"

    return together(
        f"{models(tied)} about as well as the {title(run)} one." if tied else "",
        f"{models(better)} better on the test set, which had no part in the selection."
        if better
        else "",
    )


def scores(run: AnalysedRun) -> str:
    """Give the figures behind the verdict, in the search's metric."""
    if run.doubt or not run.test_set or run.board.winner.proposal.trial not in run.test_scores:
        return ""
    own, metric = _winning_row(run), run.search.metric
    said = (
        f"The selected model's {NAMES[metric]} on the "
        f"{counted(len(run.test_set.answers), 'test answer')} is {own[f'test_{metric}']:.4f}, "
        f"where guessing gives {chance(run.answers, metric):.4f}."
    )
    if pd.isna(own["diff_baseline"]) or own["baseline"] == own["variant"]:
        return said
    return (
        f"{said} Its difference from the baseline is "
        f"{difference(interval_in(own, 'diff_baseline'))}."
    )


def ceiling(run: AnalysedRun) -> str:
    if run.doubt:
        return f"It cannot be estimated, because {NO_SIGNAL}."
    if not run.test_set or run.board.winner.proposal.trial not in run.test_scores:
        return "It cannot be estimated without scores on a test set."
    if not run.winner_on_repeats:
        return "It cannot be estimated, because too few questions were repeated."
    found, own = run.winner_on_repeats
    which = "test questions" if run.test_set.ceiling else "test and validation questions"
    return (
        f"On the {found.questions:,} {which} that were repeated, the ceiling for accuracy is "
        f"{estimate(found.accuracy, '.1%')}, and the selected model reaches "
        f"{own['repeated_accuracy']:.1%}. The ceiling for log loss is {estimate(found.log_loss)}, "
        f"and the selected model reaches {own['repeated_log_loss']:.3f}."
    )
