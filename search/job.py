"""Run searches on a cluster as Ray Jobs, which continue after this machine disconnects."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import exit_status
from trainables.errors import InputError

_ACTIONS = {
    "submit": "send a search and its data to the cluster, or resume the run folder SPACE",
    "list": "show the cluster's searches",
    "follow": "show a search's progress, and keep a copy of its run folder here",
    "fetch": "copy a search's run folder as it is now",
    "stop": "end a search, and copy its run folder",
    "resume": "resume a run folder, on the same cluster or another",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("job", __doc__)
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for action, text in _ACTIONS.items():
        command = actions.add_parser(action, help=text, description=text, allow_abbrev=False)
        add = command.add_argument
        if action == "submit":
            options.add_search_options(command)
        elif action == "resume":
            add("space", metavar="RUN", help="a run folder")
            options.add_changes(command)
        elif action != "list":
            add("run", metavar="RUN", help="a submitted run's folder, or a name from `list`")
            add("--out", type=Path, metavar="DIR", help="another folder for the copy")
        if action in ("submit", "resume"):
            add("--follow", action="store_true", help="wait, and show the search's progress")
        add("--address", required=True, help="the cluster's YAML file, or its dashboard's URL")
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> None:
    options.require_jobs(arguments.address)
    from search.remote import service  # Imported late to keep --help fast.
    from search.remote.jobs import connect

    action = arguments.action
    if action in ("submit", "resume"):
        _submit(arguments)
    elif action == "list":
        with connect(arguments.address) as jobs:
            service.show_all(jobs)
    else:
        name, folder = _name_and_folder(arguments.run, arguments.out)
        with connect(arguments.address) as jobs:
            folder = folder or service.usual_folder(jobs, name)
            if action == "stop":
                service.stop(jobs, name)
            (service.follow if action == "follow" else service.fetch)(jobs, name, folder)


def _submit(arguments: argparse.Namespace) -> None:
    from search.remote import service
    from search.remote.jobs import connect

    resumes = arguments.action == "resume" or Path(arguments.space, "run.json").exists()
    plan, folder = options.plan_and_folder(arguments, resumes)
    with connect(arguments.address) as jobs:
        service.submit(jobs, plan, folder, arguments.follow)


def _name_and_folder(run: str, out: Path | None) -> tuple[str, Path | None]:
    from search.remote.mirror import NAME, name_of

    if name := name_of(Path(run)):
        return name, out or Path(run)
    if not NAME.fullmatch(run):
        raise InputError(
            f"{run}: neither the folder of a submitted run, nor a name that `tripletune job list` "
            "shows."
        )
    return run, out


if __name__ == "__main__":
    sys.exit(main())
