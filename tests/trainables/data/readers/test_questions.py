"""The less alike, the most central, rankings and votes become the anchored answers they imply."""

import itertools
import json
import random as randomness

import pytest

from tests.helpers import sweep
from tests.trainables.data.readers import examples
from tests.trainables.data.readers.studies import (
    FORMS,
    fingerprint_of,
    forms_for,
    named,
    refusal_of,
    saved,
    study_of,
)
from tests.trainables.data.readers.test_round_trips import AWKWARD, typed
from trainables.data.splits import TEST, make_split

LINE = {"cat": 0, "dog": 1, "cow": 3, "car": 10}


def less_alike(anchor, ranked, shown, random):
    row = {"anchor": anchor, "left": shown[0], "right": shown[1], "choice": ranked[1]}
    return row, [(anchor, *ranked)]


def mlds(anchor, ranked, shown, random):
    row = {"resp": int(ranked[0] == shown[0]), "S1": shown[0], "S2": anchor, "S3": shown[1]}
    return row, [(anchor, *ranked)]


def central(names, answer):
    def write(centre, ranked, shown, random):
        three, (one, other) = random.sample([centre, *shown], 3), shown
        row = dict(zip(names, [*three, answer(three, centre)], strict=True))
        return row, [(one, centre, other), (other, centre, one)]

    return write


def votes(*names):
    def write(anchor, ranked, shown, random):
        left, right = random.choice([(0, 1), (3, 0), (2, 2), (1, 4)])
        counts = {"left_votes": left, "right_votes": right, "votes": left + right}
        row = {"anchor": anchor, "left": shown[0], "right": shown[1]}
        truth = [(anchor, *shown)] * left + [(anchor, *shown[::-1])] * right
        return row | {name: counts[name] for name in names}, truth

    return write


def ranking(picks, cells):
    def write(anchor, ranked, shown, random):
        pairs = itertools.combinations(ranked, 2)
        truth = [(anchor, *pair) for pair in pairs if pair[0] in ranked[:picks]]
        options = {f"o{at}": each for at, each in enumerate(shown, 1)}
        return {"anchor": anchor} | options | cells(ranked[:picks], shown), truth

    return write


def numbered(prefix, cells):
    return {f"{prefix}{at}": cell for at, cell in enumerate(cells, 1)}


def ranks(picks, shown):
    return numbered("r", [picks.index(each) + 1 if each in picks else "" for each in shown])


CARS = ["triplet_object_1", "triplet_object_2", "triplet_object_3", "chosen_center"]
#: How many options a question has, its row with the answers that it implies, and the keys.
QUESTIONS = {
    "less alike": (2, less_alike, {"question": "less_alike"}),
    "mlds": (2, mlds, {}),
    "cars": (2, central(CARS, lambda three, centre: centre), {}),
    "central by position": (
        2,
        central(["x", "y", "z", "pick"], lambda three, centre: three.index(centre) + 1),
        {
            "question": "most_central",
            "choice": "from_1",
            "columns": {"a": "x", "b": "y", "c": "z", "choice": "pick"},
        },
    ),
    "both votes": (2, votes("left_votes", "right_votes"), {}),
    "votes of all": (
        2,
        votes("right_votes", "votes"),
        {},
    ),
    "full ranking of ids": (
        5,
        ranking(5, lambda picks, shown: {"order": json.dumps(picks)}),
        {"columns": {"options": ["o1", "o2", "o3", "o4", "o5"], "ranking": "order"}},
    ),
    "2 of 8 by column": (
        8,
        ranking(2, lambda picks, shown: {"picks": str([f"o{shown.index(p) + 1}" for p in picks])}),
        {"columns": {"options": "o*", "ranking": "picks"}},
    ),
    "3 of 4 by position": (
        4,
        ranking(3, lambda picks, shown: numbered("p", map(shown.index, picks))),
        {"columns": {"options": "o*", "ranking": "p*"}, "choice": "from_0"},
    ),
    "1 of 3": (
        3,
        ranking(1, lambda picks, shown: {"pick": picks[0]}),
        {"columns": {"options": "o*", "ranking": "pick"}},
    ),
    "ranks": (4, ranking(4, ranks), {"columns": {"options": "o*", "ranks": "r*"}}),
}


def written(kind, random, ids, count):
    """Random rows of one kind of question, and the answers that they imply, with their workers."""
    options, write, _ = QUESTIONS[kind]
    rows, truth = [], []
    for _ in range(count):
        anchor, *ranked = random.sample(ids, 1 + options)
        row, implied = write(anchor, ranked, random.sample(ranked, options), random)
        rows.append(row | {"worker": (worker := random.choice(ids[:4]))})
        truth += [(*each, worker) for each in implied]
    return rows, sorted(truth)


def plain_fingerprint(truth):
    rows = [(anchor, other, chosen, chosen, worker) for anchor, chosen, other, worker in truth]
    return fingerprint_of("anchored", rows[::-1])


@pytest.mark.parametrize("kind", QUESTIONS)
def test_every_kind_of_question_in_every_form(tmp_path, kind):
    for numbers, form, content in forms_for(kind, QUESTIONS):
        random = randomness.Random(f"{kind} {form} {numbers}")
        ids = [*map(str, range(3, 15))] if numbers else AWKWARD
        ids = [
            each for each in ids if each != "NA" or QUESTIONS[kind][0] == 2
        ]  # It may be padding.
        rows, truth = written(kind, random, ids, random.randint(2, 12))
        path = saved(
            tmp_path / f"{form} {numbers}", content([*map(typed, rows)] if numbers else rows)
        )
        answers = study_of(path, **QUESTIONS[kind][2]).answers
        assert named(answers) == truth, (form, numbers)
        assert answers.fingerprint() == plain_fingerprint(truth)


@pytest.mark.parametrize("kind", [kind for kind in QUESTIONS if "vote" in kind or "of" in kind])
def test_the_less_alike_reverses_votes_and_rankings_too(tmp_path, kind):
    rows, truth = written(kind, randomness.Random(0), list("abcdefghij"), 5)
    keys = QUESTIONS[kind][2] | {"question": "less_alike"}
    turned = sorted((anchor, other, chosen, worker) for anchor, chosen, other, worker in truth)
    assert named(study_of(saved(tmp_path, FORMS["csv"](rows)), **keys).answers) == turned


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", ["less alike", "mlds", "cars"])
def test_a_column_for_each_worker(tmp_path_factory, kind, seed):
    random = randomness.Random(seed)
    rows, truth = written(kind, random, [*map(str, range(3, 15))], 6)
    answer = {"less alike": "choice", "mlds": "resp", "cars": "chosen_center"}[kind]
    shown = [name for name in rows[0] if name not in (answer, "worker")]
    wide = [
        {name: row[name] for name in shown}
        | {f"P{each}": row[answer] if str(each) == row["worker"] else "" for each in range(3, 7)}
        for row in rows
    ]
    columns = {"choice": "P*", "worker": "P*"}
    keys = {"question": "less_alike", "columns": columns}
    if kind == "mlds":
        columns |= {"anchor": "S2", "left": "S1", "right": "S3"}
        keys |= {"choice": "from_0"}
    elif kind == "cars":
        columns |= dict(zip("abc", shown, strict=True))
        keys |= {"question": "most_central"}
    path = saved(tmp_path_factory.mktemp("wide"), FORMS["csv"](wide))
    assert named(study_of(path, **keys).answers) == [(*row[:3], f"P{row[3]}") for row in truth]


def test_worker_columns_and_marked_checks_in_every_form(tmp_path):
    keys = {
        "columns": {"choice": "P*", "worker": "P*"},
        "checks": {"column": "kind", "values": "catch", "answer": "left"},
    }
    for form, content in sweep(FORMS.items()):
        random, rows, truth = randomness.Random(form), [], []
        for _ in range(random.randint(2, 12)):
            anchor, *shown = random.sample(AWKWARD, 3)
            orders = {worker: random.sample(shown, 2) for worker in ("P1", "P2")}
            row = {"kind": "main", "anchor": anchor, "left": shown[0], "right": shown[1]}
            rows.append(row | {worker: order[0] for worker, order in orders.items()})
            truth += [(anchor, *order, worker) for worker, order in orders.items()]
        rows.append(
            dict(zip(rows[0], ["catch", "Pick up", "up", "down", "up", "down"], strict=True))
        )
        study = study_of(saved(tmp_path / form, content(rows)), **keys)
        assert study.answers.fingerprint() == plain_fingerprint(truth), form
        assert study.rows.conduct["pass_rate"].tolist() == [1, 0], form


def test_a_pasted_header_with_the_workers_in_another_order_is_refused(write):
    path = write("a,b,c,P1,P2\nx,y,z,x,y\na,b,c,P2,P1\nx,y,z,y,x\n")
    assert "another header begins" in refusal_of(path, columns={"odd": "P*", "worker": "P*"})


def test_each_question_of_a_row_may_have_its_own_worker_column(write):
    path = write("a,b,c,o1,w1,o2,w2\nx,y,z,x,ann,y,bob\n")
    study = study_of(path, columns={"odd": "o*", "worker": "w*"})
    assert named(study.answers) == [("x", "z", "y", "bob"), ("y", "z", "x", "ann")]


@pytest.mark.parametrize(("text", "keys", "count"), examples.TASKS)
def test_an_example_of_each_task_agrees_with_the_line(write, text, keys, count):
    answers = named(study_of(write(text), **keys).answers)
    assert len(answers) == count
    for anchor, chosen, other, *_ in answers:
        assert abs(LINE[anchor] - LINE[chosen]) < abs(LINE[anchor] - LINE[other])


RANKED = {"columns": {"options": "o*", "ranking": "p*"}}
RANKINGS = "anchor,o1,o2,o3,p1,p2,worker,WorkTimeInSeconds\nq,x,y,z,x,y,w,2\n"


def test_a_ranking_that_is_no_answer_counts_once_and_takes_its_time_once(write):
    rest = ["q,x,y,z,,,w,9", "q,x,q,z,q,x,w,5", "q,x,q,z,x,q,w,5", "q,x,y,,y,NA,w,4"]
    rows = study_of(write(RANKINGS + "\n".join(rest)), **RANKED).rows
    assert (len(rows.table), rows.questions) == (4, 2)
    assert rows.skipped == {"blank": 1, "attention_check": 2}
    assert rows.conduct[["pass_rate", "mean_time"]].to_numpy().tolist() == [[0.5, 4]]
    assert study_of(write(RANKINGS + rest[3]), where={"p1": "y"}, **RANKED).rows.filtered == 1


def test_a_star_stands_for_numbers_in_their_order(write):
    row = {f"o{at}": f"x{at:02}" for at in range(1, 12)} | {
        f"p{at}": f"x{at:02}" for at in range(1, 12)
    }
    row |= {"anchor": "q", "order": "random", "phase": "main"}
    answers = named(study_of(write(FORMS["csv"]([dict(sorted(row.items()))])), **RANKED).answers)
    assert len(answers) == 55
    assert all(chosen < other for _, chosen, other in answers)


def test_na_pads_a_row_of_options_unless_it_is_an_object(write):
    padded = "anchor,o1,o2,o3,o4,p1,p2\nq,x,y,NA,NA,y,NA\n"
    assert named(study_of(write(padded), **RANKED).answers) == [("q", "y", "x")]
    both = padded.replace("NA,NA,y,NA", "z,NA,y,") + "q,NA,x,,,NA,\n"
    assert {("q", "y", "NA"), ("q", "NA", "x")} <= set(
        named(study_of(write(both), **RANKED).answers)
    )


def test_equal_ranks_give_no_answer(write):
    path = write("anchor,o1,o2,o3,r1,r2,r3\nq,x,y,z,1,,1\nq,x,y,z,2,2,2\n")
    study = study_of(path, columns={"options": "o*", "ranks": "r*"})
    assert named(study.answers) == [("q", "x", "y"), ("q", "z", "y")]
    assert study.rows.skipped == {"tie": 1}


VOTES = "anchor,left,right,left_votes,right_votes\nq,x,y,1,\n"
TOTALS = {"columns": {"left_votes": "left_votes", "votes": "right_votes"}}


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (RANKINGS + "q,x,y,z,x,x,w,1", RANKED, 'line 3: "x" is picked twice'),
        (RANKINGS + "q,x,y,z,,x,w,1", RANKED, 'line 3: "x" is picked after a blank'),
        (RANKINGS + "q,x,y,z,x,v,w,1", RANKED, 'line 3: the pick "v" is not one of'),
        (RANKINGS + "q,x,y,z,2,1,w,1", RANKED, "from_0 or from_1"),
        (RANKINGS, {"columns": {"options": "o*", "ranks": "p*"}}, "3 options have 2 ranks"),
        (RANKINGS, {"columns": {"options": "v*", "ranking": "p*"}}, 'no column "v*" for'),
        (RANKINGS, RANKED | {"choice": "side"}, "id, from_0 or from_1"),
        (
            "anchor,o1,o2,r1,r2\nq,x,y,1,0\n",  # As a rank, the 0 of a ticked box would come first.
            {"columns": {"options": "o*", "ranks": "r*"}},
            'the rank "0" must be',
        ),
        (
            "anchor,o1,o2,r1,r2\n1,5,7,7,5\n",
            {"columns": {"options": "o*", "ranks": "r*"}},
            "1 to 2",
        ),
        ("resp,S1,S2,S3\n" + "2,1,2,3\n" * 5, {}, 'If the layout is not "MLDS"'),
        (VOTES + "q,x,y,0.4,0.6", {}, 'line 3: left_votes "0.4" is not a count'),
        (VOTES + "q,x,y,1,-2", {}, 'right_votes "-2" is not a count'),
        (VOTES + "q,x,y,1.000,2", {}, '"1.000" is not a count'),
        (VOTES + "q,x,y,99999999999,2", {}, "more than 50,000,000 rows"),
        (VOTES + "q,x,y,3,2", TOTALS, 'left_votes "3" is more than right_votes "2"'),
        (VOTES, {"choice": "side"}, "choice does not apply"),
        (VOTES, {"question": "most_central"}, "a, b, c and choice"),
        ("a,b,c,odd\nx,y,z,x\n", {"question": "less_alike"}, "no anchor"),
        ("resp,S1,S2,S3,S4\n1,1,2,3,4\n", {}, "Pairs of pairs are not supported"),
        (
            "resp,S1,S2,S3,S4\n1,1,2,3,4\n",
            {"columns": {"anchor": "S4", "left": "S1", "right": "S3", "choice": "resp"}},
            "Pairs of pairs are not supported",
        ),
    ],
    ids=range(20),
)
def test_what_cannot_be_read_is_named(write, text, keys, message):
    assert message in refusal_of(write(text), **keys)


def test_votes_are_read_back_by_their_majority(write):
    path = write(VOTES.replace("1,\n", "2,2\n") + "q,x,z,1,4\nq,x,y,0,0\n")
    rows = study_of(path).rows
    assert rows.example == 'line 3: a worker found "q" more like "z" than like "x" (4 of 5 votes).'
    assert (len(rows.table), rows.skipped) == (9, {"blank": 1})


def test_the_most_central_and_the_odd_one_are_not_pooled(write):
    paths = [write("a,b,c,odd\nx,y,z,x\n"), write(",".join(CARS) + "\nx,y,z,x\n", "cars.csv")]
    assert "same kind of question" in refusal_of(paths)


@pytest.mark.parametrize("by", ["triplet", "worker", "object"])
@pytest.mark.parametrize("kind", ["cars", "2 of 8 by column"])
def test_a_question_stays_together_whatever_the_order_of_the_file(tmp_path, kind, by):
    ids = [f"o{each}x" for each in range(200)]
    rows, _ = written(kind, randomness.Random(0), ids, 60)
    rows = [row | {"row": at} for at, row in enumerate(rows + rows[:10])]
    folds = []
    for order in (rows, rows[::-1]):
        path = saved(tmp_path, FORMS["csv"](order))
        study = study_of(path, keep={"row": ""}, **QUESTIONS[kind][2])
        split = make_split(study, by, 0.2, 2, seed=0)
        by_row = study.rows.extra.assign(fold=split.fold).groupby("row", observed=True)["fold"]
        assert by_row.nunique().max() == 1
        assert set(split.fold) == {TEST, 0, 1}
        assert len(set(study.answers.question)) == 60
        folds.append(by_row.first().to_dict())
    assert folds[0] == folds[1]


def test_a_file_may_say_which_answers_came_from_one_question(write):
    rows = ["a,b,c,b,1", "a,b,d,b,1", "a,b,e,b,", "b,a,e,a,", "a,b,f,b,"]
    study = study_of(write("anchor,left,right,choice,from_question\n" + "\n".join(rows)))
    clusters = study.answers.question_clusters().tolist()
    assert [clusters.index(each) for each in clusters] == [0, 0, 2, 3, 2]
