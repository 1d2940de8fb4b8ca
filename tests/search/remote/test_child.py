"""The input by which a program stops the process of its search."""

import subprocess
import sys

from tests.helpers import PATIENCE, ROOT

CHILD = """
import os, signal, subprocess, sys, time
from search.remote.child import _stop_with_input
signal.signal(signal.SIGINT, signal.default_int_handler)
pipe = os.fstat(0)
_stop_with_input()
inherits = f"import os; print(os.fstat(0).st_ino == {pipe.st_ino})"
try:
    subprocess.run([sys.executable, "-c", inherits])
    while True:
        time.sleep(0.05)
except KeyboardInterrupt:
    print("stopped")
"""


def test_no_further_process_inherits_the_input_that_stops_a_search():
    """On Windows, such a process would hang for as long as the search waits for that input."""
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", CHILD], cwd=ROOT, text=True, **pipes) as child:
        assert child.stdout.readline() == "False\n"
        assert child.communicate(timeout=PATIENCE)[0] == "stopped\n"
