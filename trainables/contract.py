"""What a model family provides to a search, and all that a search knows about one.

A `Family` turns a pack of `Fit`s on some `Folds` into `Report`s, and loads the `Model` in a report.
A model declares what it can do by its base class, and by overriding the members that have defaults.
"""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from trainables import devices
from trainables.citations import Citation
from trainables.data.answers import UNKNOWN, Answers, Floats, Indices, Mask
from trainables.data.features import Vectors
from trainables.data.images import Pixels
from trainables.settings import Configuration, Setting


@dataclass(frozen=True, eq=False)
class Folds:
    """The answers that fits work on, and for each fold a mask of those that are held out.

    A fit trains on all other answers, except those that are `left_out` of its fold. `images` and
    `features` follow `answers.objects`, and `files` has what each `Setting.fetch` returned, by the
    setting's value. `with_average_worker` scores each held-out answer again, as if the average
    worker had given it.
    """

    answers: Answers
    held_out: Sequence[Mask]
    left_out: Sequence[Mask] | None = None
    images: Pixels | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    with_average_worker: bool = False
    features: Vectors | None = None

    def trains(self, fold: int) -> Mask:
        return ~(self.held_out[fold] | (self.left_out[fold] if self.left_out else False))

    def training(self, fold: int) -> Answers:
        return self.answers.take(self.trains(fold))

    def validation(self, fold: int) -> Answers:
        held_out = self.answers.take(self.held_out[fold])
        if not self.with_average_worker:
            return held_out
        worker = np.concatenate([held_out.worker, np.full(len(held_out), UNKNOWN)])
        return replace(held_out, triplets=np.tile(held_out.triplets, (2, 1)), worker=worker)


@dataclass(frozen=True)
class Fit:
    """One trial on one fold. `keep_model` asks for the fitted model's state in the last report.

    With the `checkpoint` of one of its own reports, the fit goes on from the step after that one.
    """

    trial: int
    fold: int
    configuration: Configuration
    seed: int
    keep_model: bool = False
    checkpoint: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Report:
    """The result of one step of a fit, or the reason why the fit failed.

    `log_probabilities` are the fold's held-out answers under the model as it now stands. A fit that
    takes several steps, such as epochs, sets `done` on the last one only, and may add a
    `checkpoint` to any other. A `warning` is a sentence about the finished model. A `batched`
    fit ran beside others on a GPU, and its `seconds` are a share of their time. `dimensions` is
    that of the fit's `MapModel`.
    """

    trial: int
    fold: int
    seconds: float
    # Tune formats every result for a log that nobody reads, so all that is large has no repr.
    log_probabilities: Floats | None = field(default=None, repr=False)
    done: bool = True
    converged: bool = True
    state: bytes | None = field(default=None, repr=False)
    error: str | None = None
    checkpoint: bytes | None = field(default=None, repr=False)
    warning: str | None = None
    batched: bool = False
    dimensions: int | None = None


@dataclass(frozen=True)
class WorkerTrait:
    """A number that a model learns about each worker, as a `column` of its table of workers.

    `low` and `high` name the columns of its 95% interval. `heading` stands over it in a table, and
    `title` over its figure. Traits that are shares add up to 1 for each worker. Any other is a
    positive factor by which workers are ranked, on one scale only within a group of objects.
    """

    column: str
    low: str
    high: str
    heading: str
    title: str
    is_share: bool = False


class Model(ABC):
    """A fitted model. Objects and workers go by their indices in the answers of its fit."""

    @abstractmethod
    def log_probabilities(self, triplets: Indices, worker: Indices) -> Floats:
        """Return a row for each of the (answers, 3) triplets, and a column for each of its `PAIRS`.

        The index UNKNOWN stands for the average worker or object.
        """

    @abstractmethod
    def tables(self, answers: Answers) -> Mapping[str, pd.DataFrame]:
        """Return what was learnt under the ids of `answers`, by the names in `Family.tables`."""

    def probability_intervals(self, triplets: Indices, worker: Indices) -> Floats | None:
        """Return the probabilities' 95% intervals as (2, answers, pairs), if the model has any."""
        return None

    def for_average_worker(self, triplets: Indices) -> Floats:
        """Return the `log_probabilities` of triplets that are put to the average worker."""
        return self.log_probabilities(triplets, np.full(len(triplets), UNKNOWN))


class MapModel(Model):
    """A fitted model that places objects, and so has a map and similarities."""

    @property
    @abstractmethod
    def points(self) -> Floats:
        """The objects' coordinates, with the shape (objects, views, dim)."""

    @abstractmethod
    def log_similarities(self, first: Indices, second: Indices) -> Floats:
        """Return how alike the average worker finds pairs of objects. An object with itself: 0."""

    @abstractmethod
    def to_bytes(self) -> bytes:
        """Return the state that `Family.load` reads."""

    def on_principal_axes(self) -> Self:
        """Return the model with each view centred and rotated, and every prediction as it was.

        A model whose axes mean something keeps this default, which leaves them as they are.
        """
        return self

    def point_intervals(self) -> Floats | None:
        """Return the low and the high ends of the `points`' 95% intervals, if the model has any."""
        return None

    def place_slopes(self, answers: Answers) -> Iterator[Floats]:
        """Yield the (answers, pairs, dim) slopes of `log_probabilities` by an object's place.

        That is the first object of each triplet, then the second, and then the third.
        """
        raise NotImplementedError

    def place_covariances(self, answers: Answers, configuration: Configuration) -> Floats | None:
        """Return the (objects, dim, dim) uncertainty of places, if it has no `point_intervals`."""
        return None

    def similarity_intervals(self, first: Indices, second: Indices) -> Floats | None:
        """Return the 95% intervals of `log_similarities` as (2, pairs), if the model has any."""
        return None

    @property
    def reads(self) -> Literal["images", "features"] | None:
        """What it can place an object by, without any answer about that object."""
        return None

    def with_objects(self, known: Any) -> Self:
        """Return the model with further objects after its own, placed by what it `reads`."""
        raise NotImplementedError

    def has_features(self, objects: Indices, features: Vectors) -> Mask:
        """Say of some of its objects whether these are the features that it read for them."""
        raise NotImplementedError

    @property
    @abstractmethod
    def dimensions(self) -> int:
        """How many dimensions it really uses."""

    @property
    def has_own_axes(self) -> bool:
        """Whether its axes mean something, so that not even a picture should rotate them."""
        return False

    @property
    def beside_distance(self) -> str | None:
        """A sentence on what its similarities depend on beside distances, if anything."""
        return None

    @property
    def learns_viewpoints(self) -> bool:
        """Whether what it learns of a worker is a viewpoint alone, and nothing of their care.

        Then a worker's care is judged from that viewpoint, and otherwise from the average worker's.
        """
        return False

    @property
    def worker_weights(self) -> Floats | None:
        """How much each worker attends to the axes of all views, if workers differ in that.

        It is (workers, axes) weights on squared differences, or (workers, axes, axes) matrices.
        """
        return None

    def with_worker_weights(self, weights: Floats) -> Self:
        """Return the model with other `worker_weights`, and all else as it was."""
        raise NotImplementedError

    @property
    def worker_traits(self) -> Sequence[WorkerTrait]:
        """The columns of its table of workers that a report shows."""
        return ()

    def worker_intervals(
        self, answers: Answers, configuration: Configuration
    ) -> Mapping[str, Floats]:
        """Return the `low` and `high` columns of its traits, with the objects' places as given."""
        return {}


class ImageModel(MapModel):
    """A fitted model that also places new objects, by square images of `image_size` pixels."""

    image_size: int

    @property
    def reads(self) -> Literal["images"]:
        return "images"

    @abstractmethod
    def embed(self, images: Pixels) -> Floats:
        """Return the coordinates of images, with the shape (images, views, dim)."""


class Family(ABC):
    """A family of models. It must be cheap to import and to pickle: do heavy imports in `fit`."""

    name: str
    settings: Sequence[Setting]
    #: The names of all tables that one of its models may have.
    tables: Sequence[str] = ("embedding",)
    #: The works that a paper which uses the family should cite.
    citations: Sequence[Citation] = ()
    #: Whether its models are `MapModel`s.
    has_map = False
    #: Whether `gpus: auto` should give its trials a GPU.
    wants_gpu = False
    #: Whether a GPU fits a whole pack at once, so that packs there should be large.
    batches = False
    #: Whether a trial may be pruned for lagging far behind those of the family's other variants.
    prunes_across_variants = False

    @abstractmethod
    def variant(self, switches: Configuration) -> str:
        """Return the name of the variant that these values of the switch settings select."""

    @abstractmethod
    def fit(
        self, pack: Sequence[Fit], folds: Folds, stopped: Container[int], device: str
    ) -> Iterator[list[Report]]:
        """Run a pack in any order or side by side, each trial's folds in the order given.

        Yield wherever a decision could save work, with at most one report per trial. Between
        yields `stopped` may grow: those trials get no further work. A fit that raises is a report
        with an error, and ends its own trial only. Results depend on the fit alone, not the pack,
        except for rounding on a GPU.
        """

    @abstractmethod
    def load(self, state: bytes) -> Model:
        """Return the model in a report's `state`, which is a safetensors file."""

    def fit_model(
        self,
        configuration: Configuration,
        answers: Answers,
        seed: int,
        images: Pixels | None = None,
        device: str = "cpu",
        files: Mapping[str, bytes] | None = None,
        features: Vectors | None = None,
    ) -> tuple[Model | None, Report]:
        """Fit one model to all of some answers, in this process, as a search's trial would.

        Return the model and the fit's last report. If the fit fails, there is only the report.
        """
        nothing = [np.zeros(len(answers), bool)]
        folds = Folds(answers, nothing, images=images, files=files or {}, features=features)
        with devices.torch_defaults():
            for reports in self.fit([Fit(0, 0, configuration, seed, True)], folds, (), device):
                last = reports[0]
        return self.load(last.state) if last.state else None, last

    def models_workers(self, switches: Configuration) -> bool:
        """Say whether a variant needs a worker column."""
        return False

    def has_viewpoints(self, switches: Configuration) -> bool:
        """Say whether a variant's models have `worker_weights`."""
        return False

    def plain_name(self, switches: Configuration) -> str:
        """Return what stands beside a variant's code for a newcomer, in at most 32 letters."""
        return self.name

    def in_words(self, configuration: Configuration) -> str:
        """Return some sentences that describe a configuration's model in a paper's methods."""
        return ""

    def reference_models(
        self, dimensions: int, has_workers: bool
    ) -> Mapping[str, Sequence[Configuration]]:
        """Return quick configurations by which numbers of dimensions can be compared, if any.

        Under each model's description are its configurations, in order of the penalty on the
        embedding. Nothing but the size of the embedding may change with `dimensions`.
        """
        return {}

    def for_many_fits(self, dimensions: int, has_workers: bool) -> Configuration | None:
        """Return a quick configuration whose model has `place_slopes`, to compare conditions."""
        return None

    def reads_features(self, configuration: Configuration) -> bool:
        """Say whether a configuration places objects by their features, which it then needs."""
        return any(configuration.get(each.name) in each.reads_features for each in self.settings)

    def is_slow(self, switches: Configuration, objects: int, workers: int) -> str | None:
        """Name what a variant would fit that holds up a search, for `search.skip_slow`."""
        return None

    def is_baseline(self, switches: Configuration) -> bool:
        """Say whether a variant is one that the family's paper sets out to beat."""
        return False

    def method(self, switches: Configuration) -> str:
        """Return the name under which a paper's table shows the best of several like variants."""
        return self.variant(switches) if self.is_baseline(switches) else self.name

    def resolve(self, configuration: Configuration) -> Configuration:
        """Return the configuration with the values that depend on other values worked out."""
        return configuration

    def as_fitted(self, configuration: Configuration, dimensions: int) -> Configuration:
        """Return the configuration whose size a fit has that uses so many dimensions."""
        return configuration

    def views(self, configuration: Configuration) -> int:
        """Return the number of views in the `points` of a configuration's model."""
        return 1

    def steps(self, configuration: Configuration) -> int:
        """Return the most reports that one fit makes."""
        return 1

    def parameters(self, configuration: Configuration, objects: int, workers: int) -> int:
        """Estimate how many numbers a fit learns, which tells the simpler of two models."""
        return 0

    def memory(self, configuration: Configuration, objects: int, workers: int) -> int:
        """Estimate how many bytes a fit on a CPU takes for what it learns, beside its answers."""
        return 0

    def gains_from_gpu(self, answers: int) -> bool:
        """Say whether, with so many answers, an idle GPU outdoes the core that drives it."""
        return False

    def gpu_fault(self) -> str | None:
        """Try this process's GPU as the family's fits would use it, and say why if it fails."""
        return devices.gpu_fault()
