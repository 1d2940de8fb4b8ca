"""The jobs that run on a cluster's head: `receive` a run, `search` it, and `send` a snapshot.

A job reports its status to the laptop in lines of JSON, mixed with the ordinary lines of its log.
"""

import json
import os
import shutil
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from search.cli.exits import as_program, exit_status
from search.remote.snapshot import write_snapshot

#: The exit status of `send` for a run that this head does not have.
ABSENT = 3
#: Below the head's log folder, whose files Ray's dashboard serves to those with the token.
OUTBOX = "tripletune"
PART = "part"
_OUTBOX_SECONDS = 3600
_MARK, _FACTS = "tripletune-status ", {"accepted", "trials", "errors"}


@dataclass(frozen=True)
class Log:
    """A job's ordinary output `lines`, and the latest value of each status field.

    `accepted` means that the cluster can run the plan. `trials` has the number of finished trials
    and the budget. `errors` has the messages with which the job failed.
    """

    lines: list[str]
    accepted: bool = False
    trials: Sequence[int] | None = None
    errors: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, lines: list[str]) -> "Log":
        facts: dict[str, Any] = {}
        shown = []
        for line in lines:  # Another stream's output may have run into a status line.
            text, mark, status = line.partition(_MARK)
            if text or not mark:
                shown.append(text)
            if mark:
                with suppress(ValueError):
                    facts |= json.JSONDecoder().raw_decode(status)[0]
        return cls(shown, **{key: facts[key] for key in facts.keys() & _FACTS})


def status_line(**facts: object) -> str:
    """Return the line by which a job sets these fields of its `Log`."""
    return _MARK + json.dumps(facts)


def runs() -> Path:
    """Return the head's folder of runs, which outlives a restart of Ray or of the machine."""
    return Path.home() / "tripletune-runs"


def receive(name: str, number: str, parts: str) -> None:
    """Append the uploaded part to an archive, and unpack the archive after the last part."""
    archive, plan = runs() / f"{name}.zip", runs() / f"{name}.plan"
    runs().mkdir(mode=0o700, exist_ok=True)
    with open(PART, "rb") as part, archive.open("ab" if int(number) else "wb") as whole:
        shutil.copyfileobj(part, whole)
    if int(number) == int(parts) - 1:
        # Unpack in a temporary folder, so that a half-unpacked run is never copied back.
        with tempfile.TemporaryDirectory(dir=runs()) as new, zipfile.ZipFile(archive) as packed:
            packed.extractall(new)
            shutil.rmtree(plan, ignore_errors=True)
            for folder in [*Path(new).iterdir()]:
                folder.rename(runs() / folder.name)
        archive.unlink()


def search(name: str) -> None:
    from search.pipeline.searching import run_search
    from search.reporting.terminal import Terminal
    from search.store.bundle import read_bundle

    os.chdir(runs())
    run_search(read_bundle(Path(f"{name}.plan")), Path(name), "auto", Terminal(status_line))


def send(name: str, archive: str, known: str, checkpoints: str) -> None:
    if not (runs() / name / "run.json").exists():
        sys.exit(ABSENT)
    # This code came with the job, and Ray unpacked it below the folder that also has its logs.
    unpacked = next(path for path in Path(__file__).parents if path.name == "runtime_resources")
    outbox = unpacked.parent / "logs" / OUTBOX
    outbox.mkdir(mode=0o700, exist_ok=True)
    for old in outbox.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - old.stat().st_mtime > _OUTBOX_SECONDS:
                old.unlink()
    write_snapshot(runs() / name, outbox / archive, json.loads(known), json.loads(checkpoints))


def main(argv: Sequence[str]) -> int:
    actions: dict[str, Callable[..., None]] = {"receive": receive, "search": search, "send": send}
    return exit_status(
        lambda: actions[argv[0]](*argv[1:]), lambda errors: print(status_line(errors=errors))
    )


if __name__ == "__main__":
    as_program(lambda: main(sys.argv[1:]))
