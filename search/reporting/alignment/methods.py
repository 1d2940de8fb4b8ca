"""The methods of an alignment as a section for a paper, and whom to cite."""

from importlib import metadata

from search.findings.alignment import transform
from search.reporting.alignment.study import FOLDS, AlignedStudy
from search.reporting.methods import data
from search.reporting.methods.references import CLUSTERING, Methods, References
from search.reporting.sentences.phrases import number, number_of
from trainables.citations import Citation
from trainables.errors import listing

_RSA = Citation(
    ("N. Kriegeskorte", "M. Mur", "P. Bandettini"),
    "Representational Similarity Analysis: Connecting the Branches of Systems Neuroscience",
    "Frontiers in Systems Neuroscience",
    2008,
    kind="article",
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
    references = References()
    return references.finish(
        {
            "Data": data.paragraph(study.data, study.asked),
            "Candidates": _candidates(study, references),
            "Scores": _scores(study, references),
            "Reference points": _reference_points(study),
            "Uncertainty": _uncertainty(study, references),
        }
    )


def _candidates(study: AlignedStudy, references: References) -> list[str]:
    described = {row["candidate"]: row["description"] for row in study.rows}
    named = [f"{name} ({what})" for name, what in sorted(described.items())]
    said = [
        f"We compared the answers with {number_of(len(named), 'candidate representation')} of the "
        f"objects: {listing(named, len(named))}.",
        f"We used {references.software(metadata.version('tripletune'))} with the random seed "
        f"{study.seed}.",
        *study.on_candidates,
    ]
    if any(row["transform"] == "linear" for row in study.rows):
        said += [
            "The similarity of two vectors was their cosine. We also scored the dot products of "
            "the unit vectors after a learnt linear transform. The transform acted on up to "
            f"{transform.COMPONENTS} principal components, and was penalised for departing from a "
            f"multiple of the identity{references.cite(_GLOCAL)}.",
            f"We fitted {number(transform.FOLDS)} transforms, each to the answers about half of "
            "the objects, and chose each one's penalty within that half. Every answer was scored "
            "by a transform that had seen none of its three objects.",
        ]
    return said


def _scores(study: AlignedStudy, references: References) -> list[str]:
    said = [
        "Accuracy was the share of answers in which the chosen pair was the candidate's most "
        "similar pair, and a tie among k pairs earned 1/k.",
        "Log loss was the mean negative log probability of the observed answers, under a softmax "
        f"of the similarities. Its temperature was fitted by {number(FOLDS)}-fold "
        f"cross-validation, split by {study.unit}.",
        f"For representational similarity analysis{references.cite(_RSA, after='RSA')}, we took "
        "people's similarity of a pair to be how often they chose it when it was offered. We "
        "computed Spearman's correlation of that with each candidate's similarity, over the "
        f"{len(study.tables['pairs']):,} pairs that were offered.",
    ]
    if len(study.rows) > 1:
        said.append(
            "To measure what a candidate added to the best one, we cross-validated a weighted sum "
            "of their similarities."
        )
    return said


def _reference_points(study: AlignedStudy) -> list[str]:
    said = []
    if study.embedding:
        said.append(
            "For comparison, we fitted an embedding of the objects to the answers themselves, and "
            "scored it on the same folds. It was fitted by variational inference, chose its own "
            "number of dimensions, and treated all participants alike."
        )
    if study.ceiling:
        said.append(
            "The noise ceiling was the expected score of a model that knew each question's choice "
            f"probabilities. We estimated it from {study.ceiling.questions:,} repeated questions "
            "by empirical Bayes."
        )
    return said


def _uncertainty(study: AlignedStudy, references: References) -> list[str]:
    said = [
        f"The 95% confidence intervals treated {study.sampled} as random samples, and came from a "
        f"multiway cluster-robust jackknife{references.cite(CLUSTERING)}."
    ]
    if len(study.rows) > 2:
        said.append(
            "The intervals of differences and gains had Bonferroni's correction for "
            f"{len(study.rows) - 1} comparisons."
        )
    return said
