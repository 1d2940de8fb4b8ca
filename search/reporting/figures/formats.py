"""From drawn figures to SVG and PDF, which takes most of a report's time."""

import io
import multiprocessing
import re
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
            forks = multiprocessing.get_context("fork")
            with warnings.catch_warnings(), ProcessPoolExecutor(min(cores, 8), forks) as pool:
                warnings.filterwarnings("ignore", "This process .* is multi-threaded")
                saved = [*pool.map(_files, range(len(pictures)))]
    finally:
        _DRAWN.clear()
    return {name: content for each in saved for name, content in each.items()}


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
