"""Notices about predictions that are less reliable than the user may expect."""

import numpy as np

from trainables.contract import MapModel
from trainables.data.answers import DIRECTION, DIRECTIONS, ROLES
from trainables.data.readers.rows import Rows, notices_on_skipped
from trainables.errors import InputError, counted, listing
from trainables.fitted.model import FittedModel
from trainables.stats.metrics import most_probable

#: Answers look reversed if a model's accuracy on them is this many standard errors below chance.
_BELOW_CHANCE = 4
_FEWEST_CHECKED, _MOST_CHECKED = 16, 2000


def notices_on_predicting(fitted: FittedModel, rows: Rows, source: str = "The file") -> list[str]:
    table, found = rows.table, list(rows.notes)
    if fitted.evidence.beats_chance is False:
        found.append(
            "No model of this run was shown to beat chance, so these predictions are only guesses."
        )
    if across := int(fitted.across_groups(table).sum()):
        what = f"use only the {fitted.embeds_by}" if fitted.embeds_by else "are left blank"
        found.append(
            f"In {counted(across, 'row')} the objects are in different connected components: no "
            "chain of training triplets links them. Distances between components are unknown, so "
            f"the predictions for these rows {what}."
        )
    if fitted.groups is None and isinstance(fitted.model, MapModel):
        found.append(
            "The model's embedding table is missing, so its connected components are unknown. "
            "Predictions are meaningless for objects that no chain of training triplets links."
        )
    found += notices_on_skipped(rows)
    if fitted.workers and "worker" not in table:
        found.append(
            f"{source} has no workers (no column named worker), so the predictions are for the "
            "average worker."
        )
    if objects := set(fitted.objects_in(table)) - set(fitted.objects):
        hint = f" Given their {fitted.embeds_by}, this model can embed them."
        found.append(_taken_as_average(objects, "object") + (hint if fitted.embeds_by else ""))
    if "worker" in table and (workers := set(table["worker"]) - {"", *fitted.workers}):
        found.append(_taken_as_average(workers, "worker"))
    return found


def _taken_as_average(ids: set[str], kind: str) -> str:
    return (
        f"Not in the model's training data, and therefore treated as the average {kind}: "
        f"{counted(len(ids), kind)} ({listing(sorted(ids), most=5)})."
    )


def check_direction(fitted: FittedModel, rows: Rows) -> str | None:
    """Return a warning if the model's accuracy on the rows' answers is far below chance.

    Raise InputError instead if the answers were reversed on reading, because the model's `question`
    is `less_alike`.
    """
    answer, table = ROLES[fitted.query][3], rows.table
    table = table[table[answer] != ""].head(_MOST_CHECKED).drop_duplicates([*ROLES[fitted.query]])
    if len(table) < _FEWEST_CHECKED:
        return None
    options, logs = fitted.scores(table)
    best, given = most_probable(logs), options == table[[answer]].to_numpy(object)
    accuracy, chance = np.mean(best[given] / best.sum(axis=1)), 1 / options.shape[1]
    if accuracy >= chance - _BELOW_CHANCE * np.sqrt(chance * (1 - chance) / len(table)):
        return None
    said = f"The model predicts {accuracy:.0%} of these answers, where guessing gives {chance:.0%}"
    if rows.asked == fitted.form.question == "less_alike":
        raise InputError(
            f"{said}. Like the model's training answers, they were read as naming the less similar "
            f"option. If they name the more similar one, add a column {DIRECTION} that says "
            f"{DIRECTIONS['more_alike']} in every row."
        )
    return (
        f"{said}. They look reversed. Check whether workers were asked for the more or the less "
        "similar option, and read the answers with that question."
    )
