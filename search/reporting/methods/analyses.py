"""The methods' paragraphs on the findings: dimensions, reliability and individual differences."""

from search.analysis import AnalysedRun
from search.findings import attributes
from search.findings.dimensions import LAST_MARGIN, MARGIN
from search.findings.space import FEWEST_FOR_TSNE
from search.findings.tables import Findings
from search.ranking.comparisons import NAMES
from search.reporting.methods.references import References
from search.reporting.sentences.phrases import joined, number, number_of
from trainables.citations import Citation
from trainables.stats.care import CARELESS_SHARE
from trainables.stats.viewpoints import LEAST_OF_GAIN

_TSNE = Citation(
    ("L. van der Maaten", "G. Hinton"),
    "Visualizing Data using t-SNE",
    "JMLR",
    2008,
    kind="article",
    volume=9,
)


def paragraphs(run: AnalysedRun, references: References) -> dict[str, list[str]]:
    """Say how each finding was reached, if it was."""
    if not (findings := run.findings):
        return {}
    said = {"Embedding": _embedding(run, findings, references)}
    if run.doubt:
        return said
    return said | {
        "Number of dimensions": _dimensions(run),
        "Reliability": _split_half(run),
        "Amount of data": _learning_curve(run),
        "Individual differences": _differences(findings),
        "Participants' attributes": _attributes(findings),
        "Careless participants": _careless(findings) if run.answers.workers else [],
    }


def _embedding(run: AnalysedRun, findings: Findings, references: References) -> list[str]:
    basis = "refitted to all answers" if run.search.refit else "fitted to the training answers"
    axis = "dimension" if findings.space.has_own_axes else "principal component"
    tsne = ""
    if findings.space.sizes.max() >= FEWEST_FOR_TSNE:
        tsne = f", and in a two-dimensional t-SNE layout{references.cite(_TSNE)}"
    said = [
        f"The objects' coordinates and similarities came from the selected model, {basis}.",
        f"We plotted the objects along its {number_of(len(findings.axes), axis)}{tsne}.",
    ]
    names = findings.attributes.query("about == 'objects'")["attribute"].unique().tolist()
    if names and not run.doubt:
        said.append(
            f"To interpret the {axis}s, we regressed each of them on each attribute of the objects "
            f"({joined(names)}), with Holm's correction for multiple tests."
        )
    return said


def _dimensions(run: AnalysedRun) -> list[str]:
    if run.dimensions is None or run.reported_dimension is None:
        return []
    return [
        "We estimated the number of dimensions separately from the model selection, by varying it "
        "in a single reference model.",
        f"This was {run.dimensions['description'].iloc[0]}.",
        f"We cross-validated it on all answers with 1 to {len(run.dimensions)} dimensions, and "
        "took its total improvement to be the log loss of guessing minus its lowest log loss.",
        "We added dimensions one at a time, for as long as each lowered the log loss by at least "
        f"{MARGIN:.0%} of this total.",
        "To avoid missing a weak last dimension, we kept the next one too if it gained at least "
        f"{LAST_MARGIN:.1%} of the total, and more than all later dimensions together.",
    ]


def _split_half(run: AnalysedRun) -> list[str]:
    if not (found := run.manifest.diagnostics.get("stability")):
        return []
    units = "participants" if found["halves"] == "workers" else "answers"
    model = "the selected model"
    if found["model"] == "reference":
        model = "the reference model, with the estimated number of dimensions,"
    said = [
        f"We split the {units} at random into two halves, fitted {model} to each half, and "
        "computed Spearman's correlation between the two fits' similarities of the pairs of "
        "objects."
    ]
    if found["splits"] > 1:
        said.append(
            f"We averaged the correlation over {number(found['splits'])} such splits, and computed "
            "a 95% prediction interval for a further split, on Fisher's z scale."
        )
    return said


def _learning_curve(run: AnalysedRun) -> list[str]:
    if (table := run.learning_curve) is None or not table["projected"].any():
        return []
    return [
        "To project the benefit of more data, we refitted the selected model to an eighth, a "
        "quarter and half of the training answers, and extrapolated its score "
        f"({NAMES[run.search.metric]}) on held-out answers. We assumed that each doubling of the "
        "answers gained a roughly constant fraction of what the previous doubling had gained, and "
        "estimated that fraction from these fits, with a broad prior centred on one half."
    ]


def _differences(findings: Findings) -> list[str]:
    said = []
    if len(tests := findings.people.tests):
        said.append(
            "To test whether participants weighted the dimensions differently, we predicted each "
            "answer from a fit that had not seen it. We did so with the participant's own weights, "
            "with the average weights, and with another participant's weights. We concluded that "
            "the participants differed if, over all answers, their own weights gave a lower log "
            "loss than both alternatives, with 95% intervals that excluded zero."
        )
    if len(tests) > 3:
        said.append(
            "In each cross-validation fold, we then clustered the participants by their weights, "
            "using k-means, and predicted the answers with each cluster's mean weights. Starting "
            "from one cluster, we added clusters for as long as each lowered the log loss, with a "
            "95% interval that excluded zero. Each reduction also had to be at least "
            f"{LEAST_OF_GAIN:.0%} of the improvement that individual weights gave over the average "
            "weights."
        )
    if len(findings.people.sizes) > 1:
        said.append("The reported clusters came from the weights of the final fit.")
    return said


def _attributes(findings: Findings) -> list[str]:
    rows = findings.attributes.query("about == 'workers'")
    if rows.empty:
        return []
    outcomes = ["their agreement with the model"]
    if rows["finding"].str.startswith(attributes.WEIGHT_ON).any():
        outcomes.append("their weight on each dimension (as a rank among the participants)")
    if rows["finding"].eq(attributes.VIEWPOINT).any():
        outcomes.append("their membership of each cluster (0 or 1)")
    return [
        f"We used each attribute of the participants ({joined([*rows['attribute'].unique()])}) as "
        f"the predictor in linear regressions of {joined(outcomes)}, with Holm's correction for "
        "multiple tests.",
        "Agreement was the share of a participant's answers that matched the prediction for "
        f"{_typical(findings)}.",
    ]


def _typical(findings: Findings) -> str:
    """Say whose predictions a participant's answers were compared with."""
    if findings.is_judged_by_own_weights:
        return "somebody with their preferences"
    return "the average participant"


def _careless(findings: Findings) -> list[str]:
    unseen = ["Each prediction came from a fit that had not seen that answer."]
    return [
        "In an analysis that was separate from the model's own parameters, we treated each "
        "participant's answers as a mixture of random clicks and answers that "
        f"followed the selected model's predictions for {_typical(findings)}.",
        *(unseen if findings.is_held_out else []),
        "We estimated each participant's share of random clicks, with a prior that was learnt from "
        "all participants. We flagged a participant as careless if their share exceeded "
        f"{CARELESS_SHARE:.0%} with a posterior probability above one half.",
        "This flag did not remove anybody from the data that we analysed.",
    ]
