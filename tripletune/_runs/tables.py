"""The part of a `Run` that gives its tables as data frames."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import pandas as pd

from search.analysis import AnalysedRun
from search.findings.ids import indices_of, with_integer_ids
from search.findings.people import People
from search.findings.tables import Findings
from search.store.models import OUTDATED
from trainables.errors import InputError
from trainables.fitted.model import FittedModel
from tripletune._notices import notify


class RunTables:
    """Each method returns a new data frame, or raises InputError if the run has no such table."""

    def __init__(self, run: AnalysedRun, model: Path | None) -> None:
        self._run, self._model = run, model

    def leaderboard(self) -> pd.DataFrame:
        """Return each variant's best trial, ranked on validation, with its test scores.

        >>> import tripletune as tt
        >>> tt.load("runs/example").leaderboard()["rank"].tolist()
        [1, 2]
        """
        return self._run.leaderboard.copy()

    def trials(self) -> pd.DataFrame:
        """Return every trial, with its hyperparameters and validation scores.

        >>> import tripletune as tt
        >>> len(tt.load("runs/example").trials())
        6
        """
        return self._run.trials.copy()

    def embedding(self) -> pd.DataFrame:
        """Return the coordinates, with a row for each object and view.

        >>> import tripletune as tt
        >>> tt.load("runs/example").embedding().columns[:4].tolist()
        ['object', 'view', 'group', 'x1']
        """
        return self._typed(self._findings.own["embedding"])

    def similarities(self, objects: Iterable[str | int] | None = None) -> pd.DataFrame:
        """Return a row for each pair of all objects, or of some.

        >>> import tripletune as tt
        >>> len(tt.load("runs/example").similarities(["object01", "object02", "object03"]))
        3
        """
        indices = indices_of(self._findings.answers.objects, objects, "run")
        return self._typed(self._findings.similarities(indices))

    def workers(self) -> pd.DataFrame:
        """Return what the model learnt of each worker, and who is likely careless.

        The last columns are those of `data.workers`, which the file best/workers.csv leaves out. A
        column whose name is taken gets the prefix `worker_`.

        >>> import tripletune as tt
        >>> len(tt.load("runs/example").workers())
        8
        """
        return self._typed(self._findings.with_participants(self._with_workers.workers()))

    def worker_weights(self) -> pd.DataFrame:
        """Return how much each worker attends to each axis, if the model has such weights.

        `share` is the axis's share of the variance of the embedding as that worker weights it.
        `weight` is that share divided by the mean over workers, so 1 is average.

        >>> import tripletune as tt
        >>> tt.load("runs/example").worker_weights().columns.tolist()
        ['worker', 'view', 'axis', 'share', 'weight']
        """
        return self._typed(self._with_workers.people.worker_weights())

    def viewpoints(self) -> pd.DataFrame:
        """Return each worker's cluster (`viewpoint`), from 1. Without clusters, all have 1.

        >>> import tripletune as tt
        >>> tt.load("runs/example").viewpoints()["viewpoint"].unique().tolist()
        [1]
        """
        return self._typed(self._findings.with_participants(self._people.workers()))

    def viewpoint_tests(self) -> pd.DataFrame:
        """Return the held-out log loss with shared, shuffled, clustered and individual weights.

        The table is empty if the model has no dimension weights for the workers.

        >>> import tripletune as tt
        >>> tt.load("runs/example").viewpoint_tests().empty
        True
        """
        return self._people.tests.copy()

    def viewpoint_weights(self) -> pd.DataFrame:
        """Return how much each cluster of workers attends to each axis, if there are clusters.

        >>> import tripletune as tt
        >>> tt.load("runs/example").viewpoint_weights().empty
        True
        """
        return self._people.tables().get("viewpoint_weights", pd.DataFrame())

    def viewpoint_maps(self) -> pd.DataFrame:
        """Return the coordinates as each cluster of workers weights them, if there are clusters.

        >>> import tripletune as tt
        >>> tt.load("runs/example").viewpoint_maps().empty
        True
        """
        return self._typed(self._people.tables().get("viewpoint_maps", pd.DataFrame()))

    def objects(self) -> pd.DataFrame:
        """Return how hard each object is to judge, and what else the model learnt of it.

        >>> import tripletune as tt
        >>> "difficulty" in tt.load("runs/example").objects()
        True
        """
        table, own = self._findings.difficulty, self._findings.own.get("objects")
        if own is not None:
            table = table.join(own[own.columns.difference(table.columns, sort=False)])
        return self._typed(table)

    def axes(self) -> pd.DataFrame:
        """Return the axes in use, with their variance shares, reproducibility and extreme objects.

        >>> import tripletune as tt
        >>> tt.load("runs/example").axes().columns[:3].tolist()
        ['axis', 'share', 'reproducibility']
        """
        return self._findings.axes.copy()

    def places(self) -> pd.DataFrame:
        """Return the coordinates that the maps show, with 95% intervals if the model has any.

        >>> import tripletune as tt
        >>> "x1_low" in tt.load("runs/example").places()
        True
        """
        return self._typed(self._findings.space.places())

    def neighbours(self) -> pd.DataFrame:
        """Return each object's eight most similar others, the most similar first.

        >>> import tripletune as tt
        >>> tt.load("runs/example").neighbours().columns.tolist()
        ['object', 'rank', 'neighbour', 'similarity']
        """
        return self._typed(self._findings.space.neighbours())

    def tree(self) -> pd.DataFrame:
        """Return the average-linkage clustering of the objects, with a row for each merge.

        Within a connected component (`group`), the columns `node_1` to `size` are a SciPy linkage
        matrix whose leaves are in the order of `places()`. `height` is the mean of
        -log(similarity) between the two branches. `object_1` and `object_2` name any leaves.

        >>> import tripletune as tt
        >>> from scipy.cluster.hierarchy import fcluster
        >>> tree = tt.load("runs/example").tree()
        >>> linkage = tree[["node_1", "node_2", "height", "size"]].to_numpy(float)
        >>> sorted(set(fcluster(linkage, 3, "maxclust").tolist()))
        [1, 2, 3]
        """
        return self._typed(self._findings.space.merges())

    def attributes(self) -> pd.DataFrame:
        """Return how far the columns of `data.objects` and `data.workers` explain the findings.

        `r` is Pearson's correlation with a numeric attribute. For text with two classes, the one
        that sorts first counts as 0 and the other as 1. `highest` and `lowest` are the classes with
        the highest and lowest mean. The file best/attributes.csv leaves them blank for workers.
        The workers' weights on an axis enter as ranks.

        >>> import tripletune as tt
        >>> tt.load("runs/example").attributes().columns.tolist()
        ['about', 'finding', 'attribute', 'count', 'r2', 'p_value', 'r', 'highest', 'lowest']
        """
        self._run.require_catalogue()
        return self._findings.private_attributes.copy()

    def dimensions(self) -> pd.DataFrame:
        """Return the held-out log loss at each number of dimensions, and the one to report.

        >>> import tripletune as tt
        >>> tt.load("runs/example").dimensions().query("reported")["dim"].item()
        2
        """
        return self._examined(self._run.dimensions, "the number of dimensions")

    def learning_curve(self) -> pd.DataFrame:
        """Return the held-out score by number of answers, and its projection to more of them.

        >>> import tripletune as tt
        >>> tt.load("runs/example").learning_curve()["projected"].sum().item()
        2
        """
        return self._examined(self._run.learning_curve, "whether more answers would help")

    def pilot_gain(self) -> pd.DataFrame:
        """Return the scores of this run and of the pilot that it continues, on the pilot's test.

        >>> import tripletune as tt
        >>> answers = tt.simulate(objects=12, workers=8, answers=1500).answers
        >>> pilot = tt.search(answers[:300], {"dim": 2}, out="runs/pilot")
        >>> run = tt.search(answers, {"dim": 2}, start_from=pilot, out="runs/second")
        >>> run.pilot_gain()[["metric", "test_answers"]].to_numpy().tolist()
        [['log_loss', 60], ['accuracy', 60]]
        """
        if (table := self._run.pilot_gain) is None:
            raise InputError(
                f"{self._run.path}: has no test scores in common with a pilot. Search with "
                "start_from, or --from."
            )
        return table.copy()

    def aggregated(self) -> pd.DataFrame:
        """Return the average worker's likeliest answer to each question that was asked.

        >>> import tripletune as tt
        >>> tt.load("runs/example").aggregated().columns[:4].tolist()
        ['anchor', 'left', 'right', 'choice']
        """
        return self._typed(self._findings.aggregated())

    def _examined(self, table: pd.DataFrame | None, question: str) -> pd.DataFrame:
        if table is None:
            raise InputError(
                f"{self._run.path}: has not examined {question}. Search with one more trial, and "
                "with search.diagnostics: true."
            )
        return table.copy()

    @property
    def _with_workers(self) -> Findings:
        if not self._run.answers.workers:
            raise InputError(f"{self._run.path}: its answers have no workers.")
        return self._findings

    @property
    def _people(self) -> People:
        if not (people := self._with_workers.people).is_known:
            raise InputError(
                f"{self._run.path}: is from an earlier release, which did not cluster the workers. "
                "Run tripletune export, and give the exported folder as the model."
            )
        return people

    def _typed(self, table: pd.DataFrame) -> pd.DataFrame:
        return with_integer_ids(table, self._run.data.integer_ids)

    @cached_property
    def _fitted(self) -> FittedModel:
        if self._model:
            return self._run.model_in(self._model)
        fitted = self._run.model
        notify([] if self._run.finished else [OUTDATED])
        return fitted

    @cached_property
    def _findings(self) -> Findings:
        if not (findings := self._run.findings_of(self._fitted)):
            raise InputError(f"{self._run.path}: its model has no map of the objects.")
        return findings
