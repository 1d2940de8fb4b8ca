"""Optional capabilities of models, as protocols to test for with `isinstance`.

A class has a capability if it has the members: it need not inherit from the protocol.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, runtime_checkable

from trainables.data.answers import Answers, Floats, Indices
from trainables.data.images import Pixels
from trainables.settings import Configuration


@runtime_checkable
class Rotatable(Protocol):
    """A model whose predictions depend only on distances, so that its axes may be rotated.

    The axes of a model without this capability have a meaning of their own.
    """

    def on_principal_axes(self) -> Self:
        """Return the model with each view centred and rotated, and the same predictions."""


@runtime_checkable
class HasIntervals(Protocol):
    """A model with 95% intervals. Each method returns the lower and upper bounds, stacked."""

    def probability_intervals(self, triplets: Indices, worker: Indices) -> Floats: ...

    def similarity_intervals(self, first: Indices, second: Indices) -> Floats:
        """Return the intervals of `log_similarities`."""

    def point_intervals(self) -> Floats: ...


@runtime_checkable
class HasGradients(Protocol):
    """A single-view model that can differentiate its predictions by the objects' coordinates."""

    def coordinate_gradients(self, answers: Answers) -> Iterator[Floats]:
        """Yield the (answers, pairs, dim) gradients of `log_probabilities`.

        There is one array for the first object of each triplet, one for the second, and one for
        the third.
        """

    def coordinate_covariances(
        self, answers: Answers, configuration: Configuration
    ) -> Floats | None:
        """Return the (objects, dim, dim) covariances, or None if they would take too long."""


@dataclass(frozen=True, eq=False)
class StudentEmbedding:
    """Mean coordinates, the scale of their normal prior, and the kernel's degrees of freedom."""

    points: Floats  # (objects, axes)
    prior_sd: Floats  # (axes,)
    alpha: float


@runtime_checkable
class HasStudentEmbedding(Protocol):
    """A model that learns a Student-t kernel and a prior on the coordinates."""

    @property
    def student_embedding(self) -> StudentEmbedding | None:
        """The embedding with all its axes, or None if the variant has another kernel or prior."""


@dataclass(frozen=True)
class WorkerTrait:
    """A number that a model learns about each worker, as a `column` of its table of workers.

    `low` and `high` name the columns of its 95% interval. The report shows `heading` above the
    trait's column and `title` above its figure. Traits with `is_share` add up to 1 for each worker.
    Any other trait is a positive factor by which workers are ranked, and its values are comparable
    only within a connected component.
    """

    column: str
    low: str
    high: str
    heading: str
    title: str
    is_share: bool = False


@runtime_checkable
class HasWorkerTraits(Protocol):
    """A model that can learn numbers about each worker, such as an ability."""

    @property
    def worker_traits(self) -> Sequence[WorkerTrait]: ...

    def worker_intervals(
        self, answers: Answers, configuration: Configuration
    ) -> Mapping[str, Floats]:
        """Return the `low` and `high` columns of the traits, with the embedding held fixed."""


@runtime_checkable
class HasWorkerWeights(Protocol):
    """A model in which workers can weight the dimensions differently."""

    @property
    def worker_weights(self) -> Floats | None:
        """The (workers, axes) weights on squared differences, or (workers, axes, axes) matrices.

        The axes of all views are concatenated. The value is None for a variant in which all workers
        have the same weights.
        """

    def with_worker_weights(self, weights: Floats) -> Self: ...


@runtime_checkable
class EmbedsNewObjects(Protocol):
    """A model that can embed new objects, which appear in no answer.

    A model that reads features also has the method `has_features(objects, features)`. It returns
    True for each of the given objects that had the same features during the fit.
    """

    @property
    def reads(self) -> Literal["images", "features"] | None:
        """The input needed to embed a new object, or None if the variant cannot embed one."""

    def with_objects(self, inputs: Any) -> Self:
        """Return a copy with new objects appended, given their pixels or features."""


@runtime_checkable
class ReadsImages(EmbedsNewObjects, Protocol):
    """A model that reads square images of `image_size` pixels."""

    @property
    def image_size(self) -> int: ...

    def embed(self, images: Pixels) -> Floats:
        """Return the coordinates of images, with the shape (images, views, dim)."""


def new_object_input(model: object) -> Literal["images", "features"] | None:
    """Return what a model needs to embed a new object, or None if it cannot."""
    return model.reads if isinstance(model, EmbedsNewObjects) else None


def worker_traits(model: object) -> Sequence[WorkerTrait]:
    return model.worker_traits if isinstance(model, HasWorkerTraits) else ()


def worker_weights(model: object) -> Floats | None:
    return model.worker_weights if isinstance(model, HasWorkerWeights) else None
