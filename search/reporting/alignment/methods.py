"""The methods of an alignment as a paragraph for a paper, and whom to cite."""

from importlib import metadata

from search.findings.alignment import transform
from search.reporting.alignment.study import FOLDS, AlignedStudy
from search.reporting.methods import CLUSTERING, Cite, Methods, on_data, with_references
from trainables.citations import Citation
from trainables.errors import counted, listing

_RSA = Citation(
    ("N. Kriegeskorte", "M. Mur", "P. Bandettini"),
    "Representational Similarity Analysis: Connecting the Branches of Systems Neuroscience",
    "Frontiers in Systems Neuroscience",
    2008,
    is_article=True,
    volume=2,
)
_GLOCAL = Citation(
    (
        *("L. Muttenthaler", "L. Linhardt", "J. Dippel", "R. A. Vandermeulen", "K. Hermann"),
        *("A. K. Lampinen", "S. Kornblith"),
    ),
    "Improving Neural Network Representations Using Human Similarity Judgments",
    "NeurIPS",
    2023,
)


def methods(study: AlignedStudy) -> Methods:
    def write(cite: Cite) -> list[str]:
        said = [*on_data(study.data, study.asked), *_candidates(study), *_scores(study, cite)]
        return [*said, *_references(study), *_uncertainty(study, cite)]

    return with_references(write)


def _candidates(study: AlignedStudy) -> list[str]:
    described = {row["candidate"]: row["description"] for row in study.rows}
    named = [f"{name} ({what})" for name, what in sorted(described.items())]
    said = [
        f"Using tripletune {metadata.version('tripletune')} (seed {study.seed}), we scored "
        f"{counted(len(named), 'candidate')}: {listing(named, len(named))}."
    ]
    return [*said, *study.on_candidates]


def _scores(study: AlignedStudy, cite: Cite) -> list[str]:
    said = [
        "Accuracy was the share of answers in which the chosen pair was the candidate's most "
        "similar one, and a tie among k pairs earned 1/k.",
        "Log loss was that of a softmax over the similarities, with a temperature fitted by "
        f"{FOLDS}-fold cross-validation, split by {study.unit}.",
        f"For representational similarity analysis{cite(_RSA)}, people's similarity of a pair was "
        "the share of its offers in which it was chosen, and we report Spearman's correlation over "
        f"the {len(study.tables['pairs']):,} pairs that were offered.",
    ]
    if any(row["transform"] == "linear" for row in study.rows):
        said += [
            "Vectors were compared by their cosine, and also by the dot product of their unit "
            f"vectors after a linear transform of up to {transform.COMPONENTS} principal "
            f"components, which was penalised towards a multiple of the identity{cite(_GLOCAL)}.",
            f"We fitted {transform.FOLDS} transforms, each to the answers about half of the "
            "objects and with its penalty chosen within that half, and scored every answer by a "
            "transform that had seen none of its three objects.",
        ]
    if len(study.rows) > 1:
        said.append(
            "What a candidate adds to the best one was the cross-validated gain from a weighted "
            "sum of their similarities."
        )
    return said


def _references(study: AlignedStudy) -> list[str]:
    said = []
    if study.embedding:
        said.append(
            "As a reference, we fitted an embedding of the objects to the answers, and scored it "
            "on the same folds. It was fitted by variational inference, chose its own number of "
            "dimensions, and treated all workers alike."
        )
    if study.ceiling:
        said.append(
            f"The noise ceiling was estimated from {study.ceiling.questions:,} repeated questions "
            "by empirical Bayes, as the expected score of a model that knows each question's "
            "choice probabilities."
        )
    return said


def _uncertainty(study: AlignedStudy, cite: Cite) -> list[str]:
    said = [
        f"The 95% intervals treated {study.sampled} as samples, by a multiway cluster-robust "
        f"jackknife{cite(CLUSTERING)}."
    ]
    if len(study.rows) > 2:
        said.append(
            f"Those of differences and gains had Bonferroni's correction for {len(study.rows) - 1} "
            "comparisons."
        )
    return said
