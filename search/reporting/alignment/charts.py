"""The figures of an alignment: each candidate's scores, and what it adds to the best one."""

from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from search.reporting.alignment.sentences import label
from search.reporting.alignment.study import AlignedStudy
from search.reporting.figures import panels
from search.reporting.figures.drawing import BLUE, GREEN, GREY, ORANGE, PALE, Picture
from search.reporting.figures.lettering import short
from search.reporting.sentences.phrases import interval_in

_WIDTH = 5.2
#: For each figure: the column that it draws, its title, and the label of its axis.
_FIGURES = {
    "alignment": ("accuracy", "Agreement with participants' answers", "Accuracy"),
    "log_loss": ("log_loss", "Probability of participants' answers", "Log loss (lower is better)"),
    "rsa": ("rsa", "Correlation with participants' similarities", "Spearman's correlation"),
    "gains": ("gain_log_loss", "Gain when combined with {best}", "Reduction in log loss"),
}
_MARKS: dict[str, dict[str, Any]] = {
    "raw": {"label": "Untransformed", "color": BLUE, "marker": "o"},
    "linear": {"label": "Linear transform, on unseen objects", "color": ORANGE, "marker": "s"},
}


def pictures(study: AlignedStudy) -> dict[str, Picture]:
    best = short(label(study.rows[0], study.rows), 26)
    height = 2.0 + 0.36 * len({row["candidate"] for row in study.rows})
    return {
        name: Picture(
            name, title.format(best=best), partial(_draw, study, column, axis), height, _WIDTH
        )
        for name, (column, title, axis) in _FIGURES.items()
        if any(pd.notna(row[column]) for row in study.rows)
    }


def _draw(study: AlignedStudy, column: str, axis: str, axes: Axes) -> None:
    rows = [row for row in study.rows if pd.notna(row[column])]
    names = list(dict.fromkeys(row["candidate"] for row in rows))
    paired = {row["candidate"] for row in study.rows if row["transform"] == "linear"}
    handles: list[Any] = []
    for transform, style in _MARKS.items():
        own = pd.DataFrame([row for row in rows if row["transform"] == transform])
        if len(own):
            shift = own["candidate"].isin(paired) * (0.16 if transform == "linear" else -0.16)
            at = own["candidate"].map(names.index) + shift
            errors = own[column] - own[f"{column}_low"], own[f"{column}_high"] - own[column]
            drawn = axes.errorbar(own[column], at, xerr=errors, ls="", ms=4.5, lw=1.3, **style)
            handles += [drawn] if paired else []
    handles += _references(study, column, axes)
    panels.name_rows(axes, [short(name, 36) for name in names], "models")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.set_xlabel(f"{axis}, with {'joint ' if column.startswith('gain') else ''}95% intervals")
    if handles:
        panels.legend_below(axes, handles)


def _references(study: AlignedStudy, column: str, axes: Axes) -> list[Any]:
    """Draw the reference lines, and return those that the legend should name."""
    best, line = study.rows[0], partial(axes.axvline, color=GREY, linewidth=1, zorder=1)
    if f"chance_{column}" not in best:
        line(0, linestyle=":")
        return []
    drawn: list[Any] = [line(best[f"chance_{column}"], linestyle=":", label="Chance")]
    if study.embedding:
        text = "Fitted embedding, held out"
        drawn.append(line(best[f"embedding_{column}"], color=GREEN, linestyle="--", label=text))
    if study.ceiling and study.are_repeats_typical:
        ceiling, text = (
            interval_in(best, f"ceiling_{column}"),
            "Noise ceiling, on repeated questions",
        )
        line(ceiling.mean)
        drawn.append(
            axes.axvspan(
                ceiling.low, ceiling.high, color=PALE, alpha=0.5, lw=0, zorder=0, label=text
            )
        )
    return drawn
