"""Tables of features, objects and workers: their ids are found by value, or they are refused."""

import numpy as np
import pandas as pd
import pytest
import torch

from trainables.data.attributes import read_participants
from trainables.data.features import FeatureFile
from trainables.data.objects import read_objects
from trainables.data.readers.tables.frames import Frame
from trainables.errors import InputError
from trainables.feature_space import FeatureSpace

TREES, NUMBERS = ["Ash", "Gum tree", "Oak", "Yew"], ["1", "2", "3", "4"]
VALUES = pd.DataFrame({"height": [0.5, 1.25, 3.5, 20.0], "count": [900, 1050, 7, 12]})
#: The table is in another order than the answers' objects.
ROWS = [3, 1, 0, 2]
HABITS = {
    "plain": lambda table: table.to_csv(index=False),
    "row numbers": lambda table: table.to_csv(),
    "row numbers twice": lambda table: table.reset_index(names="Unnamed: 0").to_csv(),
    "a reset index": lambda table: table.reset_index().to_csv(index=False),
    "R's row numbers": lambda table: table.set_axis(range(1, 5)).to_csv(index_label="X"),
    "ids last": lambda table: table[table.columns[::-1]].to_csv(index=False, sep="\t"),
    "decimal commas": lambda table: table.to_csv(index=False, sep=";", decimal=","),
    "title and units": lambda table: (
        "Measured in May\n\n" + table.to_csv(index=False).replace("\n", "\n,m,n\n", 1)
    ),
    "two header rows": lambda table: "What,,Measures\n" + table.to_csv(index=False),
    "frame": lambda table: table,
    "indexed frame": lambda table: table.set_index("Concept"),
    "unnamed index": lambda table: table.set_index("Concept").rename_axis(None),
}


def features_of(source, ids):
    spellings = [[each] for each in ids]
    return FeatureFile.read(source, spellings).features(spellings)


READERS = {
    "features": lambda source, ids: pd.DataFrame(
        (found := features_of(source, ids)).vectors, columns=found.columns
    ),
    "objects": lambda source, ids: (
        (found := read_objects(source, ids))[1].set_axis(found[0]["id"]).loc[ids]
    ),
    "workers": lambda source, ids: read_participants(source, ids)[0],
}


@pytest.fixture
def source(write):
    return lambda given: Frame(given, "it") if isinstance(given, pd.DataFrame) else write(given)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("ids", [TREES, ["11", "12", "13", "14"]], ids=["names", "numbers"])
def test_every_habit_gives_each_object_its_own_row(source, reader, habit, ids):
    table = VALUES.assign(Concept=ids)[["Concept", *VALUES]].iloc[ROWS].reset_index(drop=True)
    found = READERS[reader](source(HABITS[habit](table)), ids)
    assert sorted(found.columns) == sorted(VALUES)
    np.testing.assert_array_equal(found[list(VALUES)].astype(float), VALUES)
    assert all(map(pd.api.types.is_numeric_dtype, found.dtypes))


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("content", "ids", "said"),
    [
        ("tree,h\nASH,1\nGumtree,2\nOak,3\nYew,4\n", TREES, '"ASH" for "Ash", "Gumtree" for "Gum'),
        ("stim,rank\n1,2\n2,1\n3,4\n4,3\n", NUMBERS, '"stim" and "rank" could both hold'),
        (pd.DataFrame({"h": [0.5, 1.5, 2.5, 3.5, 4.5]}), NUMBERS, "not clear which row is which"),
        (",h\n1,.5\n2,.7\n3,.9\n4,.1\n", ["0", "1", "2", "3"], "not clear which row is which"),
        (",id,h\n1,P4,.5\n2,P3,.7\n3,P2,.9\n4,P1,.1\n", NUMBERS, "no column holds"),
        ("id;a;b\n1;0,5;900\n2;1;1.050\n3;2;7\n4;3;8\n", NUMBERS, 'line 3: the point in .* "b"'),
        ("id;b\n1;900\n2;1.050\n3;950\n4;1.800\n", NUMBERS, "may mark thousands or decimals"),
    ],
    ids=["spelling", "two", "from 0", "from 1", "other ids", "commas", "hundreds"],
)
def test_a_doubtful_table_is_refused_with_the_cause(source, reader, content, ids, said):
    with pytest.raises(InputError, match=said):
        READERS[reader](source(content), ids)


def test_an_array_needs_its_first_row_among_the_objects(tmp_path):
    np.save(path := tmp_path / "f.npy", rows := np.arange(10.0).reshape(5, 2))
    for source in (path, Frame(pd.DataFrame(rows), "it")):
        assert features_of(source, ["0", "3"]).vectors.tolist() == [[0, 1], [6, 7]]
        with pytest.raises(InputError, match=r"row numbers from 0, and the objects .* from 1 to 4"):
            features_of(source, NUMBERS)
    stated = Frame(pd.DataFrame(rows).assign(id=range(1, 6)), "it")
    assert features_of(stated, NUMBERS).vectors.tolist() == rows[:4].tolist()


def test_numbers_that_are_taken_for_ids_are_named_and_an_arrays_own_are_refused(write):
    ranks, notes = pd.DataFrame({"name": TREES, "rank": [3, 1, 4, 2]}), []
    notes += read_objects(Frame(ranks, "it"), NUMBERS)[2]
    notes += read_objects(Frame(ranks.assign(id=NUMBERS), "it"), NUMBERS)[2]
    notes += read_objects(Frame(ranks, "it"), TREES)[2]
    guessed, ambiguous = notes
    assert 'column "rank", because its numbers match' in guessed
    assert 'though "rank" holds' in ambiguous
    shuffled = pd.DataFrame({"size": np.arange(6) / 7}).iloc[::-1].reset_index().to_numpy()
    with pytest.raises(InputError, match="first column holds the objects' ids"):
        features_of(Frame(pd.DataFrame(shuffled), "it"), [*"012345"])


@pytest.mark.parametrize("columns", [["height", "count"], None])
@pytest.mark.parametrize(
    ("habit", "is_clear"),
    [
        (lambda table: table, True),
        (lambda table: table.reset_index(), True),
        (lambda table: table.rename_axis("stim").reset_index().to_csv(), True),
        (lambda table: table.assign(price=[1.5, 2.25, 0.8, 3.1]), True),
        (lambda table: table.assign(note=TREES), True),
        (lambda table: table.assign(stock=[50, 70, 90, 20]), False),
    ],
)
def test_the_ids_of_new_objects_are_found_or_refused(source, habit, is_clear, columns):
    given = source(habit(VALUES.assign(count=0.5).set_axis([101, 102, 103, 104])))
    fitted = {"count": 2} | ({"columns": columns} if columns else {})
    try:
        found = FeatureFile.read(given, [[each] for each in NUMBERS], fitted).objects
    except InputError:
        assert not (is_clear and columns)
    else:
        assert found == ["101", "102", "103", "104"]


def test_the_name_id_settles_a_doubt_and_a_category_beside_other_ids_is_the_label(write):
    assert features_of(write("rank,id\n2,1\n1,2\n"), ["1", "2"]).vectors.tolist() == [[2], [1]]
    table, *_ = read_objects(write(",category\nAsh,tall\nYew,short\n"), ["Ash", "Yew"])
    assert table["label"].tolist() == ["tall", "short"]


@pytest.mark.parametrize("width", [8, 40, 300])
def test_one_large_column_does_not_swamp_the_features(width):
    random = np.random.default_rng(0)
    clean = random.normal(size=(200, 3)) @ random.normal(size=(3, width))
    with_counts = np.column_stack([clean, random.integers(10_000, size=200)])
    distances = [
        torch.pdist(FeatureSpace.of(each).scaled(each))
        for each in map(torch.tensor, (clean, with_counts))
    ]
    assert np.corrcoef(distances)[0, 1] > 0.9
