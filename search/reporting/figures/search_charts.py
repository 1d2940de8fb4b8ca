"""The figures of the search: scores against hyperparameters, progress, and importances."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import optuna
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from search.analysis import AnalysedRun
from search.config.domains import Range
from search.config.space import family_of
from search.ranking.comparisons import NAMES, chance
from search.ranking.records import Record
from search.reporting.figures import panels
from search.reporting.figures.drawing import BLUE, GREY, ORANGE, PALE, Picture, log_ticks
from search.study.sampling import distribution
from trainables.settings import Setting

FEWEST_FOR_IMPORTANCE = 20
_MOST_POINTS = 1500
_picture = partial(Picture, height=2.7, for_print=False)


def settings(run: AnalysedRun) -> list[Picture]:
    """Draw the validation scores against each numeric hyperparameter that was searched."""
    found = []
    for name, domains in run.space.items():
        variants = {variant.name for variant in run.variants if variant.block == name}
        own = [each for each in run.board.ordered if each.proposal.variant in variants]
        for setting in family_of(name, domains).settings:
            key, domain = setting.name, domains[setting.name]
            having = [
                each for each in own if type(each.proposal.configuration.get(key)) in (int, float)
            ]
            values = np.array([each.proposal.configuration[key] for each in having], float)
            if getattr(domain, "size", 1) < 2 or len(set(values)) < 2:
                continue
            wide = values.min() > 0 and values.max() >= 20 * values.min()
            log = domain.log if isinstance(domain, Range) else wide
            title = key if len(run.space) == 1 else f"{key} ({name})"
            draw = partial(_setting, run, having, values, setting, log)
            found.append(_picture(f"setting-{name}-{key}", title, draw))
    return found


def _setting(
    run: AnalysedRun,
    records: Sequence[Record],
    values: np.ndarray,
    setting: Setting,
    log: bool,
    axes: Axes,
) -> None:
    _scatter(axes, run, records, values)
    axes.set_xlabel(f"Hyperparameter {setting.name}")
    if log:
        axes.set_xscale("log")
        log_ticks(axes.xaxis)
    elif setting.number is int:
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))


def progress(run: AnalysedRun) -> list[Picture]:
    if len(run.board.ordered) < 2:
        return []
    return [_picture("progress", "Progress of the search", partial(_progress, run), height=3.1)]


def _progress(run: AnalysedRun, axes: Axes) -> None:
    complete, metric = run.board.ordered, run.search.metric
    _scatter(axes, run, complete, np.array([each.proposal.trial for each in complete]))
    steps = [complete[0]]
    for record in complete:
        if record.proposal.trial < steps[-1].proposal.trial:
            steps.append(record)
    trials = [*(each.proposal.trial for each in steps[::-1]), max(run.records)]
    scores = [each.outcome.score(metric) for each in (*steps[::-1], steps[0])]
    axes.step(trials, scores, where="post", color="black", linewidth=1, label="Best so far")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set_xlabel("Trial")
    panels.legend_below(axes)


def importances(run: AnalysedRun) -> dict[str, float]:
    """Return the PED-ANOVA importance of each hyperparameter of the selected variant.

    A pruned trial counts with the score that it had when it was pruned.
    """
    name = run.board.winner.proposal.variant
    sampled = next(each for each in run.variants if each.name == name).sampled
    scored = [
        each
        for each in run.records.values()
        if each.proposal.variant == name and each.outcome.state != "failed"
    ]
    space = {
        key: distribution(domain)
        for key, domain in sampled.items()
        if all(
            key in each.proposal.configuration and each.proposal.configuration[key] in domain
            for each in scored
        )
    }
    if len(scored) < FEWEST_FOR_IMPORTANCE or len(space) < 2:
        return {}
    before = optuna.logging.get_verbosity()  # In a user's own program, it must be restored.
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study()
    optuna.logging.set_verbosity(before)
    study.add_trials(
        optuna.trial.create_trial(
            params={key: each.proposal.configuration[key] for key in space},
            distributions=space,
            value=each.outcome.loss(run.search.metric),
        )
        for each in sorted(scored, key=lambda each: each.proposal.trial)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Optuna warns that the evaluator is experimental.
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.2)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def importance(run: AnalysedRun) -> list[Picture]:
    if not (shares := importances(run)):
        return []
    title = "Hyperparameters of the selected model"
    return [_picture("importance", title, partial(_importance, shares))]


def _importance(shares: Mapping[str, float], axes: Axes) -> None:
    axes.barh(range(len(shares)), list(shares.values()), color=BLUE, height=0.6)
    axes.set(xlabel="Importance (PED-ANOVA)", xlim=(0, 1))
    panels.name_rows(axes, list(shares), "hyperparameters")


def _scatter(axes: Axes, run: AnalysedRun, records: Sequence[Record], values: np.ndarray) -> None:
    """Draw trials, given best first. The frame omits the worst tenth and any worse than chance."""
    metric, winner = run.search.metric, run.board.winner
    scores = np.array([each.outcome.score(metric) for each in records])
    rivals = np.array([each.proposal.variant != winner.proposal.variant for each in records])
    shown = np.arange(len(records)) % -(-len(records) // _MOST_POINTS) == 0
    for rows, colour, name in (
        (rivals & shown, GREY if rivals.all() else PALE, "Other models"),
        (~rivals & shown, BLUE, "Selected model"),
    ):
        if rows.any():
            axes.scatter(values[rows], scores[rows], 10, colour, linewidths=0, label=name)
    if winner in records:
        at = records.index(winner)
        axes.scatter(
            values[at],
            scores[at],
            40,
            ORANGE,
            marker="D",
            linewidths=0,
            zorder=4,
            label="Selected trial",
        )
    by_chance, worst = chance(run.answers, metric), scores[int(0.9 * len(scores))]
    if min(scores[0], worst) < by_chance < max(scores[0], worst):
        worst = by_chance
        axes.axhline(by_chance, color=GREY, linestyle=":", label="Chance")
    if margin := abs(worst - scores[0]) * 0.07:
        axes.set_ylim(min(scores[0], worst) - margin, max(scores[0], worst) + margin)
    axes.set_ylabel(f"Validation {NAMES[metric].replace('-based', '')}")
