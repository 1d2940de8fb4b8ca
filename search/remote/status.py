"""What a job tells the laptop about itself: lines of JSON among the lines of its log."""

import json
from dataclasses import dataclass, field
from typing import Any

_MARK = "tripletune-status "


@dataclass(frozen=True)
class Log:
    """A job's `lines` for people, and the latest of each fact that it has sent.

    `accepted` says that the cluster can run the plan. `trials` has the number that have finished
    and the budget. `errors` are the sentences with which the job failed.
    """

    lines: list[str]
    accepted: bool = False
    trials: tuple[int, int] | None = None
    errors: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, lines: list[str]) -> "Log":
        facts: dict[str, Any] = {}
        for line in lines:
            if line.startswith(_MARK):
                facts |= json.loads(line.removeprefix(_MARK))
        return cls([line for line in lines if not line.startswith(_MARK)], **facts)


def status_line(**facts: object) -> str:
    """Return the line by which a job sets these fields of its `Log`."""
    return _MARK + json.dumps(facts)
