"""Rank vectors, pretrained models, matrices or attributes by how well they explain the answers."""

import argparse
import os
import re
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from search.cli import options
from search.cli.exits import as_program, exit_status
from search.config import document
from search.errors import one_line
from trainables.errors import InputError, quoted

_LAYERED = re.compile(r"(.+):(-?\d+|first|last)")
_EPILOG = (
    "A candidate is a file of vectors or a square matrix, a pretrained model with an optional "
    ":LAYER, pixels, or a column of the table of objects. If its kind is ambiguous, put vectors:, "
    "distances:, similarities:, model: or attribute: before it. For example: --candidate "
    "clip=clip.npy dino6=facebook/dinov2-small:6 rated=similarities:ratings.csv"
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("align", __doc__, _EPILOG)
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--data", **several, default=[], metavar="FILE", help="your answers")
    add("--candidate", **several, required=True, metavar="NAME=FILE_OR_MODEL", help="see below")
    add("--images", metavar="DIR", help="a folder with an image of each object, named by its id")
    add("--out", metavar="DIR", type=Path, required=True, help="a new folder")
    add("--seed", type=int, default=0, metavar="N", help="the seed of the folds and the fits")
    add(
        "--set",
        action="append",
        default=[],
        metavar="data.KEY=VALUE",
        help="set a key of the data block, as in data.objects=objects.csv",
    )
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _align(arguments))


def _align(arguments: argparse.Namespace) -> None:
    from search.pipeline.aligning import align
    from search.reporting.alignment import sentences
    from search.reporting.alignment.folder import write_alignment
    from search.reporting.progress import progress_bar
    from search.store.formats import ALIGNMENT, REPORT
    from search.store.locking import require_writable
    from search.store.outputs import require_room

    data, candidates, out = _data(arguments), _candidates(arguments.candidate), arguments.out
    require_room(out, "an alignment")
    require_writable(out)
    with progress_bar(None, "steps", 1) as advance:

        def on_progress(done: int, total: int, stage: str) -> None:
            advance(done, total, stage)
            if not done and not sys.stderr.isatty():  # A log file cannot show a progress bar.
                print(f"{stage[0].upper()}{stage[1:]} ...", flush=True)

        study = align(data, None, candidates, arguments.seed, on_progress)
        on_progress(0, 1, "writing the report")
        notices = [*study.notices, *write_alignment(study, out)]
    print("", *sentences.table_lines(study), sep="\n")
    said = [*sentences.summary(study), *(f"Warning: {one_line(text)}" for text in study.warnings)]
    for text in [*said, *(f"Note: {one_line(text)}" for text in notices)]:
        print("", textwrap.fill(text, 79, break_on_hyphens=False), sep="\n")
    print(f"\nWrote {out / REPORT} and {out / ALIGNMENT}.csv")


def _data(arguments: argparse.Namespace) -> Any:
    from search.config.spec import NO_SOURCE, DataSpec, parse_section

    faults, keys = list[str](), dict[str, Any]()
    for names, value in document.parse_changes(arguments.set, faults):
        if names[0] == "data" and names[1:]:
            document.put(keys, names[1:], value)
        else:
            faults.append(f"--set {'.'.join(names)}: an alignment has only keys under data.")
    given = {"path": arguments.data, "images": arguments.images}
    keys |= {key: value for key, value in given.items() if value}
    if (data := parse_section(DataSpec, "data", keys, faults)) and not data.has_source:
        faults.append(NO_SOURCE)
    if faults:
        raise InputError(*faults)
    return data


def _candidates(words: Sequence[str]) -> dict[str, Any]:
    """Parse the --candidate values into the form that `tripletune.align` takes."""
    from search.pipeline.candidates import KINDS

    found: dict[str, Any] = {}
    for word in words:
        name, _, text = (part.strip() for part in word.partition("="))
        if not (name and text):
            raise InputError(f"--candidate {word}: write NAME=FILE_OR_MODEL, as in clip=clip.npy.")
        if name in found:
            raise InputError(f"Two candidates are called {quoted(name)}. Give each its own name.")
        kind, _, rest = text.partition(":")
        kind, rest = (kind, rest) if kind in KINDS and rest else ("", text)
        if os.path.exists(text):
            found[name] = text
        elif kind in ("", "model") and (layered := _LAYERED.fullmatch(rest)):
            found[name] = {"model": layered[1], "layer": layered[2]}
        else:
            found[name] = {kind: rest} if kind else text
    return found


if __name__ == "__main__":
    as_program(main)
