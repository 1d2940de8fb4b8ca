"""The real sets that the benchmarks use, converted to the plain layouts."""

import io
import os
import zipfile
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
FOLDER = Path(os.environ.get("TRIPLETUNE_DATA", ROOT.parent / "shared" / "data"))
OUT = ROOT / "runs" / "benchmarks"
PLAIN = ["anchor", "left", "right", "choice", "worker"]

ANCHORED = {
    "fruit": ("answers.csv", PLAIN),
    "shapes": (
        "responses.csv",
        ["head_filename", "left_filename", "right_filename", "winner_filename", "puid"],
    ),
    "faces": ("cfd36_triplets_individual.csv", ["Center", "Left", "Right", "Answer", "worker_id"]),
    "eggs": ("responses.csv.zip", ["Center", "Left", "Right", "Answer", "Participant.ID"]),
}


def plain_file(name: str, scratch: Path) -> Path:
    """The set's answers in a plain layout, written under `scratch` where they need converting."""
    if not (FOLDER / name).is_dir():
        raise SystemExit(f"{FOLDER / name} is missing. Set TRIPLETUNE_DATA to the sets' folder.")
    if name == "glyphs":
        return FOLDER / name / "answers.csv.gz"
    file, columns = ANCHORED[name]
    source = FOLDER / name / file
    if columns == PLAIN:
        return source
    if source.suffix == ".zip":
        with zipfile.ZipFile(source) as archive:
            source = io.BytesIO(archive.read(source.stem))
    table = pd.read_csv(source, dtype=str, keep_default_na=False)[columns]
    scratch.mkdir(parents=True, exist_ok=True)
    table.to_csv(scratch / f"{name}.csv", header=PLAIN, index=False)
    return scratch / f"{name}.csv"
