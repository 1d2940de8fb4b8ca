"""The files that the manual's examples assume, made from the tutorial's simulated study."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from tests.docs.pages import DOCS
from tests.helpers import ROOT

TUTORIAL = DOCS / "tutorial"
#: The workers in answers.csv, and the further ones in more-answers.csv.
WORKERS, MORE_WORKERS = 12, 4
NEW_COLOURS = {"orange": (240, 130, 20), "teal": (10, 120, 120)}


def write_inputs(folder):
    _write_answers(folder)
    shutil.copytree(TUTORIAL / "colours", folder / "pictures")
    (folder / "new-pictures").mkdir()
    for name, colour in NEW_COLOURS.items():
        Image.new("RGB", (16, 16), colour).save(folder / "new-pictures" / f"{name}.png")
    for prefix in ("", "new-"):
        _colours(folder / f"{prefix}pictures").to_csv(folder / f"{prefix}vectors.csv")
    names = sorted(path.stem for path in (folder / "pictures").iterdir())
    objects = pd.DataFrame([name.split("-") for name in names], names, ["shade", "hue"])
    objects.to_csv(folder / "objects.csv", index_label="id")
    for name in ("spaces", "cluster"):
        shutil.copytree(ROOT / name, folder / name)
    for path in ROOT.glob("cluster*.yaml"):
        shutil.copy(path, folder)


def _write_answers(folder):
    export = pd.read_csv(TUTORIAL / "responses.csv.gz")
    roles = {"anchor": "head", "left": "left", "right": "right", "choice": "winner"}
    answers = pd.DataFrame(
        {role: [Path(name).stem for name in export[f"{roles[role]}_filename"]] for role in roles}
    )
    number = export["puid"].str.removeprefix("simulated-").astype(int) + 1
    answers["worker"] = number.map("w{:02}".format)
    answers[number <= WORKERS].to_csv(folder / "answers.csv", index=False)
    more = answers[number.between(WORKERS + 1, WORKERS + MORE_WORKERS)]
    more.to_csv(folder / "more-answers.csv", index=False)
    answers[["anchor", "left", "right"]].tail(20).to_csv(folder / "questions.csv", index=False)
    workers = sorted(set(answers["worker"]))[: WORKERS + MORE_WORKERS]
    conditions = np.resize(["daylight", "lamplight"], len(workers))
    participants = pd.DataFrame({"worker": workers, "condition": conditions})
    participants.to_csv(folder / "participants.csv", index=False)


def _colours(pictures):
    """Return the red, green and blue of each plain picture."""
    rows = {}
    for path in sorted(pictures.iterdir()):
        with Image.open(path) as picture:
            rows[path.stem] = picture.getpixel((0, 0))
    table = pd.DataFrame.from_dict(rows, "index", columns=["red", "green", "blue"])
    return table.rename_axis("id") / 255
