"""The figures of the result: the leaderboard, workers, objects, calibration and learning curve."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from search.ranking.comparisons import NAMES, chance
from search.reporting.drawing import BLUE, GREY, ORANGE, PALE, RED, Picture, plain_log_ticks
from search.store.reader import StoredRun
from trainables.contract import WorkerTrait
from trainables.stats.metrics import Metric

_MOST_POINTS, _MOST_TRAITS = 2000, 6
_BINS = 10


def leaderboard(run: StoredRun) -> list[Picture]:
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


def workers(table: pd.DataFrame, traits: Sequence[WorkerTrait], by_chance: float) -> list[Picture]:
    """Draw the workers' agreement with the model, and each trait that it learnt of them."""
    table = table.iloc[:: -(-len(table) // _MOST_POINTS)]
    size = 16 if len(table) < 200 else 5
    if len(traits) == 2 and all(each.is_share for each in traits):  # One share gives the other.
        traits = traits[:1]
    agreement = partial(_agreement, table, by_chance, size)
    return [Picture("workers-agreement", "Agreement with the model", agreement)] + [
        Picture(
            f"workers-{each.column.replace('_', '-')}",
            each.title,
            partial(_trait, table, each, size),
        )
        for each in traits[:_MOST_TRAITS]
    ]


def _agreement(table: pd.DataFrame, by_chance: float, size: int, axes: Axes) -> None:
    across, label = table["answers"], "answers"
    if across.nunique() == 1:
        across, label = table["agreement"].rank(method="first", ascending=False), "workers, ranked"
    for careless, colour, marker, name in (
        (False, BLUE, "o", "worker"),
        (True, RED, "X", "likely careless"),
    ):
        if len(some := table[table["careless"] == careless]):
            axes.scatter(
                across[some.index],
                some["agreement"],
                size * (1 + careless),
                colour,
                marker=marker,
                linewidths=0,
                alpha=0.7,
                label=name,
            )
    axes.axhline(by_chance, color=GREY, linestyle=":", label="chance")
    axes.set(
        xlabel=label,
        ylabel="share of answers as predicted",
        ylim=(-0.03, 1.03),
        xlim=(0, 1.05 * across.max()),
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.legend(loc="lower left", ncols=3, columnspacing=1, handletextpad=0.3)


def _trait(table: pd.DataFrame, trait: WorkerTrait, size: int, axes: Axes) -> None:
    grouped = not trait.is_share and table["group"].nunique() > 1
    keys = [-table[trait.column].to_numpy(), *([table["group"].fillna(0).to_numpy(int)] * grouped)]
    table, places = table.iloc[np.lexsort(keys)], np.arange(1, len(table) + 1)
    values = table[trait.column]
    width = 1 if len(table) < 200 else 0.4
    axes.vlines(places, table[trait.low], table[trait.high], color=PALE, linewidth=width)
    colours = np.where(table["careless"], RED, BLUE)
    axes.scatter(places, values, size, colours, linewidths=0, zorder=3)
    axes.set(xlabel=f"workers, ranked{' within each group' * grouped}", ylabel="with 95% intervals")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if trait.is_share:
        axes.set(ylim=(-0.03, 1.03))
    else:
        least, most = np.clip([values.min(), values.max()], 1e-6, None)
        axes.set(yscale="log", ylim=(least / 3, most * 3))
        plain_log_ticks(axes.yaxis)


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


def learning_curve(run: StoredRun) -> list[Picture]:
    if not run.diagnostics.get("learning_curve"):
        return []
    return [Picture("learning-curve", "Learning curve", partial(_learning_curve, run))]


def _learning_curve(run: StoredRun, axes: Axes) -> None:
    curve, metric = run.diagnostics["learning_curve"], run.search.metric
    axes.plot(curve["answers"], curve["scores"], "o-", color=BLUE, markersize=4)
    axes.set(xscale="log", xlabel="training answers")
    axes.set_ylabel(
        f"{curve['scored_on']} {NAMES[metric]}\n(chance: {chance(run.answers, metric):.3f})"
    )
    axes.set_xticks(curve["answers"], [f"{each:,}" for each in curve["answers"]])
    axes.xaxis.set_minor_locator(NullLocator())
