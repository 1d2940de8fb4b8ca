"""Every raw file, as it was published. The counts are those that come with the sets."""

from collections import defaultdict

import pytest

from benchmarks.direction import opposite
from benchmarks.real_data import READINGS
from tests.trainables.data.readers.studies import answers_of, named, study_of
from trainables.data.objects import with_objects
from trainables.data.readers.conduct.workers import Screening
from trainables.data.readers.reading import read_answers


@pytest.mark.parametrize(
    ("name", "counts", "skipped", "groups"),
    [
        ("fruit", (30, 20086, 416), {}, 1),
        ("shapes", (64, 9140, 49), {}, 1),
        ("faces", (36, 37234, 39), {"attention_check": 2234}, 1),
        ("eggs", (300, 17611, 231), {}, 1),
        ("melodies", (117, 1088, 72), {"blank": 5, "attention_check": 519, "tie": 1198}, 11),
        ("speakers", (160, 36480, 60), {}, 1),
        ("glyphs", (224, 100072, 1787), {}, 28),
        ("things", (1854, 127304, 264), {}, 1),
        ("shoes", (85, 283770, 0), {}, 1),
        ("cars", (60, 2 * 7097, 146), {}, 1),
    ],
)
def test_counts_and_a_warning_only_once_reversed(real_data, name, counts, skipped, groups):
    file, keys = READINGS[name]
    study = study_of(real_data / name / file, **keys)
    answers, rows = study.answers, study.rows
    assert (len(answers.objects), len(answers), len(answers.workers)) == counts
    assert (rows.skipped, len(set(answers.groups()))) == (skipped, groups)
    assert study.reversal is None
    turned = study_of(real_data / name / file, **opposite(name, keys, rows.query))
    assert ("attention checks" in turned.reversal) == ("attention_check" in skipped)


def test_the_median_time_catches_a_worker_of_shapes_whom_the_mean_lets_pass(real_data):
    by_mean, by_median = (
        study_of(real_data / "shapes", screen={key: 1.5}).rows.conduct.query("left_out == ''")
        for key in ("min_seconds", "min_median_seconds")
    )
    assert by_mean["median_time"].min() == pytest.approx(0.37, abs=0.01)
    assert by_median["median_time"].min() >= 1.5


def test_the_next_export_holds_the_answers_of_the_plain_file(real_data):
    def by_worker(answers):
        found = defaultdict(list)
        for *triplet, worker in named(answers):
            found[worker].append(triplet)
        return sorted(found.values())

    rows = read_answers([real_data / "fruit/next-fig3.json.zip"])
    assert rows.skipped == {"blank": 418}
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
