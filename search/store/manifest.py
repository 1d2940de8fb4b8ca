"""The content of run.json."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from search.config.plan import PilotSummary
from search.config.spec import SearchSpec, SplitSpec
from trainables.data.answers import Query


class StoredSpec(BaseModel):
    """The search space with every default and with absolute paths."""

    data: dict[str, Any]
    split: SplitSpec
    space: dict[str, Any]
    search: SearchSpec
    resources: dict[str, Any]


class DataSummary(BaseModel):
    """How the answers were read, and a fingerprint of them and of each other input."""

    query: Query
    answers: int
    objects: int
    workers: int
    skipped: dict[str, int]
    filtered: int
    excluded_workers: dict[str, str] = {}
    layout: str | None = None
    fingerprint: str
    questions: int | None = None
    stray_rows: list[str] = []
    chain_split: list[str] | str | None = None
    question: Any = "more_alike"
    simulated: bool
    integer_ids: list[str] = []
    images: dict[str, Any] | None = None
    features: dict[str, Any] | None = None
    labels: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None
    participants: dict[str, Any] | None = None
    credit: str | None = None


class SplitSummary(BaseModel):
    fingerprint: str
    unseen: dict[str, dict[str, int]]


class InputNotices(BaseModel):
    """Notices from reading the user's files, stored so that a resumed run can repeat them."""

    notices: list[str] = []
    warnings: list[str] = []
    reversal: str | None = None


class Phase(BaseModel):
    """The sampler, pruner and package versions used for the trials before `before_trial`."""

    before_trial: int
    sampler: str
    pruner: str
    versions: dict[str, str]


class Checksums(BaseModel):
    """The checksums of a finished run's trials, and of its files by name.

    Recreating one of the `sources` needs the user's data or a new fit. The `tables` and the
    `report` are derived from the sources.
    """

    trials: str = ""
    sources: dict[str, str] = {}
    tables: dict[str, str] = {}
    report: dict[str, str] = {}
    #: Whether the checksums were computed when the run was opened. If so, they are never written.
    are_inferred: bool = Field(default=False, exclude=True)


class Manifest(BaseModel):
    """What a run was made from. The fields from `test_scorings` on are filled in as it finishes."""

    format: int
    status: Literal["running", "finished"]
    source: str = ""
    spec: StoredSpec
    data: DataSummary
    #: The checksums of the files that hyperparameters name, and of the files in input/.
    files: dict[str, str] = {}
    input: dict[str, str] = {}
    #: The checksums of the user's own modules, which the run does not store.
    modules: dict[str, str] = {}
    split: SplitSummary
    pilot: PilotSummary | None = None
    seed: int
    versions: dict[str, str]
    earlier: list[Phase]
    #: The variants that do not suit the study, each with the reason.
    left_out: dict[str, str] = {}
    #: Warnings may invalidate all results. Notices are other facts about the plan that matter.
    warnings: list[str]
    data_notices: list[str] = []
    from_inputs: InputNotices

    test_scorings: int
    tested_trials: list[int]
    notices: list[str]
    winner: int | None = None
    #: Whether a search under `trials: auto` ended by itself, and not at its time limit.
    race_ended: bool = False
    dimensions: list[dict[str, Any]] = []
    diagnostics: dict[str, Any] = {}
    checksums: Checksums = Checksums()

    @property
    def finished(self) -> bool:
        return self.status == "finished"

    @property
    def recorded(self) -> Checksums:
        """The checksums that are currently valid. While a run is searching, there are none."""
        return self.checksums if self.finished else Checksums()

    def to_json(self) -> dict[str, Any]:
        content = self.model_dump(exclude={"checksums"} if self.checksums.are_inferred else None)
        # An input that the study lacks has no key.
        data = self.data.model_dump(exclude_defaults=True)
        always = self.data.model_dump(include={"excluded_workers", "layout", "credit"})
        return content | {"data": data | always}
