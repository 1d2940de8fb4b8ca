"""Write the selected model's coordinates for images, also those that it has never seen."""

import sys
from collections.abc import Sequence
from pathlib import Path

from search.cli import options
from search.cli.exits import exit_status
from trainables.errors import InputError, counted


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("embed", __doc__)
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help="a run folder, or its best/")
    add("images", metavar="IMAGES", type=Path, help="a folder of PNG, JPEG or WebP files, or one")
    options.add_table_output(parser)
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _embed(arguments.run, arguments.images, arguments.out))


def _embed(run: Path, images: Path, out: Path) -> None:
    import numpy as np
    import pandas as pd

    from search.store.outputs import check_output, sources_of, write_output
    from search.store.saved_model import OUTDATED, SavedModel
    from trainables.contract import ImageModel
    from trainables.data.images import decode_images, image_files

    paths = [images] if images.is_file() else image_files(images)
    check_output(out, [*paths, *sources_of(run)])
    saved = SavedModel.load(run)
    if not isinstance(saved.model, ImageModel):
        raise InputError(
            f"{run}: its selected model, {saved.variant}, has no image encoder and cannot place "
            "new images. Search a space in which every model has one."
        )
    points = saved.model.embed(decode_images(paths, saved.model.image_size).pixels)
    _, views, dim = points.shape
    columns = [f"view{view + 1}_x{axis + 1}" for view, axis in np.ndindex(views, dim)]
    table = pd.DataFrame(points.reshape(len(paths), -1), columns=columns)
    objects = [path.stem for path in paths]
    if len(set(objects)) < len(objects):
        print("Note    Several files have the same stem, so objects go by their paths.")
        objects = [path.relative_to(images).as_posix() for path in paths]
    table.insert(0, "object", objects)
    write_output(out, table)
    if saved.outdated:
        print(f"Note    {OUTDATED}")
    print(f"Wrote {counted(len(paths), 'image')} as {saved.variant} places them to {out}")


if __name__ == "__main__":
    sys.exit(main())
