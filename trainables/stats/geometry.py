"""The coordinates of a map: their principal axes, and their tables."""

import numpy as np
import pandas as pd

from trainables.data.answers import Answers, Floats

#: A principal axis is in use if it has this share of the variance of the widest.
LEAST_OF_WIDEST = 0.02
#: This many objects are named at each end of an axis.
_AT_AN_END = 6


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


def axes_in_use(points: Floats) -> list[int]:
    """Count the principal axes in use in each view of (objects, views, dim) points."""
    centred = (points - points.mean(axis=0)).swapaxes(0, 1)
    variances = np.linalg.eigvalsh(centred.swapaxes(1, 2) @ centred)
    return list((variances > LEAST_OF_WIDEST * variances.max()).sum(axis=1).tolist())


def dimensions_in_use(points: Floats) -> int:
    return sum(axes_in_use(points))


def matched_correlations(points: Floats, others: Floats) -> Floats:
    """Pair the axes of two (objects, dim) maps one to one, and return each axis's correlation.

    An axis with negative values may come back reversed. One that is left without a partner gets 0.
    """
    from scipy.optimize import linear_sum_assignment

    one, other = (
        (each - each.mean(axis=0)) / (each.std(axis=0) + 1e-30) for each in (points, others)
    )
    correlations = one.T @ other / len(points)
    correlations = np.abs(correlations) if (points < 0).any() else correlations
    rows, columns = linear_sum_assignment(correlations, maximize=True)
    found = np.zeros(points.shape[1])
    found[rows] = correlations[rows, columns].clip(0, 1)
    return found


def axes_table(points: Floats, answers: Answers, relates_groups: bool) -> pd.DataFrame:
    """Return a row for each axis of (objects, dim): its share of the variance, and its ends.

    Axes without negative values have most objects near 0, and so no low end worth naming. No end
    is named if there are several connected components, unless the model `relates_groups`.
    """
    order, count = np.argsort(-points, axis=0, kind="stable").T, min(_AT_AN_END, len(points) // 2)
    names, variances = np.array(answers.objects, dtype=object), points.var(axis=0)
    count *= relates_groups or not answers.groups().any()
    ends = {"highest": order[:, :count], "lowest": order[:, ::-1][:, : count * (points < 0).any()]}
    return pd.DataFrame(
        {"axis": np.arange(1, len(order) + 1), "share": variances / variances.sum()}
        | {
            end: pd.array(["; ".join(names[each]) for each in rows], "string")
            for end, rows in ends.items()
        }
    )


def interval_columns(points: Floats, intervals: Floats | None) -> dict[str, Floats]:
    """Return `x1`, `x1_low`, `x1_high` and so on for the first view's points."""
    ends = {"": points} | (
        {} if intervals is None else {"_low": intervals[0], "_high": intervals[1]}
    )
    axes = range(points.shape[2])
    return {f"x{axis + 1}{end}": each[:, 0, axis] for axis in axes for end, each in ends.items()}


def view_columns(points: Floats) -> dict[str, Floats]:
    """Return `view1_x1`, `view1_x2` and so on for (objects, views, dim) points."""
    places = np.ndindex(points.shape[1:])
    return {f"view{view + 1}_x{axis + 1}": points[:, view, axis] for view, axis in places}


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
