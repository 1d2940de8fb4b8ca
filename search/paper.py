"""Replicate the Crowd-STE or the multiview paper, and compare with the published figures."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import exit_status
from trainables.errors import InputError, suggest

_REPEATS = {"crowdste": 10, "multiview": 3}
_EPILOG = """\
papers:
  crowdste   Li, Endo and Kashima (ICONIP 2021): Tables 2 and 3. It simulates a
             crowd, unless --data or --set data.dataset=food (or scene) gives
             answers. A YAML file in place of PAPER replaces the paper's grid.
  multiview  Lu, Li, Takeuchi and Kashima (WWW 2023): Tables 3 and 6 and the
             entropy ablation, with simulated workers. It uses a GPU if one
             works. --set space.multiview.epochs=2 shortens the fits.

Repeat a command to resume its experiment."""


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("paper", __doc__, _EPILOG)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    papers = "crowdste (the default) or multiview"
    repeats = "repeats of each table cell (default: crowdste {crowdste}, multiview {multiview})"
    data = "your answers, for crowdste"
    add("paper", metavar="PAPER", nargs="?", default="crowdste", help=papers)
    add("--data", nargs="+", action="extend", default=[], metavar="FILE", help=data)
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a key, as in a search",
    )
    add("--repeats", type=int, metavar="N", help=repeats.format(**_REPEATS))
    add("--out", type=Path, metavar="DIR", help="the folder (default: under runs/)")
    arguments = parser.parse_args(argv)
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    run = _multiview if arguments.paper == "multiview" else _crowdste
    return exit_status(lambda: run(arguments))


def _crowdste(arguments: argparse.Namespace) -> None:
    from search.config.document import locate
    from search.config.plan import make_plan
    from search.replication.crowdste.experiment import run_experiment

    grid = "paper" if arguments.paper == "crowdste" else arguments.paper
    try:
        locate(grid)
    except InputError:
        raise InputError(f"{grid}: no such paper or file. {suggest(grid, _REPEATS)}") from None
    plan = make_plan(grid, arguments.data, [*arguments.set, "search.sampler=grid"])
    run_experiment(plan, arguments.repeats or _REPEATS["crowdste"], arguments.out)


def _multiview(arguments: argparse.Namespace) -> None:
    from search.replication.multiview.recipe import make_recipe

    if arguments.data:
        raise InputError(
            "--data: the multiview experiment simulates its own answers. Leave --data out, or fit "
            "the model to your answers with `tripletune run multiview`."
        )
    recipe = make_recipe(arguments.set)

    from search.replication.multiview.experiment import run_experiment  # It imports torch.

    run_experiment(recipe, arguments.repeats or _REPEATS["multiview"], arguments.out)


if __name__ == "__main__":
    sys.exit(main())
