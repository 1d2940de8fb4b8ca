"""Fixtures that leave out the slow parts of a command."""

import pytest

from search.engine import backends
from search.pipeline import derived_files


@pytest.fixture
def without_ray(monkeypatch):
    """Commands run their packs in this process and draw no report, which saves fifteen seconds."""
    monkeypatch.setattr(derived_files, "try_report", lambda run: [])
    monkeypatch.setattr(backends, "connect", backends.in_process)


@pytest.fixture(scope="module")
def unsaved_figures():
    """Figures are drawn, but not laid out and saved, which is most of a report's time."""
    from search.reporting.figures import formats

    def files_of(pictures):
        for each in pictures:
            each.figure()
        return {
            f"{one.name}.{kind}": one.title.encode() for one in pictures for kind in ("svg", "pdf")
        }

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(formats, "files_of", files_of)
        yield
