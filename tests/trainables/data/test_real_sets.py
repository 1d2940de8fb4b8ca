"""The counts are those that come with the sets."""

import pytest

from trainables.data.dataset import Dataset
from trainables.data.reading import read_answers

ROLES = ("anchor", "left", "right", "choice", "worker")


@pytest.mark.parametrize(
    ("file", "columns", "counts", "skipped", "groups"),
    [
        ("fruit/answers.csv", "", (30, 20086, 416), {}, 1),
        ("glyphs/answers.csv.gz", "", (224, 100072, 1787), {}, 28),
        (
            "shapes/responses.csv",
            "head_filename left_filename right_filename winner_filename puid",
            (64, 9140, 49),
            {},
            1,
        ),
        (
            "faces/cfd36_triplets_individual.csv",
            "Center Left Right Answer worker_id",
            (36, 37234, 39),
            {"attention_check": 2234},
            1,
        ),
    ],
)
def test_counts(real_data, file, columns, counts, skipped, groups):
    rows = read_answers([real_data / file], dict(zip(ROLES, columns.split(), strict=False)))
    answers = Dataset.from_rows(rows).answers
    assert (len(answers.objects), len(answers), len(answers.workers)) == counts
    assert rows.skipped == skipped
    assert len(set(answers.groups())) == groups
