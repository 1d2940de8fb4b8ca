"""Search a space for the model that best predicts held-out triplet answers."""

from __future__ import annotations

import argparse
import gc
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from search.cli import options
from search.cli.exits import exit_status
from search.errors import one_line

if TYPE_CHECKING:
    from search.config.plan import Plan


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser(
        "run", __doc__, "The same command again resumes a run, and a higher --trials extends it."
    )
    options.add_search_options(parser)
    add = parser.add_argument
    add("--address", help="run on a cluster: its YAML file, its dashboard's URL, or HOST:PORT")
    add("--check", action="store_true", help="check the space and the answers, and stop")
    add("--json", action="store_true", help="with --check: print the counts as JSON")
    add("--workers", type=Path, metavar="CSV", help="with --check: write a table of the workers")
    arguments = parser.parse_args(argv)
    if arguments.workers and not arguments.check:
        parser.error("--workers goes with --check")
    if arguments.json and not arguments.check:
        parser.error("--json goes with --check")
    return exit_status(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> None:
    as_job = arguments.address is not None and options.takes_jobs(arguments.address)
    plan, folder = options.plan_and_folder(arguments)
    # Imported late, so that --help answers at once and --check loads neither Optuna nor Ray.
    from search.cli import check

    written = arguments.workers and check.write_workers(plan, arguments.workers)
    if arguments.json:
        notices = _check_the_rest(arguments, plan, folder)
        print(json.dumps(check.as_json(plan, notices)))
    elif arguments.check:
        print(*map(one_line, check.as_lines(plan)), sep="\n")
        if written:
            print(f"Wrote   {written:,} workers to {arguments.workers}")
        for notice in _check_the_rest(arguments, plan, folder):
            print(f"Note    {one_line(notice)}")
        print("The space and the answers are in order.")
    elif as_job:
        from search.remote.jobs import connect
        from search.remote.service import submit

        with connect(arguments.address) as jobs:
            submit(jobs, plan, folder, wait=True)
    else:
        from search.execution.pipeline import run_search
        from search.reporting.terminal import Terminal

        run_search(plan, folder, arguments.address, Terminal())


def _check_the_rest(arguments: argparse.Namespace, plan: Plan, folder: Path) -> list[str]:
    from search.cli.check import check_folder_and_machine

    return check_folder_and_machine(plan, folder, bool(arguments.out), not arguments.address)


if __name__ == "__main__":
    status = main()
    gc.freeze()  # Or Python spends a second at its exit on collecting what the libraries hold.
    sys.exit(status)
