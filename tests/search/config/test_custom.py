"""The block `custom`: the types of its arguments, and what is refused before a search starts."""

import json

import pytest

from search.config.space import parse_space, space_document
from trainables.errors import InputError

MODELS = """
class Model:
    def __init__(self, n_components=2, margin=0.1, **more): pass
    def fit(self, X): pass
class Strict(Model):
    def __init__(self, size, margin=0.1): pass
def function(): raise SystemExit
class Supervised(Model):
    def fit(self, X, y): pass
class Compiled(dict):
    def fit(self, X): pass
"""


@pytest.fixture
def custom(plan_of, write):
    write(MODELS, "lab_models.py")
    write("1 / 0", "lab_broken.py")
    return lambda block: plan_of(f"space: {{custom: {block}}}")


def test_arguments_have_the_types_that_they_are_written_in(custom):
    plan = custom(
        "{mine: {estimator: 'lab_models:Model', n_components: {low: 1, high: 8}, rate: 1e-3, "
        "margin: {low: 0, high: 1.0}, steps: 10, flag: true, word: no, id: 007, nothing: null, "
        "start: {choices: [auto, 3]}, twin: {same_as: n_components}}}"
    )
    (variant,) = plan.variants
    configuration = variant.configuration({"n_components": 4, "margin": 1, "start": 3})
    wanted = {"estimator": "lab_models:Model", "flag": True, "id": "007", "margin": 1.0}
    wanted |= {"n_components": 4, "nothing": "null", "rate": 0.001, "start": 3, "steps": 10}
    assert json.dumps(configuration) == json.dumps(wanted | {"twin": 4, "word": "no"})
    assert (variant.name, list(variant.sampled)) == ("mine", ["margin", "n_components", "start"])
    stored = json.dumps(space_document(plan.spec.space))
    assert json.dumps(space_document(parse_space(json.loads(stored), []))) == stored


@pytest.mark.parametrize(
    ("block", "said"),
    [
        ("null", "space.custom must give each of your models a name"),
        ("{estimator: 'lab_models:Model'}", "space.custom must give each of your models a name"),
        ("{mine: {n_components: 2}}", "space.custom.mine must name its class"),
        ("{tste: {estimator: 'lab_models:Model'}}", "name of a built-in variant"),
        ("{../x: {estimator: 'lab_models:Model'}}", "space.custom.../x needs another name"),
        ("{mine: {estimator: lab_models.Model}}", "mine.estimator must be MODULE:CLASS"),
        ("{mine: {estimator: {choices: ['a:B']}}}", "mine.estimator must be MODULE:CLASS"),
        ("{mine: {estimator: 'absent.models:Model'}}", "there is no module absent. Install it"),
        ("{mine: {estimator: 'lab_broken:Model'}}", "cannot be imported (ZeroDivisionError"),
        ("{mine: {estimator: 'lab_models:Modle'}}", 'does not exist. Did you mean "Model"?'),
        ("{mine: {estimator: 'lab_models:function'}}", "is not a class with a fit method. Use one"),
        ("{mine: {estimator: 'lab_models:Supervised'}}", "has a fit that needs y."),
        ("{mine: {estimator: 'lab_models.py:Model'}}", "for a file mine.py, mine:Model"),
        ("{mine: {estimator: '__main__:Model'}}", "Move the class to a .py file of its own."),
        ("{mine: {estimator: 'lab_models:Strict'}}", "mine.size is missing, and Strict needs it"),
        ("{mine: {estimator: 'lab_models:Strict', size: 1, margn: 1}}", 'Did you mean "margin"?'),
        ("{mine: {estimator: 'lab_models:Model', a/b: 1}}", "cannot be the name of an argument"),
        ("{mine: {estimator: 'lab_models:Model', size: [1, 2]}}", "mine.size is a bare list"),
        ("{mine: {estimator: 'lab_models:Model', size: {low: a, high: 2}}}", "mine.size.low must"),
        ("{mine: {estimator: 'lab_models:Model', size: {choices: []}}}", "at least one value"),
        ("{mine: {estimator: 'lab_models:Model', size: {same_as: sise}}}", 'names "sise"'),
        ("{mine: {estimator: 'lab_models:Model', n_components: 0}}", "must be at least 1, got 0"),
        ("{mine: {estimator: 'lab_models:Model', margin: {low: 0, high: 1}}}", "as in 1.0"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(custom, block, said):
    with pytest.raises(InputError) as refused:
        custom(block)
    (fault,) = refused.value.faults
    assert "space.yaml: space.custom" in fault
    assert said in fault


def test_a_class_that_hides_its_signature_is_taken_on_trust(custom):
    assert custom("{mine: {estimator: 'lab_models:Compiled', any: 1}}").budget == 1


def test_an_edit_of_the_class_counts_in_the_same_process(custom, write):
    block = "{mine: {estimator: 'lab_models:Strict', size: 1, depth: 2}}"
    with pytest.raises(InputError, match="depth is not an argument"):
        custom(block)
    write(MODELS.replace("size,", "size, depth,"), "lab_models.py")
    assert custom(block).variants[0].values("depth") == (2,)
