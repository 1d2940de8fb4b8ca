"""Warnings on problems that let a search run but may invalidate all its results."""

from contextlib import suppress

from search.config.plan import Plan
from search.config.splitting import MOST_UNSEEN
from trainables.data.splits import By, make_split
from trainables.errors import InputError

_OTHER_SPLITS: dict[By, str] = {
    "worker": "which asks how well new workers are predicted",
    "triplet": "which asks how well new questions are predicted",
}


def warnings_on(plan: Plan) -> list[str]:
    found = [plan.dataset.reversal, *plan.dataset.rows.warnings, _about_unseen_objects(plan)]
    return [*filter(None, found)]


def _about_unseen_objects(plan: Plan) -> str | None:
    """Warn if validation mostly asks about objects that training lacks, and find a better split."""
    answers = plan.dataset.answers
    if plan.all_embed_new or (share := plan.split.unseen_share(answers)) <= MOST_UNSEEN:
        return None
    said = (
        f"The split by {plan.unit} cannot score this study: {share:.0%} of the validation answers "
        "show an object that is in no training answer, so every model will score near chance."
    )
    for by, meaning in _OTHER_SPLITS.items():
        for folds in dict.fromkeys([plan.split.folds, 1]):
            with suppress(InputError):
                test = plan.spec.split.test if isinstance(plan.spec.split.test, float) else 0.0
                other = make_split(plan.dataset, by, test, folds, plan.search.seed)
                if other.unseen_share(answers) <= MOST_UNSEEN:
                    fewer = " and split.folds: 1" if folds != plan.split.folds else ""
                    return f"{said} Set split.by: {by}{fewer}, {meaning}."
    if answers.workers:
        return f"{said} No other split can either. Ask about each object in more triplets."
    return (
        f"{said} If several workers answered each triplet, name their column in "
        "data.columns.worker and set split.by: worker. If not, ask about each object in more "
        "triplets."
    )
