"""The estimator and the splitter in scikit-learn's own tools and checks."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import tripletune as tt

pytestmark = pytest.mark.filterwarnings("ignore::tripletune.Notice")

#: The checks that do not apply, with the reason. docs/python.md links here.
INAPPLICABLE = {
    "check_n_features_in": "Layouts differ in their columns, so there is no n_features_in_.",
    "check_n_features_in_after_fitting": "The same. To predict, the answers may also be left out.",
    "check_estimators_nan_inf": "A missing value marks a row to skip, with a notice.",
    "check_complex_data": "Cells are ids, and any text or number can be one.",
    "check_estimators_empty_data_messages": "Empty input is refused, but in other words.",
    "check_fit2d_predict1d": "A flat array is refused, but in other words.",
}


class OnAnyNumbers(tt.TripletEmbedding):
    """Most checks pass measurements in any number of columns. This makes a triplet of each row."""

    def fit(self, X, y=None):
        return super().fit(as_triplets(X))

    def fit_transform(self, X, y=None):
        return super().fit_transform(X)

    def predict(self, X):
        return super().predict(as_triplets(X)).to_numpy()

    def predict_proba(self, X):
        return super().predict_proba(as_triplets(X)).to_numpy()

    def score(self, X, y=None):
        return super().score(as_triplets(X))


def as_triplets(X):
    if hasattr(X, "nnz") or not np.asarray(X).size:
        return X
    sums = np.asarray(X, float).reshape(len(np.asarray(X)), -1).sum(axis=1)
    return np.array([np.random.default_rng(abs(hash(each))).permutation(6)[:3] for each in sums])


@pytest.mark.filterwarnings("ignore")
def test_every_check_passes_that_applies():
    """A check runs on the estimator itself. If that refuses its data, it runs on triplets."""
    itself, on_triplets = (
        check_estimator(each, on_fail=None) for each in (tt.TripletEmbedding(), OnAnyNumbers())
    )
    failed = set()
    for own, other in zip(itself, on_triplets, strict=True):
        if own["status"] == "failed":
            error = own["exception"]
            assert isinstance(error.__cause__ or error, tt.InputError), own
            failed |= {own["check_name"]} if other["status"] != "passed" else set()
    assert failed == set(INAPPLICABLE)
    assert len(itself) > 35


def test_a_grid_search_finds_the_planted_dimension_and_a_clone_is_unfitted():
    answers = tt.simulate(objects=15, dim=3, answers=4000, difficulty_spread=0).answers
    grid = {"dim": [1, 3], "lambda0": [0.1, 1e4], "variant": ["ste"]}
    found = GridSearchCV(tt.TripletEmbedding(), grid, cv=tt.TripletKFold(3), error_score="raise")
    assert found.fit(answers).best_params_["dim"] == 3
    copy = clone(found.best_estimator_)
    assert copy.get_params() == found.best_estimator_.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(answers)
    with pytest.raises(tt.InputError, match='Did you mean "lambda0"'):
        copy.set_params(lamda0=1)
    copy.max_iterations = 5
    assert clone(copy).max_iterations == 5


def test_plain_folds_flatter_a_model_of_repeated_noise_and_ours_do_not():
    random = np.random.default_rng(0)
    triplets = np.argsort(random.random((300, 40)), axis=1)[:, :3].repeat(4, axis=0)
    model = tt.TripletEmbedding(dim=8, lambda0=0.01)
    leaky = cross_val_score(model, triplets, cv=KFold(shuffle=True, random_state=0))
    assert leaky.mean() > 0.9
    assert cross_val_score(model, triplets, cv=tt.TripletKFold()).mean() == pytest.approx(
        0.5, abs=0.1
    )


def test_folds_warn_of_questions_that_come_in_chains():
    random, rows, shown = np.random.default_rng(0), [], [0, 1, 2]
    for new in range(3, 103):
        rows.append(shown := random.permutation(shown).tolist())
        shown = [*shown[:2], new]
    with pytest.warns(tt.Notice, match="come in chains"):
        next(tt.TripletKFold().split(tt.read_answers(rows, layout="things")))


def test_folds_share_no_triplet_and_cover_each_row_once(numbered):
    frame = numbered.copy()
    frame.loc[7, "left"] = frame.loc[7, "anchor"]
    shown = [frozenset(row) for row in frame[["anchor", "left", "right"]].to_numpy()]
    shown[7] = "an attention check"
    folds = list(tt.TripletKFold(4).split(frame))
    for train, test in folds:
        assert {shown[row] for row in train}.isdisjoint(shown[row] for row in test)
        assert len(train) + len(test) == len(frame)
    assert sorted(np.concatenate([test for _, test in folds])) == list(frame.index)
    counted = tt.TripletKFold(4).split(frame.iloc[:, :3].to_numpy(), np.full(len(frame), -2))
    assert next(counted)[1].tolist() == folds[0][1].tolist()
    other = next(tt.TripletKFold(4, random_state=1).split(frame))
    assert other[1].tolist() != folds[0][1].tolist()
    with pytest.raises(tt.InputError, match="1 triplet, too few for 5 folds"):
        next(tt.TripletKFold().split([[1, 2, 3]] * 9))
