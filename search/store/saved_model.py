"""best/: a model with its ids and tables, in formats that load without unpickling."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from search.errors import REPEAT, DamagedError, damaged
from search.findings.people import Division
from search.findings.tables import Care
from search.ranking.records import Proposal
from search.store import files, inventory
from search.store.formats import (
    BEST,
    BEST_TENSORS,
    DESCRIPTION,
    FORMAT,
    MANIFEST,
    TENSORS,
    checksum,
    read_stored,
)
from search.store.outputs import check_not_reserved
from trainables.capabilities import Rotatable
from trainables.contract import MapModel, Model
from trainables.data.answers import Answers, Query
from trainables.data.readers.form import Columns, Form
from trainables.errors import InputError
from trainables.registry import FAMILIES
from trainables.settings import Configuration

OUTDATED = "The run is being extended and has not finished; this is its earlier winner."
_EMBEDDINGS = ("embedding.parquet", "embedding.csv")
_REQUIRED = ("family", "variant", "query", "objects", "workers", "columns")
_OPTIONAL = (
    "names",
    "configuration",
    "groups",
    "care",
    "beats_chance",
    "seed",
    "integer_ids",
    "features",
    "reproducibility",
    "division",
)


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A model with its ids. `columns` and `form` say how to read files like the run's own.

    `outdated` says that the run has been extended since, and has not finished again. `names` maps
    ids to the names that `data.objects` gave them. `groups` has a number for each object: no
    answer that the model was fitted to connects two groups. What is None was not stored. `state`
    is the content of the model's file, and `integer_ids` is that of its `Dataset`. `features` is
    the origin of the run's `Features`, `reproducibility` has a number for each axis in use, and
    `division` says which workers share a viewpoint.
    """

    model: Model
    state: bytes
    family: str
    variant: str
    query: Query
    objects: list[str]
    workers: list[str]
    columns: Columns
    outdated: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    form: Form = field(default_factory=Form)
    configuration: Configuration = field(default_factory=dict)
    groups: list[int] | None = None
    care: Care | None = None
    beats_chance: bool | None = None
    seed: int = 0
    integer_ids: Sequence[str] = ()
    features: Mapping[str, Any] = field(default_factory=dict)
    reproducibility: Sequence[float] = ()
    division: Division | None = None

    @classmethod
    def load(cls, run: Path) -> SavedModel:
        """Read the model of a run folder, or of a folder that is laid out as best/ is."""
        files.finish_replacing(run)
        if any((run / name).is_file() for name in (DESCRIPTION, TENSORS)):
            return cls.read(run, REPEAT if run.resolve().name == BEST else "Export it again.")
        if not (run / MANIFEST).is_file():
            if not (run / BEST).is_dir():
                raise InputError(f"{run}: not a run folder. Give the folder that search.run wrote.")
            return cls.read(run / BEST, REPEAT)
        alone = f"Restore it from a copy, or give {run / BEST}, which needs no {MANIFEST}."
        manifest = read_stored(run / MANIFEST, ["status"], alone)
        if manifest["status"] != "finished" and not (run / BEST / DESCRIPTION).is_file():
            raise InputError(f"{run}: has no model yet. Repeat its search command to finish it.")
        saved = cls.read(run / BEST, REPEAT)
        if not inventory.is_as_recorded(run, BEST_TENSORS, manifest):
            raise DamagedError(
                f"{run / MANIFEST}: describes another model than {BEST_TENSORS}, so one of the "
                f"two is from another run. If the model is right, give {run / BEST}. If not, "
                "repeat the search's command, which fits it again."
            )
        return replace(saved, outdated=manifest["status"] != "finished")

    @classmethod
    def read(cls, folder: Path, remedy: str) -> SavedModel:
        """Read the model from its two files. `remedy` says how to make them again."""
        files.finish_replacing(folder)
        description = read_stored(folder / DESCRIPTION, _REQUIRED, remedy)
        if description["family"] not in FAMILIES:
            raise InputError(
                f'{folder}: unknown model family "{description["family"]}". Upgrade tripletune.'
            )
        described = {key: description[key] for key in description.keys() & {*_REQUIRED, *_OPTIONAL}}
        witness = DESCRIPTION
        try:
            if "checksum" in description and description["checksum"] != checksum(folder / TENSORS):
                raise ValueError
            state = (folder / TENSORS).read_bytes()
            model = FAMILIES[description["family"]].load(state)
            if "checksum" not in description and isinstance(model, MapModel):
                _require_sizes(model, description)
                witness, tables = _EMBEDDINGS[0], _embedding_tables(folder)
                # A CSV may have been rounded in a spreadsheet, and so can only speak for them.
                if witness in tables and not any(_shows(each, model) for each in tables.values()):
                    raise ValueError
                described["groups"] = _groups(tables.values(), model)
        except (FileNotFoundError, SafetensorError, LookupError, ValueError):
            raise damaged(folder / TENSORS, remedy, witness) from None
        return cls(model, state, **described, form=Form(**description.get("form", {})))

    def export(self, folder: Path, tables: Mapping[str, pd.DataFrame]) -> None:
        """Write the model and some tables to a folder of their own, in place of any other model.

        A folder that has this very model is left as it is, as it may have more tables and a report.
        """
        require_room(folder)
        with suppress(InputError):
            there = SavedModel.read(folder, "")
            if (there.state, there._description) == (self.state, self._description):
                return
        with replacing_model(folder) as new:
            write_model_tables(new, tables)
            _write(new, self.state, json.loads(self._description) | {"exported": True})

    @property
    def _description(self) -> str:
        described = {key: getattr(self, key) for key in (*_REQUIRED, *_OPTIONAL)}
        return json.dumps(described | {"form": asdict(self.form)})


@contextmanager
def replacing_model(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files then replace the model with its tables and its report."""
    files.finish_replacing(folder)
    with files.replacing(folder, inventory.own_model(folder)) as new:
        yield new


def require_room(out: Path) -> None:
    """Refuse a folder that holds anything but an earlier export, which may be replaced."""
    check_not_reserved(out)
    files.finish_replacing(out)
    if (out / DESCRIPTION).is_file() and read_stored(out / DESCRIPTION, ()).get("exported"):
        return
    if not files.is_unused(out):
        raise InputError(
            f"{out}: is not a new or empty folder, nor an export. Choose another --out."
        )


def _require_sizes(model: MapModel, ids: Mapping[str, Any]) -> None:
    """Raise ValueError or IndexError for a model of other objects, or of fewer workers."""
    if len(model.points) != len(ids["objects"]):
        raise ValueError
    model.log_probabilities(np.array([[0, 1, 2]]), np.array([len(ids["workers"]) - 1]))


def _embedding_tables(folder: Path) -> dict[str, pd.DataFrame]:
    """Read the tables that stand in for the checksum and groups that formats 1 to 3 lack."""
    tables = {}
    for path in (folder / name for name in _EMBEDDINGS):
        with suppress(OSError, ValueError, KeyError):
            table = pd.read_csv(path) if path.suffix == ".csv" else files.read_parquet(path)
            tables[path.name] = table.filter(regex=r"^(group|x\d+)$").set_index("group")
    return tables


def _shows(table: pd.DataFrame, model: MapModel) -> bool:
    points = np.concatenate(model.points.swapaxes(0, 1))
    return table.shape == points.shape and np.allclose(table.astype(float), points, atol=0.01)


def _groups(tables: Iterable[pd.DataFrame], model: MapModel) -> list[int] | None:
    own = (each for each in tables if _shows(each, model))
    return next((each.index[: len(model.points)].tolist() for each in own), None)


def surviving_tensors(run: Path, manifest: Mapping[str, Any], family: str) -> bytes | None:
    """Return the tensors in best/, if something but their lost description vouches for them."""
    name = BEST_TENSORS
    with suppress(FileNotFoundError, SafetensorError, LookupError, ValueError):
        state = (run / name).read_bytes()
        if name in inventory.recorded(manifest, "sources"):
            return state if inventory.is_as_recorded(run, name, manifest) else None
        model = FAMILIES[family].load(state)
        if isinstance(model, MapModel) and _groups(_embedding_tables(run / BEST).values(), model):
            return state
    return None


def as_saved(family: str, state: bytes) -> bytes:
    """Return a fit's model as it is saved: on its principal axes, if it has a map."""
    model = FAMILIES[family].load(state)
    is_rotatable = isinstance(model, MapModel) and isinstance(model, Rotatable)
    return model.on_principal_axes().to_bytes() if is_rotatable else state  # type: ignore


def save_model(
    folder: Path, proposal: Proposal, state: bytes, answers: Answers, details: Mapping[str, Any]
) -> None:
    """Write a model that is `as_saved` to a new folder. Its tables follow from it."""
    ids = {"query": answers.query, "objects": answers.objects, "workers": answers.workers}
    _write(folder, state, {**asdict(proposal), **details, **ids})


def _write(folder: Path, state: bytes, description: Mapping[str, Any]) -> None:
    files.write_bytes(folder / TENSORS, state)
    head = {"format": FORMAT, "checksum": checksum(folder / TENSORS)}
    files.write_json(folder / DESCRIPTION, {**head, **description})


def write_model_tables(
    folder: Path, tables: Mapping[str, pd.DataFrame], spared: Collection[str] = ()
) -> None:
    """Write a model's tables, and remove those of an earlier one unless they are `spared`."""
    for name in set(inventory.MODEL_TABLES) - tables.keys() - set(spared):
        files.remove_table(folder, name)
    for name, table in tables.items():
        files.write_table(folder, name, table)
