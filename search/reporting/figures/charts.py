"""The figures of the result: the leaderboard, difficulty, calibration and learning curve."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from search.analysis import AnalysedRun
from search.ranking.comparisons import NAMES, chance
from search.reporting.figures.drawing import BLUE, GREY, ORANGE, Picture
from trainables.stats.metrics import Metric

_MOST_POINTS = 2000
_BINS = 10


def leaderboard(run: AnalysedRun) -> list[Picture]:
    table = run.leaderboard[run.leaderboard["tie_winner"].notna()]
    if len(table) < 2:
        return []
    draw, height = partial(_differences, table, run.search.metric), 1.3 + 0.24 * len(table)
    return [Picture("leaderboard", "Difference from the winner on test", draw, height)]


def _differences(table: pd.DataFrame, metric: Metric, axes: Axes) -> None:
    axes.axvline(0, color=GREY, linewidth=0.8)
    for place, row in enumerate(table.to_dict("records")):
        colour = ORANGE if row["selected"] else BLUE if row["tie_winner"] else GREY
        axes.plot([row["diff_winner_low"], row["diff_winner_high"]], [place] * 2, color=colour)
        axes.plot(
            row["diff_winner"], place, "D" if row["selected"] else "o", color=colour, markersize=5
        )
    axes.set_yticks(range(len(table)), table["variant"])
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.set(ylim=(len(table) - 0.5, -0.5))
    axes.set_xlabel(
        f"{NAMES[metric]}, {'left' if metric == 'log_loss' else 'right'} is better\n"
        "with 95% intervals; blue is a tie"
    )


def objects(table: pd.DataFrame, options: int) -> list[Picture]:
    return [Picture("objects", "Difficulty", partial(_difficulty, table, options))]


def _difficulty(table: pd.DataFrame, options: int, axes: Axes) -> None:
    table = table.iloc[:: -(-len(table) // _MOST_POINTS)].sort_values(["group", "rank"])
    grouped = table["group"].nunique() > 1
    colours = np.where(table["group"] % 2, BLUE, ORANGE)
    axes.scatter(np.arange(1, len(table) + 1), table["difficulty"], 12, colours, linewidths=0)
    axes.axhline(np.log(options), color=GREY, linestyle=":", label="a guess")
    axes.set(
        xlabel=f"objects, ranked{' within each group' * grouped}",
        ylabel="entropy of the answers, in nats",
        ylim=(0, 1.1 * np.log(options)),
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.legend(loc="lower left")


def calibration_bins(scores: pd.DataFrame) -> pd.DataFrame:
    """Bin the predicted options by probability, and return how often each bin's were chosen."""
    ordered = scores.sort_values("p_predicted", kind="stable")
    count = int(np.clip(len(ordered) // 50, 1, _BINS))
    # Equal probabilities stay in one bin, or the file's order would sort them by their answers.
    bins = (ordered["p_predicted"].rank(method="min") - 1) * count // len(ordered)
    return ordered.groupby(bins).agg(
        said=("p_predicted", "mean"), seen=("accuracy", "mean"), answers=("accuracy", "size")
    )


def calibration(bins: pd.DataFrame, by_chance: float, part: str) -> list[Picture]:
    draw = partial(_calibration, bins, by_chance)
    return [Picture("calibration", f"Calibration on the {part} answers", draw)]


def _calibration(bins: pd.DataFrame, by_chance: float, axes: Axes) -> None:
    axes.plot([by_chance, 1], [by_chance, 1], ":", color=GREY, label="perfect")
    margin = 2 * np.sqrt(bins["said"] * (1 - bins["said"]) / bins["answers"])
    axes.errorbar(
        bins["said"],
        bins["seen"],
        margin,
        fmt="o",
        color=BLUE,
        markersize=4,
        label="selected model, ± 2 s.e.",
    )
    axes.set(xlabel="probability of the predicted option", ylabel="how often it was chosen")
    axes.legend(loc="lower right")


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
        name = "projected, with 95% interval"
        axes.plot(
            ahead["training_answers"], ahead["score"], "o--", color=ORANGE, markersize=4, label=name
        )
    axes.plot(
        seen["training_answers"], seen["score"], "o-", color=BLUE, markersize=4, label="measured"
    )
    axes.set(xscale="log", xlabel="training answers")
    part = run.manifest.diagnostics["learning_curve"]["scored_on"]
    axes.set_ylabel(f"{part} {NAMES[metric]}\n(chance: {chance(run.answers, metric):.3f})")
    axes.set_xticks(sizes, [f"{each:,}" for each in sizes], size=8)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.legend()
