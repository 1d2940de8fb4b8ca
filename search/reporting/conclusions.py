"""What a study found, in sentences. Where there is a list, its first can stand alone."""

import math
from typing import Any

import pandas as pd

from search.analysis import AnalysedRun
from search.findings import attributes
from search.findings.dimensions import LAST_MARGIN, MARGIN, MOST_DIMENSIONS
from search.findings.people import OWN, SHUFFLED, in_groups
from search.findings.tables import Findings
from search.ranking.comparisons import NAMES, chance
from search.reporting.sentences import NO_SIGNAL, RELATIONS, joined, sign_of, spelt
from trainables.errors import counted
from trainables.stats import pooling
from trainables.stats.intervals import Interval
from trainables.stats.viewpoints import is_one_task

_NOT_EXAMINED = "{} was not examined in this run."
#: From which correlation on a map is called what.
_STABILITY = ((0.9, "stable"), (0.7, "fairly stable"), (-math.inf, "unstable"))
_REPRODUCED = 0.9
#: Those of six objects. Fewer distances often agree by luck: three do one time in six.
_FEWEST_PAIRS = 15
#: Below this probability of being careless, a worker counts as careful.
_RULED_OUT = 0.1
#: Groups that keep less of the gain than this leave much of the differences inside them.
_MOST_OF_GAIN = 0.75


def space(findings: Findings) -> list[str]:
    """Say what the axes are: by the attributes that explain them, or by the widest one's ends."""
    axes, found = findings.axes, attributes.clear(findings.attributes)
    best = found[found["about"] == "objects"].drop_duplicates("finding").sort_index()
    if axes.empty:
        return ["The model tells no objects apart."]
    if not findings.space.has_common_axes:
        groups = len(findings.space.sizes)
        return [
            f"The objects fall into {groups:,} groups that no triplet connects, "
            "each with its own axes."
        ]
    if len(best):
        named = [_axes_of(*each) for each in best.groupby("attribute", sort=False)]
        said = f"{joined(named)}."
    else:
        widest = axes.iloc[int(axes["share"].argmax())]
        names = pd.Series(findings.answers.objects).iloc[
            findings.space.coordinates[int(widest["view"]), int(widest["axis"])].argsort()
        ]
        highest = f'"{names.iloc[-1]}"'
        ends = f'runs from "{names.iloc[0]}" to' if widest["lowest"] else "is highest for"
        said = f"the widest axis, with {widest['share']:.0%} of the variance, {ends} {highest}."
    return [said[0].upper() + said[1:], *_reproducibility(findings)]


def _axes_of(attribute: object, rows: pd.DataFrame) -> str:
    """Name all the axes that one attribute explains best."""
    names, verb = rows["finding"].tolist(), "follows" if len(rows) == 1 else "follow"
    if len(names) > 1 and all(name.startswith("axis ") for name in names):
        names = [f"axes {names[0][5:]}", *(name[5:] for name in names[1:])]
    shares = joined([f"{each:.2f}" for each in rows["r2"]])
    return f"{joined(names)} {verb} {attribute} (R² {shares})"


def headlines(run: AnalysedRun, findings: Findings) -> dict[str, str]:
    """Answer each of the report's questions that applies in a sentence or two, by its section."""
    steady = (
        f" {stability(run).partition(':')[0]}." if run.manifest.diagnostics.get("stability") else ""
    )
    said = {"space": space(findings)[0] + steady, "dimensions": dimensions(run, findings)[0]}
    said |= {"people": people(run, findings)[0]} if run.answers.workers else {}
    said |= {"pilot": against_pilot(run)[0]} if run.manifest.pilot else {}
    return said | {"more": more_answers(run)[0]}


def _reproducibility(findings: Findings) -> list[str]:
    if not (found := findings.evidence.reproducibility):
        return []
    where = (
        "under another seed" if findings.space.has_own_axes else "in fits to half of the answers"
    )
    back = sum(each > _REPRODUCED for each in found)
    return [
        f"Of the axes, {back:,} of {len(found):,} came back {where} with a "
        f"correlation above {_REPRODUCED}."
    ]


def dimensions(run: AnalysedRun, findings: Findings) -> list[str]:
    """Give the one number of dimensions to report, and then the evidence for it."""
    table, count = run.dimensions, run.reported_dimension
    if table is None:
        return [_NOT_EXAMINED.format("The number of dimensions")]
    if table["description"].hasnans:
        return [
            "The number of dimensions is not known: the release that made this run compared "
            "different models.",
            "Repeat the search with one more trial to find it.",
        ]
    if count is None:
        return [
            "The number of dimensions is not known: without images or features of the objects, "
            "the answers are too few to fit an embedding."
        ]
    losses = table.set_index("dim")["val_log_loss"]
    gain = chance(run.answers, "log_loss") - losses.min()
    bound = "at least " if count == MOST_DIMENSIONS else ""
    said = [f"The answers support {bound}{counted(count, 'dimension')}."]
    if count > 1:
        lost = (losses[count - 1] - losses[count]) / gain
        said.append(f"With one fewer, {lost:.1%} of the gain over chance in log loss is lost.")
    if (more := len(losses) - count) and (rest := (losses[count] - losses.min()) / gain):
        said.append(f"Up to {more} further dimensions add {rest:.1%} in all.")
    elif more:
        said.append("Further dimensions predict no better.")
    elif count < MOST_DIMENSIONS:
        said.append(f"That is all that {count + 1:,} connected objects can span.")
    if findings.model.dimensions != count:
        said.append(
            "The selected model's map has another number of axes, as that model was chosen only "
            "for its predictions."
        )
    return said


def dimension_method(run: AnalysedRun) -> str:
    """Say how the reported number of dimensions was found, for the report and its methods."""
    if run.dimensions is None or run.reported_dimension is None:
        return ""
    return (
        "The number of dimensions was found by cross-validating one reference model on all "
        f"answers: {run.dimensions['description'].iloc[0]}. Only its dimension changed, with "
        "the penalty on its coordinates tuned for each. Each dimension had to lower the log loss "
        f"by {MARGIN:.0%} of the gain over chance, or by {LAST_MARGIN:.1%} for a last one that "
        "gained more than all later ones together."
    )


def people(run: AnalysedRun, findings: Findings) -> list[str]:
    """Say whether the workers differ in viewpoint, and whether they fall into groups."""
    crowd, is_saved = findings.people, findings is run.findings
    sign, rival = _against_rival(run) if is_saved else (0, [])
    if not crowd.viewpoints:
        if rival and sign > 0:
            return [
                "People may differ in viewpoint, though the selected model has only one.",
                *rival,
            ]
        if rival:
            return [
                "People are not shown to differ in viewpoint: learning theirs is no gain.",
                *rival,
            ]
        if is_saved and not any(each.description.has_worker_weights for each in run.variants):
            return ["Viewpoints were not examined, as no variant of this search learns any."]
        return [
            "This model gives all workers one viewpoint. Export one that has more to test them."
        ]
    if not crowd.is_known:
        return [
            "Viewpoints were not examined in this run of an earlier release. "
            "search.export does that.",
            *rival,
        ]
    if crowd.tests.empty:
        return [
            "Viewpoints could not be tested, as too few workers have both training and "
            "held-out answers.",
            *rival,
        ]
    tests = crowd.tests.set_index("viewpoints")
    gain, control = (
        _interval(tests.loc[OWN], "diff_care"),
        _interval(tests.loc[SHUFFLED], "diff_own"),
    )
    evidence = (
        f"Against knowing only a worker's care, knowing their viewpoint changes the log loss of "
        f"{tests['answers'].iloc[0]:,} held-out answers by {spelt(gain)}. Shuffling the viewpoints "
        f"among the workers then changes it by {spelt(control)}."
    )
    if findings.model.dimensions < 2 and not crowd.differ:
        return [
            "People are not shown to differ in viewpoint: one axis leaves no room for that.",
            *rival,
        ]
    if not crowd.differ:
        return ["People are not shown to differ in viewpoint.", evidence, *rival]
    if len(sizes := crowd.sizes) == 1:
        why = "held-out answers support no groups"
        if not is_one_task(findings.answers):
            why = "they are not grouped, as they saw different objects"
        return [f"People differ in viewpoint, but {why}.", evidence, *rival]
    kept = tests["diff_care"][in_groups(len(sizes))] / gain.mean
    groups = f"{len(sizes)} groups, of {joined([f'{each:,}' for each in sizes])} workers"
    if kept < _MOST_OF_GAIN:
        first = (
            f"People differ in viewpoint. Sorting them into {groups}, captures {kept:.0%} of that."
        )
        rest = (
            "The rest lies within the groups, so read them as a summary and not as kinds of people."
        )
    else:
        first = f"People differ in viewpoint, and form {groups}."
        rest = f"The groups alone give {min(kept, 1):.0%} of the gain."
    return [first, rest, *_leanings(findings), evidence, *rival]


def _leanings(findings: Findings) -> list[str]:
    """Name the axis on which each viewpoint's share of attention is furthest above the crowd's."""
    table, explained, said = findings.people.weights(), attributes.clear(findings.attributes), []
    table = table.assign(excess=table["share"] - table["share"] / table["weight"])
    for row in (
        table.sort_values("excess").groupby("viewpoint").last().reset_index().to_dict("records")
    ):
        axis = findings.space.axis_name(row["view"], row["axis"])
        named = "".join(
            f" ({each})" for each in explained["attribute"][explained["finding"] == axis][:1]
        )
        said.append(
            f"Viewpoint {row['viewpoint']} gives {row['share']:.0%} of its attention to "
            f"{axis}{named}, against the crowd's {row['share'] / row['weight']:.0%}."
        )
    return said


def _against_rival(run: AnalysedRun) -> tuple[int, list[str]]:
    """Compare the best variants with and without viewpoints, each tuned apart, on test answers."""
    best = {
        run.board.variant(each).description.has_worker_weights: each.proposal
        for each in run.board.ranked[::-1]
    }
    if (
        not run.test_set
        or len(best) < 2
        or any(each.trial not in run.test_scores for each in best.values())
    ):
        return 0, []
    between = run.test_set.difference(*(run.test_scores[best[key].trial] for key in (True, False)))
    relation = RELATIONS[sign := sign_of(run, between)]
    return sign, [
        f"On the test answers the best variant with viewpoints, {best[True].variant}, {relation} "
        f"the best without, {best[False].variant} ({spelt(between)})."
    ]


def about_participants(findings: Findings) -> list[str]:
    if not (table := findings.attributes)["about"].eq("workers").any():
        return []
    what = {attributes.VIEWPOINT: "Their viewpoint", "agreement": "Their agreement with the model"}
    return [
        f"{what.get(str(row.finding), f'Their {row.finding}')} goes with {row.attribute} "
        f"(R² {row.r2:.2f}, p = {row.p_value:.2g})."
        for row in attributes.clear(table[table["about"] == "workers"])[:4].itertuples()
    ] or ["Nothing that is known of the workers is shown to go with how they answer."]


def stability(run: AnalysedRun) -> str:
    if run.doubt:
        return f"The map may be nothing but noise, as {NO_SIGNAL}."
    if not (found := run.manifest.diagnostics.get("stability")):
        return _NOT_EXAMINED.format("The map's stability")
    halves = f"two halves of the {found['halves']}"
    if (correlation := found["correlation"]) is None:
        return f"Stability is not estimable: fits to {halves} tell too few pairs of objects apart."
    if found["pairs"] < _FEWEST_PAIRS:
        return (
            f"Stability is not estimable: fits to {halves} have {counted(found['pairs'], 'pair')} "
            f"of objects to compare, and it takes {_FEWEST_PAIRS}."
        )
    word = next(word for least, word in _STABILITY if round(correlation, 2) >= least)
    return (
        f"The map is {word}: fits to {halves} agree on the distances of "
        f"{counted(found['pairs'], 'pair')} with a rank correlation of {correlation:.2f}."
    )


def undecided(workers: pd.DataFrame) -> "pd.Series[bool]":
    """Mark the workers who are neither likely careless nor cleared by their own answers."""
    cleared = workers["above_chance"] & (workers["p_careless"] < _RULED_OUT)
    return ~(cleared | workers["careless"])


def pooled(findings: Findings) -> list[str]:
    """Name the parameters that the model gives all workers alike, if there are any."""
    named = pooling.in_words(findings.pooled)
    return [f"The model does not tell the workers apart by their {joined(named)}."] if named else []


def care(workers: pd.DataFrame, held_out: bool) -> str:
    """Say how many workers are likely careless, from a table with their `p_careless`."""
    count, careless = len(workers), int(workers["careless"].sum())
    unsure = int(undecided(workers).sum())
    theirs = "held-out answers" if held_out else "answers"
    if careless:
        said = (
            f"{careless:,} of {count:,} {'is' if careless == 1 else 'are'} likely careless: most "
            f"of their {theirs} look like random clicks. An unusual viewpoint can look the same, "
            "so read a worker's answers before you refuse to pay."
        )
    else:
        said = (
            "No worker is shown to be careless."
            if unsure
            else f"Every worker's {theirs} agree with the model more often than chance."
        )
    if unsure:
        whom = f"{unsure:,} more" if careless else f"{unsure:,} of {count:,}"
        said += f" For {whom}, the {theirs} are too few or too near chance to rule it out."
    if not held_out:
        said += (
            " This run is from an earlier release, and judges workers on the answers that its "
            "model was fitted to, which flatters them. search.export judges them on held-out ones."
        )
    return said


def against_pilot(run: AnalysedRun) -> list[str]:
    """Say how the selected model compares with the pilot's, on the pilot's own test answers."""
    if (table := run.pilot_gain) is None:
        return ["The gain over the pilot is not known, as the two runs share no test answers."]
    loss, accuracy = (row for _, row in table.iterrows())
    change = _interval(loss, "change")
    relation = "is not shown to predict better or worse"
    if change.holds_zero is False:
        relation = f"predicts {'better' if change.mean < 0 else 'worse'}"
    return [
        f"The new model {relation} than the pilot's: on the pilot's "
        f"{counted(loss['test_answers'], 'test answer')}, the log loss went from "
        f"{loss['pilot']:.4f} to {loss['continued']:.4f} ({spelt(change)}).",
        f"The accuracy went from {accuracy['pilot']:.1%} to {accuracy['continued']:.1%}.",
        "Neither model was trained on these answers. The change comes from the further answers, "
        "and from any change of model that they led to.",
    ]


def more_answers(run: AnalysedRun) -> list[str]:
    if run.doubt:
        return [f"Nothing is known of whether more answers would help, as {NO_SIGNAL}."]
    if (table := run.learning_curve) is None:
        return [_NOT_EXAMINED.format("Whether more answers would help")]
    if (ahead := table[table["projected"]]).empty:
        return ["The held-out answers are too few to say whether more answers would help."]
    curve, metric = run.manifest.diagnostics["learning_curve"], NAMES[run.search.metric]
    last, (twice, fourfold) = (
        Interval(**curve["gain"]),
        (_interval(row, "change") for _, row in ahead.iterrows()),
    )
    opinion = (
        "would likely help, as the last doubling did"
        if sign_of(run, last) > 0
        else "are not shown to help"
    )
    return [
        f"More answers {opinion}. Twice as many are projected to change the {metric} "
        f"by {spelt(twice)}.",
        f"For four times as many it is {spelt(fourfold)}.",
        f"The last doubling, from {curve['answers'][-2]:,} to {curve['answers'][-1]:,} training "
        f"answers, changed the {curve['scored_on']} {metric} by {spelt(last)}.",
    ]


def _interval(row: Any, name: str) -> Interval:
    return Interval(*(row[f"{name}{end}"] for end in ("", "_low", "_high")))
