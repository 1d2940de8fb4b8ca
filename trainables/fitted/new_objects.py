"""Embedding new objects from their images, features or names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from trainables.capabilities import HasIntervals, ReadsImages
from trainables.data.features import FeatureFile
from trainables.data.images import ImageFolder, composed, decode_images, image_files
from trainables.data.readers.ids import stems
from trainables.data.side_tables.reading import Source
from trainables.errors import InputError, collecting, counted, listing
from trainables.fitted.model import ANY_GROUP, FittedModel
from trainables.pretrained import pretrained_features
from trainables.stats.geometry import interval_columns, view_columns


@dataclass(frozen=True)
class NewObjects:
    """The objects that a user wants to embed, given as images, features or names."""

    images: Path | None = None
    features: Source | None = None
    names: Sequence[str] = ()

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in ("images", "features", "names") if getattr(self, kind)]

    @cached_property
    def files(self) -> dict[str, Path]:
        """The image files, keyed by their stems if these are unique, or else by their paths."""
        if not self.images:
            return {}
        paths = [self.images] if self.images.is_file() else image_files(self.images)
        if len(by_stem := {path.stem: path for path in paths}) == len(paths):
            return by_stem
        return {path.relative_to(self.images).as_posix(): path for path in paths}

    def require_readable_by(self, fitted: FittedModel, source: object) -> None:
        """Raise InputError unless the model can embed objects from this kind of input.

        A model that reads a pretrained model's features of images or names also accepts the
        features directly.
        """
        if not (wanted := fitted.embeds_by):
            raise InputError(
                f"{source}: its selected model, {fitted.variant}, has no image encoder and reads "
                "no features, so it cannot embed new objects. Search with split.by: object, which "
                "keeps only the variants that can."
            )
        allowed = {wanted} if isinstance(fitted.model, ReadsImages) else {wanted, "features"}
        if len(self.kinds) != 1 or self.kinds[0] not in allowed:
            raise InputError(
                f"{source}: its selected model, {fitted.variant}, embeds new objects from their "
                f"{wanted}, and was given {' and '.join(self.kinds) or 'nothing'}. Give only their "
                f"{wanted}."
            )

    def embed_some(self, fitted: FittedModel, new: Sequence[str]) -> FittedModel:
        """Return the model with the objects `new` appended. Each must be among the inputs."""
        paths, faults = [], list[str]()
        if file := self._feature_file(fitted, new):
            known = _spellings(fitted)
            own = {name: known[key] for name in file.objects if (key := composed(name)) in known}
            _require_as_fitted(fitted, file, own)
        if self.images and new:
            folder = ImageFolder(self.images)
            for name in new:
                with collecting(faults):
                    paths.append(folder.find([name]))
        if faults:
            raise InputError(*faults)
        return _extended(fitted, new, _inputs(fitted, new, paths, file)) if new else fitted

    def embed_all(self, fitted: FittedModel) -> tuple[FittedModel, list[str]]:
        """Return the model with all new objects appended, and the names of all given objects."""
        known, file = _spellings(fitted), self._feature_file(fitted, ())
        given = file.objects if file else [*(self.files or dict.fromkeys(self.names))]
        if not given:
            raise InputError(f"{self.features}: has no objects. Add a row for each new object.")
        short = stems(given)
        ids = short
        if any(name != stem for name, stem in stems(fitted.objects).items()):
            # The model's objects are named by whole file names, so name the new ones likewise.
            files = {key: path.name for key, path in self.files.items() if key == path.stem}
            ids = {key: files.get(key, key) for key in given}
        names = {
            key: known.get(composed(key)) or known.get(composed(short[key])) or ids[key]
            for key in given
        }
        if file:
            old = {key: name for key, name in names.items() if name in known}
            _require_as_fitted(fitted, file, old)
        if new := [key for key in given if names[key] not in known]:
            paths = [self.files[key] for key in new] if self.files else []
            inputs = _inputs(fitted, new, paths, file)
            fitted = _extended(fitted, [names[key] for key in new], inputs)
        return fitted, list(dict.fromkeys(names.values()))

    def _feature_file(self, fitted: FittedModel, new: Sequence[str]) -> FeatureFile | None:
        if not self.features:
            return None
        spellings = [[name] for name in (*new, *_spellings(fitted))]
        return FeatureFile.read(self.features, spellings, fitted.features)


def _require_as_fitted(fitted: FittedModel, file: FeatureFile, known: Mapping[str, str]) -> None:
    """Raise InputError if a file gives a known object other features than it had in the fit.

    This happens with an array of only the new objects, whose row numbers repeat the known ids.
    """
    if not known:
        return
    model: Any = fitted.model
    rows = pd.Index(fitted.objects).get_indexer(pd.Index(list(known.values())))
    same = model.has_features(rows, _inputs(fitted, list(known), [], file))
    if others := [name for name, is_same in zip(known, same, strict=True) if not is_same]:
        remedy = "Give new objects new ids"
        remedy += "" if file.has_ids else ", by putting their rows below the known objects' rows"
        raise InputError(
            f"{file.source}: its features differ from those that the model was fitted to for "
            f"{counted(len(others), 'object')}: {listing(others, 5)}. {remedy}."
        )


def _inputs(
    fitted: FittedModel, objects: Sequence[str], paths: Sequence[Path], file: FeatureFile | None
) -> Any:
    """Return the model's input for some objects: their pixels or their features."""
    if file:
        return file.features([[name] for name in objects]).vectors
    if isinstance(fitted.model, ReadsImages):
        return decode_images(paths, fitted.model.image_size).pixels
    images = decode_images(paths) if paths else None
    model, revision = fitted.features["model"], fitted.features.get("revision")
    return pretrained_features(model, objects, images, revision).vectors


def _extended(fitted: FittedModel, new: Sequence[str], inputs: Any) -> FittedModel:
    model: Any = fitted.model
    groups = [*(fitted.groups or [0] * len(fitted.objects)), *[ANY_GROUP] * len(new)]
    state = model.with_objects(inputs).to_bytes()
    return replace(fitted, state=state, objects=[*fitted.objects, *new], groups=groups)


def _spellings(fitted: FittedModel) -> dict[str, str]:
    """Map each known object's name, raw id and image stem to its name."""
    ids = {**fitted.names, **{name: name for name in fitted.objects}}
    short = {stem: ids[key] for key, stem in stems(ids).items()}
    every = {**fitted.features.get("images", {}), **short, **ids}
    return {composed(key): name for key, name in every.items()} | ids


def coordinates_table(fitted: FittedModel, objects: Sequence[str]) -> pd.DataFrame:
    """Return some objects' coordinates, with intervals if the model has them, else by view."""
    model: Any = fitted.model
    points = model.points
    if isinstance(model, HasIntervals):
        columns = interval_columns(points, model.point_intervals())
    else:
        columns = view_columns(points)
    rows = pd.Index(fitted.objects).get_indexer(pd.Index(objects))
    return pd.DataFrame(
        {"object": objects} | {name: cells[rows] for name, cells in columns.items()}
    )
