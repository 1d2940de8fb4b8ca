"""A run's trials, as one Optuna study for each variant, all in one journal.

A single study would stop sampling the variants that began badly, and would prune a simple model for
scoring below a richer one. Each Optuna trial has two user attributes: the `Proposal` that numbers
it within the run, and its `Outcome` once it has ended.
"""

import copy
import json
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.trial import TrialState

from search.config.space import Key, Variant
from search.config.spec import SearchSpec
from search.errors import RunError, damaged
from search.ranking.records import Outcome, Proposal, Record
from search.ranking.selection import ranking
from search.study import sampling
from search.study.allocation import fair_minimum, upcoming
from search.study.journal import Journal, RecentTrialsStorage, every_trial
from search.study.pruning import CrossVariantPruner, MarginPruner, make_pruner
from search.study.racing import Race
from search.study.warm_start import LOCAL_TRIALS, PatternSearch
from trainables.settings import Configuration

#: Under TPE, one trial in this many may start from a similar variant's best hyperparameters.
BORROW_EVERY = 4
#: These samplers need only a study's latest and best trials. Other samplers may need all trials.
_NEED_NO_HISTORY = ("tpe", "random", "grid", "gp")

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class Study:
    """All trials of a run, by their numbers in the run.

    `records` has the finished trials, and `leaders` has each variant's best trial, best first.
    `unfinished` has the trials that were proposed, perhaps by an earlier process, and have not
    ended. The results passed to `should_prune` and `tell` reach the disk with the next `settle`.

    `tuners` may hold a "sampler" and a "pruner" that were given as objects, of which each variant
    gets a copy. `starts` has each variant's starting points from a pilot, best variant first.
    """

    def __init__(
        self,
        journal: Path,
        variants: Sequence[Variant],
        search: SearchSpec,
        folds: int,
        tuners: Mapping[str, Any] | None = None,
        starts: Mapping[str, Sequence[Configuration]] | None = None,
    ) -> None:
        variants = _best_first(variants, list(starts or ()))
        self.search, self.variants = search, {variant.name: variant for variant in variants}
        self.records: dict[int, Record] = {}
        self.unfinished: dict[int, Proposal] = {}
        self._journal = Journal(journal)
        self.was_torn = self._journal.was_torn
        self._running: dict[int, optuna.Trial] = {}
        self._reported: dict[int, set[int]] = {}  # The steps of each unfinished trial.
        self._tried: dict[str, set[Key]] = {name: set() for name in self.variants}
        self._points: dict[int, Configuration] = {}
        self._latest_point: dict[str, Configuration] = {}
        self._latest_race: Race | None = None
        self._grids = {
            variant.name: sampling.grid_points(variant, search.seed) for variant in variants
        }
        self._starts = starts or {}
        self._local = {variant.name: PatternSearch(variant) for variant in variants}
        is_bounded = search.sampler in _NEED_NO_HISTORY and not tuners
        storage = (RecentTrialsStorage if is_bounded else JournalStorage)(self._journal)
        self._studies = {name: _open_study(storage, name) for name in self.variants}
        for variant in variants:
            self._read_trials(storage, variant)
            self._configure(variant, folds * variant.most_steps(), copy.deepcopy(tuners or {}))
        self.leaders = ranking(self.records.values(), list(self.variants), search.metric)
        self._journal.write(durably=False)

    @property
    def asked(self) -> int:
        return len(self.records) + len(self.unfinished)

    def planned(self, budget: int) -> int:
        """Return the total number of trials planned so far. In a race, it can be below `budget`."""
        if not self.search.is_race:
            return budget
        due = self._race().due
        return min(sum(max(due[name], len(keys)) for name, keys in self._tried.items()), budget)

    def upcoming(self, budget: int, families: Collection[str]) -> Iterator[str]:
        """Yield the variants of these families that may be asked for now, once for each trial."""
        asked = {name: len(keys) for name, keys in self._tried.items()}
        among = {name for name, variant in self.variants.items() if variant.family.name in families}
        if self.search.is_race:
            return self._race().upcoming(asked, budget - self.asked, among)
        sizes = {name: variant.size for name, variant in self.variants.items()}
        leaders = [record.proposal.variant for record in self.leaders]
        minimum = fair_minimum(budget, len(sizes), has_pilot=bool(self._starts))
        return upcoming(sizes, asked, leaders, budget, among, minimum)

    def ask(self, names: Sequence[str]) -> list[Proposal]:
        """Propose a trial of each of these `upcoming` variants, and write them to the journal."""
        proposals = [self._ask(self.variants[name]) for name in names]
        self._journal.write(durably=False)
        return proposals

    def should_prune(self, number: int, step: int, loss: float) -> bool:
        """Report a trial's loss after a step, and return the pruner's decision."""
        if step in self._reported[number]:  # An interrupted attempt has passed this step.
            return False
        self._reported[number].add(step)
        self._running[number].report(loss, step)
        with self._calling("pruner"):
            return self._running[number].should_prune()

    def tell(self, number: int, outcome: Outcome) -> Record:
        """End a trial. Its state is written last, so a finished trial always has its outcome."""
        trial, proposal = self._running.pop(number), self.unfinished.pop(number)
        del self._reported[number]
        loss = outcome.loss(self.search.metric) if outcome.state == "complete" else None
        trial.set_user_attr("outcome", vars(outcome))
        with self._calling("sampler"):
            self._studies[proposal.variant].tell(trial, loss, _STATES[outcome.state])
        record = self.records[number] = Record(proposal, outcome)
        if outcome.state == "complete":
            self.leaders = ranking([*self.leaders, record], list(self.variants), self.search.metric)
        self._latest_race = None
        return record

    def settle(self) -> None:
        """Flush the journal to disk, so that all proposals and results survive a power cut."""
        self._journal.write(durably=True)

    def _race(self) -> Race:
        if not self._latest_race:
            variants = list(self.variants.values())
            self._latest_race = Race(self.records.values(), variants, self.search)
        return self._latest_race

    def _ask(self, variant: Variant) -> Proposal:
        study, tried = self._studies[variant.name], self._tried[variant.name]
        for hint in self._hints(variant):
            if variant.key(hint) not in tried:
                study.enqueue_trial(dict(hint))
                break
        with self._calling("sampler"):
            trial = study.ask(sampling.search_space(variant))
            configuration = variant.configuration(point := trial.params)
        # A search space that holds only this configuration then repeats the trial exactly.
        seed = self._seed(variant, json.dumps(configuration, sort_keys=True))
        proposal = Proposal(self.asked, variant.name, variant.family.name, configuration, seed)
        trial.set_user_attr("proposal", vars(proposal))
        self._add_point(proposal, point)
        self._add_unfinished(proposal, trial, steps=())
        return proposal

    def _hints(self, variant: Variant) -> Iterable[Configuration]:
        """Return points to try before sampling. The caller takes the first untried point."""
        index = len(self._tried[variant.name])
        if self.search.sampler == "grid":
            return self._grids[variant.name]
        starts = self._starts.get(variant.name, ())
        if any(variant.key(start) not in self._tried[variant.name] for start in starts[index:]):
            return starts[index:]
        if self.search.sampler != "tpe":
            return []
        if index == 0:
            return [sampling.default_point(variant)]
        leaders = {
            self.variants[record.proposal.variant]: self._points[record.proposal.trial]
            for record in self.leaders
        }
        own_point = leaders.get(variant, self._latest_point[variant.name])
        if self.search.is_race and variant.name in self._race().reopened:
            return sampling.borrowed_points(variant, own_point, leaders)
        if starts and index < LOCAL_TRIALS and variant.has_ranges:
            finished = {
                variant.key(self._points[trial])
                for trial, record in self.records.items()
                if record.proposal.variant == variant.name
            }
            return self._local[variant.name].points(own_point, finished, self._seed(variant, index))
        is_local = index % 2 == 0 or not variant.has_ranges
        if (self.search.is_race or starts) and is_local:
            return sampling.nearby_points(variant, own_point, self._seed(variant, index))
        if index % BORROW_EVERY == 1:
            return sampling.borrowed_points(variant, own_point, leaders)
        return []

    def _seed(self, variant: Variant, purpose: object) -> int:
        return zlib.crc32(f"{self.search.seed} {variant.name} {purpose}".encode())

    @contextmanager
    def _calling(self, key: str) -> Iterator[None]:
        """Turn a failure of the "sampler" or the "pruner" into an error that names it."""
        try:
            yield
        except Exception as error:  # It may be the user's own code.
            package = error.name if isinstance(error, ModuleNotFoundError) else None
            remedy = f"Run `pip install {package.partition('.')[0]}`" if package else "Fix it"
            raise RunError(
                f"The {key} ({getattr(self.search, key)}) failed: {type(error).__name__}: "
                f"{str(error).rstrip('.')}. {remedy} or choose another. Finished trials are saved, "
                "and the search then resumes."
            ) from None

    def _configure(self, variant: Variant, steps: int, tuners: Mapping[str, Any]) -> None:
        """Give a variant's study its sampler and its pruner."""
        study, family, tried = (
            self._studies[variant.name],
            variant.family,
            self._tried[variant.name],
        )
        seed = self._seed(variant, len(tried))  # A resumed run must not repeat its draws.
        sampler = tuners.get("sampler") or sampling.make_sampler(self.search.sampler, seed)
        study.sampler = sampling.UniqueSampler(sampler, variant, tried, seed)
        if "pruner" in tuners:
            study.pruner = tuners["pruner"]
            return
        study.pruner = make_pruner(self.search.pruner, steps)
        if self.search.pruner == "none":
            return
        if family.scheduling.has_long_fits:
            names = [name for name, other in self.variants.items() if other.family is family]
            rivals = [self._studies[name] for name in names]
            study.pruner = CrossVariantPruner(study.pruner, rivals, steps)
        elif self.search.is_race:
            study.pruner = MarginPruner(
                study.pruner, lambda step: self._race().margin(variant, step / steps)
            )

    def _read_trials(self, storage: JournalStorage, variant: Variant) -> None:
        study_id = storage.get_study_id_from_name(variant.name)
        for stored in every_trial(storage, study_id):
            trial_id = storage.get_trial_id_from_study_id_trial_number(study_id, stored.number)
            if "proposal" not in stored.user_attrs:  # The process was killed while proposing it.
                if not stored.state.is_finished():
                    storage.set_trial_state_values(trial_id, TrialState.FAIL)
                continue
            proposal = Proposal(**stored.user_attrs["proposal"])
            self._add_point(proposal, stored.params)
            if stored.state.is_finished():
                outcome = Outcome(**stored.user_attrs["outcome"])
                self.records[proposal.trial] = Record(proposal, outcome)
            else:
                trial = optuna.Trial(self._studies[variant.name], trial_id)
                self._add_unfinished(proposal, trial, stored.intermediate_values)

    def _add_point(self, proposal: Proposal, point: Configuration) -> None:
        self._points[proposal.trial] = self._latest_point[proposal.variant] = point
        self._tried[proposal.variant].add(self.variants[proposal.variant].key(point))

    def _add_unfinished(
        self, proposal: Proposal, trial: optuna.Trial, steps: Iterable[int]
    ) -> None:
        self.unfinished[proposal.trial], self._running[proposal.trial] = proposal, trial
        self._reported[proposal.trial] = set(steps)


def _best_first(variants: Sequence[Variant], ranked: Sequence[str]) -> list[Variant]:
    """Order variants by a pilot's ranks. Families stay together, as a pack holds only one."""
    ranks = {name: rank for rank, name in enumerate(ranked)}
    ordered = sorted(variants, key=lambda variant: ranks.get(variant.name, len(ranks)))
    families = [variant.family.name for variant in ordered]
    return sorted(ordered, key=lambda variant: families.index(variant.family.name))


def _open_study(storage: JournalStorage, name: str) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)  # Otherwise Optuna logs every study.
    try:
        if name in optuna.get_all_study_names(storage):
            return optuna.load_study(study_name=name, storage=storage)
        return optuna.create_study(study_name=name, storage=storage, direction="minimize")
    finally:
        optuna.logging.set_verbosity(verbosity)


def read_journal(journal: Path) -> tuple[dict[int, Proposal], dict[int, Record]]:
    """Return the proposed trials and the finished trials. This is safe while a search writes."""
    asked, records, backend = {}, {}, Journal(journal)
    try:
        storage = JournalStorage(backend)
        for name in optuna.get_all_study_names(storage):
            study_id = storage.get_study_id_from_name(name)
            for trial in storage.get_all_trials(study_id, deepcopy=False):
                if "proposal" in (attributes := trial.user_attrs):
                    proposal = Proposal(**attributes["proposal"])
                    asked[proposal.trial] = proposal
                    if trial.state.is_finished() and "outcome" in attributes:
                        records[proposal.trial] = Record(proposal, Outcome(**attributes["outcome"]))
    except (AssertionError, LookupError, TypeError, ValueError):  # JSON, but not Optuna's records.
        raise damaged(journal) from None
    return asked, records
