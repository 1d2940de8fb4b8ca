"""Write the selected model's coordinates for objects, including new objects."""

from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import as_program, exit_status
from trainables.errors import counted


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("embed", __doc__, "Give one of IMAGES, --features and --names.")
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help="a run folder, or its best/ folder")
    images = "a folder of PNG, JPEG or WebP files, or a single image"
    add("images", metavar="IMAGES", type=Path, nargs="?", help=images)
    add("--features", metavar="FILE", type=Path, help="a table of ids and features, or a .npy")
    names = "the objects' names, for a model that embeds names"
    add("--names", metavar="NAME", nargs="+", default=(), help=names)
    options.add_table_output(parser)
    given = parser.parse_intermixed_args(argv)  # This allows IMAGES after --out.
    return exit_status(
        lambda: _embed(given.run, given.images, given.features, given.names, given.out)
    )


def _embed(
    run: Path, images: Path | None, features: Path | None, names: Sequence[str], out: Path
) -> None:
    import pandas as pd

    from search.store.models import load_model
    from search.store.outputs import check_output, sources_of, write_output
    from trainables.capabilities import ReadsImages
    from trainables.data.images import decode_images
    from trainables.fitted.new_objects import NewObjects, coordinates_table
    from trainables.stats.geometry import view_columns

    paths = list((given := NewObjects(images, features, names)).files.values())
    check_output(out, [*paths, *filter(None, [features]), *sources_of(run)])
    fitted, notices = load_model(run)
    given.require_readable_by(fitted, run)
    if isinstance(fitted.model, ReadsImages):  # It embeds known and new images alike.
        points = fitted.model.embed(decode_images(paths, fitted.model.image_size).pixels)
        table = pd.DataFrame({"object": list(given.files)} | view_columns(points))
    else:
        table = coordinates_table(*given.embed_all(fitted))
        if "x1" in table:  # A multiview table has the same columns with every encoder.
            table.insert(1, "new", ~table["object"].isin(fitted.objects))
    if any(name != path.stem for name, path in given.files.items()):
        print("Note    Several files have the same stem, so objects are named by their paths.")
    write_output(out, table)
    for notice in notices:
        print(f"Note    {notice}")
    count = counted(len(table), "image" if paths else "object")
    print(f"Wrote the coordinates of {count} from {fitted.variant} to {out}")


if __name__ == "__main__":
    as_program(main)
