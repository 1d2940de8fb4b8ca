"""The split-half reliability of the similarities, over many random splits of the answers.

A winner may take minutes to fit, so it is fitted to one split only. The many splits use the quick
reference model of `dimensions`, with the reported number of dimensions.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from search.findings.diagnostics import draw_halves, stability
from trainables.contract import Fit, Folds
from trainables.data.answers import Answers
from trainables.registry import REFERENCE
from trainables.settings import Configuration

#: A large study gets fewer splits, so that they hold about `_ANSWERS_IN_ALL` answers together.
MOST_SPLITS, FEWEST_SPLITS = 20, 5
_ANSWERS_IN_ALL = 1_000_000


def reliability(
    answers: Answers, of_winner: Mapping[str, Any], curve: Sequence[Mapping[str, Any]], seed: int
) -> dict[str, Any]:
    """Return run.json's `stability`, from the winner's on one split and the `dimension_curve`.

    `correlation` is the mean over `splits` of Spearman's correlation between the halves'
    similarities, with no Spearman-Brown correction. `low` and `high` are a `prediction_interval`.
    `model` says which model was fitted: the "reference", or else the "winner" on one split, where
    the reference model does not beat chance or too few splits give a correlation.
    """
    found = one_split(of_winner)
    if not (reported := next((row for row in curve if row["reported"]), None)):
        return found
    splits = split_halves(answers, reported["configuration"], seed)
    if len(splits) < FEWEST_SPLITS:
        return found
    correlations = [each["correlation"] for each in splits]
    low, high = prediction_interval(correlations)
    return found | {
        "pairs": round(sum(each["pairs"] for each in splits) / len(splits)),
        "correlation": float(np.mean(correlations)),
        "splits": len(splits),
        "low": low,
        "high": high,
        "model": "reference",
    }


def one_split(of_winner: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `reliability` that the winner's single split gives, which has no interval."""
    return {
        **of_winner,
        "splits": 1,
        "low": None,
        "high": None,
        "model": "winner",
        "winner_correlation": of_winner["correlation"],
    }


def split_halves(answers: Answers, configuration: Configuration, seed: int) -> list[dict[str, Any]]:
    """Return the `stability` of a reference model on each random split that has a correlation."""
    random, found = np.random.RandomState(seed), []
    with threadpool_limits(1):
        for _ in range(np.clip(_ANSWERS_IN_ALL // len(answers), FEWEST_SPLITS, MOST_SPLITS)):
            halves = draw_halves(answers, random)
            models: dict[Any, Any] = {}
            for name, half in halves.items():
                # A shared random start would make the halves agree where the answers say nothing.
                fit = Fit(0, 0, configuration, random.randint(2**31), keep_model=True)
                folds = Folds(answers, [half.scored], [~half.training])
                ((report,),) = REFERENCE.fit([fit], folds, (), "cpu")
                models |= {name: REFERENCE.load(report.state)} if report.state else {}
            if len(models) == 2:
                found.append(stability(answers, halves, models))
    return [each for each in found if each["correlation"] is not None]


def prediction_interval(correlations: Sequence[float]) -> tuple[float, float]:
    """Return the range in which the correlation of a further random split falls 95% of the time.

    It is Student's prediction interval on Fisher's z scale. A confidence interval of the mean
    would shrink to nothing with more splits, although all of them reuse the same answers.
    """
    z, count = np.arctanh(np.clip(correlations, -1 + 1e-6, 1 - 1e-6)), len(correlations)
    margin = stdtrit(count - 1, 0.975) * z.std(ddof=1) * np.sqrt(1 + 1 / count)
    low, high = np.tanh([z.mean() - margin, z.mean() + margin]).tolist()
    mean = float(np.mean(correlations))
    return min(low, mean), max(high, mean)
