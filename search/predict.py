"""Write the selected model's prediction for each row of a file of triplets."""

from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import as_program, exit_status
from trainables.errors import counted, listing


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("predict", __doc__)
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help="a run folder, or its best/ folder")
    add("file", metavar="FILE", type=Path, help="triplets, with or without answers and workers")
    add("--images", metavar="DIR", type=Path, help="images of objects that the run never saw")
    add("--features", metavar="FILE", type=Path, help="features of objects that the run never saw")
    options.add_table_output(parser)
    given = parser.parse_args(argv)
    return exit_status(
        lambda: _predict(given.run, given.file, given.out, given.images, given.features)
    )


def _predict(run: Path, file: Path, out: Path, images: Path | None, features: Path | None) -> None:
    from search.store.models import load_model
    from search.store.outputs import check_output, sources_of, write_output
    from trainables.data.answers import ROLES
    from trainables.data.readers.reading import read_questions
    from trainables.data.readers.rows import with_direction
    from trainables.fitted.new_objects import NewObjects
    from trainables.fitted.notices import check_direction, notices_on_predicting

    check_output(out, [file, *filter(None, [features]), *sources_of(run)])
    (fitted, said), given = load_model(run), NewObjects(images, features)
    if given.kinds:
        given.require_readable_by(fitted, run)
    objects = [*fitted.objects, *fitted.names]
    read = read_questions(file, fitted.query, fitted.columns, objects, fitted.workers, fitted.form)
    rows = fitted.under_its_names(read)
    new = sorted(set(fitted.objects_in(rows.table)) - set(objects))
    # If data.objects named the objects, a file of raw ids does not give the names of new objects.
    has_names = (rows is read or not fitted.names) and not all(map(str.isdecimal, new))
    if not given.kinds and has_names and fitted.embeds_by == "names":
        given = NewObjects(names=new)
    fitted = given.embed_some(fitted, new) if given.kinds else fitted
    said += [*notices_on_predicting(fitted, rows), *filter(None, [check_direction(fitted, rows)])]
    write_output(out, predicted := fitted.predict(with_direction(rows)))
    answer = ROLES[fitted.query][3]
    if given.kinds and new:
        count = counted(len(new), "object")
        shown = listing(new, most=5)
        said.append(f"Embedded from their {given.kinds[0]} alone: {count} ({shown}).")
    if answer not in predicted:
        said.append(f"The file has no answers (column {answer}), so there is no p_answer.")
    for notice in said:
        print(f"Note    {notice}")
    print(f"Wrote {counted(len(rows.table), 'prediction')} of {fitted.variant} to {out}")


if __name__ == "__main__":
    as_program(main)
