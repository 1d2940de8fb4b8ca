"""Search a space for the model that best predicts held-out triplet answers."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from search.command import exit_status


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m search.run",
        description=__doc__,
        epilog="The same command again resumes a run, and a higher --trials extends it.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("space", metavar="SPACE", help="a YAML file, or a shipped space: crowdste, multiview, both")
    add("--data", nargs="+", action="extend", default=[], metavar="FILE", help="your answers")
    add("--images", metavar="DIR", help="a folder with an image of each object, named by its id")
    add("--out", type=Path, metavar="DIR", help="the run folder (default: under runs/)")
    add("--trials", metavar="N", help="how many configurations to try")
    add("--seed", metavar="N", help="the seed of the split, the sampler and the fits")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a key of the space")
    add("--check", action="store_true", help="check the space and the answers, and stop")
    add("--json", action="store_true", help="with --check: print the counts as JSON")
    arguments = parser.parse_args(argv)
    if arguments.json and not arguments.check:
        parser.error("--json goes with --check")
    return exit_status(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> None:
    # Imported late, so that --help answers at once and --check loads neither Optuna nor Ray.
    from search.plan import make_plan
    from search.summary import data_summary, notices, overview

    options = {"search.trials": arguments.trials, "search.seed": arguments.seed}
    assignments = [f"{key}={value}" for key, value in options.items() if value is not None]
    assignments = [*arguments.set, *assignments]
    plan = make_plan(arguments.space, arguments.data, assignments, arguments.images)
    if arguments.json:
        print(json.dumps(data_summary(plan)))
    elif arguments.check:
        print(*overview(plan), *(f"Note    {notice}" for notice in notices(plan)), sep="\n")
        print("The space and the answers are in order.")
    else:
        from search.pipeline import run_search
        from search.run_folder import default_folder

        run_search(plan, arguments.out or default_folder(plan, bool(arguments.data)))


if __name__ == "__main__":
    sys.exit(main())
