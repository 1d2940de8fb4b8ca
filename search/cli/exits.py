"""How every command ends: its exit status, and a message in place of a traceback."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from search.errors import RunError, one_line
from trainables.errors import InputError

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
MOST_FAULTS = 200


def _to_stderr(errors: list[str]) -> None:
    print(*errors, sep="\n", file=sys.stderr)


def exit_status(action: Callable[[], None], show: Callable[[list[str]], None] = _to_stderr) -> int:
    """Run a command and return its exit status. If it fails, `show` gets the sentences on why."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # An id may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="replace")
    try:
        action()
    except InputError as error:
        faults = [one_line(fault) for fault in error.faults[:MOST_FAULTS]]
        if len(error.faults) > MOST_FAULTS:
            faults.append(f"... and {len(error.faults) - MOST_FAULTS:,} more faults.")
        show(faults)
        return BAD_INPUT
    except RunError as error:
        show([str(error)])
        return FAILED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        show([f"{place}{error.strerror or error}. Fix that, and repeat the command."])
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    return DONE


def as_program(main: Callable[[], int]) -> NoReturn:
    """Run a command that has the process to itself, and exit with its status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # As at a batch job's time limit.
    collect_rarely()
    sys.exit(main())


def collect_rarely() -> None:
    """Keep Python from searching the libraries' many objects for garbage again and again.

    With the search at its exit, that would cost a short command seconds.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
