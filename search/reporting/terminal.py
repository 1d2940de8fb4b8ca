"""What a search shows. Ids and paths are printed as plain text, never as markup."""

import math
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from search.errors import one_line
from search.ranking.comparisons import NAMES, chance
from search.ranking.records import Record
from search.reporting import sentences
from search.store.formats import REPORT
from search.store.reader import StoredRun
from trainables.stats.metrics import Metric

#: In a log file, where a bar cannot move, a line is printed this often.
_LOG_SECONDS = 10
_COLUMNS = {
    "rank": ("", "d"),
    "variant": ("variant", "s"),
    "trials": ("trials", "d"),
    "val_log_loss": ("val\nlog loss", ".4f"),
    "val_log_loss_se": ("± s.e.", ".4f"),
    "val_accuracy": ("val\naccuracy", ".4f"),
    "test_log_loss": ("test\nlog loss", ".4f"),
    "test_accuracy": ("test\naccuracy", ".4f"),
}
_EVALUATION = {
    "rank": ("", "d"),
    "variant": ("variant", "s"),
    "kmeans_purity": ("K-means\npurity", ".4f"),
    "kmeans_nmi": ("NMI", ".4f"),
    "agglomerative_purity": ("agglom.\npurity", ".4f"),
    "agglomerative_nmi": ("NMI", ".4f"),
    "linear": ("linear", ".4f"),
    "anchors_2": ("2-anchors", ".4f"),
    "category_accuracy": ("category\naccuracy", ".4f"),
}


def _wrapped(label: str, text: str) -> str:
    indent = " " * 8
    return textwrap.fill(
        text, 79, initial_indent=label.ljust(8), subsequent_indent=indent, break_on_hyphens=False
    )


class Terminal:
    """A search's output. It keeps the real standard output, from which Ray's is diverted.

    A job gives `status_line`, which spells facts for the program that follows its log. In a
    log, a line on the progress is printed at most every `log_seconds`.
    """

    def __init__(
        self, status_line: Callable[..., str] | None = None, log_seconds: float = _LOG_SECONDS
    ) -> None:
        self._status_line, self._log_seconds = status_line, log_seconds
        self._console = Console(file=sys.stdout, markup=False, highlight=False, emoji=False)
        self._bar = Progress(
            TextColumn("Trials"),
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=4,
            disable=not self._console.is_interactive,
        )
        self._logged = -math.inf
        self._slots = ("", time.monotonic())

    def say(self, *lines: str) -> None:
        for line in lines:
            self._console.print(line, soft_wrap=True)

    def status(self, **facts: object) -> None:
        if self._status_line:
            self.say(self._status_line(**facts))

    def note(self, notices: Iterable[str]) -> None:
        self.say(*(f"Note    {one_line(notice)}" for notice in notices))

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self._console.print(f"Warning {one_line(warning)}", style="bold", soft_wrap=True)

    @contextmanager
    def progress(self, finished: int, budget: int) -> Iterator[None]:
        self._task = self._bar.add_task("starting Ray", total=budget, completed=finished)
        with self._bar:
            yield

    def phase(self, text: str) -> None:
        self._bar.update(self._task, description=text)

    def advance(self, finished: int, budget: int, best: Record | None, metric: Metric) -> None:
        text = f"best {best.outcome.score(metric):.4f} {best.proposal.variant}" if best else ""
        self._bar.update(self._task, completed=finished, description=text)
        due = time.monotonic() - self._logged >= self._log_seconds or finished == budget
        if self._bar.disable and due:
            self._logged = time.monotonic()
            self.say(f"Trials  {finished}/{budget}  {text}")
            self.status(trials=(finished, budget))

    def slots(self, state: str) -> None:
        """Show the state of the slots when it has changed, and not at every slot that starts."""
        shown, when = self._slots
        if state and state != shown and time.monotonic() - when >= _LOG_SECONDS:
            self._slots = (state, time.monotonic())
            self.say(f"Slots   {state}")

    def result(self, run: StoredRun) -> None:
        metric, winner, board = run.search.metric, run.board.winner, run.leaderboard
        shown = dict(_COLUMNS)
        if metric == "aggregation_accuracy":
            del shown["val_accuracy"], shown["test_accuracy"], shown["val_log_loss_se"]
            shown |= {f"{part}_{metric}": (f"{part}\naggreg.", ".4f") for part in ("val", "test")}
        ties = board["tie_winner"].map({} if run.doubt else {True: "="}).astype(object)
        marks, verdict = ties.mask(board["selected"], "*"), " ".join(sentences.verdict(run))
        if run.doubt:
            self.say(_wrapped("Verdict", verdict))
        self._table(board.assign(mark=marks), shown | {"mark": ("", "s")})
        log_loss, accuracy = chance(run.answers, "log_loss"), chance(run.answers, "accuracy")
        chosen = (
            f"{winner.proposal.variant}, trial {winner.proposal.trial}, "
            f"chosen on validation {NAMES[metric]}",
            _wrapped("", " ".join(sentences.settings(winner.proposal.configuration))),
        )
        self.say(
            "        * is selected" + "; = ties with it on the test answers" * ("=" in set(marks)),
            f"Chance  log loss {log_loss:.4f}, accuracy {accuracy:.4f}",
        )
        if run.doubt:
            self.say(f"Saved   {chosen[0]}", chosen[1])
            if not run.warnings:
                self.say(_wrapped("Next", sentences.WHAT_TO_CHECK))
        else:
            self.say(_wrapped("Ceiling", sentences.ceiling(run)), f"Winner  {chosen[0]}", chosen[1])
            self.say(_wrapped("Verdict", verdict))
        if run.findings and not run.doubt:
            self.say(_wrapped("Axes", sentences.dimensions(run.findings)))
        if run.diagnostics and not run.doubt:
            self.say(
                _wrapped("Map", sentences.stability(run)),
                _wrapped("More", sentences.more_answers(run)),
            )
        if run.evaluation is not None and not run.evaluation.empty:
            self._evaluation(run.evaluation)

    def _evaluation(self, table: pd.DataFrame) -> None:
        first = table.iloc[0]
        objects = "objects that training never saw" if first["scope"] == "unseen" else "objects"
        self.say(
            f"Labels  {first['classes']:,} classes of {first['objects']:,} {objects}; "
            "no part of the selection"
        )
        self._table(table, {name: each for name, each in _EVALUATION.items() if name in table})

    def files(self, folder: Path) -> None:
        tables = [
            folder / name for name in (REPORT, "leaderboard.csv", "trials.csv", "evaluation.csv")
        ]
        first, *rest = filter(Path.exists, tables)
        self.say(
            f"Files   {first}",
            *(f"        {path}" for path in rest),
            f"        {folder / 'best'}  (the model and its tables)",
        )

    def _table(self, rows: pd.DataFrame, shown: Mapping[str, tuple[str, str]]) -> None:
        columns = (
            Column(title, justify="left" if name == "variant" else "right", no_wrap=True)
            for name, (title, _) in shown.items()
        )
        table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for row in rows.to_dict("records"):
            cells = (
                "" if pd.isna(row[name]) else format(row[name], form)
                for name, (_, form) in shown.items()
            )
            table.add_row(*cells, style="bold" if row.get("selected") else None)
        self._console.print(table, width=max(self._console.width, 80), crop=False)
