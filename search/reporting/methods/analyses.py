"""The methods' paragraphs on the findings: dimensions, reliability and individual differences."""

from search.analysis import AnalysedRun
from search.findings.dimensions import LAST_MARGIN, MARGIN
from search.findings.space import FEWEST_FOR_TSNE
from search.findings.tables import Findings
from search.ranking.comparisons import NAMES
from search.reporting.methods.references import References
from search.reporting.sentences.phrases import joined, number
from trainables.citations import Citation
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
        "Individual differences": _participants(findings) if run.answers.workers else [],
    }


def _embedding(run: AnalysedRun, findings: Findings, references: References) -> list[str]:
    basis = "refitted to all answers" if run.search.refit else "fitted to the training answers"
    axes = "dimensions" if findings.space.has_own_axes else "principal components"
    tsne = ""
    if findings.space.sizes.max() >= FEWEST_FOR_TSNE:
        tsne = f", and in a two-dimensional t-SNE layout{references.cite(_TSNE)}"
    said = [
        f"The objects' coordinates and similarities came from the selected model, {basis}.",
        f"We plotted the objects along its {axes}{tsne}.",
    ]
    names = findings.attributes.query("about == 'objects'")["attribute"].unique().tolist()
    if names and not run.doubt:
        said.append(
            f"To interpret the {axes}, we regressed each of them on each attribute of the objects "
            f"({joined(names)}), with Holm's correction for multiple tests."
        )
    return said


def _dimensions(run: AnalysedRun) -> list[str]:
    if run.dimensions is None or run.reported_dimension is None:
        return []
    return [
        "We estimated the number of dimensions separately from the model selection, by "
        "cross-validating one reference model on all answers with 1, 2, 3 and more dimensions.",
        f"This model was {run.dimensions['description'].iloc[0]}.",
        f"We added dimensions for as long as each lowered the log loss by at least {MARGIN:.0%} of "
        "the model's total improvement over guessing.",
        f"We also accepted one last dimension that lowered it by at least {LAST_MARGIN:.1%}, if "
        "that was more than all later dimensions achieved together.",
    ]


def _split_half(run: AnalysedRun) -> list[str]:
    if not (found := run.manifest.diagnostics.get("stability")):
        return []
    units = "participants" if found["halves"] == "workers" else "answers"
    model = "the reference model" if found["model"] == "reference" else "the selected model"
    said = [
        f"We split the {units} at random into two halves, fitted {model} to each half, and "
        "computed Spearman's correlation between the two fits' similarities of the pairs of "
        "objects."
    ]
    if found["splits"] > 1:
        said.append(
            f"We averaged the correlation over {number(found['splits'])} such splits, and computed "
            "the interval in which 95% of splits were expected to fall."
        )
    return said


def _learning_curve(run: AnalysedRun) -> list[str]:
    if (table := run.learning_curve) is None or not table["projected"].any():
        return []
    return [
        "To project the benefit of more data, we refitted the selected model to an eighth, a "
        "quarter and half of the training answers, and extrapolated its prediction error "
        f"({NAMES[run.search.metric]}) on held-out answers."
    ]


def _participants(findings: Findings) -> list[str]:
    said = []
    if len(tests := findings.people.tests):
        said.append(
            "To test whether participants weighted the dimensions differently, we predicted each "
            "participant's held-out answers with their own weights, with the average weights, and "
            "with another participant's weights. Participants counted as differing if their own "
            "weights gave a significantly lower log loss than both alternatives."
        )
    if len(tests) > 3:
        said.append(
            "We then clustered the participants by their weights, using k-means. The share of the "
            "individual differences that the clusters accounted for was the improvement in log "
            "loss from the clusters' weights, divided by that from individual weights. We added "
            "clusters for as long as each raised this share significantly, and by at least "
            f"{100 * LEAST_OF_GAIN:.0f} percentage points."
        )
    if names := findings.attributes.query("about == 'workers'")["attribute"].unique().tolist():
        said.append(
            "We regressed the participants' measures on each of their attributes "
            f"({joined(names)}), with Holm's correction for multiple tests."
        )
    judged = "held-out answers" if findings.is_held_out else "answers"
    return [
        *said,
        f"We estimated the share of each participant's {judged} that were random, by comparing "
        "them with the model's predictions. A participant counted as careless if this share was "
        "more likely than not to exceed three quarters.",
    ]
