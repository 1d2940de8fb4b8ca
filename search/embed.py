"""Write the selected model's coordinates for objects, also those that it has never seen."""

import sys
from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import exit_status
from trainables.errors import counted


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("embed", __doc__, "Give one of IMAGES, --features and --names.")
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help="a run folder, or its best/")
    images = "a folder of PNG, JPEG or WebP files, or one"
    add("images", metavar="IMAGES", type=Path, nargs="?", help=images)
    add("--features", metavar="FILE", type=Path, help="a table of ids and features, or a .npy")
    add("--names", metavar="NAME", nargs="+", default=(), help="for a model that reads names")
    options.add_table_output(parser)
    given = parser.parse_intermixed_args(argv)  # Or IMAGES could not follow --out.
    return exit_status(
        lambda: _embed(given.run, given.images, given.features, given.names, given.out)
    )


def _embed(
    run: Path, images: Path | None, features: Path | None, names: Sequence[str], out: Path
) -> None:
    import pandas as pd

    from search.predicting.placing import Given, Placing, places_table
    from search.store.outputs import check_output, sources_of, write_output
    from search.store.saved_model import OUTDATED, SavedModel
    from trainables.capabilities import ReadsImages
    from trainables.data.images import decode_images
    from trainables.stats.geometry import view_columns

    paths = list((given := Given(images, features, names)).files.values())
    check_output(out, [*paths, *filter(None, [features]), *sources_of(run)])
    placing = Placing(saved := SavedModel.load(run), given, run)
    if isinstance(saved.model, ReadsImages):  # It places every image anew, known or not.
        points = saved.model.embed(decode_images(paths, saved.model.image_size).pixels)
        table = pd.DataFrame({"object": list(given.files)} | view_columns(points))
    else:
        table = places_table(*placing.of_all())
        if "x1" in table:  # A table of views has the same columns whichever encoder gave it.
            table.insert(1, "new", ~table["object"].isin(saved.objects))
    if any(name != path.stem for name, path in given.files.items()):
        print("Note    Several files have the same stem, so objects go by their paths.")
    write_output(out, table)
    if saved.outdated:
        print(f"Note    {OUTDATED}")
    count = counted(len(table), "image" if paths else "object")
    print(f"Wrote {count} as {saved.variant} places them to {out}")


if __name__ == "__main__":
    sys.exit(main())
