"""A plan on its way to the head: the space, and the data as it was read on the laptop.

Images travel shrunk, and the head needs no file of the user's and no model hub. Both ends run the
same code, so this is no stored format.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from search.config.plan import Plan, checked_plan
from search.store.manifest import resolved_spec
from trainables.data.answers import Answers
from trainables.data.dataset import Dataset
from trainables.data.images import Images
from trainables.data.readers.reading import Rows

_EXTRA = "extra:"
_TABLES = ("table", "extra", "conduct")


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
    folder.mkdir()
    (folder / "plan.json").write_text(json.dumps(described))
    rows.table.join(rows.extra.add_prefix(_EXTRA)).to_parquet(folder / "rows.parquet", index=False)
    if dataset.images:
        np.save(folder / "pixels.npy", dataset.images.pixels)
    for number, content in enumerate(plan.files.values()):
        (folder / f"file-{number}").write_bytes(content)


def read_plan(folder: Path) -> Plan:
    described = json.loads((folder / "plan.json").read_bytes())
    both = pd.read_parquet(folder / "rows.parquet")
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
    files = {
        name: (folder / f"file-{number}").read_bytes()
        for number, name in enumerate(described["files"])
    }
    return checked_plan(Path(described["source"]), described["spec"], inputs=(dataset, files))
