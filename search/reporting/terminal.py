"""What a search shows. Ids and paths are printed as plain text, never as markup."""

import math
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from search.analysis import AnalysedRun
from search.errors import one_line
from search.ranking.comparisons import chance
from search.ranking.records import Record
from search.reporting.sentences.models import WHAT_TO_CHECK
from search.reporting.sentences.summary import summary
from search.store.formats import REPORT
from trainables.stats.metrics import Metric

#: In a log file, where a bar cannot move, a line is printed this often.
_LOG_SECONDS = 10
_COST_SECONDS = 60
#: This many rows of the leaderboard are shown, and always the winner and the best baseline.
_ROWS = 4
_LABELS = {
    "model": "Verdict",
    "dimensions": "Map",
    "people": "People",
    "pilot": "Gain",
    "more": "More",
}
_HEADS = {"log_loss": "loss", "accuracy": "acc.", "aggregation_accuracy": "aggr."}


def _wrapped(label: str, text: str) -> str:
    indent = " " * 8
    return textwrap.fill(
        text, 79, initial_indent=label.ljust(8), subsequent_indent=indent, break_on_hyphens=False
    )


class Terminal:
    """A search's output. It keeps the real standard output, from which Ray's is diverted.

    A job gives `status_line`, which formats facts for the program that follows its log. In a
    log, a line on the progress is printed at most every `log_seconds`.
    """

    def __init__(
        self, status_line: Callable[..., str] | None = None, log_seconds: float = _LOG_SECONDS
    ) -> None:
        self._status_line, self._log_seconds = status_line, log_seconds
        self._console = Console(file=sys.stdout, markup=False, highlight=False, emoji=False)
        self._bar = Progress(
            TextColumn("Trials"),
            BarColumn(bar_width=12),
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
        self._began = self._costed = time.monotonic()
        self._price: float | None = None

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

    def advance(
        self, finished: int, budget: int, best: Record | None, metric: Metric, time_left: str
    ) -> None:
        text = f"best {best.outcome.score(metric):.4f} {best.proposal.variant}" if best else ""
        text = ", ".join(filter(None, [text, time_left if finished < budget else ""]))
        self._bar.update(self._task, completed=finished, total=budget, description=text)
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
        if time.monotonic() - self._costed >= _COST_SECONDS:
            self.cost()

    def meter(self, price: float | None) -> None:
        """Start to show the search's cost. `price` is the cluster's highest, in dollars an hour."""
        self._price = price

    def cost(self) -> None:
        self._costed = time.monotonic()
        if self._price:
            cents = math.ceil(self._price * (self._costed - self._began) / 36)
            self.say(
                f"Cost    at most ${cents / 100:,.2f} so far, at ${self._price:,.2f} an hour with "
                "every machine up"
            )

    def result(self, run: AnalysedRun) -> None:
        """Show the leaderboard's best rows, and the report's summary."""
        winner, said = run.board.winner, summary(run)
        paragraphs = [_wrapped(_LABELS[key], one_line(str(text))) for key, text in said.items()]
        name = f"{winner.proposal.variant} ({run.board.variant(winner).description.plain_name})"
        chosen = f"{name}, trial {winner.proposal.trial}"
        if values := run.board.hyperparameters(winner):
            chosen += f": {one_line(values)}"
        if run.doubt:
            self.say(*paragraphs)
            self._table(run)
            self.say(_wrapped("Saved", chosen))
            if not run.manifest.warnings:
                self.say(_wrapped("Next", WHAT_TO_CHECK))
        else:
            self._table(run)
            self.say(_wrapped("Winner", chosen), *paragraphs)
        if run.evaluation is not None and not run.evaluation.empty:
            self._evaluation(run.evaluation.iloc[0])

    def _evaluation(self, best: "pd.Series[Any]") -> None:
        objects = "objects that training never saw" if best["scope"] == "unseen" else "objects"
        self.say(
            _wrapped(
                "Labels",
                f"{best['classes']:,} classes of {best['objects']:,} {objects}: "
                f"{best['variant']} has a K-means purity of {best['kmeans_purity']:.2f}. "
                "evaluation.csv has more.",
            )
        )

    def files(self, folder: Path) -> None:
        self.say(
            f"Files   {folder / REPORT if (folder / REPORT).exists() else folder}",
            "        with leaderboard.csv, and the model, its tables and config.yaml in best/",
        )

    def _table(self, run: AnalysedRun) -> None:
        board, metric = run.leaderboard, run.search.metric
        other: Metric = "log_loss" if metric == "accuracy" else metric
        scores: list[tuple[str, Metric]] = [("test", "accuracy"), ("test", other), ("val", metric)]
        is_shown = (
            (board["rank"] <= _ROWS) | board["selected"] | (board["variant"] == board["baseline"])
        )
        shown = board[is_shown.fillna(False)].to_dict("records")
        width = max(len(text) for row in shown for text in ("variant", row["variant"]))
        name_width = max(len(text) for row in shown for text in ("Chance", row["description"]))

        def line(start: str, code: str, name: str, cells: Iterable[str]) -> str:
            numbers = "".join(f"{each:>7}" for each in cells)
            return f"{start:>4} {code:<{width}} {name:<{name_width}}{numbers}".rstrip()

        def number(value: float) -> str:
            return "" if pd.isna(value) else f"{value:.4f}"

        self.say(line("", "", "", (part for part, _ in scores)))
        self.say(line("", "variant", "", (_HEADS[name] for _, name in scores)))
        for row in shown:
            mark = (
                "*"
                if row["selected"]
                else "="
                if row["tie_winner"] is True and not run.doubt
                else " "
            )
            cells = (number(row[f"{part}_{name}"]) for part, name in scores)
            text = line(f"{mark}{row['rank']:>3}", row["variant"], row["description"], cells)
            self._console.print(text, style="bold" if row["selected"] else None, soft_wrap=True)
        self.say(line("", "", "Chance", (number(chance(run.answers, name)) for _, name in scores)))
        ties = 0 if run.doubt else int((board["tie_winner"] & ~board["selected"]).sum())
        key = [
            "* selected",
            *([f"= tied with it on the test set ({ties:,} in all)"] if ties else []),
        ]
        key += [f"{len(board) - len(shown):,} more rows"] if len(shown) < len(board) else []
        self.say(f"     {'; '.join(key)}")


@contextmanager
def counting(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Show a bar on a terminal, and yield the function that moves it on by one."""
    console = Console(file=sys.stdout)
    with Progress(console=console, transient=True, disable=not console.is_interactive) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)
