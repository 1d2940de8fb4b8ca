"""Write the selected model's coordinates for objects, also those that it has never seen."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from search.cli import options
from search.cli.exits import exit_status
from trainables.errors import counted

if TYPE_CHECKING:
    import pandas as pd

    from search.store.placing import Given
    from search.store.saved_model import SavedModel


def main(argv: Sequence[str] | None = None) -> int:
    parser = options.command_parser("embed", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder, or its best/")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    images = "a folder of PNG, JPEG or WebP files, or one"
    add("images", metavar="IMAGES", type=Path, nargs="?", help=images)
    add("--features", metavar="FILE", type=Path, help="a table of ids and features, or a .npy")
    add("--names", metavar="NAME", nargs="+", default=(), help="for a model that reads names")
    options.add_table_output(parser)
    given = parser.parse_args(argv)
    return exit_status(
        lambda: _embed(given.run, given.images, given.features, given.names, given.out)
    )


def _embed(
    run: Path, images: Path | None, features: Path | None, names: Sequence[str], out: Path
) -> None:
    from search.store import placing
    from search.store.outputs import check_output, sources_of, write_output
    from search.store.saved_model import OUTDATED, SavedModel

    given = placing.Given(images, features, names)
    paths = given.paths(objects := given.objects())
    check_output(out, [*paths, *filter(None, [features]), *sources_of(run)])
    saved = SavedModel.load(run)
    placing.require_fitting(saved, given, run)
    write_output(out, _table(saved, objects, given))
    if paths and objects[0] != paths[0].stem:
        print("Note    Several files have the same stem, so objects go by their paths.")
    if saved.outdated:
        print(f"Note    {OUTDATED}")
    count = counted(len(objects), "image" if paths else "object")
    print(f"Wrote {count} as {saved.variant} places them to {out}")


def _table(saved: SavedModel, objects: Sequence[str], given: Given) -> pd.DataFrame:
    """A network places every image anew. Another model keeps the places that answers gave."""
    import numpy as np
    import pandas as pd

    from search.store import placing
    from trainables.contract import ImageModel
    from trainables.data.images import decode_images

    if not isinstance(saved.model, ImageModel):
        table, known = (
            placing.places_table(placing.with_objects(saved, objects, given), objects),
            {*saved.objects, *saved.names},
        )
        table.insert(1, "new", [each not in known for each in objects])
        return table
    points = saved.model.embed(decode_images(given.paths(objects), saved.model.image_size).pixels)
    columns = [f"view{view + 1}_x{axis + 1}" for view, axis in np.ndindex(points.shape[1:])]
    table = pd.DataFrame(points.reshape(len(objects), -1), columns=columns)
    table.insert(0, "object", list(objects))
    return table


if __name__ == "__main__":
    sys.exit(main())
