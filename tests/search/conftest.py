import pytest

from search.config.plan import make_plan
from tests.toy import Toy
from trainables.registry import FAMILIES

SMALL = "data: {simulate: {objects: 10, workers: 6, answers: 600}}\n"


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setitem(FAMILIES, "toy", Toy())


@pytest.fixture
def plan_of(write):
    """The plan of a space's text, on a small simulated crowd."""

    def plan_of(text, *assignments):
        return make_plan(str(write(SMALL + text, "space.yaml")), (), assignments)

    return plan_of
