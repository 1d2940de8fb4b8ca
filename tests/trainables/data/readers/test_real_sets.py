"""Every raw file, as it was published. The counts are those that come with the sets."""

from collections import defaultdict

import pytest

from tests.trainables.data.readers.studies import answers_of, named
from trainables.data.dataset import Dataset
from trainables.data.objects import with_objects
from trainables.data.readers.conduct.workers import Screening
from trainables.data.readers.form import Form
from trainables.data.readers.reading import read_answers

MELODIES = {
    "columns": {
        "anchor": "Input.query",
        "left": "Input.docA",
        "right": "Input.docB",
        "choice": "Answer.radio",
        "worker": "WorkerId",
    },
    "form": Form(choice={"a": "left", "b": "right", "s": "tie"}),
}


@pytest.mark.parametrize(
    ("file", "counts", "skipped", "groups"),
    [
        ("fruit/answers.csv", (30, 20086, 416), {}, 1),
        ("fruit/next-fig3.json.zip", (30, 20086, 416), {"blank": 418}, 1),
        ("shapes/responses.csv", (64, 9140, 49), {}, 1),
        ("faces/cfd36_triplets_individual.csv", (36, 37234, 39), {"attention_check": 2234}, 1),
        ("eggs/responses.csv.zip", (300, 17611, 231), {}, 1),
        (
            "melodies/batch_results.csv",
            (117, 1088, 72),
            {"blank": 5, "attention_check": 519, "tie": 1198},
            11,
        ),
        ("speakers/triplets3ab_triplets.csv", (160, 36480, 60), {}, 1),
        ("glyphs/answers.csv.gz", (224, 100072, 1787), {}, 28),
    ],
)
def test_counts(real_data, file, counts, skipped, groups):
    rows = read_answers([real_data / file], **MELODIES if "melodies" in file else {})
    answers = Dataset.from_rows(rows).answers
    assert (len(answers.objects), len(answers), len(answers.workers)) == counts
    assert rows.skipped == skipped
    assert len(set(answers.groups())) == groups


def test_the_next_export_holds_the_answers_of_the_plain_file(real_data):
    def by_worker(answers):
        found = defaultdict(list)
        for *triplet, worker in named(answers):
            found[worker].append(triplet)
        return sorted(found.values())

    rows = read_answers([real_data / "fruit/next-fig3.json.zip"])
    export = with_objects(rows, real_data / "fruit/index_to_image.csv", real_data / "fruit/images")
    assert by_worker(export.answers) == by_worker(answers_of(real_data / "fruit/answers.csv"))
    assert len(export.images.pixels) == 30


def test_shapes_has_its_images_stems_as_ids_and_eleven_hasty_workers(real_data):
    rows = read_answers([real_data / "shapes"], screening=Screening(min_seconds=1.5))
    assert list(rows.excluded.values()) == ["too fast"] * 11
    assert set(rows.table["anchor"]) == {each.stem for each in real_data.glob("shapes/images/*")}


def test_the_speakers_chains_keep_the_pair_that_was_not_chosen(real_data):
    file = real_data / "speakers/triplets3ab_triplets.csv"
    rows = read_answers([file], keep={"trial_index": "", "last_selected": ""})
    table = rows.table.to_numpy().tolist()
    links = zip(table, table[1:], rows.extra["last_selected"][1:], strict=False)
    kept = [set(old[:3]) - {old[3]} < set(new[:3]) for old, new, last in links if last != "3"]
    assert len(kept) == 36480 * 7 // 8
    assert all(kept)


def test_eggs_times_are_not_believed_to_be_seconds(real_data):
    table = read_answers([real_data / "eggs/responses.csv.zip"]).conduct
    assert set(table["time_unit"]) == {"unknown"}
    assert table["side_bias"].isna().all()


@pytest.mark.parametrize("name", ["food", "scene"])
def test_the_papers_triplets_choose_the_anchors_category(real_data, name):
    rows = read_answers([real_data / f"crowdtsc/{name}_tscgt_by_category.csv"])
    study = with_objects(rows, real_data / f"crowdtsc/{name}_category_list.csv", None)
    assert len(study.labels) == 50
    for anchor, chosen, rejected in study.answers.triplets:
        assert study.labels[anchor] == study.labels[chosen] != study.labels[rejected]
