"""Run the experiment of the Crowd-STE paper (section 3.3), and write its Tables 2 and 3."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import exit_status


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser(
        "paper",
        __doc__,
        "The same command again resumes. Without answers, it simulates a crowd like Food's.",
    )
    add = parser.add_argument
    add("space", metavar="SPACE", nargs="?", default="paper", help="another grid than the paper's")
    add("--data", nargs="+", action="extend", default=[], metavar="FILE", help="your answers")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="as data.dataset=food")
    add("--repeats", type=int, default=10, metavar="N", help="of each cell (default: 10)")
    add("--out", type=Path, metavar="DIR", help="the folder (default: under runs/)")
    arguments = parser.parse_args(argv)
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return exit_status(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> None:
    from search.config.plan import make_plan
    from search.replication.experiment import run_experiment

    plan = make_plan(arguments.space, arguments.data, [*arguments.set, "search.sampler=grid"])
    run_experiment(plan, arguments.repeats, arguments.out)


if __name__ == "__main__":
    sys.exit(main())
