"""A search in a child process, which a Python program starts and follows.

The search is then independent of the program's Ray, threads, signals and environment, and leaves
them unchanged. When its standard input ends, the child stops as it would on Ctrl-C, so it also
stops if the program is killed.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from search.cli.exits import BAD_INPUT, DONE, INTERRUPTED, as_program, exit_status
from search.cli.options import takes_jobs
from search.config.plan import Plan
from search.errors import RunError, last_line
from search.remote.head import Log, status_line
from search.store.bundle import read_bundle, write_bundle
from trainables.errors import InputError

#: These match the lines of `Terminal.note`, `.warn` and `.advance`, which a job's log also has.
_NOTE = re.compile(r"(?:Note   |Warning) (.*)")
_TRIALS = re.compile(r"Trials  (\d+)/(\d+) *(.*)")
_PROGRESS_SECONDS = 0.2
#: With any of these variables, the child would treat its pipe as a terminal. A Jupyter kernel sets
#: the first.
_AS_TERMINAL = ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE")


def run_in_child(
    plan: Plan,
    folder: Path,
    address: str | None,
    on_notice: Callable[[str], None],
    on_progress: Callable[[int, int, str], None],
) -> None:
    """Run a search to its end, or raise what it raised. No process outlives the call."""
    latest: deque[str] = deque(maxlen=100)
    noted: set[str] = set()
    with tempfile.TemporaryDirectory(prefix="tt-") as bundle:
        write_bundle(plan, Path(bundle))
        child = _start(bundle, str(folder), address or "")
        try:
            for line in child.stdout or ():
                latest.append(line := line.rstrip("\n"))
                if (note := _NOTE.fullmatch(line)) and line not in noted:
                    noted.add(line)
                    on_notice(note[1])
                elif trials := _TRIALS.fullmatch(line):
                    on_progress(int(trials[1]), int(trials[2]), trials[3])
        finally:
            _end(child)
    log = Log.parse(list(latest))
    if child.returncode == INTERRUPTED:
        raise KeyboardInterrupt
    if child.returncode == BAD_INPUT and log.errors:
        raise InputError(*log.errors)
    if child.returncode != DONE:
        said = last_line("\n".join(log.lines))
        raise RunError(
            "\n".join(log.errors)
            or f"The search died with exit status {child.returncode}, after the line: {said}. "
            f"Finished trials are saved in {folder}, and the same call resumes."
        )


def _start(*arguments: str) -> subprocess.Popen[str]:
    environment = {name: value for name, value in os.environ.items() if name not in _AS_TERMINAL}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    environment["PYTHONIOENCODING"] = "utf-8"
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", __name__, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=environment,
        start_new_session=True,  # Otherwise Ctrl-C reaches it twice, and interrupts a write.
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # The same on Windows.
    )


def _end(child: subprocess.Popen[str]) -> None:
    """Let the process save its work and end. A further interrupt makes it stop at once."""
    try:
        child.communicate("\n")  # A fork of the program may hold the pipe open.
    except KeyboardInterrupt:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.communicate(timeout=30)
        raise


def _search(bundle: str, folder: str, address: str) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    _stop_with_input()
    plan = read_bundle(Path(bundle))
    shutil.rmtree(bundle)  # Otherwise killing the parent would leave a copy of the answers.
    if address and takes_jobs(address):
        from search.remote.jobs import connect
        from search.remote.service import submit

        with connect(address) as jobs:
            submit(jobs, plan, Path(folder), wait=True)
    else:
        from search.pipeline.searching import run_search
        from search.reporting.terminal import Terminal

        run_search(plan, Path(folder), address or None, Terminal(log_seconds=_PROGRESS_SECONDS))


def _stop_with_input() -> None:
    """Interrupt this process when its standard input ends.

    The pipe is moved to a private descriptor. On Windows, a waiting read blocks every other use of
    the pipe. If it were still the standard input, processes that inherit it would hang as they
    start, and so would some imports.
    """
    pipe = os.dup(sys.stdin.fileno())
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def wait() -> None:
        os.read(pipe, 1)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=wait, daemon=True).start()


def main(argv: Sequence[str]) -> int:
    return exit_status(lambda: _search(*argv), lambda errors: print(status_line(errors=errors)))


if __name__ == "__main__":
    as_program(lambda: main(sys.argv[1:]))
