"""A search's progress bar, for a notebook or a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

#: Takes the finished trials, all trials, and words on the best so far.
Advance = Callable[[int, int, str], None]


@contextmanager
def progress_bar(wanted: bool | None, trials: int) -> Iterator[Advance]:
    """Show a bar if it is `wanted`. None wants one where a person is watching."""
    console = Console(file=sys.stderr, force_jupyter=False)
    if wanted is not False and Console().is_jupyter:
        yield from _in_notebook(trials)
    elif wanted or (wanted is None and console.is_interactive):
        text = TextColumn("{task.description}", markup=False)
        columns = TextColumn("Trials"), BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(*columns, text, console=console, redirect_stdout=False) as bar:
            task = bar.add_task("starting", total=trials)
            yield lambda done, total, best: bar.update(
                task, completed=done, total=total, description=best
            )
    else:
        yield lambda done, total, best: None


def _in_notebook(trials: int) -> Iterator[Advance]:
    """Keep one output up to date, which needs no widgets in any kind of notebook."""
    from IPython.display import display

    def bar(done: int, total: int, best: str) -> dict[str, str]:
        text = f"{done:,}/{total:,} trials  {best}"
        drawn = f'<progress value="{done}" max="{total}"></progress> {escape(text)}'
        return {"text/plain": text, "text/html": drawn}

    shown = display(bar(0, trials, "starting"), raw=True, display_id=True)
    yield lambda *state: shown.update(bar(*state), raw=True)
