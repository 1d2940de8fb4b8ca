"""Refit another model of a run, and write it with the same files as the winner in best/."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import as_program, exit_status


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("export", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--variant", metavar="V", help="a variant's name on the leaderboard")
    which.add_argument("--trial", metavar="N", type=int, help="a trial's number in trials.csv")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="a new folder")
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _export(arguments))


def _export(arguments: argparse.Namespace) -> None:
    from search.pipeline.exporting import export

    export(arguments.run, arguments.variant, arguments.trial, arguments.out)


if __name__ == "__main__":
    as_program(main)
