"""Test whether conditions have different embeddings, and show which objects moved."""

import argparse
import textwrap
from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import as_program, exit_status
from search.errors import one_line


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("compare", __doc__)
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help="a run folder")
    add(
        "--by",
        metavar="COLUMN",
        required=True,
        help="the column of the answers, or of data.workers, that holds the conditions",
    )
    add("--out", metavar="DIR", type=Path, required=True, help="a new folder for the results")
    add(
        "--groups",
        nargs="+",
        default=[],
        metavar="VALUE",
        help="the conditions to compare (default: all)",
    )
    add(
        "--data",
        nargs="+",
        default=[],
        metavar="FILE",
        help="the run's answers, if they have moved",
    )
    add(
        "--permutations",
        type=int,
        default=999,
        metavar="N",
        help="the number of permutations (default: 999)",
    )
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _compare(arguments))


def _compare(arguments: argparse.Namespace) -> None:
    from search.analysis import AnalysedRun
    from search.findings.conditions import REFITS
    from search.pipeline.comparing import compare
    from search.reporting.comparison import write_comparison
    from search.reporting.terminal import counting
    from search.store.formats import REPORT
    from search.store.locking import require_writable
    from search.store.outputs import require_room

    run, out, count = AnalysedRun(arguments.run), arguments.out, arguments.permutations
    require_room(out, "a comparison")
    require_writable(out)
    with counting("Permutations", count + REFITS) as on_done:
        found = compare(run, arguments.by, arguments.groups, arguments.data, count, on_done)
    notices = [*found.details["notices"], *write_comparison(run, found, out)]
    print(textwrap.fill(one_line(str(found)), 79, break_on_hyphens=False))
    print(*(f"Note    {one_line(each)}" for each in notices), f"Wrote {out / REPORT}", sep="\n")


if __name__ == "__main__":
    as_program(main)
