"""The keys under which a table might be read, guessed from its first rows.

A guess is only ever shown, and only after the rows have agreed with it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, permutations
from typing import Any

from trainables.data.answers import ROLES, Query
from trainables.data.readers.advice.shapes import Cells
from trainables.data.readers.choices import distinct_answers
from trainables.data.readers.form import SIDES
from trainables.data.readers.tables.column import Column, as_text, text_cells
from trainables.data.readers.tables.header import nested, squashed

#: Keys of `data`, as a space has them.
Keys = dict[str, Any]

_OPPOSITE: dict[Query, Keys] = {
    "anchored": {"question": "less_alike"},
    "odd_one_out": {"question": "most_central"},
}
_LIKE_AN_ANCHOR = re.compile(r"anchor|ref|pivot|cue|cent(er|re)|head|query|probe|standard|target")
_LIKE_AN_ANSWER = re.compile(r"resp|answer|choice|chos|select|pick|key|button|side|odd|^q(\d|$)")
_NUMBERED = re.compile(r"(\D*)(\d+)(.*)")
_LIKE_A_LOG = re.compile(r"trial|time|rt$|block|duration|index$|id$|age$")
_MOST_ROWS, _MOST_GROUPS = 300, 50
#: Two columns hold objects of one set if they share this much of the values that either has.
_SHARED = 0.02


def without_header(cells: Cells) -> Iterator[Keys]:
    """Yield readings of numbered columns: three objects, and perhaps an answer and a worker."""
    width = len(cells)
    worker = {"columns": {"worker": str(width)}}
    if width in (3, 4):
        for layout, query in (("cblearn", "anchored"), ("things", "odd_one_out")):
            yield from _both_ways({"layout": layout} | (worker if width == 4 else {}), query)
    if width == 3:  # As cblearn has its odd ones.
        yield from _both_ways({"header": False} | _named("odd_one_out", "1231"), "odd_one_out")
    if width in (4, 5):
        answers = set(cells["4"]) - {""}
        layout = "cblearn_boolean" if len(answers) <= 2 and "-1" not in answers else "cblearn_count"
        yield from _both_ways({"layout": layout} | (worker if width == 5 else {}), "anchored")
    for keys in with_header(cells, None) if width > 3 else ():
        columns = keys["columns"]
        if len(rest := [name for name in cells if name not in columns.values()]) == 1:
            columns = columns | {"worker": rest[0]}
        yield {"header": False} | keys | {"columns": columns}


def with_header(cells: Cells, worker: str | None) -> Iterator[Keys]:
    """Yield readings that name the columns. `worker` is the one that likely holds the workers."""
    cells = _with_list_items({name: each for name, each in cells.items() if name != worker})
    cells = _stacked(cells) or cells
    for keys in _with_ids_as_answers(cells) or _with_other_answers(cells):
        yield keys | {"columns": {**keys["columns"], **({"worker": worker} if worker else {})}}


def for_codes(query: Query, held: Sequence[str]) -> Iterator[Keys]:
    """Yield what an answer column's few values may mean, in every direction."""
    if (words := {cell.casefold() for cell in held}) <= SIDES[query].keys():
        has_all_places = query == "anchored" or not words <= SIDES["anchored"].keys()
        yield from _both_ways({}, query) if has_all_places else ()
    elif query == "anchored" and len(held) <= 3:
        for meanings in permutations(["left", "right", "tie"][: max(len(held), 2)], len(held)):
            yield {"choice": dict(zip(held, meanings, strict=True))}
    elif query == "odd_one_out":
        for first in (0, 1):
            if set(held) <= {str(first + at) for at in range(3)}:
                yield from _both_ways({"choice": f"from_{first}"}, query)


def _both_ways(keys: Keys, query: Any) -> list[Keys]:
    return [keys, keys | _OPPOSITE[query]]


def _named(query: Query, names: Sequence[str]) -> Keys:
    return {"columns": dict(zip(ROLES[query], names, strict=False))}


def _with_list_items(cells: Cells) -> Cells:
    """Add a column such as `choices.0` for each item of cells that list two or three."""
    more = {}
    for name, column in cells.items():
        lists = [each if isinstance(each := nested(cell), list) else [] for cell in column]
        for at in range(width if (width := max(map(len, lists), default=0)) in (2, 3) else 0):
            more[f"{name}.{at}"] = [as_text(each[at]) if at < len(each) else "" for each in lists]
    return {**cells, **more}


def _stacked(cells: Cells) -> Cells:
    """Return the columns of a row's several questions under names with `*`, if it has such."""
    numbered: dict[str, dict[str, Sequence[str]]] = defaultdict(dict)
    for name, column in cells.items():
        if found := _NUMBERED.fullmatch(name):
            numbered[f"{found[1]}*{found[3]}"][found[2]] = column
    for numbers in (each.keys() for each in numbered.values() if len(each) > 1):
        if len(alike := {k: v for k, v in numbered.items() if v.keys() == numbers}) >= 4:
            stacks = {name: [each[at] for at in numbers] for name, each in alike.items()}
            return {name: list(chain(*stack))[:_MOST_ROWS] for name, stack in stacks.items()}
    return {}


def _with_ids_as_answers(cells: Cells) -> list[Keys]:
    """Find a column that always repeats one of two or three others, which are then the options."""
    for answer, column in cells.items():
        filled = {row for row, cell in enumerate(column) if cell}
        same = {
            name: {row for row in filled if other[row] == column[row]}
            for name, other in cells.items()
        }
        partial = [name for name, rows in same.items() if 0 < len(rows) < 0.9 * len(filled)]
        partial = sorted(partial, key=lambda name: -len(same[name]))[:6]
        for options in (*combinations(partial, 2), *combinations(partial, 3)):
            covered = set().union(*(same[name] for name in options))
            if len(covered) < 0.9 * len(filled) or len(set(column) - {""}) < 4:
                continue
            options = tuple(name for name in cells if name in options)
            if len(options) == 3:
                return _both_ways(_named("odd_one_out", [*options, answer]), "odd_one_out")
            others = [name for name in cells if name not in (answer, *options)]
            fitting = [name for name in others if _are_objects(cells, [name, *options])]
            anchors = _likely_anchors(fitting) or _likely_anchors(others) or fitting
            found = (_named("anchored", [anchor, *options, answer]) for anchor in anchors[:3])
            return [each for keys in found for each in _both_ways(keys, "anchored")]
    return []


def _with_other_answers(cells: Cells) -> Iterator[Keys]:
    """Find the columns of objects, and beside them a ranking, counts of votes, or codes."""
    objects = _object_columns(
        {
            name: column
            for name, column in cells.items()
            if len(set(column) - {""}) > 2 and not _LIKE_A_LOG.match(squashed(name))
        }
    )
    if 3 < len(objects) < 7 and not any(nested(cell) for each in cells.values() for cell in each):
        # Small numbers beside the objects may be counts, or workers.
        objects = list(max(combinations(objects, 3), key=lambda three: _overlap(cells, three)))
    if len(objects) == 2:  # Anchors may be other objects than the options are.
        objects += _likely_anchors([name for name in cells if name not in objects])
    objects = [name for name in cells if name in objects]
    others = {name: _answers_in(cells[name]) for name in cells if name not in objects}
    anchors = _likely_anchors(objects) or objects
    if len(objects) > 3:
        options = [name for name in objects if name != anchors[0]]
        for name in (name for name, held in others.items() if any(map(nested, held))):
            columns = {
                "anchor": anchors[0],
                "options": _as_pattern(options, cells),
                "ranking": name,
            }
            yield from _both_ways({"columns": columns}, "anchored")
    if len(objects) != 3:
        return
    triples = [[anchor, *(name for name in objects if name != anchor)] for anchor in anchors]
    coded = [name for name, held in others.items() if 2 <= len(held) <= 3]
    likely = [name for name in coded if _LIKE_AN_ANSWER.search(squashed(name))]
    counts = [name for name, held in others.items() if held and all(map(_is_count, held))]
    counts = [name for name in counts if not _LIKE_A_LOG.match(squashed(name))]
    per_worker = _as_pattern(coded, cells) if len(coded) > 1 else coded
    for name in [per_worker] if isinstance(per_worker, str) else (likely or coded)[:2]:
        held = others.get(name) or sorted({cell for each in coded for cell in others[each]})
        readings: list[tuple[Query, list[str]]] = [("anchored", each) for each in triples]
        if not _likely_anchors(objects):  # Three codes are then three places, and not a tie.
            readings = [("odd_one_out", objects), *readings * (len(held) < 3)]
        for query, shown in readings:
            keys = _named(query, [*shown, name])
            keys["columns"] |= {} if name in cells else {"worker": name}
            yield from (keys | meaning for meaning in for_codes(query, held))
    if len(counts) == 2 and not likely:
        yield from _with_votes(cells, triples, counts)
    elif not likely and not isinstance(per_worker, str):  # The columns' order may be the answer.
        yield from _both_ways(_named("anchored", [*triples[0], triples[0][1]]), "anchored")
        for odd in () if _likely_anchors(objects) else objects[::2]:
            yield from _both_ways(_named("odd_one_out", [*objects, odd]), "odd_one_out")


def _object_columns(cells: Cells) -> list[str]:
    """Return the largest set of columns of which any two may hold a question's objects."""
    pairs = {pair for pair in combinations(cells, 2) if _are_objects(cells, pair)}
    groups: list[list[str]] = []
    for pair in combinations(cells, 2):
        if pair in pairs and not any(set(pair) <= set(group) for group in groups):
            groups.append(group := list(pair))
            for name in cells:
                fits = all((name, each) in pairs or (each, name) in pairs for each in group)
                if fits and _differ(cells, [*group, name]):
                    group.append(name)
        if len(groups) == _MOST_GROUPS:
            break
    return max(groups, key=lambda group: (len(group), _overlap(cells, group[:3])), default=[])


def _is_count(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 10


def _with_votes(cells: Cells, triples: list[list[str]], counts: list[str]) -> Iterator[Keys]:
    """Yield readings of two counts. If one is never the smaller, it is taken for all votes."""
    sums = {name: [int(cell) if _is_count(cell) else 0 for cell in cells[name]] for name in counts}
    part, whole = sorted(counts, key=lambda name: sum(sums[name]))
    roles = [("left_votes", "right_votes"), ("right_votes", "left_votes")]
    if all(map(int.__le__, sums[part], sums[whole])):
        roles = [("left_votes", "votes"), ("right_votes", "votes"), *roles]
    for shown in triples:
        for each in roles:
            votes = dict(zip(each, (part, whole), strict=True))
            yield {"columns": _named("anchored", shown)["columns"] | votes}


def _answers_in(column: Sequence[str]) -> list[str]:
    return distinct_answers(Column.of(text_cells(column)))


def _likely_anchors(names: Sequence[str]) -> list[str]:
    likely = [name for name in names if _LIKE_AN_ANCHOR.search(squashed(name))]
    return likely if len(likely) == 1 else []


def _overlap(cells: Cells, names: Sequence[str]) -> float:
    """Return the least share of their values that any two of some columns have in common."""
    held = [set(cells[name]) - {""} for name in names]
    pairs = combinations(held, 2)
    return min((len(one & other) / max(len(one | other), 1) for one, other in pairs), default=0)


def _are_objects(cells: Cells, names: Sequence[str]) -> bool:
    """Say whether some columns draw on the same values, and in most rows hold different ones."""
    return _overlap(cells, names) >= _SHARED and _differ(cells, names)


def _differ(cells: Cells, names: Sequence[str]) -> bool:
    rows = [row for row in zip(*(cells[name] for name in names), strict=True) if all(row)]
    return 10 * sum(len(set(row)) == len(row) for row in rows) > 7 * len(rows)


def _as_pattern(names: list[str], cells: Cells) -> str | list[str]:
    """Write numbered columns as `stim*`, if that stands for no other column."""

    def pattern(name: str) -> str | None:
        return f"{found[1]}*{found[3]}" if (found := _NUMBERED.fullmatch(name)) else None

    if not (first := pattern(names[0])) or first == "*":
        return names
    return first if [name for name in cells if pattern(name) == first] == names else names
