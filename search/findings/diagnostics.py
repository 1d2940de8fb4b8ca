"""Further fits of the winner: to two halves of the workers, and to shares of the training set."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from search.ranking.comparisons import HeldOutSet
from search.ranking.leaderboard import scores_table
from trainables.contract import MapModel
from trainables.data.answers import Answers, Floats, Mask
from trainables.data.splits import TEST, Split
from trainables.stats.extrapolation import projected_gains
from trainables.stats.intervals import Z_95
from trainables.stats.metrics import Metric

HALVES = ("first half", "second half")
SHARES = (0.125, 0.25, 0.5)
#: With more objects than this, the similarities of an evenly spaced sample are compared.
_MOST_OBJECTS = 1000
_FEWEST_WORKERS = 10


@dataclass(frozen=True, eq=False)
class Subset:
    """The answers that one further fit is trained on, and those that score it."""

    training: Mask
    scored: Mask


def curve_fold(split: Split) -> int:
    """Return the fold that scores the learning curve: the test split, if there is one."""
    return TEST if split.scored(TEST).any() else 0


def parts(answers: Answers, split: Split, seed: int) -> dict[str | float, Subset]:
    """Draw the two halves, and each share of the training answers in whole clusters."""
    random, fold = np.random.RandomState(seed), curve_fold(split)
    found = draw_halves(answers, random)
    places = _places(split.cluster, split.training(fold), random, np.zeros(len(answers), np.int64))
    for share in (*SHARES, *[1.0] * (fold != TEST)):  # The test's full fit exists already.
        if (training := split.training(fold) & (places < share)).any():
            found[share] = Subset(training, split.scored(fold))
    return found


def draw_halves(answers: Answers, random: np.random.RandomState) -> dict[str | float, Subset]:
    """Halve each connected component's workers, or the answers if there are few workers.

    The result is empty if one half would be.
    """
    nothing = np.zeros(len(answers), dtype=bool)
    unit = np.arange(len(answers)) if answers.question is None else answers.question
    unit = answers.worker if _by_worker(answers) else unit
    first = _places(unit, ~nothing, random, answers.groups()[answers.triplets[:, 0]]) < 0.5
    if first.all() or not first.any():
        return {}
    return dict(zip(HALVES, (Subset(first, nothing), Subset(~first, nothing)), strict=True))


def halves(answers: Answers, split: Split, seed: int) -> dict[str | float, Subset]:
    return {name: each for name, each in parts(answers, split, seed).items() if name in HALVES}


def _by_worker(answers: Answers) -> bool:
    """Return True to split by worker. Halves of a few workers differ even if the map is good."""
    return len(answers.workers) >= _FEWEST_WORKERS


def _places(
    unit: np.ndarray, rows: Mask, random: np.random.RandomState, groups: np.ndarray
) -> np.ndarray:
    """Shuffle each component's units, and return the position of each answer's unit in [0, 1]."""
    units = pd.DataFrame({"size": np.bincount(unit, rows), "group": 0})
    units.loc[unit, "group"] = groups
    shuffled = units.take(random.permutation(len(units)))
    by_group = shuffled.groupby("group")["size"]
    places = (by_group.cumsum() - shuffled["size"] / 2) / by_group.transform("sum")
    return np.asarray(places.sort_index().to_numpy()[unit])


def stability(
    answers: Answers, halves: Mapping[str | float, Subset], models: Mapping[str, MapModel]
) -> dict[str, Any]:
    """Return Spearman's correlation of the two halves' similarities, ranked within components.

    A pair counts if the triplets of each half connect it.
    """
    seen = [answers.take(halves[name].training) for name in HALVES]
    sample = np.arange(len(answers.objects))[:: math.ceil(len(answers.objects) / _MOST_OBJECTS)]
    first, second = sample[np.array(np.triu_indices(len(sample), 1))]
    known = np.logical_and(*(each.groups()[first] == each.groups()[second] for each in seen))
    first, second = first[known], second[known]
    values = pd.DataFrame({name: models[name].log_similarities(first, second) for name in HALVES})
    grouped = values.groupby(answers.groups()[first])
    one, other = (
        (grouped.rank() - 0.5) / grouped.transform("size").to_numpy()[:, None] - 0.5
    ).T.to_numpy()
    scale = math.sqrt(float(one @ one) * float(other @ other))
    return {
        "halves": "workers" if _by_worker(answers) else "answers",
        "pairs": len(first),
        "correlation": float(one @ other) / scale if len(first) > 2 and scale else None,
    }


def learning_curve(
    answers: Answers, split: Split, unit: str, metric: Metric, scored: Mapping[int, Floats]
) -> dict[str, Any]:
    """Return the score at each number of training answers, and the `gain` of the last doubling.

    `scored` has the log-probabilities of the `curve_fold`, by the number of training answers.
    """
    fold = curve_fold(split)
    rows = np.flatnonzero(split.scored(fold))
    scorer = HeldOutSet(answers.take(rows), split.cluster[rows], unit, metric)
    scores = {size: scores_table(each, scorer.questions) for size, each in scored.items()}
    sizes = sorted(scores)
    gain = scorer.difference(scores[sizes[-1]], scores[sizes[-2]])
    return {
        "scored_on": "test" if fold == TEST else "validation",
        "answers": sizes,
        "scores": [float(scorer.values(scores[size]).mean()) for size in sizes],
        "gain": {key: None if math.isnan(value) else value for key, value in vars(gain).items()},
    }


def curve_table(curve: Mapping[str, Any], metric: Metric) -> pd.DataFrame:
    """Return a `learning_curve`, extrapolated to twice and four times its last number of answers.

    `change` is the difference from the last measured score, on the same held-out answers.
    """
    sizes, scores, gain = curve["answers"], np.array(curve["scores"]), curve["gain"]
    rows = [
        {"training_answers": size, "projected": False, "score": score, "change": score - scores[-1]}
        for size, score in zip(sizes, scores, strict=True)
    ]
    if gain["high"] not in (None, gain["mean"]) and len(sizes) > 2:
        sign, error = 1 if metric == "log_loss" else -1, (gain["high"] - gain["mean"]) / Z_95
        for times, fall in zip(
            (2, 4), projected_gains(sizes, sign * scores, error, 2), strict=True
        ):
            low, high = sorted([-sign * fall.low, -sign * fall.high])
            change = {"change": -sign * fall.mean, "change_low": low, "change_high": high}
            rows.append(
                {"training_answers": times * sizes[-1], "projected": True}
                | {
                    key.replace("change", "score"): scores[-1] + each
                    for key, each in change.items()
                }
                | change
            )
    ends = [f"{name}{end}" for name in ("score", "change") for end in ("", "_low", "_high")]
    table = pd.DataFrame(rows, columns=["training_answers", "projected", *ends])
    return table.astype(dict.fromkeys(ends, float)).assign(metric=metric)
