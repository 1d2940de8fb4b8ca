"""Write known answers in every layout and file format, with code independent of the reader."""

import csv
import gzip
import io
import json
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest

from search.config.sources import load_study
from search.config.spec import DataSpec
from tests.helpers import sweep
from trainables.data.answers import ROLES, Answers
from trainables.data.dataset import Dataset
from trainables.data.readers.form import Form
from trainables.data.readers.reading import read_answers
from trainables.errors import InputError


def answers_of(*paths, **settings):
    return Dataset.from_rows(read_answers(paths, **settings)).answers


def named(answers):
    """(anchor, chosen, rejected) or (alike, alike, odd), and the worker if there are any."""
    return [
        (*(answers.objects[index] for index in row), *answers.workers[worker : worker + 1])
        for row, worker in zip(answers.triplets, answers.worker, strict=True)
    ]


def faults_of(*paths, **settings):
    try:
        read_answers(paths, **settings)
    except InputError as error:
        return error.faults
    raise AssertionError("the files were read")


def study_of(paths, keep=None, **keys):
    """Read a study from one or more files, using the `data` keys of a search space."""
    paths = [*map(str, paths if isinstance(paths, list) else [paths])]
    return load_study(DataSpec(path=paths, **keys), keep)[1]


def refusal_of(paths, **keys):
    with pytest.raises(InputError) as raised:
        study_of(paths, **keys)
    return str(raised.value)


class Question:
    """An answer as it was asked: the objects `shown`, and the position (`at`) of the pick."""

    def __init__(self, ids, worker, odd, random, index):
        first, second, third = ids
        self.shown = random.sample(ids, 3) if odd else [first, *random.sample(ids[1:], 2)]
        self.chosen, self.other = (third, None) if odd else (second, third)
        self.at, self.worker, self.index = self.shown.index(self.chosen), worker, index

    def under(self, *names, form=str):
        cells = [*self.shown, self.chosen, self.other]
        return {name: form(cell) for name, cell in zip(names, cells, strict=False) if name}

    def indices(self, *names):
        return self.under(*names, form=self.index)


def _next_query(each, older):
    targets = [
        {"index": each.index(name), "target": {"target_id": name}}
        if older
        else {"target_id": each.index(name), "primary_description": name}
        for name in each.shown
    ]
    labelled = zip(targets, ("center", "left", "right"), strict=True)
    return {
        "target_indices": [target | {"label": label} for target, label in labelled][::-1],
        "index_winner" if older else "target_winner": each.index(each.chosen),
    }


def next_export(asked, older):
    responses = {}
    for each in asked:
        responses.setdefault(each.worker, []).append(_next_query(each, older))
    return json.dumps({"meta": {"code": 200}, "participant_responses": responses})


SALMON = ("head", "left", "right", "winner", "loser")
ANCHORED = {"anchor": "Q", "left": "L", "right": "R", "choice": "Pick", "worker": "Who"}
ODD = {"a": "P", "b": "Q", "c": "R", "odd": "Pick", "worker": "Who"}


def _coded(columns, codes, choice):
    names = list(columns.values())

    def row(each):
        return each.under(*names[:3]) | {"Pick": codes[each.at], "Who": each.worker}

    return "odd" in columns, row, {"columns": columns, "form": Form(choice=choice)}


#: Whether it is odd one out, a row from an answer, and what the user has to say.
LAYOUTS = {
    "plain": (
        False,
        lambda e: e.under("anchor", "left", "right", "choice") | {"worker": e.worker},
        {},
    ),
    "plain odd": (True, lambda e: e.under("a", "b", "c", "odd") | {"worker": e.worker}, {}),
    "paper": (False, lambda e: e.under("A", "B", "C") | {"eval": 2 - e.at, "worker": e.worker}, {}),
    "salmon": (
        False,
        lambda e: (
            e.indices(*SALMON)
            | e.under(*(f"{name}_filename" for name in SALMON), form="{}.png".format)
            | {"puid": e.worker, "response_time": 1.25}
        ),
        {},
    ),
    "salmon without names": (False, lambda e: e.under(*SALMON) | {"puid": e.worker}, {}),
    "triplettools": (
        False,
        lambda e: (
            e.indices("head", None, None, "winner", "loser")
            | {"worker_id": e.worker, "rt": 900}
            | e.under("Center", "Left", "Right", "Answer")
        ),
        {},
    ),
    "older next": (
        False,
        lambda e: {"Participant ID": e.worker} | e.under("Center", "Left", "Right", "Answer"),
        {},
    ),
    "newer next": (
        False,
        lambda e: (
            {"participant_uid": e.worker}
            | e.under("target_center", "target_left", "target_right", "target_winner")
        ),
        {},
    ),
    "head winner loser": (
        False,
        lambda e: e.under("head", None, None, "winner", "loser") | {"subject": e.worker},
        {},
    ),
    "things": (
        True,
        lambda e: (
            e.under("image1", "image2", "image3") | {"choice": e.at + 1, "subject_id": e.worker}
        ),
        {},
    ),
    "stim": (
        True,
        lambda e: e.under("stim_0", "stim_1", "stim_2") | {"rater": e.worker, "selected": e.at},
        {"form": Form(choice="from_0")},
    ),
    "sides": _coded(ANCHORED, [None, "Left", "right"], "side"),
    "from 0": _coded(ANCHORED, [None, 0, 1], "from_0"),
    "from 1": _coded(ANCHORED, [None, 1, 2], "from_1"),
    "keys": _coded(ANCHORED, [None, "ArrowLeft", "j"], {"arrowleft": "left", "j": "right"}),
    "odd sides": _coded(ODD, ["left", "middle", "right"], "side"),
    "odd from 1": _coded(ODD, [1, 2, 3], "from_1"),
    "odd keys": _coded(ODD, "xyz", {"x": "a", "y": "b", "z": "c"}),
    "jspsych": (
        False,
        lambda e: {
            "stimulus": e.shown[0],
            "choices": json.dumps(e.shown[1:]),
            "response": json.dumps({"Q0": e.at - 1}),
            "subject": e.worker,
        },
        {
            "columns": {
                "anchor": "stimulus",
                "left": "choices.0",
                "right": "choices.1",
                "choice": "response.Q0",
                "worker": "subject",
            },
            "form": Form(choice="from_0"),
        },
    ),
}


def grid(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def text(cells, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(cells)
    return stream.getvalue()


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def tarred(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(content.encode())
            archive.addfile(entry, io.BytesIO(content.encode()))
    return stream.getvalue()


def xlsx(**sheets):
    import openpyxl

    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
        for cell in (cell for row in sheet.rows for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(stream)
    return stream.getvalue()


def xls(cells):
    import xlwt

    book, stream = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("answers")
    for row, values in enumerate(cells):
        for column, value in enumerate(values):
            sheet.write(row, column, value)
    book.save(stream)
    return stream.getvalue()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def _floats(rows):
    return [
        {key: float(cell) if isinstance(cell, int) else cell for key, cell in row.items()}
        for row in rows
    ]


def _halves(rows):
    middle = len(rows) // 2
    return {
        "study/first.csv": text(grid(rows[middle:])),
        "study/more/second.json": json.dumps(rows[:middle]) if middle else "",
        "study/notes.txt": "Collected in May.\nSee the lab book.\n",
        "study/._first.csv": "\0\5\26",
    }


def _structured(rows):
    columns = [np.array([row[key] for row in rows]) for key in rows[0]]
    return npy(np.rec.fromarrays(columns, names=list(rows[0])))


#: A file's content from its rows, or a folder's as a mapping.
FORMS = {
    "csv": lambda rows: text(grid(rows)),
    "semicolons": lambda rows: text(grid(rows), delimiter=";", lineterminator="\n"),
    "tabs": lambda rows: text(grid(rows), delimiter="\t", quoting=csv.QUOTE_ALL),
    "bars and CR": lambda rows: text(
        grid(rows), delimiter="|", quoting=csv.QUOTE_ALL, lineterminator="\r"
    ),
    "spaces": lambda rows: text(grid(rows), delimiter=" ", quoting=csv.QUOTE_NONNUMERIC),
    "byte order mark": lambda rows: text(grid(rows)).encode("utf-8-sig"),
    "utf-16": lambda rows: text(grid(rows), delimiter="\t").encode("utf-16"),
    "utf-16 unmarked": lambda rows: text(grid(rows)).encode("utf-16-le"),
    "windows-1252": lambda rows: text(grid(rows), delimiter=";").encode("cp1252"),
    "title": lambda rows: 'Study "A, wave 2\n\nexported;2026\n' + text(grid(rows)),
    "sep=": lambda rows: "sep=;\r\n" + text(grid(rows), delimiter=";"),
    "empty rows and columns": lambda rows: text(
        each for row in grid(rows) for each in (["", *row, "", ""], [], ["", " "])
    ),
    "index column": lambda rows: pd.DataFrame(rows).to_csv(),
    "capitals and spaces": lambda rows: text(
        [
            [f" {name.upper()} " for name in rows[0]],
            *([f"{c}  " for c in row] for row in grid(rows)[1:]),
        ]
    ),
    "pasted together": lambda rows: text(grid(rows[:1])) + text(grid(rows[1:]) if rows[1:] else []),
    "floats": lambda rows: text(grid(_floats(rows))),
    "gzip": lambda rows: gzip.compress(text(grid(rows)).encode()),
    "zip": lambda rows: zipped({"a.csv": text(grid(rows)), "__MACOSX/._a.csv": "\0\5\26"}),
    "zipped folder": lambda rows: zipped(_halves(rows)),
    "tar": lambda rows: tarred({"a.csv": text(grid(rows))}),
    "gzipped tar": lambda rows: gzip.compress(tarred(_halves(rows)), mtime=0),
    "folder": _halves,
    "xlsx": lambda rows: xlsx(notes=[["Read me"]], data=[["A title"], [], *grid(rows)]),
    "xls": lambda rows: xls(grid(rows)),
    "parquet": lambda rows: pd.DataFrame(_floats(rows)).to_parquet(),
    "json": lambda rows: json.dumps(_floats(rows), indent=1),
    "json in an object": lambda rows: json.dumps({"version": 2, "trials": rows}),
    "json by column": lambda rows: pd.DataFrame(rows).to_json(),
    "json by index": lambda rows: pd.DataFrame(rows).to_json(orient="index"),
    "json split": lambda rows: pd.DataFrame(rows).to_json(orient="split"),
    "json lists": lambda rows: json.dumps(pd.DataFrame(rows).to_dict("list")),
    "json lines": lambda rows: "\r\n".join(map(json.dumps, rows)),
    "gzipped json lines": lambda rows: gzip.compress("\n".join(map(json.dumps, rows)).encode()),
    "numpy with names": _structured,
}


def forms_for(case, cases):
    """Every file format, with a flag for numeric ids that alternates across formats and cases."""
    forms = enumerate(FORMS.items(), list(cases).index(case))
    return sweep([(number % 2 == 1, *form) for number, form in forms], case)


def fingerprint_of(query, rows):
    """The fingerprint of rows in the plain layout, with workers."""
    table = pd.DataFrame(rows, columns=[*ROLES[query], "worker"])
    return Answers.from_table(query, table).fingerprint()


def saved(folder, content):
    """Save a file under a name that does not reveal its format."""
    for name, each in content.items() if isinstance(content, dict) else [("study", content)]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(each if isinstance(each, bytes) else each.encode())
    return folder / "study"
