"""Using pretrained features for a study that has too few images to train an image encoder."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from search.config.parsing import SMALL_STUDY, Spec
from search.config.sources import with_features
from search.config.spec import FeatureModel
from trainables.data.dataset import Dataset
from trainables.errors import InputError


def adapted(spec: Spec, dataset: Dataset) -> tuple[Spec, Dataset]:
    """If the `small_study` block applies, return its spec and the dataset with features.

    Simulated images never trigger the block, because they demonstrate the search space's main keys.
    """
    if not spec.small_study:
        return spec, dataset
    block, other = spec.small_study
    is_small = dataset.images and len(dataset.answers.objects) <= block.most_images
    if not (dataset.features or (is_small and not spec.data.simulate)):
        return spec, dataset
    reason = "The objects have features" if dataset.features else "There are few images"
    if not dataset.features:
        model, dataset = _with_first_model(block.feature_models, dataset)
        other = replace(other, data=other.data.model_copy(update={"features": model}))
    return other, dataset.noting(
        f"{reason}, so the search space's {SMALL_STUDY} block applies, and the models use "
        f"features. --set {SMALL_STUDY}=null turns this off."
    )


def _with_first_model(names: Sequence[str], dataset: Dataset) -> tuple[FeatureModel, Dataset]:
    """Return the first pretrained model that is available, and the dataset with its features."""
    models = [FeatureModel(model=name) for name in names]
    for model, instead in pairwise(models):
        try:
            return model, with_features(dataset, model)
        except InputError as error:
            reason = error.faults[0].removeprefix("data.features.model: ")  # Nobody set that key.
            dataset = dataset.noting(
                f"The search uses {instead.model} as features instead, since {reason}"
            )
    return models[-1], with_features(dataset, models[-1])
