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

#: The model's own tables that an estimator keeps, with the column of their ids.
_TABLES = {"embedding": "object", "objects": "object", "workers": "worker", "axes": "axis"}
_UNCONVERGED = "The fit did not converge. Allow it more iterations, or raise its penalties."


class TripletEmbedding(BaseEstimator):  # type: ignore[misc]
    """An embedding of objects, fitted to answers about triplets of them.

    A worker picks a pair (i, j) of a triplet as the most alike in proportion to a kernel of its
    distance d: exp(-d^2) for STE, and (1 + d^2 / alpha)^(-(alpha + 1) / 2) for t-STE [1]. The
    crowd variants scale d^2 by the worker's ability and the objects' difficulty [2]. The multiview
    variants give each object several places, which each worker weighs in their own way [3].
    The Bayesian variants learn their own penalties and dimension, and give intervals.

    Parameters
    ----------
    variant
        A leaderboard's name for a model, such as `crowd-tste-s`, `bayes-w` or `multiview-2`.
    dim
        The number of dimensions, or a Bayesian variant's most. None is the family's default.
    random_state
        The seed of the fit, or None for another at each fit.
    device
        `cpu`, or `cuda` for a GPU.
    **settings
        Any other setting of the variant's family as in a space, such as `lambda0` or `epochs`.
        For a custom model these are `estimator` and its arguments, and `variant` is any new name.

    Attributes
    ----------
    embedding_ : pandas.DataFrame
        A row for each object, under its id.
    workers_, objects_ : pandas.DataFrame or None
        What the variant learns of each worker, and of each object beside its place.
    axes_ : pandas.DataFrame or None
        For a Bayesian variant, each axis in use with its share and the objects at its ends.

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
    #: The value of `y` for each option, and whether `predict` answers in the terms of the last `y`.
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
        """Return the parameters, with the settings that were given.

        >>> import tripletune as tt
        >>> tt.TripletEmbedding(lambda0=0.5).get_params()["lambda0"]
        0.5
        """
        names = [*self._named, *(name for name in hyperparameter_names() if name in vars(self))]
        return {**super().get_params(deep), **{name: getattr(self, name) for name in names}}

    def set_params(self, **params: Any) -> Self:
        """Change parameters, or settings of any family.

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
            chosen, other.
        y
            For an array, as in cblearn: True or 1 where the second column was chosen, and False
            or -1 where the third was. Or the ids that were chosen. The same goes for the columns
            `anchor`, `left` and `right`. 0 and 1, or 1 and 2, are ambiguous and refused.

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
        if not family.reads_features({**settings, **switches}):  # Then they need not be made.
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
        """Return the id of the likeliest answer to each row: the chosen, or the odd, object.

        `X` needs no answers. A worker or object that the model does not know is taken as the
        average one. A row that is no question, or that spans unconnected groups, is left blank.
        After a fit to a `y` that names the options by their place, the answers are given as in `y`.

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

        The columns are `left` and `right`, or `a`, `b` and `c` for being the odd one. After a fit
        to a `y` that names the options by their place, they are in the order of `classes_`.

        >>> import tripletune as tt
        >>> model = tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]] * 10)
        >>> model.predict_proba([[1, 3, 2]]).idxmax(axis=1).tolist()
        ['right']
        """
        table = self._ask(X).probabilities()
        return table if self._labels is None else table.iloc[:, self._labels.argsort()]

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted values of `y`, after a fit to one that names the options by their place.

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
            # A named scorer would compare ids with a y that may mean anything. The only way to stop
            # it is `classes_`, which it asks of a classifier.
            tags.estimator_type = "classifier"
        return tags

    def predict_interval(self, X: Source) -> pd.DataFrame:
        """Return the 95% interval of each of `predict_proba`'s columns, from a Bayesian variant.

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
        """Return a copy that also knows new objects, placed without any answer about them.

        Give what the model was fitted to: a table of `features`, a folder of `images`, or the
        `names` that a pretrained model of text reads. Objects that it knows keep their places.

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
        # The stored table would lack the new objects, and `embedding_` follows from the model.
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
        """Return the mean negative log-probability of the answers, by which a search selects.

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
        """Return how alike all or some objects are to the average worker, as a square table.

        `similarity` is the model's kernel, from 0 to 1. For representational similarity analysis,
        take minus `log_similarity` as the dissimilarity, and compare by rank. `distance` is that
        on the map, which leaves out the objects' difficulty. Pairs from groups that no triplet
        connects are blank.

        >>> import tripletune as tt
        >>> model = tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]] * 10)
        >>> model.similarity_matrix().loc[1].sort_values().index.tolist()
        [3, 2, 1]
        """
        check_is_fitted(self)
        return _tables.similarity_matrix(self._fitted, quantity, objects)

    def save(self, folder: FileName) -> None:
        """Write the model as a run's best/ has it, so that `tripletune predict` reads it too.

        The folder must be new or empty, or hold a saved model. That is replaced as a whole, with
        its tables and any report, or not at all.

        >>> import tripletune as tt
        >>> tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]]).save("my-model")
        """
        check_is_fitted(self)
        models.export_model(as_path(folder, "folder"), self._fitted, self._own_tables)

    @classmethod
    def load(cls, folder: FileName) -> Self:
        """Read a model that `save` or `tripletune export` wrote, or a run's selected one.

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
