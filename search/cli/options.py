"""The commands' parsers, the options that describe a search, and the forms of `--address`."""

from __future__ import annotations

import argparse
import re
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from search.config.document import parse_changes, shipped_spaces
from trainables.errors import InputError

if TYPE_CHECKING:
    from search.config.plan import Plan
    from search.config.sources import OnRows

#: The prefix of a command's name in usage messages. The `tripletune` entry point replaces it.
PROGRAM = ContextVar("program", default="python -m search.")
_OF_A_NODE = re.compile(r"auto|([\w.-]+|\[[0-9a-fA-F:]+\]):(?P<port>\d{1,5})")
_URL = re.compile(r"https?://[\w.:\[\]-]+(/\S*)?")
_REMOTE = "the cluster's YAML file, or its dashboard's URL, as in http://127.0.0.1:8265"


def command_parser(name: str, description: str | None, epilog: str = "") -> argparse.ArgumentParser:
    """Return a command's parser, named as the command was invoked. Flags cannot be abbreviated."""
    program = PROGRAM.get() + name
    return argparse.ArgumentParser(program, None, description, epilog, allow_abbrev=False)


def add_table_output(parser: argparse.ArgumentParser) -> None:
    text = "the file to write: a .csv, or a .parquet to keep ids exact"
    parser.add_argument("--out", metavar="CSV", type=Path, required=True, help=text)


def add_search_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    shipped = ", ".join(shipped_spaces())
    add(
        "space",
        metavar="SPACE",
        help=f"a YAML file, a run to resume, or a built-in search space: {shipped}",
    )
    add("--data", nargs="+", action="extend", default=[], metavar="FILE", help="your answers")
    add("--images", metavar="DIR", help="a folder with an image of each object, named by its id")
    add("--features", metavar="FILE", help="the objects' features: a table with ids, or a .npy")
    add("--out", type=Path, metavar="DIR", help="the run folder (default: under runs/)")
    add("--from", type=Path, dest="pilot", metavar="PILOT", help="an earlier run to continue")
    add("--seed", metavar="N", help="the seed of the split, the sampler and the fits")
    add_changes(parser)


def add_changes(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--trials", metavar="N", help="how many configurations to try, or auto")
    add("--timeout", metavar="SECONDS", help="start no new trial after this time, then finish")
    key = "override a key of the search space"
    add("--set", action="append", default=[], metavar="KEY=VALUE", help=key)


def assignments(arguments: argparse.Namespace) -> list[str]:
    names = ("trials", "timeout", "seed")
    options = {f"search.{name}": vars(arguments).get(name) for name in names}
    return [
        *arguments.set,
        *(f"{key}={value}" for key, value in options.items() if value is not None),
    ]


def plan_and_folder(
    arguments: argparse.Namespace, resumes: bool = False, on_rows: OnRows | None = None
) -> tuple[Plan, Path]:
    """Return the plan that the options describe, and its run folder.

    If SPACE is a run folder, or `resumes` is true, the plan resumes that run.
    """
    from search.config.plan import make_plan  # Imported late to keep --help fast.
    from search.pipeline import pilots
    from search.pipeline.folders import default_folder
    from search.pipeline.resuming import as_begun, stored_plan

    folder = Path(arguments.space)
    if resumes or (arguments.space not in shipped_spaces() and (folder / "run.json").exists()):
        flags = {"data": "--data", "features": "--features", "out": "--out", "pilot": "--from"}
        if given := [flag for name, flag in flags.items() if vars(arguments).get(name)]:
            raise InputError(
                f"{given[0]} requires a search space, and {folder} is a run folder. To continue "
                f"that run with more answers: tripletune run SPACE --data FILES --from {folder}"
            )
        faults: list[str] = []
        changes = parse_changes(assignments(arguments), faults)
        if faults:
            raise InputError(*faults)
        if images := vars(arguments).get("images"):
            changes.append((["data", "images"], images))
        return stored_plan(folder, changes), folder
    pilot = arguments.pilot and pilots.open_pilot(arguments.pilot)
    inputs = arguments.images, arguments.features, on_rows, pilots.split_keys(pilot)
    plan = make_plan(arguments.space, arguments.data, assignments(arguments), *inputs)
    plan = pilots.continued(plan, pilot) if pilot else plan
    folder = Path(arguments.out or default_folder(plan, bool(arguments.data)))
    return as_begun(plan, folder), folder


def is_cluster_file(address: str) -> bool:
    return address.endswith((".yaml", ".yml"))


def _is_remote(address: str) -> bool:
    return is_cluster_file(address) or bool(_URL.fullmatch(address))


def takes_jobs(address: str) -> bool:
    """Return True if the address takes Ray Jobs, and False if this process joins the cluster."""
    if _is_remote(address):
        return True
    found = _OF_A_NODE.fullmatch(address)
    if address == "slurm" or (found and int(found["port"] or 0) < 2**16):
        return False
    raise InputError(
        f'--address "{address}": give {_REMOTE}. On a node of the cluster, auto or the head\'s '
        "HOST:PORT also works, and slurm within a SLURM job."
    )


def require_jobs(address: str) -> None:
    if not _is_remote(address):
        raise InputError(f'--address "{address}": give {_REMOTE}.')
