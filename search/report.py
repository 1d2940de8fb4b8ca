"""Rewrite a run's tables and report.html. This needs no Ray, and works during a search."""

from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import as_program, exit_status


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("report", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder")
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _report(arguments.run))


def _report(path: Path) -> None:
    from search.analysis import AnalysedRun
    from search.pipeline import derived_files
    from search.reporting.sentences.models import verdict
    from search.store import files
    from search.store.formats import REPORT
    from search.store.locking import locked_if_free
    from search.store.writer import remove_private_traces

    AnalysedRun(path)  # Check that it is a run first, because locking would create a file.
    with locked_if_free(path) as alone:
        run = AnalysedRun(path)
        if alone:  # A running search updates its own tables.
            remove_private_traces(path, run.manifest)
            derived_files.write_tables(run)
        unwritten = derived_files.write_report(run)
        if alone:
            derived_files.record_checksums(run, ["tables"] if unwritten else ["tables", "report"])
        notices = [*unwritten, *(files.catch_up(path) if alone else ())]
    print(
        verdict(run),
        *(f"Warning {warning}" for warning in run.manifest.warnings),
        *(f"Note    {notice}" for notice in notices),
        sep="\n",
    )
    print(f"Wrote the tables of {path}" if unwritten else f"Wrote {path / REPORT}")


if __name__ == "__main__":
    as_program(main)
