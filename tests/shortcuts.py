"""Fixtures that leave out the slow parts of a command."""

from copy import deepcopy

import pytest

from search.engine import backends
from search.findings import dimensions, split_halves
from search.pipeline import derived_files

_CURVES, _dimension_curve = {}, dimensions.dimension_curve


def _remembered_curve(answers, cluster, seed):
    key = answers.fingerprint(), cluster.tobytes(), seed
    if key not in _CURVES:
        _CURVES[key] = _dimension_curve(answers, cluster, seed)
    return deepcopy(_CURVES[key])


def hurry(patch):
    """Wait for no disk, and work out each study's curve of dimensions once, on one fold."""
    patch.setattr("os.fsync", lambda descriptor: None)
    patch.setattr(dimensions, "ENOUGH_SCORED", 1)
    patch.setattr(split_halves, "MOST_SPLITS", split_halves.FEWEST_SPLITS)
    patch.setattr(dimensions, "dimension_curve", _remembered_curve)


@pytest.fixture
def without_ray(monkeypatch):
    """Commands run their packs in this process and draw no report."""
    hurry(monkeypatch)
    monkeypatch.setattr(derived_files, "try_report", lambda run: [])
    monkeypatch.setattr(backends, "connect", backends.in_process)


@pytest.fixture(scope="module")
def unsaved_figures():
    """Figures are drawn, but not laid out and saved, which is most of a report's time."""
    from search.reporting.figures import formats

    def files_of(pictures):
        for picture in pictures:
            picture.figure()
        return {
            f"{picture.name}.{kind}": picture.title.encode()
            for picture in pictures
            for kind in ("svg", "pdf")
        }

    with pytest.MonkeyPatch.context() as patch:
        hurry(patch)
        patch.setattr(formats, "files_of", files_of)
        yield


def undrawn_figures(patch):
    """Put a line of text in place of each figure and of the page's scripts."""
    from search.reporting import page
    from search.reporting.figures import search_charts

    def files_of(pictures):
        return {f"{each.name}.svg": f"<svg>{each.title}</svg>".encode() for each in pictures}

    hurry(patch)
    patch.setattr(page.formats, "files_of", files_of)
    patch.setattr(page, "_scripts", lambda _: {"hash": "The page still holds the map's data."})
    for name in ("settings", "progress", "importance"):
        patch.setattr(search_charts, name, lambda *arguments: [])
