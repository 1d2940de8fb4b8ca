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
    """Run a command and return its exit status. If it fails, `show` gets the error messages."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # An id may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="replace")
    try:
        action()
    except InputError as error:
        faults = [one_line(fault) for fault in error.faults[:MOST_FAULTS]]
        if len(error.faults) > MOST_FAULTS:
            faults.append(f"... and {len(error.faults) - MOST_FAULTS:,} more errors.")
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
    """Run a command as the process's main program, and exit with its status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Sent at a job's time limit.
    collect_rarely()
    sys.exit(main())


def collect_rarely() -> None:
    """Make garbage collections rare, and skip the collection at exit.

    Scanning the many objects of the imported libraries would add seconds to a short command.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
