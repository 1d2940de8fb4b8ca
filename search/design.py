"""Write a list of questions for each worker, and a task page that asks them."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import as_program, exit_status
from search.errors import one_line

_EPILOG = (
    "Without --out, the command only estimates how long the study takes and how well its answers "
    "recover an embedding."
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("design", __doc__, _EPILOG)
    add = parser.add_argument
    add("objects", type=Path, metavar="OBJECTS", help="a folder of images, or a table of objects")
    add("--workers", type=int, required=True, metavar="N", help="workers, each of whom gets a list")
    add("--questions", type=int, required=True, metavar="N", help="questions in each list, in all")
    add("--checks", type=int, metavar="N", help="attention checks in each list (default: 3%%)")
    add("--repeats", type=int, metavar="N", help="questions asked a second time (default: 5%%)")
    add("--shared", type=int, metavar="N", help="questions that every worker gets (default: 10%%)")
    query = "the type of question (default: anchored, or the type in RUN)"
    add("--query", choices=["anchored", "odd_one_out"], help=query)
    earlier = "choose the questions that add most to the answers of this run"
    add("--from", type=Path, dest="earlier", metavar="RUN", help=earlier)
    add("--seed", type=int, default=0, metavar="N", help="the same seed gives the same lists")
    add("--out", type=Path, metavar="DIR", help="a new folder for questions.csv and site/")
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _design(arguments))


def _design(arguments: argparse.Namespace) -> None:
    from search.pipeline.designing import QUESTIONS, SITE, design

    made, out = design(**vars(arguments)), arguments.out
    print(*made.summary, *(f"Note    {one_line(notice)}" for notice in made.notices), sep="\n")
    if not out:
        print("Next    add --out DIR to write the lists and the task page")
        return
    print(f"Files   {out / QUESTIONS}.csv, and the task page in {out / SITE}")
    first = "copy the last batch's settings.js over" if arguments.earlier else "edit the consent in"
    print(f"Next    {first} {out / SITE / 'settings.js'}, and open index.html there")


if __name__ == "__main__":
    as_program(main)
