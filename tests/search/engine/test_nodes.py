"""What trials ask for, and what is refused."""

from pathlib import Path

import pytest

from search.config.spec import Resources
from search.engine.nodes import (
    Capacity,
    Node,
    Request,
    lent_gpus,
    requests,
    require,
    worker_nodes,
)
from trainables.errors import InputError
from trainables.registry import FAMILIES

SMALL, NETWORK = FAMILIES["crowdste"], FAMILIES["multiview"]


def capacity(*present, launchable=None, absent=0):
    return Capacity(dict(enumerate(present)), {}, launchable or {}, absent, shared=True)


@pytest.mark.parametrize(
    ("node", "asked", "slots"),
    [
        (Node(8), Request(3), 2),
        (Node(3), Request(0.1), 30),
        (Node(48, 4), Request(1, 0.4), 8),
        (Node(48, 4), Request(1, 0.1), 40),
        (Node(2, 4), Request(1, 1), 2),
        (Node(48), Request(1, 0.5), 0),
        (Node(48, 4, gpu_trials_only=True), Request(1), 0),
        (Node(48, 4, gpu_trials_only=True), Request(1, 1), 4),
    ],
)
def test_slots_of_a_node(node, asked, slots):
    assert node.slots(asked) == slots


@pytest.mark.parametrize(
    ("gpus", "cluster", "families", "shares"),
    [
        ("auto", capacity(Node(4)), [SMALL, NETWORK], [0, 0]),
        ("auto", capacity(Node(4), Node(4, 1)), [SMALL, NETWORK], [0, 1]),
        ("auto", capacity(Node(4), launchable={Node(4, 1): 1}), [SMALL, NETWORK], [0, 1]),
        ("auto", capacity(Node(4, 1)), [SMALL], [0]),
        (0.25, capacity(Node(4, 1)), [SMALL, NETWORK], [0, 0.25]),
        (0.25, capacity(Node(4, 1)), [SMALL], [0.25]),
        (0, capacity(Node(4, 1)), [SMALL, NETWORK], [0, 0]),
    ],
)
def test_who_gets_a_gpu(gpus, cluster, families, shares):
    asked = requests(families, Resources(gpus=gpus), cluster)
    assert [asked[family.name].gpus for family in families] == shares


@pytest.mark.parametrize(
    ("asked", "cluster", "said"),
    [
        (Request(6), capacity(Node(4), Node(4)), "cpus asks for 6 .* has 2 nodes of 4 CPUs. Lower"),
        (Request(1, 0.5), capacity(Node(4)), "gpus asks for 0.5 .* Set it to auto.$"),
        (Request(6, 1), capacity(Node(8), Node(4, 1)), "cpus asks for 6 .* 6 CPUs and 1 GPU"),
        (Request(1, 1), capacity(Node(4), absent=2), "2 nodes yet to join. .* wait for them"),
    ],
)
def test_a_refusal_says_what_was_asked_and_what_exists(asked, cluster, said):
    with pytest.raises(InputError, match=said):
        require([asked], cluster, Path("space.yaml"))
    require(
        [asked], capacity(*cluster.present.values(), launchable={Node(8, 1): 1}), Path("space.yaml")
    )


def test_only_workers_that_may_start_count():
    kinds = {
        "head": {"resources": {"CPU": 64}},
        "off": {"resources": {"CPU": 8, "GPU": 8}, "max_workers": 0},
        "many": {"resources": {"CPU": 2}, "max_workers": 50},
        "unlimited": {"resources": {"CPU": 4}},
    }
    config = {"available_node_types": kinds, "head_node_type": "head", "max_workers": 5}
    assert worker_nodes(config) == {Node(2): 5, Node(4): 5}
    assert worker_nodes({}) == {}


@pytest.mark.parametrize(
    ("gpus", "families", "answers", "lent"),
    [
        ("auto", ["crowdste"], 200_000, ["crowdste"]),
        ("auto", ["crowdste"], 199_999, []),
        ("auto", ["crowdste", "multiview"], 10**6, []),
        (0, ["crowdste"], 10**6, []),
        (1, ["crowdste"], 10**6, []),
    ],
)
def test_auto_lends_a_gpu_to_large_fits_that_no_network_needs(gpus, families, answers, lent):
    assert lent_gpus([FAMILIES[name] for name in families], Resources(gpus=gpus), answers) == lent
    assert not lent_gpus([FAMILIES["crowdste"]], Resources(gpus=gpus, slots=1), answers)
