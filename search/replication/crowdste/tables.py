"""From the Crowd-STE experiment's fits to its Tables 2 and 3."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from search.config.space import Variant
from search.replication import markdown
from search.replication.crowdste import published

SCORES = {"category_accuracy": "Category-based", "aggregation_accuracy": "Aggregation-based"}


def selected(fits: pd.DataFrame, variants: Sequence[Variant]) -> pd.DataFrame:
    """Return each method's best fit on validation, for every repeat of every cell."""
    compared = any(each.is_baseline for each in variants)
    methods = {
        each.name: (
            each.description.method or (each.name if each.is_baseline else each.family.name)
        )
        if compared
        else each.name
        for each in variants
    }
    fits = fits[fits["error"].isna()].assign(method=fits["variant"].map(methods))
    best = fits.groupby(["u", "r", "repeat", "method"], sort=False)["val_accuracy"].idxmax()
    return fits.loc[best]


def summarised(best: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for key, group in best.groupby(["u", "r", "method"], sort=False):
        counts = group["variant"].value_counts()
        row: dict[str, Any] = dict(zip(("u", "r", "method"), key, strict=True))
        row |= {"variant": counts.index[0], "selected": counts.iloc[0], "repeats": len(group)}
        for score in filter(group.__contains__, SCORES):
            row |= {score: group[score].mean(), f"{score}_se": group[score].sem()}
        rows.append(row)
    return pd.DataFrame(rows)


def with_published(summary: pd.DataFrame, datasets: Sequence[str]) -> pd.DataFrame:
    for dataset in datasets:
        summary = summary.merge(published.figures(dataset), how="left", on=["u", "r", "method"])
    return summary


def as_markdown(
    table: pd.DataFrame, number: int, varied: str, datasets: Sequence[str]
) -> list[str]:
    """Return a table's title and text. Below each of our rows are the paper's for `datasets`."""
    lines = []
    for score in filter(table.__contains__, SCORES):
        for method, group in table.groupby("method", sort=False):
            cells = {f"{varied} = {row[varied]:g}": row for _, row in group.iterrows()}
            start = {"Accuracy": SCORES[score], "Method": str(method)}
            ours = {heading: _ours(row, score) for heading, row in cells.items()}
            lines.append(start | {"Source": "ours"} | ours)
            for name in datasets:
                if group[f"published_{name}_variant"].notna().all():  # The paper has this method.
                    theirs = {heading: _theirs(row, score, name) for heading, row in cells.items()}
                    lines.append(start | {"Source": f"paper, {name.title()}"} | theirs)
    fixed = "u" if varied == "r" else "r"
    simulated = ", simulated" if table["simulated"].any() else ""
    return [f"Table {number}{simulated}: {fixed} = {table[fixed].iloc[0]:g}", markdown.table(lines)]


def _ours(row: "pd.Series[Any]", score: str) -> str:
    figure = markdown.figure(row[score], row[f"{score}_se"])
    suffix = row["variant"].removeprefix(row["method"])
    return f"{figure} {suffix} ({row['selected']})" if suffix else figure


def _theirs(row: "pd.Series[Any]", score: str, dataset: str) -> str:
    if pd.isna(value := row[f"published_{dataset}_{score}"]):
        return markdown.MISSING
    suffix = row[f"published_{dataset}_variant"].removeprefix(row["method"])
    return f"{markdown.figure(value)} {suffix}".rstrip()
