"""The version of a run folder's format, the names of its files, and their checksums."""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from search.errors import RESTORE, damaged
from trainables.errors import InputError

#: To raise this number, also extend `upgrade` and add a run of the old format to tests/stored.
FORMAT = 5

MANIFEST = "run.json"
ANSWERS = "answers.parquet"
#: The objects' ids, labels, attributes and thumbnails.
CATALOGUE = "catalogue.parquet"
#: In the catalogue, this prefix marks the objects' attribute columns.
ATTRIBUTE = "attribute:"
#: What `data.workers` says of each worker.
PARTICIPANTS = "participants.parquet"
#: The folder of the images, features and other files that fits read.
INPUT = "input"
JOURNAL = "state/study.journal"
TRIALS = "trials.parquet"
PREDICTIONS = "predictions.parquet"
EVALUATION = "evaluation.parquet"
REPORT, METHODS, REFERENCES = "report.html", "methods.txt", "references.bib"
#: A file in the folder that `tripletune compare` writes.
COMPARISON = "comparison.json"
#: The main table in the folder that `tripletune align` writes.
ALIGNMENT = "alignment"
BEST, DESCRIPTION, TENSORS = "best", "model.json", "model.safetensors"
BEST_DESCRIPTION, BEST_TENSORS = f"{BEST}/{DESCRIPTION}", f"{BEST}/{TENSORS}"
#: The search space that refits the winner.
BEST_CONFIG = f"{BEST}/config.yaml"


def read_stored(path: Path, keys: Collection[str] = (), remedy: str = RESTORE) -> dict[str, Any]:
    """Return the content of run.json or model.json, which must have `keys`."""
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise InputError(
                f"{path}: has format {content['format']}, and this release reads up to {FORMAT}. "
                "Upgrade tripletune."
            )
        if content.keys() >= set(keys):
            return dict(content)
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        pass
    raise damaged(path, remedy)


def checksum(path: Path) -> str | None:
    """Return the `digest` of a file, or None if it is missing."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return digest(file)


def digest(file: Any) -> str:
    """Return the first 16 hex digits of the SHA-256 of the rest of an open file."""
    return hashlib.file_digest(file, "sha256").hexdigest()[:16]
