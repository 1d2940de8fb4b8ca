"""Objects that a saved model never saw, placed by their images, features or names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from search.store.saved_model import SavedModel
from trainables.contract import ImageModel, MapModel
from trainables.data.features import FeatureFile
from trainables.data.images import ImageFolder, decode_images, image_files
from trainables.errors import InputError, collecting
from trainables.pretrained import pretrained_features
from trainables.stats.geometry import interval_columns


@dataclass(frozen=True)
class Given:
    """What is known of some objects: a folder or a file of images, a file of features, or names."""

    images: Path | None = None
    features: Path | None = None
    names: Sequence[str] = ()

    @property
    def kinds(self) -> list[str]:
        return [kind for kind, value in vars(self).items() if value]

    def objects(self) -> list[str]:
        """List the objects that it describes. Images go by their stems, if those all differ."""
        if self.features:
            return FeatureFile.read(self.features).objects
        if not self.images:
            return list(dict.fromkeys(self.names))
        paths = [self.images] if self.images.is_file() else image_files(self.images)
        if len({path.stem for path in paths}) == len(paths):
            return [path.stem for path in paths]
        return [path.relative_to(self.images).as_posix() for path in paths]

    def paths(self, objects: Sequence[str]) -> list[Path]:
        """Return the image of each object, or raise InputError that names all that lack one."""
        if not self.images or self.images.is_file():
            return [self.images] if self.images else []
        folder, paths, faults = ImageFolder(self.images), [], list[str]()
        for each in objects:
            with collecting(faults):
                paths.append(folder.find([each]))
        if faults:
            raise InputError(*faults)
        return paths


def places_by(saved: SavedModel) -> str | None:
    """Say what the model places new objects by: "images", "features" or "names"."""
    reads = saved.model.reads if isinstance(saved.model, MapModel) else None
    return saved.features.get("reads", reads) if reads == "features" else reads


def require_fitting(saved: SavedModel, given: Given, source: object) -> None:
    """Refuse what the model cannot place objects by. Vectors may stand for images or names."""
    if not (wanted := places_by(saved)):
        raise InputError(
            f"{source}: its selected model, {saved.variant}, has no image encoder and reads no "
            "features, so it cannot place new objects. Search with split.by: object, which keeps "
            "only the variants that can."
        )
    allowed = {wanted} if isinstance(saved.model, ImageModel) else {wanted, "features"}
    if len(given.kinds) != 1 or given.kinds[0] not in allowed:
        raise InputError(
            f"{source}: its selected model, {saved.variant}, places objects by their {wanted}, and "
            f"was given {' and '.join(given.kinds) or 'none'}. Give their {wanted} alone."
        )


def with_objects(saved: SavedModel, objects: Sequence[str], given: Given) -> SavedModel:
    """Return the model with those of the objects that it lacks, after its own."""
    known, model = {*saved.objects, *saved.names}, saved.model
    if not (new := [each for each in objects if each not in known]) or not isinstance(
        model, MapModel
    ):
        return saved
    model = model.with_objects(_inputs(saved, new, given))
    every = [*saved.objects, *new]
    # What places new objects also relates those that no triplet connects.
    return replace(
        saved, model=model, state=model.to_bytes(), objects=every, groups=[0] * len(every)
    )


def _inputs(saved: SavedModel, objects: Sequence[str], given: Given) -> Any:
    if given.features:
        file = FeatureFile.read(given.features).like(saved.features)
        return file.features([[each] for each in objects]).vectors
    paths = given.paths(objects)
    if given.images and len(paths) != len(objects):
        raise InputError(f"{given.images}: is one image. Give the folder that holds all new ones.")
    if isinstance(saved.model, ImageModel):
        return decode_images(paths, saved.model.image_size).pixels
    images = decode_images(paths) if paths else None
    return pretrained_features(saved.features["model"], objects, images).vectors


def places_table(saved: SavedModel, objects: Sequence[str]) -> pd.DataFrame:
    """Return the places of some of a model's objects, with their intervals."""
    model, names = saved.model, [saved.names.get(each, each) for each in objects]
    columns = (
        interval_columns(model.points, model.point_intervals())
        if isinstance(model, MapModel)
        else {}
    )
    rows = pd.Index(saved.objects).get_indexer(pd.Index(names))
    return pd.DataFrame({"object": objects} | {name: each[rows] for name, each in columns.items()})
