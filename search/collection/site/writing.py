"""Writing the task page of one batch of questions."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from search.collection.site.images import publish_images
from search.collection.stimuli import Stimuli
from search.store.files import replacing
from trainables.data.answers import ROLES, Query

_ASSETS = Path(__file__).parent / "assets"
#: The one file that the user edits. It holds nothing that depends on the batch.
_SETTINGS = "settings.js"
_GENERATED = re.compile(r"lists/\d+\.js|stimuli/[0-9a-f]{16}\.(png|jpg)")


def write_site(folder: Path, questions: pd.DataFrame, query: Query, stimuli: Stimuli) -> None:
    """Write the page, with a script for each list, so that a worker loads only their own.

    An earlier batch's lists and images are removed. settings.js and the user's own files stay.
    """
    present = (path.relative_to(folder).as_posix() for path in folder.glob("*/*"))
    with replacing(folder, [*filter(_GENERATED.fullmatch, present)]) as new:
        for source in filter(Path.is_file, _ASSETS.rglob("*")):
            name = source.relative_to(_ASSETS)
            if name != Path(_SETTINGS) or not (folder / name).exists():
                (new / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(source, new / name)

        lists = dict(_lists(questions, query, stimuli))
        batch = hashlib.sha256(json.dumps([query, stimuli.ids, *lists.values()]).encode())
        study = {
            "batch": batch.hexdigest()[:12],
            "query": query,
            "columns": ROLES[query],
            "lists": len(lists),
            "ids": stimuli.ids,
        }
        if stimuli.images:
            study["images"] = publish_images(stimuli.images, new / "stimuli")
        else:
            study["words"] = stimuli.words
        # These are scripts, because a page that is opened from disk is not allowed to fetch JSON.
        (new / "study.js").write_text(f"window.STUDY = {json.dumps(study)};\n")
        (new / "lists").mkdir()
        for number, rows in lists.items():
            script = f'window.LIST = {{"batch": "{study["batch"]}", "questions": {rows}}};\n'
            (new / "lists" / f"{number}.js").write_text(script)


def _lists(questions: pd.DataFrame, query: Query, stimuli: Stimuli) -> Iterator[tuple[str, str]]:
    """Yield each list's number and its rows as JSON: the kind, then the indices of three ids."""
    ordered, ids = questions.sort_values(["list", "position"]), pd.Index(stimuli.ids)
    indices = {role: ids.get_indexer(pd.Index(ordered[role])) for role in ROLES[query][:3]}
    if np.min([*indices.values()]) < 0:
        raise ValueError("A question names an object that is not among the stimuli.")
    rows = pd.DataFrame({"kind": ordered["kind"].to_numpy(), **indices})
    for number, own in rows.groupby(ordered["list"].to_numpy(dtype=int)):
        yield str(number), own.to_json(orient="values")
