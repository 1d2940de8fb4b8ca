"""Running an experiment's tasks in several processes on this machine."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

Row = dict[str, Any]
#: Tasks by name. A task is the keyword arguments of the work, and each of its rows repeats them.
Tasks = Mapping[str, Row]
Work = Callable[..., list[Row]]


def results(work: Work, tasks: Tasks, processes: int) -> Iterator[tuple[str, list[Row]]]:
    """Yield each task's name and rows as it finishes. `work` must be picklable."""
    run, processes = partial(_run, work), min(processes, len(tasks))
    if processes <= 1:
        yield from map(run, tasks.items())
        return
    ignoring = (signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C, and ends the pool.
    with multiprocessing.get_context("spawn").Pool(processes, signal.signal, ignoring) as pool:
        yield from pool.imap_unordered(run, tasks.items())


def _run(work: Work, named_task: tuple[str, Row]) -> tuple[str, list[Row]]:
    name, task = named_task
    return name, work(**task)
