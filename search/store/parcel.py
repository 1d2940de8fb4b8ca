"""A plan as a folder: the space, and the data as it was read, with its images shrunk.

It travels to a cluster's head or to another process, which then needs no file of the user's and no
model hub. A run that Python started keeps one as input/, so later releases must read it too.
"""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from search.config.plan import Plan, checked_plan
from search.store import files
from search.store.manifest import resolved_spec
from trainables.data.answers import Answers
from trainables.data.dataset import Dataset
from trainables.data.images import Images
from trainables.data.readers.rows import Rows

PLAN = "plan.json"
_EXTRA = "extra:"
_TABLES = ("table", "extra", "conduct", "used")


def write_plan(plan: Plan, folder: Path) -> None:
    dataset, rows = plan.dataset, plan.dataset.rows
    described = {
        "source": str(plan.source.absolute()),
        "spec": resolved_spec(plan),
        "rows": {key: value for key, value in vars(rows).items() if key not in _TABLES},
        "labels": dataset.labels,
        "names": dict(dataset.names),
        "images": dataset.images and dataset.images.fingerprint,
        "files": list(plan.files),
    }
    files.write_parquet(folder / "rows.parquet", rows.table.join(rows.extra.add_prefix(_EXTRA)))
    if dataset.images:
        np.save(pixels := io.BytesIO(), dataset.images.pixels)
        files.write_bytes(folder / "pixels.npy", pixels.getvalue())
    for number, content in enumerate(plan.files.values()):
        files.write_bytes(folder / f"file-{number}", content)
    files.write_json(folder / PLAN, described)  # Last, as it stands for the whole.


def read_plan(folder: Path) -> Plan:
    described, inputs = read_inputs(folder)
    return checked_plan(Path(described["source"]), described["spec"], inputs=inputs)


def read_inputs(folder: Path) -> tuple[dict[str, Any], tuple[Dataset, dict[str, bytes]]]:
    """Return a parcel's description, and its data with the files that settings name."""
    described = json.loads((folder / PLAN).read_bytes())
    both = files.read_parquet(folder / "rows.parquet")
    extra = [name for name in both.columns if name.startswith(_EXTRA)]
    rows = Rows(
        table=both.drop(columns=extra),
        extra=both[extra].rename(columns=lambda name: name.removeprefix(_EXTRA)),
        **described["rows"],
    )
    dataset = Dataset(
        Answers.from_table(rows.query, rows.table),
        rows,
        described["images"] and Images(np.load(folder / "pixels.npy"), described["images"]),
        described["labels"] and tuple(described["labels"]),
        described["names"],
    )
    named = {
        name: (folder / f"file-{number}").read_bytes()
        for number, name in enumerate(described["files"])
    }
    return described, (dataset, named)
