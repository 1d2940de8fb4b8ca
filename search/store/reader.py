"""Reading a finished or unfinished run from its folder. Reading changes nothing.

Each file is checked against run.json before it is used, and DamagedError is raised if it fails.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import pandas as pd

from search.config.plan import Pilot
from search.config.space import parse_space, variants_of
from search.errors import REPEAT, DamagedError, damaged
from search.store import files, history, inventory, models, upgrade
from search.store.formats import (
    ANSWERS,
    ATTRIBUTE,
    BEST,
    BEST_DESCRIPTION,
    BEST_TENSORS,
    CATALOGUE,
    EVALUATION,
    JOURNAL,
    MANIFEST,
    PARTICIPANTS,
    PREDICTIONS,
    checksum,
    read_stored,
)
from search.store.manifest import Manifest
from trainables.data.answers import Answers, Indices
from trainables.data.splits import Split, unit_of
from trainables.errors import InputError
from trainables.fitted.model import FittedModel


class RunReader:
    """The run in a folder. A search passes the `manifest` and `records` that it will write."""

    def __init__(
        self, path: Path, manifest: Manifest | None = None, records: history.Records | None = None
    ) -> None:
        if not (manifest or inventory.is_run(path)):
            raise InputError(f"{path}: not a run folder. Give the folder that a search wrote.")
        try:
            manifest = manifest or upgrade.manifest(path, read_stored(path / MANIFEST))
            self.space = parse_space(manifest.spec.space, [])
            self.variants = variants_of(self.space)
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError):
            raise damaged(path / MANIFEST) from None
        self.path, self.manifest, self._records = path, manifest, records
        self.data, self.search = manifest.data, manifest.spec.search
        self.finished = manifest.finished

    @property
    def rows(self) -> pd.DataFrame:
        """The answers in the plain layout, with the `fold` of each."""
        return self._answers[0]

    @property
    def answers(self) -> Answers:
        return self._answers[1]

    @property
    def unit(self) -> str:
        """What the split keeps together, in words."""
        return unit_of(self.manifest.spec.split.by, self.answers)

    @cached_property
    def clusters(self) -> tuple[Indices, str]:
        """The cluster of each answer, and the unit by which the answers are clustered."""
        return upgrade.clusters(self.rows, self.answers, self.unit)

    @cached_property
    def split(self) -> Split:
        return Split.from_table(self.manifest.spec.split.folds, self.rows, self.clusters[0])

    @property
    def pilot(self) -> Pilot | None:
        """What the run has kept of the pilot that it continues."""
        return Pilot.from_table(self.manifest.pilot, self.rows)

    @cached_property
    def _answers(self) -> tuple[pd.DataFrame, Answers]:
        with self._reading(ANSWERS):
            rows = files.read_parquet(self.path / ANSWERS)
            answers = Answers.from_table(self.data.query, rows)
            split = Split.from_table(self.manifest.spec.split.folds, rows, answers.worker)
            _require(answers.fingerprint() == self.data.fingerprint)
            _require(split.fingerprint() == self.manifest.split.fingerprint)
        return rows, answers

    @cached_property
    def records(self) -> history.Records:
        records = self._records or history.read_trials(self.path, self.manifest)
        names = {variant.name for variant in self.variants}
        if any(record.proposal.variant not in names for record in records.values()):
            raise damaged(self.path / JOURNAL, described_by=MANIFEST)
        return records

    def predictions(self, only: tuple[str, str, object]) -> pd.DataFrame:
        """Return the rows of predictions.parquet that pass a pandas filter."""
        return upgrade.predictions_table(self._source(PREDICTIONS, [only]), self.data.query)

    @cached_property
    def evaluation(self) -> pd.DataFrame | None:
        """The leaderboard's scores against labels. Only a finished run with classes has them."""
        return self._source(EVALUATION) if EVALUATION in self.manifest.recorded.sources else None

    @cached_property
    def participants(self) -> pd.DataFrame:
        """What `data.workers` said of each worker. It is empty once the user deletes the file."""
        if not (self.data.participants and (self.path / PARTICIPANTS).exists()):
            return pd.DataFrame()
        return self._source(PARTICIPANTS)

    @cached_property
    def catalogue(self) -> pd.DataFrame | None:
        """Each object's `id`, and any `label`, `thumbnail` and attributes. None if unreadable."""
        with suppress(OSError, ValueError):
            table = files.read_parquet(upgrade.catalogue_path(self.path))
            if "id" in table and len(table) == self.data.objects and self.is_intact(CATALOGUE):
                return table
        return None

    @property
    def has_lost_catalogue(self) -> bool:
        """Whether the objects had labels, attributes or images that the folder does not have."""
        described = self.data.labels or self.data.attributes or self.data.images
        return bool(described) and upgrade.has_catalogue(self.manifest) and self.catalogue is None

    def require_catalogue(self) -> None:
        if self.has_lost_catalogue and CATALOGUE in self.manifest.checksums.sources:
            raise damaged(self.path / CATALOGUE, REPEAT, MANIFEST)

    @property
    def attributes(self) -> pd.DataFrame:
        """The further columns of `data.objects`."""
        table = pd.DataFrame() if self.catalogue is None else self.catalogue
        own = table.filter(regex=f"^{ATTRIBUTE}")
        return own.rename(columns=lambda name: name.removeprefix(ATTRIBUTE))

    @property
    def names(self) -> dict[str, str]:
        """The name that `data.objects` gave each id, from the catalogue or else the run's model."""
        if self.catalogue is None:
            return dict(self.model.names) if (self.path / BEST).is_dir() else {}
        pairs = zip(self.catalogue["id"], self.answers.objects, strict=True)
        return {raw: name for raw, name in pairs if raw != name}

    @cached_property
    def model(self) -> FittedModel:
        """The model in best/. Until the run finishes, that is an earlier winner."""
        if not self.finished:
            return self.model_in(self.path)
        _, records = self.answers, self.records  # Damage to these is not the model's fault.
        fitted = models.read_model(self.path / BEST, REPEAT)
        with self._reading(BEST_TENSORS):
            _require(self.is_intact(BEST_TENSORS))
        with self._reading(BEST_DESCRIPTION):
            winner = records[self.manifest.winner or 0].proposal
            _require(fitted.variant == winner.variant)
            _require(fitted.configuration == winner.configuration and self._has_its_ids(fitted))
        return fitted

    def model_in(self, folder: Path) -> FittedModel:
        """Return the model in a folder, which must have been fitted to this run's answers."""
        fitted, _ = models.load_model(folder)
        if not self._has_its_ids(fitted):
            raise InputError(f"{folder}: its model was not fitted to the answers of {self.path}.")
        return fitted

    def lost_fits(self) -> list[str]:
        """Return the missing or damaged files of a finished run that only a refit can recreate."""
        tables = [name for name in (PREDICTIONS, EVALUATION) if not self.is_intact(name)]
        try:
            _ = self.model
        except DamagedError:
            return [*tables, BEST_DESCRIPTION if self.is_intact(BEST_TENSORS) else BEST_TENSORS]
        return tables

    def is_intact(self, name: str) -> bool:
        """Return True if a source file has its recorded checksum, or if none is recorded."""
        wanted = self.manifest.recorded.sources.get(name)
        return wanted is None or checksum(self.path / name) == wanted

    def _source(self, name: str, filters: object = None) -> pd.DataFrame:
        with self._reading(name):
            _require(self.is_intact(name))
            return files.read_parquet(self.path / name, filters=filters)

    def _has_its_ids(self, fitted: FittedModel) -> bool:
        ids = list(self.answers.objects), list(self.answers.workers)
        return (fitted.objects, fitted.workers) == ids

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (PermissionError, InputError):
            raise
        except (OSError, ValueError, KeyError, TypeError):
            _ = self.records  # It raises if run.json is the file at fault.
            raise damaged(self.path / name, REPEAT, MANIFEST) from None


def _require(condition: bool) -> None:
    """Fail inside `_reading`, which turns the failure into an error that names the file."""
    if not condition:
        raise ValueError
