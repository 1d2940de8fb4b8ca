"""The Bayesian family in words, for the leaderboard, the report's summary and a paper's methods."""

from trainables.bayes.settings import Settings
from trainables.citations import Citation
from trainables.contract import Description

_CITATIONS = (
    Citation(
        ("B. D. Roads", "B. C. Love"),
        "Enriching ImageNet with Human Similarity Judgments and Psychological Embeddings",
        "CVPR",
        2021,
    ),
    Citation(
        (
            *("L. Muttenthaler", "C. Y. Zheng", "P. McClure", "R. A. Vandermeulen"),
            *("M. N. Hebart", "F. Pereira"),
        ),
        "VICE: Variational Interpretable Concept Embeddings",
        "NeurIPS",
        2022,
    ),
)
_MEANINGS = {
    "dim": "Maximum number of dimensions",
    "pair_terms": "A parameter for each pair of objects",
    "worth": "Weight of the likelihood relative to the priors",
    "warm_up": "Share of the steps over which the priors reach full strength",
    "steps": "Number of optimisation steps",
}


def describe(settings: Settings) -> Description:
    workers = {"none": "", "scalar": " + ability", "weights": " + dimension weights"}
    features = " + features" if settings.features else ""
    return Description(
        ("Sparse" if settings.sparse else "Bayesian") + workers[settings.ability] + features,
        phrase=_phrase(settings),
        in_words=_in_words(settings),
        kind="Bayesian embeddings",
        meanings=_MEANINGS,
        citations=_CITATIONS,
        models_workers=settings.ability != "none",
        has_worker_weights=settings.ability == "weights",
        is_rotatable=False,
    )


def _phrase(settings: Settings) -> str:
    workers = {
        "none": "",
        "scalar": " in which some participants answer more reliably than others",
        "weights": " in which each participant weights the dimensions differently",
    }
    features = ", informed by the objects' features," if settings.features else ""
    name = (
        "a Bayesian embedding with sparse, non-negative coordinates"
        if settings.sparse
        else "a Bayesian embedding"
    )
    return f"{name}{features}{workers[settings.ability]}".removesuffix(",")


def _in_words(settings: Settings) -> str:
    said = [
        "It gave each object non-negative values on a few dimensions. The larger the dot product "
        "of two objects' values was, the more likely a participant was to judge them alike."
        if settings.sparse
        else "It represented each object as a point. The similarity of two objects fell with their "
        "distance like a Student-t density, whose degrees of freedom were fitted. The probability "
        "of an answer was proportional to the similarity of the two objects that it put together "
        "(Luce's rule). "
        "Each object had a parameter that shrank its distances if it was hard to judge.",
        {
            "none": "All participants were assumed to answer alike.",
            "scalar": "Each participant had an ability parameter, which set how consistent their "
            "answers were.",
            "weights": "Each participant had a weight on each dimension, a probability of "
            "guessing, and an ability parameter. The ability was an exponent on the similarities, "
            "which set how consistent their answers were.",
        }[settings.ability],
    ]
    if settings.features:
        said.append(
            "An object's coordinates were a function of its features, plus a deviation of its own."
        )
    if settings.pair_terms:
        said.append(
            "A further parameter for each pair of objects captured any similarity that the "
            "dimensions missed."
        )
    said.append(
        "The posterior distribution was approximated by mean-field variational inference. The fit "
        f"started with {settings.dim:,} dimensions and learnt the variance of the coordinates on "
        "each, so that unnecessary dimensions shrank to zero."
    )
    return " ".join(said)
