"""An input bundle: a spec and its dataset as a folder, with resized images and any features.

A bundle is sent to a cluster's head or to another process, which then needs neither the user's
files nor a model hub. Unlike a run folder, it may hold the user's code, so only the search that it
was written for reads it.
"""

import json
from dataclasses import fields, replace
from pathlib import Path
from pickle import PicklingError
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from search.config.parsing import parse
from search.config.plan import Pilot, PilotSummary, Plan, resolve
from search.config.summary import resolved_spec
from search.store import files
from search.store.inputs import FEATURES, PIXELS, as_npy, file_name
from trainables.data.answers import Answers
from trainables.data.dataset import Dataset
from trainables.data.features import Features
from trainables.data.images import Images, thumbnails
from trainables.data.readers.rows import Rows
from trainables.data.splits import Split
from trainables.errors import InputError

DESCRIPTION = "plan.json"
_EXTRA, _ROWS, _SPLIT = "extra:", "rows.parquet", "split.parquet"
_CODE = "code.pickle"
_ROWS_TABLES = ("table", "extra", "conduct", "used")


def write_bundle(plan: Plan, folder: Path) -> None:
    dataset, rows = plan.dataset, plan.dataset.rows
    previews = pd.DataFrame({"png": thumbnails(dataset.images) if dataset.images else []})
    tables = {"attributes": dataset.attributes, "participants": dataset.participants}
    tables = {
        name: table for name, table in (tables | {"previews": previews}).items() if table.size
    }
    for name, table in tables.items():
        files.write_parquet(folder / f"{name}.parquet", table)
    files.write_parquet(folder / _ROWS, rows.table.join(rows.extra.add_prefix(_EXTRA)))
    files.write_parquet(folder / _SPLIT, plan.split_table)
    if dataset.images:
        files.write_bytes(folder / PIXELS, as_npy(dataset.images.pixels))
    if dataset.features:
        files.write_bytes(folder / FEATURES, as_npy(dataset.features.vectors))
    for number, content in enumerate(plan.files.values()):
        files.write_bytes(folder / file_name(number), content)
    try:
        files.write_bytes(folder / _CODE, cloudpickle.dumps((plan.modules, plan.tuners)))
    except (TypeError, PicklingError) as error:
        raise InputError(
            f"The {' or the '.join(plan.tuners)} cannot be sent to the search's process ({error}). "
            "Pass one that can be pickled."
        ) from None
    description = {
        "source": str(plan.spec.source.absolute()),
        "spec": resolved_spec(plan),
        "rows": {key: value for key, value in vars(rows).items() if key not in _ROWS_TABLES},
        "labels": dataset.labels,
        "notices": dataset.notices,
        "names": dict(dataset.names),
        "images": dataset.images and dataset.images.fingerprint,
        "features": dataset.features and dataset.features.origin,
        "files": list(plan.files),
        "tables": list(tables),
        "pilot": plan.pilot and plan.pilot.summary.model_dump(),
    }
    files.write_json(folder / DESCRIPTION, description)


def read_bundle(folder: Path) -> Plan:
    description = json.loads((folder / DESCRIPTION).read_bytes())
    spec = parse(Path(description["source"]), description["spec"], has_answers=True)
    table = files.read_parquet(folder / _SPLIT)
    split = Split.from_table(spec.split.folds, table, table["cluster"].to_numpy())
    pilot = Pilot.from_table(description["pilot"] and PilotSummary(**description["pilot"]), table)
    dataset, named_files = read_dataset(folder)
    try:
        modules, tuners = cloudpickle.loads((folder / _CODE).read_bytes())
    except ImportError as error:
        raise InputError(
            f"The sampler or the pruner needs the module {error.name}, which the search's machine "
            "lacks. Install it there."
        ) from None
    plan = resolve(spec, dataset, split, named_files, pilot)
    return replace(plan, modules=modules, tuners=tuners)


def read_dataset(folder: Path) -> tuple[Dataset, dict[str, bytes]]:
    """Return a bundle's dataset, and the files that hyperparameters name."""
    description = json.loads((folder / DESCRIPTION).read_bytes())
    both = files.read_parquet(folder / _ROWS)
    extra, known = both.filter(regex=f"^{_EXTRA}"), {key.name for key in fields(Rows)}
    rows = Rows(
        table=both.drop(columns=extra.columns),
        extra=extra.rename(columns=lambda name: name.removeprefix(_EXTRA)),
        **{key: value for key, value in description["rows"].items() if key in known},
    )
    names, origin = description.get("tables", ()), description.get("features")
    tables: Any = {name: files.read_parquet(folder / f"{name}.parquet") for name in names}
    previews = tables.pop("previews")["png"].tolist() if "previews" in tables else []
    fingerprint, labels = description["images"], description["labels"]
    dataset = Dataset(
        Answers.from_table(rows.query, rows.table),
        rows,
        Images(np.load(folder / PIXELS), fingerprint, previews=previews) if fingerprint else None,
        tuple(labels) if labels else None,
        description["names"],
        Features.restored(np.load(folder / FEATURES), origin) if origin else None,
        notices=tuple(description.get("notices", ())),
        **tables,
    )
    named_files = {
        name: (folder / file_name(number)).read_bytes()
        for number, name in enumerate(description["files"])
    }
    return dataset, named_files
