"""Saving figures as SVG and PDF."""

import io
import re
from collections.abc import Iterable

from matplotlib.layout_engine import TightLayoutEngine

from search.reporting.figures import panels
from search.reporting.figures.drawing import Picture, styled


def files_of(pictures: Iterable[Picture]) -> dict[str, bytes]:
    """Return the pictures as SVG, and those for print also as PDF, by file name.

    The files hold no date, so the same picture always gives the same bytes.
    """
    files = {}
    for picture in pictures:
        figure, svg, pdf = picture.figure(), io.BytesIO(), io.BytesIO()
        with styled():
            panels.lay_out(figure, TightLayoutEngine())  # Once, and not again for each file.
            no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
            figure.savefig(svg, format="svg", dpi=200, metadata=no_metadata)
            files[f"{picture.name}.svg"] = re.sub(
                rb"<!DOCTYPE[^>]*>\s*", b"", svg.getvalue(), count=1
            )
            if picture.for_print:
                figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None})
                files[f"{picture.name}.pdf"] = pdf.getvalue()
    return files
