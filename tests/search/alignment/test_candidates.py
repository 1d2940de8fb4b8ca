"""Candidates as people bring them, and what is refused."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import squareform

from search.align import _candidates
from search.config.sources import load_study
from search.pipeline.candidates import load_candidates
from trainables.errors import InputError
from tripletune._aligning import _as_candidate
from tripletune._inputs import as_document, data_spec, with_answers


def loaded(answers, candidate, **data):
    """Return a candidate's similarities as a frame under the objects' ids, and its description."""
    keys, frame = with_answers(as_document(data), answers)
    dataset = load_study(data_spec(keys, frame), frame=frame)[1]
    given = {"mine": _as_candidate("mine", candidate)}
    found, objects = load_candidates(given, dataset, print)[0]["mine"], dataset.answers.objects
    ends = np.argwhere(np.ones((len(objects),) * 2))
    matrix = pd.DataFrame(found.similarities(ends).reshape(len(objects), -1), objects, objects)
    return matrix, found.description


def saved(save, name="matrix.csv", **options):
    def write(table, folder):
        getattr(table, save)(folder / name, **options)
        return folder / name

    return write


def with_spare(table, folder):
    return table.reindex([*table.index, "spare"], columns=["spare", *table.columns])


MATRIX_FORMS = {
    "frame": lambda table, folder: table,
    "shuffled": lambda table, folder: table.iloc[::-1].sort_index(axis=1),
    "ids in a column": lambda table, folder: table.reset_index(names="id"),
    "ids in the header only": lambda table, folder: table.reset_index(drop=True),
    "ids in the index only": lambda table, folder: pd.DataFrame(table.to_numpy(), table.index),
    "an array with ids": lambda table, folder: pd.DataFrame(table.to_numpy()).assign(
        id=table.index
    ),
    "a header that R changed": lambda table, folder: table.add_prefix("X"),
    "file names": lambda table, folder: table.add_suffix(".png").add_suffix(".png", axis=0),
    "a blank further object": with_spare,
    "32 bits": lambda table, folder: (table + 1e-7 * np.tri(len(table), k=-1)).astype(np.float32),
    "csv": saved("to_csv"),
    "csv without an index": saved("to_csv", index=False),
    "german csv": saved("to_csv", sep=";", decimal=","),
    "excel": saved("to_excel", "matrix.xlsx"),
    "parquet": saved("to_parquet", "matrix.parquet"),
}


@pytest.mark.parametrize("form", MATRIX_FORMS)
@pytest.mark.parametrize("ids", ["names", 0, 1])
def test_a_matrix_in_any_form_is_matched_by_its_ids(study, form, ids, tmp_path):
    answers, truth = study.answers, study.distances
    if ids != "names":
        order = np.random.default_rng(0).permutation(len(truth)) + ids
        answers = study.numbered.map(lambda row: order[row])
        truth = truth.set_axis(order).set_axis(order, axis=1)
        truth = truth.rename(columns=str) if form == "parquet" else truth
    given = MATRIX_FORMS[form](truth, tmp_path)
    truth = truth.rename(index=str, columns=str)
    for candidate in ({"distances": given}, given):
        found, description = loaded(answers, candidate)
        np.testing.assert_allclose(found.loc[truth.index, truth.columns], -truth, atol=1e-5)
        assert description.startswith("a matrix of distances")


def test_arrays_have_their_row_numbers_as_ids_and_a_diagonal_tells_their_kind(study, tmp_path):
    distances, order = study.distances.to_numpy(), [*map(str, range(len(study.names)))]
    np.save(tmp_path / "alike.npy", 9 - distances)
    for given, expected in (
        (torch.tensor(distances), -distances),
        (tmp_path / "alike.npy", 9 - distances),
        ({"similarities": distances.tolist()}, distances),
    ):
        np.testing.assert_allclose(loaded(study.numbered, given)[0].loc[order, order], expected)
    square = study.noise.to_numpy()[:, : len(order)]
    assert loaded(study.numbered, square)[1] == "vectors of 16 numbers"
    assert loaded(study.numbered, torch.tensor(square).bfloat16())[1] == "vectors of 16 numbers"
    assert loaded(study.numbered, {"vectors": distances})[1] == "vectors of 16 numbers"


TYPO = {"thing 3": "Thing 3"}


def changed(table, value):
    table = table.copy()
    table.loc["thing 1", "thing 2"] = value
    return table


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda s: s.vectors.drop("thing 3"), "no features for 1 object: thing 3"),
        (lambda s: s.vectors.to_numpy(), "An array's ids are its row numbers"),
        (lambda s: s.vectors[[0]], "name that column as an attribute"),
        (lambda s: s.vectors * 0 + 1, "all objects have the same features"),
        (lambda s: s.distances.drop(index="thing 3", columns="thing 3"), "no row for 1 object"),
        (lambda s: s.distances.rename(index=TYPO, columns=TYPO), '"Thing 3" for "thing 3"'),
        (lambda s: s.distances.drop(columns="thing 3"), "not square, as it has 16 rows and 15 col"),
        (lambda s: {"distances": squareform(s.distances)}, "not square.*squareform"),
        (
            lambda s: changed(s.distances, 77),
            'not symmetric: row "thing 1", column "thing 2" is "77',
        ),
        (lambda s: changed(s.distances, np.inf), 'not finite in 1 cell: row "thing 1", column "th'),
        (lambda s: changed(s.distances, np.nan), "is empty. Put a number in every cell"),
        (lambda s: s.vectors @ s.vectors.T, "diagonal does not show whether"),
        (lambda s: {"distances": s.distances.to_numpy()}, "An array's ids are its row numbers"),
        (lambda s: {"distance": s.distances}, 'Did you mean "distances"'),
        (lambda s: {"distances": s.distances, "model": "pixels"}, "exactly one of the keys"),
        (lambda s: {"vectors": s.vectors, "layer": 2}, "layer applies only to a model"),
        (lambda s: {"model": "pixels", "layer": "last"}, "-1 for the last. Got last"),
        (lambda s: {"model": "pixels"}, "pixels reads images, and there are none"),
        (lambda s: {"attribute": "sise"}, 'Did you mean "size"'),
        (lambda s: {"attribute": "gaps"}, '"gaps" is blank for 1 object'),
        (lambda s: "somewhere/clip.npy", "clip.npy: no such file.$"),
        (lambda s: "sise", "attributes are size, gaps"),
        (lambda s: "distance:d.csv", 'Did you mean "distances"'),
        (lambda s: s.vectors.T.to_dict("list"), "Give vectors as a data frame"),
        (lambda s: None, "give an array"),
    ],
)
def test_a_faulty_candidate_is_refused_by_name(study, make, said):
    objects = pd.DataFrame({"size": range(16), "gaps": [None, *"ab" * 7, "c"]}, study.names)
    with pytest.raises(InputError, match=f'^Candidate "mine": .*{said}'):
        loaded(study.answers, make(study), objects=objects)


def test_a_file_of_numbers_without_ids_is_not_guessed_at(study, tmp_path):
    np.savetxt(tmp_path / "bare.csv", study.distances, delimiter=",")
    with pytest.raises(InputError, match="has no ids"):
        loaded(study.numbered, {"distances": tmp_path / "bare.csv"})


def test_a_matrix_of_cosines_has_the_ties_of_its_vectors(study):
    vectors = 1.0 * (study.noise.iloc[:, :9] > -0.3)
    units = vectors.div(np.linalg.norm(vectors, axis=1), axis=0)
    ranks = (loaded(study.answers, given)[0].stack().rank() for given in (vectors, units @ units.T))
    pd.testing.assert_series_equal(*ranks)


def test_labels_are_an_attribute(study):
    objects = pd.DataFrame({"label": ["a", "b"] * 8}, study.names)
    found, _ = loaded(study.answers, "label", objects=objects)
    assert found.loc[study.names[0], study.names[:3]].tolist() == [0, -1, 0]


def test_the_commands_words_become_the_librarys_candidates():
    words = ["a=x.npy", "b=lab/net:-2", "c=model:net", "d=distances:C:/d.csv", "e=model:net:3"]
    assert _candidates(words) == {
        "a": "x.npy",
        "b": {"model": "lab/net", "layer": "-2"},
        "c": {"model": "net"},
        "d": {"distances": "C:/d.csv"},
        "e": {"model": "net", "layer": "3"},
    }
    for words, said in ((["x.npy"], "write NAME="), (["a=x", "a=y"], "Two candidates")):
        with pytest.raises(InputError, match=said):
            _candidates(words)
