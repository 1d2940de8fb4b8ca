"""A run as its folder has it, finished or not. Reading it changes nothing.

Each file is checked against run.json before it is used, and raises DamagedError if it fails.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from search.config.space import Variant, parse_space, variants_of
from search.config.spec import SearchSpec, SplitSpec
from search.errors import REPEAT, DamagedError, damaged
from search.findings.attributes import beside
from search.findings.diagnostics import curve_table
from search.findings.dimensions import dimensions_table
from search.findings.tables import Findings, Known
from search.ranking import comparisons
from search.ranking.comparisons import HeldOutSet
from search.ranking.leaderboard import Leaderboard, trials_table
from search.store import files, history, inventory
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
    OLD_CATALOGUE,
    PARTICIPANTS,
    PREDICTIONS,
)
from search.store.manifest import Manifest, read_manifest
from search.store.saved_model import SavedModel
from trainables.contract import MapModel
from trainables.data.answers import Answers, Indices, Mask
from trainables.data.direction import reversal_warning
from trainables.data.splits import Split, fold_numbers, unit_of
from trainables.errors import InputError


class StoredRun:
    """The run in a folder. A search passes the `manifest` and `records` that it will write."""

    def __init__(
        self, path: Path, manifest: Manifest | None = None, records: history.Records | None = None
    ) -> None:
        self.path, self.manifest, self._given = path, manifest or read_manifest(path), records
        try:
            spec = self.manifest["spec"]
            self.search = SearchSpec.model_validate(spec["search"])
            self.split = SplitSpec.model_validate(spec["split"])
            self.space = parse_space(spec["space"], [])
            self.variants: list[Variant] = variants_of(self.space)
            self.data: dict[str, Any] = self.manifest["data"]
        except (ValueError, KeyError, TypeError):
            raise damaged(path / MANIFEST) from None
        self.finished = self.manifest["status"] == "finished"

    @property
    def rows(self) -> pd.DataFrame:
        return self._answers[0]

    @property
    def answers(self) -> Answers:
        return self._answers[1]

    @cached_property
    def _answers(self) -> tuple[pd.DataFrame, Answers]:
        with self._reading(ANSWERS):
            rows = files.read_parquet(self.path / ANSWERS)
            answers = Answers.from_table(self.data["query"], rows)
            split = Split(self.split.folds, fold_numbers(rows["fold"]), answers.worker)
            _require(answers.fingerprint() == self.data["fingerprint"])
            _require(split.fingerprint() == self.manifest["split"]["fingerprint"])
        return rows, answers

    @cached_property
    def records(self) -> history.Records:
        records = self._given or history.read_trials(self.path, self.manifest)
        if {each.proposal.variant for each in records.values()} - {v.name for v in self.variants}:
            raise damaged(self.path / JOURNAL, described_by=MANIFEST)
        return records

    @cached_property
    def board(self) -> Leaderboard:
        records = self.records.values()
        return Leaderboard(records, self.variants, self.search, self.answers, self._selected())

    def _selected(self) -> int | None:
        """Return the stored winner, as trials.parquet lacks the standard errors of `one_se`."""
        if self.finished and "winner" in self.manifest:
            return int(self.manifest["winner"])
        metric = self.search.metric
        errors = (each.outcome.standard_error(metric) for each in self.records.values())
        if self.search.select == "one_se" and all(map(math.isnan, errors)):
            with suppress(OSError, ValueError, KeyError):
                table = files.read_parquet(self.path / "leaderboard.parquet")
                return int(table["trial"][table["selected"]].item())
        return None

    @cached_property
    def trials(self) -> pd.DataFrame:
        return trials_table(self.records.values())

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        table = self.board.table(self.test_set, self.test_scores)
        ceilings = dict.fromkeys(table.filter(regex="^(ceiling|repeated)_").columns, np.nan)
        return table.assign(**ceilings) if self.doubt else table

    @cached_property
    def doubt(self) -> Literal["chance", "layout"] | None:
        """The reason why the run may claim nothing, if there is one."""
        if comparisons.follows_the_layout(self.rows, self.answers, self.board.ordered):
            return "layout"
        scores = self.test_scores.get(self.board.winner.proposal.trial) if self.board.rows else None
        if (
            self.test_set
            and scores is not None
            and comparisons.beats_chance_on_test(self.test_set, scores)
        ):
            return None
        clusters = len(np.unique(self.clusters[0][~self.rows["fold"].isin(["test", "train"])]))
        shown = comparisons.beats_chance_on_validation(self.board.ordered, self.answers, clusters)
        return None if shown else "chance"

    @cached_property
    def warnings(self) -> list[str]:
        """What may make all of the run's results wrong. Older runs are judged by their answers."""
        if "warnings" in self.manifest:
            return list(self.manifest["warnings"])
        return [*filter(None, [reversal_warning(self.answers, "more_alike")])]

    @property
    def unit(self) -> str:
        """What the split keeps together, in words."""
        return unit_of(self.split.by, self.answers)

    @cached_property
    def clusters(self) -> tuple[Indices, str]:
        """Each answer's cluster, and their kind. Formats 1 and 2 lack them, and go by triplet."""
        if "cluster" in self.rows:
            return self.rows["cluster"].to_numpy(), self.unit
        if self.unit == "worker":
            return self.answers.worker, "worker"
        return self.answers.question_clusters(), "triplet"

    @cached_property
    def test_set(self) -> HeldOutSet | None:
        """The test answers with their clusters, if the split has any."""
        test, (cluster, by) = np.flatnonzero(self.rows["fold"] == "test"), self.clusters
        if not len(test):
            return None
        return HeldOutSet(self.answers.take(test), cluster[test], by, self.search.metric)

    @cached_property
    def test_scores(self) -> dict[int, pd.DataFrame]:
        """The test answers' scores by trial. There are none until the run finishes."""
        if not self.finished:
            return {}
        table = self.predictions(("fold", "==", "test"))
        return {int(rows["trial"].iloc[0]): rows for _, rows in table.groupby("trial")}

    def predictions(self, only: tuple[str, str, object]) -> pd.DataFrame:
        with self._reading(PREDICTIONS):
            _require(self._has_own_predictions)
            return files.read_parquet(self.path / PREDICTIONS, filters=[only])

    @cached_property
    def _has_own_predictions(self) -> bool:
        """Whether predictions.parquet belongs to this run.

        Without a checksum, its rows must give the validation losses of the leaderboard's trials.
        """
        if PREDICTIONS in inventory.recorded(self.manifest, "sources"):
            return inventory.is_as_recorded(self.path, PREDICTIONS, self.manifest)
        wanted = {"columns": ["trial", "log_loss"], "filters": [("fold", "!=", "test")]}
        losses = files.read_parquet(self.path / PREDICTIONS, **wanted).groupby("trial").mean()
        return all(
            math.isclose(losses["log_loss"][each.proposal.trial], each.outcome.score("log_loss"))
            for each in self.board.rows
        )

    @property
    def diagnostics(self) -> dict[str, Any]:
        return dict(self.manifest.get("diagnostics", {}))

    @cached_property
    def dimensions(self) -> pd.DataFrame | None:
        """The held-out loss at each number of dimensions. Formats 1 to 3 lack it."""
        rows = self.manifest.get("dimensions") if self.finished else None
        return dimensions_table(rows) if rows else None

    @property
    def reported_dimension(self) -> int | None:
        """The number of dimensions that the answers need. Format 4 has a curve, but no such row."""
        if (table := self.dimensions) is None or not table["reported"].any():
            return None
        return int(table["dim"][table["reported"]].item())

    @cached_property
    def learning_curve(self) -> pd.DataFrame | None:
        curve = self.diagnostics.get("learning_curve") if self.finished else None
        return curve_table(curve, self.search.metric) if curve else None

    @cached_property
    def participants(self) -> pd.DataFrame:
        """What `data.workers` said of each worker. It is empty once the user deletes the file."""
        if "participants" not in self.data or not (self.path / PARTICIPANTS).exists():
            return pd.DataFrame()
        with self._reading(PARTICIPANTS):
            _require(inventory.is_as_recorded(self.path, PARTICIPANTS, self.manifest))
            return files.read_parquet(self.path / PARTICIPANTS)

    @property
    def has_lost_catalogue(self) -> bool:
        """Whether the objects had labels, attributes or images that the folder no longer has."""
        had = self.data.keys() & {"labels", "attributes", "images"} and self.manifest["format"] >= 3
        return bool(had) and self.catalogue is None

    def require_catalogue(self) -> None:
        """Refuse a run that has lost it. Format 3 has it in state/, which may be left out."""
        if self.has_lost_catalogue and "checksums" in self.manifest:
            raise damaged(self.path / CATALOGUE, REPEAT, MANIFEST)

    @cached_property
    def catalogue(self) -> pd.DataFrame | None:
        """Each object's `id`, any `label`, `thumbnail` and attributes. None if it is lost."""
        name = CATALOGUE if (self.path / CATALOGUE).exists() else OLD_CATALOGUE
        with suppress(OSError, ValueError):
            table = files.read_parquet(self.path / name)
            whole = "id" in table and len(table) == self.data["objects"]
            if whole and inventory.is_as_recorded(self.path, CATALOGUE, self.manifest):
                return table
        return None

    @cached_property
    def looks(self) -> pd.DataFrame:
        """How figures show each object: its `name`, and any `label` and `thumbnail`."""
        table = pd.DataFrame({"name": pd.Series(self.answers.objects, dtype=object)})
        return (
            table
            if self.catalogue is None
            else table.join(self.catalogue.filter(["label", "thumbnail"]))
        )

    @property
    def names(self) -> dict[str, str]:
        """What `data.objects` called each id, from the catalogue or else the run's model."""
        if self.catalogue is None:
            return dict(self.saved.names) if (self.path / BEST).is_dir() else {}
        pairs = zip(self.catalogue["id"], self.answers.objects, strict=True)
        return {old: new for old, new in pairs if old != new}

    @cached_property
    def evaluation(self) -> pd.DataFrame | None:
        """The rows' scores against labels. Only a finished run with classes has them."""
        path = self.path / EVALUATION
        expected = EVALUATION in inventory.recorded(self.manifest, "sources")
        if "checksums" not in self.manifest:
            twins = (path, path.with_suffix(".csv"))
            expected = self.data.get("labels", {}).get("classes", 0) > 1 and any(
                map(Path.exists, twins)
            )
        if not (self.finished and expected):
            return None
        with self._reading(EVALUATION):
            _require(inventory.is_as_recorded(self.path, EVALUATION, self.manifest))
            table = files.read_parquet(path)
            own = {(each.proposal.trial, each.proposal.variant) for each in self.board.rows}
            rows = zip(table["trial"], table["variant"], strict=True) if len(table) else ()
            _require(table.empty or ("scope" in table and set(rows) <= own))
        return table

    @cached_property
    def fitted(self) -> Mask:
        """A mask of the saved model's answers. Without a refit, it is the model that was tested."""
        fold = self.rows["fold"]
        tested = fold == "train" if self.split.folds == 1 else fold != "test"
        return np.asarray(tested | self.search.refit)

    @cached_property
    def saved(self) -> SavedModel:
        """The model in best/. Until the run finishes, that is an earlier winner's."""
        if not self.finished:
            return SavedModel.load(self.path)
        winner, saved = self.board.winner.proposal, SavedModel.read(self.path / BEST, REPEAT)
        with self._reading(BEST_TENSORS):
            _require(inventory.is_as_recorded(self.path, BEST_TENSORS, self.manifest))
        with self._reading(BEST_DESCRIPTION):
            _require((saved.variant, saved.configuration) == (winner.variant, winner.configuration))
            _require(self._has_the_ids(saved))
        return saved

    @cached_property
    def findings(self) -> Findings | None:
        """What the saved model has learnt, once the run has finished."""
        return self.findings_of() if self.finished else None

    def findings_of(self, folder: Path | None = None) -> Findings | None:
        """Return what the saved or an exported model has learnt, or None if it has no map."""
        saved = SavedModel.load(folder) if folder else self.saved
        if not self._has_the_ids(saved):
            raise InputError(
                f"{folder or self.path}: its model is not one of {self.path}'s answers."
            )
        if not isinstance(saved.model, MapModel):
            return None
        shown = not self.doubt if saved.beats_chance is None else saved.beats_chance
        return Findings(
            saved.model,
            self.answers,
            saved.configuration,
            self.fitted,
            saved.care,
            shown,
            saved.reproducibility,
            saved.division,
            Known(self._labels_and_attributes(), self.participants),
            self.search.seed,
            self.rows["fold"].ne("train").to_numpy(),
        )

    @property
    def attributes(self) -> pd.DataFrame:
        """The further columns of `data.objects`."""
        table = pd.DataFrame() if self.catalogue is None else self.catalogue
        own = table.filter(regex=f"^{ATTRIBUTE}")
        return own.rename(columns=lambda name: name.removeprefix(ATTRIBUTE))

    def _labels_and_attributes(self) -> pd.DataFrame:
        table = pd.DataFrame() if self.catalogue is None else self.catalogue
        labels = table.filter(["label"]).astype("string").replace("", None)
        return beside(labels, self.attributes, "object")

    def _has_the_ids(self, saved: SavedModel) -> bool:
        ids = list(self.answers.objects), list(self.answers.workers)
        return (saved.objects, saved.workers) == ids

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (PermissionError, InputError):
            raise
        except (OSError, ValueError, KeyError, TypeError):
            _ = self.records  # Which says so if run.json is the file at fault.
            raise damaged(self.path / name, REPEAT, MANIFEST) from None

    def lost(self) -> set[str]:
        """Name the missing or damaged files of a finished run that only a fit can make again."""
        found = set()
        for name, reading in (
            (PREDICTIONS, "test_scores"),
            (EVALUATION, "evaluation"),
            (BEST_TENSORS, "saved"),
        ):
            try:
                getattr(self, reading)
            except DamagedError:
                found.add(name)
        return found


def _require(condition: bool) -> None:
    """Fail inside `_reading`, which turns the failure into an error that names the file."""
    if not condition:
        raise ValueError
