"""Find the best embedding of triplet answers. `tripletune COMMAND --help` explains a command."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

import tripletune
from tripletune._shadowing import prefer_own_packages

_COMMANDS = (
    "run",
    "predict",
    "embed",
    "export",
    "report",
    "compare",
    "align",
    "design",
    "job",
    "paper",
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `tripletune COMMAND`, which is `python -m search.COMMAND`, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    prefer_own_packages()
    from search.cli.exits import collect_rarely
    from search.cli.options import PROGRAM

    commands = {name: import_module(f"search.{name}") for name in _COMMANDS}
    parser = argparse.ArgumentParser("tripletune", description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--version", action="version", version=f"tripletune {tripletune.__version__}"
    )
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in commands.items():
        choices.add_parser(name, help=module.__doc__)
    command = commands[parser.parse_args(words[:1]).command]
    collect_rarely()
    before = PROGRAM.set("tripletune ")
    try:
        return int(command.main(words[1:]))
    finally:
        PROGRAM.reset(before)


if __name__ == "__main__":
    sys.exit(main())
