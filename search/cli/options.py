"""The commands' parsers, and the options that describe a search."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from search.config.document import shipped_spaces

if TYPE_CHECKING:
    from search.config.plan import Plan


def command_parser(name: str, description: str | None, epilog: str = "") -> argparse.ArgumentParser:
    """Return the parser of `python -m search.<name>`. A flag must be spelt in full."""
    program = f"python -m search.{name}"
    return argparse.ArgumentParser(program, None, description, epilog, allow_abbrev=False)


def add_table_output(parser: argparse.ArgumentParser) -> None:
    text = "a .csv, or a .parquet for exact ids"
    parser.add_argument("--out", metavar="CSV", type=Path, required=True, help=text)


def add_search_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "space",
        metavar="SPACE",
        help=f"a YAML file, or a shipped space: {', '.join(shipped_spaces())}",
    )
    add("--data", nargs="+", action="extend", default=[], metavar="FILE", help="your answers")
    add("--images", metavar="DIR", help="a folder with an image of each object, named by its id")
    add("--out", type=Path, metavar="DIR", help="the run folder (default: under runs/)")
    add("--seed", metavar="N", help="the seed of the split, the sampler and the fits")
    add_changes(parser)


def add_changes(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--trials", metavar="N", help="how many configurations to try")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a key of the space")


def assignments(arguments: argparse.Namespace) -> list[str]:
    options = {f"search.{name}": vars(arguments).get(name) for name in ("trials", "seed")}
    return [
        *arguments.set,
        *(f"{key}={value}" for key, value in options.items() if value is not None),
    ]


def plan_of(arguments: argparse.Namespace) -> Plan:
    from search.config.plan import make_plan  # Late, so that --help answers at once.

    return make_plan(arguments.space, arguments.data, assignments(arguments), arguments.images)


def folder_of(arguments: argparse.Namespace, plan: Plan) -> Path:
    from search.store.writer import default_folder

    return Path(arguments.out or default_folder(plan, bool(arguments.data)))
