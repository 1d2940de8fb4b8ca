"""The folder that `search.compare` writes: its JSON, its tables, its figures and its page."""

import json
from pathlib import Path

from search.analysis import AnalysedRun
from search.findings.comparison import Comparison
from search.reporting import page
from search.reporting.figures import moves
from search.store import files, inventory
from search.store.formats import COMPARISON


def write_comparison(run: AnalysedRun, found: Comparison, folder: Path) -> list[str]:
    """Write the folder, and return notices."""
    result = {"by": found.by, "groups": found.groups, "correlation": found.correlation}
    result |= {"p_value": found.p_value, **found.details}
    result["moved"] = found.objects["object"][found.objects["moved"]].tolist()
    with files.replacing(folder, inventory.own_page(folder)) as new:
        # A correlation that could not be worked out is null, as JSON has no NaN.
        content = json.loads(json.dumps(result), parse_constant=lambda _: None)
        files.write_json(new / COMPARISON, content)
        files.write_table(new, "objects", found.objects)
        files.write_table(new, "maps", found.maps)
        pictures = moves.pictures(found, run.looks)
        page.write_page(new, "comparison", {"all": pictures}, page.heading(run) | {"found": found})
    return files.catch_up(folder)
