"""The coordinates of a map: their principal axes, and their table."""

import numpy as np
import pandas as pd

from trainables.data.answers import Answers, Floats


def principal_axes(points: Floats) -> tuple[Floats, Floats]:
    """Return the centre of (points, dim), and the rotation from there to their principal axes.

    The widest axis is first, and along each the point farthest out is on the positive side.
    """
    centre = points.mean(axis=0)
    centred = points - centre
    rotation = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    rotated = centred @ rotation
    farthest = rotated[np.abs(rotated).argmax(axis=0), np.arange(len(rotation))]
    return centre, rotation * np.where(farthest < 0, -1, 1)


def embedding_table(points: Floats, answers: Answers) -> pd.DataFrame:
    """Return the (objects, views, dim) points as a row for each object, view after view."""
    count, views, dim = points.shape
    rows = {
        "object": answers.objects * views,
        "view": np.repeat(np.arange(1, views + 1), count),
        "group": np.tile(answers.groups() + 1, views),
    }
    return pd.DataFrame(rows | numbered_columns("x", points.swapaxes(0, 1).reshape(-1, dim)))


def numbered_columns(prefix: str, rows: Floats) -> dict[str, Floats]:
    return {f"{prefix}{number}": column for number, column in enumerate(rows.T, 1)}
