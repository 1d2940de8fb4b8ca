"""Figures that are saved by forks of the search's process."""

import os
import signal
import sys
from concurrent.futures.process import BrokenProcessPool

import pytest

from search.reporting.figures import formats
from search.reporting.figures.drawing import Picture

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
PICTURES = [Picture(f"p{n}", "Café fi", lambda axes, n=n: axes.plot([0, n])) for n in range(3)]


def test_forks_give_the_same_files_as_one_process():
    files = formats.files_of(PICTURES, cores=2)
    assert (len(files), files) == (6, formats.files_of(PICTURES))


def die_or_fill_the_pipe(number):
    if number == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return {"large": bytes(2**24)}


def test_a_fork_that_dies_ends_the_others(monkeypatch):
    monkeypatch.setattr(formats, "_files", die_or_fill_the_pipe)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # As the command does.
    try:
        with pytest.raises(BrokenProcessPool):
            formats.files_of(PICTURES * 3, cores=2)
    finally:
        signal.signal(signal.SIGTERM, before)
