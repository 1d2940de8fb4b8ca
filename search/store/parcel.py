"""A plan as a folder: the space, and the data as it was read, with images shrunk and features made.

It travels to a cluster's head or to another process, which then needs no file of the user's and no
model hub.
"""

import json
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from search.config.plan import Inputs, Plan, checked_plan
from search.store import files
from search.store.formats import INPUT_PLAN
from search.store.inputs import FEATURES, PIXELS, as_npy, file_name
from search.store.manifest import resolved_spec
from trainables.data.answers import Answers
from trainables.data.dataset import Dataset
from trainables.data.features import Features
from trainables.data.images import Images, thumbnails
from trainables.data.readers.rows import Rows
from trainables.data.splits import Split

_EXTRA, _SPLIT = "extra:", "split.parquet"
_TABLES = ("table", "extra", "conduct", "used")
_FIELDS = {each.name for each in fields(Rows)}


def write_plan(plan: Plan, folder: Path) -> None:
    dataset, rows = plan.dataset, plan.dataset.rows
    described = {
        "source": str(plan.source.absolute()),
        "spec": resolved_spec(plan),
        "rows": {key: value for key, value in vars(rows).items() if key not in _TABLES},
        "labels": dataset.labels,
        "notices": dataset.notices,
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
    split = pd.DataFrame({"fold": plan.split.fold, "cluster": plan.split.cluster})
    files.write_parquet(folder / _SPLIT, split)
    if dataset.images:
        files.write_bytes(folder / PIXELS, as_npy(dataset.images.pixels))
    if dataset.features:
        files.write_bytes(folder / FEATURES, as_npy(dataset.features.vectors))
    for number, content in enumerate(plan.files.values()):
        files.write_bytes(folder / file_name(number), content)
    files.write_json(folder / INPUT_PLAN, described)  # Last, as it stands for the whole.


def read_plan(folder: Path) -> Plan:
    described, inputs = read_inputs(folder)
    table = files.read_parquet(folder / _SPLIT)
    folds = described["spec"]["split"]["folds"]
    inputs = replace(inputs, split=Split(folds, *table[["fold", "cluster"]].to_numpy().T))
    return checked_plan(Path(described["source"]), described["spec"], inputs=inputs)


def read_inputs(folder: Path) -> tuple[dict[str, Any], Inputs]:
    """Return a parcel's description, and its data with the files that settings name."""
    described = json.loads((folder / INPUT_PLAN).read_bytes())
    both = files.read_parquet(folder / "rows.parquet")
    extra = [name for name in both.columns if name.startswith(_EXTRA)]
    rows = Rows(
        table=both.drop(columns=extra),
        extra=both[extra].rename(columns=lambda name: name.removeprefix(_EXTRA)),
        **{key: value for key, value in described["rows"].items() if key in _FIELDS},
    )
    origin = described.get("features")
    known: Any = {
        name: files.read_parquet(folder / f"{name}.parquet") for name in described.get("tables", ())
    }
    previews = known.pop("previews")["png"].tolist() if "previews" in known else []
    dataset = Dataset(
        Answers.from_table(rows.query, rows.table),
        rows,
        described["images"]
        and Images(np.load(folder / PIXELS), described["images"], previews=previews),
        described["labels"] and tuple(described["labels"]),
        described["names"],
        Features.restored(np.load(folder / FEATURES), origin) if origin else None,
        **known,
    ).noting(*described.get("notices", ()))
    named = {
        name: (folder / file_name(number)).read_bytes()
        for number, name in enumerate(described["files"])
    }
    return described, Inputs(dataset, named)
