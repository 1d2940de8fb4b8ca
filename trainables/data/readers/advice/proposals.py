"""Propose readings of a table, as sets of `data` keys, from the values in its columns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, permutations
from typing import Any

import numpy as np
import pandas as pd

from trainables.data.answers import ROLES, Query
from trainables.data.readers.advice.shapes import Cells
from trainables.data.readers.choices import distinct_answers
from trainables.data.readers.form import SIDES
from trainables.data.readers.layouts import HEADERLESS
from trainables.data.readers.tables.cells import as_text
from trainables.data.readers.tables.header import nested

#: Keys of `data`, as a search space has them.
Keys = dict[str, Any]
Names = Sequence[str]

_OPPOSITE: dict[Query, Keys] = {
    "anchored": {"question": "less_alike"},
    "odd_one_out": {"question": "most_central"},
}
_NUMBERED = re.compile(r"(\D*)(\d+)(.*)")
#: Two columns hold objects from the same set if they share _LEAST_SHARED of their distinct values,
#: and differ in _LEAST_DIFFERENT of the rows. The other rows may be attention checks.
_LEAST_SHARED = 0.3
_LEAST_DIFFERENT = 0.7
_MOST_OBJECT_COLUMNS, _MOST_VOTES = 30, 200


class Proposals:
    """Proposes three kinds of reading. Each kind is tried only if the earlier kinds fail."""

    def __init__(self, cells: Cells) -> None:
        cells = _with_list_items(cells)
        self._cells = _stacked(cells) or cells
        texts = np.array([*self._cells.values()], dtype=object).reshape(len(self._cells), -1)
        spelt = pd.Series(["", *texts.ravel()], dtype=object).str.removesuffix(".0")
        codes = pd.factorize(spelt)[0][1:].reshape(texts.shape)  # A blank is 0.
        self._codes = dict(zip(self._cells, codes, strict=True))
        self._values = {name: set(column.tolist()) - {0} for name, column in self._codes.items()}
        self._answers = {name: _answers_in(column) for name, column in self._cells.items()}
        self._objects = [name for name in self._cells if self._may_be_objects(name)]
        self._pairs = {
            pair
            for pair in combinations(self._objects, 2)
            if self._overlap(*pair) and self._differing(pair) >= _LEAST_DIFFERENT
        }
        linked = [name for name in self._objects if any(name in pair for pair in self._pairs)]
        self._linked = linked if len(linked) <= _MOST_OBJECT_COLUMNS else []
        differing = {
            triple: self._differing(triple)
            for triple in combinations(self._linked, 3)
            if self._pairs.issuperset(combinations(triple, 2))
        }
        # Given two object columns of a question, a column that never equals either is the third. A
        # column that sometimes equals one of them then holds some other object.
        self._never_equal = [triple for triple, share in differing.items() if share == 1]
        settled = {pair for triple in self._never_equal for pair in combinations(triple, 2)}
        self._triples = [
            triple
            for triple, share in differing.items()
            if share == 1
            or (share >= _LEAST_DIFFERENT and settled.isdisjoint(combinations(triple, 2)))
        ]

    def only_pair(self) -> Names | None:
        """Return the two columns of objects, if no third holds other objects of the same set."""
        never_equal = [pair for pair in self._pairs if self._differing(pair) == 1]
        has_third = any(self._differing(triple) > 0.9 for triple in self._triples)
        return never_equal[0] if len(never_equal) == 1 and not has_third else None

    def with_answers(self) -> Iterator[Keys]:
        """Yield readings of three columns with objects of one set, and of an answer beside them."""
        for triple in self._triples:
            yield from self._without_anchor(triple)
            for anchor in triple:
                yield from self._with_anchor(anchor, [name for name in triple if name != anchor])
        yield from self._rankings()

    def with_other_anchors(self) -> Iterator[Keys]:
        """Yield readings in which the anchors come from a different set than the options."""
        with_third = {pair for triple in self._triples for pair in combinations(triple, 2)}
        for options in sorted(self._pairs - with_third) if self._linked else ():
            for anchor in self._objects:
                is_repeated = 2 * len(self._values[anchor]) <= np.count_nonzero(self._codes[anchor])
                if is_repeated and not any(self._overlap(anchor, name) for name in options):
                    yield from self._with_anchor(anchor, options)

    def by_order(self) -> Iterator[Keys]:
        """Yield readings in which the order of three columns is the answer."""
        shown = (*self._pairs, *self._triples)
        if any(self._picks_among(names) for names in shown):
            return
        for triple in self._never_equal:
            for anchor, chosen, other in permutations(triple):
                yield _named("anchored", [anchor, chosen, other, chosen])
            for odd in triple:
                yield from _both_ways(_named("odd_one_out", [*triple, odd]), "odd_one_out")

    def _with_anchor(self, anchor: str, options: Names) -> Iterator[Keys]:
        shown = [anchor, *options]
        for answer in self._picks_among(options):
            yield from _both_ways(_named("anchored", [*shown, answer]), "anchored")
        yield from self._with_codes("anchored", shown)
        for votes in self._votes(shown):
            yield {"columns": _named("anchored", shown)["columns"] | votes}

    def _without_anchor(self, shown: Names) -> Iterator[Keys]:
        picks = self._picks_among(shown)
        for answer in picks:
            yield from _both_ways(_named("odd_one_out", [*shown, answer]), "odd_one_out")
        for pair in (pair for pair in combinations(picks, 2) if self._differing(pair) > 0.9):
            yield {"columns": _named("odd_one_out", shown)["columns"] | {"pair": list(pair)}}
        yield from self._with_codes("odd_one_out", shown)

    def _with_codes(self, query: Query, shown: Names) -> Iterator[Keys]:
        """Yield readings of a column of two or three codes, or of such a column for each worker."""
        coded = {name: held for name, held in self._answers.items() if 2 <= len(held) <= 3}
        for name, held in coded.items():
            keys = _named(query, [*shown, name])
            yield from (keys | meaning for meaning in for_codes(query, held))
        if len(coded) > 1 and isinstance(pattern := _as_pattern(list(coded), self._cells), str):
            keys = {"columns": _named(query, [*shown, pattern])["columns"] | {"worker": pattern}}
            held = sorted(set(chain(*coded.values())))
            yield from (keys | meaning for meaning in for_codes(query, held))

    def _votes(self, shown: Names) -> Iterator[dict[str, str]]:
        """Yield pairs of vote columns: a count and a total, or two negatively correlated counts."""
        objects = {*shown, *(name for triple in self._never_equal for name in triple)}
        counts = {
            name: np.array([int(cell or 0) for cell in self._cells[name]])
            for name, held in self._answers.items()
            if name not in objects and held and all(map(_is_count, filter(None, self._cells[name])))
        }
        counts = {name: tally for name, tally in counts.items() if 1 < tally.max() <= _MOST_VOTES}
        opposed = {
            pair
            for pair in permutations(counts, 2)
            if all(counts[name].std() for name in pair)
            and np.corrcoef([counts[name] for name in pair])[0, 1] < -0.2
        }
        if any(opposed.issuperset(combinations(three, 2)) for three in combinations(counts, 3)):
            return  # These are votes for the odd one, of which two columns are only a part.
        for (one, ones), (other, others) in permutations(counts.items(), 2):
            if (ones <= others).all() and (ones >= 0.8 * others).mean() > 0.05:
                yield from ({role: one, "votes": other} for role in ("left_votes", "right_votes"))
            elif (one, other) in opposed:
                yield {"left_votes": one, "right_votes": other}

    def _rankings(self) -> Iterator[Keys]:
        """Yield readings of an anchor with more than two options, and a list of picks."""
        lists = [name for name, held in self._answers.items() if any(map(nested, held[:5]))]
        items = tuple(f"{name}." for name in lists)
        shown = [name for name in self._linked if not name.startswith(items)]
        for anchor in shown if len(shown) > 3 else ():
            options = _as_pattern([name for name in shown if name != anchor], self._cells)
            for name in lists:
                columns = {"anchor": anchor, "options": options, "ranking": name}
                yield from _both_ways({"columns": columns}, "anchored")

    def _picks_among(self, options: Names) -> list[str]:
        """Return the columns that could be the answer, as each row's cell is one of its options."""
        found, offered = [], set().union(*(self._values[name] for name in options))
        for name in (column for column in self._objects if column not in options):
            if 2 * len(self._values[name] & offered) >= len(self._values[name]):
                same = np.array([self._codes[option] == self._codes[name] for option in options])
                same = same[:, np.isin(self._codes[name], list(offered))]
                alone = same & (same.sum(axis=0) == 1)
                if same.any(axis=0).mean() >= 0.9 and alone.mean(axis=1).min() >= 0.05:
                    found.append(name)
        return found

    def _may_be_objects(self, name: str) -> bool:
        """Say whether a column has some values that repeat, unlike codes or the rows' numbers."""
        distinct, filled = len(self._values[name]), np.count_nonzero(self._codes[name])
        return bool(3 < distinct < 0.95 * filled)

    def _overlap(self, one: str, other: str) -> bool:
        ones, others = self._values[one], self._values[other]
        return len(ones & others) >= _LEAST_SHARED * len(ones | others)

    def _differing(self, names: Names) -> float:
        """Return how often the named columns all differ, among rows where all are filled."""
        codes = np.sort([self._codes[name] for name in names], axis=0)
        filled = codes[:, codes[0] > 0]
        return float((np.diff(filled, axis=0) > 0).all(axis=0).mean()) if filled.size else 0.0


def for_codes(query: Query, held: Sequence[str]) -> Iterator[Keys]:
    """Yield what an answer column's few values may mean, in every direction."""
    if query == "odd_one_out" and len(held) != 3:
        return
    are_sides = {cell.casefold() for cell in held} <= SIDES[query].keys()
    if are_sides:
        yield from _both_ways({}, query)
    if query == "anchored" and len(held) <= 3 and not are_sides:
        for meanings in permutations(["left", "right", "tie"][: max(len(held), 2)], len(held)):
            yield {"choice": dict(zip(held, meanings, strict=True))}
    if query == "odd_one_out":  # The columns need not be in the order of the positions.
        counts_up = list(held) in (["0", "1", "2"], ["1", "2", "3"])
        for places in permutations("abc"):
            is_usual = counts_up and places == ("a", "b", "c")
            choice = f"from_{held[0]}" if is_usual else dict(zip(held, places, strict=True))
            yield from _both_ways({"choice": choice}, query)


def named_layouts(width: int) -> Iterable[Keys]:
    """Return the layouts without a header that have `width` columns."""
    layouts = (layout for layout in HEADERLESS.values() if len({*layout.columns}) == width)
    return chain(*(_both_ways({"layout": layout.name}, layout.query) for layout in layouts))


def _both_ways(keys: Keys, query: Query) -> list[Keys]:
    return [keys, keys | _OPPOSITE[query]]


def _named(query: Query, names: Names) -> Keys:
    return {"columns": dict(zip(ROLES[query], names, strict=False))}


def _with_list_items(cells: Cells) -> Cells:
    """Add a column such as `choices.0` for each item of cells that are lists of two or three."""
    more = {}
    for name, column in cells.items():
        parsed = {cell: items for cell in set(column) if isinstance(items := nested(cell), list)}
        lists = [parsed.get(cell, []) for cell in column]
        for index in range(width if (width := max(map(len, lists), default=0)) in (2, 3) else 0):
            more[f"{name}.{index}"] = [
                as_text(items[index]) if index < len(items) else "" for items in lists
            ]
    return {**cells, **more}


def _stacked(cells: Cells) -> Cells:
    """If rows hold several questions, stack their numbered columns under names with a `*`."""
    numbered: dict[str, dict[str, Sequence[str]]] = defaultdict(dict)
    for name, column in cells.items():
        if found := _NUMBERED.fullmatch(name):
            numbered[f"{found[1]}*{found[3]}"][found[2]] = column
    for numbers in (columns.keys() for columns in numbered.values() if len(columns) > 1):
        alike = {name: columns for name, columns in numbered.items() if columns.keys() == numbers}
        if len(alike) >= 4:
            return {
                name: [*chain(*(columns[number] for number in numbers))]
                for name, columns in alike.items()
            }
    return {}


def _is_count(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 10


def _answers_in(column: Sequence[str]) -> list[str]:
    return distinct_answers(cell.removesuffix(".0") for cell in set(column))


def _as_pattern(names: list[str], cells: Cells) -> str | list[str]:
    """Write numbered columns as `stim*`, if that stands for no other column."""

    def pattern(name: str) -> str | None:
        return f"{found[1]}*{found[3]}" if (found := _NUMBERED.fullmatch(name)) else None

    if not (first := pattern(names[0])) or first == "*":
        return names
    return first if [name for name in cells if pattern(name) == first] == names else names
