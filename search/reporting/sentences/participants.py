"""How the participants differ: in what they attend to, and in how carefully they answer."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from search.analysis import AnalysedRun
from search.findings import attributes
from search.findings.people import OWN, SHUFFLED, in_groups
from search.findings.tables import Findings
from search.reporting.sentences import embedding
from search.reporting.sentences.phrases import (
    Paragraph,
    capitalised,
    difference,
    interval_in,
    joined,
    number,
    sign_of,
    together,
)
from trainables.errors import counted
from trainables.stats import pooling
from trainables.stats.intervals import Interval
from trainables.stats.viewpoints import is_one_task

_DIFFER = "Participants differ in what they attend to."
_NOT_SHOWN = "Participants are not shown to differ in what they attend to."
_NOT_TESTED = "Differences in what participants attend to were not tested."
#: Below this probability of being careless, a worker counts as careful.
_RULED_OUT = 0.1
#: Clusters that keep less of the gain than this leave much of the differences inside them.
_MOST_OF_GAIN = 0.75
#: A cluster is near the average if none of its shares of attention is this far above the crowd's.
_NEAR_AVERAGE = 0.05


def summary(run: AnalysedRun, findings: Findings) -> Paragraph:
    headline, details = differences(run, findings)
    rows = [row for row in relations(findings) or () if row["finding"] != "agreement"]
    related = [*dict.fromkeys(row["attribute"] for row in rows)]
    relation = ""
    if related and findings.people.differ:
        relation = f"What participants attend to varies with their {joined(related)}."
    return Paragraph(headline, together(details, relation, careless(findings.care)))


def differences(run: AnalysedRun, findings: Findings) -> Paragraph:
    """Say whether participants weight the dimensions differently, and what any clusters rely on."""
    people = findings.people
    if not people.viewpoints:
        return _without_weights(run, findings)
    if not people.is_known:
        return Paragraph(
            _NOT_TESTED, "This run is from an earlier release. Export its model to test them."
        )
    if people.tests.empty:
        return Paragraph(
            _NOT_TESTED, "Too few participants have both training and held-out answers."
        )
    if not people.differ:
        only_one = findings.model.dimensions < 2
        return Paragraph(_NOT_SHOWN, "The map has only one dimension." if only_one else "")
    if len(people.sizes) > 1:
        return Paragraph(_DIFFER, _clusters(findings))
    if is_one_task(findings.answers):
        return Paragraph(_DIFFER, "They do not fall into clear clusters.")
    return Paragraph(_DIFFER, "They were not clustered, because they saw different objects.")


def _without_weights(run: AnalysedRun, findings: Findings) -> Paragraph:
    if findings is not run.findings:
        return Paragraph(_NOT_TESTED, "This model gives everybody the same dimension weights.")
    if not any(variant.description.has_worker_weights for variant in run.variants):
        return Paragraph(_NOT_TESTED, "No model in this search allows for them.")
    if (between := _gain_on_test(run)) is None:
        return Paragraph(_NOT_TESTED, "The selected model does not allow for them.")
    if sign_of(between, run.search.metric) > 0:
        return Paragraph(
            "Participants may differ in what they attend to.",
            "A model with such differences does better on the test set than the selected one.",
        )
    return Paragraph(_NOT_SHOWN, "Models with such differences predict no better.")


def _gain_on_test(run: AnalysedRun) -> Interval | None:
    """Return the test score of the best variant with dimension weights less the best without."""
    best = {
        run.board.variant(record).description.has_worker_weights: record.proposal.trial
        for record in run.board.ranked[::-1]
    }
    if not run.test_set or len(best) < 2 or not run.test_scores.keys() >= {*best.values()}:
        return None
    return run.test_set.difference(run.test_scores[best[True]], run.test_scores[best[False]])


def _kept(findings: Findings) -> float:
    """Return the share of the gain from individual weights that the clusters' weights keep."""
    gains = findings.people.tests.set_index("viewpoints")["diff_care"]
    return float(min(gains[in_groups(len(findings.people.sizes))] / gains[OWN], 1))


def _leanings(findings: Findings) -> pd.DataFrame:
    """Return each cluster's `topic`, on which its `share` of attention most exceeds the `crowd`'s.

    Axes that reflect one attribute are one topic, and so are the unexplained axes of one view. The
    topic has a `position` among the cluster's topics, from 0 for the `main` one.
    """
    space, named = findings.space, attributes.of_each_axis(findings.attributes)

    def topic(view: int, axis: int) -> str:
        if (name := space.axis_name(view, axis)) in named or not space.has_common_axes:
            return named.get(name, name)
        if space.views > 1:
            return f"view {view}"
        return f"the dimension that {embedding.ends(findings, view, axis)}"

    table = findings.people.weights()
    table["topic"] = [*map(topic, table["view"], table["axis"])]
    table["crowd"] = table["share"] / table["weight"]
    sums = table.groupby(["viewpoint", "workers", "topic"])[["share", "crowd"]].sum().reset_index()
    sums["excess"] = sums["share"] - sums["crowd"]
    by_share = sums.sort_values("share", ascending=False).groupby("viewpoint")
    sums["position"], sums["main"] = by_share.cumcount(), by_share["topic"].transform("first")
    return sums.sort_values("excess").groupby("viewpoint").last().reset_index()


def _habit(row: Mapping[Any, Any]) -> str:
    """Say what a cluster attends to, from its row of `_leanings`, with its size as the subject."""
    rely, give, are = ("relies", "gives", "is") if row["workers"] == 1 else ("rely", "give", "are")
    if row["share"] > 0.5:
        return f"{rely} mostly on {row['topic']}"
    if row["excess"] < _NEAR_AVERAGE:
        return f"{are} close to the average"
    if row["position"] == 0:
        return f"{rely} on {row['topic']} more than on anything else"
    if row["position"] == 1:
        return f"{rely} on both {row['main']} and {row['topic']}"
    return f"{give} more weight to {row['topic']} than the others do"


def _clusters(findings: Findings) -> str:
    rows = _leanings(findings).to_dict("records")
    habits, kept = [*map(_habit, rows)], _kept(findings)
    parts = [
        f"{row['workers']:,} {habit}"
        + (f" ({row['share']:.0%})" if habits.count(habit) > 1 and row["share"] > 0.5 else "")
        for row, habit in zip(rows, habits, strict=True)
    ]
    said = (
        f"They form {number(len(parts))} clusters: {', '.join(parts[:-1])}, and {parts[-1]}. "
        "Predictions improve when each participant has their own weights instead of everybody's "
        f"average. Using their cluster's average gives {kept:.0%} of that improvement"
    )
    rough = ", so people also differ within a cluster" if kept < _MOST_OF_GAIN else ""
    return f"{said}{rough}."


def attention(findings: Findings) -> list[str]:
    """Give each cluster's share of attention to what it favours, beside the average share."""
    if len(findings.people.sizes) < 2:
        return []
    return [
        f"Cluster {row['viewpoint']} ({counted(row['workers'], 'participant')}) gives "
        f"{row['share']:.0%} of its attention to {row['topic']}, against {row['crowd']:.0%} on "
        "average."
        for row in _leanings(findings).to_dict("records")
        if row["excess"] >= _NEAR_AVERAGE
    ]


def evidence(run: AnalysedRun, findings: Findings) -> list[str]:
    """Give the held-out scores on which `differences` rests."""
    said = []
    if len(tests := findings.people.tests):
        rows = tests.set_index("viewpoints")
        said.append(
            f"Each of {tests['answers'].iloc[0]:,} answers was predicted by a fit that had not "
            "seen it. Compared with the average weights, a participant's own weights change the "
            f"log loss by {difference(interval_in(rows.loc[OWN], 'diff_care'))}, where a "
            "fall is an improvement. Another participant's weights change it by "
            f"{difference(interval_in(rows.loc[SHUFFLED], 'diff_care'))}."
        )
        if (count := len(findings.people.sizes)) > 1 and in_groups(count + 1) in rows.index:
            said.append(
                f"The gain from {number(count + 1)} clusters instead of {number(count)} is too "
                "small or too uncertain to report them."
            )
    if findings is run.findings and (between := _gain_on_test(run)) is not None:
        relation = {1: "better than", 0: "about as well as", -1: "worse than"}
        said.append(
            "On the test set, the best model with individual weights predicts "
            f"{relation[sign_of(between, run.search.metric)]} the best model without them. Their "
            f"scores differ by {difference(between)}."
        )
    return said


def relations(findings: Findings) -> list[dict[Any, Any]] | None:
    """Return the clear relations of the participants' attributes, or None if they have none.

    Each row of `attributes` gains its `measure` and its `direction` in words.
    """
    if (table := findings.attributes.query("about == 'workers'")).empty:
        return None
    # A preference weights a whole view, so the rows for that view's axes repeat each other.
    table = table.assign(finding=table["finding"].str.replace(r", axis \d+$", "", regex=True))
    rows = attributes.clear(table).drop_duplicates(["finding", "attribute"]).to_dict("records")
    words = {attributes.VIEWPOINT: "cluster", "agreement": "agreement with the model"}
    for axis, attribute in attributes.of_each_axis(findings.attributes).items():
        words[attributes.WEIGHT_ON + axis] = f"{attributes.WEIGHT_ON}{axis} ({attribute})"
    for row in rows:
        row["measure"] = capitalised(words.get(row["finding"], row["finding"]))
        row["direction"] = _direction(row["r"], findings.worker_columns[row["attribute"]])
    return rows


def _direction(r: float, attribute: "pd.Series[Any]") -> str:
    """Put a correlation's sign in words. No class is named, as participants' values are private."""
    if pd.isna(r):
        return "varies"
    if pd.api.types.is_numeric_dtype(attribute):
        return "rises with it" if r > 0 else "falls with it"
    return f"higher in its {'second' if r > 0 else 'first'} class"


def undecided(workers: pd.DataFrame) -> "pd.Series[bool]":
    """Mark the workers who are neither likely careless nor cleared by their own answers."""
    cleared = workers["above_chance"] & (workers["p_careless"] < _RULED_OUT)
    return ~(cleared | workers["careless"])


def careless(workers: pd.DataFrame) -> str:
    """Say how many participants answered at random, from a table with their `p_careless`."""
    count, unsure = int(workers["careless"].sum()), int(undecided(workers).sum())
    everybody = counted(len(workers), "participant")
    if count:
        look, seem = ("looks", "seems") if count == 1 else ("look", "seem")
        said = (
            f"Of the {everybody}, {number(count)} {look} careless and {seem} to have answered "
            "mostly at random."
        )
        return said + (f" For {number(unsure)} more, this cannot be ruled out." if unsure else "")
    if unsure:
        return (
            "Nobody is shown to have answered at random, but this cannot be ruled out for "
            f"{number(unsure)} of the {everybody}."
        )
    return "Nobody appears to have answered at random."


def caveats(findings: Findings) -> list[str]:
    """Say what a reader should know before acting on the table of participants."""
    said = []
    if findings.care["careless"].any():
        said.append(
            "An honest participant with unusual criteria can look the same, so read a "
            "participant's answers before you refuse to pay them."
        )
    if not findings.is_held_out:
        said.append(
            "This run is from an earlier release. It judges participants on the answers that its "
            "model was fitted to, which flatters them. An export judges them on held-out answers."
        )
    if named := pooling.in_words(findings.pooled):
        said.append(f"The model does not tell the participants apart by their {joined(named)}.")
    return said
