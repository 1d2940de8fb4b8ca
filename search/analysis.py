"""A run with the statistics that follow from its files. Each is computed on first use."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from search.findings.attributes import beside
from search.findings.diagnostics import curve_table
from search.findings.dimensions import dimensions_table
from search.findings.pilot_gain import gain_table
from search.findings.tables import Findings
from search.ranking import comparisons
from search.ranking.comparisons import HeldOutSet
from search.ranking.leaderboard import Leaderboard, trials_table
from search.store.reader import RunReader
from trainables.contract import MapModel
from trainables.data.answers import Mask
from trainables.data.splits import TEST, TRAIN
from trainables.fitted.model import FittedModel
from trainables.stats.ceiling import Ceiling, noise_ceiling


class AnalysedRun(RunReader):
    """What the terminal, the report and the tables show of a run."""

    @cached_property
    def board(self) -> Leaderboard:
        selected = self.manifest.winner if self.finished else None
        return Leaderboard(
            self.records.values(), self.variants, self.search, self.answers, selected
        )

    @property
    def has_timed_out(self) -> bool:
        """Whether the run finished at its time limit, with some of its budget unspent."""
        is_short = len(self.records) < (self.search.most_trials or 0)
        is_short = is_short and not self.manifest.race_ended
        return self.finished and is_short and self.search.timeout is not None

    @cached_property
    def trials(self) -> pd.DataFrame:
        return trials_table(self.records.values())

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        table = self.board.table(self.test_set, self.test_scores)
        ceilings = dict.fromkeys(table.filter(regex="^(ceiling|repeated)_").columns, np.nan)
        return table.assign(**ceilings) if self.doubt else table

    @cached_property
    def doubt(self) -> Literal["chance", "layout"] | None:
        """The reason why no finding of the run can be trusted, if there is one."""
        if comparisons.follows_the_layout(self.rows, self.answers, self.board.ordered):
            return "layout"
        scores = self.test_scores.get(self.board.winner.proposal.trial) if self.board.rows else None
        if (
            self.test_set
            and scores is not None
            and comparisons.beats_chance_on_test(self.test_set, scores)
        ):
            return None
        clusters = len(np.unique(self.split.cluster[self.split.validated()]))
        shown = comparisons.beats_chance_on_validation(self.board.ordered, self.answers, clusters)
        return None if shown else "chance"

    @cached_property
    def test_set(self) -> HeldOutSet | None:
        """The test answers with their clusters, if the split has any."""
        if not len(test := np.flatnonzero(self.split.scored(TEST))):
            return None
        cluster, kind = self.clusters
        return HeldOutSet(self.answers.take(test), cluster[test], kind, self.search.metric)

    @cached_property
    def test_scores(self) -> dict[int, pd.DataFrame]:
        """The test answers' scores by trial. There are none until the run finishes."""
        if not self.finished:
            return {}
        table = self.predictions(("fold", "==", "test"))
        return {int(rows["trial"].iloc[0]): rows for _, rows in table.groupby("trial")}

    @cached_property
    def winner_on_repeats(self) -> tuple[Ceiling, dict[str, float]] | None:
        """The noise ceiling, and the winner's scores on the answers that it is estimated from.

        Those are the test answers, or all held-out answers if the test has too few repeats.
        """
        trial = self.board.winner.proposal.trial
        if self.test_set and (found := self.test_set.ceiling):
            return found, found.columns(self.test_scores[trial])
        scores = self.predictions(("trial", "==", trial))
        found = noise_ceiling(self.answers.take(scores["answer"].to_numpy()))
        return (found, found.columns(scores)) if found else None

    @cached_property
    def pilot_gain(self) -> pd.DataFrame | None:
        """If the run continues a pilot, both winners' scores on the pilot's test answers."""
        if not (self.finished and self.pilot and self.test_set):
            return None
        if (scores := self.test_scores.get(self.board.winner.proposal.trial)) is None:
            return None
        return gain_table(self.test_set, scores, self.pilot.scores.iloc[scores["answer"]])

    @cached_property
    def dimensions(self) -> pd.DataFrame | None:
        """The held-out loss at each number of dimensions, if the run examined that."""
        rows = self.manifest.dimensions if self.finished else None
        return dimensions_table(rows) if rows else None

    @property
    def reported_dimension(self) -> int | None:
        """The number of dimensions that the answers need."""
        if (table := self.dimensions) is None or not table["reported"].any():
            return None
        return int(table["dim"][table["reported"]].item())

    @cached_property
    def learning_curve(self) -> pd.DataFrame | None:
        curve = self.manifest.diagnostics.get("learning_curve") if self.finished else None
        return curve_table(curve, self.search.metric) if curve else None

    @cached_property
    def looks(self) -> pd.DataFrame:
        """How figures show each object: its `name`, and any `label` and `thumbnail`."""
        table = pd.DataFrame({"name": pd.Series(self.answers.objects, dtype=object)})
        if self.catalogue is None:
            return table
        return table.join(self.catalogue.filter(["label", "thumbnail"]))

    @cached_property
    def training(self) -> Mask:
        """A mask of the saved model's training answers, which with a refit are all answers."""
        return np.asarray(self.split.training(TEST) | self.search.refit)

    @cached_property
    def findings(self) -> Findings | None:
        """What the saved model has learnt, once the run has finished."""
        return self.findings_of(self.model) if self.finished else None

    def findings_of(self, fitted: FittedModel) -> Findings | None:
        """Return what a model of this run has learnt, or None if it has no map."""
        if not isinstance(fitted.model, MapModel):
            return None
        if fitted.evidence.beats_chance is None:
            fitted = replace(fitted, evidence=replace(fitted.evidence, beats_chance=not self.doubt))
        labels = self.looks.filter(["label"]).astype("string").replace("", None)
        return Findings(
            fitted,
            self.answers,
            self.training,
            held_out=(self.split.fold != TRAIN) & self.split.scorable,
            objects=beside(labels, self.attributes, "object"),
            workers=self.participants,
            seed=self.search.seed,
        )
