"""A saved model's predictions for rows in the plain layout."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from search.findings.tables import ANY_GROUP
from search.predicting.placing import places_by
from search.store.saved_model import OUTDATED, SavedModel
from trainables.capabilities import HasIntervals
from trainables.contract import MapModel
from trainables.data.answers import DIRECTION, DIRECTIONS, ROLES, UNKNOWN, Floats, Indices, Mask
from trainables.data.objects import renamed
from trainables.data.readers.rows import Rows, notices_on_skipped
from trainables.errors import InputError, counted, listing
from trainables.stats.metrics import most_probable

#: Answers look reversed if a model's accuracy on them is so many standard errors below chance.
_BELOW_CHANCE = 4
_FEWEST_CHECKED, _MOST_CHECKED = 16, 2000


def named(saved: SavedModel, rows: Rows) -> Rows:
    """Return the rows under the model's names, whether the file has those or the raw ids."""
    cells = set(objects_in(saved, rows.table))
    ids = set(saved.objects) - set(saved.names.values()) | saved.names.keys()
    if len(cells & set(saved.objects)) > len(cells & ids):  # A name may be another object's id.
        return rows
    return replace(rows, table=renamed(rows.table, rows.query, saved.names))


def scored(saved: SavedModel, table: pd.DataFrame) -> tuple[NDArray[np.object_], Floats]:
    """Return each row's options in the order of their ids, and their log-probabilities.

    In that order, neither the options' sides nor the answer can sway a prediction.
    """
    options, triplets, worker = _indexed(saved, table)
    return options, _by_option(saved, saved.model.log_probabilities(triplets, worker))


def intervals(saved: SavedModel, table: pd.DataFrame) -> Floats | None:
    """Return the low and the high ends of the probabilities in `scored`, if the model has any."""
    if not isinstance(saved.model, HasIntervals):
        return None
    return _by_option(saved, saved.model.probability_intervals(*_indexed(saved, table)[1:]))


def _indexed(
    saved: SavedModel, table: pd.DataFrame
) -> tuple[NDArray[np.object_], Indices, Indices]:
    ids = table[list(ROLES[saved.query][:3])].to_numpy(dtype=object, copy=True)
    first = 1 if saved.query == "anchored" else 0
    options = ids[:, first:] = np.sort(ids[:, first:], axis=1)
    triplets = pd.Index(saved.objects).get_indexer(pd.Index(ids.ravel())).reshape(-1, 3)
    worker = np.full(len(table), UNKNOWN)
    if "worker" in table:
        worker = pd.Index(saved.workers, dtype=object).get_indexer(pd.Index(table["worker"]))
    return options, triplets, worker


def _by_option(saved: SavedModel, by_pair: Floats) -> Floats:
    """Reorder the last axis for the odd one: the first pair leaves out the last object."""
    return by_pair[..., ::-1] if saved.query == "odd_one_out" else by_pair


def objects_in(saved: SavedModel, table: pd.DataFrame) -> list[str]:
    return sorted(set(table[list(ROLES[saved.query][:3])].to_numpy().ravel()))


def unrelated(saved: SavedModel, table: pd.DataFrame) -> Mask:
    """Mark the rows whose objects the model cannot relate, and which get no prediction."""
    return _across_groups(saved, table) & (not places_by(saved))


def predict(saved: SavedModel, table: pd.DataFrame, with_intervals: bool = True) -> pd.DataFrame:
    """Return the rows with `predicted`, `p_predicted`, and `p_answer` if any has an answer.

    A model with intervals adds `p_low` and `p_high`. These columns are blank for `unrelated` rows.
    Of tied options, the id that sorts first is predicted.
    """
    answer, (options, logs) = ROLES[saved.query][3], scored(saved, table)
    rows, best = np.arange(len(table)), most_probable(logs).argmax(axis=1)
    blank = unrelated(saved, table)
    probabilities = np.where(blank[:, None], np.nan, np.exp(logs))
    result = table.assign(
        predicted=pd.Series(options[rows, best], table.index, object).mask(blank, None)
    )
    given = options == table[answer].to_numpy(dtype=object)[:, None]
    if given.any():
        own = probabilities[rows, given.argmax(axis=1)]
        result = result.assign(p_answer=np.where(given.any(axis=1), own, np.nan))
    else:
        result = result.drop(columns=answer)
    result = result.assign(p_predicted=probabilities[rows, best])
    if not with_intervals or (ends := intervals(saved, table)) is None:
        return result
    low, high = np.where(blank, np.nan, ends[:, rows, best])
    return result.assign(p_low=low, p_high=high)


def check_direction(saved: SavedModel, rows: Rows) -> str | None:
    """Return a warning if the model disagrees with the rows' answers far more than guesses would.

    If it was the model's own `question` that turned them so, raise InputError instead.
    """
    answer, table = ROLES[saved.query][3], rows.table
    table = table[table[answer] != ""].head(_MOST_CHECKED).drop_duplicates([*ROLES[saved.query]])
    if len(table) < _FEWEST_CHECKED:
        return None
    options, logs = scored(saved, table)
    best, given = most_probable(logs), options == table[[answer]].to_numpy(object)
    accuracy, chance = np.mean(best[given] / best.sum(axis=1)), 1 / options.shape[1]
    if accuracy >= chance - _BELOW_CHANCE * np.sqrt(chance * (1 - chance) / len(table)):
        return None
    said = f"The model predicts {accuracy:.0%} of these answers, where guessing gives {chance:.0%}"
    if rows.asked == saved.form.question == "less_alike":
        raise InputError(
            f"{said}. They were read as the less alike option, as the model's own answers were. If "
            f"they name the more alike one, add a column {DIRECTION} that says "
            f"{DIRECTIONS['more_alike']} in every row."
        )
    return f"{said}. They look reversed: read them with the question that workers were asked."


def _across_groups(saved: SavedModel, table: pd.DataFrame) -> Mask:
    """Mark the rows with objects of groups that none of the model's answers connects."""
    group = pd.Series(saved.groups or 0, pd.Index(saved.objects, dtype=object))
    groups = table[list(ROLES[saved.query][:3])].apply(lambda ids: ids.map(group)).astype(float)
    groups = groups.mask(groups == ANY_GROUP)
    return np.asarray(groups.min(axis=1) < groups.max(axis=1))


def notices(saved: SavedModel, rows: Rows, source: str = "The file") -> list[str]:
    """List where the predictions for a `source` rest on less than the user may think."""
    table, found = rows.table, list(rows.notes)
    if saved.beats_chance is False:
        found.append("No model of this run is shown to beat chance, so these are only guesses.")
    if across := int(_across_groups(saved, table).sum()):
        what = f"rest on the {by} alone" if (by := places_by(saved)) else "are left blank"
        found.append(
            f"In {counted(across, 'row')} the objects are from groups that no triplet connects. "
            f"Distances between groups are not known, so the predictions there {what}."
        )
    if saved.groups is None and isinstance(saved.model, MapModel):
        found.append(
            "The model's embedding table is missing, and with it which objects the triplets "
            "connect. Predictions across groups that none connects mean nothing."
        )
    if saved.outdated:
        found.append(OUTDATED)
    found += notices_on_skipped(rows)
    if saved.workers and "worker" not in table:
        found.append(f"{source} has no workers (column worker), so the average worker answers.")
    objects = set(objects_in(saved, table)) - set(saved.objects)
    workers = set(table["worker"]) - {"", *saved.workers} if "worker" in table else set()
    hint = f" Given their {by}, this model can place them." if (by := places_by(saved)) else ""
    return found + [
        f"Not in the run's answers, and so taken as the average: {counted(len(ids), kind)} "
        f"({listing(sorted(ids), most=5)}).{hint * (kind == 'object')}"
        for kind, ids in (("object", objects), ("worker", workers))
        if ids
    ]
