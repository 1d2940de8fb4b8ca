"""Optuna's side of a run: ask, prune, tell, and the durable record.

Each variant is a study of its own, all in one journal. A single study would stop sampling the
variants that began badly, and would prune a simple model for not being a richer one. Where
trials are slow, one that lags its own variant's best, and lags another's by far, is pruned too.
"""

import math
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import optuna
from optuna.storages import JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from search.config.space import Variant
from search.config.spec import SearchSpec
from search.errors import DamagedError, damaged
from search.ranking.records import Outcome, Proposal, Record
from search.ranking.selection import ranking
from search.study.allocation import upcoming
from search.study.journal import Journal
from search.study.pruning import Limits, Losses, pruner
from search.study.sampling import Sampler, borrowed_points, default_point
from trainables.settings import Configuration

#: Under TPE, one trial in this many may start from a neighbouring variant's best settings.
BORROW_EVERY = 4
#: A trial lags far behind another if its loss after as many steps is higher by this share.
FAR_BEHIND = 0.1
# No trial is pruned for that before this share of its steps.
_EARLIEST_ACROSS = Fraction(1, 5)

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass(frozen=True)
class _Place:
    """Where Optuna has a trial: its variant's study, its `number` in that, and its `identity`."""

    variant: str
    number: int
    identity: int


class Study:
    """All trials of a run. `unfinished` have been asked for, perhaps by an earlier process.

    What `report` and `tell` are told reaches the disk with the next `settle`.
    """

    def __init__(
        self, journal: Path, variants: Sequence[Variant], search: SearchSpec, folds: int
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.variants = {variant.name: variant for variant in variants}
        self.records: dict[int, Record] = {}
        self.unfinished: dict[int, Proposal] = {}
        self.leaders: list[Record] = []
        self.search, self._journal = search, Journal(journal)
        self._storage, self.was_torn = JournalStorage(self._journal), self._journal.was_torn
        self._steps = {each.name: folds * each.most_steps() for each in variants}
        self._pruners = {name: pruner(search.pruner, name, n) for name, n in self._steps.items()}
        self._samplers = {
            each.name: Sampler(search.sampler, each, search.seed) for each in variants
        }
        self._studies = {name: self._open(name) for name in self.variants}
        self._places: dict[int, _Place] = {}
        self._worst_of_late: dict[int, Losses] = {}
        self._read_back()
        self._journal.write(durably=False)

    @property
    def asked(self) -> int:
        return len(self._places)

    def upcoming(self, budget: int, families: Collection[str]) -> Iterator[str]:
        """Yield the variants of these families that may be asked for now, once for each trial."""
        return upcoming(
            {name: variant.size for name, variant in self.variants.items()},
            {name: len(sampler.tried) for name, sampler in self._samplers.items()},
            [record.proposal.variant for record in self.leaders],
            budget,
            {name for name, variant in self.variants.items() if variant.family.name in families},
        )

    def ask(self, names: Sequence[str]) -> list[Proposal]:
        """Propose a trial of each of these `upcoming` variants, and write them to the journal."""
        drawn = {name: self._draw(name, count) for name, count in Counter(names).items()}
        proposals = [self._propose(self.variants[name], *next(drawn[name])) for name in names]
        self._journal.write(durably=False)
        return proposals

    def limits(self, trial: int) -> Limits:
        """Return the losses beyond which an unfinished trial stops, by all that is known now."""
        place = self._places[trial]
        own = self._pruners[place.variant].limits(place.number, self.losses(trial))
        return own.at_most(self._far_behind(place.variant))

    def losses(self, trial: int) -> Losses:
        return self._stored(trial).intermediate_values

    def report(self, trial: int, step: int, loss: float) -> None:
        """Record a running trial's score after so many steps, unless an earlier attempt has."""
        if step not in self.losses(trial):
            place = self._places[trial]
            self._storage.set_trial_intermediate_value(place.identity, step, loss)
            self._pruners[place.variant].reached(place.number, {step: loss})

    def tell(self, trial: int, outcome: Outcome) -> None:
        """End a trial. Its state is the last record, so a finished trial always has its outcome."""
        place = self._places[trial]
        values = None if outcome.val_log_loss is None else [outcome.loss(self.search.metric)]
        self._storage.set_trial_user_attr(place.identity, "outcome", vars(outcome))
        self._storage.set_trial_state_values(place.identity, _STATES[outcome.state], values)
        self.records[trial] = Record(self.unfinished.pop(trial), outcome)
        if outcome.state == "complete":
            self._pruners[place.variant].completed(self.losses(trial))
            contenders = [*self.leaders, self.records[trial]]
            self.leaders = ranking(contenders, list(self.variants), self.search.metric)

    def settle(self) -> None:
        """Make all that was asked and told outlast a power cut."""
        self._journal.write(durably=True)

    def _draw(self, name: str, count: int) -> Iterator[tuple[int, Configuration]]:
        """Yield the seeds and the points of a variant's next trials."""
        sampler, variant = self._samplers[name], self.variants[name]
        indices = range(len(sampler.tried), len(sampler.tried) + count)
        # The same for a variant's n-th trial however the variants interleave.
        seeds = [zlib.crc32(f"{self.search.seed} {name} {index}".encode()) for index in indices]
        hints = [self._hints(variant, index) for index in indices]
        return zip(seeds, sampler.draw(self._trials_of(name), seeds, hints), strict=True)

    def _propose(self, variant: Variant, seed: int, point: Configuration) -> Proposal:
        name, configuration = variant.name, variant.configuration(point)
        proposal = Proposal(self.asked, name, variant.family.name, configuration, seed)
        trial = FrozenTrial(
            number=-1,  # The storage gives it both numbers.
            trial_id=-1,
            state=TrialState.RUNNING,
            value=None,
            datetime_start=datetime.now(),
            datetime_complete=None,
            params=dict(point),
            distributions=self._samplers[name].space,
            user_attrs={"proposal": vars(proposal)},
            system_attrs={},
            intermediate_values={},
        )
        identity = self._storage.create_new_trial(self._studies[name], trial)
        number = self._storage.get_trial(identity).number
        self._places[proposal.trial] = _Place(name, number, identity)
        self.unfinished[proposal.trial] = proposal
        return proposal

    def _far_behind(self, name: str) -> Losses:
        """Return the losses at which a trial lags its family's best, and is no gain for its row."""
        family = self.variants[name].family
        if self.search.pruner == "none" or not family.scheduling.has_long_fits:
            return {}
        leaders = [each.proposal for each in self.leaders if each.proposal.family == family.name]
        if not (own := next((each for each in leaders if each.variant == name), None)):
            return {}
        best, row = (self._smoothed(each.trial) for each in (leaders[0], own))
        earliest = math.ceil(self._steps[name] * _EARLIEST_ACROSS)
        return {
            step: max((1 + FAR_BEHIND) * best[step], row[step])
            for step in best.keys() & row.keys()
            if step >= earliest
        }

    def _smoothed(self, trial: int) -> Losses:
        """Return a finished trial's worst loss shortly before each step, as one alone is noisy."""
        if trial not in self._worst_of_late:
            losses = self.losses(trial)
            self._worst_of_late[trial] = {
                step: max(losses.get(each, 0) for each in range(step - step // 4, step + 1))
                for step in losses
            }
        return self._worst_of_late[trial]

    def _open(self, name: str) -> int:
        try:
            return self._storage.get_study_id_from_name(name)
        except KeyError:
            return self._storage.create_new_study([StudyDirection.MINIMIZE], name)

    def _read_back(self) -> None:
        for name, variant in self.variants.items():
            for trial in self._trials_of(name):
                if "proposal" not in trial.user_attrs:  # Up to format 3, a kill could part them.
                    if not trial.state.is_finished():
                        self._storage.set_trial_state_values(trial._trial_id, TrialState.FAIL)
                    continue
                proposal = Proposal(**trial.user_attrs["proposal"])
                self._places[proposal.trial] = _Place(name, trial.number, trial._trial_id)
                self._samplers[name].tried.add(variant.key(trial.params))
                self._pruners[name].reached(trial.number, trial.intermediate_values)
                if trial.state == TrialState.COMPLETE:
                    self._pruners[name].completed(trial.intermediate_values)
                if trial.state.is_finished():
                    outcome = Outcome(**trial.user_attrs["outcome"])
                    self.records[proposal.trial] = Record(proposal, outcome)
                else:
                    self.unfinished[proposal.trial] = proposal
        self.leaders = ranking(self.records.values(), list(self.variants), self.search.metric)

    def _trials_of(self, name: str) -> list[FrozenTrial]:
        return self._storage.get_all_trials(self._studies[name], deepcopy=False)

    def _stored(self, trial: int) -> FrozenTrial:
        return self._storage.get_trial(self._places[trial].identity)

    def _hints(self, variant: Variant, index: int) -> list[Configuration]:
        """Return good guesses for a variant's index-th trial, since TPE begins at random."""
        if self.search.sampler != "tpe":
            return []
        if index == 0:
            return [default_point(variant)]
        if index % BORROW_EVERY != 1:
            return []
        best = (record.proposal for record in self.leaders)
        points = [(self.variants[each.variant], self._stored(each.trial).params) for each in best]
        return borrowed_points(variant, points)


def read_journal(journal: Path) -> tuple[dict[int, Proposal], dict[int, Record]]:
    """Return the trials that were asked for and that have finished, also while a search writes."""
    asked, records = {}, {}
    try:
        storage = JournalStorage(Journal(journal))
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
