"""What the embedding is like: its number of dimensions, their meaning, and its reliability."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from search.analysis import AnalysedRun
from search.findings import attributes
from search.findings.dimensions import MOST_DIMENSIONS
from search.findings.tables import Findings
from search.ranking.comparisons import chance
from search.reporting.sentences import models
from search.reporting.sentences.phrases import (
    NO_SIGNAL,
    Paragraph,
    capitalised,
    joined,
    number,
    number_of,
    together,
)

#: How two halves' similarities are described, from each correlation on.
_AGREEMENT = ((0.9, "nearly the same"), (0.7, "broadly the same"), (-math.inf, "quite different"))
_REPRODUCED = 0.9
#: Six objects have this many pairs. Fewer pairs often agree by luck: three do one time in six.
_FEWEST_PAIRS = 15


def summary(run: AnalysedRun, findings: Findings) -> Paragraph:
    headline, *_ = dimensions(run, findings)
    model = f"{models.title(run)} model"
    more = _beyond(run.reported_dimension, findings.model.dimensions, model)
    halves = reliability(run) if run.manifest.diagnostics.get("stability") else ""
    return Paragraph(headline, together(more, meaning(findings, model), halves))


def _beyond(reported: int | None, own: int, model: str) -> str:
    """Explain "enough", and say if the selected model has its `own` number of dimensions."""
    if reported is None or reported == MOST_DIMENSIONS:
        return ""
    if own == reported:
        return "Any further dimension would add little to the predictions."
    counted = "That count comes from a simpler model, in which any further dimension adds little."
    if own < reported:
        return f"{counted} The {model} has only {number(own)}."
    return (
        f"{counted} The {model} has {number(own)}, because it was allowed to keep dimensions "
        f"that barely help. A paper can show the {number(own)}, and say that {number(reported)} "
        "would suffice."
    )


def ends(findings: Findings, view: int, axis: int) -> str:
    """Describe an axis by its extreme objects, as in `runs from "a" to "b"`."""
    values = findings.space.coordinates[view, axis]
    lowest, highest = (findings.answers.objects[at] for at in (values.argmin(), values.argmax()))
    if (values < 0).any():
        return f'runs from "{lowest}" to "{highest}"'
    return f'is highest for "{highest}"'


def meaning(findings: Findings, model: str = "model") -> str:
    """Say which attributes the dimensions reflect, or else which objects the main one separates."""
    if findings.axes.empty:
        return "The model tells no objects apart."
    if not findings.space.has_common_axes:
        return (
            f"The objects fall into {number(len(findings.space.sizes))} sets that no question "
            "connects (connected components), so each set has its own map."
        )
    if not (named := Counter(attributes.of_each_axis(findings.attributes).values())):
        widest = findings.axes.iloc[int(findings.axes["share"].argmax())]
        extremes = ends(findings, int(widest["view"]), int(widest["axis"]))
        return f"The {model}'s largest dimension {extremes}."
    if (total := len(findings.axes)) == 1:
        return f"The {model}'s only dimension reflects {next(iter(named))}."
    parts = [
        f"{number(count)} {'reflects' if count == 1 else 'reflect'} {name}"
        for name, count in named.items()
    ]
    rest = ""
    if unnamed := total - named.total():
        other = "one matches" if unnamed == 1 else f"{number(unnamed)} match"
        rest = f"The other {other} none of the objects' known attributes."
    return together(f"Of the {model}'s {number(total)} dimensions, {joined(parts)}.", rest)


def direction(row: Mapping[str, Any]) -> str:
    """Say which way an axis runs in the attribute that explains it, from a row of `attributes`."""
    if pd.isna(row["highest"]):
        return (
            f"{'rises' if row['r'] > 0 else 'falls'} with {row['attribute']} (r = {row['r']:+.2f})"
        )
    return f"from {row['lowest']} (low) to {row['highest']} (high)"


def reproducibility(findings: Findings) -> str:
    if not (found := findings.evidence.reproducibility):
        return ""
    other = (
        "a fit from another random start"
        if findings.space.has_own_axes
        else "fits to half of the answers"
    )
    count = sum(value > _REPRODUCED for value in found)
    axes = "every axis" if count == len(found) else f"{count:,} of the {len(found):,} axes"
    return (
        f"An axis's reproducibility is its correlation with the matching axis in {other}. It is "
        f"above {_REPRODUCED} for {axes}."
    )


def reliability(run: AnalysedRun) -> str:
    """Give the split-half reliability of the similarities."""
    if run.doubt:
        return f"The map may be nothing but noise, because {NO_SIGNAL}."
    if not (found := run.manifest.diagnostics.get("stability")):
        return "The map's reliability was not examined in this run."
    units = "participants" if found["halves"] == "workers" else "answers"
    if (correlation := found["correlation"]) is None or found["pairs"] < _FEWEST_PAIRS:
        return (
            f"The map's reliability cannot be estimated, because two halves of the {units} have "
            "too few pairs of objects to compare."
        )
    word = next(word for least, word in _AGREEMENT if round(correlation, 2) >= least)
    interval, form = "", ".2f"
    if (low := found["low"]) is not None:
        form = ".3f" if round(low, 2) == round(found["high"], 2) else form
        interval = f" on average, and {low:{form}} to {found['high']:{form}} in 95% of such splits"
    warning = ", so the map is not yet reliable" if word == _AGREEMENT[-1][1] else ""
    return (
        f"Two random halves of the {units} give {word} similarities between the objects "
        f"(Spearman's ρ = {correlation:{form}}{interval}){warning}."  # noqa: RUF001
    )


def own_reliability(run: AnalysedRun) -> str:
    """Give the selected model's figure, if the `reliability` is that of the reference model."""
    found = run.manifest.diagnostics.get("stability")
    if run.doubt or not found or found["model"] == "winner" or found["pairs"] < _FEWEST_PAIRS:
        return ""
    said = f"That figure is for a simple reference model, over {number(found['splits'])} splits."
    if (own := found["winner_correlation"]) is None:
        return said
    return f"{said} For the selected model, a single split gave {own:.2f}."


def dimensions(run: AnalysedRun, findings: Findings) -> list[str]:
    """Give the number of dimensions to report, and then the evidence for it."""
    table, count = run.dimensions, run.reported_dimension
    if table is None:
        return ["The number of dimensions was not examined in this run."]
    if table["description"].hasnans:
        return [
            "The number of dimensions is not known for this run of an earlier release.",
            "Repeat the search with one more trial to find it.",
        ]
    if count is None:
        return [
            "The number of dimensions is not known.",
            "The answers are too few to fit an embedding without images or features.",
        ]
    dimension = number_of(count, "dimension")
    said = [
        f"The answers need at least {dimension}."
        if count == MOST_DIMENSIONS
        else f"{capitalised(dimension)} {'is' if count == 1 else 'are'} enough.",
        *_evidence(table, count, chance(run.answers, "log_loss")),
    ]
    if (own := findings.model.dimensions) != count:
        said.append(
            f"The selected model's map has {number_of(own, 'dimension')}, because that "
            f"model was chosen only for its predictions. The number needed is still "
            f"{number(count)}."
        )
    return said


def _evidence(table: pd.DataFrame, count: int, by_chance: float) -> list[str]:
    losses, said = table.set_index("dim")["val_log_loss"], []
    gain = by_chance - losses.min()
    if count > 1:
        lost = (losses[count - 1] - losses[count]) / gain
        said.append(
            f"Dimension {count} still contributes {lost:.1%} of a model's total improvement over "
            "guessing."
        )
    if (more := len(losses) - count) and (rest := (losses[count] - losses.min()) / gain):
        following = "The next one adds" if more == 1 else f"On average, the next {number(more)} add"
        said.append(f"{following} {rest / more:.1%}{'' if more == 1 else ' each'}.")
    elif more:
        said.append("Further dimensions predict no better.")
    elif count < MOST_DIMENSIONS:
        said.append(f"That is all that {count + 1:,} connected objects can span.")
    return said
