"""What only some models can do, as protocols to test for with `isinstance`.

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
    """A model that fixes distances and not directions. The axes of any other mean something."""

    def on_principal_axes(self) -> Self:
        """Return the model with each view centred and rotated, and the same predictions."""


@runtime_checkable
class HasIntervals(Protocol):
    """A model with 95% intervals. Each method returns the low ends stacked on the high ends."""

    def probability_intervals(self, triplets: Indices, worker: Indices) -> Floats: ...

    def similarity_intervals(self, first: Indices, second: Indices) -> Floats:
        """Return the intervals of `log_similarities`."""

    def point_intervals(self) -> Floats: ...


@runtime_checkable
class HasGradients(Protocol):
    """A model of one view that differentiates its predictions by the objects' coordinates."""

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
        """It includes faint axes, and is None for a variant with another kernel or prior."""


@dataclass(frozen=True)
class WorkerTrait:
    """A number that a model learns about each worker, as a `column` of its table of workers.

    `low` and `high` name the columns of its 95% interval. `heading` stands over it in a table, and
    `title` over its figure. Traits that are shares add up to 1 for each worker. Any other is a
    positive factor by which workers are ranked, on one scale only within a connected component.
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

        The axes are those of all views. It is None for a variant in which workers do not differ.
        """

    def with_worker_weights(self, weights: Floats) -> Self: ...


@runtime_checkable
class EmbedsNewObjects(Protocol):
    """A model that can embed an object which no answer shows.

    One that reads features also has `has_features(objects, features)`, which marks those of its
    objects for which it was fitted to these very features.
    """

    @property
    def reads(self) -> Literal["images", "features"] | None:
        """What it needs of a new object. It is None for a variant that cannot embed one."""

    def with_objects(self, inputs: Any) -> Self:
        """Return the model with new objects after its own, given their pixels or features."""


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
