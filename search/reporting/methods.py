"""A paragraph for a paper's methods, built from what happened in this run, and whom to cite."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from search.analysis import AnalysedRun
from search.config import tuners
from search.config.spec import DataSpec, OwnRows
from search.errors import one_line
from search.findings.space import FEWEST_FOR_TSNE
from search.ranking.comparisons import NAMES
from search.ranking.records import Record
from search.reporting import conclusions, sentences
from search.store.manifest import DataSummary, Phase
from search.study.sampling import STARTUP_TRIALS
from search.study.warm_start import LOCAL_TRIALS
from trainables.citations import Citation
from trainables.data.readers.layouts import FILE
from trainables.data.readers.rows import describe_skipped
from trainables.errors import counted, listing
from trainables.registry import FAMILIES
from trainables.settings import as_assignments
from trainables.stats.viewpoints import LEAST_OF_GAIN

_OPTUNA = Citation(
    ("T. Akiba", "S. Sano", "T. Yanase", "T. Ohta", "M. Koyama"),
    "Optuna: A Next-generation Hyperparameter Optimization Framework",
    "KDD",
    2019,
)
_TUNE = Citation(
    ("R. Liaw", "E. Liang", "R. Nishihara", "P. Moritz", "J. E. Gonzalez", "I. Stoica"),
    "Tune: A Research Platform for Distributed Model Selection and Training",
    "arXiv:1807.05118",
    2018,
    is_article=True,
)
CLUSTERING = Citation(
    ("A. C. Cameron", "J. B. Gelbach", "D. L. Miller"),
    "Robust Inference with Multiway Clustering",
    "Journal of Business & Economic Statistics",
    2011,
    is_article=True,
    volume=29,
)
_TSNE = Citation(
    ("L. van der Maaten", "G. Hinton"),
    "Visualizing Data using t-SNE",
    "JMLR",
    2008,
    is_article=True,
    volume=9,
)
_PRUNERS = {"hyperband": "Hyperband", "median": "the median rule"}
_SCREENS = {
    "min_seconds": "took under {:g} seconds for an answer on average",
    "min_median_seconds": "took under {:g} seconds for their median answer",
    "max_side_bias": "chose one place more often than chance by a share above {:g}",
    "min_pass_rate": "passed under {:.4g}% of their attention checks",
    "min_answers": "gave fewer than {:,} answers",
}

#: Adds works to the references, and gives their numbers in brackets.
Cite = Callable[..., str]


@dataclass(frozen=True)
class Methods:
    """The paragraph, and the references that its numbers stand for."""

    paragraph: str
    references: Sequence[Citation]

    @property
    def text(self) -> str:
        listed = "".join(f"[{number}] {each}\n" for number, each in enumerate(self.references, 1))
        return f"{self.paragraph}\n\n{listed}"

    @property
    def bibtex(self) -> str:
        return "\n".join(each.bibtex for each in self.references)


def with_references(write: Callable[[Cite], Sequence[str]]) -> Methods:
    """Return the paragraph that a function writes, sentence by sentence, and what it cites."""
    references: list[Citation] = []

    def cite(*works: Citation) -> str:
        references.extend(work for work in dict.fromkeys(works) if work not in references)
        numbers = listing(references.index(work) + 1 for work in dict.fromkeys(works))
        return f" [{numbers}]" if works else ""

    return Methods(one_line(" ".join(filter(None, write(cite)))), references)


def methods(run: AnalysedRun) -> Methods:
    def write(cite: Cite) -> list[str]:
        said = on_data(run.data, DataSpec.model_validate(run.manifest.spec.data))
        said += [
            _split(run),
            *_adaptive(run),
            *_pilot(run),
            *_search(run, cite),
            *_not_searched(run),
        ]
        return [*said, *_results(run, cite), *_findings(run, cite)]

    return with_references(write)


def _findings(run: AnalysedRun, cite: Cite) -> list[str]:
    """Say how each finding was reached, if it was."""
    if not (findings := run.findings):
        return []
    basis = "refitted on all answers" if run.search.refit else "fitted to the training answers"
    axes = "its own" if findings.space.has_own_axes else "principal"
    has_tsne = findings.space.sizes.max() >= FEWEST_FOR_TSNE
    said = [
        f"Maps and tables are of the selected configuration {basis}, drawn by {axes} axes"
        f"{f' and by t-SNE{cite(_TSNE)}' if has_tsne else ''}."
    ]
    if run.doubt:
        return said
    if run.manifest.diagnostics.get("stability"):
        said.append(conclusions.stability(run))
    said.append(conclusions.dimension_method(run))
    if len(findings.attributes):
        said.append(
            "Attributes were related to the findings by linear regression, with adjusted R² and "
            "Holm's correction."
        )
    if findings.is_held_out:
        said.append("Workers' care was judged on answers held out from fits of the model.")
    if len(tests := findings.people.tests):
        said.append(
            "Viewpoints were tested by scoring held-out answers under each worker's own, the "
            "crowd's and another worker's, with care unchanged."
        )
        said += [
            "Workers were grouped by K-means, with a further group for as long as it clearly "
            f"lowered that loss, by at least {LEAST_OF_GAIN:.0%} of the whole gain."
        ] * (len(tests) > 3)
    return said


def _not_searched(run: AnalysedRun) -> list[str]:
    reasons = Counter(each.partition(" (")[0] for each in run.manifest.left_out.values())
    return [
        f"We left out {counted(count, 'further variant')}, as {reason[0].lower()}{reason[1:]}."
        for reason, count in reasons.items()
    ]


def on_data(data: DataSummary, asked: DataSpec) -> list[str]:
    """Say which answers were analysed, and which were left out."""
    kind = f"{'simulated ' if data.simulated else ''}{data.query.replace('_', '-')} triplet answer"
    by = f" by {counted(data.workers, 'worker')}" if data.workers else ""
    return [
        f"We analysed {counted(data.answers, kind)} about {counted(data.objects, 'object')}{by}.",
        *_derived(data),
        *_features(data.features),
        *_left_out(data, asked),
    ]


def _features(origin: dict[str, Any] | None) -> list[str]:
    if not origin:
        return []
    made = f", which {origin['model']} made of their {origin['reads']}" if "model" in origin else ""
    return [f"The objects had {counted(origin['count'], 'feature')}{made}."]


def _derived(data: DataSummary) -> list[str]:
    """Say how the answers follow from what workers were asked, if they were asked otherwise."""
    asked, questions = data.question, data.questions or 0
    if asked == "most_central":
        return [
            f"They came from {counted(questions, 'choice')} of the most central of three objects, "
            "each taken as two answers, with it as the choice and either other object as anchor."
        ]
    said = [
        f"They came from {counted(questions, 'ranking')} of options, each taken as an answer for "
        "every pair of options that it orders."
    ] * bool(questions)
    if asked == "less_alike":
        said.append(
            "Workers picked the option less like the anchor, and we reversed their answers."
        )
    return said


def _left_out(data: DataSummary, asked: DataSpec) -> list[str]:
    said = []
    if asked.where:
        kept = " and ".join(
            f"{column} was {' or '.join(values)}" for column, values in asked.where.items()
        )
        said.append(
            f"Only rows in which {kept} were used, which left out {counted(data.filtered, 'row')}."
        )
    if data.skipped:
        said.append(f"Other rows were skipped ({describe_skipped(data.skipped)}).")
    rules = [
        _SCREENS[key].format(100 * least if key == "min_pass_rate" else least)
        for key, least in asked.screen or ()
        if least or (key == "max_side_bias" and least is not None)
    ]
    excluded = data.excluded_workers
    if rules:
        said.append(f"Workers were screened for whether they {' or '.join(rules)}.")
    if excluded:
        reasons = listing(f"{count:,} {why}" for why, count in Counter(excluded.values()).items())
        said.append(f"We left out {counted(len(excluded), 'further worker')} ({reasons}).")
    elif rules:
        said.append("None did.")
    return said


def _split(run: AnalysedRun) -> str:
    split = run.manifest.spec.split
    rest = "a single hold-out" if split.folds == 1 else f"{split.folds}-fold cross-validation"
    if not run.test_set:
        return f"Answers were split by {run.unit} for {rest}, with none set aside for testing."
    tested = f"{len(run.test_set.answers):,}"
    if isinstance(split.test, OwnRows):
        column = "file" if split.test.column == FILE else split.test.column
        return (
            f"The {tested} answers whose {column} was {' or '.join(split.test.values)} "
            f"were set aside for testing, and the rest were split by {run.unit} for {rest}."
        )
    return (
        f"Answers were split by {run.unit}: {tested} were set aside for testing, and the rest "
        f"served for {rest}."
    )


def _adaptive(run: AnalysedRun) -> list[str]:
    if run.split.unscored is None:
        return []
    count = counted(int(run.split.unscored.sum()), "answer")
    return [f"The {count} to adaptively chosen questions served for training only."]


def _pilot(run: AnalysedRun) -> list[str]:
    if not (pilot := run.manifest.pilot):
        return []
    return [
        f"The study continued a pilot of {counted(pilot.answers, 'answer')}. These kept their "
        "assignment to the test set and the folds, and the search started from the pilot's best "
        "configurations."
    ]


def _search(run: AnalysedRun, cite: Cite) -> list[str]:
    """Describe the search, naming a sampler or a pruner only where it had a choice to make."""
    records, search = run.records.values(), run.search
    tried = [each for each in run.variants if any(r.proposal.variant == each.name for r in records)]
    works = [work for each in tried for work in each.description.citations]
    began = f"With tripletune {run.manifest.versions.get('tripletune', '')} (seed {search.seed}) we"
    if len(records) == 1:
        return [f"{began} fitted one configuration of {tried[0].name}{cite(*works)}."]
    said = [
        f"{began} tried {counted(len(records), 'configuration')} of "
        f"{counted(len(tried), 'model variant')}{cite(*works)}, in Optuna{cite(_OPTUNA)} on Ray "
        f"Tune{cite(_TUNE)}."
    ]
    # A run that was extended may have changed its methods on the way.
    methods = search.model_dump(include={"sampler", "pruner"})
    phases = [*run.manifest.earlier, Phase(before_trial=sys.maxsize, versions={}, **methods)]
    samplers, pruned, first = dict[str, None](), Counter[str](), 0
    for phase in phases:
        so_far = [each for each in records if each.proposal.trial < phase.before_trial]
        own = [each for each in so_far if each.proposal.trial >= first]
        first = phase.before_trial
        pruned[phase.pruner] += sum(each.outcome.state == "pruned" for each in own)
        samplers |= {_sampler(phase.sampler, so_far, bool(run.manifest.pilot)): None} if own else {}
    if len(records) >= sum(each.size for each in run.variants):
        said.append("They were all that the search space holds.")
    elif records:
        said.append(f"They were chosen {', and later '.join(samplers)}.")
    if search.is_race:
        said.append(
            "Each variant was tuned until its validation score had stopped improving, with more "
            "patience for the baselines and for variants within one standard error of the best."
        )
    lagged = " or for lagging behind their variant's best" if search.is_race else ""
    ended = [
        f"{_were(count)} stopped early by {_PRUNERS.get(name, _class_of('pruner', name))}{lagged}"
        for name, count in (+pruned).items()
    ]
    if failed := sum(each.outcome.state == "failed" for each in records):
        ended.append(f"{failed:,} failed")
    said += [f"Of them, {' and '.join(ended)}."] if ended else []
    said += ["A time limit ended the search."] if run.has_timed_out else []
    if any(phase.versions != run.manifest.versions for phase in run.manifest.earlier):
        said.append("The first trials ran under other versions of the software.")
    return said


def _sampler(name: str, records: Sequence[Record], has_pilot: bool) -> str:
    """Say how trials were chosen. TPE takes over only after a variant's start-up trials."""
    scored = Counter(each.proposal.variant for each in records if each.outcome.state != "failed")
    if name in ("grid", "random"):
        return "from a grid" if name == "grid" else "at random"
    if name != "tpe":
        return f"by {_class_of('sampler', name)}"
    if has_pilot:
        is_long = max(scored.values(), default=0) > LOCAL_TRIALS
        later = ", and by the TPE sampler" if is_long else ""
        return f"by a local search from the pilot's best{later}"
    if max(scored.values(), default=0) > STARTUP_TRIALS:
        return f"by the TPE sampler, once a variant had had {STARTUP_TRIALS} start-up trials"
    return "from default settings, at random, and from other variants' best settings"


def _class_of(key: str, name: str) -> str:
    return f"the {key} {tuners.class_name(key, name)}"


def _results(run: AnalysedRun, cite: Cite) -> list[str]:
    if not run.board.rows:
        return []
    winner, rule = run.board.winner.proposal, f"the best validation {NAMES[run.search.metric]}"
    if run.search.select == "one_se":
        rule = f"the fewest parameters within one standard error of {rule}"
    elif run.search.select == "fewest_views" and run.finished:
        rule = f"the fewest views among those that tied with {rule}"
    settings = ", ".join(as_assignments(winner.configuration))
    was = "was" if run.finished else "so far is"
    name = f"{winner.variant} ({run.board.variant(run.board.winner).description.plain_name})"
    said = [f"The configuration with {rule} {was} of the variant {name}."] * (len(run.records) > 1)
    said.append(FAMILIES[winner.family].describe(winner.configuration).in_words)
    said.append(f"Its settings were {settings}.")
    if run.test_set and run.test_scores:
        refitted = "as validated" if run.split.folds == 1 else "refitted on all other answers"
        kinds, several = list(run.test_set.kinds), len(run.test_scores) > 1
        said.append(
            f"{'The choice for each variant' if several else 'It'}, {refitted}, was then scored on "
            "the test answers."
        )
        if (scorings := run.manifest.test_scorings) > 1:
            said.append(f"As the search was extended, they were scored {scorings} times in all.")
        intervals = (
            f"95% intervals from a jackknife clustered by {' and by '.join(kinds)}"
            f"{cite(*[CLUSTERING] * (len(kinds) > 1))}"
            if run.test_set.clustering.clusters > 1
            else None
        )
        if intervals and several:
            said.append(
                f"Differences are paired, with {intervals}, not corrected for multiple comparisons."
            )
        elif intervals:
            said.append(f"It was compared with chance by {intervals}.")
    if run.finished and (run.test_scores or run.doubt):
        first, second = sentences.verdict(run)
        said += [first, second] if run.doubt or len(run.board.rows) > 1 else [first]
    return said


def _were(count: int) -> str:
    return f"{count:,} {'was' if count == 1 else 'were'}"
