"""How the search came out, in sentences for the terminal and the report."""

import pandas as pd

from search.analysis import AnalysedRun
from search.ranking.comparisons import NAMES, chance
from trainables.errors import counted, listing
from trainables.stats.intervals import Interval

WHAT_TO_CHECK = (
    "See with --check that a row is read as you meant it, and see whether the workers did the "
    "task. If both hold, the answers are too few for these objects."
)
NO_SIGNAL = "no model is shown to beat chance"
#: How one model stands to another, by the `sign_of` their difference.
RELATIONS = {1: "beats", 0: "cannot be told from", -1: "loses to"}


def verdict(run: AnalysedRun) -> tuple[str, str]:
    board, metric = run.board, run.search.metric
    if not board.rows:
        return (
            "No trial has completed yet.",
            f"Trials that have ended otherwise: {len(run.records):,}.",
        )
    name, trial = board.winner.proposal.variant, board.winner.proposal.trial
    by_chance = f"{chance(run.answers, metric):.4f} by chance"
    if run.doubt:
        return _without_signal(run)
    if not run.test_set or trial not in run.test_scores:
        why = (
            "The test answers are scored when the search ends"
            if not run.finished
            else "It has no test score"
        )
        return (
            f"{name} {'is selected' if run.finished else 'leads so far'}, with a validation "
            f"{NAMES[metric]} of {board.winner.outcome.score(metric):.4f} against {by_chance}.",
            f"{why}, so that figure is flattered and nothing is known of ties.",
        )
    table = run.leaderboard
    own = table[table["selected"]].iloc[0]
    first = (
        f"{name} is selected: its {NAMES[metric]} on "
        f"{counted(len(run.test_set.answers), 'test answer')} is {own[f'test_{metric}']:.4f}, "
        f"against {by_chance}"
    )
    sign = sign_of(run, run.test_set.difference(run.test_scores[trial], None))
    first += {
        1: "",
        0: ", and is not shown to be better than that",
        -1: ", and so worse than a guess",
    }[sign]
    if not pd.isna(own["diff_baseline"]) and own["baseline"] != name:
        between = Interval(
            own["diff_baseline"], own["diff_baseline_low"], own["diff_baseline_high"]
        )
        relation = RELATIONS[sign_of(run, between)]
        first += f", and it {relation} the best baseline, {own['baseline']} ({spelt(between)})"
    return f"{first}.", _rivals(run, table[~table["selected"]])


def _without_signal(run: AnalysedRun) -> tuple[str, str]:
    winner, metric = run.board.winner, run.search.metric
    nothing = "So these answers support no winner, map, noise ceiling or judgement of the workers."
    if run.doubt == "layout":
        return (
            "No model is shown to beat chance by knowing the objects: the questions list them in "
            "one fixed order, and the side of an option predicts the answers as well as any model, "
            "as when a crowd always presses the same key.",
            nothing,
        )
    score = f"validation {NAMES[metric]} is {winner.outcome.score(metric):.4f}"
    if run.test_set and (scores := run.test_scores.get(winner.proposal.trial)) is not None:
        tested = counted(len(run.test_set.answers), "test answer")
        score = f"{NAMES[metric]} on {tested} is {run.test_set.values(scores).mean():.4f}"
    return (
        f"No model is shown to beat chance{'' if run.finished else ' so far'}. Validation "
        f"chose {winner.proposal.variant}, whose {score}, against "
        f"{chance(run.answers, metric):.4f} by chance.",
        nothing if run.finished else "The test answers are scored when the search ends.",
    )


def _rivals(run: AnalysedRun, others: pd.DataFrame) -> str:
    if others.empty:
        return "No other variant completed a trial, so there is nothing to compare it with."
    if (others := others[others["tie_winner"].notna()]).empty:
        return "The test answers are too few to compare the variants."
    bounds = others[["diff_winner", "diff_winner_low", "diff_winner_high"]].to_numpy()
    signs = pd.Series([sign_of(run, Interval(*each)) for each in bounds], others.index)
    phrases = []
    for sign, one, several in (
        (1, "is better", "are better"),
        (0, "ties with it", "tie with it"),
        (-1, "is worse", "are worse"),
    ):
        if names := list(others["variant"][signs == sign]):
            named = f" ({listing(names)})" if sign >= 0 and len(names) <= 4 else ""
            if len(others) == 1:
                return f"The other variant, {names[0]}, {one} on the test answers."
            phrases.append(f"{len(names)} {one if len(names) == 1 else several}{named}")
    return f"Of the {counted(len(others), 'other variant')}, on the test answers {joined(phrases)}."


def ceiling(run: AnalysedRun) -> str:
    if run.doubt:
        return f"Not estimable, as {NO_SIGNAL}."
    if not run.test_set or run.board.winner.proposal.trial not in run.test_scores:
        return "Not estimable without the winner's scores on test answers."
    if not run.winner_on_repeats:
        return "Not estimable: too few questions were repeated."
    found, own = run.winner_on_repeats
    which = "test questions" if run.test_set.ceiling else "test and validation questions"
    return (
        f"On the {found.questions:,} {which} that were repeated, the best accuracy without "
        f"knowing the worker is estimated at {estimate(found.accuracy)}, and the winner has "
        f"{own['repeated_accuracy']:.3f}. The best log loss is {estimate(found.log_loss)}, and the "
        f"winner has {own['repeated_log_loss']:.3f}."
    )


def estimate(interval: Interval, form: str = ".3f") -> str:
    return f"{interval.mean:{form}} (95% interval {interval.low:{form}} to {interval.high:{form}})"


def joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [listing(parts[:-1]), parts[-1]]))


def spelt(between: Interval) -> str:
    bounds = f", 95% interval {between.low:+.4f} to {between.high:+.4f}"
    return f"{between.mean:+.4f}{'' if between.holds_zero is None else bounds}"


def sign_of(run: AnalysedRun, between: Interval) -> int:
    """Return 1 for a difference that is clearly for the better, -1 for the worse, and else 0."""
    if between.holds_zero is not False:
        return 0
    return 1 if (between.mean < 0) == (run.search.metric == "log_loss") else -1
