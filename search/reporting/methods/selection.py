"""The methods' paragraphs on the split, the search, the selected model and its evaluation."""

import sys
from collections import Counter
from collections.abc import Sequence

from search.analysis import AnalysedRun
from search.config import tuners
from search.config.spec import OwnRows
from search.ranking.comparisons import NAMES
from search.ranking.records import Record
from search.reporting.methods.references import CLUSTERING, References
from search.reporting.sentences.models import described
from search.reporting.sentences.phrases import joined, number, number_of
from search.store.manifest import Phase
from search.study.sampling import STARTUP_TRIALS
from search.study.warm_start import LOCAL_TRIALS
from trainables.citations import Citation
from trainables.data.readers.layouts import FILE
from trainables.errors import counted
from trainables.settings import as_text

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
    kind="article",
)
_TPE = Citation(
    ("J. Bergstra", "R. Bardenet", "Y. Bengio", "B. Kégl"),
    "Algorithms for Hyper-Parameter Optimization",
    "NeurIPS",
    2011,
)
_HYPERBAND = Citation(
    ("L. Li", "K. Jamieson", "G. DeSalvo", "A. Rostamizadeh", "A. Talwalkar"),
    "Hyperband: A Novel Bandit-Based Approach to Hyperparameter Optimization",
    "JMLR",
    2018,
    kind="article",
    volume=18,
)
_DEFINITIONS = {
    "log_loss": "Log loss was the mean negative log probability that a model gave to the observed "
    "answers, so lower values meant better predictions.",
    "accuracy": "Accuracy was the share of answers that matched a model's most probable option.",
    "aggregation_accuracy": "Aggregation-based accuracy was the share of questions on which a "
    "model's most probable option matched the majority's answer.",
}
#: The answers that a split or an interval keeps together, by the kind of cluster.
_CLUSTERS = {
    "triplet": "about the same three objects",
    "worker": "from the same participant",
    "question": "to the same question",
}


def paragraphs(run: AnalysedRun, references: References) -> dict[str, list[str]]:
    return {
        "Model selection": [*_split(run), *_models(run, references)],
        "Hyperparameter search": _search(run, references) if len(run.records) > 1 else [],
        "Selected model": _selected(run) if run.board.rows else [],
        "Evaluation": _evaluation(run, references) if run.test_scores else [],
    }


def hyperparameters(run: AnalysedRun) -> dict[str, str]:
    """Return the winner's hyperparameters by their meaning, except those that the text gives."""
    if not run.board.rows:
        return {}
    values, words = run.board.winner.proposal.configuration, {"true": "yes", "false": "no"}
    return {
        meaning: words.get(text := as_text(values[name]), text)
        for name, meaning in described(run, run.board.winner).meanings.items()
        if name in values
    }


def _answers(kind: str) -> str:
    return f"answers {_CLUSTERS.get(kind, f'with the same {kind}')}"


def _split(run: AnalysedRun) -> list[str]:
    test, said = run.manifest.spec.split.test, []
    if not run.test_set:
        said.append("We held out no test set.")
    elif isinstance(test, OwnRows):
        column = "file" if test.column == FILE else test.column
        said.append(
            f"We held out the {len(run.test_set.answers):,} answers whose {column} was "
            f"{' or '.join(test.values)} as a test set."
        )
    else:
        count = len(run.test_set.answers)
        share = count / len(run.answers)
        said.append(f"We held out {counted(count, 'answer')} ({share:.0%}) as a test set.")
    if run.unit == "object":
        said.append("Every held-out answer showed an object that was kept out of training.")
    else:
        parts = (
            "fold" if isinstance(test, OwnRows) or not run.test_set else "fold, or in the test set"
        )
        kept = _answers(run.unit)
        said.append(f"All {kept} were kept together in one cross-validation {parts}.")
    if run.split.unscored is not None:
        count = int(run.split.unscored.sum())
        said.append(
            f"The {counted(count, 'answer')} to adaptively chosen questions were used for "
            "training only."
        )
    if pilot := run.manifest.pilot:
        said.append(
            f"The study continued a pilot of {counted(pilot.answers, 'answer')}. These kept their "
            "assignment to the test set and the folds, and the search started from the pilot's "
            "best hyperparameters."
        )
    return said


def _models(run: AnalysedRun, references: References) -> list[str]:
    names = {record.proposal.variant for record in run.records.values()}
    tried = [variant.description for variant in run.variants if variant.name in names]
    works: dict[str, list[Citation]] = {}
    for description in tried:
        works.setdefault(description.kind, []).extend(description.citations)
    folds, metric = run.manifest.spec.split.folds, run.search.metric
    scored = (
        f"{NAMES[metric]} on a single validation set"
        if folds == 1
        else f"{NAMES[metric]} in {number(folds)}-fold cross-validation"
    )
    did = f"compared {number_of(len(tried), 'embedding model')} by their"
    kinds = [f"{kind}{references.cite(*own)}" for kind, own in works.items()]
    return [
        f"{'On the remaining answers, we' if run.test_set else 'We'} "
        f"{'scored one embedding model by its' if len(tried) == 1 else did} {scored}, using "
        f"{references.software(run.manifest.versions.get('tripletune', ''))} with the random seed "
        f"{run.search.seed}.",
        _DEFINITIONS[metric],
        f"{'The model was one of the' if len(tried) == 1 else 'The models were'} {joined(kinds)}."
        if kinds
        else "",
        "Some of them had parameters for individual participants, and others did not."
        if len({description.models_workers for description in tried}) > 1
        else "",
        _baseline(run) if len(tried) > 1 else "",
    ]


def _baseline(run: AnalysedRun) -> str:
    if run.board.baseline is None:
        return ""
    description = described(run, run.board.baseline)
    alike = "" if description.models_workers else ", which treats all participants alike"
    return f"The baseline was {description.phrase}{alike}."


def _search(run: AnalysedRun, references: References) -> list[str]:
    """Describe the search, naming a sampler or a pruner only where it had a choice to make."""
    records, search = run.records.values(), run.search
    counts = Counter(record.proposal.variant for record in records).values()
    fewest, most = min(counts), max(counts)
    each = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    said = [
        f"We tried {len(records):,} configurations of the hyperparameters"
        f"{f' ({each} for each model)' if len(counts) > 1 else ''}, using "
        f"Optuna{references.cite(_OPTUNA)} and Ray Tune{references.cite(_TUNE)}."
    ]
    is_exhaustive = len(records) >= sum(variant.size for variant in run.variants)
    # A run that was extended may have changed its sampler or its pruner on the way.
    latest = search.model_dump(include={"sampler", "pruner"})
    phases = [*run.manifest.earlier, Phase(before_trial=sys.maxsize, versions={}, **latest)]
    samplers, pruned, first = dict[str, None](), Counter[str](), 0
    for phase in phases:
        so_far = [record for record in records if record.proposal.trial < phase.before_trial]
        own = [record for record in so_far if record.proposal.trial >= first]
        first = phase.before_trial
        pruned[phase.pruner] += sum(record.outcome.state == "pruned" for record in own)
        if own and not is_exhaustive:
            samplers[_sampler(phase.sampler, so_far, run, references)] = None
    if is_exhaustive:
        said.append("These were all the configurations in the search space.")
    else:
        said.append(f"The configurations were chosen {', and later '.join(samplers)}.")
    lagged = " or they lagged behind the same model's best so far" if search.is_race else ""
    has_epochs = any(variant.description.steps > 1 for variant in run.variants)
    stages = "folds or training epochs" if has_epochs else "cross-validation folds"
    said += [
        f"To save time, we abandoned {counted(count, 'configuration')} after the first {stages}, "
        f"because {_pruner(name, references)} ranked them low{lagged}."
        for name, count in (+pruned).items()
    ]
    if failed := sum(record.outcome.state == "failed" for record in records):
        said.append(f"The fits of {counted(failed, 'configuration')} failed.")
    if search.is_race:
        said.append(
            "We stopped tuning a model once several configurations in a row had not improved its "
            "validation score. We waited longer before stopping for models that had more "
            "hyperparameters, scored close to the best model, or served as baselines."
        )
    if run.has_timed_out:
        said.append("A time limit ended the search.")
    if any(phase.versions != run.manifest.versions for phase in run.manifest.earlier):
        said.append("The first configurations were fitted with other versions of the software.")
    return said


def _sampler(name: str, records: Sequence[Record], run: AnalysedRun, references: References) -> str:
    """Say how trials were chosen. TPE takes over only after a variant's start-up trials."""
    if name in ("grid", "random"):
        return "from a grid" if name == "grid" else "at random"
    if name != "tpe":
        kind = tuners.class_name("sampler", name)
        return f"by the sampler {kind}{references.cite(_TPE) if kind == 'TPESampler' else ''}"
    scored = Counter(each.proposal.variant for each in records if each.outcome.state != "failed")
    start, before_tpe = (
        ("by a local search from the pilot's best", LOCAL_TRIALS)
        if run.manifest.pilot
        else ("from defaults, at random and from other models' best values", STARTUP_TRIALS)
    )
    if max(scored.values(), default=0) <= before_tpe:
        return start
    tpe = f"by the tree-structured Parzen estimator{references.cite(_TPE, after='TPE')}"
    if run.manifest.pilot:
        return f"{start}, and then {tpe}"
    return (
        f"{tpe}, an adaptive search that began after up to {number(STARTUP_TRIALS)} initial "
        "configurations of each model (default values, random draws, or values that had worked "
        "well for another model)"
    )


def _pruner(name: str, references: References) -> str:
    if name == "median":
        return "the median stopping rule"
    kind = tuners.class_name("pruner", name)
    if kind == "HyperbandPruner":
        return f"the Hyperband algorithm{references.cite(_HYPERBAND)}"
    return f"the pruner {kind}"


def _selected(run: AnalysedRun) -> list[str]:
    metric, description = run.search.metric, described(run, run.board.winner)
    rule = f"the {'lowest' if metric == 'log_loss' else 'highest'} validation {NAMES[metric]}"
    if run.search.select == "one_se":
        rule = f"the fewest parameters among those within one standard error of {rule}"
    elif run.search.select == "fewest_views" and run.finished:
        rule = f"the fewest views among those that tied with {rule}"
    if len(run.records) == 1:
        return [f"The model was {description.phrase}.", description.in_words]
    selected = "We selected" if run.finished else "The search has not finished. So far it favours"
    return [
        f"{selected} the model with {rule}.",
        f"This was {description.phrase}.",
        description.in_words,
    ]


def _evaluation(run: AnalysedRun, references: References) -> list[str]:
    assert run.test_set
    several = len(run.test_scores) > 1
    which = "The best configuration of each model" if several else "The model"
    refitted = "" if run.split.folds == 1 else "refitted to all answers outside the test set, and "
    said = [f"{which} was {refitted}scored on the test set."]
    said += [_DEFINITIONS[key] for key in ("accuracy", "log_loss") if key != run.search.metric]
    if (scorings := run.manifest.test_scorings) > 1:
        said.append(f"Because we extended the search, the test set was scored {scorings} times.")
    if run.test_set.clustering.clusters > 1:
        kinds = [f"among {_answers(kind)}" for kind in run.test_set.kinds]
        cited = references.cite(CLUSTERING) if len(kinds) > 1 else ""
        between = "between models" if several else "from guessing"
        said.append(
            f"We computed 95% confidence intervals for differences {between} with a jackknife "
            f"that allowed for dependence {joined(kinds)}{cited}."
        )
        if several:
            said.append(
                "Two models counted as tied if the interval included zero. We did not correct "
                "these intervals for multiple comparisons."
            )
    if (
        not run.doubt
        and run.board.winner.proposal.trial in run.test_scores
        and run.winner_on_repeats
    ):
        repeated = "two or more participants had answered"
        if len(run.answers.workers) < 2:
            repeated = "had been asked more than once"
        said.append(
            "The noise ceiling was the best score that was possible from knowing the population's "
            "choice proportions for each question, but not who was answering. Models of individual "
            "participants could therefore exceed it. We estimated the ceiling from the held-out "
            f"questions that {repeated}, by fitting the distribution of the choice proportions "
            "over those questions (empirical Bayes)."
        )
    return said
