"""The folder that `tripletune align` writes: its tables, vectors, figures and page."""

import re
from pathlib import Path
from typing import Any

from search.reporting import page
from search.reporting.alignment import charts, sentences
from search.reporting.alignment.methods import methods
from search.reporting.alignment.study import AlignedStudy
from search.store import files, inventory
from search.store.formats import METHODS, REFERENCES
from trainables.data.images import thumbnails

_FAILURES, _LEAST_SHORTFALL = 6, 0.03


def write_alignment(study: AlignedStudy, folder: Path) -> list[str]:
    """Write the folder, and return notices.

    The vectors of an earlier alignment stay, as they may be among this one's candidates.
    """
    written, pictures = methods(study), charts.pictures(study)
    facts = {"name": folder.resolve().name, "data": study.data, "warnings": study.warnings}
    facts |= {"study": study, "told": sentences, "methods": written, "failures": _failures(study)}
    shown = {name: [picture] for name, picture in pictures.items()}
    with files.replacing(folder, inventory.own_page(folder)) as new:
        for name, table in study.tables.items():
            files.write_table(new, name, table)
        for stem, table in zip(_stems(list(study.vectors)), study.vectors.values(), strict=True):
            files.write_table(new / "vectors", stem, table)
        texts = {METHODS: written.text, REFERENCES: written.bibtex}
        page.write_page(new, "alignment", shown, facts, texts)
    return files.catch_up(folder)


def _stems(names: list[str]) -> list[str]:
    """Return names that are safe for files, and differ in more than their letter case."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w-]", "_", name)[:50]
        while stem.casefold() in stems:
            stem += "_"
        stems[stem.casefold()] = stem
    return list(stems.values())


def _failures(study: AlignedStudy) -> list[dict[str, Any]]:
    """Return each candidate's better row, with the objects on which it clearly falls short."""
    images, objects = study.dataset.images, study.dataset.answers.objects
    pictures = dict(zip(objects, thumbnails(images), strict=True)) if images else {}
    by_row = study.tables["by_object"].groupby(["candidate", "transform"])
    found: dict[str, dict[str, Any]] = {}
    for row in study.rows:
        own = by_row.get_group((row["candidate"], row["transform"]))
        failing = own[(own["shortfall_low"] > 0) & (own["shortfall"] >= _LEAST_SHORTFALL)]
        worst = [
            entry | {"thumbnail": pictures.get(str(entry["object"]))}
            for entry in failing.head(_FAILURES).to_dict("records")
        ]
        found.setdefault(row["candidate"], {"row": row, "objects": worst})
    return list(found.values())
