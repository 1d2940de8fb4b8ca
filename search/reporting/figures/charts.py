"""The figures of the scores: the leaderboard, difficulty, calibration and the learning curve."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from search.analysis import AnalysedRun
from search.ranking.comparisons import NAMES, chance
from search.reporting.figures import panels
from search.reporting.figures.colouring import dot
from search.reporting.figures.drawing import BLUE, GREY, ORANGE, Picture, sentence_case
from trainables.stats.metrics import Metric

_MOST_POINTS = 2000
_BINS = 10
_SELECTED, _TIED, _DIFFERENT = (
    (ORANGE, "Selected", "D"),
    (BLUE, "Tied", "o"),
    (GREY, "Not tied", "o"),
)


def leaderboard(run: AnalysedRun) -> list[Picture]:
    table = run.leaderboard[run.leaderboard["tie_winner"].notna()]
    if len(table) < 2:
        return []
    draw, height = partial(_differences, table, run.search.metric), 1.7 + 0.28 * len(table)
    return [Picture("leaderboard", "Difference from the selected model", draw, height, 5.6)]


def _differences(table: pd.DataFrame, metric: Metric, axes: Axes) -> None:
    axes.axvline(0, color=GREY, linewidth=0.8)
    rows, kinds = table.to_dict("records"), []
    for at, row in enumerate(rows):
        kinds.append(_SELECTED if row["selected"] else _TIED if row["tie_winner"] else _DIFFERENT)
        colour, _, marker = kinds[-1]
        axes.plot([row["diff_winner_low"], row["diff_winner_high"]], [at] * 2, color=colour)
        axes.plot(row["diff_winner"], at, marker, color=colour, markersize=4.5)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    better = "lower" if metric == "log_loss" else "higher"
    axes.set_xlabel(f"Difference in test {NAMES[metric]} ({better} is better), with 95% intervals")
    names, briefer = (
        [f"{row['rank']}. {row[column]}" for row in rows] for column in ("description", "variant")
    )
    panels.name_rows(axes, names, "models", briefer)
    panels.legend_below(
        axes, [dot(*each) for each in (_SELECTED, _TIED, _DIFFERENT) if each in kinds]
    )


def objects(table: pd.DataFrame, options: int) -> list[Picture]:
    return [Picture("objects", "Difficulty of each object", partial(_difficulty, table, options))]


def _difficulty(table: pd.DataFrame, options: int, axes: Axes) -> None:
    table = table.iloc[:: -(-len(table) // _MOST_POINTS)].sort_values(["group", "rank"])
    grouped = table["group"].nunique() > 1
    colours = np.where(table["group"] % 2, BLUE, ORANGE)
    axes.scatter(np.arange(1, len(table) + 1), table["difficulty"], 12, colours, linewidths=0)
    axes.axhline(np.log(options), color=GREY, linestyle=":", label="Guessing")
    axes.set(
        xlabel=f"Objects, ranked{' within each component' * grouped}",
        ylabel="Entropy of the answers (nats)",
        ylim=(0, 1.1 * np.log(options)),
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    panels.legend_below(axes)


def calibration_bins(scores: pd.DataFrame) -> pd.DataFrame:
    """Bin the predicted options by probability, and return how often they were chosen."""
    ordered = scores.sort_values("p_predicted", kind="stable")
    count = int(np.clip(len(ordered) // 50, 1, _BINS))
    # Equal probabilities share a bin. Splitting them by row could sort them by their answers.
    bins = (ordered["p_predicted"].rank(method="min") - 1) * count // len(ordered)
    return ordered.groupby(bins).agg(
        said=("p_predicted", "mean"), seen=("accuracy", "mean"), answers=("accuracy", "size")
    )


def calibration(bins: pd.DataFrame, by_chance: float, part: str) -> list[Picture]:
    draw = partial(_calibration, bins, by_chance)
    return [Picture("calibration", f"Calibration on the {part} answers", draw)]


def _calibration(bins: pd.DataFrame, by_chance: float, axes: Axes) -> None:
    axes.plot([by_chance, 1], [by_chance, 1], ":", color=GREY, label="Perfect")
    margin = 2 * np.sqrt(bins["said"] * (1 - bins["said"]) / bins["answers"])
    axes.errorbar(
        bins["said"],
        bins["seen"],
        margin,
        fmt="o",
        color=BLUE,
        markersize=4,
        label="Selected model, ± 2 standard errors",
    )
    axes.set(xlabel="Predicted probability", ylabel="Observed frequency")
    panels.legend_below(axes)


def learning_curve(run: AnalysedRun) -> list[Picture]:
    if (table := run.learning_curve) is None:
        return []
    return [Picture("learning-curve", "Learning curve", partial(_learning_curve, run, table))]


def _learning_curve(run: AnalysedRun, table: pd.DataFrame, axes: Axes) -> None:
    seen, metric, sizes = table[~table["projected"]], run.search.metric, table["training_answers"]
    if len(ahead := table[len(seen) - 1 :]) > 1:
        low, high = (ahead[end].fillna(ahead["score"]) for end in ("score_low", "score_high"))
        axes.fill_between(
            ahead["training_answers"], low, high, color=ORANGE, alpha=0.2, linewidth=0
        )
        name = "Projected, with 95% interval"
        axes.plot(
            ahead["training_answers"], ahead["score"], "o--", color=ORANGE, markersize=4, label=name
        )
    axes.plot(
        seen["training_answers"], seen["score"], "o-", color=BLUE, markersize=4, label="Measured"
    )
    axes.set(xscale="log", xlabel="Training answers")
    part = run.manifest.diagnostics["learning_curve"]["scored_on"]
    by_chance = chance(run.answers, metric)
    axes.set_ylabel(f"{sentence_case(part)} {NAMES[metric]} (chance: {by_chance:.3f})")
    axes.set_xticks(sizes, [f"{each:,}" for each in sizes])
    axes.xaxis.set_minor_locator(NullLocator())
    panels.legend_below(axes)
