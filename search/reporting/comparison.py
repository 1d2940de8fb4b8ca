"""The folder that `search.compare` writes: its JSON, its tables, its figures and its page."""

import json
from importlib.metadata import version
from pathlib import Path

from search.analysis import AnalysedRun
from search.findings.comparison import Comparison
from search.findings.conditions import REFITS
from search.reporting import page
from search.reporting.figures import moves
from search.store import files, inventory
from search.store.formats import COMPARISON

_MOST_ROWS = 3000


def write_comparison(run: AnalysedRun, found: Comparison, folder: Path) -> list[str]:
    """Write the folder, and return notices about any files that could not be replaced."""
    result = {"by": found.by, "groups": found.groups, "correlation": found.correlation}
    result |= {"p_value": found.p_value, **found.details}
    result["moved"] = found.objects["object"][found.objects["moved"]].tolist()
    with files.replacing(folder, inventory.own_page(folder)) as new:
        # An undefined correlation is written as null, because JSON has no NaN.
        content = json.loads(json.dumps(result), parse_constant=lambda _: None)
        files.write_json(new / COMPARISON, content)
        files.write_table(new, "objects", found.objects)
        files.write_table(new, "maps", found.maps)
        pictures = moves.pictures(found, run.looks)
        shifts = found.largest_shifts()[:_MOST_ROWS].to_dict("records")
        facts = {"found": found, "shifts": shifts, "refits": REFITS}
        facts |= {"version": version("tripletune")}
        page.write_page(new, "comparison", {"all": pictures}, page.heading(run) | facts)
    return files.catch_up(folder)
