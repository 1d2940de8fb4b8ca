"""Crowd-(t)STE in words, for the leaderboard, the report's summary and a paper's methods."""

from trainables.citations import Citation
from trainables.contract import Description
from trainables.crowdste.settings import Settings, has_ability, has_difficulty, variant_name

_STE = Citation(
    ("L. van der Maaten", "K. Weinberger"), "Stochastic Triplet Embedding", "MLSP", 2012
)
_CROWD_STE = Citation(
    ("J. Li", "L. R. Endo", "H. Kashima"),
    "Label Aggregation for Crowdsourced Triplet Similarity Comparisons",
    "ICONIP",
    2021,
)
_MEANINGS = {
    "dim": "Number of dimensions",
    "lambda0": "Penalty on the coordinates",
    "lambda1": "Penalty on the participants' parameters",
    "lambda2": "Penalty on the objects' difficulties",
    "alpha": "Degrees of freedom of the Student-t kernel",
    "prior": "Prior on the abilities and difficulties",
    "max_iterations": "Maximum number of iterations",
}


def describe(settings: Settings) -> Description:
    values = vars(settings)
    is_baseline = not has_ability(values) and not has_difficulty(values)
    base = variant_name({**values, "ability": "none", "difficulty": False})
    name = "STE" if settings.kernel == "gaussian" else "t-STE"
    workers = {"none": "", "scalar": " + ability", "matrix": " + dimension weights"}
    difficulty = " + difficulty" if settings.difficulty else ""
    return Description(
        name + workers[settings.ability] + difficulty,
        phrase=f"the standard stochastic triplet embedding ({name})"
        if is_baseline
        else _phrase(settings),
        in_words=_in_words(settings),
        kind="stochastic triplet embeddings",
        meanings=_MEANINGS,
        citations=(_STE,) if is_baseline else (_STE, _CROWD_STE),
        is_baseline=is_baseline,
        method=base if is_baseline else f"crowd-{base}",
        models_workers=has_ability(values),
        has_worker_weights=settings.ability == "matrix",
    )


def _phrase(settings: Settings) -> str:
    clauses = {
        "none": [],
        "scalar": ["some participants answer more reliably than others"],
        "matrix": ["each participant weights the dimensions differently"],
    }[settings.ability]
    if settings.difficulty:
        clauses.append("some objects are harder to judge")
    return f"a triplet embedding in which {', and '.join(clauses)}"


def _in_words(settings: Settings) -> str:
    curve = "Gaussian" if settings.kernel == "gaussian" else "Student-t"
    workers = {
        "none": "All participants were assumed to answer alike.",
        "scalar": "Each participant had an ability parameter, which scaled all distances and so "
        "set how consistent their answers were.",
        "matrix": "Each participant had a matrix that stretched the embedding, which set both how "
        "consistent their answers were and how much each direction counted for them.",
    }
    difficulty = " Each object had a parameter that added noise to the questions that showed it."
    return (
        "It represented each object as a point. The similarity of two objects fell with their "
        f"distance like a {curve} density. The probability of an answer was proportional to the "
        "similarity of the two objects that it put together (Luce's rule). "
        f"{workers[settings.ability]}"
        f"{difficulty if settings.difficulty else ''} The model was fitted by penalised maximum "
        "likelihood."
    )
