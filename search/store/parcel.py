"""A plan as a folder: the space, and the data as it was read, with images shrunk and features made.

It travels to a cluster's head or to another process, which then needs no file of the user's and no
model hub. A run that Python started keeps one as input/, without the participants' table, so later
releases must read it too.
"""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from search.config.plan import Plan, checked_plan
from search.store import files
from search.store.formats import INPUT_PLAN
from search.store.manifest import resolved_spec
from trainables.data.answers import Answers
from trainables.data.dataset import Dataset
from trainables.data.features import Features
from trainables.data.images import Images, thumbnails
from trainables.data.readers.rows import Rows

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
        "features": dataset.features and dataset.features.origin,
        "files": list(plan.files),
    }
    previews = pd.DataFrame({"png": thumbnails(dataset.images) if dataset.images else []})
    known = {"attributes": dataset.attributes, "participants": dataset.participants}
    known = {name: each for name, each in (known | {"previews": previews}).items() if each.size}
    described["tables"] = list(known)
    for name, table in known.items():
        files.write_parquet(folder / f"{name}.parquet", table)
    files.write_parquet(folder / "rows.parquet", rows.table.join(rows.extra.add_prefix(_EXTRA)))
    if dataset.images:
        _write_array(folder / "pixels.npy", dataset.images.pixels)
    if dataset.features:
        _write_array(folder / "features.npy", dataset.features.vectors)
    for number, content in enumerate(plan.files.values()):
        files.write_bytes(folder / f"file-{number}", content)
    files.write_json(folder / INPUT_PLAN, described)  # Last, as it stands for the whole.


def _write_array(path: Path, array: np.ndarray) -> None:
    np.save(content := io.BytesIO(), array)
    files.write_bytes(path, content.getvalue())


def read_plan(folder: Path) -> Plan:
    described, inputs = read_inputs(folder)
    return checked_plan(Path(described["source"]), described["spec"], inputs=inputs)


def read_inputs(folder: Path) -> tuple[dict[str, Any], tuple[Dataset, dict[str, bytes]]]:
    """Return a parcel's description, and its data with the files that settings name."""
    described = json.loads((folder / INPUT_PLAN).read_bytes())
    both = files.read_parquet(folder / "rows.parquet")
    extra = [name for name in both.columns if name.startswith(_EXTRA)]
    rows = Rows(
        table=both.drop(columns=extra),
        extra=both[extra].rename(columns=lambda name: name.removeprefix(_EXTRA)),
        **described["rows"],
    )
    origin = described.get("features")
    known = {
        name: files.read_parquet(folder / f"{name}.parquet") for name in described.get("tables", ())
    }
    previews = known.pop("previews")["png"].tolist() if "previews" in known else []
    dataset = Dataset(
        Answers.from_table(rows.query, rows.table),
        rows,
        described["images"]
        and Images(np.load(folder / "pixels.npy"), described["images"], previews=previews),
        described["labels"] and tuple(described["labels"]),
        described["names"],
        Features.restored(np.load(folder / "features.npy"), origin) if origin else None,
        **known,
    )
    named = {
        name: (folder / f"file-{number}").read_bytes()
        for number, name in enumerate(described["files"])
    }
    return described, (dataset, named)
