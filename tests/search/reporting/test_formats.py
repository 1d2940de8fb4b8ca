"""Figures as files."""

from search.reporting.figures import formats
from search.reporting.figures.drawing import Picture

PICTURES = [Picture(f"p{n}", "Café fi", lambda axes, n=n: axes.plot([0, n])) for n in range(2)]


def test_each_figure_is_an_svg_and_a_pdf_that_are_the_same_at_every_saving():
    files = formats.files_of(PICTURES)
    assert {name: content[:5] for name, content in files.items()} == {
        f"p{n}.{kind}": start
        for n in range(2)
        for kind, start in (("svg", b"<?xml"), ("pdf", b"%PDF-"))
    }
    assert files == formats.files_of(PICTURES)
