"""The advice for a file of unknown layout suggests the correct interpretation, or none."""

import json
import random as randomness

import numpy as np
import pytest
import yaml

from benchmarks import suggestions
from tests.docs.pages import DOCS, blocks
from tests.helpers import sweep
from tests.trainables.data.readers.studies import (
    FORMS,
    grid,
    named,
    refusal_of,
    saved,
    study_of,
    text,
)

IDS = [f"pic{each:02}" for each in range(12)]
SPOTS = dict(zip(IDS, np.random.default_rng(0).normal(size=(12, 2)), strict=True))


def offers(path):
    return offers_in(refusal_of(path))


def offers_in(refusal):
    """The readings that a refusal suggests, each with its sentence."""
    lines = refusal.splitlines()
    return [
        (yaml.load(line, yaml.BaseLoader)["data"], below.strip("# "))
        for line, below in zip(lines, [*lines[1:], ""], strict=True)
        if line.lstrip().startswith("data:") and below.lstrip().startswith("#")
    ]


def apart(one, other):
    return np.linalg.norm(SPOTS[one] - SPOTS[other])


def asked(count=150, options=2):
    """Anchors with their options as shown, and with those from the nearest to the farthest."""
    random = randomness.Random(0)
    for _ in range(count):
        anchor, *shown = random.sample(IDS, 1 + options)
        yield anchor, shown, sorted(shown, key=lambda each: apart(anchor, each))


def by_oddness(three):
    """The odd one, the second, and the most central."""
    return sorted(three, key=lambda each: apart(*sorted(set(three) - {each})))


def unknown(row):
    return [
        {"subj": f"w{at % 3}"} | row(anchor, shown, *ordered)
        for at, (anchor, shown, ordered) in enumerate(asked())
    ]


def with_shown(**answers):
    def row(anchor, shown, near, far):
        given = {name: each(anchor, shown, near, far) for name, each in answers.items()}
        return dict(zip("XYZ", [anchor, *shown], strict=True)) | given

    return unknown(row)


NEAR = sorted((anchor, *ordered, f"w{at % 3}") for at, (anchor, _, ordered) in enumerate(asked()))
THREES = [(by_oddness([one, *shown]), f"w{at % 3}") for at, (one, shown, _) in enumerate(asked())]
ODD = sorted((*sorted(three[1:]), three[0], worker) for three, worker in THREES)
CENTRAL = sorted(
    (one, central, other, worker)
    for (*ends, central), worker in THREES
    for one, other in (ends, ends[::-1])
)
UNKNOWN = {
    "ids": (with_shown(q=lambda anchor, shown, near, far: near), NEAR),
    "less alike": (with_shown(q=lambda anchor, shown, near, far: far), NEAR),
    "sides": (with_shown(q=lambda _, shown, near, far: ["left", "right"][shown.index(near)]), NEAR),
    "keys": (with_shown(q=lambda _, shown, near, far: "jf"[shown.index(near)]), NEAR),
    "the winner first": (unknown(lambda one, _, near, far: {"P": near, "Q": far, "R": one}), NEAR),
    "beside the sorted options": (
        with_shown(
            low=lambda _, shown, near, far: min(shown),
            high=lambda _, shown, near, far: max(shown),
            q=lambda _, shown, near, far: near,
        ),
        NEAR,
    ),
    "flags beside a total": (
        with_shown(
            first=lambda _, shown, near, far: int(near == shown[0]),
            second=lambda _, shown, near, far: int(near == shown[1]),
            votes=lambda anchor, shown, near, far: 7 + IDS.index(anchor) % 3,
        ),
        NEAR,
    ),
    "votes": (
        with_shown(
            won=lambda _, shown, near, far: 2 * (near == shown[1]),
            n=lambda _, shown, near, far: 2,
        ),
        sorted(NEAR * 2),
    ),
    "odd positions": (
        with_shown(q=lambda one, shown, *_: [one, *shown].index(by_oddness([one, *shown])[0])),
        ODD,
    ),
    "pair": (
        with_shown(
            p=lambda one, shown, *_: max(by_oddness([one, *shown])[1:]),
            q=lambda one, shown, *_: min(by_oddness([one, *shown])[1:]),
        ),
        ODD,
    ),
    "central": (with_shown(q=lambda one, shown, *_: by_oddness([one, *shown])[2]), CENTRAL),
}
CASES = [(kind, "csv") for kind in UNKNOWN]
CASES += [("keys", form) for form in ("title", "semicolons", "xlsx", "json", "parquet", "tar")]


@pytest.mark.parametrize(("kind", "form"), CASES)
def test_the_one_suggestion_is_the_right_reading_and_shows_its_score(tmp_path, kind, form):
    rows, truth = UNKNOWN[kind]
    refusal = refusal_of(path := saved(tmp_path, FORMS[form](rows)))
    ((keys, sentence),) = offers_in(refusal)
    study = study_of(path, **keys)
    assert (study.rows.example, sorted(named(study.answers))) == (sentence, truth)
    assert "% of held-out answers, where guessing gives" in refusal


@pytest.mark.parametrize("seed", sweep(range(9)))
def test_among_distracting_columns_the_suggestion_is_right_or_absent(tmp_path, seed):
    """One seed for each kind of answers, of which benchmarks/suggestions.py tries many.

    Where answers are clear and name their objects, the suggestion must also be there.
    """
    found = suggestions.trial(seed, tmp_path, 500, sharpness=10 if seed == 0 else None)
    assert found in (["right"] if seed == 0 else ["right", "absent"])


@pytest.mark.parametrize(("name", "kind"), [("fruit", "keys"), ("speakers", "pair")])
def test_real_answers_among_distracting_columns_get_the_right_one(real_data, tmp_path, name, kind):
    answers = study_of(real_data / name / suggestions.READINGS[name][0]).answers
    sample = (random := np.random.default_rng(0)).permutation(answers.triplets)[:6000]
    assert suggestions.outcome(random, kind, sample, tmp_path) == "right"


def test_a_lucky_score_of_few_rows_for_each_object_is_not_suggested(tmp_path):
    # With this seed, a wrong reading scores well above chance.
    assert suggestions.trial(121, tmp_path, 50) == "absent"
    assert "too small to tell (50 rows)" in refusal_of(tmp_path / "answers.csv")


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (UNKNOWN["ids"][0][:8], "too small to tell (8 rows)"),
        (with_shown(q=lambda _, shown, *ordered: min(shown)) * 4, "clearly better than chance"),
        (
            with_shown(
                key=lambda _, shown, near, far: near,
                given=lambda anchor, shown, near, far: far if anchor == IDS[0] else near,
            ),
            "several give predictable answers",
        ),
        (
            [{"x": x, "y": y, "score": IDS.index(x) % 7} for x in IDS for y in IDS if x != y],
            'only "x" and "y" hold objects',
        ),
        (
            with_shown(
                **{
                    f"n{'xyz'[at]}": lambda one, shown, *_, at=at: (
                        4 * ([one, *shown][at] == by_oddness([one, *shown])[0])
                    )
                    for at in range(3)
                }
            ),
            "No layout is suggested",
        ),
    ],
    ids=["small", "the first in order", "two answers", "pairs", "votes for the odd one"],
)
def test_without_evidence_there_is_only_the_template(write, rows, said):
    refusal = refusal_of(write(text(grid(rows))))
    assert (offers_in(refusal), said in refusal) == ([], True)
    assert "anchor: NAME" in refusal


@pytest.mark.parametrize(
    ("rows", "layout", "truth"),
    [
        ([row[:3] for row in NEAR], "cblearn", NEAR),
        (
            [[*randomness.Random(at).sample(x[:2], 2), x[2]] for at, x in enumerate(ODD)],
            "things",
            ODD,
        ),
        (
            [(one, *shown, int(shown == ordered)) for one, shown, ordered in asked()],
            "cblearn_boolean",
            NEAR,
        ),
        ([(*row[2::-1], row[3]) for row in NEAR], None, NEAR),
    ],
    ids=["cblearn", "things", "booleans", "numbered"],
)
def test_a_file_without_a_header_gets_its_layout(write, rows, layout, truth):
    ((keys, sentence),) = offers(path := write(text(rows, delimiter=" ")))
    study = study_of(path, **keys)
    assert (keys.get("layout"), study.rows.example) == (layout, sentence)
    assert sorted(named(study.answers)) == sorted(row[:3] for row in truth)


def test_the_files_of_a_folder_are_judged_together(write, tmp_path):
    for number in range(15):
        write(text(grid(UNKNOWN["keys"][0][number::15])), f"study/{number}.csv")
    ((keys, _),) = offers(tmp_path / "study")
    assert sorted(named(study_of(tmp_path / "study", **keys).answers)) == NEAR


def test_the_right_answers_are_not_suggested_where_people_may_be_in_another_column(write):
    random = randomness.Random(0)
    rows = [row | {"correct": int(random.random() < 0.8)} for row in UNKNOWN["ids"][0] * 2]
    refusal = refusal_of(write(text(grid(rows))))
    assert offers_in(refusal) == []
    assert "the workers' answers may be in correct" in refusal


def test_the_other_screens_of_jspsych_are_left_out(write):
    consent = {
        "trial_type": "consent",
        "X": "Agree?",
        "Y": "yes",
        "Z": "no",
        "q": "j",
        "subj": "w0",
    }
    rows = [consent, *(consent | {"trial_type": "pick"} | row for row in UNKNOWN["keys"][0])]
    ((keys, _),) = offers(path := write(text(grid(rows))))
    assert sorted(named(study_of(path, **keys).answers)) == NEAR


def test_a_ranking_is_suggested_whole(write):
    rows = [
        {"query": one}
        | dict(zip(["s1", "s2", "s3", "s4"], shown, strict=True))
        | {"picks": ordered[:2]}
        for one, shown, ordered in asked(options=4)
    ]
    ((keys, _),) = offers(write(text(grid(rows))))
    assert keys == {"columns": {"anchor": "query", "options": "s*", "ranking": "picks"}}


@pytest.mark.parametrize("codes", ["01", "10", "12", "jf"])
def test_codes_under_a_known_header_get_their_meaning_from_the_answers(write, codes):
    rows = [[one, *shown, codes[shown.index(ordered[0])]] for one, shown, ordered in asked()]
    header = ["anchor", "left", "right", "choice"]
    ((keys, _),) = offers(write(text([header, *rows])))
    assert keys == {"choice": {codes[0]: "left", codes[1]: "right"}}
    path = write(text([header, *rows[:6]]))
    assert offers(path) == []
    template = yaml.load(refusal_of(path).splitlines()[-2], yaml.BaseLoader)
    assert set(template["data"]["choice"]) == set(codes)


def test_rs_table_with_a_column_for_each_worker(write):
    threes = [[one, *shown] for one, shown, _ in asked()]
    rows = [
        [at, *each, *[1 + each.index(by_oddness(each)[0])] * 2] for at, each in enumerate(threes, 1)
    ]
    ((keys, _),) = offers(path := write(text([["i", "j", "k", "P1", "P2"], *rows], delimiter="\t")))
    answers = study_of(path, **keys).answers
    assert (answers.query, len(answers), answers.workers) == ("odd_one_out", 300, ("P1", "P2"))


def test_a_survey_with_many_questions_in_a_row(write):
    rows = [{"ResponseId": f"R_{person}"} for person in range(10)]
    for number, (anchor, shown, ordered) in enumerate(asked()):
        at, cells = 1 + number // 10, [anchor, *shown, 1 + shown.index(ordered[0])]
        rows[number % 10] |= zip([f"ref{at}", f"l{at}", f"r{at}", f"Q{at}"], cells, strict=True)
    ((keys, _),) = offers(path := write(text(grid(rows))))
    answers = study_of(path, **keys).answers
    assert sorted(row[:3] for row in named(answers)) == sorted(row[:3] for row in NEAR)
    assert len(answers.workers) == 10


def test_a_word_among_counts_is_no_traceback(write):
    rows = ["cat,dog,car,3,1", "dog,car,cat,2,5", "car,cat,dog,skip,4", "cow,dog,car,7,9"]
    assert "too small" in refusal_of(write("\n".join(["ref,x,y,n1,n2", *rows])))


def test_a_folder_with_two_layouts_is_refused_and_neither_is_passed_over(write, tmp_path):
    write("anchor,left,right,choice\na,b,c,b\n", "study/plain.csv")
    write("anchor,left,right,left_votes,right_votes\na,b,d,1,2\n", "study/votes.csv")
    assert "several layouts" in refusal_of(tmp_path / "study")
    assert len(study_of([*(tmp_path / "study").iterdir()]).answers) == 4


def test_a_layout_counts_only_if_its_rows_agree(write):
    path = write("head,winner,loser,left,right\n" + "1,2,3,b.png,c.png\n" * 5)
    study = study_of(path)
    assert set(named(study.answers)) == {("1", "2", "3")}
    assert "also fits the layout Salmon, but the rows do not" in study.rows.notes[0]


def test_layouts_of_two_kinds_are_told_apart_by_their_rows_or_not_at_all(write):
    header = "head,winner,loser,stim_0,stim_1,stim_2,selected\n"
    first, anchored, odd = refusal_of(write(header + "1,2,3,1,2,3,0")).splitlines()
    assert "several layouts" in first
    assert '"1" more like "2" than like "3"' in anchored
    assert '"1" the odd one' in odd
    assert study_of(write(header + "1,2,3,1,2,3,slow")).answers.query == "anchored"


@pytest.mark.parametrize(
    ("header", "worker", "note"),
    [
        ("Center,Left,Right,Answer,p_id", ("w",), None),
        ("Center,Left,Right,Answer,p_id,rater", ("r",), None),
        ("Center,Left,Right,Answer,participation", (), '"participation" is the worker'),
        ("anchor,left,right,choice,p_id,UserName", (), '"p_id" or "UserName" is the worker'),
    ],
)
def test_workers_are_found_or_their_likely_columns_named(write, header, worker, note):
    path = write(f"{header}\n" + ",".join("xyzywr"[: header.count(",") + 1]))
    study = study_of(path)
    assert study.answers.workers == worker
    assert [note in each for each in study.rows.notes] == [True] * bool(note)
    nobody = study_of(path, columns={"worker": "$none"})
    assert (nobody.answers.workers, nobody.rows.notes) == ((), [])


RECIPES = {block.file: block for block in blocks(DOCS / "layouts.md") if block.file}
TURK = {"anchor": "Input.ref", "left": "Input.t1", "right": "Input.t2", "choice": "Answer.question"}


SCREENS = "trial_type,trial_index,time_elapsed,stimulus,key,names\n" + "".join(
    f"audio,{at},{900 * at},{IDS[at % 11]},"
    + (f'{at % 8 // 4},"y,z"\n' if at % 4 == 3 else "null,NA\n")
    for at in range(20)
)


@pytest.mark.parametrize(
    ("content", "keys", "found", "recipe"),
    [
        (RECIPES["batch.csv"].text, {}, "each pack up to 2 items", "Packed cells"),
        (RECIPES["batch.csv"].text, {"columns": TURK}, "each pack up to 2 items", "Packed cells"),
        (RECIPES["study.json"].text, {}, "(answers, agreement)", "Parallel lists"),
        (
            RECIPES["study.json"].text,
            {"layout": "cblearn"},
            "(answers, agreement)",
            "Parallel lists",
        ),
        (SCREENS, {}, "take 4 rows", "Several rows for a question"),
        (
            SCREENS,
            {
                "columns": {
                    "anchor": "stimulus",
                    "left": "names.0",
                    "right": "names.1",
                    "choice": "key",
                }
            },
            'text such as "y,z"',
            "Several rows for a question",
        ),
    ],
    ids=range(6),
)
def test_a_shape_that_no_key_reads_is_named_with_its_recipe(write, content, keys, found, recipe):
    message = refusal_of(write(content), **keys)
    assert found in message
    assert f'"{recipe}" in docs/layouts.md, under "Recipes for other files"' in message
    assert recipe in [block.heading for block in RECIPES.values()]


def test_dates_are_no_packed_cells(write):
    rows = [dict.fromkeys("pqrs", f"Wed Apr {day} 18:29:32 GMT 2010") for day in range(9)]
    assert "pack" not in refusal_of(write(text(grid(rows)))).partition(": ")[2]


def test_a_list_beside_the_one_that_is_read_gets_a_note(write):
    path = write(json.dumps({"triplets": [[1, 2, 3], [2, 3, 4]], "responses": [1, 0]}))
    assert "only triplets is read" in study_of(path, layout="cblearn").rows.notes[0]
