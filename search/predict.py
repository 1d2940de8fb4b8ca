"""Write the selected model's prediction for each row of a file of triplets."""

import sys
from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import exit_status
from trainables.errors import counted


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("predict", __doc__)
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help="a run folder, or its best/")
    add("file", metavar="FILE", type=Path, help="triplets, with or without answers and workers")
    options.add_table_output(parser)
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _predict(arguments.run, arguments.file, arguments.out))


def _predict(run: Path, file: Path, out: Path) -> None:
    from search.store.outputs import check_output, sources_of, write_output
    from search.store.predictions import named, notices, predict
    from search.store.saved_model import SavedModel
    from trainables.data.answers import ROLES
    from trainables.data.readers.reading import read_questions

    check_output(out, [file, *sources_of(run)])
    saved = SavedModel.load(run)
    objects = [*saved.objects, *saved.names]
    rows = read_questions(file, saved.query, saved.columns, objects, saved.workers, saved.form)
    rows = named(saved, rows)
    write_output(out, predicted := predict(saved, rows.table))
    said, answer = notices(saved, rows), ROLES[saved.query][3]
    if answer not in predicted:
        said.append(f"The file has no answers (column {answer}), so there is no p_answer.")
    for notice in said:
        print(f"Note    {notice}")
    print(f"Wrote {counted(len(rows.table), 'prediction')} of {saved.variant} to {out}")


if __name__ == "__main__":
    sys.exit(main())
