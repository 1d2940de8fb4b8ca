"""The further columns of a table of objects, and a table of workers."""

import pandas as pd
import pytest

from trainables.data.attributes import read_participants
from trainables.data.objects import read_objects
from trainables.errors import InputError

WORKERS = ("007", "12", "ann")
CLEAN = "worker,age,hand,score\nann,31,left,1.5\n007,NA,right,2.25\n12,40,,3\nother,1,left,0\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        f"Our participants\n\n{CLEAN}\n".replace("worker", "Participant ID").encode("utf-16"),
        CLEAN + "12,40,,3\n",
    ],
)
def test_a_table_of_workers_follows_the_answers_workers_and_has_its_types(write, content):
    expected = pd.DataFrame(
        {
            "age": pd.array([None, 40, 31], "Int64"),
            "hand": pd.array(["right", None, "left"], "string"),
            "score": [2.25, 3, 1.5],
        }
    )
    pd.testing.assert_frame_equal(read_participants(write(content), WORKERS)[0], expected)


def test_codes_and_words_stay_classes_and_a_missing_worker_is_noticed(write):
    content = "id,zip,music,paid,block\nann,0123,none,TRUE,1_1\n12,4567,some,FALSE,1_2\n"
    table, notes = read_participants(write(content), WORKERS)
    assert table.iloc[2].tolist() == ["0123", "none", "TRUE", "1_1"]
    assert table.iloc[0].isna().all()
    assert notes[0].endswith("no row for 1 worker: 007.")


@pytest.mark.parametrize(
    ("content", "workers", "message"),
    [
        ("name,age\nbob,3\n", WORKERS, 'no column holds the workers .* such as "007"'),
        ("worker,age\nAnn,3\n7,4\n", WORKERS, '"7" for "007", "Ann" for "ann"'),
        (
            "worker,age\nann,3\n12,4\nann,5\n",
            WORKERS,
            'line 4: the worker "ann" has different values',
        ),
        (CLEAN, (), "the answers have no worker column"),
    ],
)
def test_a_faulty_table_of_workers_is_refused(write, content, workers, message):
    with pytest.raises(InputError, match=message):
        read_participants(write(content), workers)


def test_the_further_columns_of_objects_follow_their_rows(write):
    content = "size,id,,name,size\n2,b,x,Bee,9\n1,a,y,Ant,9\n5,unused,z,,9\n7,a,y,Ant,9\n"
    table, attributes, _ = read_objects(write(content), ["a", "b"])
    assert (table["name"].tolist(), attributes.to_dict("list")) == (
        ["Bee", "Ant"],
        {"size": [2, 1]},
    )


@pytest.mark.parametrize("cell", ["about 3", "#DIV/0!", "1 003.5", "inf"])
def test_a_column_of_numbers_that_one_cell_makes_classes_is_noticed(write, cell):
    _, notes = read_participants(write(f"worker,age\nann,31\n12,{cell}\n007,27\n"), WORKERS)
    notes += read_objects(write(f"id,age\na,31\nb,{cell}\nc,27\n"), ["a", "b", "c"])[2]
    assert notes[0].startswith(
        'data.workers, line 3: a cell is not a plain number, so "age" is read'
    )
    assert f'line 3: "{cell}" is not a plain number, so "age" is read as categories' in notes[1]
