"""NEXT's JSON export as flat records, under the names of NEXT's own CSV export.

A query lists its three objects with the labels center, left and right. Older servers give each an
`index` and the answer as `index_winner`; newer ones a `target_id` and `target_winner`. The key `q`
is ignored, because it only repeats the answer as (winner, loser, center).
"""

from collections.abc import Mapping
from typing import Any

from trainables.data.readers.tables.cells import as_text
from trainables.errors import InputError

_LABELS = ("center", "left", "right")


def next_records(
    source: str, export: Mapping[str, Any]
) -> tuple[list[dict[str, Any]], list[str]] | None:
    """Return a record for each query, and each record's location. Return None for other JSON."""
    responses = export.get("participant_responses")
    if not isinstance(responses, dict):
        return None
    records, places = [], []
    for participant, queries in responses.items():
        for number, query in enumerate(queries if isinstance(queries, list) else [queries], 1):
            places.append(f"{as_text(participant)}, query {number}")
            try:
                records.append({"participant_uid": participant} | _flat(query))
            except (LookupError, TypeError, AttributeError):
                raise InputError(
                    f"{source}, participant {places[-1]}: target_indices does not list a center, a "
                    "left and a right object. Export a triplet experiment (PoolBasedTripletMDS)."
                ) from None
    return records, places


def _flat(query: Mapping[str, Any]) -> dict[str, Any]:
    targets = {target["label"]: target for target in query["target_indices"]}
    if len(query["target_indices"]) != len(_LABELS):
        raise LookupError
    older = "index_winner" in query
    winner = as_text(query.get("index_winner" if older else "target_winner"))
    record = {**query, "winner_id": winner, "target_winner": winner}
    for label in _LABELS:
        target = targets[label]
        index = as_text(target["index"] if "index" in target else target["target_id"])
        record |= {f"{label}_id": index, f"target_{label}": _name(target) or index}
        if winner == (index if older else as_text(target.get("target_id", index))):
            record |= {"winner_id": index, "target_winner": record[f"target_{label}"]}
    return record


def _name(target: Mapping[str, Any]) -> str:
    """Return an object's name, which on newer servers is not its `target_id`."""
    about = target.get("target") or target
    named = as_text(about.get("target_id"))
    return as_text(about.get("primary_description")) or named if named.isdecimal() else named
