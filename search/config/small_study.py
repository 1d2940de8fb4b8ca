"""A study of few images is too small to train an image encoder on, so it is given features."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from search.config.parsing import SMALL_STUDY, Spec
from search.config.sources import with_features
from search.config.spec import FeatureModel
from trainables.data.dataset import Dataset
from trainables.errors import InputError


def adapted(spec: Spec, dataset: Dataset) -> tuple[Spec, Dataset]:
    """Return the spec of the block `small_study` and the dataset with features, if it applies.

    Simulated answers are the examples of a search space's own keys, and stay with those.
    """
    if not spec.small_study:
        return spec, dataset
    block, other = spec.small_study
    is_small = dataset.images and len(dataset.answers.objects) <= block.most_images
    if not (dataset.features or (is_small and not spec.data.simulate)):
        return spec, dataset
    reason = "have features" if dataset.features else "are few"
    if not dataset.features:
        model, dataset = _with_first_model(block.feature_models, dataset)
        other = replace(other, data=other.data.model_copy(update={"features": model}))
    return other, dataset.noting(
        f"The objects {reason}, so the space's {SMALL_STUDY} block applies, and models read "
        f"features. --set {SMALL_STUDY}=null turns it off."
    )


def _with_first_model(names: Sequence[str], dataset: Dataset) -> tuple[FeatureModel, Dataset]:
    """Return the first of the pretrained models that can be had, and the dataset with features."""
    models = [FeatureModel(model=name) for name in names]
    for model, instead in pairwise(models):
        try:
            return model, with_features(dataset, model)
        except InputError as error:
            reason = error.faults[0].removeprefix("data.features.model: ")  # Nobody set that key.
            dataset = dataset.noting(
                f"The search goes on with {instead.model} as features, since {reason}"
            )
    return models[-1], with_features(dataset, models[-1])
