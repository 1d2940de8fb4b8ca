"""Files of features, as people save them and as they go wrong."""

import io

import numpy as np
import pandas as pd
import pytest

from trainables.data.features import MOST_FEATURES, FeatureFile, Features, examine
from trainables.errors import InputError

OBJECTS = [["cat"], ["dog"], ["eel"]]
TABLE = pd.DataFrame({"id": ["eel", "cat", "dog"], "size": [0.25, 4, 30], "legs": [0, 4, 4.5]})
WANTED = [[4, 4], [30, 4.5], [0.25, 0]]


def saved(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def excel(table):
    table.to_excel(content := io.BytesIO(), index=False)
    return content.getvalue()


@pytest.fixture
def read(write):
    return lambda content, name="f.csv", ids=OBJECTS: FeatureFile.read(
        write(content, name), ids
    ).features(ids)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (TABLE.to_csv(index=False), "f.csv"),
        (TABLE.to_csv(), "f.csv"),  # With pandas's row numbers, which are not a feature.
        (TABLE.set_index("id").rename_axis(None).to_csv(), "f.csv"),
        (TABLE.to_csv(index=False, sep=";", decimal=","), "f.csv"),
        (TABLE.to_csv(index=False, sep="\t").encode("utf-16"), "f.txt"),
        ("My features\n\n" + TABLE.rename(columns={"id": "Object"}).to_csv(index=False), "f.csv"),
        (TABLE.assign(id=TABLE["id"] + ".png").to_csv(index=False), "f.csv"),
        (TABLE.to_csv(index=False) + "cat,4,4\nfox,,many\n", "f.csv"),
        (TABLE[["size", "id", "legs"]].to_parquet(), "f.parquet"),
        (TABLE.set_index("id").rename_axis(None).to_parquet(), "f.parquet"),
        (TABLE.set_axis([5, 3, 9]).to_parquet(), "f.parquet"),
        (TABLE.to_json(orient="records"), "f.json"),
        (excel(TABLE), "f.xlsx"),
    ],
    ids=lambda each: each if each[:2] == "f." else "",
)
def test_every_way_to_save_a_table_gives_the_same_features(read, content, name):
    found = read(content, name)
    assert (found.vectors.tolist(), found.columns) == (WANTED, ["size", "legs"])
    assert found.fingerprint == Features.of(np.array(WANTED), ["size", "legs"]).fingerprint


@pytest.mark.parametrize("kind", ["<f2", ">f8", "i1", bool])
def test_the_row_number_of_a_numpy_file_is_the_id(read, kind):
    array = np.asfortranarray([[1, 0], [0, 0], [1, 1]], kind)
    assert read(saved(array), "f.NPY", [["2"], ["0"]]).vectors.tolist() == [[1, 1], [1, 0]]


def test_an_object_is_found_by_its_id_before_its_name_and_truth_is_a_number(read):
    found = read(
        "id,wild\n1,TRUE\n2,false\ncat,5\ne\u0301mu,7\n", ids=[["1", "cat"], ["2"], ["3", "ému"]]
    )
    assert found.vectors.tolist() == [[1], [0], [7]]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("id,a\ncat,1\n", "no features for 2 objects: dog, eel"),
        (
            "id,a\ncat,1\ndog,2\neel,3\ncat,4\n",
            'line 5: the id "cat" has different features on line 2',
        ),
        ("id,a,b\ncat,1,2\ndog,2,\neel,3,4\n", 'line 3: "b" of "dog" is empty'),
        (
            "id,a,b\ncat,inf,NA\ndog,2,1\neel,3,4\n",
            '"a" of "cat" is "inf", with the same problem in 1 more column',
        ),
        ("id,a\ncat,1e300\ndog,2\neel,3\n", '"a" of "cat" is "1e300"'),
        ("id,kind\ncat,pet\ndog,pet\neel,wild\n", '"kind" of "cat" is "pet"'),
        ('id,a\ncat,"1,200"\ndog,2\neel,3\n', '"a" of "cat" is "1,200"'),
        ("id,a,a\ncat,1,2\n", "several columns are called a"),
        ("id\ncat\ndog\neel\n", "has 0 features"),
        (
            "word,a,b\nfox,1,2\nowl,2,1\n",
            'no column holds the objects of the answers, such as "cat"',
        ),
        ("cat,1,2\ndog,2,1\neel,3,3\n", "has no header"),
        ("id,a\ncat,1\ndog,2,7,8\neel,3\n", "line 3"),
    ],
)
def test_a_fault_in_a_table_is_named_with_its_place(read, content, said):
    with pytest.raises(InputError) as error:
        read(content)
    assert said in str(error.value)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (saved(np.ones((3, 2)) * [1, np.nan]), 'row 1: column 1 of "1" is "nan"'),
        (saved(np.ones((2, 2))), "ids are its row numbers, 0 to 1"),
        (saved(np.ones(3)), "in the shape (3,)"),
        (saved(np.full((3, 2), "a")), "Save numbers"),
        (saved(np.full((3, 2), None)), "damaged NumPy file"),
        (saved(np.ones((3, 2)))[:-9], "damaged NumPy file"),
        (saved(np.ones((3, MOST_FEATURES + 1), bool)), "Give from 1 to 8,192 columns"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_fault_in_a_numpy_file_is_named(read, content, said):
    with pytest.raises(InputError) as error:
        read(content, "f.npy", [["0"], ["1"], ["2"]])
    assert said in str(error.value)


def test_constant_features_and_equal_objects_are_named(read):
    found = read("id,a,b\ncat,1,7\ndog,2,7\neel,1,7\n")
    constant, equal = examine(found, ["cat", "dog", "eel"], "f.csv")
    assert constant.endswith("not used: b.")
    assert equal.endswith(": cat = eel.")
    dates = read("id,time\ncat,1700000001\ndog,1700000002\neel,1700000003\n")
    assert examine(dates, ["cat", "dog", "eel"], "f.csv") == []
    assert examine(read(TABLE.to_csv()), ["cat", "dog", "eel"], "f.csv") == []
    with pytest.raises(InputError, match="all objects have the same features"):
        examine(read("id,a\ncat,1\ndog,1\neel,1\n"), ["cat", "dog", "eel"], "f.csv")


def test_new_features_are_matched_to_a_models_by_their_names_or_else_their_number(read, write):
    origin = read(TABLE.to_csv()).origin
    shuffled = write(TABLE.assign(note="x")[["legs", "note", "id", "size"]].to_csv())
    assert FeatureFile.read(shuffled, [], origin).features(OBJECTS).vectors.tolist() == WANTED
    other_name = write(TABLE.rename(columns={"id": "animal"}).to_csv())
    assert FeatureFile.read(other_name, [["fox"]], origin).objects == ["eel", "cat", "dog"]
    with pytest.raises(InputError, match="fitted to: legs"):
        FeatureFile.read(write(TABLE[["id", "size"]].to_csv()), [], origin)
    with pytest.raises(InputError, match="has 3 features, but the model was fitted to 2"):
        FeatureFile.read(write(saved(np.ones((3, 3))), "f.npy"), [], origin)
