"""The slots of a search, with the test in the place of Ray and of the clock."""

import itertools
from collections import Counter
from types import SimpleNamespace

import pytest

from search.engine.gpus import BrokenGpus, Location
from search.engine.nodes import Capacity, Node, Request
from search.engine.packs import run_pack
from search.engine.slots import PAUSE, SPARE, TURN_SECONDS, Slots
from search.engine.trials import SMALLEST_BATCH
from search.errors import RunError
from search.study.scoring import validation_folds
from tests.helpers import open_search
from tests.toy import Toy
from trainables.registry import FAMILIES

CPU, GPU = Request(1), Request(1, 1)
TOY = "{skill: {low: 0.1, high: 0.9}}"


class Bench:
    def __init__(self, plan, folder, *present, launchable=None, shared=True, lent=()):
        self.study, work = open_search(plan, folder)
        self.present = {f"n{number}": node for number, node in enumerate(present)}
        self.free, self.others, self.now = {}, Counter(), 0.0
        self.waiting, self.packs, self._names = {}, {}, map(str, itertools.count())
        self._folds = validation_folds(plan.dataset.answers, plan.split)
        site = SimpleNamespace(
            capacity=lambda: Capacity(
                dict(self.present), self.free, launchable or {}, shared=shared
            ),
            waiting=lambda: self.others + Counter(self.waiting.values()),
        )
        self.notices, self._work, self._locations = [], work, {}
        arguments = site, print, BrokenGpus(self.notices.append), lambda: self.now, lent
        self.slots = Slots(work, plan.families, plan.resources, *arguments)

    def turn(self, seconds=1):
        """What waits for a node after a turn of Tune's loop."""
        self.now += seconds
        while request := self.slots.open(name := next(self._names)):
            self.waiting[name] = request
        for name in self.slots.close_surplus():
            del self.waiting[name]
        return Counter(self.waiting.values())

    def grant(self, request, node="n0", gpu="0", fault=None):
        name = next(name for name in self.waiting if self.waiting[name] == request)
        del self.waiting[name]
        self._locations[name] = Location(node, f"address of {node}", gpu if request.gpus else "")
        self.ask(name, fault)
        return name

    def ask(self, name, fault=None):
        self.packs[name] = self.slots.next_pack(name, self._locations[name], fault)
        return self.packs[name]

    def finish(self, name):
        """Run the slot's pack, and return its next."""
        run_pack(self.packs[name], self._work, self._folds)
        return self.ask(name)


@pytest.fixture
def bench(plan_of, toy, tmp_path, monkeypatch):
    monkeypatch.setitem(FAMILIES, "gputoy", Toy("gputoy", wants_gpu=True))

    def bench(families, trials, *present, more=(), **site):
        space = ", ".join(f"{name}: {TOY}" for name in families.split())
        search = f"search={{sampler: random, pruner: none, trials: {trials}}}"
        plan = plan_of(f"space: {{{space}}}", search, "split.folds=1", *more)
        return Bench(plan, tmp_path / "state", *present, **site)

    return bench


def test_the_autoscaler_sees_the_demand_while_no_trial_is_sampled(bench):
    ray = bench("toy gputoy", 200, Node(0), launchable={Node(16): 2, Node(8, 4, True): 1})
    assert ray.turn() == {CPU: 32 + SPARE, GPU: 4 + SPARE}
    assert ray.study.asked == 0


def test_a_machine_of_its_own_is_asked_for_what_it_has(bench):
    assert bench("toy gputoy", 200, Node(6, 2), shared=False).turn() == {CPU: 6, GPU: 2}


def test_no_node_is_wanted_for_work_that_others_have_done(bench):
    ray = bench("toy", 5, Node(1), launchable={Node(16): 2})
    assert ray.turn() == {CPU: 5}
    name = ray.grant(CPU)
    assert ray.turn() == {CPU: 4}
    while ray.finish(name):
        pass
    assert (ray.turn(), ray.slots.done, len(ray.study.records)) == ({}, True, 5)


def test_small_fits_run_ahead_of_networks_but_leave_them_their_share(bench):
    ray = bench("toy gputoy", 20, Node(2), launchable={Node(2, 1): 1})
    ray.turn()
    name = ray.grant(CPU)
    while ray.finish(name):
        pass
    assert ray.study.asked == 6  # Half of 60%.
    assert (set(ray.turn()), ray.slots.done) == ({GPU}, False)
    while not ray.slots.done:
        name = ray.grant(next(iter(ray.turn())))
        while ray.packs[name]:
            ray.finish(name)
    families = Counter(record.proposal.family for record in ray.study.records.values())
    assert (families.total(), min(families.values()) > 6) == (20, True)


def test_auto_moves_networks_to_a_gpu_that_joins_and_back_when_it_goes(bench):
    ray = bench("gputoy", 100, Node(2))
    assert set(ray.turn()) == {CPU}
    name = ray.grant(CPU)
    ray.present["n1"] = Node(2, 1)
    assert set(ray.turn()) == {GPU}
    assert ray.finish(name) is None
    del ray.present["n1"]
    assert set(ray.turn()) == {CPU}


@pytest.mark.parametrize(("slots", "largest"), [(1, 1), (2, 32)])
def test_packs_of_quick_trials_grow_except_on_a_single_slot(bench, slots, largest):
    ray = bench("toy", 400, Node(2), more=[f"resources.slots={slots}"])
    ray.turn()
    name, sizes = ray.grant(CPU), [1]
    while pack := ray.finish(name):
        sizes.append(len(pack.fits))
    assert (max(sizes), sizes[-1], sorted(ray.study.records)) == (largest, 1, [*range(400)])


def test_the_more_slots_there_are_the_less_often_each_delivers(bench):
    ray = bench("toy", 400, Node(150))
    ray.turn()
    seconds = [ray.packs[ray.grant(CPU)].delivery_seconds for _ in range(150)]
    assert (seconds[1], seconds[49], seconds[-1]) == (0.04, 1, 2)


@pytest.mark.parametrize("gpus", ["auto", 1])
def test_where_no_gpu_works_all_cores_do(bench, gpus):
    ray = bench("gputoy", 100, Node(16, 1), more=[f"resources.gpus={gpus}"], shared=False)
    assert ray.turn() == {GPU: 1}
    assert ray.packs[ray.grant(GPU, fault="no kernel image")] is None
    assert (ray.turn(), ray.study.asked) == ({CPU: 16}, 0)
    assert [notice.partition(",")[0] for notice in ray.notices] == [
        "GPU 0 of address of n0 does not work",
        "No GPU is left",
    ]


def test_a_gpu_that_fails_is_held_idle_and_its_trial_runs_on_another(bench):
    ray = bench("gputoy", 6, Node(4, 2), shared=False)
    ray.turn()
    bad, good = ray.grant(GPU, gpu="0"), ray.grant(GPU, gpu="1")
    (fit,) = ray.packs[bad].fits
    assert ray.ask(bad, "CUDA error: launch failure") is PAUSE
    assert (ray.turn(), ray.ask(bad)) == ({}, PAUSE)
    assert ray.finish(good).fits == (fit,)
    while ray.finish(good):
        pass
    assert [record.outcome.state for record in ray.study.records.values()] == ["complete"] * 6
    assert (ray.slots.done, ray.ask(bad), len(ray.notices)) == (True, None, 1)


def test_every_share_of_a_broken_gpu_is_held_before_a_good_one_is_reached(bench):
    ray, half = bench("gputoy", 50, Node(4, 2), more=["resources.gpus=0.5"]), Request(1, 0.5)
    for fault in ("no kernel image", None):  # The second is refused without a fault of its own.
        ray.turn()
        assert ray.packs[ray.grant(half, fault=fault)] is PAUSE
    assert ray.turn() == {half: 2 + SPARE}
    assert ray.packs[ray.grant(half, gpu="1")].fits


def test_machines_whose_gpus_do_not_work_are_not_rented_again_and_again(bench):
    ray = bench("gputoy", 50, Node(2), launchable={Node(8, 2, True): 3})
    ray.present["n1"] = Node(8, 2, True)
    for gpu, then in (("0", PAUSE), ("1", None)):
        ray.turn()
        assert ray.packs[ray.grant(GPU, "n1", gpu, "the driver is too old")] is then
    del ray.present["n1"]
    assert set(ray.turn()) == {CPU}


def test_a_gpu_that_is_there_takes_large_packs_beside_the_cores_and_none_is_rented(
    plan_of, tmp_path
):
    plan = plan_of("space: {crowdste: {lambda0: {low: 1, high: 2}}}", "split.folds=1")
    ray = Bench(plan, tmp_path, Node(4), launchable={Node(8, 4, True): 2}, lent=["crowdste"])
    assert set(ray.turn()) == {CPU}
    ray.present["n1"] = Node(8, 2, True)
    assert set(ray.turn()) == {CPU}, "another search holds both"
    ray.free["n1"] = Node(8, 2)
    assert ray.turn() == {CPU: 4 + SPARE, GPU: 2}
    ray.free["n1"] = Node(6)  # Ray has set them aside, and their processes are starting.
    assert ray.turn() == {CPU: 4 + SPARE, GPU: 2}
    sizes = [len(ray.packs[ray.grant(*slot)].fits) for slot in ((CPU, "n0"), (GPU, "n1"))]
    assert sizes == [1, SMALLEST_BATCH]
    assert len(ray.finish([*ray.packs][-1]).fits) < SMALLEST_BATCH, "they ran on its core"
    assert set(ray.turn(2 * TURN_SECONDS)) == {CPU}, "the other never came"


def test_a_limit_on_slots_goes_to_those_that_can_start(bench):
    ray = bench("toy gputoy", 200, Node(16, 1), more=["resources.slots=4"])
    assert ray.turn() == {CPU: 3, GPU: 1}


def test_small_fits_give_a_core_to_an_idle_gpu(bench):
    ray = bench("toy gputoy", 200, Node(2, 1))
    ray.turn()
    first, _ = ray.grant(CPU), ray.grant(CPU)
    ray.free = {"n0": Node(0, 1)}
    assert set(ray.turn()) == {GPU}
    assert ray.finish(first) is None
    ray.grant(GPU)
    ray.free = {"n0": Node(0, 0)}
    assert set(ray.turn()) == {CPU, GPU}


@pytest.mark.parametrize(
    ("others", "gives_way"), [({}, False), ({GPU: 1}, False), ({CPU: 1}, True)]
)
def test_a_slot_goes_to_another_search_after_its_turn(bench, others, gives_way):
    ray = bench("toy", 200, Node(1))
    ray.others = Counter(others)
    ray.turn()
    name = ray.grant(CPU)
    ray.turn(TURN_SECONDS / 2)
    assert ray.finish(name)
    ray.turn(TURN_SECONDS / 2)
    assert (ray.finish(name) is None) == gives_way
    assert (not ray.turn()) == gives_way, "its own waiting slots would take the place"
    assert ray.turn(5)


def test_halves_of_a_gpu_stay_free_until_a_whole_one_can_go_to_another_search(bench):
    ray, half = bench("gputoy", 200, Node(4, 1), more=["resources.gpus=0.5"]), Request(1, 0.5)
    ray.turn()
    first, second = ray.grant(half), ray.grant(half)
    ray.others = Counter([GPU])
    ray.turn(TURN_SECONDS)
    assert ray.finish(first) is None
    assert not ray.turn(30)
    assert ray.finish(second) is None
    assert not ray.turn(1)
    assert ray.turn(5)


@pytest.mark.parametrize(("node_goes", "losses"), [(False, 3), (True, 10)])
def test_a_trial_is_blamed_for_its_process_and_hardly_for_its_node(bench, node_goes, losses):
    ray = bench("toy", 1, Node(1))
    for number in range(losses):
        assert not ray.study.records
        ray.present[f"n{number}"] = Node(1)
        ray.turn()
        ray.slots.died(ray.grant(CPU, f"n{number}"), "gone")
        if node_goes:  # Ray learns of it only after the loss.
            del ray.present[f"n{number}"]
    assert ray.study.records[0].outcome.error == "gone"


def test_processes_that_never_start_end_the_search_and_one_lost_node_does_not(bench):
    ray = bench("toy", 100, Node(16))

    def fail_all(seconds):
        ray.turn(seconds)
        while ray.waiting:
            ray.slots.died(ray.waiting.popitem()[0], "ModuleNotFoundError: torch")

    for _ in range(4):
        fail_all(3)
    with pytest.raises(RunError, match="could start: ModuleNotFoundError: torch"):
        fail_all(3)
