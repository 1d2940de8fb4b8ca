"""One model of any variant, as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from search.config.sources import fetch_files, load_study
from search.config.summary import about_groups, about_workers
from search.config.user_code import find_modules, require_estimators
from search.errors import RunError
from search.store import models
from trainables.contract import Folds, MapModel
from trainables.data.readers.ids import are_integers
from trainables.data.readers.rows import notices_on
from trainables.errors import InputError, unknown_keys
from trainables.fitted.model import FittedModel
from trainables.fitted.new_objects import NewObjects, coordinates_table
from trainables.registry import FAMILIES
from trainables.stats.metrics import most_probable
from trainables.stats.pooling import with_pooling_shown
from tripletune import _tables
from tripletune._inputs import (
    FileName,
    SideTable,
    Source,
    as_features,
    as_path,
    data_spec,
    with_answers,
)
from tripletune._inputs.arrays import are_chosen_ids, labels_in
from tripletune._notices import notify
from tripletune._predicting import Predictions
from tripletune._settings import (
    DEFAULT_VARIANT,
    family_and_switches,
    hyperparameter_names,
    inputs_of,
    seed_of,
    variant_for,
)

#: The model's tables that an estimator keeps, and the id column of each.
_TABLES = {"embedding": "object", "objects": "object", "workers": "worker", "axes": "axis"}
_UNCONVERGED = "The fit did not converge. Raise max_iterations, or use stronger penalties."


class TripletEmbedding(BaseEstimator):  # type: ignore[misc]
    """An embedding of objects, fitted to triplet comparisons.

    A worker picks a pair (i, j) of a triplet as the most similar with a probability proportional to
    a kernel of the pair's distance d. The kernel is exp(-d^2) for STE, and
    (1 + d^2 / alpha)^(-(alpha + 1) / 2) for t-STE [1].

    The crowd variants scale d^2 by the worker's ability and the objects' difficulty [2]. The
    multiview variants learn several embeddings, called views, which each worker weights
    differently [3]. The Bayesian variants learn their own penalties and number of dimensions, and
    give intervals.

    Without images, a multiview variant learns free coordinates for each object. With
    `encoder="features"`, it computes them from the features that were given to `read_answers`.

    Parameters
    ----------
    variant
        The model, as named in the leaderboard's `variant` column, such as `crowd-tste-s`, `bayes-w`
        or `multiview-2`.
    dim
        The number of dimensions, or its maximum for a Bayesian variant. None selects the default of
        the model family.
    random_state
        The seed of the fit. With None, each fit uses a new seed.
    device
        `cpu`, or `cuda` for a GPU.
    **settings
        Any other hyperparameter of the model family, named as in a search space, such as `lambda0`
        or `epochs`. For a custom model, pass `estimator` and the estimator's arguments, and give
        `variant` any new name.

    Attributes
    ----------
    embedding_ : pandas.DataFrame
        The objects' coordinates, indexed by id.
    workers_, objects_ : pandas.DataFrame or None
        The parameters learnt for each worker, such as ability, and for each object, such as
        difficulty. Each is None if the variant has no such parameters.
    axes_ : pandas.DataFrame or None
        For a Bayesian variant, a row for each axis in use, with its share of the variance and the
        objects at its two ends.

    Examples
    --------
    >>> import tripletune as tt
    >>> answers = tt.simulate(objects=20, answers=4000).answers
    >>> model = tt.TripletEmbedding("crowd-tste-s", dim=2, lambda0=0.1).fit(answers[:3000])
    >>> model.embedding_.loc["object07"].index.tolist(), model.score(answers[3000:]) > 0.65
    (['x1', 'x2'], True)

    References
    ----------
    [1] L. van der Maaten and K. Weinberger. Stochastic Triplet Embedding. MLSP 2012.
    [2] J. Li, L. R. Endo and H. Kashima. Label Aggregation for Crowdsourced Triplet Similarity
        Comparisons. ICONIP 2021.
    [3] X. Lu, J. Li, K. Takeuchi and H. Kashima. Multiview Representation Learning from
        Crowdsourced Triplet Comparisons. WWW 2023.
    """

    embedding_: pd.DataFrame
    workers_: pd.DataFrame | None
    objects_: pd.DataFrame | None
    axes_: pd.DataFrame | None
    #: The value of `y` that stands for each option, and whether `predict` uses the same coding as
    #: the `y` of the last fit.
    _labels: NDArray[Any] | None = None
    _knows_y = False

    def __init__(
        self,
        variant: str = DEFAULT_VARIANT,
        *,
        dim: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        device: str = "cpu",
        **settings: Any,
    ) -> None:
        self.variant, self.dim, self.random_state, self.device = variant, dim, random_state, device
        self._named = list(settings)
        for name, value in settings.items():
            setattr(self, name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the estimator's parameters, including any further hyperparameters given to it.

        >>> import tripletune as tt
        >>> tt.TripletEmbedding(lambda0=0.5).get_params()["lambda0"]
        0.5
        """
        names = [*self._named, *(name for name in hyperparameter_names() if name in vars(self))]
        return {**super().get_params(deep), **{name: getattr(self, name) for name in names}}

    def set_params(self, **params: Any) -> Self:
        """Set the estimator's parameters, or hyperparameters of any model family.

        >>> import tripletune as tt
        >>> tt.TripletEmbedding().set_params(variant="ste", lambda0=0.5)
        TripletEmbedding(lambda0=0.5, variant='ste')
        """
        if faults := unknown_keys(
            "", params, dict.fromkeys([*self.get_params(), *hyperparameter_names()])
        ):
            raise InputError(*faults)
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def fit(self, X: Source, y: ArrayLike | None = None) -> Self:
        """Fit the model to answers, in this process.

        Parameters
        ----------
        X
            A data frame or a file in a recognised layout, or an array with the columns anchor,
            chosen and other.
        y
            The responses, if `X` is an array or has the columns `anchor`, `left` and `right`. As in
            cblearn, True or 1 means that the first option (the second column) was chosen, and False
            or -1 that the second option was. `y` may also hold the chosen ids, "left" and "right",
            or signed counts of votes with 0 for a tie. The codes 0 and 1, or 1 and 2, are ambiguous
            and raise an error. If `X` has its own answers, `y` must equal them or be omitted.

        Examples
        --------
        >>> import tripletune as tt
        >>> triplets, nearer = [[1, 2, 30], [2, 30, 1]], [True, False]
        >>> tt.TripletEmbedding(dim=1).fit(triplets, nearer).embedding_.index.tolist()
        [1, 2, 30]
        """
        if self.device not in ("cpu", "cuda"):
            raise InputError(f"device must be cpu or cuda, got {self.device!r}.")
        settings = self.get_params()
        family, switches = family_and_switches(self.variant, settings)
        keys, frame = with_answers({}, X, y)
        if not family.reads_features({**settings, **switches}):  # Skip computing unused features.
            keys.pop("features", None)
            if not any(setting.reads_images for setting in family.settings):
                keys = {key: keys[key] for key in keys.keys() - {"images", "simulate"}}
        rows, dataset = load_study(data_spec(keys, frame), frame=frame, brief=True)
        dataset.require_direction()
        inputs = inputs_of(dataset, Folds(answers := dataset.answers, []))
        variant, seed = variant_for(self.variant, settings, inputs), seed_of(self.random_state)
        configuration = variant.configuration({})
        notify(
            [
                dataset.reversal,
                *rows.warnings,
                *notices_on(rows),
                *dataset.notices,
                *about_workers(answers),
            ]
        )
        notify(about_groups(answers) if not variant.all_embed_new else [])

        source = Path(type(self).__name__)
        named_files, modules = fetch_files([variant], source), find_modules([variant], source)
        require_estimators([variant], modules, source)
        images = inputs.images if variant.reads_images else None
        _, report = family.fit_model(
            configuration, answers, seed, images, self.device, named_files, inputs.features, modules
        )
        if report.state is None:
            raise RunError(f"The fit of {variant.name} failed: {report.error}.")
        notify([report.warning, None if report.converged else _UNCONVERGED])
        fitted = FittedModel.of_fit(
            family.name,
            variant.name,
            configuration,
            seed,
            report.state,
            answers,
            names=dataset.names,
            integer_ids=dataset.integer_ids,
            features=dataset.features.origin if dataset.features else {},
        )
        self._take(fitted, fitted.model.tables(answers))
        if y is not None:
            self._labels = labels_in(y, rows)
            self._knows_y = self._labels is not None or are_chosen_ids(y, rows)
        return self

    def fit_transform(self, X: Source, y: ArrayLike | None = None) -> pd.DataFrame:
        """Fit the model, and return its `embedding_`.

        >>> import tripletune as tt
        >>> tt.TripletEmbedding(dim=3).fit_transform(tt.simulate(objects=8).answers).shape
        (8, 3)
        """
        return self.fit(X, y).embedding_

    def predict(self, X: Source) -> "pd.Series[Any]":
        """Return the most probable answer to each row: the id of the chosen or the odd object.

        `X` need not contain answers. An unknown worker or object is treated as the average one. The
        result is missing for a row that is not a valid question, or whose objects lie in different
        connected components of the training data. If the model was fitted with a `y` that codes the
        options by position, such as True and False, the predictions use the same codes.

        A ranking or a row of votes gives one result for each answer that is derived from it.

        >>> import tripletune as tt
        >>> model = tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]] * 10)
        >>> model.predict([[1, 3, 2]]).tolist()
        [2]
        >>> model.fit([[1, 2, 3], [2, 3, 1]] * 10, [True, False] * 10).predict([[1, 3, 2]]).tolist()
        [False]
        """
        asked = self._ask(X)
        return asked.choices() if self._labels is None else asked.labels(self._labels)

    def predict_proba(self, X: Source) -> pd.DataFrame:
        """Return each row's probabilities, with a column for each option.

        The columns are `left` and `right`. For odd-one-out questions they are `a`, `b` and `c`,
        each with the probability of being the odd one. If the model was fitted with a `y` that
        codes the options by position, the columns are in the order of `classes_`.

        >>> import tripletune as tt
        >>> model = tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]] * 10)
        >>> model.predict_proba([[1, 3, 2]]).idxmax(axis=1).tolist()
        ['right']
        """
        table = self._ask(X).probabilities()
        return table if self._labels is None else table.iloc[:, self._labels.argsort()]

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted values of `y`, if the fit had a `y` that codes the options by position.

        >>> import tripletune as tt
        >>> tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 3, 1]], [1, -1]).classes_.tolist()
        [-1, 1]
        """
        if self._labels is None:
            raise AttributeError(
                "This model was not fitted to a y of booleans, so it has no classes_, and "
                "scikit-learn's named scorers cannot score it. Use its score or log_loss."
            )
        return np.sort(self._labels)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self, "_fitted") and not self._knows_y:
            # A named scorer would compare predicted ids with a `y` of unknown meaning. Scorers read
            # `classes_` from a classifier, so raising there is the only way to stop them.
            tags.estimator_type = "classifier"
        return tags

    def predict_interval(self, X: Source) -> pd.DataFrame:
        """Return a 95% interval for each column of `predict_proba` (Bayesian variants only).

        >>> import tripletune as tt
        >>> model = tt.TripletEmbedding("bayes").fit([[1, 2, 3], [2, 1, 3]] * 50)
        >>> model.predict_interval([[1, 3, 2]]).columns.tolist()
        ['left_low', 'left_high', 'right_low', 'right_high']
        """
        return self._ask(X).intervals()

    def place(
        self,
        *,
        features: SideTable | None = None,
        images: FileName | None = None,
        names: Iterable[str] = (),
    ) -> Self:
        """Return a copy of the model that also embeds new objects, which need no answers.

        Pass the kind of input that the model was fitted to: a table of `features`, a folder of
        `images`, or `names` for a pretrained text model. Known objects keep their coordinates.

        >>> import tripletune as tt
        >>> sizes = [[0.0], [1.0], [5.0], [4.5]]
        >>> answers = tt.read_answers([[0, 1, 2], [1, 0, 2]] * 50, features=sizes)
        >>> model = tt.TripletEmbedding("bayes-f").fit(answers).place(features=sizes)
        >>> model.predict([[3, 0, 2]]).tolist()
        [2]
        """
        check_is_fitted(self)
        given = NewObjects(
            None if images is None else as_path(images, "images"),
            None if features is None else as_features(features),
            [names] if isinstance(names, str) else [*map(str, names)],
        )
        given.require_readable_by(self._fitted, type(self).__name__)
        fitted, _ = given.embed_all(self._fitted)
        if not are_integers(fitted.objects):
            fitted = replace(
                fitted, integer_ids=[kind for kind in fitted.integer_ids if kind != "object"]
            )
        # The stored embedding lacks the new objects, so `embedding_` is rebuilt from the model.
        tables = {name: table for name, table in self._own_tables.items() if name != "embedding"}
        if "objects" in tables:
            new = coordinates_table(fitted, fitted.objects[len(self._fitted.objects) :])
            tables["objects"] = pd.concat(
                [tables["objects"], new.assign(answers=0)], ignore_index=True
            )
        copy = self._of(fitted, tables)
        copy._labels, copy._knows_y = self._labels, self._knows_y
        return copy

    def score(self, X: Source, y: ArrayLike | None = None) -> float:
        """Return the accuracy on the rows that have an answer. Tied options share the credit.

        >>> import tripletune as tt
        >>> model = tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]] * 10)
        >>> model.score([[1, 2, 3], [1, 3, 2]])
        0.5
        """
        scored, given = self._ask(X, y).answered()
        best = most_probable(scored)
        return float(np.mean(best[given] / best.sum(axis=1)))

    def log_loss(self, X: Source, y: ArrayLike | None = None) -> float:
        """Return the mean negative log-probability of the answers, a search's default metric.

        >>> import math
        >>> import tripletune as tt
        >>> model = tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]] * 10)
        >>> model.log_loss([[1, 2, 3]]) < math.log(2) < model.log_loss([[1, 3, 2]])
        True
        """
        scored, given = self._ask(X, y).answered()
        return float(-scored[given].mean())

    def similarity_matrix(
        self, quantity: _tables.Quantity = "similarity", objects: Iterable[str | int] | None = None
    ) -> pd.DataFrame:
        """Return the objects' similarities for the average worker, as a square table.

        `objects` selects some of the objects, and `quantity` selects the measure. `similarity` is
        the model's kernel, from 0 to 1, and `log_similarity` is its logarithm. For representational
        similarity analysis, use minus `log_similarity` as the dissimilarity, and compare by rank.
        `distance` is the Euclidean distance in the embedding, which ignores the objects'
        difficulty. A pair is NaN if no chain of triplets connects its objects.

        >>> import tripletune as tt
        >>> model = tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]] * 10)
        >>> model.similarity_matrix().loc[1].sort_values().index.tolist()
        [3, 2, 1]
        """
        check_is_fitted(self)
        return _tables.similarity_matrix(self._fitted, quantity, objects)

    def save(self, folder: FileName) -> None:
        """Save the model in the format of a run's best/ folder, which `tripletune predict` reads.

        The folder must be new or empty, or hold a saved model. A saved model is replaced together
        with its tables and any report, and is left unchanged if saving fails.

        >>> import tripletune as tt
        >>> tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]]).save("my-model")
        """
        check_is_fitted(self)
        models.export_model(as_path(folder, "folder"), self._fitted, self._own_tables)

    @classmethod
    def load(cls, folder: FileName) -> Self:
        """Load a model written by `save` or `tripletune export`, or the selected model of a run.

        >>> import tripletune as tt
        >>> tt.TripletEmbedding("ste", dim=1).fit([[1, 2, 3], [2, 1, 3]]).save("my-model")
        >>> tt.TripletEmbedding.load("my-model").variant
        'ste'
        """
        fitted, notices = models.load_model(path := as_path(folder, "folder"))
        notify(notices)
        ids = {name: {key: int if key == "axis" else str} for name, key in _TABLES.items()}
        return cls._of(fitted, models.read_tables(path, ids))

    @classmethod
    def _of(cls, fitted: FittedModel, tables: Mapping[str, pd.DataFrame]) -> Self:
        switches = {setting.name for setting in FAMILIES[fitted.family].settings if setting.switch}
        settings: dict[str, Any] = {
            name: value for name, value in fitted.configuration.items() if name not in switches
        }
        settings = {"random_state": fitted.seed} | settings | {"variant": fitted.variant}
        return cls(**settings)._take(fitted, tables)

    def _take(self, fitted: FittedModel, tables: Mapping[str, pd.DataFrame]) -> Self:
        if "workers" in tables:
            tables = {**tables, "workers": with_pooling_shown(tables["workers"])}
        self._fitted, self._own_tables = fitted, dict(tables)
        self._labels, self._knows_y = None, False
        if isinstance(fitted.model, MapModel):
            self.embedding_ = _tables.embedding(fitted)
        self.objects_, self.workers_ = (
            _tables.by_id(tables[name], _TABLES[name], fitted.integer_ids)
            if name in tables
            else None
            for name in ("objects", "workers")
        )
        self.axes_ = tables["axes"].set_index("axis") if "axes" in tables else None
        return self

    def _ask(self, X: Source, y: ArrayLike | None = None) -> Predictions:
        check_is_fitted(self)
        return Predictions(self._fitted, X, y)
