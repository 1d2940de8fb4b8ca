"""How every command ends: its exit status, and a message in place of a traceback."""

import io
import sys
from collections.abc import Callable

from search.errors import RunError, one_line
from trainables.errors import InputError

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
MOST_FAULTS = 200


def exit_status(action: Callable[[], None]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # An id may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="replace")
    try:
        action()
    except InputError as error:
        print(*map(one_line, error.faults[:MOST_FAULTS]), sep="\n", file=sys.stderr)
        if len(error.faults) > MOST_FAULTS:
            print(f"... and {len(error.faults) - MOST_FAULTS:,} more faults.", file=sys.stderr)
        return BAD_INPUT
    except RunError as error:
        print(error, file=sys.stderr)
        return FAILED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(
            f"{place}{error.strerror or error}. Mend that, and repeat the command.", file=sys.stderr
        )
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    return DONE
