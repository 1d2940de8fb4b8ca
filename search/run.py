"""Search for the model and hyperparameters that best predict held-out triplet answers."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import as_program, exit_status
from search.errors import one_line
from trainables.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser(
        "run", __doc__, "Repeat a command to resume its run. A higher --trials extends the run."
    )
    options.add_search_options(parser)
    add = parser.add_argument
    add("--address", help="a cluster to run on: its YAML file, its URL, HOST:PORT, or slurm")
    add("--check", action="store_true", help="check the search space and the answers, and stop")
    add("--json", action="store_true", help="with --check: print the counts as JSON")
    add("--workers", type=Path, metavar="CSV", help="with --check: write a table of the workers")
    arguments = parser.parse_args(argv)
    if arguments.workers and not arguments.check:
        parser.error("--workers requires --check")
    if arguments.json and not arguments.check:
        parser.error("--json requires --check")
    return exit_status(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> None:
    as_job = arguments.address is not None and options.takes_jobs(arguments.address)
    if arguments.check:
        _check(arguments)
        return
    plan, folder = options.plan_and_folder(arguments)
    # Imported late, so that --help answers at once and --check loads neither Optuna nor Ray.
    if as_job:
        from search.remote.jobs import connect
        from search.remote.service import submit

        with connect(arguments.address) as jobs:
            submit(jobs, plan, folder, wait=True)
    else:
        from search.pipeline.searching import run_search
        from search.reporting.terminal import Terminal

        run_search(plan, folder, arguments.address, Terminal())


def _check(arguments: argparse.Namespace) -> None:
    """Show how the answers are read, even if the search would then be refused."""
    from search.cli import check
    from trainables.data.readers.rows import Rows

    plan, read = None, list[Rows]()
    try:
        plan, folder = options.plan_and_folder(arguments, on_rows=read.append)
        score = check.quick_score(plan)
        if not arguments.json:
            _say(check.as_lines(plan, score))
        written = arguments.workers and check.write_workers(plan, arguments.workers)
        is_given, is_local = bool(arguments.out), not arguments.address
        notices = check.check_folder_and_machine(plan, folder, is_given, is_local)
    except InputError:
        if arguments.json and (plan or read):
            print(json.dumps(check.refused_as_json(plan.dataset.rows if plan else read[0])))
        elif read and not plan:
            _say(check.refused_as_lines(read[0]))
        raise
    if arguments.json:
        print(json.dumps(check.as_json(plan, score, notices)))
        return
    wrote = [f"Wrote   {written:,} workers to {arguments.workers}"] if written else []
    _say([*wrote, *(f"Note    {notice}" for notice in notices), *check.last_lines(plan, score)])


def _say(lines: Sequence[str]) -> None:
    print(*map(one_line, lines), sep="\n", flush=True)


if __name__ == "__main__":
    as_program(main)
