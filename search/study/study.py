"""Optuna's side of a run: ask, prune, tell, and the durable record.

Each variant is a study of its own, all in one journal. A single study would stop sampling the
variants that began badly, and would prune a simple model for not being a richer one. Where
trials are slow, one that lags its own variant's best, and lags another's by far, is pruned too.
"""

import math
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path

import optuna
from optuna.pruners import BasePruner, HyperbandPruner, MedianPruner, NopPruner
from optuna.trial import TrialState

from search.config.space import Key, Variant
from search.config.spec import SearchSpec
from search.errors import DamagedError, damaged
from search.ranking.records import Outcome, Proposal, Record
from search.ranking.selection import ranking
from search.study.allocation import upcoming
from search.study.journal import copy_of_journal, open_journal, settle
from search.study.sampling import FreshSampler, borrowed_points, default_point
from trainables.registry import FAMILIES
from trainables.settings import Configuration

#: Under TPE, one trial in this many may start from a neighbouring variant's best settings.
BORROW_EVERY = 4
#: A trial lags far behind another if its loss after as many steps is higher by this share.
FAR_BEHIND = 0.1
# No trial is pruned before these shares of its steps, as a network's first epochs say little.
_EARLIEST, _EARLIEST_ACROSS = Fraction(1, 9), Fraction(1, 5)

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class Study:
    """All trials of a run. `unfinished` have been asked for, perhaps by an earlier process."""

    def __init__(
        self, journal: Path, variants: Sequence[Variant], search: SearchSpec, folds: int
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.variants = {variant.name: variant for variant in variants}
        self.records: dict[int, Record] = {}
        self.unfinished: dict[int, Proposal] = {}
        self.leaders: list[Record] = []
        self.search, self._journal = search, journal
        self._storage, self.was_torn = open_journal(journal)
        self._steps = {each.name: folds * each.most_steps() for each in variants}
        self._pruners = {name: _pruner(search.pruner, each) for name, each in self._steps.items()}
        self._tried: dict[str, set[Key]] = {name: set() for name in self.variants}
        self._samplers = {
            name: FreshSampler(search.sampler, variant, self._tried[name], search.seed)
            for name, variant in self.variants.items()
        }
        self._studies = {name: self._open(name) for name in self.variants}
        self._places: dict[int, tuple[str, int]] = {}  # trial to variant and Optuna's number in it
        self._points: dict[int, Configuration] = {}
        self._read_back()

    @property
    def asked(self) -> int:
        return len(self._places)

    def upcoming(self, budget: int, families: Collection[str]) -> Iterator[str]:
        """Yield the variants of these families that may be asked for now, once for each trial."""
        return upcoming(
            {name: variant.size for name, variant in self.variants.items()},
            {name: len(tried) for name, tried in self._tried.items()},
            [record.proposal.variant for record in self.leaders],
            budget,
            {name for name, variant in self.variants.items() if variant.family.name in families},
        )

    def ask(self, budget: int, families: Collection[str] = FAMILIES) -> Proposal | None:
        """Propose a trial of the first `upcoming` variant, after writing it to the journal."""
        if not (name := next(self.upcoming(budget, families), None)):
            return None
        variant, index = self.variants[name], len(self._tried[name])
        # The same for a variant's n-th trial however the variants interleave.
        seed = zlib.crc32(f"{self.search.seed} {name} {index}".encode())
        self._samplers[name].prepare(seed, self._hints(variant, index))
        trial = self._studies[name].ask(self._samplers[name].space)
        point = trial.params
        proposal = Proposal(
            self.asked, name, variant.family.name, variant.configuration(point), seed
        )
        trial.set_user_attr("proposal", asdict(proposal))
        self._remember(proposal, trial.number, point)
        self.unfinished[proposal.trial] = proposal
        return proposal

    def should_prune(self, trial: int, step: int, value: float) -> bool:
        """Record a running trial's score after `step` steps, and ask its variant's pruner."""
        name, identity = self._places[trial][0], self._identity(trial)
        self._storage.set_trial_intermediate_value(identity, step, value)
        own = self._pruners[name].prune(self._studies[name], self._storage.get_trial(identity))
        return own or self._lags(name, step, value)

    def _lags(self, name: str, step: int, value: float) -> bool:
        """Say whether a trial is far behind its family's best, and no gain for its own row."""
        family = self.variants[name].family
        if self.search.pruner == "none" or not family.prunes_across_variants:
            return False
        leaders = [each.proposal for each in self.leaders if each.proposal.family == family.name]
        own = next((each for each in leaders if each.variant == name), None)
        if not own or step < self._steps[name] * _EARLIEST_ACROSS:
            return False
        best, row = (self._loss_at(each.trial, step) for each in (leaders[0], own))
        return value > max((1 + FAR_BEHIND) * best, row)

    def _loss_at(self, trial: int, step: int) -> float:
        """Return a finished trial's worst loss shortly before a step, as a single one is noisy."""
        losses = self._storage.get_trial(self._identity(trial)).intermediate_values
        if step not in losses:
            return math.inf
        return max(losses.get(each, 0) for each in range(step - step // 4, step + 1))

    def tell(self, trial: int, outcome: Outcome) -> None:
        """End a trial. Its state is the last write, so a finished trial always has its outcome."""
        identity = self._identity(trial)
        values = None if outcome.val_log_loss is None else [outcome.loss(self.search.metric)]
        self._storage.set_trial_user_attr(identity, "outcome", asdict(outcome))
        self._storage.set_trial_state_values(identity, _STATES[outcome.state], values)
        self.records[trial] = Record(self.unfinished.pop(trial), outcome)
        self.leaders = self.leaders_with(self.records[trial])

    def settle(self) -> None:
        """Make all that was asked and told outlast a power cut."""
        settle(self._journal)

    def leaders_with(self, record: Record) -> list[Record]:
        return ranking([*self.leaders, record], list(self.variants), self.search.metric)

    def _open(self, name: str) -> optuna.Study:
        # The pruner is consulted apart: given to the study, Hyperband would hide from the sampler
        # every trial of another bracket. It hashes the study's name, which therefore never varies.
        if name not in optuna.get_all_study_names(self._storage):
            optuna.create_study(storage=self._storage, study_name=name, direction="minimize")
        return optuna.load_study(
            storage=self._storage, study_name=name, sampler=self._samplers[name], pruner=NopPruner()
        )

    def _read_back(self) -> None:
        for study in self._studies.values():
            for trial in study.get_trials(deepcopy=False):
                if "proposal" not in trial.user_attrs:  # Killed while it was being sampled.
                    study.tell(trial.number, state=TrialState.FAIL, skip_if_finished=True)
                    continue
                proposal = Proposal(**trial.user_attrs["proposal"])
                self._remember(proposal, trial.number, trial.params)
                if trial.state.is_finished():
                    outcome = Outcome(**trial.user_attrs["outcome"])
                    self.records[proposal.trial] = Record(proposal, outcome)
                else:
                    self.unfinished[proposal.trial] = proposal
        self.leaders = ranking(self.records.values(), list(self.variants), self.search.metric)

    def _remember(self, proposal: Proposal, number: int, point: Configuration) -> None:
        self._places[proposal.trial] = (proposal.variant, number)
        self._points[proposal.trial] = point
        self._tried[proposal.variant].add(self.variants[proposal.variant].key(point))

    def _identity(self, trial: int) -> int:
        name, number = self._places[trial]
        study = self._storage.get_study_id_from_name(name)
        return self._storage.get_trial_id_from_study_id_trial_number(study, number)

    def _hints(self, variant: Variant, index: int) -> list[Configuration]:
        """Return good guesses for a variant's index-th trial, since TPE begins at random."""
        if self.search.sampler != "tpe":
            return []
        if index == 0:
            return [default_point(variant)]
        if index % BORROW_EVERY != 1:
            return []
        best = (record.proposal for record in self.leaders)
        return borrowed_points(
            variant, [(self.variants[each.variant], self._points[each.trial]) for each in best]
        )


def read_journal(journal: Path) -> tuple[dict[int, Proposal], dict[int, Record]]:
    """Return the trials that were asked for and that have finished, also while a search writes."""
    asked, records = {}, {}
    try:
        with copy_of_journal(journal) as storage:
            for study in storage.get_all_studies():
                identity = storage.get_study_id_from_name(study.study_name)
                for trial in storage.get_all_trials(identity, deepcopy=False):
                    if "proposal" in (said := trial.user_attrs):
                        proposal = Proposal(**said["proposal"])
                        asked[proposal.trial] = proposal
                        if trial.state.is_finished() and "outcome" in said:
                            records[proposal.trial] = Record(proposal, Outcome(**said["outcome"]))
    except DamagedError:
        raise
    except (AssertionError, LookupError, TypeError, ValueError):  # Lines of JSON, but not Optuna's.
        raise damaged(journal) from None
    return asked, records


def _pruner(kind: str, steps: int) -> BasePruner:
    earliest = max(int(steps * _EARLIEST), 1)
    if kind == "median":
        return MedianPruner(n_startup_trials=3, n_warmup_steps=earliest)
    if kind == "hyperband":
        return HyperbandPruner(min_resource=earliest, max_resource=steps, reduction_factor=3)
    return NopPruner()
