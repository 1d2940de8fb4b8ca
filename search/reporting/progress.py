"""A progress bar for a notebook or a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

#: Takes the number of finished units of work, the number of all, and a few words on the state.
Advance = Callable[[int, int, str], None]


@contextmanager
def progress_bar(wanted: bool | None, units: str, count: int) -> Iterator[Advance]:
    """Show a bar if it is `wanted`. With None, it is shown in a terminal or a notebook."""
    console = Console(file=sys.stderr, force_jupyter=False)
    if wanted is not False and Console().is_jupyter:
        yield from _in_notebook(units, count)
    elif wanted or (wanted is None and console.is_interactive):
        text = TextColumn("{task.description}", markup=False)
        label = TextColumn(units.capitalize())
        columns = label, BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(*columns, text, console=console, redirect_stdout=False) as bar:
            task = bar.add_task("starting", total=count)
            yield lambda done, total, words: bar.update(
                task, completed=done, total=total, description=words
            )
    else:
        yield lambda done, total, words: None


def _in_notebook(units: str, count: int) -> Iterator[Advance]:
    """Keep one output up to date, which needs no widgets in any kind of notebook."""
    from IPython.display import display

    def bar(done: int, total: int, words: str) -> dict[str, str]:
        text = f"{done:,}/{total:,} {units}  {words}"
        drawn = f'<progress value="{done}" max="{total}"></progress> {escape(text)}'
        return {"text/plain": text, "text/html": drawn}

    shown = display(bar(0, count, "starting"), raw=True, display_id=True)
    yield lambda *state: shown.update(bar(*state), raw=True)
