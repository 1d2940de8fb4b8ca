"""The known layouts: which columns hold the objects, the answer and the worker."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, combinations
from typing import Literal

from trainables.data.answers import ROLES, Query

Unit = Literal["s", "ms"]
#: What workers were asked to pick. For odd-one-out questions, `more_alike` is the usual task: the
#: two objects that were not picked are the most alike.
Question = Literal["more_alike", "less_alike", "most_central"]

#: An answer is the position (0 to 2) of an object shown, or else one of these values.
BLANK, TIE, NEITHER = -1, -2, -3
#: Special column names: FILE gives the name of a row's file, and NO_WORKER turns workers off.
FILE, NO_WORKER = "$file", "$none"
#: A special column name for `split.by`: the chain of questions that a row belongs to.
CHAIN = "$chain"

#: The names that platforms give the worker column, in order of preference.
WORKERS = (
    *("worker", "worker_id", "puid", "participant_uid", "participant_id", "participant"),
    *("subject_id", "subject", "rater", "annotator", "PROLIFIC_PID", "ResponseId"),
    *("p_id", "subj", "subj_id", "subject_nr", "participant_code", "rater_id", "annotator_id"),
    *("respondent", "respondent_id", "observer"),
)
#: A column with more distinct values per answer than this identifies answers or tasks, not workers.
MOST_WORKERS_PER_ANSWER = 0.8
#: Known columns of response times: the name, the unit, and other columns. If other columns are
#: listed, the unit is trusted only when the header has one of them.
TIMES: tuple[tuple[str, Unit, tuple[str, ...]], ...] = (
    ("rt_ms", "ms", ()),
    ("Response Time (s)", "s", ()),
    ("response_time", "s", ("puid", "participant_uid")),
    ("rt", "ms", ("sampleAlg", "sampleSet", "trial_type", "noise_ceiling")),
    ("WorkTimeInSeconds", "s", ()),
    ("Duration (in seconds)", "s", ()),
)


@dataclass(frozen=True)
class RankingColumns:
    """The columns of a question with any number of options. A `*` stands for several columns.

    The `answers` hold the options that were picked, in order. With `are_ranks` they hold a rank
    for each option instead.
    """

    options: tuple[str, ...]
    answers: tuple[str, ...]
    are_ranks: bool


@dataclass(frozen=True, eq=False)
class Layout:
    """The names of the columns that hold a question, its answer and its worker.

    `codes` maps an answer to a position. If it is empty, the answer is an id. If it is None, the
    answer is also an id, unless the cells can only be sides or positions.
    """

    name: str
    query: Query
    shown: tuple[str, ...]
    answer: str
    workers: tuple[str, ...] = WORKERS
    codes: Mapping[str, int] | None = None
    rejected: str | None = None  # This column must hold the option that was not chosen.
    markers: tuple[str, ...] = ()  # The header must have these columns too.
    indices: tuple[str, ...] = ()  # These tell apart the objects that share a name.
    stems: bool = False  # The ids are file names.
    counts: bool = False  # An answer's absolute value says how often it was given.
    asked: Question = "more_alike"
    votes: Mapping[str, str] | None = None  # Two columns of votes, by role, instead of an answer.
    ranking: RankingColumns | None = None  # For a ranking, `shown` holds only the anchor.
    pair: tuple[str, ...] = ()  # The columns of the two most alike, instead of an answer.

    @property
    def roles(self) -> dict[str, tuple[str, ...]]:
        """The columns of each role, under the keys of `data.columns`."""
        if ranking := self.ranking:
            answer = "ranks" if ranking.are_ranks else "ranking"
            return {"anchor": self.shown, "options": ranking.options, answer: ranking.answers}
        *shown, answer = ROLES[self.query]
        if self.pair:
            named = zip(shown, self.shown, strict=True)
            return {role: (name,) for role, name in named} | {"pair": self.pair}
        answer = "choice" if self.asked == "most_central" else answer
        single = dict(zip(shown, self.shown, strict=True)) | dict(
            self.votes or {answer: self.answer}
        )
        return {role: (name,) for role, name in single.items()}

    @property
    def columns(self) -> tuple[str, ...]:
        return (*chain(*self.roles.values()), *([self.rejected] if self.rejected else []))

    @property
    def plain_query(self) -> Query:
        """The query type after conversion to the plain layout. "Most central" becomes anchored."""
        return "anchored" if self.asked == "most_central" else self.query

    @property
    def implies_answers(self) -> bool:
        """Whether one response implies several anchored answers, and a blank implies none."""
        return bool(self.ranking) or self.asked == "most_central"

    @property
    def options(self) -> tuple[int, ...]:
        return (1, 2) if self.query == "anchored" else (0, 1, 2)

    @property
    def has_sides(self) -> bool:
        """Say whether the columns tell where the options were shown, and not just which one won."""
        return self.answer not in self.shown and not self.ranking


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
PLAIN = (
    *(Layout("plain", query, roles[:3], roles[3], ("worker",)) for query, roles in ROLES.items()),
    PAPER,
)
#: `resp` names the pair that differs more: 0 for S1 and S2, and 1 for S2 and S3.
MLDS = Layout(
    "MLDS", "anchored", ("S2", "S1", "S3"), "resp", codes={"0": 1, "1": 2}, asked="less_alike"
)
VOTES = ("left_votes", "right_votes", "votes")
_NEXT_IDS = ("center_id", "left_id", "right_id", "winner_id")

#: The first layout that fits is used, so layouts with object names come before those with indices,
#: and specific layouts before general ones.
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
    MLDS,
    Layout(
        "most central",
        "odd_one_out",
        ("triplet_object_1", "triplet_object_2", "triplet_object_3"),
        "chosen_center",
        (*WORKERS, "survey_round"),
        asked="most_central",
    ),
    *(
        Layout("votes", "anchored", PLAIN[0].shown, one, ("worker",), votes={one: one, two: two})
        for one, two in combinations(VOTES, 2)
    ),
)

_THREE = ("1", "2", "3")
_TRUTH = {"1": 1, "true": 1, "0": 2, "false": 2}
#: The layouts of files without a header. The user names one, as the file cannot show which it is.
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
