"""Notices about a finished search: its winner, its failed trials and its test scores."""

import math
from collections.abc import Collection, Mapping

from search.analysis import AnalysedRun
from search.config.domains import Choices, Domain, Range
from search.config.space import Space, Variant
from search.findings.tables import MOST_PAIRED, Findings
from search.ranking.comparisons import NAMES
from search.ranking.leaderboard import Leaderboard
from search.ranking.records import Record
from trainables.errors import counted, listing
from trainables.settings import Configuration
from trainables.stats.intervals import ENOUGH_WORKERS

#: This share at either end of a range of real numbers counts as its edge.
_EDGE = 0.05


def edge_notices(
    variant: Variant,
    configuration: Configuration,
    block: Mapping[str, Domain],
    warned: bool = False,
) -> list[str]:
    """Name the hyperparameters that lie at an edge of their range, where it could be wider.

    `block` has the domains of the variant's family. A fit that was `warned` of, as when its views
    collapsed, is no reason to try a larger variant.
    """
    found = []
    for setting in (each for each in variant.family.settings if not (warned and each.switch)):
        domain = block[setting.name] if setting.switch else variant.domains.get(setting.name)
        value = configuration.get(setting.name)
        if not isinstance(domain, Choices | Range) or isinstance(value, str | bool | None):
            continue
        numbers = [each for each in domain.extremes if not isinstance(each, str)]
        if domain.size < 3 or len(numbers) < 2:
            continue
        low, high, margin = float(numbers[0]), float(numbers[-1]), 0.0
        scale = math.log if isinstance(domain, Range) and domain.log else float
        if math.isinf(domain.size):
            margin = _EDGE * (scale(high) - scale(low))
        for end, bound, legal in (("lower", low, setting.least), ("upper", high, setting.most)):
            if bound != legal and abs(scale(value) - scale(bound)) <= margin:
                found.append(
                    f"The winner has {setting.name} = {value:.3g}, at the {end} edge of its range "
                    f"({low:g} to {high:g}). Try a wider range, which may hold a better model."
                )
    return found


def errors(records: Collection[Record]) -> list[str]:
    """List why each failed trial failed, in the order of their numbers."""
    ordered = sorted(records, key=lambda record: record.proposal.trial)
    return [record.outcome.error for record in ordered if record.outcome.error]


def notices_on_trials(run: AnalysedRun, warning: str | None = None) -> list[str]:
    """Say how a finished search chose its winner, and what went wrong in its trials.

    `warning` is that of the saved model's fit.
    """
    records, leaders = run.board.records, run.board.ranked
    found = [] if run.doubt else _about_selection(run.board, run.space, warning)
    if failed := errors(records):
        found.append(f"{counted(len(failed), 'trial')} failed. The first error: {failed[0]}.")
    tried, ranked = ({each.proposal.variant for each in some} for some in (records, leaders))
    reasons: dict[str, list[str]] = {}
    for name in sorted(tried - ranked):
        own = errors([record for record in records if record.proposal.variant == name])
        reason = f" The first error: {own[0]}." if own and own[0] != failed[0] else ""
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        found.append(f"No trial completed for {listing(names)}, so there is no row.{reason}")
    if run.has_timed_out:
        known = tried | run.manifest.left_out.keys()
        untried = [variant.name for variant in run.variants if variant.name not in known]
        before = f", before any trial of {listing(untried)}" if untried else ""
        budget = "" if run.search.is_race else f" of {run.search.trials:,}"
        found.append(
            f"The time limit ended the search after {len(records):,}{budget} "
            f"trials{before}. The same command searches for another {run.search.timeout:,g} s."
        )
    winner = run.board.winner.outcome  # The other rows' warnings are in the leaderboard.
    if not winner.converged:
        found.append(
            "A validation fit of the winner reached its iteration limit without converging."
        )
    if winner.warning and winner.warning != warning:
        found.append(f"In validation, the winner had this warning: {winner.warning}")
    return found


def _about_selection(board: Leaderboard, space: Space, warning: str | None) -> list[str]:
    """Say whether the winner lies at an edge of a range, or was chosen for its simplicity."""
    winner, best, metric = board.winner, board.ordered[0], board.search.metric
    variant = board.variant(winner)
    warned = bool(warning or winner.outcome.warning)
    found = edge_notices(variant, winner.proposal.configuration, space[variant.block], warned)
    if winner is not best:
        rule = "is the simplest trial within one standard error of"
        if board.search.select == "fewest_views":
            rule = "has the fewest views of the rows that tie with"
        found.append(
            f"The winner {rule} the best on validation. The best is trial {best.proposal.trial} "
            f"({best.proposal.variant}), whose {NAMES[metric]} is {best.outcome.score(metric):.4f}."
        )
    return found


def notices_on_model(findings: Findings | None) -> list[str]:
    if not findings or len(findings.answers.objects) <= MOST_PAIRED:
        return []
    return [
        f"With more than {MOST_PAIRED:,} objects no similarities.csv or similarity_matrix.csv is "
        "written. In Python, tripletune.load(RUN).similarities(objects) gives those of any objects."
    ]


def notices_on_test(run: AnalysedRun) -> list[str]:
    """List what makes the test scores and their intervals less sure than they look."""
    found, test = [], run.test_set
    if (scorings := run.manifest.test_scorings) > 1:
        found.append(
            f"This run has scored its test split {scorings} times. Extending a search until "
            "its test score looks good would make it optimistic."
        )
    if test and (clusters := test.clustering.clusters) < ENOUGH_WORKERS:
        found.append(
            f"The intervals rest on only {counted(clusters, 'cluster')} of test "
            f"answers (by {' and by '.join(test.kinds)}), so they are probably too narrow."
        )
    return found
