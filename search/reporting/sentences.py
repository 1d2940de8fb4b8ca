"""What a run found, in sentences for the terminal and the report."""

import math

import pandas as pd

from search.findings.tables import Findings
from search.ranking.comparisons import NAMES, chance
from search.store.reader import StoredRun
from trainables.errors import counted, listing
from trainables.settings import Configuration
from trainables.stats.ceiling import ENOUGH_REPEATS
from trainables.stats.intervals import Interval

_NOT_EXAMINED = "{} was not examined in this run."
#: From which correlation on a map is called what.
_STABILITY = ((0.9, "stable"), (0.7, "fairly stable"), (-math.inf, "unstable"))
_REPRODUCED = 0.9
#: Those of six objects. Fewer distances often agree by luck: three do one time in six.
_FEWEST_PAIRS = 15
#: Below this probability of being careless, a worker counts as careful.
_RULED_OUT = 0.1
WHAT_TO_CHECK = (
    "See with --check that a row is read as you meant it, and see whether the workers did the "
    "task. If both hold, the answers are too few for these objects."
)
_NO_SIGNAL = "no model is shown to beat chance"


def verdict(run: StoredRun) -> tuple[str, str]:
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
    sign = _sign(run, run.test_set.difference(run.test_scores[trial], None))
    first += {
        1: "",
        0: ", and is not shown to be better than that",
        -1: ", and so worse than a guess",
    }[sign]
    if not pd.isna(own["diff_baseline"]) and own["baseline"] != name:
        between = Interval(
            own["diff_baseline"], own["diff_baseline_low"], own["diff_baseline_high"]
        )
        relation = {1: "beats", 0: "cannot be told from", -1: "loses to"}[_sign(run, between)]
        first += f", and it {relation} the best baseline, {own['baseline']} ({spelt(between)})"
    return f"{first}.", _rivals(run, table[~table["selected"]])


def _without_signal(run: StoredRun) -> tuple[str, str]:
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


def _rivals(run: StoredRun, others: pd.DataFrame) -> str:
    if others.empty:
        return "No other variant completed a trial, so there is nothing to compare it with."
    if (others := others[others["tie_winner"].notna()]).empty:
        return "The test answers are too few to compare the variants."
    bounds = others[["diff_winner", "diff_winner_low", "diff_winner_high"]].to_numpy()
    signs = pd.Series([_sign(run, Interval(*each)) for each in bounds], others.index)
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
    all_said = " and ".join(filter(None, [listing(phrases[:-1]), phrases[-1]]))
    return f"Of the {counted(len(others), 'other variant')}, on the test answers {all_said}."


def ceiling(run: StoredRun) -> str:
    if run.doubt:
        return f"Not estimable, as {_NO_SIGNAL}."
    if not run.test_set or run.board.winner.proposal.trial not in run.test_scores:
        return "Not estimable without the winner's scores on test answers."
    if not (bounds := run.test_set.ceiling):
        return (
            f"Not estimable: fewer than {ENOUGH_REPEATS} test questions were asked more than once."
        )
    own = run.leaderboard[run.leaderboard["selected"]].iloc[0]
    return (
        f"On the {bounds.questions:,} test questions that were asked more than once, the best "
        f"accuracy without knowing the worker lies between {bounds.accuracy[0]:.3f} and "
        f"{bounds.accuracy[1]:.3f}, and the winner has {own['repeated_accuracy']:.3f}. In log loss "
        f"it lies between {bounds.log_loss[0]:.3f} and {bounds.log_loss[1]:.3f}, and the winner "
        f"has {own['repeated_log_loss']:.3f}."
    )


def dimensions(findings: Findings) -> str:
    """Say how many dimensions the saved model uses, and how many of its own axes come back."""
    said = f"The saved model uses {counted(findings.model.dimensions, 'dimension')}."
    if not (findings.model.has_own_axes and findings.reproducibility):
        return said
    back = sum(each > _REPRODUCED for each in findings.reproducibility)
    return f"{said} Under another seed, {back:,} came back with a correlation above {_REPRODUCED}."


def stability(run: StoredRun) -> str:
    if run.doubt:
        return f"The map may be nothing but noise, as {_NO_SIGNAL}."
    if not (found := run.diagnostics.get("stability")):
        return _NOT_EXAMINED.format("The map's stability")
    halves = f"two halves of the {found['halves']}"
    if (correlation := found["correlation"]) is None:
        return f"Stability is not estimable: fits to {halves} tell too few pairs of objects apart."
    if found["pairs"] < _FEWEST_PAIRS:
        return (
            f"Stability is not estimable: fits to {halves} have {counted(found['pairs'], 'pair')} "
            f"of objects to compare, and it takes {_FEWEST_PAIRS}."
        )
    word = next(word for least, word in _STABILITY if round(correlation, 2) >= least)
    return (
        f"The map is {word}: fits to {halves} agree on the distances of "
        f"{counted(found['pairs'], 'pair')} with a rank correlation of {correlation:.2f}."
    )


def care(workers: pd.DataFrame, held_out: bool) -> str:
    """Say how many workers are likely careless, from a table with their `p_careless`."""
    count, careless = len(workers), int(workers["careless"].sum())
    unsure = count - careless - int((workers["p_careless"] < _RULED_OUT).sum())
    theirs = "held-out answers" if held_out else "answers"
    if careless:
        said = (
            f"{careless:,} of {count:,} {'is' if careless == 1 else 'are'} likely careless: most "
            f"of their {theirs} look like random clicks. An unusual viewpoint can look the same, "
            "so read a worker's answers before you refuse to pay."
        )
    else:
        said = (
            "No worker is shown to be careless."
            if unsure
            else f"No worker's {theirs} look like random clicks."
        )
    if unsure:
        whom = f"{unsure:,} more" if careless else f"{unsure:,} of {count:,}"
        said += f" For {whom}, the {theirs} do not rule it out."
    if not held_out:
        said += (
            " This run is from an earlier release, and judges workers on the answers that its "
            "model was fitted to, which flatters them. search.export judges them on held-out ones."
        )
    return said


def more_answers(run: StoredRun) -> str:
    if run.doubt:
        return f"Nothing is known of whether more answers would help, as {_NO_SIGNAL}."
    if not (curve := run.diagnostics.get("learning_curve")):
        return _NOT_EXAMINED.format("Whether more answers would help")
    gain = Interval(
        **{key: math.nan if value is None else value for key, value in curve["gain"].items()}
    )
    if gain.holds_zero is None:
        return "The held-out answers are too few to say whether more answers would help."
    opinion = (
        "More answers would likely help"
        if _sign(run, gain) > 0
        else "More answers are not shown to help"
    )
    return (
        f"{opinion}: going from {curve['answers'][-2]:,} to {curve['answers'][-1]:,} training "
        f"answers changed the {curve['scored_on']} {NAMES[run.search.metric]} by {spelt(gain)}."
    )


def settings(configuration: Configuration) -> list[str]:
    return [
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={str(value).lower()}"
        for name, value in configuration.items()
    ]


def spelt(between: Interval) -> str:
    bounds = f", 95% interval {between.low:+.4f} to {between.high:+.4f}"
    return f"{between.mean:+.4f}{'' if between.holds_zero is None else bounds}"


def _sign(run: StoredRun, between: Interval) -> int:
    """Return 1 for a difference that is clearly for the better, -1 for the worse, and else 0."""
    if between.holds_zero is not False:
        return 0
    return 1 if (between.mean < 0) == (run.search.metric == "log_loss") else -1
