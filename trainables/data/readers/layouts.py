"""The known layouts: which columns hold the objects, the answer and the worker."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from trainables.data.answers import ROLES, Query

Unit = Literal["s", "ms"]

#: What an answer may be besides the position, 0 to 2, of one of the objects shown.
BLANK, TIE, NEITHER = -1, -2, -3
#: In place of a worker column: each file holds the answers of one worker.
FILE = "$file"

#: What platforms call the worker, the most telling first.
WORKERS = (
    *("worker", "worker_id", "puid", "participant_uid", "participant_id", "participant"),
    *("subject_id", "subject", "rater", "annotator", "PROLIFIC_PID", "ResponseId"),
)
#: Columns of times, each with its unit and with the columns of which one must vouch for that unit.
TIMES: tuple[tuple[str, Unit, tuple[str, ...]], ...] = (
    ("Response Time (s)", "s", ()),
    ("response_time", "s", ("puid", "participant_uid")),
    ("rt", "ms", ("sampleAlg", "sampleSet", "trial_type", "noise_ceiling")),
    ("WorkTimeInSeconds", "s", ()),
    ("Duration (in seconds)", "s", ()),
)


@dataclass(frozen=True, eq=False)
class Layout:
    """The names of the columns that hold a question, its answer and its worker.

    `codes` map an answer to a position. If they are empty the answer is an id. If they are None
    it is an id too, unless the cells can only be sides or positions.
    """

    name: str
    query: Query
    shown: tuple[str, ...]
    answer: str
    workers: tuple[str, ...] = WORKERS
    codes: Mapping[str, int] | None = None
    rejected: str | None = None  # This column must hold the option that was not chosen.
    markers: tuple[str, ...] = ()  # The header must have these columns too.
    indices: tuple[str, ...] = ()  # These replace `columns` if names do not tell objects apart.
    stems: bool = False  # The ids are file names.
    counts: bool = False  # An answer's size says how often it was given.

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.shown, self.answer, *([self.rejected] if self.rejected else []))

    @property
    def options(self) -> tuple[int, ...]:
        return (1, 2) if self.query == "anchored" else (0, 1, 2)

    @property
    def has_sides(self) -> bool:
        """Say whether the columns tell where the options stood, and not just which one won."""
        return self.answer not in self.shown


def _salmon(suffix: str) -> Layout:
    indices = ("head", "left", "right", "winner", "loser")
    *shown, winner, loser = (name + suffix for name in indices)
    return Layout(
        "Salmon",
        "anchored",
        tuple(shown),
        winner,
        rejected=loser,
        indices=indices if suffix else (),
        stems=suffix == "_filename",
    )


PAPER = Layout(
    "Crowd-STE paper", "anchored", ("A", "B", "C"), "eval", ("worker",), {"1": 1, "0": 2}
)
#: A run's fingerprint covers its workers, so these never take a second name for that column.
PLAIN = (
    *(Layout("plain", query, roles[:3], roles[3], ("worker",)) for query, roles in ROLES.items()),
    PAPER,
)
_NEXT_IDS = ("center_id", "left_id", "right_id", "winner_id")

#: The first that fits wins, so names come before indices and the specific before the general.
LAYOUTS = (
    *PLAIN,
    _salmon("_filename"),
    Layout(
        "tripletTools", "anchored", ("Center", "Left", "Right"), "Answer", markers=("worker_id",)
    ),
    Layout("NEXT", "anchored", ("Center", "Left", "Right"), "Answer"),
    Layout(
        "NEXT",
        "anchored",
        ("target_center", "target_left", "target_right"),
        "target_winner",
        indices=_NEXT_IDS,
    ),
    _salmon(""),
    Layout("head, winner, loser", "anchored", ("head", "winner", "loser"), "winner"),
    Layout(
        "THINGS",
        "odd_one_out",
        ("image1", "image2", "image3"),
        "choice",
        codes={"1": 0, "2": 1, "3": 2},
        markers=("subject_id",),
    ),
    Layout("stim and selected", "odd_one_out", ("stim_0", "stim_1", "stim_2"), "selected"),
)

_THREE = ("1", "2", "3")
_TRUTH = {"1": 1, "true": 1, "0": 2, "false": 2}
#: The layouts of files without a header, which nothing in such a file tells apart.
HEADERLESS = {
    layout.name: layout
    for layout in (
        Layout("cblearn", "anchored", _THREE, "2", ()),
        Layout("cblearn_boolean", "anchored", _THREE, "4", (), _TRUTH),
        Layout(
            "cblearn_count", "anchored", _THREE, "4", (), {"1": 1, "-1": 2, "0": TIE}, counts=True
        ),
        Layout("things", "odd_one_out", _THREE, "3", ()),
        Layout("spose", "odd_one_out", _THREE, "3", ()),
    )
}
