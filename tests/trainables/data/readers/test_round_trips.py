"""Seeded random answers, written in every layout and form, come back as they were."""

import csv
import io
import json
import random as randomness
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from search.run import main
from tests.trainables.data.readers import studies
from tests.trainables.data.readers.studies import (
    FORMS,
    LAYOUTS,
    Question,
    answers_of,
    fingerprint_of,
    forms_for,
    named,
    saved,
    study_of,
)
from trainables.data.readers.form import Form
from trainables.data.readers.tables import delimited
from trainables.errors import InputError

AWKWARD = [
    "007",
    "7",
    "1.10",
    "1.1",
    "NA",
    "tie",
    "Cat",
    "cat",
    "é €",
    'a "b"',
    "c,d;e|f",
    "=1",
    "x\ny",
]


def random_answers(random, odd, numbers=False):
    """The truth as `named` gives it, and the answers as they were asked."""
    ids = list(range(3, 15)) if numbers else AWKWARD
    index = {str(each): number for number, each in enumerate(random.sample(ids, len(ids)))}
    truth = [
        ([str(each) for each in random.sample(ids, 3)], str(random.choice(ids[:4])))
        for _ in range(random.randint(1, 25))
    ]
    truth += truth[:2]
    asked = [Question(three, worker, odd, random, index.get) for three, worker in truth]
    return sorted(
        (*(sorted(three[:2]) if odd else three[:2]), three[2], worker) for three, worker in truth
    ), asked


def typed(row):
    return {key: int(cell) if str(cell).isdecimal() else cell for key, cell in row.items()}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_form(tmp_path, layout):
    odd, row_of, settings = LAYOUTS[layout]
    for numbers, form, content in forms_for(layout, LAYOUTS):
        random = randomness.Random(f"{layout} {form} {numbers}")
        truth, asked = random_answers(random, odd, numbers)
        rows = [typed(row_of(each)) if numbers else row_of(each) for each in asked]
        answers = answers_of(
            saved(tmp_path / f"{form} {numbers}", content(rows)), brief=form != "csv", **settings
        )
        assert named(answers) == truth, (form, numbers)
        plain = [LAYOUTS["plain odd" if odd else "plain"][1](each) for each in asked[::-1]]
        assert answers.fingerprint() == fingerprint_of("odd_one_out" if odd else "anchored", plain)


@pytest.mark.parametrize("older", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_nexts_json(tmp_path, older, seed):
    truth, asked = random_answers(randomness.Random(seed), odd=False, numbers=seed == 0)
    assert named(answers_of(saved(tmp_path, studies.next_export(asked, older)))) == truth


def savetxt(array, **options):
    stream = io.StringIO()
    np.savetxt(stream, array, **options)
    return stream.getvalue()


BARE_FORMS = {
    "savetxt": lambda array: savetxt(array, header="made by NumPy"),
    "aligned": lambda array: savetxt(array, fmt="%5d"),
    "commas": lambda array: savetxt(array, fmt="%f", delimiter=","),
    "tabs": lambda array: savetxt(array, fmt="%d", delimiter="\t"),
    "npy": lambda array: studies.npy(array.astype(">i2")),
    "npy of floats": lambda array: studies.npy(np.asfortranarray(array, dtype=np.float32)),
    "npz": lambda array: studies.zipped(
        {"a.npy": studies.npy(array[:2]), "b.npy": studies.npy(array[2:])}
    ),
    "json": lambda array: json.dumps(array.tolist()),
    "xlsx": lambda array: studies.xlsx(data=array.tolist()),
    "parquet": lambda array: pd.DataFrame(array).rename(columns=str).to_parquet(index=False),
}
BARE = {
    "cblearn": lambda each: [each.shown[0], each.chosen, each.other],
    "cblearn_boolean": lambda each: [*each.shown, each.at == 1],
    "cblearn_count": lambda each: [*each.shown, 3 - 2 * each.at],
    "things": lambda each: sorted(each.shown, key=each.chosen.__eq__),
    "spose": lambda each: sorted(each.shown, key=each.chosen.__eq__),
}


@pytest.mark.parametrize("layout", BARE)
def test_every_convention_without_a_header(tmp_path, layout):
    for form, content in BARE_FORMS.items():
        random = randomness.Random(f"{layout} {form}")
        truth, asked = random_answers(random, layout in ("things", "spose"), numbers=True)
        array = np.array([[*map(int, BARE[layout](each)), int(each.worker)] for each in asked])
        path, form_ = saved(tmp_path / form, content(array)), Form(layout=layout)
        columns = {"worker": str(array.shape[1])}
        assert named(answers_of(path, columns=columns, form=form_)) == truth, form
        path = saved(tmp_path / form, content(array[:, :-1]))
        assert named(answers_of(path, form=form_)) == [each[:3] for each in truth], form
        assert "data.layout" in " ".join(studies.faults_of(path)) or form == "parquet", form


@pytest.mark.parametrize("form", [form for form in FORMS if form != "folder"])
def test_a_damaged_file_is_read_or_refused_with_status_2(tmp_path, capsys, form):
    random = randomness.Random(form)
    layout = random.choice(["plain", "salmon", "paper"])
    rows = [LAYOUTS[layout][1](each) for _ in range(4) for each in random_answers(random, False)[1]]
    path = saved(tmp_path, FORMS[form](rows))
    whole, refusals = path.read_bytes(), []
    for attempt in range(12):
        at = random.choice([random.randrange(len(whole)), random.randrange(40)])
        gone = random.choice([0, 1, 20, len(whole)])
        path.write_bytes(
            whole[:at] + random.randbytes(random.choice([0, 1, 9])) + whole[at + gone :]
        )
        if attempt >= 3:  # The command adds a quick fit to the reading.
            try:
                study_of(path)
            except InputError as error:
                refusals.append(str(error))
            continue
        status = main(
            ["crowdste", "--data", str(path), "--check", "--set=split={test: 0, folds: 1}"]
        )
        said = capsys.readouterr().err
        assert (status, said) == (0, "") or status == 2, said
        refusals += [said] if status else []
    assert refusals
    assert all(str(path) in refusal for refusal in refusals), refusals


CELLS = st.lists(
    st.sampled_from(["a", "b", " ", '"', '""', ",", ",", "\n", "\r", "\t", "\xa0"]), max_size=14
)


@given(pieces=CELLS, separator=st.sampled_from(", \t"))
@pytest.mark.parametrize("start", ["", "a,b\n", "a,b,\n", 'a,"'])
def test_a_text_gives_the_rows_that_csv_reads_and_a_fault_for_each_other(start, pieces, separator):
    body = (start + "".join(pieces)).replace(",", separator)
    content = f"x{separator}y\n{body}".encode()
    table = delimited.delimited_table("file", content, ["x", "y"].__eq__)
    reader = csv.reader(
        io.StringIO(body, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows, is_broken = [], False
    try:
        rows.extend(cells for row in reader if any(cells := [cell.strip() for cell in row]))
    except csv.Error:
        is_broken = True
    fitting = [row[:2] for row in rows if len(row) >= 2 and not any(row[2:])]
    assert [*map(list, zip(table.cells(0), table.cells(1), strict=True))] == fitting
    assert (len(table.faults), len(table.malformed)) == (is_broken, len(rows) - len(fitting))


def test_a_cell_beyond_csvs_limit_is_read_and_that_limit_stays_as_it_is(write):
    path = write("anchor,left,right,choice,image\na,b,c,b," + "x" * 1_000_000)
    assert len(answers_of(path)) == 1
    default = subprocess.check_output(
        [sys.executable, "-S", "-c", "import csv; print(csv.field_size_limit())"]
    )
    assert csv.field_size_limit() == int(default)
