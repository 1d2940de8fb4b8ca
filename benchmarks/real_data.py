"""The locations of the real data sets. Their credits are in docs/benchmarks.md."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = Path(os.environ.get("TRIPLETUNE_DATA", ROOT.parent / "shared" / "data"))
OUT = ROOT / "runs" / "benchmarks"

ANCHORED = {
    "fruit": "answers.csv",
    "shapes": "responses.csv",
    "faces": "cfd36_triplets_individual.csv",
    "eggs": "responses.csv.zip",
}
_TURK = {"anchor": "Input.query", "left": "Input.docA", "right": "Input.docB"}
#: Every set's file, and the keys of `data` that it needs.
READINGS = {name: (file, {}) for name, file in ANCHORED.items()} | {
    "melodies": (
        "batch_results.csv",
        {
            "columns": _TURK | {"choice": "Answer.radio", "worker": "WorkerId"},
            "choice": {"a": "left", "b": "right", "s": "tie"},
        },
    ),
    "shoes": ("deconflicted_triplets.csv.zip", {"layout": "cblearn"}),
    "speakers": ("triplets3ab_triplets.csv", {}),
    "glyphs": ("answers.csv.gz", {}),
    "things": ("test_10_ID.txt", {"layout": "things", "columns": {"worker": "4"}}),
    "cars": ("survey_data.csv", {}),
}


def answers_file(name: str) -> Path:
    if not (FOLDER / name).is_dir():
        raise SystemExit(f"{FOLDER / name} is missing. Set TRIPLETUNE_DATA to the sets' folder.")
    return FOLDER / name / READINGS[name][0]
