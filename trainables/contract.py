"""What a model family provides to a search, and all that a search knows about one.

A `Family` turns a pack of `Fit`s on some `Folds` into `Report`s, and loads the `Model` in a report.
What only some models can do is in `capabilities`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, final

import numpy as np
import pandas as pd

from trainables import devices
from trainables.citations import Citation
from trainables.data.answers import UNKNOWN, Answers, Floats, Indices, Mask
from trainables.data.features import Vectors
from trainables.data.images import Pixels
from trainables.settings import Configuration, Setting

#: The names that the tables of a model may have.
MODEL_TABLES = ("embedding", "objects", "workers", "axes")
#: A checkpoint is followed by this long a pause, so that storing them takes little of the time.
CHECKPOINT_SECONDS_PER_BYTE = 2e-7
#: The user's own Python files: by folder and then by path within it, the content of each.
Modules = Mapping[str, Mapping[str, bytes]]


@dataclass(frozen=True, eq=False)
class Folds:
    """The answers that fits work on, and for each fold a mask of those that are held out.

    A fit trains on all other answers, except those that are `left_out` of its fold. `images` and
    `features` follow `answers.objects`, and `files` has what each `Setting.fetch` returned, by the
    hyperparameter's value. `with_average_worker` scores each held-out answer again, as if the
    average worker had given it. `modules` hold the code of custom estimators.
    """

    answers: Answers
    held_out: Sequence[Mask]
    left_out: Sequence[Mask] | None = None
    images: Pixels | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    with_average_worker: bool = False
    features: Vectors | None = None
    modules: Modules = field(default_factory=dict)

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
    With `checkpoints_on_demand`, its reports have `take_checkpoint` in place of a `checkpoint`.
    """

    trial: int
    fold: int
    configuration: Configuration
    seed: int
    keep_model: bool = False
    checkpoint: bytes | None = field(default=None, repr=False)
    checkpoints_on_demand: bool = field(default=False, repr=False)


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
    #: Returns a checkpoint of this step, until the fit takes its next.
    take_checkpoint: Callable[[], bytes] | None = field(default=None, repr=False)


class Model(ABC):
    """A fitted model. Objects and workers go by their indices in the answers of its fit."""

    @abstractmethod
    def log_probabilities(self, triplets: Indices, worker: Indices) -> Floats:
        """Return a row for each of the (answers, 3) triplets, and a column for each of its `PAIRS`.

        The index UNKNOWN stands for the average worker or object.
        """

    @abstractmethod
    def tables(self, answers: Answers) -> Mapping[str, pd.DataFrame]:
        """Return what was learnt under the ids of `answers`, as some of the `MODEL_TABLES`."""

    @final
    def for_average_worker(self, triplets: Indices) -> Floats:
        """Return the `log_probabilities` of triplets that are put to the average worker."""
        return self.log_probabilities(triplets, np.full(len(triplets), UNKNOWN))


class MapModel(Model):
    """A fitted model with an embedding of the objects, and so with a map and similarities."""

    @property
    @abstractmethod
    def points(self) -> Floats:
        """The objects' coordinates, with the shape (objects, views, dim)."""

    @property
    @abstractmethod
    def dimensions(self) -> int:
        """The number of dimensions that the model really uses."""

    @abstractmethod
    def log_similarities(self, first: Indices, second: Indices) -> Floats:
        """Return how alike the average worker finds pairs of objects. An object with itself: 0."""

    @abstractmethod
    def to_bytes(self) -> bytes:
        """Return the state that `Family.load` reads."""

    @property
    def beside_distance(self) -> str | None:
        """A sentence that says what the similarities depend on besides distance, if anything."""
        return None


@dataclass(frozen=True)
class Description:
    """What is known of a configuration's model before it is fitted."""

    #: The variant's name in the leaderboard's column `description`, in at most 38 characters.
    plain_name: str
    #: The end of the sentence "The selected model is ...", without code names.
    phrase: str = "an embedding"
    #: The sentences that follow that one in a paper's methods, in the past tense.
    in_words: str = ""
    #: What the methods call the family's models, in the plural.
    kind: str = "other models"
    #: What each hyperparameter means, for the methods' table. Those in `in_words` are left out.
    meanings: Mapping[str, str] = field(default_factory=dict)
    #: The works that such a paper should cite.
    citations: Sequence[Citation] = ()
    #: Whether the family's paper sets out to beat this model.
    is_baseline: bool = False
    #: The name under which a paper's table shows the best of several similar variants.
    method: str | None = None
    #: Whether the model needs a worker column, and whether it has `worker_weights`.
    models_workers: bool = False
    has_worker_weights: bool = False
    #: Whether the model is a `MapModel`, with how many views, and whether it is `Rotatable`.
    has_map: bool = True
    views: int = 1
    is_rotatable: bool = True
    #: The most reports that one fit makes.
    steps: int = 1


@dataclass(frozen=True)
class Size:
    """The size of a study. `dimensions` is the number that a finished fit to it has used."""

    objects: int
    workers: int
    dimensions: int | None = None

    @classmethod
    def of(cls, answers: Answers, dimensions: int | None = None) -> Self:
        return cls(len(answers.objects), len(answers.workers), dimensions)


@dataclass(frozen=True)
class Cost:
    """An estimate of what a fit takes."""

    #: The number of parameters, which decides which of two models is simpler.
    parameters: int = 0
    #: The bytes that the parameters take on a CPU, not counting the answers.
    memory: int = 0
    #: The part of the model that would slow a search down, if any, for `search.skip_slow`.
    slow_part: str | None = None


@dataclass(frozen=True)
class Scheduling:
    """How a family's fits are best run."""

    #: Whether `gpus: auto` gives its trials a GPU.
    wants_gpu: bool = False
    #: Whether a GPU fits a whole pack at once, so that packs there should be large.
    batches: bool = False
    #: With at least this many answers, an idle GPU is faster than the CPU core that drives it.
    gpu_from_answers: float = math.inf
    #: Whether a fit may take minutes. Such trials are also pruned for lagging far behind those of
    #: other variants, and their final fits are kept for a run that is extended.
    has_long_fits: bool = False
    #: Whether its fits can run side by side on the threads of one process.
    is_thread_safe: bool = False
    #: Tries this process's GPU as the fits would use it, and says why if that fails.
    gpu_fault: Callable[[], str | None] = devices.gpu_fault


class Family(ABC):
    """A family of models. It must be cheap to import and to pickle: do heavy imports in `fit`."""

    name: str
    settings: Sequence[Setting]
    scheduling = Scheduling()

    @abstractmethod
    def variant(self, switches: Configuration) -> str:
        """Return the name of the variant that these values of the switches select."""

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

    def describe(self, configuration: Configuration) -> Description:
        """Describe a configuration. Any hyperparameter but the switches may be left out."""
        return Description(self.name)

    def cost(self, configuration: Configuration, size: Size) -> Cost:
        return Cost()

    def resolve(self, configuration: Configuration) -> Configuration:
        """Return the configuration with the values that depend on other values worked out."""
        return configuration

    @final
    def reads_features(self, configuration: Configuration) -> bool:
        """Say whether a configuration embeds objects by their features, which it then needs."""
        return any(configuration.get(key.name) in key.reads_features for key in self.settings)

    @final
    def reads_images(self, configuration: Configuration) -> bool:
        return any(configuration.get(key.name) in key.reads_images for key in self.settings)

    @final
    def fit_model(
        self,
        configuration: Configuration,
        answers: Answers,
        seed: int,
        images: Pixels | None = None,
        device: str = "cpu",
        files: Mapping[str, bytes] | None = None,
        features: Vectors | None = None,
        modules: Modules | None = None,
    ) -> tuple[Model | None, Report]:
        """Fit one model to all of some answers, in this process, as a search's trial would.

        Return the model and the fit's last report. If the fit fails, there is only the report.
        """
        nothing = [np.zeros(len(answers), bool)]
        folds = Folds(answers, nothing, images=images, files=files or {}, features=features)
        folds = replace(folds, modules=modules or {})
        with devices.torch_defaults():
            for reports in self.fit([Fit(0, 0, configuration, seed, True)], folds, (), device):
                last = reports[0]
        return self.load(last.state) if last.state else None, last
