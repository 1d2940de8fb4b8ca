"""From the multiview experiment's fits to its Tables 3 and 6 and the entropy ablation."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from search.replication import markdown
from search.replication.multiview import published
from search.replication.multiview.published import MEASURES


def table_3(fits: pd.DataFrame) -> pd.DataFrame:
    table = _means(fits[(fits["views"] == 1) | fits["entropy"]], ["setting", "views"], [*MEASURES])
    cells = zip(table["setting"], table["views"], strict=True)
    return _beside(table, "published_", [published.TABLE_3[cell] for cell in cells])


def table_6(fits: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for setting in fits["setting"].unique():
        own = fits[(fits["setting"] == setting) & fits["entropy"]]
        for worker, theirs in enumerate(published.colour_shares(setting), 1):
            shares = own[f"colour_share_{worker}"]
            rows.append(
                {"setting": setting, "worker": worker, "repeats": len(own)}
                | {"colour_share": shares.mean(), "colour_share_se": shares.sem()}
                | {"published_colour_share": theirs}
            )
    return pd.DataFrame(rows)


def ablation(fits: pd.DataFrame) -> pd.DataFrame:
    fits, keys = fits[fits["views"] == 2], ["setting", "entropy"]
    collapsed = fits["warning"].fillna("").str.contains("collapsed")
    counts = fits.assign(collapsed=collapsed).groupby(keys)["collapsed"].sum().reset_index()
    table = _means(fits, keys, [*MEASURES, "log_loss"]).merge(counts)
    return _beside(table, "published_people_", [published.TABLE_7[on] for on in table["entropy"]])


def as_markdown(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Return the title and the text of each table."""
    return [
        "Table 3: scores on the test images",
        markdown.table(_table_3_lines(tables["table3"])),
        "Table 6: each worker's preference for the colour view. The paper gives that for the digit "
        "view in settings 2 and 3, so one minus its figure is shown there.",
        markdown.table(_table_6_lines(tables["table6"])),
        "Entropy ablation: two views with and without the entropy term. The last two rows are the "
        "paper's Table 7, from people's answers about the digits.",
        markdown.table(_ablation_lines(tables["ablation"])),
    ]


def _means(fits: pd.DataFrame, keys: list[str], scores: Sequence[str]) -> pd.DataFrame:
    groups = fits.groupby(keys)
    columns: dict[str, Any] = {"repeats": groups.size()}
    for score in scores:
        columns |= {score: groups[score].mean(), f"{score}_se": groups[score].sem()}
    return pd.DataFrame(columns).reset_index()


def _beside(table: pd.DataFrame, prefix: str, figures: Sequence[Sequence[float]]) -> pd.DataFrame:
    return table.join(pd.DataFrame(figures, columns=[prefix + name for name in MEASURES]))


def _cells(row: "pd.Series[Any]", prefix: str = "") -> dict[str, str]:
    """Return the cells of all measures: ours, or those in the columns with a prefix."""
    return {
        heading: markdown.figure(row[prefix + name], row.get(f"{prefix}{name}_se", float("nan")))
        for name, heading in MEASURES.items()
    }


def _table_3_lines(table: pd.DataFrame) -> list[dict[str, str]]:
    return [
        {"Setting": f"{row['setting']:g}", "Views": f"{row['views']:g}", "Source": source}
        | _cells(row, prefix)
        for _, row in table.iterrows()
        for source, prefix in (("ours", ""), ("paper", "published_"))
    ]


def _table_6_lines(table: pd.DataFrame) -> list[dict[str, str]]:
    lines = []
    for setting, workers in table.groupby("setting"):
        headings = [f"Worker {number}" for number in workers["worker"]]
        ours = map(markdown.figure, workers["colour_share"], workers["colour_share_se"])
        theirs = map(markdown.figure, workers["published_colour_share"])
        for source, cells in (("ours", ours), ("paper", theirs)):
            start = {"Setting": str(setting), "Source": source}
            lines.append(start | dict(zip(headings, cells, strict=True)))
    return lines


def _ablation_lines(table: pd.DataFrame) -> list[dict[str, str]]:
    words = {True: "on", False: "off"}
    ours = [
        {"Setting": str(row["setting"]), "Entropy": words[row["entropy"]], "Source": "ours"}
        | _cells(row)
        | {"Log loss": markdown.figure(row["log_loss"], row["log_loss_se"])}
        | {"Collapsed": f"{row['collapsed']} of {row['repeats']}"}
        for _, row in table.iterrows()
    ]
    return ours + [
        {"Setting": "people", "Entropy": words[row["entropy"]], "Source": "paper"}
        | _cells(row, "published_people_")
        for _, row in table.drop_duplicates("entropy").iterrows()
    ]
