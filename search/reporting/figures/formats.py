"""From drawn figures to SVG and PDF, which takes most of a report's time."""

import ctypes
import io
import multiprocessing
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest.mock import patch

from fontTools.subset import Options
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from search.reporting.figures.drawing import Picture, styled

_MOST_FORKS, _SET_SIGNAL_AT_PARENTS_DEATH = 8, 1
#: The figures that forked processes find in their copy of this one's memory.
_DRAWN: list[tuple[Picture, Figure]] = []


def files_of(pictures: Sequence[Picture], cores: int = 1) -> dict[str, bytes]:
    """Return the pictures as SVG and as PDF, by file name. Neither holds a date.

    More `cores` are used by forking, which suits only a process that is tripletune's own. The forks
    get figures that are drawn already, and so run nothing but Matplotlib.
    """
    _DRAWN[:] = [(each, each.figure()) for each in pictures]
    try:
        if min(cores, len(pictures)) < 2 or sys.platform != "linux":
            saved = [*map(_files, range(len(pictures)))]
        else:
            saved = _in_forks(min(cores, _MOST_FORKS))
    finally:
        _DRAWN.clear()
    return {name: content for each in saved for name, content in each.items()}


def _in_forks(count: int) -> list[dict[str, bytes]]:
    forks = multiprocessing.get_context("fork")
    with (
        warnings.catch_warnings(),
        ProcessPoolExecutor(count, forks, _obey, (os.getpid(),)) as pool,
    ):
        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        return [*pool.map(_files, range(len(_DRAWN)))]


def _obey(parent: int) -> None:
    """Leave a Ctrl-C to the parent, and die with it: a fork also holds the run folder's lock."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # By which the pool ends all once one has died.
    ctypes.CDLL(None).prctl(_SET_SIGNAL_AT_PARENTS_DEATH, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _files(number: int) -> dict[str, bytes]:
    (picture, figure), svg, pdf = _DRAWN[number], io.BytesIO(), io.BytesIO()
    with styled(), patch("fontTools.subset.Options", _without_typesetting_tables):
        TightLayoutEngine().execute(figure)  # Once, where saving would do it for each file.
        unsaid = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(svg, format="svg", dpi=200, metadata=unsaid)
        if picture.for_print:
            figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None})
    text = re.sub(rb"<!DOCTYPE[^>]*>\s*", b"", svg.getvalue(), count=1)
    found = {f"{picture.name}.svg": text, f"{picture.name}.pdf": pdf.getvalue()}
    return {name: content for name, content in found.items() if content}


def _without_typesetting_tables(**given: Any) -> Options:
    """Leave out of a PDF's fonts the tables that no viewer reads, which are slow to cut down."""
    options = Options(**given)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "kern"]
    return options
