"""Objects that a saved model never saw, placed by their images, features or names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import pandas as pd

from search.findings.tables import ANY_GROUP
from search.store.saved_model import SavedModel
from trainables.capabilities import HasIntervals, ReadsImages, new_object_input
from trainables.contract import MapModel
from trainables.data.features import FeatureFile
from trainables.data.images import ImageFolder, composed, decode_images, image_files
from trainables.data.readers.ids import stems
from trainables.data.side_tables.reading import Source
from trainables.errors import InputError, collecting, counted, listing
from trainables.pretrained import pretrained_features
from trainables.stats.geometry import interval_columns, view_columns


@dataclass(frozen=True)
class Given:
    """What is known of some objects: a folder or a file of images, features, or names."""

    images: Path | None = None
    features: Source | None = None
    names: Sequence[str] = ()

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in ("images", "features", "names") if getattr(self, kind)]

    @cached_property
    def files(self) -> dict[str, Path]:
        """All images, by their stems if those all differ, and otherwise by their paths."""
        if not self.images:
            return {}
        paths = [self.images] if self.images.is_file() else image_files(self.images)
        if len(by_stem := {path.stem: path for path in paths}) == len(paths):
            return by_stem
        return {path.relative_to(self.images).as_posix(): path for path in paths}


def places_by(saved: SavedModel) -> str | None:
    """Say what the model places new objects by: "images", "features" or "names"."""
    reads = new_object_input(saved.model)
    return saved.features.get("reads", reads) if reads == "features" else reads


class Placing:
    """A model, and what it is given. Vectors may stand for the images or names that it reads."""

    def __init__(self, saved: SavedModel, given: Given, source: object) -> None:
        if not (wanted := places_by(saved)):
            raise InputError(
                f"{source}: its selected model, {saved.variant}, has no image encoder and reads no "
                "features, so it cannot place new objects. Search with split.by: object, which "
                "keeps only the variants that can."
            )
        allowed = {wanted} if isinstance(saved.model, ReadsImages) else {wanted, "features"}
        if len(given.kinds) != 1 or given.kinds[0] not in allowed:
            raise InputError(
                f"{source}: its selected model, {saved.variant}, places objects by their {wanted}, "
                f"and was given {' and '.join(given.kinds) or 'none'}. Give their {wanted} alone."
            )
        self._saved, self._model, self._given = saved, cast(Any, saved.model), given

    def of_some(self, new: Sequence[str]) -> SavedModel:
        """Return the model with some new objects after its own. All must be described."""
        paths, faults = [], list[str]()
        if file := self._file(new):
            known = _spellings(self._saved)
            own = {each: known[key] for each in file.objects if (key := composed(each)) in known}
            self._require_as_fitted(file, own)
        if self._given.images and new:
            folder = ImageFolder(self._given.images)
            for each in new:
                with collecting(faults):
                    paths.append(folder.find([each]))
        if faults:
            raise InputError(*faults)
        return self._with(new, self._inputs(new, paths, file)) if new else self._saved

    def of_all(self) -> tuple[SavedModel, list[str]]:
        """Return the model with every new object that is described, and all described names."""
        given, known, file = self._given, _spellings(self._saved), self._file(())
        spelt = file.objects if file else [*(given.files or dict.fromkeys(given.names))]
        if not spelt:
            raise InputError(f"{given.features}: describes no object. Give it a row for each.")
        # New objects go by their files' names only if the model's own do.
        whole = any(name != stem for name, stem in stems(self._saved.objects).items())
        own = {each: path.name for each, path in given.files.items() if each == path.stem}
        ids = {each: own.get(each, each) for each in spelt} if whole else stems(spelt)
        short = stems(spelt)
        names = {
            each: known.get(composed(each)) or known.get(composed(short[each])) or ids[each]
            for each in spelt
        }
        if file:
            self._require_as_fitted(
                file, {key: name for key, name in names.items() if name in known}
            )
        new = [each for each in spelt if names[each] not in known]
        paths = [given.files[each] for each in new] if given.files else []
        saved = (
            self._with([names[each] for each in new], self._inputs(new, paths, file))
            if new
            else self._saved
        )
        return saved, list(dict.fromkeys(names.values()))

    def _file(self, new: Sequence[str]) -> FeatureFile | None:
        if not self._given.features:
            return None
        spellings = [[each] for each in (*new, *_spellings(self._saved))]
        return FeatureFile.read(self._given.features, spellings, self._saved.features)

    def _require_as_fitted(self, file: FeatureFile, known: Mapping[str, str]) -> None:
        """Refuse a file that gives known ids to other objects, as an array of new ones does."""
        if not known:
            return
        rows = pd.Index(self._saved.objects).get_indexer(pd.Index(list(known.values())))
        same = self._model.has_features(rows, self._inputs(list(known), [], file))
        if others := [each for each, is_same in zip(known, same, strict=True) if not is_same]:
            remedy = "Give new objects new ids"
            remedy += "" if file.has_ids else ", by putting their rows below those of the old"
            raise InputError(
                f"{file.source}: gives other features than the model was fitted to for "
                f"{counted(len(others), 'object')}: {listing(others, 5)}. {remedy}."
            )

    def _inputs(
        self, objects: Sequence[str], paths: Sequence[Path], file: FeatureFile | None
    ) -> Any:
        if file:
            return file.features([[each] for each in objects]).vectors
        if isinstance(self._model, ReadsImages):
            return decode_images(paths, self._model.image_size).pixels
        images = decode_images(paths) if paths else None
        model, revision = self._saved.features["model"], self._saved.features.get("revision")
        return pretrained_features(model, objects, images, revision).vectors

    def _with(self, new: Sequence[str], inputs: Any) -> SavedModel:
        saved, model = self._saved, self._model.with_objects(inputs)
        groups = [*(saved.groups or [0] * len(saved.objects)), *[ANY_GROUP] * len(new)]
        objects = [*saved.objects, *new]
        return replace(saved, model=model, state=model.to_bytes(), objects=objects, groups=groups)


def _spellings(saved: SavedModel) -> dict[str, str]:
    """Map every way to write a known object to its name: also its id, and its image's stem."""
    ids = {**saved.names, **{name: name for name in saved.objects}}
    short = {stem: ids[each] for each, stem in stems(ids).items()}
    every = {**saved.features.get("images", {}), **short, **ids}
    return {composed(each): name for each, name in every.items()} | ids


def places_table(saved: SavedModel, objects: Sequence[str]) -> pd.DataFrame:
    """Return the places of some of a model's objects: with intervals, or else in every view."""
    model, rows = (
        cast(MapModel, saved.model),
        pd.Index(saved.objects).get_indexer(pd.Index(objects)),
    )
    intervals = model.point_intervals() if isinstance(model, HasIntervals) else None
    columns = (
        view_columns(model.points)
        if intervals is None
        else interval_columns(model.points, intervals)
    )
    return pd.DataFrame({"object": objects} | {name: each[rows] for name, each in columns.items()})
