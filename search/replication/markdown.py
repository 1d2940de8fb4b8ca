"""Tables in Markdown that are also readable in a terminal."""

import math
from collections.abc import Mapping, Sequence

MISSING = "n/a"


def table(rows: Sequence[Mapping[str, str]]) -> str:
    """Return rows of cells by heading as a table with aligned columns. A row may lack cells."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [headings, ["---"] * len(headings)]
    lines += [[row.get(heading, "") for heading in headings] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def figure(mean: float, standard_error: float = math.nan) -> str:
    """Format a score to four decimals, as both papers do, with its standard error if it has one."""
    if math.isnan(mean):
        return MISSING
    return f"{mean:.4f}" + ("" if math.isnan(standard_error) else f" ± {standard_error:.4f}")
